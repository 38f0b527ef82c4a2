//! Rebuilds the history that the upstream saw from the one that the client sends.
//!
//! The upstream's prompt cache and its signatures hold only while all that came before stays the same. So a skill's
//! context goes after the message that caused it, and it and the hidden rounds are put back on every later request.
//! The key of a position covers what was put back before it. Once anything is forgotten, every later turn is
//! therefore unknown too, and is detached from its reasoning.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use skillbridge_base::json::{self, repaired};

use super::format::Format;
use crate::proxy::failure::Failure;
use crate::proxy::json::{Object, Raw, set};
use crate::proxy::turn_cache::{ConversationKey, MAX_RESTORED_BYTES, TurnCache};

/// Stored at a position that went upstream, and whose reply the client saw whole.
const SEEN_WHOLE: &str = "seen whole";
/// Extends a position to the key of the number of entries in the turn that follows it.
const LENGTH: &str = "length";
/// Agents put these notes of their own into the user's messages.
const AGENTS_NOTES: [&str; 3] = ["<system-reminder>", "<environment_context>", "# AGENTS.md instructions"];
/// The members by which an entry is recognised, however the client has stored it.
const IDENTIFYING: [&str; 10] = [
    "text", "refusal", "call_id", "tool_use_id", "source", "image_url", "file_id", "file_data", "file_url",
    "output",
];
/// The members of the model's parts that a client may set, as when its user corrects a call.
const EDITABLE: [&str; 3] = ["cache_control", "input", "arguments"];

/// A message or an item, with its source for as long as it is unchanged.
pub(super) struct Entry {
    source: Option<Raw>,
    value: Value,
}

impl From<Value> for Entry {
    fn from(value: Value) -> Self {
        Self { source: None, value }
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.source {
            Some(source) => source.serialize(serializer),
            None => self.value.serialize(serializer),
        }
    }
}

/// The history as the client sent it.
pub(super) struct History {
    sources: Vec<Option<Raw>>,
    pub(super) values: Vec<Value>,
}

impl History {
    /// Takes the history out of a request's members.
    pub(super) fn take<F: Format>(members: &mut Object) -> Result<Self, Failure> {
        let invalid = || Failure::invalid(format!("`{}` must be an array of objects", F::HISTORY));
        let is_lenient = F::API == crate::proxy::api::Api::Responses;
        let history = match (members.get::<Vec<Raw>>(F::HISTORY), members.get::<String>(F::HISTORY)) {
            (Some(sources), _) => {
                let parse = |source: &Raw| {
                    serde_json::from_slice(&repaired(source.get().as_bytes())).ok().filter(Value::is_object)
                };
                let values = sources.iter().map(parse).collect::<Option<_>>().ok_or_else(invalid)?;
                Self { sources: sources.into_iter().map(Some).collect(), values }
            }
            (_, Some(text)) if is_lenient => {
                Self { sources: vec![None], values: vec![json!({ "role": "user", "content": text })] }
            }
            _ if is_lenient && !members.has(F::HISTORY) => Self { sources: Vec::new(), values: Vec::new() },
            _ => return Err(invalid()),
        };
        members.0.remove(F::HISTORY);
        Ok(history)
    }

    /// What the user said, newest first.
    pub(super) fn user_messages(&self) -> impl Iterator<Item = String> {
        self.values.iter().rev().filter_map(said_in)
    }

    pub(super) fn unchanged(self) -> Vec<Entry> {
        self.sources.into_iter().zip(self.values).map(|(source, value)| Entry { source, value }).collect()
    }

