//! OpenCode.

use serde_json::Value;

use super::{Ending, Program, Transcript};
use crate::base::json::{at, text};

pub(super) const PROGRAM: Program = Program {
    name: "opencode",
    command: "opencode",
    args: &["run", "--format", "json"],
    env: &[("OPENCODE_PERMISSION", r#"{"*": "allow"}"#), ("OPENCODE_DISABLE_AUTOUPDATE", "true")],
    folder: ".opencode",
    usual_entry: "{ hosts: [HOST], secrets: [KEY], config: [~/.config/opencode/opencode.json] }",
    sigil: '/',
    unseen: &[],
    read,
};

fn read(transcript: &mut Transcript, event: &Value) {
    let part = at(event, "/part");
    match text(event, "/type") {
        "step_start" => (transcript.output, transcript.ending) = Default::default(),
        "text" => transcript.output += text(part, "/text"),
        "tool_use" => {
            let (id, name) = (text(part, "/id"), text(part, "/tool"));
            let alias = match name {
                "patch" | "apply_patch" | "multiedit" => Some("Edit"),
                "list" => Some("LS"),
                _ => None,
            };
            transcript.call(id, name, alias, at(part, "/state/input"));
            if text(part, "/state/status") == "error" {
                transcript.fail(id);
            }
        }
        "step_finish" => {
            transcript.count(
                at(part, "/tokens"),
                &["/input", "/output", "/reasoning", "/cache/read", "/cache/write"],
            );
            // It says 0 for a model whose price it does not know.
            let cost = at(part, "/cost").as_f64().filter(|cost| *cost > 0.0);
            transcript.usd = cost.into_iter().chain(transcript.usd).reduce(|sum, cost| sum + cost);
            transcript.ending = (text(part, "/reason") != "tool-calls").then_some(Ending::Done);
        }
        "error" => transcript.ending = Some(Ending::Failed(text(event, "/error/data/message").into())),
        _ => {}
    }
}
