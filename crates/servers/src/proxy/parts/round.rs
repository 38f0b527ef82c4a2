//! Reads the events of one round, and decides which of them the client gets.

use std::collections::HashMap;

use serde_json::Value;

use super::format::{Assembly, Format, Kind};
use crate::proxy::failure::Failure;
use crate::proxy::json::{object_from_upstream, set};
use crate::proxy::reply::within_limit;
use crate::proxy::sse::Event;

/// The limit on the parts of one reply.
const MAX_PARTS: usize = 4096;

/// An event that is not about a call of the gateway's.
pub(super) enum Visible {
    Opening(Event),
    /// It has the index under which the client knows its part.
    Content(Event),
    /// As it came, and parsed.
    Ending(Event, Value),
}

pub(super) struct Round {
    pub(super) assembly: Assembly,
    /// How many parts the client has been sent, in this round and the earlier ones.
    pub(super) shown: u64,
    /// The client's index for each of the upstream's, or none for a call of the gateway's.
    indices: HashMap<u64, Option<u64>>,
    received_bytes: usize,
}

impl Round {
    pub(super) fn after(shown: u64) -> Self {
        Self { assembly: Assembly::default(), shown, indices: HashMap::new(), received_bytes: 0 }
    }

    pub(super) fn read<F: Format>(
        &mut self,
        event: Event,
        is_ours: &dyn Fn(&Value) -> bool,
    ) -> Result<Option<Visible>, Failure> {
        if let Some(error) = event.error() {
            return Err(Failure::error_in_success(&error));
        }
        let Some(data) = event.data().filter(|data| !data.is_empty()) else { return Ok(None) };
        // Most of a stream's bytes are not kept.
        self.received_bytes += data.len();
        within_limit(self.received_bytes / 4)?;
        let mut value = object_from_upstream(&data)?;
        F::absorb(&mut self.assembly, &value)?;
        let index = value.get(F::INDEX).and_then(Value::as_u64);
        let own = match (F::kind_of(&value), index) {
            (Kind::Opening, _) => return Ok(Some(Visible::Opening(event))),
            (Kind::Ending, _) => return Ok(Some(Visible::Ending(event, value))),
            (Kind::Part(part), None) if is_ours(part) => return Ok(None),
            (_, None) => return Ok(Some(Visible::Content(event))),
            (Kind::Part(part), Some(index)) => self.number(index, is_ours(part))?,
            (Kind::Other, Some(index)) => self.indices.get(&index).copied().flatten(),
        };
        Ok(own.map(|own| {
            if Some(own) == index {
                return Visible::Content(event);
            }
            set(&mut value, F::INDEX, Some(own.into()));
            Visible::Content(Event::typed(&value))
        }))
    }

    /// The client's index for a part. A new part gets the next one, unless it is hidden.
    fn number(&mut self, index: u64, is_hidden: bool) -> Result<Option<u64>, Failure> {
        let own = *self.indices.entry(index).or_insert((!is_hidden).then_some(self.shown));
        if own.is_none() != is_hidden {
            return Err(Failure::bad_reply("sent a tool call with two names"));
        }
        if self.indices.len() > MAX_PARTS {
            return Err(Failure::bad_reply(format!("sent more than {MAX_PARTS} parts in one reply")));
        }
        self.shown += u64::from(own == Some(self.shown));
        Ok(own)
    }
}
