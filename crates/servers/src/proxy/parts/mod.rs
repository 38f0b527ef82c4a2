//! The Messages and Responses wire formats. In both, a reply is a list of parts that the client sends back.

mod format;
#[cfg(any(fuzzing, test))]
pub(super) mod fuzz;
mod history;
mod messages;
mod request;
mod responses;
mod round;
mod stored;
mod stream;

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde_json::Value;
use skillbridge_base::digest::Digest;
use skillbridge_base::json;
use skillbridge_base::words::excerpt;

use self::format::{Assembly, Format, Kind};
use self::history::{Additions, Context};
use self::messages::Messages;
use self::request::Request;
use self::responses::Responses;
use self::stream::Stream;
use super::api::Api;
use super::event_sink::EventSink;
use super::exchange::{Admitted, Exchange};
use super::failure::{Failure, respond};
use super::json::{add_usage, object_from_upstream, set, take};
use super::relay::relay;
use super::reply::Reply;
use super::rounds::{self, Call, ClientCalls, Conversation, Turn};
use super::turn_cache::ConversationKey;
use super::upstream::Address;
use super::{Mode, Proxy};

/// Whether an event of either API ends its stream.
pub(super) fn is_ending(event: &Value) -> bool {
    json::text(event, "/type") == "message_stop" || matches!(Responses::kind_of(event), Kind::Ending)
}

/// `highest` is below `loop` for the routes that only count or compact.
pub(super) async fn complete(
    proxy: &Arc<Proxy>,
    admitted: Admitted,
    (api, highest, address): (Api, Mode, Address),
    body: &[u8],
) -> Result<Response, Failure> {
    match api {
        Api::Messages => complete_in::<Messages>(proxy, admitted, highest, address, body).await,
        _ => complete_in::<Responses>(proxy, admitted, highest, address, body).await,
    }
}

async fn complete_in<F: Format>(
    proxy: &Arc<Proxy>,
    admitted: Admitted,
    highest: Mode,
    address: Address,
    body: &[u8],
) -> Result<Response, Failure> {
    let (mut request, history) = Request::<F>::parse(body)?;
    let exchange = Exchange::begin(proxy, &admitted);
    let prepared = exchange.prepare(history.user_messages()).await?;

    let (caller, policy, cache) = (&admitted.caller.name, proxy.runtime.policy_digest(), &proxy.turn_cache);
    let start = ConversationKey::new(caller, policy).then(F::HISTORY).then(&request.setting());
    let (mut position, mut stages) = (start, Vec::new());
    let mut mode = proxy.mode.min(highest).min(F::highest_mode(&request.members, &history.values));
    // The tools must be the same for a whole conversation, so they do not depend on the message.
    if proxy.runtime.had_skills() {
        let text = match mode {
            _ if prepared.is_empty() => String::new(),
            Mode::Prompt => prepared.prompt_without_tools(),
            _ => prepared.prompt(),
        };
        let context = Context { skill: prepared.selected().map(|skill| skill.id.clone()), text };
        // The client keeps the messages that a compaction returns.
        let context = (highest != Mode::Prompt).then_some(context);
        let additions = Additions { context, is_on_offer: &|skill| exchange.is_on_offer(skill) };
        let rebuilt = history.rebuild::<F>(&additions, cache, start);
        (request.history, stages, position) = (rebuilt.entries, rebuilt.stages, rebuilt.position);
        history::mark(cache, position, false);
    } else {
        (request.history, mode) = (history.unchanged(), Mode::Prompt);
    }
    drop(prepared);
    let results = stored::resume(cache, caller, policy, &mut request.members);
    request.history.splice(..0, results.into_iter().map(Into::into));
    if mode >= Mode::Tools {
        request.declare_tools();
    }
    let mut rounds = Rounds {
        proxy: proxy.clone(),
        caller: caller.clone(),
        policy,
        request,
        address,
        position,
        stages,
        added: Vec::new(),
        seen: Vec::new(),
        first_id: None,
        last: Assembly::default(),
        usage: Value::Null,
        stream: None,
        whole: Default::default(),
    };
    if mode != Mode::Loop {
        proxy.metrics.rounds.inc();
        let reply = rounds.send_request(&exchange, false).await;
        return relay(exchange.end(reply)?, admitted, F::API).await;
    }
    if !rounds.request.members.is_stream() {
        let result = rounds::run(&mut rounds, &exchange).await;
        return exchange.end(result).map(|progress| {
            progress.forget();
            let body = rounds.merged().map_or(rounds.whole.1, |reply| reply.to_string().into());
            respond(StatusCode::OK, rounds.whole.0, body.into())
        });
    }
    Ok(stream_rounds(rounds, exchange, admitted).await)
}

