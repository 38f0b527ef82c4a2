//! Validates messages, and gives a JSON-RPC error where rmcp would stay silent or answer in plain text.

use rmcp::model::ClientJsonRpcMessage;
use serde_json::{Value, json};
use skillbridge_base::json::repaired;

pub(super) const MAX_MESSAGE_BYTES: usize = 4 << 20;
const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;

pub(super) fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

/// The error for an oversized message, of which only the start and the end were kept.
pub(super) fn too_large(start: &[u8], end: &[u8]) -> Value {
    let message = format!("the message is larger than {} MiB", MAX_MESSAGE_BYTES >> 20);
    error(&id_in(start).or_else(|| last_id(end)).unwrap_or_default(), INVALID_REQUEST, &message)
}

/// Finds the id in the start of a truncated object.
fn id_in(start: &[u8]) -> Option<Value> {
    let next = |bytes: &'_ [u8]| {
        let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Value>();
        Some((values.next()?.ok()?, values.byte_offset()))
    };
    let mut rest = start.trim_ascii_start().strip_prefix(b"{")?;
    loop {
        let (key, length) = next(rest)?;
        rest = rest.get(length..)?.trim_ascii_start().strip_prefix(b":")?;
        let (value, length) = next(rest)?;
        if key == "id" {
            return Some(value).filter(is_id);
        }
        rest = rest.get(length..)?.trim_ascii_start().strip_prefix(b",")?;
    }
}

/// Finds the id in the end of a message, where the TypeScript SDK puts it.
fn last_id(end: &[u8]) -> Option<Value> {
    let members = end.get(memchr::memmem::rfind(end, b"\"id\"")?..)?;
    serde_json::from_slice::<Value>(&[b"{", members].concat()).ok()?.get("id").cloned().filter(is_id)
}

fn is_id(id: &Value) -> bool {
    id.is_string() || id.is_i64()
}

/// Returns `None` for a message to ignore, such as a response: this server sends no requests.
pub(super) fn validate(bytes: &[u8]) -> Result<Option<ClientJsonRpcMessage>, Value> {
    let bytes = &*repaired(bytes);
    let mut message: Value = serde_json::from_slice(bytes).map_err(|why| {
        error(
            &id_in(bytes).or_else(|| last_id(bytes)).unwrap_or_default(),
            PARSE_ERROR,
            &format!("the message is not JSON: {why}"),
        )
    })?;
    // Some clients write `null` for a tool that takes no arguments.
    if let Some(params) = message.get_mut("params").and_then(Value::as_object_mut) {
        params.retain(|_, value| !value.is_null());
    }
    let (id, has) = (message.get("id"), |key| message.get(key).is_some());
    let refuse = |code, why: &str| Err(error(id.filter(|id| is_id(id)).unwrap_or(&Value::Null), code, why));
    if !message.is_object() {
        return refuse(INVALID_REQUEST, "send one JSON object at a time; MCP has no batches");
    }
    if !has("method") && (has("result") || has("error")) {
        return Ok(None);
    }
    if message.get("jsonrpc").is_none_or(|version| version != "2.0") {
        return refuse(INVALID_REQUEST, "`jsonrpc` must be \"2.0\"");
    }
    if !message.get("method").is_some_and(Value::is_string) || id.is_some_and(|id| !is_id(id)) {
        return refuse(INVALID_REQUEST, "`method` must be a string, and `id` a string or a whole number");
    }
    if id.is_some() && message.pointer("/params/cursor").is_some_and(|cursor| !cursor.is_string()) {
        return refuse(INVALID_PARAMS, "`cursor` must be a string");
    }
    match serde_json::from_slice(message.to_string().as_bytes()) {
        Ok(request @ ClientJsonRpcMessage::Request(_)) => Ok(Some(request)),
        other if id.is_none() => Ok(other.ok()),
        _ => refuse(INVALID_PARAMS, "`params` must be an object, with the members that the method takes"),
    }
}
