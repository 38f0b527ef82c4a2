//! The three model APIs, and what each expects of a stream as a whole.

use axum::body::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::Failure;
use super::json::{Object, set};
use super::sse::Event;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Api {
    Chat,
    Responses,
    Messages,
}

/// Follows a stream on its way to the client, so that an event can be added at any point.
pub(super) struct Wire {
    api: Api,
    /// For Responses: the next sequence number, and the response as it was announced.
    next: u64,
    response: Option<Value>,
}

#[derive(Deserialize)]
struct Numbered {
    sequence_number: Option<u64>,
}

impl Wire {
    pub(super) fn new(api: Api) -> Self {
        Self { api, next: 0, response: None }
    }

    /// Numbers the events of Responses without gaps.
    pub(super) fn outgoing(&mut self, event: Event) -> Bytes {
        let Some(data) = (self.api == Api::Responses).then(|| event.data()).flatten() else { return event.0 };
        let Ok(Numbered { sequence_number }) = serde_json::from_slice(&data) else { return event.0 };
        let (number, members) = (self.next, || serde_json::from_slice::<Object>(&data).unwrap_or_default());
        self.next += 1;
        if number == 0 {
            self.response = members().get("response");
        }
        if sequence_number == Some(number) {
            return event.0;
        }
        let mut members = members();
        members.set("sequence_number", &number);
        Event::named(&members.get::<String>("type").unwrap_or_default(), &members).0
    }

    /// What keeps a client waiting. Codex's timer does not count comments.
    pub(super) fn waiting(&self) -> Event {
        match (self.api, &self.response) {
            (Api::Messages, _) => Event::typed(&json!({ "type": "ping" })),
            (_, Some(response)) => {
                Event::typed(&json!({ "type": "response.in_progress", "response": response }))
            }
            (_, None) => Event(Bytes::from_static(b": waiting\n\n")),
        }
    }

    /// The last event of a stream whose status has already been sent.
    pub(super) fn failed(&self, failure: &Failure) -> Event {
        let body = failure.as_json(self.api);
        match self.api {
            Api::Chat => Event::of(body),
            Api::Messages => Event::typed(&json!({ "type": "error", "error": body.get("error") })),
            Api::Responses => {
                let mut response =
                    self.response.clone().unwrap_or(json!({ "object": "response", "output": [] }));
                set(&mut response, "status", Some("failed".into()));
                set(&mut response, "error", body.get("error").cloned());
                Event::typed(&json!({ "type": "response.failed", "response": response }))
            }
        }
    }
}
