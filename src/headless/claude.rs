//! Claude Code.

use serde_json::Value;

use super::{Ending, Program, Transcript};
use crate::base::json::{at, text};

pub(super) const PROGRAM: Program = Program {
    name: "claude-code",
    command: "claude",
    args: &["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "bypassPermissions"],
    // Without the first, it refuses that mode to root.
    env: &[("IS_SANDBOX", "1"), ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")],
    folder: ".claude",
    usual_entry: "{ hosts: [api.anthropic.com], secrets: [ANTHROPIC_API_KEY] }",
    sigil: '/',
    unseen: &[],
    read,
};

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
    // `usage` leaves out subagents, and earlier events repeat a message's.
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
