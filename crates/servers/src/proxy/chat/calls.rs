//! Assembles a turn's tool calls from a stream's fragments, and hides the gateway's calls from the client.

use serde_json::{Value, json};
use skillbridge_runtime::Operation;

use super::message::{arguments_of, check_name, id_of, merge, name_of};
use crate::proxy::failure::Failure;
use crate::proxy::json::set;

/// The limit on calls of all tools in one turn.
const MAX_CALLS: usize = 1024;

#[derive(Default)]
pub(super) struct Calls {
    partial: Vec<PartialCall>,
    shown: usize,
}

struct PartialCall {
    /// The index that the upstream gave the call.
    index: Option<u64>,
    call: Value,
    /// The client's index, once it is known to be the client's call.
    shown_as: Option<usize>,
}

impl Calls {
    /// Returns the fragment to send to the client, if any.
    pub(super) fn add_fragment(&mut self, fragment: &Value) -> Result<Option<Value>, Failure> {
        check_name(fragment)?;
        let at = self.position_for(fragment)?;
        let (partial, mut fragment) = (self.partial.get_mut(at).ok_or_else(Failure::bug)?, fragment.clone());
        // A client would append a repeated id or name to the one that it already has.
        if !id_of(&partial.call).is_empty() {
            set(&mut fragment, "id", None);
        }
        if name_of(&fragment) == name_of(&partial.call)
            && let Some(function) = fragment.get_mut("function")
        {
            set(function, "name", None);
        }
        if let (Value::Object(call), Value::Object(piece)) = (&mut partial.call, &fragment) {
            merge(call, piece);
            call.shift_remove("index");
        }
        check_name(&partial.call)?;
        let name = name_of(&partial.call);
        let may_be_ours = name.starts_with("skillbridge") || "skillbridge".starts_with(name);
        Ok(match partial.shown_as {
            Some(index) => Some(numbered(fragment, index)),
            None if may_be_ours => None,
            None => {
                let index = *partial.shown_as.insert(self.shown);
                self.shown += 1;
                Some(numbered(partial.call.clone(), index))
            }
        })
    }

    /// The position of the call that a fragment continues, or of a new call.
    fn position_for(&mut self, fragment: &Value) -> Result<usize, Failure> {
        // Some servers give every call the index 0, or none.
        let (index, id) = (fragment.get("index").and_then(Value::as_u64), id_of(fragment));
        let has_index = |own: &PartialCall| index.is_none() || index == own.index;
        let by_id =
            self.partial.iter().rposition(|own| has_index(own) && !id.is_empty() && id_of(&own.call) == id);
        if let Some(at) = by_id.or_else(|| self.partial.iter().rposition(has_index))
            && self.partial.get(at).is_some_and(|own| continues(&own.call, fragment))
        {
            return Ok(at);
        }
        if self.partial.len() == MAX_CALLS {
            return Err(Failure::bad_reply(format!("made more than {MAX_CALLS} tool calls in one turn")));
        }
        self.partial.push(PartialCall { index, call: json!({}), shown_as: None });
        Ok(self.partial.len() - 1)
    }

    /// Returns every named call, and the client's calls that were held back because they looked like the gateway's.
    pub(super) fn finish(mut self, is_ours: &dyn Fn(&str) -> bool) -> (Vec<Value>, Vec<Value>) {
        self.partial.retain(|own| !name_of(&own.call).is_empty());
        let late = self.partial.iter().filter(|own| own.shown_as.is_none() && !is_ours(name_of(&own.call)));
        let late = late.zip(self.shown..).map(|(own, index)| numbered(own.call.clone(), index)).collect();
        (self.partial.into_iter().map(|own| own.call).collect(), late)
    }
}

/// Whether a fragment continues a call. Depending on the server, ids may be missing, all the same, or new with each
/// fragment.
fn continues(call: &Value, fragment: &Value) -> bool {
    let (own_name, name, own_id, id) = (name_of(call), name_of(fragment), id_of(call), id_of(fragment));
    let has_new_id = !id.is_empty() && !own_id.is_empty() && id != own_id;
    let is_whole = || {
        let arguments = arguments_of(call).trim_end();
        arguments.ends_with('}') && serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok()
    };
    if name.is_empty() {
        !(has_new_id && is_whole())
    } else if has_new_id {
        false
    } else if name == own_name {
        !(id.is_empty() && !arguments_of(fragment).is_empty() && is_whole())
    } else {
        // A different name continues the call only if the call's name may still be incomplete.
        let is_ours = |name| Operation::named(name).is_some();
        own_name.is_empty()
            || (arguments_of(call).is_empty()
                && !is_ours(own_name)
                && (!is_ours(name) || name.starts_with(own_name)))
    }
}

fn numbered(mut call: Value, index: usize) -> Value {
    set(&mut call, "index", Some(index.into()));
    call
}
