//! The JSON of requests and replies. What is not changed goes upstream byte for byte.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use skillbridge_base::json::repaired;

use super::failure::Failure;
use super::reply::is_error;

pub(super) type Raw = Box<RawValue>;

/// A JSON object whose members have not been parsed.
#[derive(Clone, Default, serde::Deserialize, serde::Serialize)]
pub(super) struct Object(pub(super) BTreeMap<String, Raw>);

impl Object {
    pub(super) fn of(value: &Value) -> Self {
        serde_json::from_str(&value.to_string()).unwrap_or_default()
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let source = self.0.get(key)?.get();
        serde_json::from_str(source).or_else(|_| serde_json::from_slice(&repaired(source.as_bytes()))).ok()
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| value.get() != "null")
    }

    pub(super) fn set(&mut self, key: &str, value: &impl serde::Serialize) {
        if let Ok(value) = to_raw_value(value) {
            self.0.insert(key.into(), value);
        }
    }

    /// Reads a request's body, and checks the members that every API has.
    pub(super) fn of_request(body: &[u8]) -> Result<Self, Failure> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let members: Self = serde_json::from_slice(body)
            .map_err(|error| Failure::invalid(format!("the body is not a JSON object: {error}")))?;
        if members.has("stream") && members.get::<bool>("stream").is_none() {
            return Err(Failure::invalid("`stream` must be true or false"));
        }
        if members.has("tools") && !members.0.get("tools").is_some_and(|tools| tools.get().starts_with('[')) {
            return Err(Failure::invalid("`tools` must be an array"));
        }
        Ok(members)
    }

    pub(super) fn is_stream(&self) -> bool {
        self.get("stream") == Some(true)
    }

    /// The object as JSON, with one further member.
    pub(super) fn to_bytes_with(&self, key: &str, value: &impl serde::Serialize) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::with_capacity(16 << 10);
        serde_json::to_writer(&mut bytes, self).map_err(|_| Failure::bug())?;
        bytes.pop();
        bytes.extend([if self.0.is_empty() { "\"" } else { ",\"" }, key, "\":"].concat().as_bytes());
        serde_json::to_writer(&mut bytes, value).map_err(|_| Failure::bug())?;
        bytes.push(b'}');
        Ok(bytes)
    }
}

/// Parses a reply, or an event of one.
pub(super) fn object_from_upstream(bytes: &[u8]) -> Result<Value, Failure> {
    let parsed = serde_json::from_str::<Value>(&String::from_utf8_lossy(&repaired(bytes)));
    match parsed.ok().filter(Value::is_object) {
        None => Err(Failure::bad_reply("sent something that is not a JSON object; check the base URL")),
        Some(object) if is_error(&object) => Err(Failure::error_in_success(bytes)),
        Some(object) => Ok(object),
    }
}

/// Adds the numbers in `more` to those in `sum`, at any depth.
pub(super) fn add_usage(sum: &mut Value, more: &Value) {
    match (&mut *sum, more) {
        (Value::Object(sum), Value::Object(more)) => {
            for (key, value) in more {
                add_usage(sum.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Number(old), Value::Number(new)) => {
            let whole = old.as_u64().zip(new.as_u64()).map(|(old, new)| old.saturating_add(new).into());
            *sum = whole.unwrap_or_else(|| old.as_f64().zip(new.as_f64()).map(|(old, new)| old + new).into());
        }
        (_, Value::Null) => {}
        _ => *sum = more.clone(),
    }
}

/// Sets a member, or removes it if `value` is `None`.
pub(super) fn set(object: &mut Value, key: &str, value: Option<Value>) {
    if let Value::Object(members) = object {
        match value {
            Some(value) => members.insert(key.into(), value),
            None => members.shift_remove(key),
        };
    }
}

/// Takes the value at a JSON pointer, and leaves null in its place.
pub(super) fn take(object: &mut Value, pointer: &str) -> Option<Value> {
    object.pointer_mut(pointer).map(Value::take).filter(|value| !value.is_null())
}
