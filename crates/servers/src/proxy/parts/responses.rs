//! OpenAI's Responses API.

use serde_json::{Value, json};
use skillbridge_base::json;
use skillbridge_runtime::Tool;

use super::format::{Assembly, Format, Kind, ToolCall};
use crate::proxy::api::Api;
use crate::proxy::failure::Failure;
use crate::proxy::json::{Object, set};
use crate::proxy::{Mode, has_room_for_tools};

pub(in crate::proxy) struct Responses;

impl Format for Responses {
    const API: Api = Api::Responses;
    const HISTORY: &str = "input";
    const SYSTEM: &str = "instructions";
    const PARTS: &str = "output";
    const INDEX: &str = "output_index";
    const TEXT: &str = "input_text";

    /// This API would otherwise make the schema strict, and so every argument required.
    fn declare(Tool { name, description, input_schema, .. }: &Tool) -> Value {
        json!({ "type": "function", "name": name, "description": description, "parameters": input_schema, "strict": false })
    }

    fn highest_mode(members: &Object, history: &[Value]) -> Mode {
        let tools = members.get::<Vec<serde::de::IgnoredAny>>("tools").map_or(0, |tools| tools.len());
        // The upstream would add every round to a `conversation`, and answers a `background` request before the model
        // does. A stored `prompt` may have tools, which ours would replace.
        if members.has("conversation")
            || members.get("background") == Some(true)
            || (members.has("prompt") && tools == 0)
            || !has_room_for_tools(tools)
        {
            Mode::Prompt
        } else if history.last().is_some_and(|item| json::text(item, "/type") == "compaction_trigger") {
            Mode::Tools
        } else {
            Mode::Loop
        }
    }

    fn no_tool_choice() -> Value {
        "none".into()
    }

    fn wants_json(members: &Object) -> bool {
        let text = members.get::<Value>("text").unwrap_or_default();
        text.pointer("/format/type").is_some_and(|kind| kind != "text")
    }

    fn is_from_model(item: &Value) -> bool {
        let kind = json::text(item, "/type");
        json::text(item, "/role") == "assistant"
            || kind.ends_with("_call")
            || matches!(kind, "reasoning" | "item_reference" | "mcp_list_tools" | "mcp_approval_request")
    }

    /// A call that the client must answer has a `call_id`. One of a tool that the upstream runs has none.
    fn call_of(item: &Value) -> Option<ToolCall<'_>> {
        let kind = json::text(item, "/type");
        let is_plain = kind == "function_call" && json::text(item, "/namespace").is_empty();
        let needs_answer = kind == "mcp_approval_request"
            || (kind.ends_with("_call") && item.get("call_id").is_some_and(Value::is_string));
        (is_plain || needs_answer).then(|| ToolCall {
            id: json::text(item, "/call_id"),
            name: if is_plain { json::text(item, "/name") } else { "" },
            arguments: item.get("arguments").unwrap_or(&Value::Null),
        })
    }

    fn is_complete(reply: &Value) -> bool {
        matches!(json::text(reply, "/status"), "completed" | "")
    }

    fn entries(members: &Object, mut items: Vec<Value>, results: Vec<(String, String)>) -> Vec<Value> {
        // Reasoning that is neither stored upstream nor in the item cannot be sent back.
        let is_bare = |item: &Value| {
            is_reasoning(item)
                && json::text(item, "/encrypted_content").is_empty()
                && json::items(item, "/content").is_empty()
        };
        let is_unstored = members.get("store") == Some(false) && items.iter().any(is_bare);
        if is_unstored || items.last().is_some_and(is_reasoning) {
            Self::drop_reasoning(&mut items);
        }
        let result = |(id, text)| json!({ "type": "function_call_output", "call_id": id, "output": text });
        items.extend(results.into_iter().map(result));
        items
    }

    /// Reasoning is refused without the item that followed it, which may have been a call of the gateway's.
    fn has_unsound_reasoning(turn: &[Value]) -> bool {
        turn.last().is_some_and(is_reasoning) || turn.windows(2).any(|pair| pair.iter().all(is_reasoning))
    }

    /// The other items lose their ids, by which the upstream would miss their reasoning. The calls of its own tools
    /// need their ids, and so go too.
    fn drop_reasoning(items: &mut Vec<Value>) {
        let is_hosted =
            |item: &Value| json::text(item, "/type").ends_with("_call") && item.get("call_id").is_none();
        items.retain(|item| !is_reasoning(item) && !is_hosted(item));
        for item in items.iter_mut().filter(|item| item.get("role").or(item.get("call_id")).is_some()) {
            set(item, "id", None);
        }
    }

    fn kind_of(event: &Value) -> Kind<'_> {
        match json::text(event, "/type") {
            "response.created" | "response.queued" | "response.in_progress" => Kind::Opening,
            "response.output_item.added" | "response.output_item.done" => {
                Kind::Part(event.get("item").unwrap_or(&Value::Null))
            }
            "response.completed" | "response.incomplete" | "response.failed" => Kind::Ending,
            _ => Kind::Other,
        }
    }

    /// Each item comes whole when it ends, so its pieces need no merging.
    fn absorb(assembly: &mut Assembly, event: &Value) -> Result<(), Failure> {
        match json::text(event, "/type") {
            "response.output_item.done" => assembly.parts.extend(event.get("item").cloned()),
            "response.failed" => return Err(Failure::bad_reply("reported a failure, and no cause")),
            kind @ ("response.completed" | "response.incomplete") => {
                assembly.reply = event.get("response").cloned().unwrap_or(json!({}));
                set(&mut assembly.reply, "status", kind.strip_prefix("response.").map(Into::into));
                if assembly.parts.is_empty() {
                    assembly.parts = json::items(&assembly.reply, "/output").to_vec();
                }
                assembly.has_ended = true;
            }
            _ => {}
        }
        Ok(())
    }

    fn rewrite_ending(event: &mut Value, reply: &Value) {
        set(event, "response", Some(reply.clone()));
    }
}

fn is_reasoning(item: &Value) -> bool {
    json::text(item, "/type") == "reasoning"
}
