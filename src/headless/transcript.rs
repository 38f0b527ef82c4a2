//! What an agent program reported of one turn, in terms that are the same for all.

use std::collections::HashMap;

use serde_json::Value;

#[derive(Debug, Default)]
pub(crate) struct Transcript {
    pub(crate) calls: Vec<Call>,
    by_id: HashMap<String, usize>,
    /// Its final message.
    pub(crate) output: String,
    /// Those that came from a cache included.
    pub(crate) tokens: Option<u64>,
    pub(crate) usd: Option<f64>,
    /// `None` if it stopped in the middle of its turn.
    pub(crate) ending: Option<Ending>,
    /// Whether an event could not be read.
    pub(crate) has_gaps: bool,
}

#[derive(Debug)]
pub(crate) enum Ending {
    Done,
    Failed(String),
}

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) name: String,
    /// Claude Code's name for such a tool, where that differs.
    pub(crate) alias: Option<&'static str>,
    pub(crate) input: Value,
    pub(crate) has_failed: bool,
}

impl Transcript {
    /// A call that is reported again keeps its place.
    pub(super) fn call(&mut self, id: &str, name: &str, alias: Option<&'static str>, input: &Value) {
        let call = Call { name: name.into(), alias, input: input.clone(), has_failed: false };
        match self.by_id.get(id).filter(|_| !id.is_empty()).and_then(|index| self.calls.get_mut(*index)) {
            Some(known) if known.name == name => *known = call,
            _ => {
                self.by_id.insert(id.into(), self.calls.len());
                self.calls.push(call);
            }
        }
    }

    pub(super) fn fail(&mut self, id: &str) {
        self.by_id
            .get(id)
            .and_then(|index| self.calls.get_mut(*index))
            .into_iter()
            .for_each(|call| call.has_failed = true);
    }

    /// Adds those of the numbers that `usage` has.
    pub(super) fn count(&mut self, usage: &Value, pointers: &[&str]) {
        let numbers = pointers.iter().filter_map(|pointer| usage.pointer(pointer)?.as_u64());
        self.tokens = numbers.chain(self.tokens).reduce(u64::saturating_add);
    }
}

pub(super) fn at<'a>(event: &'a Value, pointer: &str) -> &'a Value {
    event.pointer(pointer).unwrap_or(&Value::Null)
}

pub(super) fn text<'a>(event: &'a Value, pointer: &str) -> &'a str {
    at(event, pointer).as_str().unwrap_or_default()
}
