//! Anthropic's Messages API.

use serde_json::{Value, json};
use skillbridge_base::json;
use skillbridge_runtime::Tool;

use super::format::{Assembly, Format, Kind, ToolCall};
use crate::proxy::Mode;
use crate::proxy::api::Api;
use crate::proxy::failure::Failure;
use crate::proxy::json::{Object, set};

pub(in crate::proxy) struct Messages;

impl Format for Messages {
    const API: Api = Api::Messages;
    const HISTORY: &str = "messages";
    const SYSTEM: &str = "system";
    const PARTS: &str = "content";
    const INDEX: &str = "index";
    const TEXT: &str = "text";

    fn declare(tool: &Tool) -> Value {
        tool.for_anthropic()
    }

    fn highest_mode(_: &Object, _: &[Value]) -> Mode {
        Mode::Loop
    }

    fn no_tool_choice() -> Value {
        json!({ "type": "none" })
    }

    fn wants_json(members: &Object) -> bool {
        members.has("output_format")
            || members.get::<Object>("output_config").is_some_and(|config| config.has("format"))
    }

    fn is_from_model(entry: &Value) -> bool {
        json::text(entry, "/role") == "assistant"
    }

    fn call_of(part: &Value) -> Option<ToolCall<'_>> {
        (json::text(part, "/type") == "tool_use").then(|| ToolCall {
            id: json::text(part, "/id"),
            name: json::text(part, "/name"),
            arguments: part.get("input").unwrap_or(&Value::Null),
        })
    }

    fn is_complete(reply: &Value) -> bool {
        matches!(json::text(reply, "/stop_reason"), "tool_use" | "end_turn")
    }

    fn entries(_: &Object, mut parts: Vec<Value>, results: Vec<(String, String)>) -> Vec<Value> {
        // The API writes empty texts, and refuses them in a request.
        parts.retain(|part| part.get("text").is_none_or(|text| text != ""));
        for part in &mut parts {
            if Self::call_of(part).is_some_and(|call| !call.arguments.is_object()) {
                set(part, "input", Some(json!({})));
            }
        }
        let result = |(id, text)| json!({ "type": "tool_result", "tool_use_id": id, "content": text });
        let turns = [("assistant", parts), ("user", results.into_iter().map(result).collect())].into_iter();
        let turns = turns.filter(|(_, content)| !content.is_empty());
        turns.map(|(role, content)| json!({ "role": role, "content": content })).collect()
    }

    /// A signature binds thinking to all that preceded it.
    fn has_unsound_reasoning(turn: &[Value]) -> bool {
        turn.iter().flat_map(|message| json::items(message, "/content")).any(is_thinking)
    }

    fn drop_reasoning(messages: &mut Vec<Value>) {
        messages.retain_mut(|message| {
            let Some(Value::Array(blocks)) = message.get_mut("content") else { return true };
            blocks.retain(|block| !is_thinking(block));
            !blocks.is_empty()
        });
    }

    fn kind_of(event: &Value) -> Kind<'_> {
        match json::text(event, "/type") {
            "message_start" => Kind::Opening,
            "content_block_start" => Kind::Part(event.get("content_block").unwrap_or(&Value::Null)),
            "message_delta" | "message_stop" => Kind::Ending,
            _ => Kind::Other,
        }
    }

    fn absorb(assembly: &mut Assembly, event: &Value) -> Result<(), Failure> {
        let (index, member) =
            (event.get("index").and_then(Value::as_u64), |key| event.get(key).unwrap_or(&Value::Null));
        let at = assembly.open.iter().position(|(own, ..)| *own == index);
        let stray = || Failure::bad_reply("sent a piece of a block that it had not begun");
        match json::text(event, "/type") {
            "message_start" => assembly.reply = member("message").clone(),
            "content_block_start" if index.is_none() || at.is_some() => {
                return Err(Failure::bad_reply("began a block without an index of its own"));
            }
            "content_block_start" => {
                assembly.open.push((index, member("content_block").clone(), String::new()))
            }
            "content_block_delta" => {
                let (_, block, input) = at.and_then(|at| assembly.open.get_mut(at)).ok_or_else(stray)?;
                add_delta(block, input, member("delta"));
            }
            "content_block_stop" => {
                let (_, mut block, input) = assembly.open.remove(at.ok_or_else(stray)?);
                if !input.trim().is_empty() {
                    set(&mut block, "input", Some(serde_json::from_str(&input).unwrap_or(input.into())));
                }
                assembly.parts.push(block);
            }
            "message_delta" => {
                let mut usage = assembly.reply.get("usage").cloned().unwrap_or(json!({}));
                overwrite(&mut usage, member("usage"));
                overwrite(&mut assembly.reply, member("delta"));
                set(&mut assembly.reply, "usage", Some(usage));
            }
            "message_stop" => assembly.has_ended = true,
            _ => {}
        }
        Ok(())
    }

    fn settle(reply: &mut Value, awaits_client: bool) {
        if !awaits_client && json::text(reply, "/stop_reason") == "tool_use" {
            set(reply, "stop_reason", Some("end_turn".into()));
        }
    }

    fn rewrite_ending(event: &mut Value, reply: &Value) {
        if let Some(delta) = event.get_mut("delta") {
            set(delta, "stop_reason", reply.get("stop_reason").cloned());
            set(event, "usage", reply.get("usage").cloned());
        }
    }
}

fn is_thinking(block: &Value) -> bool {
    matches!(json::text(block, "/type"), "thinking" | "redacted_thinking")
}

fn overwrite(object: &mut Value, with: &Value) {
    for (key, value) in with.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        set(object, key, Some(value.clone()));
    }
}

fn add_delta(block: &mut Value, input: &mut String, delta: &Value) {
    let is_call = json::text(block, "/type").ends_with("tool_use");
    let Value::Object(members) = block else { return };
    match json::text(delta, "/type") {
        "input_json_delta" => *input += json::text(delta, "/partial_json"),
        // Nothing else may change a call.
        _ if is_call => {}
        "signature_delta" => set(block, "signature", delta.get("signature").cloned()),
        "citations_delta" => match members.entry("citations").or_insert(Value::Null) {
            Value::Array(citations) => citations.extend(delta.get("citation").cloned()),
            none => *none = json!([delta.get("citation")]),
        },
        // Text, thinking and a compaction's summary each come in pieces, under the name that they have in the block.
        _ => {
            for (key, piece) in delta.as_object().into_iter().flatten().filter(|(key, _)| *key != "type") {
                match (members.entry(key).or_insert(Value::Null), piece) {
                    (Value::String(text), Value::String(piece)) => *text += piece,
                    (_, Value::Null) => {}
                    (member, _) => *member = piece.clone(),
                }
            }
        }
    }
}
