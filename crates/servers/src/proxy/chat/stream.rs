//! Joins the streams of several rounds into one stream for the client.

use serde_json::{Map, Value, json};

use super::calls::Calls;
use super::message::{id_of, merge};
use super::{RoundReply, is_cut};
use crate::proxy::event_sink::EventSink;
use crate::proxy::failure::Failure;
use crate::proxy::json::{set, take};
use crate::proxy::reply::{Reply, within_limit};
use crate::proxy::sse::Event;

const DONE: &str = "[DONE]";

/// Whether an event says that the completion is finished.
pub(in crate::proxy) fn is_ending(data: &[u8], chunk: &Value) -> bool {
    data == DONE.as_bytes() || finish_of(chunk).is_some()
}

/// For an upstream that answers a request for a stream with one whole completion.
fn as_chunk(mut completion: Value) -> Value {
    let message = take(&mut completion, "/choices/0/message");
    if let Some(choice) = completion.pointer_mut("/choices/0") {
        set(choice, "message", None);
        set(choice, "delta", message);
    }
    set(&mut completion, "object", Some("chat.completion.chunk".into()));
    completion
}

fn finish_of(chunk: &Value) -> Option<&str> {
    chunk.pointer("/choices/0/finish_reason")?.as_str().filter(|reason| !reason.is_empty())
}

pub(super) struct Stream {
    pub(super) sink: EventSink,
    /// The members that every chunk shares, taken from the first chunk that has an id.
    frame: Map<String, Value>,
    has_sent_role: bool,
    ends_without_space: bool,
    is_new_round: bool,
    /// This round's text, held back when the client asked for JSON. Only the last round's text may then be sent.
    held_text: Option<String>,
    /// The last round's finish and usage chunks, kept because they may have further members.
    finish: Option<Value>,
    usage: Option<Value>,
}

#[derive(Default)]
struct Round {
    message: Map<String, Value>,
    calls: Calls,
    finish: Option<String>,
    usage: Value,
}

impl Round {
    /// Adds a delta to the round's message, and removes from the delta what the client must not get.
    fn absorb(&mut self, delta: &mut Value) -> Result<(), Failure> {
        let fragments = take(delta, "/tool_calls");
        set(delta, "tool_calls", None);
        set(delta, "role", None);
        if let Value::Object(piece) = delta {
            merge(&mut self.message, piece);
        }
        let fragments = fragments.iter().filter_map(Value::as_array).flatten();
        let shown = fragments
            .filter_map(|fragment| self.calls.add_fragment(fragment).transpose())
            .collect::<Result<Vec<_>, _>>()?;
        set(delta, "tool_calls", (!shown.is_empty()).then(|| shown.into()));
        Ok(())
    }
}

impl Stream {
    pub(super) fn new(sink: EventSink, wants_json: bool) -> Self {
        Self {
            sink,
            frame: Map::new(),
            has_sent_role: false,
            ends_without_space: false,
            is_new_round: false,
            held_text: wants_json.then(String::new),
            finish: None,
            usage: None,
        }
    }

