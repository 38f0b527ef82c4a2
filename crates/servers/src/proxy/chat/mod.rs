//! The Chat Completions wire format.

mod calls;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod hidden_turns;
mod message;
mod request;
mod stream;

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::Response;
use serde_json::{Value, json};
use skillbridge_base::json::repaired;
use skillbridge_base::words::excerpt;

use self::message::{add_usage, calls_of, check_name, fold_choices, id_of, name_of, set, take};
use self::request::{ChatRequest, Object};
pub(super) use self::stream::EndDetector;
use self::stream::Stream;
use super::event_sink::EventSink;
use super::exchange::{Admitted, Exchange};
use super::failure::{Failure, respond};
use super::relay::relay;
use super::reply::{Reply, is_error};
use super::rounds::{self, Call, Conversation, Turn};
use super::turn_cache::ConversationKey;
use super::upstream::Upstream;
use super::{Mode, Proxy};

/// How many of the user's latest messages are searched for the conversation's skill.
const USER_MESSAGES: usize = 32;

pub(super) async fn complete(
    proxy: &Arc<Proxy>,
    admitted: Admitted,
    parts: &Parts,
    body: &[u8],
) -> Result<Response, Failure> {
    let mut request = ChatRequest::parse(body)?;
    let exchange = Exchange::begin(proxy, &admitted);
    let prepared = exchange.prepare(latest_user_messages(&request)).await?;

    let start =
        ConversationKey::new(&admitted.caller.name, proxy.runtime.policy_digest()).then(&request.end_user());
    let position = hidden_turns::restore(&mut request.messages, &proxy.turn_cache, start);
    let mode = if prepared.is_empty() || !request.admits_tools() { Mode::Prompt } else { proxy.mode };
    if mode >= Mode::Tools {
        request.add_instructions(&prepared.prompt());
        request.declare_tools();
    } else if !prepared.is_empty() {
        request.add_instructions(&prepared.prompt_without_tools());
    }
    drop(prepared);
    let mut chat = Chat {
        proxy: proxy.clone(),
        request,
        query: parts.uri.query().map(Into::into),
        position,
        added: Vec::new(),
        last: RoundReply::default(),
        usage: Value::Null,
        stream: None,
        whole: Default::default(),
    };
    if mode != Mode::Loop {
        proxy.metrics.rounds.inc();
        return relay(exchange.end(chat.send_request(&proxy.upstream, false).await)?, admitted).await;
    }
    if !chat.request.is_stream() {
        let result = rounds::run(&mut chat, &exchange).await;
        return exchange.end(result).map(|()| chat.into_response());
    }
    Ok(stream_rounds(chat, exchange, admitted).await)
}

/// The texts of the user's latest messages, oldest first.
fn latest_user_messages(request: &ChatRequest) -> Vec<String> {
    let newest_first = request.messages.iter().rev().filter(|message| message.is_from("user"));
    let mut texts: Vec<_> = newest_first.take(USER_MESSAGES).map(Object::text).collect();
    texts.reverse();
    texts
}

async fn stream_rounds(mut chat: Chat, exchange: Exchange, admitted: Admitted) -> Response {
    EventSink::open(admitted.trace_id, |sink| async move {
        let _admitted = admitted;
        chat.stream = Some(Stream::new(sink, chat.request.wants_json()));
        let result = rounds::run(&mut chat, &exchange).await;
        let (result, reason, wants_usage) =
            (exchange.end(result), chat.reason().to_owned(), chat.request.wants_usage());
        let Some(mut stream) = chat.stream else { return };
        let closed = match result {
            Ok(()) => stream.close(&reason, chat.usage, wants_usage).await,
            failed => failed,
        };
        if let Err(failure) = closed {
            stream.sink.fail(failure).await;
        }
    })
    .await
}

/// One round's reply.
#[derive(Default)]
struct RoundReply {
    message: Value,
    finish: Option<String>,
    usage: Value,
}

struct Chat {
    proxy: Arc<Proxy>,
    request: ChatRequest,
    query: Option<String>,
    /// The key of the conversation as the client sent it.
    position: ConversationKey,
    /// The messages of the rounds so far.
    added: Vec<Value>,
    last: RoundReply,
    usage: Value,
    stream: Option<Stream>,
    /// The last reply, if the client is not streaming.
    whole: (HeaderMap, Bytes, Value),
}

impl Chat {
    fn calls(&self, of_gateway: bool) -> impl Iterator<Item = &Value> {
        calls_of(&self.last.message)
            .iter()
            .filter(move |call| self.request.is_gateway_tool(name_of(call)) == of_gateway)
    }

    /// The finish reason for the client. It is the upstream's, unless that referred to calls which the client does
    /// not get.
    fn reason(&self) -> &str {
        match (self.last.finish.as_deref(), self.calls(false).next(), self.calls(true).next()) {
            (Some(reason), ..) if is_cut(reason) => reason,
            (_, Some(_), _) => "tool_calls",
            (Some(reason), None, None) => reason,
            _ => "stop",
        }
    }