async fn stream_rounds<F: Format>(mut rounds: Rounds<F>, exchange: Exchange, admitted: Admitted) -> Response {
    EventSink::open(admitted.trace_id, F::API, |sink| async move {
        let _admitted = admitted;
        rounds.stream = Some(Stream::new(sink, F::wants_json(&rounds.request.members)));
        let result = rounds::run(&mut rounds, &exchange).await;
        let (result, merged) = (exchange.end(result), rounds.merged());
        let Some(mut stream) = rounds.stream else { return };
        let closed = match result {
            Ok(progress) => stream.close::<F>(merged.as_ref()).await.map(|()| {
                // Codex sends a request again if its response is incomplete.
                if F::API != Api::Responses || F::is_complete(&rounds.last.reply) {
                    progress.forget();
                }
            }),
            Err(failure) => Err(failure),
        };
        if let Err(failure) = closed {
            stream.sink.fail(failure).await;
        }
    })
    .await
}

struct Rounds<F> {
    proxy: Arc<Proxy>,
    caller: String,
    policy: Digest,
    request: Request<F>,
    address: Address,
    position: ConversationKey,
    /// The earlier positions of which this request may be a retry.
    stages: Vec<ConversationKey>,
    /// The entries of the rounds so far.
    added: Vec<Value>,
    /// The parts that the client gets.
    seen: Vec<Value>,
    /// The id that a streaming client has been told.
    first_id: Option<Value>,
    last: Assembly,
    /// The sum over the rounds before the last.
    usage: Value,
    stream: Option<Stream>,
    /// The last reply, if the client is not streaming.
    whole: (HeaderMap, Bytes),
}

impl<F: Format> Rounds<F> {
    fn calls(&self, of_gateway: bool) -> impl Iterator<Item = &Value> {
        let is_wanted = move |part: &&Value| {
            F::call_of(part).is_some() && self.request.is_gateway_call(part) == of_gateway
        };
        self.last.parts.iter().filter(is_wanted)
    }

    /// The reply that the client gets, unless that is the upstream's own. Clients take the input for the size of the
    /// context, so only the output is summed over the rounds.
    fn merged(&self) -> Option<Value> {
        if self.added.is_empty() && self.calls(true).next().is_none() {
            return None;
        }
        let mut reply = self.last.reply.clone();
        set(&mut reply, F::PARTS, Some(self.seen.clone().into()));
        if let Some(id) = &self.first_id {
            set(&mut reply, "id", Some(id.clone()));
        }
        if let Some(Value::Object(usage)) = reply.get_mut("usage") {
            for (key, own) in usage {
                let summed = if key == "total_tokens" { "output_tokens" } else { key };
                if let Some(earlier) = self.usage.get(summed).filter(|_| summed.starts_with("output_")) {
                    add_usage(own, earlier);
                }
            }
        }
        F::settle(&mut reply, self.calls(false).next().is_some());
        Some(reply)
    }
}

impl<F: Format> Conversation for Rounds<F> {
    fn positions(&self) -> (ConversationKey, &[ConversationKey]) {
        (self.position, &self.stages)
    }

    fn resume(&mut self, mut entries: Vec<Value>) {
        F::drop_reasoning(&mut entries);
        self.extend(entries);
    }

