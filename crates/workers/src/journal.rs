//! Writes a session's transcript and a task's result. Everything that a worker says is redacted first.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use serde_json::{Value, json};
use skillbridge_base::text::part;
use skillbridge_runtime::RunMonitor;

use super::store::now;

/// Longer text is split into several events, and other data is truncated.
const MAX_EVENT_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TextKind {
    /// Text that also goes into the task's result.
    Message,
    Thought,
}

pub(crate) struct Journal<'a> {
    monitor: Arc<RunMonitor>,
    transcript: &'a File,
    result: File,
    task_id: String,
    /// A secret may be split between two chunks, so text is held back until its line is complete.
    pending: Option<(TextKind, String)>,
    /// What goes before the next piece of the result.
    separator: &'static str,
    is_result_empty: bool,
    pub(crate) failure: Option<io::Error>,
}

impl<'a> Journal<'a> {
    pub(crate) fn new(monitor: Arc<RunMonitor>, transcript: &'a File, result: File, task_id: String) -> Self {
        Self {
            monitor,
            transcript,
            result,
            task_id,
            pending: None,
            separator: "",
            is_result_empty: true,
            failure: None,
        }
    }

    pub(crate) fn append_text(&mut self, text_kind: TextKind, text: &str) {
        if self.pending.as_ref().is_some_and(|(held, _)| *held != text_kind) {
            self.end_paragraph();
        }
        let (_, pending) = self.pending.get_or_insert((text_kind, String::new()));
        pending.push_str(text);
        let clean = self.monitor.clean_start(pending, false);
        self.write_text(text_kind, &clean);
    }

    /// Starts a new paragraph in the result.
    pub(crate) fn end_paragraph(&mut self) {
        self.flush();
        self.separator = if self.is_result_empty { "" } else { "\n\n" };
    }

    pub(crate) fn flush(&mut self) {
        if let Some((text_kind, pending)) = self.pending.take() {
            self.write_text(text_kind, &self.monitor.clean(&pending));
        }
    }

    pub(crate) fn record(&mut self, kind: &str, data: Value) {
        let data = redacted(&self.monitor, data);
        let text = data.to_string();
        let cut =
            || json!({ "truncated": true, "text": part(&text, ..text.floor_char_boundary(MAX_EVENT_BYTES)) });
        self.write(kind, if text.len() > MAX_EVENT_BYTES { cut() } else { data });
    }

    fn write_text(&mut self, text_kind: TextKind, mut text: &str) {
        if text_kind == TextKind::Message && !text.is_empty() {
            let written =
                self.result.write_all([std::mem::take(&mut self.separator), text].concat().as_bytes());
            self.is_result_empty = false;
            self.failure = self.failure.take().or(written.err());
        }
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(MAX_EVENT_BYTES));
            self.write(
                if text_kind == TextKind::Message { "message_chunk" } else { "thought_chunk" },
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

/// Redacts each string separately, since JSON's escapes would change how a secret is spelt.
pub(crate) fn redacted(monitor: &RunMonitor, value: Value) -> Value {
    match value {
        Value::String(text) => monitor.clean(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| redacted(monitor, item)).collect(),
        Value::Object(members) => members
            .into_iter()
            .map(|(key, member)| (monitor.clean(&key), redacted(monitor, member)))
            .collect(),
        Value::Number(number) => {
            let (digits, clean) = (number.to_string(), monitor.clean(&number.to_string()));
            if clean == digits { number.into() } else { clean.into() }
        }
        other => other,
    }
}
