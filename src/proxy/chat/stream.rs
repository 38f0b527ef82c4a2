//! Makes one stream for the client out of those of several rounds.

use serde_json::{Map, Value, json};

use super::calls::Calls;
use super::message::{id_of, merge, set, take};
use super::{Heard, is_cut};
use crate::proxy::failure::Failure;
use crate::proxy::outlet::Outlet;
use crate::proxy::reply::{Reply, is_error, within_limit};
use crate::proxy::sse::Event;

const DONE: &str = "[DONE]";

/// Tells a stream that has ended from one that was cut off, in a reply that is only passed on.
#[derive(Default)]
pub(in crate::proxy) struct Ending {
    has_events: bool,
    has_choices: bool,
    has_ended: bool,
}

impl Ending {
    pub(in crate::proxy) fn see(&mut self, event: &Event) {
        self.has_ended |= event.error().is_some();
        let Some(data) = event.data() else { return };
        let chunk: Value = serde_json::from_slice(&data).unwrap_or_default();
        self.has_events = true;
        self.has_choices |= chunk.get("choices").is_some();
        self.has_ended |= is_error(&chunk) || data == DONE.as_bytes() || finish_of(&chunk).is_some();
    }

    pub(in crate::proxy) fn check(&self) -> Result<(), Failure> {
        if self.has_ended || (self.has_events && !self.has_choices) { Ok(()) } else { Err(cut_off()) }
    }
}

fn cut_off() -> Failure {
    Failure::bad_reply("ended its stream before the completion was finished")
}

fn finish_of(chunk: &Value) -> Option<&str> {
    chunk.pointer("/choices/0/finish_reason")?.as_str().filter(|reason| !reason.is_empty())
}

pub(super) struct Stream {
    pub(super) outlet: Outlet,
    /// The members that every chunk shares, from the first that has an id.
    frame: Map<String, Value>,
    has_sent_role: bool,
    /// Whether the text so far ends within a word or a sentence, and whether it is of an earlier round.
    ends_tightly: bool,
    is_new_round: bool,
    /// The last round's own chunks for these, which may have further members.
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

impl Stream {
    pub(super) fn new(outlet: Outlet) -> Self {
        Self {
            outlet,
            frame: Map::new(),
            has_sent_role: false,
            ends_tightly: false,
            is_new_round: false,
            finish: None,
            usage: None,
        }
    }

