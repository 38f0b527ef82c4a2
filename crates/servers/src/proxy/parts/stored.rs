//! Continues a response that the upstream has stored. The client names it by the id that it saw, which for a stream
//! is the first round's, and has not seen the gateway's calls in the last round.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillbridge_base::digest::Digest;

use crate::proxy::json::{Object, set};
use crate::proxy::rounds::refusal;
use crate::proxy::turn_cache::{ConversationKey, TurnCache};

const PREVIOUS: &str = "previous_response_id";
const WITHHELD: &str =
    r#"{"ok":false,"error":"the call was made, but the policy has changed since","code":"policy.denied"}"#;

#[derive(Serialize, Deserialize)]
pub(super) struct LastRound {
    pub(super) id: String,
    /// The results that the stored response is still waiting for, and the policy that allowed them.
    pub(super) results: Vec<Value>,
    pub(super) policy: String,
}

/// The result of a call that came after the last round, or in a reply that was cut off.
pub(super) fn not_run(call: &Value) -> Value {
    json!({ "type": "function_call_output", "call_id": call.get("call_id"), "output": refusal("the call was not carried out") })
}

fn key(caller: &str, seen_id: &str) -> ConversationKey {
    ConversationKey::new(caller, Digest::ZERO).then(seen_id)
}

pub(super) fn keep(cache: &TurnCache, caller: &str, seen_id: &str, last: &LastRound) {
    cache.keep(key(caller, seen_id), serde_json::to_string(last).unwrap_or_default());
}

/// Points the request to the last round, and returns the results that must come before the client's input.
pub(super) fn resume(cache: &TurnCache, caller: &str, policy: Digest, members: &mut Object) -> Vec<Value> {
    let kept = members.get::<String>(PREVIOUS).and_then(|seen_id| cache.get_and_renew(key(caller, &seen_id)));
    let Some(mut last) = kept.and_then(|text| serde_json::from_str::<LastRound>(&text).ok()) else {
        return Vec::new();
    };
    members.set(PREVIOUS, &last.id);
    if last.policy != policy.to_string() {
        last.results.iter_mut().for_each(|result| set(result, "output", Some(WITHHELD.into())));
    }
    last.results
}