    pub(super) async fn receive(
        &mut self,
        mut reply: Reply,
        is_ours: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<RoundReply, Failure> {
        let (mut round, is_labelled) = (Round::default(), reply.is_stream());
        (self.is_new_round, self.finish) = (true, None);
        if let Some(text) = &mut self.held_text {
            text.clear();
        }
        self.sink.accept(std::mem::take(&mut reply.headers)).await?;
        if is_labelled || reply.begins_as_stream().await? {
            self.forward_events(reply, &mut round).await?;
        } else {
            self.chunk(as_chunk(super::whole_completion(&reply.whole().await?)?), &mut round).await?;
        }
        let (calls, late) = round.calls.finish(is_ours);
        if !late.is_empty() {
            self.send(self.bare(json!({ "tool_calls": late }))).await?;
        }
        let mut message = Value::Object(round.message);
        set(&mut message, "role", Some("assistant".into()));
        set(&mut message, "tool_calls", Some(calls.into()));
        Ok(RoundReply { message, finish: round.finish, usage: round.usage })
    }

    async fn forward_events(&mut self, mut reply: Reply, round: &mut Round) -> Result<(), Failure> {
        let mut received = 0;
        while let Some(event) = reply.event().await? {
            if let Some(error) = event.error() {
                return Err(Failure::error_in_success(&error));
            }
            if event.is_comment() {
                self.sink.send(event).await?;
                continue;
            }
            let Some(data) = event.data().filter(|data| !data.is_empty()) else { continue };
            // A stream may be twice the size of a whole reply, since most of each chunk is not kept.
            received += data.len();
            within_limit(received / 2)?;
            if data == DONE.as_bytes() {
                return Ok(());
            }
            self.chunk(super::completion(&data)?, round).await?;
        }
        if round.finish.is_some() { Ok(()) } else { Err(Failure::cut_off()) }
    }

    async fn chunk(&mut self, mut chunk: Value, round: &mut Round) -> Result<(), Failure> {
        if self.frame.is_empty() && !id_of(&chunk).is_empty() {
            let shared = ["id", "object", "created", "model"]
                .into_iter()
                .filter_map(|key| Some((key.into(), chunk.get(key)?.clone())));
            self.frame = shared.collect();
        }
        let usage = take(&mut chunk, "/usage");
        let has_usage = usage.is_some();
        // If usage comes with every chunk, it is cumulative, so the latest value counts.
        round.usage = usage.unwrap_or(round.usage.take());
        if chunk.pointer("/choices/0").is_none() {
            if has_usage {
                self.usage = Some(chunk);
                return Ok(());
            }
            return self.send(chunk).await;
        }

        // Some servers repeat the message so far beside its latest piece.
        if let Some(message) = chunk.pointer_mut("/choices/0/message") {
            set(message, "tool_calls", None);
        }
        let mut delta = take(&mut chunk, "/choices/0/delta").filter(Value::is_object).unwrap_or(json!({}));
        round.absorb(&mut delta)?;
        if let Some((held, Value::String(text))) = self.held_text.as_mut().zip(delta.get_mut("content")) {
            held.push_str(&std::mem::take(text));
        }
        self.separate_rounds(&mut delta);

        // Some servers give a reason after every fragment, so only the end of the stream ends the turn.
        if let Some(reason) = finish_of(&chunk) {
            round.finish = round.finish.take().filter(|earlier| is_cut(earlier)).or(Some(reason.into()));
            self.finish = Some(chunk.clone());
            take(&mut chunk, "/choices/0/finish_reason");
        }
        let says_something =
            delta.as_object().into_iter().flatten().any(|(_, value)| !value.is_null() && value != "");
        if let Some(choice) = chunk.pointer_mut("/choices/0").filter(|_| says_something) {
            set(choice, "delta", Some(delta));
            if let Some(finish) = &mut self.finish {
                take(finish, "/choices/0/logprobs");
            }
            self.send(chunk).await?;
        }
        Ok(())
    }

    /// Inserts a blank line, so that one round's last word does not run into the next round's first.
    fn separate_rounds(&mut self, delta: &mut Value) {
        if let Some(Value::String(text)) = delta.get_mut("content").filter(|text| *text != "") {
            if self.is_new_round && self.ends_without_space && !text.starts_with(char::is_whitespace) {
                text.insert_str(0, "\n\n");
            }
            (self.is_new_round, self.ends_without_space) = (false, !text.ends_with(char::is_whitespace));
        }
    }

    fn bare(&self, delta: Value) -> Value {
        let mut chunk = Value::Object(self.frame.clone());
        set(&mut chunk, "choices", Some(json!([{ "index": 0, "delta": delta, "finish_reason": null }])));
        chunk
    }

    async fn send(&mut self, mut chunk: Value) -> Result<(), Failure> {
        for key in ["id", "created"] {
            if let Some(first) = self.frame.get(key) {
                set(&mut chunk, key, Some(first.clone()));
            }
        }
        if let Some(delta) = chunk.pointer_mut("/choices/0/delta").filter(|_| !self.has_sent_role) {
            set(delta, "role", Some("assistant".into()));
            self.has_sent_role = true;
        }
        self.sink.send(Event::of(chunk)).await
    }

    /// Ends the stream with one finish reason, one usage count and `[DONE]`.
    pub(super) async fn close(
        &mut self,
        reason: &str,
        usage: Value,
        wants_usage: bool,
    ) -> Result<(), Failure> {
        if let Some(text) = self.held_text.take().filter(|text| !text.is_empty()) {
            self.send(self.bare(json!({ "content": text }))).await?;
        }
        let mut last = self.finish.take().unwrap_or_else(|| self.bare(json!({})));
        if let Some(choice) = last.pointer_mut("/choices/0") {
            set(choice, "delta", Some(json!({})));
            set(choice, "finish_reason", Some(reason.into()));
        }
        // A client that did not ask for usage may not expect a chunk without choices.
        if wants_usage && !usage.is_null() {
            self.send(last).await?;
            last = self.usage.take().unwrap_or(self.frame.clone().into());
            set(&mut last, "choices", Some(json!([])));
        }
        if !usage.is_null() {
            set(&mut last, "usage", Some(usage));
        }
        self.send(last).await?;
        self.sink.send(Event::of(DONE)).await
    }
}
