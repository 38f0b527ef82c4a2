//! Passes a reply on as it is.

use axum::response::Response;
use serde_json::Value;

use super::api::Api;
use super::event_sink::EventSink;
use super::exchange::Admitted;
use super::failure::{Failure, respond};
use super::reply::{Reply, is_error};
use super::sse::Event;
use super::{chat, parts};

/// Tells whether a relayed stream ended properly or was cut off.
pub(super) struct EndDetector {
    has_events: bool,
    /// Whether the stream is of a kind whose end is known. Other routes than the three APIs stream too.
    needs_ending: bool,
    has_ended: bool,
}

impl EndDetector {
    pub(super) fn new(api: Api) -> Self {
        Self { has_events: false, needs_ending: api != Api::Chat, has_ended: false }
    }

    pub(super) fn observe(&mut self, event: &Event) {
        self.has_ended |= event.error().is_some();
        let Some(data) = event.data() else { return };
        let value: Value = serde_json::from_slice(&data).unwrap_or_default();
        self.has_events = true;
        self.needs_ending |= value.get("choices").is_some();
        self.has_ended |= is_error(&value) || chat::is_ending(&data, &value) || parts::is_ending(&value);
    }

    fn check(&self) -> Result<(), Failure> {
        if self.has_ended || (self.has_events && !self.needs_ending) {
            Ok(())
        } else {
            Err(Failure::cut_off())
        }
    }
}

/// A stream is forwarded in whole events, so that an error event can follow at any point.
pub(super) async fn relay(mut reply: Reply, admitted: Admitted, api: Api) -> Result<Response, Failure> {
    if !reply.is_stream() {
        let body = reply.whole().await?;
        return Ok(respond(reply.status, reply.headers, body.into()));
    }
    Ok(EventSink::open(admitted.trace_id, api, |sink| async move {
        let _admitted = admitted;
        let passing = async {
            sink.accept(std::mem::take(&mut reply.headers)).await?;
            let mut ending = EndDetector::new(api);
            while let Some(event) = reply.event().await? {
                ending.observe(&event);
                sink.send(event).await?;
            }
            ending.check()
        };
        if let Err(failure) = passing.await {
            sink.fail(failure).await;
        }
    })
    .await)
}