    fn into_response(mut self) -> Response {
        let (headers, mut bytes, mut completion) = std::mem::take(&mut self.whole);
        if !self.added.is_empty() || self.calls(true).next().is_some() {
            let (mut message, calls) =
                (self.last.message.clone(), self.calls(false).cloned().collect::<Vec<_>>());
            if calls.is_empty() && message.get("content").is_none_or(Value::is_null) {
                set(&mut message, "content", Some("".into()));
            }
            set(&mut message, "tool_calls", (!calls.is_empty()).then(|| calls.into()));
            if let Some(choice) = completion.pointer_mut("/choices/0") {
                set(choice, "message", Some(message));
                set(choice, "finish_reason", Some(self.reason().into()));
            }
            set(&mut completion, "usage", Some(self.usage).filter(|usage| !usage.is_null()));
            bytes = completion.to_string().into();
        }
        respond(StatusCode::OK, headers, bytes.into())
    }
}

impl Conversation for Chat {
    async fn send_request(&mut self, upstream: &Upstream, is_last: bool) -> Result<Reply, Failure> {
        if is_last {
            self.request.withdraw_tools();
        }
        let (kind, body) = (HeaderValue::from_static("application/json"), self.request.to_bytes()?);
        upstream
            .send(Method::POST, ("chat/completions", self.query.as_deref()), Some(kind), body.into())
            .await
    }

    async fn receive(&mut self, mut reply: Reply) -> Result<Turn, Failure> {
        self.last = match &mut self.stream {
            Some(stream) => stream.receive(reply, &|name| self.request.is_gateway_tool(name)).await?,
            None => {
                let bytes = reply.whole().await?;
                let mut completion = whole_completion(&bytes)?;
                let mut member = |pointer| take(&mut completion, pointer).unwrap_or_default();
                let (message, usage) = (member("/choices/0/message"), member("/usage"));
                let finish = member("/choices/0/finish_reason").as_str().map(Into::into);
                calls_of(&message).iter().try_for_each(check_name)?;
                self.whole = (reply.headers, bytes, completion);
                RoundReply { message, finish, usage }
            }
        };
        add_usage(&mut self.usage, &self.last.usage);
        let call = |call: &Value| {
            // Some servers give the arguments as an object.
            let arguments = call
                .pointer("/function/arguments")
                .map(|given| given.as_str().map_or_else(|| given.to_string(), Into::into));
            Call { name: name_of(call).into(), arguments: arguments.unwrap_or_default() }
        };
        let is_whole = !self.last.finish.as_deref().is_some_and(is_cut);
        Ok(Turn {
            calls: self.calls(true).filter(|_| is_whole).map(call).collect(),
            awaits_client: self.calls(false).next().is_some(),
        })
    }

    fn answer(&mut self, results: Vec<String>) {
        let (mut results, mut calls, mut answers) = (results.into_iter(), Vec::new(), Vec::new());
        for mut call in calls_of(&self.last.message).iter().cloned() {
            if self.request.is_gateway_tool(name_of(&call)) {
                // A call without a result would make the next request invalid.
                let Some(result) = results.next() else { continue };
                make_replayable(&mut call, calls_of(&self.last.message));
                answers.push(json!({ "role": "tool", "tool_call_id": id_of(&call), "content": result }));
            }
            calls.push(call);
        }
        let mut turn = self.last.message.clone();
        set(&mut turn, "tool_calls", Some(calls.into()));
        for message in [turn].into_iter().chain(answers) {
            self.request.messages.push(Object::of(&message));
            self.added.push(message);
        }
    }

    fn save_hidden_turns(&mut self) {
        hidden_turns::keep(&self.proxy.turn_cache, self.position, self.calls(false), &self.added);
    }
}

/// Servers refuse a history in which a call has no type or no unique id, and some refuse arguments that are not
/// JSON.
fn make_replayable(call: &mut Value, all: &[Value]) {
    if id_of(call).is_empty() || all.iter().filter(|other| id_of(other) == id_of(call)).count() > 1 {
        set(call, "id", Some(format!("call_{}", uuid::Uuid::new_v4().simple()).into()));
    }
    set(call, "type", Some("function".into()));
    let is_broken = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_err();
    if let Some(function) = call.get_mut("function").filter(|function| {
        function.get("arguments").is_none_or(|given| given.as_str().is_some_and(is_broken))
    }) {
        set(function, "arguments", Some("{}".into()));
    }
}

fn is_cut(reason: &str) -> bool {
    matches!(reason, "length" | "content_filter" | "error")
}

/// Parses a completion, or a chunk of one.
fn completion(bytes: &[u8]) -> Result<Value, Failure> {
    let parsed = serde_json::from_str::<Value>(&String::from_utf8_lossy(&repaired(bytes)))
        .ok()
        .filter(Value::is_object);
    let mut completion = parsed
        .ok_or_else(|| Failure::bad_reply("sent something that is not a JSON object; check the base URL"))?;
    if is_error(&completion) {
        return Err(Failure::error_in_success(bytes));
    }
    fold_choices(&mut completion);
    Ok(completion)
}

fn whole_completion(bytes: &[u8]) -> Result<Value, Failure> {
    let whole = Some(completion(bytes)?).filter(|whole| whole.get("choices").is_some_and(Value::is_array));
    whole.ok_or_else(|| {
        Failure::bad_reply(format!("sent no completion, but {}", excerpt(&String::from_utf8_lossy(bytes))))
    })
}
