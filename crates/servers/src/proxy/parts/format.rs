//! What Messages and Responses each say in their own way.

use serde_json::Value;
use skillbridge_runtime::Tool;

use crate::proxy::Mode;
use crate::proxy::api::Api;
use crate::proxy::failure::Failure;
use crate::proxy::json::Object;

/// What an event of a stream is.
pub(super) enum Kind<'a> {
    /// It announces the reply, which the client is told once.
    Opening,
    /// It carries a part: a new one, or one that has ended.
    Part(&'a Value),
    /// It says how the reply ended. The client gets those of the last round.
    Ending,
    /// A piece of a part if it has the part's index, and otherwise of no concern to the gateway.
    Other,
}

/// A call of a tool, by the model.
pub(super) struct ToolCall<'a> {
    pub(super) id: &'a str,
    /// Empty for a kind of call that is never the gateway's.
    pub(super) name: &'a str,
    pub(super) arguments: &'a Value,
}

/// A streamed reply, as far as it has come.
#[derive(Default)]
pub(super) struct Assembly {
    /// The reply without its parts.
    pub(super) reply: Value,
    /// The parts that have ended.
    pub(super) parts: Vec<Value>,
    /// The parts that have not, each with its index and the JSON of its input so far.
    pub(super) open: Vec<(Option<u64>, Value, String)>,
    pub(super) has_ended: bool,
}

/// An API whose reply is a list of parts, which the client sends back as they came.
pub(super) trait Format: Send + Sync + 'static {
    const API: Api;
    /// The members of a request that hold the history and the system prompt.
    const HISTORY: &str;
    const SYSTEM: &str;
    /// The member of a reply that holds its parts, and the member of an event that holds a part's position.
    const PARTS: &str;
    const INDEX: &str;
    /// The type of a part of the user's text.
    const TEXT: &str;

    fn declare(tool: &Tool) -> Value;

    /// The most that the proxy can do for this request.
    fn highest_mode(members: &Object, history: &[Value]) -> Mode;

    fn no_tool_choice() -> Value;

    /// Whether the client will parse the reply's text as JSON.
    fn wants_json(members: &Object) -> bool;

    fn is_from_model(entry: &Value) -> bool;

    fn call_of(part: &Value) -> Option<ToolCall<'_>>;

    /// Whether the model finished its turn, so that its calls are complete.
    fn is_complete(reply: &Value) -> bool;

    /// A turn, and the results of its calls by their ids, as entries of the history.
    fn entries(members: &Object, parts: Vec<Value>, results: Vec<(String, String)>) -> Vec<Value>;

    /// Whether the upstream may refuse the reasoning of a turn whose rounds, or whose place in the history, are lost.
    fn has_unsound_reasoning(turn: &[Value]) -> bool;

    fn drop_reasoning(entries: &mut Vec<Value>);

    fn kind_of(event: &Value) -> Kind<'_>;

    fn absorb(assembly: &mut Assembly, event: &Value) -> Result<(), Failure>;

    /// Makes the last round's reply fit a client that gets none of the gateway's calls.
    fn settle(_reply: &mut Value, _awaits_client: bool) {}

    /// Writes what the client is told of all rounds into an event of the last one's ending.
    fn rewrite_ending(event: &mut Value, reply: &Value);
}
