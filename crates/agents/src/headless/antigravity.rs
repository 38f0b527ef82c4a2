//! Reads the events of Antigravity CLI, which is used only as a worker.

use serde_json::Value;
use skillbridge_base::json::{at, text};

use super::{Ending, Transcript};

pub fn read(transcript: &mut Transcript, event: &Value) {
    let kind = text(event, "/event");
    // An event's members are either at its top level, or under a key named after its kind.
    let body = event.get(kind).filter(|body| body.is_object()).unwrap_or(event);
    let named = [event, body].map(|holder| text(holder, "/conversation_id"));
    if let Some(id) = named.into_iter().find(|id| !id.is_empty()) {
        transcript.conversation = Some(id.into());
    }
    match kind {
        "step_update" if text(body, "/step_type") == "tool" => {
            let id = body.get("step_index").map(Value::to_string).unwrap_or_default();
            transcript.call(&id, text(body, "/tool_info/name"), None, at(body, "/tool_info/parameters"));
        }
        "result" => {
            transcript.output = text(body, "/response").into();
            transcript.count(at(body, "/usage"), &["/total_tokens"]);
            let (status, error) = (text(body, "/status"), text(body, "/error"));
            let failure = || Ending::Failed(if error.is_empty() { status } else { error }.into());
            transcript.ending = Some(if status == "SUCCESS" { Ending::Done } else { failure() });
        }
        _ => {}
    }
}
