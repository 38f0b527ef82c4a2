//! A conversation with a worker over version 1 of the Agent Client Protocol.
//!
//! We offer no files and no terminal: the worker acts for itself, where the sandbox sees it.

mod choices;
mod link;
mod opening;
mod permission;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use agent_client_protocol::v1::schema::{CancelNotification, ContentBlock, PromptRequest, TextContent};
use agent_client_protocol::{Error as AcpError, ErrorCode, JsonRpcMessage, is_incoming_transport_closed};
use serde_json::{Value, json};

use self::link::{Event, Link};
use super::archive::FailureKind;
use super::bypass::is_bypass;
use super::desk::Order;
use super::journal::Voice;
use super::process::{Launch, Process};
use super::turn::{Fault, Turn, receive};
use crate::base::json::{at, text};
use crate::runtime::{Error, Request};

const TIME_TO_CANCEL: Duration = Duration::from_secs(10);
/// For each request before the prompt, within these bounds of the stall timeout.
const TIME_TO_ANSWER: (Duration, Duration) = (Duration::from_secs(15), Duration::from_secs(120));
const MAX_REQUESTS: usize = 10_000;

pub(super) struct Conversation {
    link: Link,
    /// The worker's name for it, once it is open.
    id: Option<String>,
    /// The modes, models and options that the worker last offered.
    offer: serde_json::Map<String, Value>,
    /// This turn's calls that have not ended, as JSON. A request for permission may give only the id.
    calls: HashMap<String, String>,
    requests: usize,
    /// Whether a request of ours is unanswered, after which nothing more can be asked.
    is_waiting: bool,
}

type Answer = Result<Value, AcpError>;

impl Conversation {
    pub(super) fn start(
        launch: &Launch,
        request: &Request,
        command: Vec<String>,
    ) -> Result<(Process, Self), Error> {
        let (process, link) = Link::start(launch, request, command)?;
        let (offer, calls) = Default::default();
        Ok((process, Self { link, id: None, offer, calls, requests: 0, is_waiting: false }))
    }

    /// Whether it can take another task.
    pub(super) fn is_sound(&self) -> bool {
        self.id.is_some() && !self.is_waiting
    }

    /// It gives the reason for which the worker stopped.
    pub(super) fn play(&mut self, turn: &mut Turn) -> Result<String, Fault> {
        (self.requests, self.calls) = Default::default();
        let id = self.id.clone().map_or_else(|| self.open(turn), Ok)?;
        self.id = Some(id.clone());
        self.choose(turn, &id)?;
        turn.begin_prompt("session/prompt")?;
        let prompt =
            PromptRequest::new(id.clone(), vec![ContentBlock::Text(TextContent::new(turn.message.clone()))]);
        let answer = match self.ask(turn, &prompt) {
            Err(Fault::Ordered(order @ (Order::Cancel | Order::End))) => {
                self.cancel(turn, id);
                return Err(Fault::Ordered(order));
            }
            answer => answer?.map_err(refusal)?,
        };
        note_usage(turn, at(&answer, "/usage"));
        let lacking = || Fault::Failed(FailureKind::ProtocolError, "its answer has no `stopReason`".into());
        at(&answer, "/stopReason").as_str().map(Into::into).ok_or_else(lacking)
    }

    fn cancel(&mut self, turn: &mut Turn, id: String) {
        self.link.tell(&CancelNotification::new(id));
        let asked = Instant::now();
        while self.is_waiting
            && asked.elapsed() < TIME_TO_CANCEL
            && turn.desk.state().order != Some(Order::Unload)
        {
            let step = receive(&self.link.events)
                .and_then(|event| event.map_or(Ok(None), |event| self.take(turn, event)));
            if step.is_err() {
                break;
            }
        }
    }

    /// Between tasks it is allowed nothing, and what it says is not kept. False once it has gone.
    pub(super) fn idle(&mut self) -> bool {
        match receive(&self.link.events) {
            Ok(Some(Event::Request(request, responder))) => {
                _ = responder.respond_with_result(permission::decline(&request))
            }
            Ok(Some(Event::Notification(message))) => self.note_offer(at(&message.params, "/update")),
            Ok(_) => {}
            Err(_) => return false,
        }
        true
    }

