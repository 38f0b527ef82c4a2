//! A conversation with a worker over version 1 of the Agent Client Protocol.
//!
//! We offer the worker no file or terminal methods, so it acts for itself, inside the sandbox.

mod handshake;
mod permission;
mod rpc;
mod settings;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use agent_client_protocol::v1::schema::{CancelNotification, ContentBlock, PromptRequest, TextContent};
use agent_client_protocol::{Error as AcpError, ErrorCode, JsonRpcMessage, is_incoming_transport_closed};
use serde_json::{Value, json};
use skillbridge_base::json::{at, text};
use skillbridge_runtime::{Error, Request};

use self::rpc::{Event, RpcConnection};
use super::bypass::is_bypass;
use super::journal::TextKind;
use super::live_session::StopRequest;
use super::process::{Launch, Process};
use super::store::FailureKind;
use super::turn::{Turn, TurnError, receive};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);
/// Each request before the prompt may take as long as the stall timeout, clamped to this range.
const ANSWER_TIMEOUTS: (Duration, Duration) = (Duration::from_secs(15), Duration::from_secs(120));
const MAX_REQUESTS: usize = 10_000;

pub(super) struct Conversation {
    rpc: RpcConnection,
    /// The worker's id for the conversation, once that is open.
    id: Option<String>,
    /// The modes, models and options that the worker last offered.
    offered: serde_json::Map<String, Value>,
    /// This turn's unfinished tool calls as JSON, by id. A permission request may give only the id.
    calls: HashMap<String, String>,
    requests: usize,
    /// Whether one of our requests is unanswered. No further request can be sent until it is answered.
    is_waiting: bool,
}

type Answer = Result<Value, AcpError>;

impl Conversation {
    pub(super) fn start(
        launch: &Launch,
        request: &Request,
        command: Vec<String>,
    ) -> Result<(Process, Self), Error> {
        let (process, rpc) = RpcConnection::start(launch, request, command)?;
        let (offered, calls) = Default::default();
        Ok((process, Self { rpc, id: None, offered, calls, requests: 0, is_waiting: false }))
    }

    /// Whether the conversation can take another task.
    pub(super) fn is_reusable(&self) -> bool {
        self.id.is_some() && !self.is_waiting
    }

    /// Returns the worker's stop reason.
    pub(super) fn run_turn(&mut self, turn: &mut Turn) -> Result<String, TurnError> {
        (self.requests, self.calls) = Default::default();
        let id = self.id.clone().map_or_else(|| self.open(turn), Ok)?;
        self.id = Some(id.clone());
        self.choose(turn, &id)?;
        turn.begin_prompt("session/prompt")?;
        let prompt =
            PromptRequest::new(id.clone(), vec![ContentBlock::Text(TextContent::new(turn.message.clone()))]);
        let answer = match self.request(turn, &prompt) {
            Err(TurnError::Stopped(stop_request @ (StopRequest::Cancel | StopRequest::End))) => {
                self.cancel(turn, id);
                return Err(TurnError::Stopped(stop_request));
            }
            answer => answer?.map_err(refusal)?,
        };
        note_usage(turn, at(&answer, "/usage"));
        let lacking =
            || TurnError::Failed(FailureKind::ProtocolError, "its answer has no `stopReason`".into());
        at(&answer, "/stopReason").as_str().map(Into::into).ok_or_else(lacking)
    }

    fn cancel(&mut self, turn: &mut Turn, id: String) {
        self.rpc.notify(&CancelNotification::new(id));
        let asked = Instant::now();
        while self.is_waiting
            && asked.elapsed() < CANCEL_TIMEOUT
            && turn.live.state().stop_request != Some(StopRequest::Unload)
        {
            let step = receive(&self.rpc.events)
                .and_then(|event| event.map_or(Ok(None), |event| self.handle_event(turn, event)));
            if step.is_err() {
                break;
            }
        }
    }

    /// Handles one event between tasks, when every request is declined and no output is kept. Returns false once the
    /// worker has exited.
    pub(super) fn idle(&mut self) -> bool {
        match receive(&self.rpc.events) {
            Ok(Some(Event::Request(request, responder))) => {
                _ = responder.respond_with_result(permission::decline(&request))
            }
            Ok(Some(Event::Notification(message))) => self.update_offered(at(&message.params, "/update")),
            Ok(_) => {}
            Err(_) => return false,
        }
        true
    }