    async fn send_request(&mut self, _: &Exchange, is_last: bool) -> Result<Reply, Failure> {
        if is_last {
            let notice = self.request.withdraw_tools();
            self.extend(vec![notice]);
        }
        self.proxy.upstream.send(&self.address, self.request.to_bytes()?.into()).await
    }

    async fn receive(&mut self, mut reply: Reply, exchange: &Exchange) -> Result<Turn, Failure> {
        add_usage(&mut self.usage, self.last.reply.get("usage").unwrap_or(&Value::Null));
        self.last = match &mut self.stream {
            Some(stream) => {
                let round = stream.receive::<F>(reply, &|part| self.request.is_gateway_call(part)).await?;
                self.first_id = self.first_id.take().or_else(|| round.reply.get("id").cloned());
                round
            }
            None => {
                let bytes = reply.whole().await?;
                let mut whole = object_from_upstream(&bytes)?;
                let Some(Value::Array(parts)) = take(&mut whole, &format!("/{}", F::PARTS)) else {
                    let sent = excerpt(&String::from_utf8_lossy(&bytes));
                    return Err(Failure::bad_reply(format!("sent no `{}`, but {sent}", F::PARTS)));
                };
                self.whole = (reply.headers, bytes);
                Assembly { reply: whole, parts, ..Assembly::default() }
            }
        };
        exchange.note_usage(self.last.reply.get("usage"));
        if self.calls(true).next().is_some() {
            history::mark(&self.proxy.turn_cache, self.position, true);
        }
        if !self.stream.as_ref().is_some_and(Stream::shows_every_round) {
            self.seen.clear();
        }
        self.seen.extend(self.last.parts.iter().filter(|part| !self.request.is_gateway_call(part)).cloned());

        let mut calls: Vec<(&str, Call)> = Vec::new();
        for call in self.calls(true).filter(|_| F::is_complete(&self.last.reply)).filter_map(F::call_of) {
            if call.id.is_empty() || calls.iter().any(|(id, _)| *id == call.id) {
                return Err(Failure::bad_reply("sent a tool call without an id of its own"));
            }
            let arguments = call.arguments.as_str().map_or_else(|| call.arguments.to_string(), Into::into);
            calls.push((call.id, Call { name: call.name.into(), arguments }));
        }
        let calls = calls.into_iter().map(|(_, call)| call).collect();
        Ok(Turn { calls, awaits_client: self.calls(false).next().is_some() })
    }

    fn entries(&self, results: &[String], client_calls: ClientCalls) -> Vec<Value> {
        let (mut results, mut answers) = (results.iter(), Vec::new());
        let is_kept = |part: &&Value| match F::call_of(part) {
            Some(call) if self.request.is_gateway_call(part) => {
                results.next().map(|result| answers.push((call.id.to_owned(), result.clone()))).is_some()
            }
            call => call.is_none() || client_calls == ClientCalls::Kept,
        };
        let parts = self.last.parts.iter().filter(is_kept).cloned().collect();
        F::entries(&self.request.members, parts, answers)
    }

    fn extend(&mut self, entries: Vec<Value>) {
        if !entries.is_empty() {
            history::mark(&self.proxy.turn_cache, self.position, true);
        }
        self.request.history.extend(entries.iter().cloned().map(Into::into));
        self.added.extend(entries);
    }

    fn save_hidden_turns(&mut self) {
        let cache = &self.proxy.turn_cache;
        history::keep_turn(cache, self.position, &self.seen, &self.added);
        if F::API == Api::Responses && self.request.members.get("store") != Some(false) {
            let id = json::text(&self.last.reply, "/id");
            let result_of = |call: &Value| {
                let is_its = |item: &&Value| {
                    item.get("output").is_some() && item.get("call_id") == call.get("call_id")
                };
                self.added.iter().rfind(is_its).cloned().unwrap_or_else(|| stored::not_run(call))
            };
            let results = self.calls(true).map(result_of).collect();
            let last = stored::LastRound { id: id.into(), results, policy: self.policy.to_string() };
            stored::keep(
                cache,
                &self.caller,
                self.first_id.as_ref().and_then(Value::as_str).unwrap_or(id),
                &last,
            );
        }
    }
}
