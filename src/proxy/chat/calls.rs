//! Puts a turn's tool calls together from a stream's fragments, and keeps the gateway's from the client.

use serde_json::{Value, json};

use super::message::{arguments_of, check_name, id_of, merge, name_of, set};
use crate::proxy::failure::Failure;
use crate::runtime::Operation;

/// Of any tool, in one turn.
const MAX_CALLS: usize = 1024;

#[derive(Default)]
pub(super) struct Calls {
    growing: Vec<Growing>,
    shown: usize,
}

struct Growing {
    /// The upstream's.
    index: Option<u64>,
    call: Value,
    /// The client's index, once it is known to be the client's call.
    shown_as: Option<usize>,
}

impl Calls {
    /// Returns what the client is to get of this fragment.
    pub(super) fn grow(&mut self, fragment: &Value) -> Result<Option<Value>, Failure> {
        check_name(fragment)?;
        // Some servers give every call the index 0, or none.
        let (index, id) = (fragment.get("index").and_then(Value::as_u64), id_of(fragment));
        let in_place = |own: &Growing| index.is_none() || index == own.index;
        let by_id =
            self.growing.iter().rposition(|own| in_place(own) && !id.is_empty() && id_of(&own.call) == id);
        let at = by_id.or_else(|| self.growing.iter().rposition(in_place));
        let at = at.filter(|at| self.growing.get(*at).is_some_and(|own| continues(&own.call, fragment)));
        if at.is_none() {
            if self.growing.len() == MAX_CALLS {
                return Err(Failure::bad_reply(format!("made more than {MAX_CALLS} tool calls in one turn")));
            }
            self.growing.push(Growing { index, call: json!({}), shown_as: None });
        }
        let at = at.unwrap_or(self.growing.len() - 1);
        let (growing, mut fragment) = (self.growing.get_mut(at).ok_or_else(Failure::bug)?, fragment.clone());
        // A client would join these to what it has.
        if !id_of(&growing.call).is_empty() {
            set(&mut fragment, "id", None);
        }
        let is_repeated = name_of(&fragment) == name_of(&growing.call);
        fragment
            .get_mut("function")
            .filter(|_| is_repeated)
            .into_iter()
            .for_each(|function| set(function, "name", None));
        if let (Value::Object(call), Value::Object(piece)) = (&mut growing.call, &fragment) {
            merge(call, piece);
            call.shift_remove("index");
        }
        check_name(&growing.call)?;
        let name = name_of(&growing.call);
        let may_be_ours = name.starts_with("skillbridge") || "skillbridge".starts_with(name);
        Ok(match growing.shown_as {
            Some(index) => Some(numbered(fragment, index)),
            None if may_be_ours => None,
            None => {
                let index = *growing.shown_as.insert(self.shown);
                self.shown += 1;
                Some(numbered(growing.call.clone(), index))
            }
        })
    }

    /// Every call that has a name, and then the client's that were kept back as they looked like the gateway's.
    pub(super) fn finish(mut self, is_ours: &dyn Fn(&str) -> bool) -> (Vec<Value>, Vec<Value>) {
        self.growing.retain(|own| !name_of(&own.call).is_empty());
        let late = self.growing.iter().filter(|own| own.shown_as.is_none() && !is_ours(name_of(&own.call)));
        let late = late.zip(self.shown..).map(|(own, index)| numbered(own.call.clone(), index)).collect();
        (self.growing.into_iter().map(|own| own.call).collect(), late)
    }
}

/// Whether a fragment in a call's place is more of that call. Ids may be missing, all alike, or new with each fragment.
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
        // Only a name that is still coming in pieces can grow.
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
