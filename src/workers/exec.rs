//! The two workers that do not speak ACP. Each task is one run of the program, which can ask for nothing.

use std::sync::mpsc::Receiver;

use serde_json::json;

use super::archive::{Effort, FailureKind, Session, word};
use super::config::{Definition, Protocol};
use super::journal::Voice;
use super::process::Process;
use super::turn::{Fault, Turn};
use crate::base::words::holds_any;
use crate::headless::{Ending, Reader, Transcript, antigravity, codex};

/// What follows the program and its own flags.
pub(super) fn arguments(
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
            session.model.iter().for_each(|model| add(&["--model", model]));
            effort("none", "xhigh")
                .iter()
                .for_each(|effort| add(&["-c", &format!("model_reasoning_effort=\"{effort}\"")]));
            conversation.iter().for_each(|id| add(&["resume", id]));
            add(&["-"]);
        }
        Protocol::Agy => {
            session.model.iter().for_each(|model| add(&["--model", model]));
            effort("low", "high").iter().for_each(|effort| add(&["--effort", effort]));
            add(&["--add-dir", &session.cwd]);
            add(&conversation.map_or(vec!["--new-project"], |id| vec!["--conversation", id]));
            add(&["--output-format", "stream-json", "--print-timeout", &definition.print_timeout]);
            // It takes its prompt from no other place. The space keeps that from being read as a flag.
            add(&["-p", &format!("{}{message}", if message.starts_with('-') { " " } else { "" })]);
        }
    }
    words
}

/// It gives the reason for which the worker stopped.
pub(super) fn play(
    turn: &mut Turn,
    process: &mut Process,
    lines: Receiver<Vec<u8>>,
) -> Result<String, Fault> {
    let is_codex = turn.desk.definition.protocol == Protocol::Codex;
    let read: Reader = if is_codex { codex::read } else { antigravity::read };
    turn.is_prompt_sent = !is_codex;
    turn.begin_prompt("prompt")?;
    if is_codex {
        process.send(turn.message.clone());
    }
    process.input = None;
    let mut transcript = Transcript::default();
    let fault = loop {
        match turn.next(&lines) {
            Ok(line) => line.into_iter().for_each(|line| hear(turn, &mut transcript, read, &line)),
            Err(fault) => break fault,
        }
    };
    turn.journal.say(Voice::Message, &transcript.output);
    turn.update(|task| {
        task.usage.extend(transcript.tokens.map(|tokens| ("total_tokens".into(), tokens.into())))
    });
    match (fault, transcript.ending) {
        (Fault::Gone, Some(Ending::Done)) if !turn.desk.pipe.has_flooded() => Ok("end_turn".into()),
        (Fault::Gone, Some(Ending::Failed(why))) => {
            let lacks_key = holds_any(&why.to_lowercase(), "unauthorized unauthenticated");
            Err(Fault::Failed(if lacks_key { FailureKind::AuthRequired } else { FailureKind::Unknown }, why))
        }
        (fault, _) => Err(fault),
    }
}

fn hear(turn: &mut Turn, transcript: &mut Transcript, read: Reader, line: &[u8]) {
    let known = transcript.calls.len();
    let event = transcript.hear(read, line);
    transcript.conversation.take().iter().for_each(|id| turn.name_conversation(id));
    match transcript.calls.get(known) {
        Some(call) => {
            turn.note_activity(&format!(
                "{} {}",
                call.name,
                super::journal::cleaned(turn.warden, call.input.clone())
            ));
            turn.journal.record("tool_call", json!({ "title": call.name, "rawInput": call.input }));
        }
        None if line.trim_ascii().is_empty() => {}
        None => turn
            .journal
            .record("raw", event.unwrap_or_else(|| json!({ "text": String::from_utf8_lossy(line) }))),
    }
}
