//! Reads OpenCode's events.

use serde_json::Value;
use skillbridge_base::agents::OPENCODE;
use skillbridge_base::json::{at, text};

use super::{Ending, Program, Transcript};

pub(super) const PROGRAM: Program = Program::new(OPENCODE.headless.unwrap(), read);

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
            // OpenCode reports 0 for a model whose price it does not know.
            let cost = at(part, "/cost").as_f64().filter(|cost| *cost > 0.0);
            transcript.usd = cost.into_iter().chain(transcript.usd).reduce(|sum, cost| sum + cost);
            transcript.ending = (text(part, "/reason") != "tool-calls").then_some(Ending::Done);
        }
        "error" => transcript.ending = Some(Ending::Failed(text(event, "/error/data/message").into())),
        _ => {}
    }
}
