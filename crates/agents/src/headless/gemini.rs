//! Reads Gemini CLI's events.

use serde_json::Value;
use skillbridge_base::agents::GEMINI;
use skillbridge_base::json::{at, text};

use super::{Ending, Program, Transcript};

pub(super) const PROGRAM: Program = Program::new(GEMINI.headless.unwrap(), read);

fn read(transcript: &mut Transcript, event: &Value) {
    match text(event, "/type") {
        "message" if text(event, "/role") == "assistant" => transcript.output += text(event, "/content"),
        "tool_use" => {
            let name = text(event, "/tool_name");
            transcript.call(text(event, "/tool_id"), name, alias(name), at(event, "/parameters"));
            // Text before a tool call is not part of the final message.
            transcript.output.clear();
        }
        "tool_result" if text(event, "/status") == "error" => transcript.fail(text(event, "/tool_id")),
        "result" => {
            transcript.count(at(event, "/stats"), &["/input_tokens", "/output_tokens"]);
            let failure = || Ending::Failed(text(event, "/error/message").into());
            transcript.ending =
                Some(if text(event, "/status") == "error" { failure() } else { Ending::Done });
        }
        _ => {}
    }
}

fn alias(name: &str) -> Option<&'static str> {
    Some(match name {
        "activate_skill" => "Skill",
        "read_file" | "read_many_files" => "Read",
        "write_file" => "Write",
        "replace" => "Edit",
        "run_shell_command" => "Bash",
        "list_directory" => "LS",
        "grep_search" | "search_file_content" => "Grep",
        "web_fetch" => "WebFetch",
        "google_web_search" => "WebSearch",
        "write_todos" => "TodoWrite",
        _ => return None,
    })
}