    fn request(&mut self, turn: &mut Turn, request: &impl JsonRpcMessage) -> Result<Answer, TurnError> {
        (turn.operation, self.is_waiting) = (request.method().into(), true);
        self.rpc.request(request.to_untyped_message().map_err(refusal)?).ok_or(TurnError::OutputClosed)?;
        turn.live.pipe.reset_silence();
        let (asked, (least, most)) = (Instant::now(), ANSWER_TIMEOUTS);
        let limit = turn.live.definition.stall_timeout.unwrap_or(most).clamp(least, most);
        loop {
            // An agent may take long to start, however short its stall timeout is.
            let event = match turn.next(&self.rpc.events) {
                Err(TurnError::Stalled) if !turn.is_prompt_sent => receive(&self.rpc.events)?,
                event => event?,
            };
            if let Some(answer) = event.map_or(Ok(None), |event| self.handle_event(turn, event))? {
                return Ok(answer);
            }
            if !turn.is_prompt_sent && asked.elapsed() > limit {
                return Err(TurnError::Failed(
                    FailureKind::Timeout,
                    format!("it gave no answer in {} s", limit.as_secs()),
                ));
            }
        }
    }

    fn handle_event(&mut self, turn: &mut Turn, event: Event) -> Result<Option<Answer>, TurnError> {
        match event {
            Event::Answer(Err(error)) if is_incoming_transport_closed(&error) => {
                return Err(TurnError::OutputClosed);
            }
            Event::Answer(answer) => {
                self.is_waiting = false;
                return Ok(Some(answer));
            }
            // Some workers print a banner as they start.
            Event::NotJsonRpc(line) if !turn.is_prompt_sent => {
                turn.journal.record("raw", json!({ "text": line }))
            }
            Event::NotJsonRpc(line) => {
                let why = format!("it printed a line that is not JSON-RPC: {}", turn.quote(&line));
                return Err(TurnError::Failed(FailureKind::ProtocolError, why));
            }
            Event::Request(..) if self.requests >= MAX_REQUESTS => {
                return Err(TurnError::Failed(
                    FailureKind::ProtocolError,
                    "it made more than 10,000 requests".into(),
                ));
            }
            Event::Request(request, responder) => {
                self.requests += 1;
                // A closed connection is reported through the event queue.
                _ = responder.respond_with_result(self.answer(turn, &request));
            }
            Event::Notification(message) if message.method == "session/update" => {
                self.update_offered(at(&message.params, "/update"));
                // Updates before the prompt are the replay of a loaded conversation.
                if turn.is_prompt_sent {
                    self.handle_update(turn, at(&message.params, "/update"));
                }
            }
            Event::Notification(_) => {}
        }
        Ok(None)
    }

    fn handle_update(&mut self, turn: &mut Turn, update: &Value) {
        match text(update, "/sessionUpdate") {
            "agent_message_chunk" => {
                turn.journal.append_text(TextKind::Message, text(update, "/content/text"))
            }
            "agent_thought_chunk" => {
                turn.journal.append_text(TextKind::Thought, text(update, "/content/text"))
            }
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
                if is_bypass(text(update, "/currentModeId")) && !turn.live.is_bypassing() {
                    turn.warn("it put itself in a mode in which it does not ask; the sandbox still bound it");
                }
                turn.journal.record("raw", update.clone());
            }
        }
    }
}

/// Records a worker's usage figures. Only a limited count of numeric values is kept.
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

fn refusal(error: AcpError) -> TurnError {
    let details =
        error.data.as_ref().map(|data| data.as_str().or(at(data, "/details").as_str()).unwrap_or_default());
    let said = [&*error.message, details.unwrap_or_default()].join(" ").trim().to_owned();
    if error.code == ErrorCode::AUTH_REQUIRED {
        let remedy = "name its key in `secrets`, or its files in `config`, in its entry in policy";
        return TurnError::Failed(FailureKind::AuthRequired, format!("{said}; {remedy}"));
    }
    TurnError::Failed(FailureKind::ProtocolError, said)
}
