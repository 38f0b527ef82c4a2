//! Joins the streams of several rounds into one stream for the client, without the gateway's calls.

use std::collections::HashMap;

use serde_json::Value;

use super::format::{Assembly, Format, Kind};
use crate::proxy::event_sink::EventSink;
use crate::proxy::failure::Failure;
use crate::proxy::json::{object_from_upstream, set};
use crate::proxy::reply::{Reply, within_limit};
use crate::proxy::sse::Event;

/// The limit on the parts of one reply.
const MAX_PARTS: usize = 4096;

pub(super) struct Stream {
    pub(super) sink: EventSink,
    has_opened: bool,
    /// How many parts the client has been sent.
    shown: u64,
    /// This round's events, held back when the client asked for JSON. Only the last round may then be sent.
    held: Option<Vec<Event>>,
    /// The last round's ending, as it came and parsed.
    ending: Vec<(Event, Value)>,
}

impl Stream {
    pub(super) fn new(sink: EventSink, wants_json: bool) -> Self {
        Self { sink, has_opened: false, shown: 0, held: wants_json.then(Vec::new), ending: Vec::new() }
    }

    pub(super) fn shows_every_round(&self) -> bool {
        self.held.is_none()
    }

    /// Reads one round to its end.
    pub(super) async fn receive<F: Format>(
        &mut self,
        mut reply: Reply,
        is_ours: &(dyn Fn(&Value) -> bool + Sync),
    ) -> Result<Assembly, Failure> {
        if !reply.is_stream() && !reply.begins_as_stream().await? {
            object_from_upstream(&reply.whole().await?)?;
            return Err(Failure::bad_reply("answered a request for a stream with a whole reply"));
        }
        self.sink.accept(std::mem::take(&mut reply.headers)).await?;
        self.ending.clear();
        if let Some(held) = &mut self.held {
            (*held, self.shown) = (Vec::new(), 0);
        }
        let is_first = !std::mem::replace(&mut self.has_opened, true);
        // The client's index for each of the upstream's, or none for a call of the gateway's.
        let (mut assembly, mut indices, mut received) = (Assembly::default(), HashMap::new(), 0);
        while !assembly.has_ended {
            let event = reply.event().await?.ok_or_else(Failure::cut_off)?;
            if let Some(error) = event.error() {
                return Err(Failure::error_in_success(&error));
            }
            let Some(data) = event.data().filter(|data| !data.is_empty()) else { continue };
            // Most of a stream's bytes are not kept.
            received += data.len();
            within_limit(received / 4)?;
            let mut value = object_from_upstream(&data)?;
            F::absorb(&mut assembly, &value)?;
            let index = value.get(F::INDEX).and_then(Value::as_u64);
            let shown_as = match (F::kind_of(&value), index) {
                (Kind::Opening, _) if is_first => {
                    self.sink.send(event).await?;
                    continue;
                }
                (Kind::Opening, _) => continue,
                (Kind::Ending, _) => {
                    self.ending.push((event, value));
                    continue;
                }
                (Kind::Part(part), None) if is_ours(part) => continue,
                (_, None) => None,
                (Kind::Part(part), Some(index)) => {
                    let own =
                        *indices.entry(index).or_insert_with(|| (!is_ours(part)).then(|| self.next_index()));
                    if own.is_none() != is_ours(part) {
                        return Err(Failure::bad_reply("sent a tool call with two names"));
                    }
                    if indices.len() > MAX_PARTS {
                        return Err(Failure::bad_reply(format!(
                            "sent more than {MAX_PARTS} parts in one reply"
                        )));
                    }
                    let Some(own) = own else { continue };
                    Some(own)
                }
                (Kind::Other, Some(index)) => {
                    let Some(Some(own)) = indices.get(&index) else { continue };
                    Some(*own)
                }
            };
            let event = if shown_as == index {
                event
            } else {
                set(&mut value, F::INDEX, shown_as.map(Into::into));
                Event::typed(&value)
            };
            match &mut self.held {
                Some(held) => held.push(event),
                None => self.sink.send(event).await?,
            }
        }
        Ok(assembly)
    }

    fn next_index(&mut self) -> u64 {
        self.shown += 1;
        self.shown - 1
    }

    /// Ends the stream. `merged` is the reply that the client gets, if that is not the upstream's own.
    pub(super) async fn close<F: Format>(&mut self, merged: Option<&Value>) -> Result<(), Failure> {
        for event in self.held.take().into_iter().flatten() {
            self.sink.send(event).await?;
        }
        for (mut event, mut value) in std::mem::take(&mut self.ending) {
            if let Some(reply) = merged {
                F::rewrite_ending(&mut value, reply);
                event = Event::typed(&value);
            }
            self.sink.send(event).await?;
        }
        Ok(())
    }
}