    /// Adds the new context to the user's last message, and restores the rest.
    pub(super) fn rebuild<'a, F: Format>(
        self,
        additions: &Additions,
        cache: &'a TurnCache,
        start: ConversationKey,
    ) -> Rebuilt<'a> {
        let latest = self.values.iter().rposition(|value| said_in(value).is_some());
        let last_turn = self.values.iter().rposition(F::is_from_model);
        let mut rebuilt = Rebuilt {
            cache,
            entries: Vec::new(),
            position: start,
            stages: Vec::new(),
            room: MAX_RESTORED_BYTES,
        };
        let mut entries = self.unchanged().into_iter().enumerate().peekable();
        let (mut last_context, mut follows_results) = (String::new(), false);
        while let Some((at, mut entry)) = entries.next() {
            rebuilt.stages.push(rebuilt.position);
            if F::is_from_model(&entry.value) {
                // A request may end in a turn of the model's. The reply to it then follows at once, as another turn.
                let length_key = rebuilt.position.then(LENGTH);
                let length = cache.get_and_renew(length_key).and_then(|length| length.parse().ok());
                let more = std::iter::from_fn(|| entries.next_if(|(_, next)| F::is_from_model(&next.value)));
                let turn = [entry].into_iter().chain(more.map(|(_, entry)| entry));
                let turn: Vec<_> = turn.take(length.unwrap_or(usize::MAX)).collect();
                if entries.peek().is_none() {
                    cache.keep(length_key, turn.len().to_string());
                }
                rebuilt.add_turn::<F>(turn);
                follows_results = rebuilt.entries.last().is_some_and(|last| is_users(&last.value));
                continue;
            }
            let key =
                rebuilt.position.then(json::text(&entry.value, "/role")).then(&identity([&entry.value]));
            // Once the model has answered a message, its context stays as it was.
            let is_answered = last_turn > Some(at);
            let mut text = is_answered.then(|| rebuilt.recall_context(key, additions)).flatten();
            if Some(at) == latest {
                rebuilt.stages.clear();
                if let Some(new) = additions.context.as_ref().filter(|_| text.is_none()) {
                    // A follow-up keeps its skill, which the model already has.
                    let new = if new.text == last_context { &Context::default() } else { new };
                    cache.keep(key, serde_json::to_string(new).unwrap_or_default());
                    text = Some(new.text.clone());
                }
            }
            let text = text.unwrap_or_default();
            rebuilt.position = key.then(&text);
            if !text.is_empty() && additions.context.is_some() {
                entry =
                    joined::<F>(entry.value, |parts| parts.push(json!({ "type": F::TEXT, "text": text })));
                last_context = text;
            }
            // The results of one turn must share a message, and come first in it.
            let is_answer = std::mem::take(&mut follows_results) && is_users(&entry.value);
            if let Some(results) = rebuilt.entries.pop_if(|_| is_answer) {
                let results = json::items(&results.value, "/content").iter().cloned();
                entry = joined::<F>(entry.value, |parts| _ = parts.splice(..0, results));
            }
            rebuilt.entries.push(entry);
        }
        cache.take(rebuilt.position.then(LENGTH));
        rebuilt
    }
}

/// What the proxy adds to one of the user's messages.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Context {
    /// The id of the skill whose instructions it has.
    pub(super) skill: Option<String>,
    pub(super) text: String,
}

pub(super) struct Additions<'a> {
    /// For the user's last message. With `None`, no message gets its context, since the client will keep the result.
    pub(super) context: Option<Context>,
    /// Whether the caller may still be given this skill.
    pub(super) is_on_offer: &'a (dyn Fn(&str) -> bool + Sync),
}

pub(super) struct Rebuilt<'a> {
    cache: &'a TurnCache,
    pub(super) entries: Vec<Entry>,
    pub(super) position: ConversationKey,
    /// The positions since the user's last message or the last restored turn, at which an earlier attempt may have
    /// failed. Agents add to a retry what they got before the stream broke.
    pub(super) stages: Vec<ConversationKey>,
    room: usize,
}

impl Rebuilt<'_> {
    fn recall(&mut self, key: ConversationKey) -> Option<Arc<str>> {
        let text = self.cache.get_and_renew(key).filter(|text| text.len() <= self.room)?;
        self.room -= text.len();
        Some(text)
    }

    fn recall_context(&mut self, key: ConversationKey, additions: &Additions) -> Option<String> {
        let Context { skill, text } = serde_json::from_str(&self.recall(key)?).ok()?;
        skill.is_none_or(|skill| (additions.is_on_offer)(&skill)).then_some(text)
    }

    fn add_turn<F: Format>(&mut self, turn: Vec<Entry>) {
        let was_seen_whole = self.recall(self.position).is_some_and(|mark| &*mark == SEEN_WHOLE);
        let identity_of = |Entry { value, .. }: &Entry| {
            let reference =
                (json::text(value, "/type") == "item_reference").then(|| key_of_item(self.position, value));
            reference
                .and_then(|key| self.cache.get_and_renew(key))
                .map_or_else(|| identity([value]), |own| own.to_string())
        };
        let key = key_of_turn(self.position, &turn.iter().map(identity_of).collect::<String>());
        if let Some(text) = self.recall(key)
            && let Ok(mut rounds) = serde_json::from_str::<Vec<Value>>(&text)
        {
            take_over_edits(&mut rounds, &turn);
            self.stages.clear();
            self.position = key.then(&text);
            return self.entries.extend(rounds.into_iter().map(Entry::from));
        }
        let values = || turn.iter().map(|entry| entry.value.clone()).collect::<Vec<_>>();
        if let Some(mut detached) =
            (!was_seen_whole).then(values).filter(|turn| F::has_unsound_reasoning(turn))
        {
            F::drop_reasoning(&mut detached);
            self.position = key.then("detached");
            self.entries.extend(detached.into_iter().map(Entry::from));
        } else {
            self.position = key.then("as sent");
            self.entries.extend(turn);
        }
    }
}

