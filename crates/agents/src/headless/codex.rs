//! Reads Codex's events.

use serde_json::{Value, json};
use skillbridge_base::agents::CODEX;
use skillbridge_base::json::{at, text};

use super::{Ending, Program, Transcript};

pub(super) const PROGRAM: Program = Program::new(CODEX.headless.unwrap(), read);

pub fn read(transcript: &mut Transcript, event: &Value) {
    match text(event, "/type") {
        "thread.started" => transcript.conversation = Some(text(event, "/thread_id").into()),
        "item.started" | "item.completed" => read_item(transcript, at(event, "/item")),
        "turn.completed" => {
            transcript.count(at(event, "/usage"), &["/input_tokens", "/output_tokens"]);
            transcript.ending = Some(Ending::Done);
        }
        // Only `turn.failed` is final. Codex may retry successfully after an `error` event.
        "turn.failed" => transcript.ending = Some(Ending::Failed(text(event, "/error/message").into())),
        _ => {}
    }
}

fn read_item(transcript: &mut Transcript, item: &Value) {
    let (id, kind) = (text(item, "/id"), text(item, "/type"));
    let only = |key: &str| json!({ key: item.get(key) });
    match kind {
        "agent_message" => transcript.output = text(item, "/text").into(),
        "reasoning" | "error" | "" => {}
        "command_execution" => transcript.call(id, kind, Some("Bash"), &only("command")),
        "file_change" => {
            let mut changes = at(item, "/changes").as_array().into_iter().flatten();
            let alias = if changes.all(|change| text(change, "/kind") == "add") { "Write" } else { "Edit" };
            transcript.call(id, kind, Some(alias), &only("changes"));
        }
        "mcp_tool_call" => {
            let name = format!("mcp__{}__{}", text(item, "/server"), text(item, "/tool"));
            transcript.call(id, &name, None, at(item, "/arguments"));
        }
        "web_search" => transcript.call(id, kind, Some("WebSearch"), &only("query")),
        "todo_list" => transcript.call(id, kind, Some("TodoWrite"), &only("items")),
        _ => transcript.call(id, kind, None, item),
    }
    if text(item, "/status") == "declined" {
        transcript.fail(id);
    }
}
