//! Joins the streams of several rounds into one stream for the client, without the gateway's calls.

use serde_json::Value;

use super::format::{Assembly, Format};
use super::round::{Round, Visible};
use crate::proxy::event_sink::EventSink;
use crate::proxy::failure::Failure;
use crate::proxy::json::object_from_upstream;
use crate::proxy::reply::Reply;
use crate::proxy::sse::Event;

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
        let mut round = Round::after(self.shown);
        while !round.assembly.has_ended {
            let event = reply.event().await?.ok_or_else(Failure::cut_off)?;
            match (round.read::<F>(event, is_ours)?, &mut self.held) {
                (Some(Visible::Opening(event)), _) if is_first => self.sink.send(event).await?,
                (Some(Visible::Content(event)), None) => self.sink.send(event).await?,
                (Some(Visible::Content(event)), Some(held)) => held.push(event),
                (Some(Visible::Ending(event, value)), _) => self.ending.push((event, value)),
                (Some(Visible::Opening(_)) | None, _) => {}
            }
        }
        self.shown = round.shown;
        Ok(round.assembly)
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