/// Caches a turn's rounds under the parts that the client saw. A client may send those back by their ids alone.
pub(super) fn keep_turn(cache: &TurnCache, position: ConversationKey, seen: &[Value], rounds: &[Value]) {
    for item in seen.iter().filter(|item| item.get("id").is_some()) {
        cache.keep(key_of_item(position, item), identity([item]));
    }
    cache.keep(key_of_turn(position, &identity(seen)), Value::from(rounds).to_string());
}

fn key_of_item(position: ConversationKey, item: &Value) -> ConversationKey {
    position.then("item").then(json::text(item, "/id"))
}

/// Records whether the reply at this position has rounds that the client does not see.
pub(super) fn mark(cache: &TurnCache, position: ConversationKey, has_hidden_rounds: bool) {
    cache.keep(position, if has_hidden_rounds { "" } else { SEEN_WHOLE }.into());
}

/// Clients join, trim and split the model's texts, so white space does not count.
fn key_of_turn(position: ConversationKey, identity: &str) -> ConversationKey {
    position.then("turn").then(&identity.replace(char::is_whitespace, ""))
}

/// Reasoning is left out, since many clients do not send it back.
fn identity<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let mut text = String::new();
    for value in values.into_iter().filter(|value| json::text(value, "/type") != "reasoning") {
        let id = matches!(json::text(value, "/type"), "tool_use" | "item_reference").then_some("id");
        for member in IDENTIFYING.into_iter().chain(id).filter_map(|key| value.get(key)) {
            match member {
                Value::String(own) => text += own,
                Value::Null => {}
                other => text += &other.to_string(),
            }
        }
        text += json::text(value, "/content");
        text += &identity(json::items(value, "/content").iter().collect::<Vec<_>>());
    }
    text
}

fn take_over_edits(rounds: &mut [Value], seen: &[Entry]) {
    let name = |part: &Value| (json::text(part, "/type").to_owned(), identity([part]));
    // In Responses an entry is itself a part.
    let parts =
        seen.iter().flat_map(|entry| json::items(&entry.value, "/content").iter().chain([&entry.value]));
    let edited = parts.filter(|part| EDITABLE.into_iter().any(|key| part.get(key).is_some()));
    let mut edited: HashMap<_, _> =
        edited.map(|part| (name(part), part)).filter(|((_, own), _)| !own.is_empty()).collect();
    let mut update = |part: &mut Value| {
        let Some(seen) = edited.remove(&name(part)) else { return };
        for (key, value) in EDITABLE.into_iter().filter_map(|key| Some((key, seen.get(key)?))) {
            set(part, key, Some(value.clone()));
        }
    };
    for entry in rounds.iter_mut().rev() {
        match entry.get_mut("content") {
            Some(Value::Array(parts)) => parts.iter_mut().rev().for_each(&mut update),
            _ => update(entry),
        }
    }
}

fn is_users(entry: &Value) -> bool {
    json::text(entry, "/role") == "user"
}

/// The user's own words in an entry, if it has any.
fn said_in(entry: &Value) -> Option<String> {
    let texts = json::items(entry, "/content")
        .iter()
        .map(|part| json::text(part, "/text"))
        .chain([json::text(entry, "/content")]);
    let is_own = |text: &&str| !text.is_empty() && !AGENTS_NOTES.iter().any(|note| text.starts_with(note));
    let own: Vec<_> = texts.filter(|_| is_users(entry)).map(str::trim).filter(is_own).collect();
    (!own.is_empty()).then(|| own.join("\n"))
}

/// The message with a list of parts for its content, after `change`.
fn joined<F: Format>(mut message: Value, change: impl FnOnce(&mut Vec<Value>)) -> Entry {
    let mut parts = match message.get_mut("content").map(Value::take) {
        Some(Value::Array(parts)) => parts,
        text => vec![json!({ "type": F::TEXT, "text": text })],
    };
    change(&mut parts);
    set(&mut message, "content", Some(parts.into()));
    message.into()
}