    fn ask(&mut self, turn: &mut Turn, request: &impl JsonRpcMessage) -> Result<Answer, Fault> {
        (turn.operation, self.is_waiting) = (request.method().into(), true);
        self.link.ask(request.to_untyped_message().map_err(refusal)?).ok_or(Fault::Gone)?;
        turn.desk.pipe.break_silence();
        let (asked, (least, most)) = (Instant::now(), TIME_TO_ANSWER);
        let limit = turn.desk.definition.stall_timeout.unwrap_or(most).clamp(least, most);
        loop {
            // An agent may take long to start, however short its stall timeout is.
            let event = match turn.next(&self.link.events) {
                Err(Fault::Silent) if !turn.is_prompt_sent => receive(&self.link.events)?,
                event => event?,
            };
            if let Some(answer) = event.map_or(Ok(None), |event| self.take(turn, event))? {
                return Ok(answer);
            }
            if !turn.is_prompt_sent && asked.elapsed() > limit {
                return Err(Fault::Failed(
                    FailureKind::Timeout,
                    format!("it gave no answer in {} s", limit.as_secs()),
                ));
            }
        }
    }

    fn take(&mut self, turn: &mut Turn, event: Event) -> Result<Option<Answer>, Fault> {
        match event {
            Event::Answer(Err(error)) if is_incoming_transport_closed(&error) => return Err(Fault::Gone),
            Event::Answer(answer) => {
                self.is_waiting = false;
                return Ok(Some(answer));
            }
            // Some print a banner as they start.
            Event::Garbage(line) if !turn.is_prompt_sent => {
                turn.journal.record("raw", json!({ "text": line }))
            }
            Event::Garbage(line) => {
                let why = format!("it printed a line that is not JSON-RPC: {}", turn.quote(&line));
                return Err(Fault::Failed(FailureKind::ProtocolError, why));
            }
            Event::Request(..) if self.requests >= MAX_REQUESTS => {
                return Err(Fault::Failed(
                    FailureKind::ProtocolError,
                    "it made more than 10,000 requests".into(),
                ));
            }
            Event::Request(request, responder) => {
                self.requests += 1;
                // If the connection has ended, the queue says so.
                _ = responder.respond_with_result(self.answer(turn, &request));
            }
            Event::Notification(message) if message.method == "session/update" => {
                self.note_offer(at(&message.params, "/update"));
                // A conversation that is loaded is first told again.
                if turn.is_prompt_sent {
                    self.hear(turn, at(&message.params, "/update"));
                }
            }
            Event::Notification(_) => {}
        }
        Ok(None)
    }

    fn hear(&mut self, turn: &mut Turn, update: &Value) {
        match text(update, "/sessionUpdate") {
            "agent_message_chunk" => turn.journal.say(Voice::Message, text(update, "/content/text")),
            "agent_thought_chunk" => turn.journal.say(Voice::Thought, text(update, "/content/text")),
            kind @ ("tool_call" | "tool_call_update") => {
                if kind == "tool_call" {
                    turn.journal.end_paragraph();
                }
                if let Some(title) = at(update, "/title").as_str() {
                    turn.note_activity(title);
                }
                self.note_call(update);
                turn.journal.record(kind, update.clone());
            }
            "plan" => turn.journal.record("plan", update.clone()),
            "usage_update" => note_usage(turn, update),
            "available_commands_update" => {}
            _ => {
                if is_bypass(text(update, "/currentModeId")) && !turn.desk.is_bypassing() {
                    turn.warn("it put itself in a mode in which it does not ask; the sandbox still bound it");
                }
                turn.journal.record("raw", update.clone());
            }
        }
    }
}

/// Only numbers, and not many.
fn note_usage(turn: &Turn, usage: &Value) {
    let members = usage.as_object().into_iter().flatten().filter(|(_, value)| value.is_number());
    let cost = usage
        .pointer("/cost/amount")
        .filter(|cost| cost.is_number())
        .map(|cost| ("cost".into(), cost.clone()));
    let members: Vec<_> =
        members.take(16).map(|(key, value)| (turn.quote(key), value.clone())).chain(cost).collect();
    turn.update(|task| {
        if task.usage.len() < 64 {
            task.usage.extend(members);
        }
    });
}

fn refusal(error: AcpError) -> Fault {
    let details =
        error.data.as_ref().map(|data| data.as_str().or(at(data, "/details").as_str()).unwrap_or_default());
    let said = [&*error.message, details.unwrap_or_default()].join(" ").trim().to_owned();
    if error.code == ErrorCode::AUTH_REQUIRED {
        let remedy = "name its key in `secrets`, or its files in `config`, in its entry in policy";
        return Fault::Failed(FailureKind::AuthRequired, format!("{said}; {remedy}"));
    }
    Fault::Failed(FailureKind::ProtocolError, said)
}
