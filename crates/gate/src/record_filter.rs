//! Takes secrets out of audit records, and bounds the length of their texts.

use std::sync::Arc;

use serde_json::Value;
use skillbridge_base::text::part;
use skillbridge_base::words::EXCERPT_CHARS;
use skillbridge_scan::RuleSet;

use crate::Redactor;
use crate::audit::Record;

/// The most that is kept of each text that a caller, a skill or a script chose.
const MAX_TEXT_BYTES: usize = 1024;

#[derive(Clone)]
pub(crate) struct RecordFilter {
    /// Recognises secrets by their values.
    pub(crate) redactor: Arc<Redactor>,
    /// Recognise keys by their shape.
    pub(crate) rules: Arc<RuleSet>,
}

impl RecordFilter {
    pub(crate) fn record(&self, record: &Record) -> Record {
        let mut record = record.clone();
        let text = |key: &str| record.get(key).and_then(Value::as_str);
        // An allowed file, path or variable is named by the skill or by policy, and not chosen by a caller.
        let is_named =
            text("decision") == Some("allow") && !matches!(text("action"), Some("connect" | "run_command"));
        for (key, value) in &mut record {
            match key.as_str() {
                "target" if is_named => rewrite(value, &|text| self.mask(text)),
                "target" | "program" | "args" | "folder" => rewrite(value, &|text| self.clean(text)),
                "reason" => rewrite(value, &|text| self.clean(&without_excerpts(text))),
                "shadow" if let Value::Object(members) = value => {
                    *members = self.record(members);
                    members
                        .get_mut("origin")
                        .into_iter()
                        .for_each(|origin| rewrite(origin, &|text| self.mask(text)));
                }
                "denials" => rewrite_member(value, "target", &|text| self.clean(text)),
                "changes" | "protectedChanges" => rewrite_member(value, "path", &|text| self.clean(text)),
                "policies" => rewrite_member(value, "id", &|text| self.mask(text)),
                "code" | "policy" | "skill" => rewrite(value, &|text| self.mask(text)),
                _ => {}
            }
        }
        record
    }

    /// Masks a text that a caller or a script chose, and also removes the secrets that policy names.
    pub(crate) fn clean(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.redactor.text(&mut text);
        self.mask(&text)
    }

    /// Cuts a text to length, and removes the keys that the scanner knows by their shape. The names of
    /// skills, files and policies get only this, or a project could blank them by declaring them secrets.
    pub(crate) fn mask(&self, text: &str) -> String {
        // With room for a key that begins before the cut.
        let masked = self.rules.mask(part(text, ..2 * MAX_TEXT_BYTES));
        format!("{}{}", part(&masked, ..MAX_TEXT_BYTES), if text.len() > MAX_TEXT_BYTES { "…" } else { "" })
    }
}

/// Changes every text within a value.
fn rewrite(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(members) => members.values_mut().for_each(|member| rewrite(member, change)),
        _ => {}
    }
}

/// Changes one member of each object in a list.
fn rewrite_member(list: &mut Value, key: &str, change: &dyn Fn(&str) -> String) {
    let items = list.as_array_mut().into_iter().flatten();
    items.filter_map(|item| item.get_mut(key)).for_each(|member| rewrite(member, change));
}

/// A message quotes long text only in part, and a secret that is cut in two would not be known.
fn without_excerpts(message: &str) -> String {
    let without = |piece: &str| {
        let start =
            piece.strip_suffix('…').and_then(|quoted| quoted.char_indices().nth_back(EXCERPT_CHARS - 1));
        start.map_or(piece.into(), |(start, _)| format!("{}…", part(piece, ..start)))
    };
    message.split_inclusive('…').map(without).collect()
}
