//! The tool loop. Each wire format plugs in as a [`Conversation`].

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use skillbridge_runtime::Operation;

use super::Proxy;
use super::exchange::Exchange;
use super::failure::Failure;
use super::reply::Reply;
use super::turn_cache::ConversationKey;

/// The limit on calls of the gateway's tools in one turn. Further calls get an error.
const MAX_CALLS: usize = 32;
/// How long after a failure the same request counts as a retry.
pub(super) const RETRY_WINDOW: Duration = Duration::from_secs(600);
pub(super) const LAST_ROUND: &str =
    "No further skillbridge tool can be called for this request. Give your final answer with what you have.";

/// A call of one of the gateway's tools.
pub(super) struct Call {
    pub(super) name: String,
    /// JSON, as the model wrote it.
    pub(super) arguments: String,
}

/// What the model did in one round.
pub(super) struct Turn {
    /// Empty if the model was cut off, since the arguments may be incomplete.
    pub(super) calls: Vec<Call>,
    /// Whether the model also called one of the client's tools.
    pub(super) awaits_client: bool,
}

/// Whether the client gets the calls of its own tools in a turn, and so will answer them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ClientCalls {
    Kept,
    Dropped,
}

/// One request of a client, with all that the model and the gateway have added to it.
pub(super) trait Conversation {
    /// The key of the conversation as the client sent it, and those of the shorter ones of which it may be a retry.
    fn positions(&self) -> (ConversationKey, &[ConversationKey]);

    /// Adds the rounds of an earlier attempt.
    fn resume(&mut self, entries: Vec<Value>) {
        self.extend(entries);
    }

    /// Sends the conversation upstream. In the last round, the gateway's tools cannot be called.
    async fn send_request(&mut self, exchange: &Exchange, is_last: bool) -> Result<Reply, Failure>;

    /// Reads the reply, and immediately forwards what a streaming client may see.
    async fn receive(&mut self, reply: Reply, exchange: &Exchange) -> Result<Turn, Failure>;

    /// The last turn and these results of its calls, as entries of the history. A call without a result is left out.
    fn entries(&self, results: &[String], client_calls: ClientCalls) -> Vec<Value>;

    fn extend(&mut self, entries: Vec<Value>);

    /// Caches the rounds that the client did not see, since its next request will contain only what it saw.
    fn save_hidden_turns(&mut self);
}

/// The rounds of a request in which a script has begun to run. Clients send a failed request again. It then goes on
/// from these rounds, so that the script does not run twice.
pub(super) struct Progress {
    proxy: Arc<Proxy>,
    position: ConversationKey,
    done: Vec<Value>,
    /// The round whose calls are being carried out.
    current: Vec<Value>,
    must_be_kept: bool,
}

impl Progress {
    /// Call this once the client has its whole answer.
    pub(super) fn forget(mut self) {
        self.must_be_kept = false;
    }

    fn resume(proxy: Arc<Proxy>, (position, earlier): (ConversationKey, &[ConversationKey])) -> Self {
        let kept = earlier.iter().chain([&position]).rev().find_map(|key| proxy.failed_requests.take(*key));
        let done = kept.and_then(|text| serde_json::from_str(&text).ok());
        Self {
            proxy,
            position,
            must_be_kept: done.is_some(),
            done: done.unwrap_or_default(),
            current: Vec::new(),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.must_be_kept {
            self.done.append(&mut self.current);
            self.proxy
                .failed_requests
                .keep(self.position, Value::from(std::mem::take(&mut self.done)).to_string());
        }
    }
}

pub(super) async fn run(
    conversation: &mut impl Conversation,
    exchange: &Exchange,
) -> Result<Progress, Failure> {
    let proxy = &*exchange.proxy;
    let mut progress = Progress::resume(exchange.proxy.clone(), conversation.positions());
    if progress.must_be_kept {
        exchange.note_earlier_script();
        conversation.resume(progress.done.clone());
    }
    for round in 0..=proxy.max_rounds {
        let is_last = round == proxy.max_rounds;
        proxy.metrics.rounds.inc();
        let reply = conversation.send_request(exchange, is_last).await?;
        let Turn { mut calls, awaits_client } = conversation.receive(reply, exchange).await?;
        if is_last && !std::mem::take(&mut calls).is_empty() {
            tracing::warn!(target: crate::serve::LOG, "the model called a tool after its last round; raise --max-tool-rounds");
        }
        let is_over = awaits_client || calls.is_empty();

        let mut results = Vec::new();
        for Call { name, arguments } in calls {
            let parsed =
                if arguments.trim().is_empty() { Ok(Value::Null) } else { serde_json::from_str(&arguments) };
            let result = match parsed {
                _ if results.len() >= MAX_CALLS => refusal(&format!("one turn may make {MAX_CALLS} calls")),
                Ok(arguments) => {
                    if Operation::named(&name) == Some(Operation::RunScript) {
                        let so_far = [results.as_slice(), &[interrupted()]].concat();
                        progress.current = conversation.entries(&so_far, ClientCalls::Dropped);
                        progress.must_be_kept = true;
                    }
                    exchange.call(name, arguments).await?
                }
                Err(error) => refusal(&format!("the arguments are not JSON: {error}")),
            };
            results.push(result);
        }
        if !results.is_empty() || !progress.done.is_empty() {
            let entries = conversation.entries(&results, ClientCalls::Kept);
            progress.current.clear();
            // A retry goes on from the results, and not from a final answer.
            if !results.is_empty() {
                progress.done.extend(conversation.entries(&results, ClientCalls::Dropped));
            }
            conversation.extend(entries);
        }
        if is_over {
            break;
        }
    }
    if !progress.done.is_empty() {
        conversation.save_hidden_turns();
    }
    Ok(progress)
}

fn interrupted() -> String {
    json!({
        "ok": false, "error": "the request failed during this call, so the script may have done all, some or none of its work",
        "code": "script.cancelled", "remedy": "find out what it did, or ask the user, before you run it again",
    })
    .to_string()
}

pub(super) fn refusal(why: &str) -> String {
    json!({ "ok": false, "error": why, "code": "tool.invalid_arguments", "remedy": "call it again, as its schema says" }).to_string()
}
