//! The Chat Completions wire format.

mod calls;
#[cfg(any(fuzzing, test))]
pub(super) mod fuzz;
mod hidden_turns;
mod message;
mod request;
mod stream;

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde_json::{Value, json};
use skillbridge_base::words::excerpt;

use self::message::{calls_of, check_name, fold_choices, id_of, name_of};
use self::request::ChatRequest;
use self::stream::Stream;
pub(super) use self::stream::is_ending;
use super::api::Api;
use super::event_sink::EventSink;
use super::exchange::{Admitted, Exchange};
use super::failure::{Failure, respond};
use super::json::{Object, add_usage, object_from_upstream, set, take};
use super::relay::relay;
use super::reply::Reply;
use super::rounds::{self, Call, ClientCalls, Conversation, Progress, Turn};
use super::turn_cache::ConversationKey;
use super::upstream::Address;
use super::{Mode, Proxy};

pub(super) async fn complete(
    proxy: &Arc<Proxy>,
    admitted: Admitted,
    address: Address,
    body: Bytes,
) -> Result<Response, Failure> {
    let mut request = ChatRequest::parse(&body)?;
    let exchange = Exchange::begin(proxy, &admitted);
    let users = request.messages.iter().rev().filter(|message| message.is_from("user"));
    let prepared = exchange.prepare(users.map(Object::text)).await?;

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
    let without_tools = (mode >= Mode::Tools).then(|| (body, prepared.prompt_without_tools()));
    drop(prepared);
    let mut chat = Chat {
        proxy: proxy.clone(),
        request,
        address,
        without_tools,
        position,
        added: Vec::new(),
        last: RoundReply::default(),
        usage: Value::Null,
        stream: None,
        whole: Default::default(),
    };
    if mode != Mode::Loop {
        proxy.metrics.rounds.inc();
        let reply = chat.send_request(&exchange, false).await;
        return relay(exchange.end(reply)?, admitted, Api::Chat).await;
    }
    if !chat.request.is_stream() {
        let result = rounds::run(&mut chat, &exchange).await;
        return exchange.end(result).map(Progress::forget).map(|()| chat.into_response());
    }
    Ok(stream_rounds(chat, exchange, admitted).await)
}

async fn stream_rounds(mut chat: Chat, exchange: Exchange, admitted: Admitted) -> Response {
    EventSink::open(admitted.trace_id, Api::Chat, |sink| async move {
        let _admitted = admitted;
        chat.stream = Some(Stream::new(sink, chat.request.wants_json()));
        let result = rounds::run(&mut chat, &exchange).await;
        let (result, reason, wants_usage) =
            (exchange.end(result), chat.reason().to_owned(), chat.request.wants_usage());
        let Some(mut stream) = chat.stream else { return };
        let closed = match result {
            Ok(progress) => stream.close(&reason, chat.usage, wants_usage).await.map(|()| progress.forget()),
            Err(failure) => Err(failure),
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
    address: Address,
    /// The client's body and the context for `prompt` mode, until the upstream has accepted our tools.
    without_tools: Option<(Bytes, String)>,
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
    fn positions(&self) -> (ConversationKey, &[ConversationKey]) {
        (self.position, &[])
    }

    async fn send_request(&mut self, exchange: &Exchange, is_last: bool) -> Result<Reply, Failure> {
        if is_last {
            self.request.withdraw_tools();
        }
        let upstream = &self.proxy.upstream;
        let sent = upstream.send(&self.address, self.request.to_bytes()?.into()).await;
        match (sent, self.without_tools.take()) {
            (Err(failure), Some((body, context))) if failure.blames_tools() && self.added.is_empty() => {
                exchange.note(
                    "tools_refused",
                    "The upstream refused the tools, so prompt mode is used",
                    Value::Null,
                );
                self.request = ChatRequest::parse(&body)?;
                self.request.add_instructions(&context);
                self.proxy.metrics.rounds.inc();
                upstream.send(&self.address, self.request.to_bytes()?.into()).await
            }
            (sent, _) => sent,
        }
    }

    async fn receive(&mut self, mut reply: Reply, exchange: &Exchange) -> Result<Turn, Failure> {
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
        exchange.note_usage(Some(&self.last.usage));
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

    fn entries(&self, results: &[String], client_calls: ClientCalls) -> Vec<Value> {
        let (mut results, mut calls, mut answers) = (results.iter(), Vec::new(), Vec::new());
        for mut call in calls_of(&self.last.message).iter().cloned() {
            if self.request.is_gateway_tool(name_of(&call)) {
                // A call without a result would make the next request invalid.
                let Some(result) = results.next() else { continue };
                make_replayable(&mut call, calls_of(&self.last.message));
                answers.push(json!({ "role": "tool", "tool_call_id": id_of(&call), "content": result }));
            } else if client_calls == ClientCalls::Dropped {
                continue;
            }
            calls.push(call);
        }
        let mut turn = self.last.message.clone();
        set(&mut turn, "tool_calls", Some(calls.into()));
        [turn].into_iter().chain(answers).collect()
    }

    fn extend(&mut self, entries: Vec<Value>) {
        self.request.messages.extend(entries.iter().map(Object::of));
        self.added.extend(entries);
    }

    fn save_hidden_turns(&mut self) {
        if self.calls(false).next().is_some() {
            hidden_turns::keep(&self.proxy.turn_cache, self.position, self.calls(false), &self.added);
        }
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
    let mut completion = object_from_upstream(bytes)?;
    fold_choices(&mut completion);
    Ok(completion)
}

fn whole_completion(bytes: &[u8]) -> Result<Value, Failure> {
    let whole = Some(completion(bytes)?).filter(|whole| whole.get("choices").is_some_and(Value::is_array));
    whole.ok_or_else(|| {
        Failure::bad_reply(format!("sent no completion, but {}", excerpt(&String::from_utf8_lossy(bytes))))
    })
}
