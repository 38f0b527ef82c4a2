//! Reads Claude Code's events.

use serde_json::Value;
use skillbridge_base::agents::CLAUDE;
use skillbridge_base::json::{at, text};

use super::{Ending, Program, Transcript};

pub(super) const PROGRAM: Program = Program::new(CLAUDE.headless.unwrap(), read);

fn read(transcript: &mut Transcript, event: &Value) {
    for block in at(event, "/message/content").as_array().into_iter().flatten() {
        match (text(event, "/type"), text(block, "/type")) {
            ("assistant", "tool_use") => {
                transcript.call(text(block, "/id"), text(block, "/name"), None, at(block, "/input"))
            }
            ("user", "tool_result") if at(block, "/is_error") == true => {
                transcript.fail(text(block, "/tool_use_id"))
            }
            _ => {}
        }
    }
    if text(event, "/type") != "result" {
        return;
    }
    transcript.output = text(event, "/result").into();
    transcript.usd = at(event, "/total_cost_usd").as_f64();
    transcript.tokens = None;
    // Prefer `modelUsage`, since `usage` leaves out subagents. Earlier events repeat each message's counts.
    for model in at(event, "/modelUsage").as_object().into_iter().flat_map(|models| models.values()) {
        transcript.count(
            model,
            &["/inputTokens", "/outputTokens", "/cacheReadInputTokens", "/cacheCreationInputTokens"],
        );
    }
    if transcript.tokens.is_none() {
        let parts =
            ["/input_tokens", "/output_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"];
        transcript.count(at(event, "/usage"), &parts);
    }
    let why = if transcript.output.is_empty() { text(event, "/subtype") } else { &transcript.output };
    transcript.ending =
        Some(if at(event, "/is_error") == true { Ending::Failed(why.into()) } else { Ending::Done });
}
