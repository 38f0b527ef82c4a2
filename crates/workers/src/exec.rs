//! Runs Codex and Antigravity, which do not speak ACP. Each task is one run of the program, which cannot ask for
//! permission.

use std::sync::mpsc::Receiver;

use serde_json::json;
use skillbridge_agents::headless::{Ending, Reader, Transcript, antigravity, codex};

use super::config::{Definition, Protocol};
use super::journal::TextKind;
use super::process::Process;
use super::store::{Effort, FailureKind, Session, word};
use super::turn::{Turn, TurnError};

/// The arguments that follow the worker's own command.
pub(crate) fn arguments(
    definition: &Definition,
    session: &Session,
    message: &str,
    is_bypassing: bool,
) -> Vec<String> {
    let mut words = Vec::new();
    let mut add = |new: &[&str]| words.extend(new.iter().map(|word| (*word).to_owned()));
    let conversation = session.native_session_id.as_deref().filter(|_| definition.is_revivable);
    let effort = |lowest: &str, highest: &str| {
        session.effort.map(|effort| match effort {
            Effort::Off => lowest.into(),
            Effort::Max => highest.into(),
            effort => word(effort),
        })
    };
    match definition.protocol {
        Protocol::Acp => {}
        Protocol::Codex => {
            let sandbox = if is_bypassing { "danger-full-access" } else { "workspace-write" };
            add(&["exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox]);
            if let Some(model) = &session.model {
                add(&["--model", model]);
            }
            if let Some(effort) = effort("none", "xhigh") {
                add(&["-c", &format!("model_reasoning_effort=\"{effort}\"")]);
            }
            if let Some(id) = conversation {
                add(&["resume", id]);
            }
            add(&["-"]);
        }
        Protocol::Agy => {
            if let Some(model) = &session.model {
                add(&["--model", model]);
            }
            if let Some(effort) = effort("low", "high") {
                add(&["--effort", &effort]);
            }
            add(&["--add-dir", &session.cwd]);
            add(&conversation.map_or(vec!["--new-project"], |id| vec!["--conversation", id]));
            add(&["--output-format", "stream-json", "--print-timeout", &definition.print_timeout]);
            // Antigravity takes its prompt only as an argument. A leading space keeps it from being read as a flag.
            add(&["-p", &format!("{}{message}", if message.starts_with('-') { " " } else { "" })]);
        }
    }
    words
}

/// Returns the worker's stop reason.
pub(crate) fn run_turn(
    turn: &mut Turn,
    process: &mut Process,
    lines: Receiver<Vec<u8>>,
) -> Result<String, TurnError> {
    let is_codex = turn.live.definition.protocol == Protocol::Codex;
    let read: Reader = if is_codex { codex::read } else { antigravity::read };
    turn.is_prompt_sent = !is_codex;
    turn.begin_prompt("prompt")?;
    if is_codex {
        process.send(turn.message.clone());
    }
    process.input = None;
    let mut transcript = Transcript::default();
    let turn_error = loop {
        match turn.next(&lines) {
            Ok(Some(line)) => handle_line(turn, &mut transcript, read, &line),
            Ok(None) => {}
            Err(turn_error) => break turn_error,
        }
    };
    turn.journal.append_text(TextKind::Message, &transcript.output);
    if let Some(tokens) = transcript.tokens {
        turn.update(|task| _ = task.usage.insert("total_tokens".into(), tokens.into()));
    }
    match (turn_error, transcript.ending) {
        (TurnError::OutputClosed, Some(Ending::Done)) if !turn.live.pipe.has_flooded() => {
            Ok("end_turn".into())
        }
        (TurnError::OutputClosed, Some(Ending::Failed(why))) => {
            let lacks_key =
                ["unauthorized", "unauthenticated"].iter().any(|word| why.to_lowercase().contains(word));
            Err(TurnError::Failed(
                if lacks_key { FailureKind::AuthRequired } else { FailureKind::Unknown },
                why,
            ))
        }
        (turn_error, _) => Err(turn_error),
    }
}

fn handle_line(turn: &mut Turn, transcript: &mut Transcript, read: Reader, line: &[u8]) {
    let known = transcript.calls.len();
    let event = transcript.read_line(read, line);
    if let Some(id) = transcript.conversation.take() {
        turn.set_conversation_id(&id);
    }
    match transcript.calls.get(known) {
        Some(call) => {
            turn.note_activity(&format!(
                "{} {}",
                call.name,
                super::journal::redacted(turn.monitor, call.input.clone())
            ));
            turn.journal.record("tool_call", json!({ "title": call.name, "rawInput": call.input }));
        }
        None if line.trim_ascii().is_empty() => {}
        None => turn
            .journal
            .record("raw", event.unwrap_or_else(|| json!({ "text": String::from_utf8_lossy(line) }))),
    }
}
