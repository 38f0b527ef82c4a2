//! Assembles the model's message from pieces.

use serde_json::{Map, Value};
use skillbridge_base::json;

use crate::proxy::failure::Failure;

/// The strings under these keys arrive in fragments. Any other string arrives whole, perhaps repeatedly.
const FRAGMENTED: &[&str] = &[
    "content", "refusal", "reasoning", "reasoning_content", "thinking", "text", "summary", "arguments",
    "input",
];

pub(super) fn merge(whole: &mut Map<String, Value>, piece: &Map<String, Value>) {
    for (key, value) in piece {
        match (whole.get_mut(key), value) {
            (Some(_), Value::Null) => {}
            (Some(Value::String(old)), Value::String(new))
                if FRAGMENTED.contains(&key.as_str()) || (key == "name" && !new.starts_with(&**old)) =>
            {
                *old += new
            }
            (Some(Value::String(_)), Value::String(new)) if new.is_empty() => {}
            (Some(Value::Object(old)), Value::Object(new)) => merge(old, new),
            (Some(Value::Array(old)), Value::Array(new)) if key == "reasoning_details" => {
                new.iter().for_each(|fragment| add_reasoning(old, fragment));
            }
            (Some(Value::Array(old)), Value::Array(new)) => old.extend_from_slice(new),
            // A piece of another type must not hide the calls so far.
            (Some(Value::Object(_)), _) if key == "message" => {}
            (Some(Value::Array(_)), _) if key == "tool_calls" => {}
            _ => _ = whole.insert(key.clone(), value.clone()),
        }
    }
}

/// OpenRouter streams an entry as fragments of the same type and index. A signature or encrypted data ends it.
fn add_reasoning(entries: &mut Vec<Value>, fragment: &Value) {
    let is_continued = |entry: &&mut Value| {
        ["type", "index"].into_iter().all(|key| entry.get(key) == fragment.get(key))
            && ["/signature", "/data"].into_iter().all(|key| json::text(entry, key).is_empty())
    };
    match (entries.iter_mut().rfind(is_continued), fragment) {
        (Some(Value::Object(entry)), Value::Object(piece)) => merge(entry, piece),
        _ => entries.push(fragment.clone()),
    }
}

/// Merges all choices into the first. Some servers send one answer's text and calls as separate choices.
pub(super) fn fold_choices(completion: &mut Value) {
    let Some(Value::Array(choices)) = completion.get_mut("choices") else { return };
    choices.retain(Value::is_object);
    let further = choices.split_off(choices.len().min(1));
    if let Some(Value::Object(first)) = choices.first_mut() {
        for choice in further.iter().filter_map(Value::as_object) {
            merge(first, choice);
        }
        if let Some(index) = first.get_mut("index") {
            *index = 0.into();
        }
    }
}

fn names_of(call: &Value) -> impl Iterator<Item = &str> {
    let name = |pointer| call.pointer(pointer)?.as_str().filter(|name| !name.is_empty());
    ["/function/name", "/custom/name"].into_iter().filter_map(name)
}

pub(super) fn name_of(call: &Value) -> &str {
    names_of(call).next().unwrap_or_default()
}

/// Refuses a call or fragment in which a client might read a different name than the gateway does.
pub(super) fn check_name(call: &Value) -> Result<(), Failure> {
    let given = |value: &&Value| !value.is_null();
    let mut tools = ["function", "custom"].into_iter().filter_map(|key| call.get(key).filter(given));
    if tools
        .any(|tool| !tool.is_object() || tool.get("name").filter(given).is_some_and(|name| !name.is_string()))
    {
        Err(Failure::bad_reply("sent a tool call that is no object with a text for its name"))
    } else if names_of(call).any(|name| name != name_of(call)) {
        Err(Failure::bad_reply("sent a tool call with two names"))
    } else {
        Ok(())
    }
}

pub(super) fn arguments_of(call: &Value) -> &str {
    call.pointer("/function/arguments").and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn id_of(call: &Value) -> &str {
    json::text(call, "/id")
}

pub(super) fn calls_of(message: &Value) -> &[Value] {
    json::items(message, "/tool_calls")
}
