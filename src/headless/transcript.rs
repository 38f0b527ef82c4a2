//! What an agent program reported of one turn, in terms that are the same for all.

use std::collections::HashMap;

use serde_json::Value;

use crate::base::json;

#[derive(Debug, Default)]
pub(crate) struct Transcript {
    pub(crate) calls: Vec<Call>,
    by_id: HashMap<String, usize>,
    /// Its own name for the conversation, by which that can be resumed.
    pub(crate) conversation: Option<String>,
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

/// Takes in one event, in a program's own format.
pub(crate) type Reader = fn(&mut Transcript, &Value);

impl Transcript {
    /// Programs print notices between their events. A broken event may have been a call.
    pub(crate) fn hear(&mut self, read: Reader, line: &[u8]) -> Option<Value> {
        let event = serde_json::from_slice(&json::mended(line)).ok();
        match &event {
            Some(event) => read(self, event),
            None => self.has_gaps |= line.trim_ascii_start().starts_with(b"{\""),
        }
        event
    }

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
