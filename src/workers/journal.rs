//! Writes a session's transcript and a task's result. Nothing of a worker's gets there unredacted.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use serde_json::{Value, json};

use super::archive::now;
use crate::base::text::part;
use crate::runtime::Warden;

/// Longer speech becomes several events, and other data is cut.
const MAX_EVENT_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Voice {
    /// It is also the result.
    Message,
    Thought,
}

pub(super) struct Journal<'a> {
    warden: Arc<Warden>,
    transcript: &'a File,
    result: File,
    task_id: String,
    /// A secret may be split between two chunks, so speech is held until its line is whole.
    pending: Option<(Voice, String)>,
    /// What goes before the next piece of the result.
    separator: &'static str,
    is_result_empty: bool,
    pub(super) failure: Option<io::Error>,
}

impl<'a> Journal<'a> {
    pub(super) fn new(warden: Arc<Warden>, transcript: &'a File, result: File, task_id: String) -> Self {
        Self {
            warden,
            transcript,
            result,
            task_id,
            pending: None,
            separator: "",
            is_result_empty: true,
            failure: None,
        }
    }

    pub(super) fn say(&mut self, voice: Voice, text: &str) {
        if self.pending.as_ref().is_some_and(|(held, _)| *held != voice) {
            self.end_paragraph();
        }
        let (_, pending) = self.pending.get_or_insert((voice, String::new()));
        pending.push_str(text);
        let clean = self.warden.clean_start(pending, false);
        self.write_speech(voice, &clean);
    }

    /// What is said after this is a new paragraph of the result.
    pub(super) fn end_paragraph(&mut self) {
        self.flush();
        self.separator = if self.is_result_empty { "" } else { "\n\n" };
    }

    pub(super) fn flush(&mut self) {
        if let Some((voice, pending)) = self.pending.take() {
            self.write_speech(voice, &self.warden.clean(&pending));
        }
    }

    pub(super) fn record(&mut self, kind: &str, data: Value) {
        let data = cleaned(&self.warden, data);
        let text = data.to_string();
        let cut =
            || json!({ "truncated": true, "text": part(&text, ..text.floor_char_boundary(MAX_EVENT_BYTES)) });
        self.write(kind, if text.len() > MAX_EVENT_BYTES { cut() } else { data });
    }

    fn write_speech(&mut self, voice: Voice, mut text: &str) {
        if voice == Voice::Message && !text.is_empty() {
            let written =
                self.result.write_all([std::mem::take(&mut self.separator), text].concat().as_bytes());
            self.is_result_empty = false;
            self.failure = self.failure.take().or(written.err());
        }
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(MAX_EVENT_BYTES));
            self.write(
                if voice == Voice::Message { "message_chunk" } else { "thought_chunk" },
                json!({ "text": piece }),
            );
            text = rest;
        }
    }

    fn write(&mut self, kind: &str, data: Value) {
        let event = json!({ "ts": now(), "type": kind, "task_id": self.task_id, "data": data });
        let written = self.transcript.write_all(format!("{event}\n").as_bytes());
        self.failure = self.failure.take().or(written.err());
    }
}

/// Each text by itself, since a secret is spelt differently once it is within JSON.
pub(super) fn cleaned(warden: &Warden, value: Value) -> Value {
    match value {
        Value::String(text) => warden.clean(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| cleaned(warden, item)).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, member)| (warden.clean(&key), cleaned(warden, member))).collect()
        }
        Value::Number(number) => {
            let (digits, clean) = (number.to_string(), warden.clean(&number.to_string()));
            if clean == digits { number.into() } else { clean.into() }
        }
        other => other,
    }
}
