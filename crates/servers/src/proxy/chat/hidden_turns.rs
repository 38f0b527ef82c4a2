//! Restores to a conversation the rounds of gateway tool calls that the client never saw.

use serde_json::Value;

use super::message::{calls_of, id_of, name_of};
use crate::proxy::json::{Object, set};
use crate::proxy::turn_cache::{ConversationKey, MAX_RESTORED_BYTES, TurnCache};

/// Extends the key of the conversation so far with the calls that the client saw.
fn with_calls<'a>(position: ConversationKey, seen: impl Iterator<Item = &'a Value>) -> ConversationKey {
    seen.fold(position, |key, call| key.then(id_of(call)).then(name_of(call)))
}

pub(super) fn keep<'a>(
    turn_cache: &TurnCache,
    position: ConversationKey,
    seen: impl Iterator<Item = &'a Value>,
    hidden: &[Value],
) {
    turn_cache.keep(with_calls(position, seen), Value::from(hidden).to_string());
}

/// Returns the key after the last message. A turn that is not cached stays as the client sent it, which is also
/// valid.
pub(super) fn restore(
    messages: &mut Vec<Object>,
    turn_cache: &TurnCache,
    mut position: ConversationKey,
) -> ConversationKey {
    let mut room = MAX_RESTORED_BYTES;
    for message in std::mem::take(messages) {
        let seen = message.get::<Vec<Value>>("tool_calls").unwrap_or_default();
        let key = with_calls(position, seen.iter());
        position = key.then(&message.canonical_text());
        let cached =
            (!seen.is_empty()).then(|| turn_cache.get(key)).flatten().filter(|text| text.len() <= room);
        room -= cached.as_deref().map_or(0, str::len);
        let Some(mut hidden) = cached.and_then(|text| serde_json::from_str::<Vec<Value>>(&text).ok()) else {
            messages.push(message);
            continue;
        };
        // A client may have changed its own calls, as when its user corrects one.
        if let Some(turn) = hidden.iter_mut().rfind(|message| !calls_of(message).is_empty()) {
            let mut calls = calls_of(turn).to_vec();
            for call in &mut calls {
                let own = seen.iter().find(|own| (id_of(own), name_of(own)) == (id_of(call), name_of(call)));
                if let Some(function) = own.and_then(|own| own.get("function")) {
                    set(call, "function", Some(function.clone()));
                }
            }
            set(turn, "tool_calls", Some(calls.into()));
        }
        messages.extend(hidden.iter().map(Object::of));
    }
    position
}