    pub(super) async fn listen(
        &mut self,
        mut reply: Reply,
        is_ours: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Heard, Failure> {
        let (mut round, is_labelled) = (Round::default(), reply.is_stream());
        (self.is_new_round, self.finish) = (true, None);
        self.outlet.accept(std::mem::take(&mut reply.headers)).await?;
        let is_stream = is_labelled || reply.begins_as_stream().await?;
        if !is_stream {
            let mut whole = super::whole_completion(&reply.whole().await?)?;
            let message = take(&mut whole, "/choices/0/message");
            if let Some(choice) = whole.pointer_mut("/choices/0") {
                set(choice, "message", None);
                set(choice, "delta", message);
            }
            set(&mut whole, "object", Some("chat.completion.chunk".into()));
            self.chunk(whole, &mut round).await?;
        }
        let (mut is_done, mut heard_bytes) = (!is_stream, 0);
        while !is_done && let Some(event) = reply.event().await? {
            if let Some(error) = event.error() {
                return Err(Failure::disguised(&error));
            }
            if event.is_comment() {
                self.outlet.send(event).await?;
                continue;
            }
            let Some(data) = event.data().filter(|data| !data.is_empty()) else { continue };
            is_done = data == DONE.as_bytes();
            // Most of a chunk is not kept.
            heard_bytes += data.len();
            within_limit(heard_bytes / 2)?;
            if !is_done {
                self.chunk(super::completion(&data)?, &mut round).await?;
            }
        }
        if !is_done && round.finish.is_none() {
            return Err(cut_off());
        }
        let (calls, late) = round.calls.finish(is_ours);
        if !late.is_empty() {
            self.send(self.bare(json!({ "tool_calls": late }))).await?;
        }
        let mut message = Value::Object(round.message);
        set(&mut message, "role", Some("assistant".into()));
        set(&mut message, "tool_calls", Some(calls.into()));
        Ok(Heard { message, finish: round.finish, usage: round.usage })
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
        // Where it comes with every chunk, it is the count so far.
        round.usage = usage.unwrap_or(round.usage.take());
        if chunk.pointer("/choices/0").is_none() {
            if has_usage {
                self.usage = Some(chunk);
                return Ok(());
            }
            return self.send(chunk).await;
        }

        // Some servers repeat the message so far beside its latest piece.
        chunk
            .pointer_mut("/choices/0/message")
            .into_iter()
            .for_each(|message| set(message, "tool_calls", None));
        let mut delta = take(&mut chunk, "/choices/0/delta").filter(Value::is_object).unwrap_or(json!({}));
        let fragments = take(&mut delta, "/tool_calls");
        set(&mut delta, "tool_calls", None);
        set(&mut delta, "role", None);
        delta.as_object().into_iter().for_each(|piece| merge(&mut round.message, piece));
        let fragments = fragments.iter().filter_map(Value::as_array).flatten();
        let shown = fragments
            .filter_map(|fragment| round.calls.grow(fragment).transpose())
            .collect::<Result<Vec<_>, _>>()?;
        set(&mut delta, "tool_calls", (!shown.is_empty()).then(|| shown.into()));
        self.part_rounds(&mut delta);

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
            self.finish.iter_mut().for_each(|finish| _ = take(finish, "/choices/0/logprobs"));
            self.send(chunk).await?;
        }
        Ok(())
    }

    /// So that one round's last word does not run into the next one's first.
    fn part_rounds(&mut self, delta: &mut Value) {
        if let Some(Value::String(text)) = delta.get_mut("content").filter(|text| *text != "") {
            if self.is_new_round && self.ends_tightly && !text.starts_with(char::is_whitespace) {
                text.insert_str(0, "\n\n");
            }
            (self.is_new_round, self.ends_tightly) = (false, !text.ends_with(char::is_whitespace));
        }
    }

    fn bare(&self, delta: Value) -> Value {
        let mut chunk = Value::Object(self.frame.clone());
        set(&mut chunk, "choices", Some(json!([{ "index": 0, "delta": delta, "finish_reason": null }])));
        chunk
    }

    async fn send(&mut self, mut chunk: Value) -> Result<(), Failure> {
        for key in ["id", "created"] {
            self.frame.get(key).into_iter().for_each(|first| set(&mut chunk, key, Some(first.clone())));
        }
        if let Some(delta) = chunk.pointer_mut("/choices/0/delta").filter(|_| !self.has_sent_role) {
            set(delta, "role", Some("assistant".into()));
            self.has_sent_role = true;
        }
        self.outlet.send(Event::of(chunk)).await
    }

    /// One reason, one count of tokens, and one end.
    pub(super) async fn close(
        &mut self,
        reason: &str,
        usage: Value,
        wants_usage: bool,
    ) -> Result<(), Failure> {
        let mut last = self.finish.take().unwrap_or_else(|| self.bare(json!({})));
        if let Some(choice) = last.pointer_mut("/choices/0") {
            set(choice, "delta", Some(json!({})));
            set(choice, "finish_reason", Some(reason.into()));
        }
        // A client that did not ask may not expect a chunk without choices.
        if wants_usage && !usage.is_null() {
            self.send(last).await?;
            last = self.usage.take().unwrap_or(self.frame.clone().into());
            set(&mut last, "choices", Some(json!([])));
        }
        if !usage.is_null() {
            set(&mut last, "usage", Some(usage));
        }
        self.send(last).await?;
        self.outlet.send(Event::of(DONE)).await
    }
}
