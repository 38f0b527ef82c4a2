//! The tool loop. Each wire format plugs in as a [`Conversation`].

use serde_json::{Value, json};

use super::exchange::Exchange;
use super::failure::Failure;
use super::reply::Reply;
use super::upstream::Upstream;

/// The limit on calls of the gateway's tools in one turn. Further calls get an error.
const MAX_CALLS: usize = 32;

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

/// One request of a client, with all that the model and the gateway have added to it.
pub(super) trait Conversation {
    /// Sends the conversation upstream. In the last round, the gateway's tools cannot be called.
    async fn send_request(&mut self, upstream: &Upstream, is_last: bool) -> Result<Reply, Failure>;

    /// Reads the reply, and immediately forwards what a streaming client may see.
    async fn receive(&mut self, reply: Reply) -> Result<Turn, Failure>;

    /// Adds the turn, and a result for each of its calls.
    fn answer(&mut self, results: Vec<String>);

    /// Caches the rounds that the client did not see, since its next request will contain only what it saw.
    fn save_hidden_turns(&mut self);
}

pub(super) async fn run(conversation: &mut impl Conversation, exchange: &Exchange) -> Result<(), Failure> {
    let (proxy, mut round) = (&exchange.proxy, 0);
    loop {
        let is_last = round == proxy.max_rounds;
        proxy.metrics.rounds.inc();
        let reply = conversation.send_request(&proxy.upstream, is_last).await?;
        let Turn { mut calls, awaits_client } = conversation.receive(reply).await?;
        if is_last && !std::mem::take(&mut calls).is_empty() {
            tracing::warn!(target: crate::serve::LOG, "the model called a tool after its last round; raise --max-tool-rounds");
        }
        let is_over = awaits_client || calls.is_empty();

        let mut results = Vec::new();
        for Call { name, arguments } in calls {
            let parsed =
                if arguments.trim().is_empty() { Ok(Value::Null) } else { serde_json::from_str(&arguments) };
            results.push(match parsed {
                _ if results.len() >= MAX_CALLS => refusal(&format!("one turn may make {MAX_CALLS} calls")),
                Ok(arguments) => exchange.call(name, arguments).await?,
                Err(error) => refusal(&format!("the arguments are not JSON: {error}")),
            });
        }
        if !results.is_empty() || (awaits_client && round > 0) {
            conversation.answer(results);
            if awaits_client {
                conversation.save_hidden_turns();
            }
        }
        if is_over {
            return Ok(());
        }
        round += 1;
    }
}

pub(super) fn refusal(why: &str) -> String {
    json!({ "ok": false, "error": why, "code": "tool.invalid_arguments", "remedy": "call it again, as its schema says" }).to_string()
}
