//! What an agent program reported of one turn, in terms that are the same for all.

use std::collections::HashMap;

use serde_json::Value;
use skillbridge_base::json;

#[derive(Debug, Default)]
pub struct Transcript {
    pub calls: Vec<Call>,
    by_id: HashMap<String, usize>,
    /// The agent's id for the conversation, with which it can be resumed.
    pub conversation: Option<String>,
    /// The agent's final message.
    pub output: String,
    /// The total tokens, including cached ones.
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
    /// `None` if the agent stopped in the middle of its turn.
    pub ending: Option<Ending>,
    /// Whether an event could not be read.
    pub has_gaps: bool,
}

#[derive(Debug)]
pub enum Ending {
    Done,
    Failed(String),
}

#[derive(Debug)]
pub struct Call {
    pub name: String,
    /// Claude Code's name for such a tool, where that differs.
    pub alias: Option<&'static str>,
    pub input: Value,
    pub has_failed: bool,
}

/// Adds one event, in an agent's own format, to the transcript.
pub type Reader = fn(&mut Transcript, &Value);

impl Transcript {
    /// Lines that are not JSON are notices, and are skipped. A broken event counts as a gap, since it may have been
    /// a call.
    pub fn read_line(&mut self, read: Reader, line: &[u8]) -> Option<Value> {
        let event = serde_json::from_slice(&json::repaired(line)).ok();
        match &event {
            Some(event) => read(self, event),
            None => self.has_gaps |= line.trim_ascii_start().starts_with(b"{\""),
        }
        event
    }

    /// Adds a call. A call that is reported again is updated in place.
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
        if let Some(call) = self.by_id.get(id).and_then(|index| self.calls.get_mut(*index)) {
            call.has_failed = true;
        }
    }

    /// Adds the token counts that `usage` has at these pointers.
    pub(super) fn count(&mut self, usage: &Value, pointers: &[&str]) {
        let numbers = pointers.iter().filter_map(|pointer| usage.pointer(pointer)?.as_u64());
        self.tokens = numbers.chain(self.tokens).reduce(u64::saturating_add);
    }
}
