//! A Chat Completions request. What is not changed goes upstream byte for byte.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use skillbridge_base::json::repaired;
use skillbridge_runtime::{Operation, Tool};

use crate::proxy::failure::Failure;

/// OpenAI's limit. A client that sends more tools must have a server that accepts more.
const MAX_TOOLS: usize = 128;

pub(super) type Raw = Box<RawValue>;

/// A JSON object whose members have not been parsed.
#[derive(Clone, Default, serde::Deserialize, serde::Serialize)]
pub(super) struct Object(BTreeMap<String, Raw>);

impl Object {
    pub(super) fn of(value: &Value) -> Self {
        serde_json::from_str(&value.to_string()).unwrap_or_default()
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let source = self.0.get(key)?.get();
        serde_json::from_str(source).or_else(|_| serde_json::from_slice(&repaired(source.as_bytes()))).ok()
    }

    fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| value.get() != "null")
    }

    fn set(&mut self, key: &str, value: &impl serde::Serialize) {
        if let Ok(value) = to_raw_value(value) {
            self.0.insert(key.into(), value);
        }
    }

    pub(super) fn is_from(&self, role: &str) -> bool {
        self.get::<String>("role").is_some_and(|own| own == role)
    }

    /// The text of a message, whether its content is a string or a list of parts.
    pub(super) fn text(&self) -> String {
        self.get("content").unwrap_or_else(|| {
            let parts = self.get::<Vec<Self>>("content").unwrap_or_default();
            parts.iter().filter_map(|part| part.get::<String>("text")).collect::<Vec<_>>().join("\n")
        })
    }

    /// A message's role and content, in a form that does not depend on how the client encoded them.
    pub(super) fn canonical_text(&self) -> String {
        let mut canonical_text = [self.0.get("role").map_or("", |role| role.get()), &self.text()].concat();
        let has_parts = self.0.get("content").is_some_and(|content| content.get().starts_with('['));
        for part in has_parts.then(|| self.get::<Vec<Self>>("content")).into_iter().flatten().flatten() {
            let kind = part.get::<String>("type").filter(|kind| kind != "text");
            if let Some(content) = kind.and_then(|kind| part.0.get(&kind)) {
                canonical_text.push_str(content.get());
            }
        }
        canonical_text
    }

    /// Appends text to a message's content. Returns false if the content has an unknown form.
    fn append(&mut self, text: &str) -> bool {
        let join = |old: &str| {
            let new = serde_json::to_string(text).ok()?;
            RawValue::from_string([old, "\\n\\n", new.strip_prefix('"')?].concat()).ok()
        };
        if let Some(joined) = self.0.get("content").and_then(|old| join(old.get().strip_suffix('"')?)) {
            self.0.insert("content".into(), joined);
        } else if let Some(mut parts) = self.get::<Vec<Raw>>("content") {
            parts.extend(to_raw_value(&json!({ "type": "text", "text": text })));
            self.set("content", &parts);
        } else {
            return false;
        }
        true
    }
}

pub(super) struct ChatRequest {
    /// Every member except `messages`.
    members: Object,
    pub(super) messages: Vec<Object>,
    own_tools: Vec<Raw>,
    own_names: BTreeSet<String>,
}

impl ChatRequest {
    pub(super) fn parse(body: &[u8]) -> Result<Self, Failure> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let mut members: Object = serde_json::from_slice(body)
            .map_err(|error| Failure::invalid(format!("the body is not a JSON object: {error}")))?;
        let messages = members.get::<Vec<Object>>("messages").filter(|messages| !messages.is_empty());
        let messages = messages
            .ok_or_else(|| Failure::invalid("`messages` must be an array of objects, with at least one"))?;
        members.0.remove("messages");
        if members.has("stream") && members.get::<bool>("stream").is_none() {
            return Err(Failure::invalid("`stream` must be true or false"));
        }
        let own_tools = match members.get::<Vec<Raw>>("tools") {
            None if members.has("tools") => return Err(Failure::invalid("`tools` must be an array")),
            tools => tools.unwrap_or_default(),
        };
        let name = |tool: &Raw| {
            let tool: Object = serde_json::from_str(tool.get()).ok()?;
            tool.get::<Object>("function").or_else(|| tool.get("custom"))?.get("name")
        };
        Ok(Self { own_names: own_tools.iter().filter_map(name).collect(), own_tools, members, messages })
    }

    pub(super) fn is_stream(&self) -> bool {
        self.members.get("stream") == Some(true)
    }

    pub(super) fn wants_json(&self) -> bool {
        let kind =
            self.members.get::<Object>("response_format").and_then(|format| format.get::<String>("type"));
        kind.is_some_and(|kind| kind != "text")
    }

    pub(super) fn wants_usage(&self) -> bool {
        self.members.get::<Object>("stream_options").and_then(|options| options.get("include_usage"))
            == Some(true)
    }

    /// The end user that the client names.
    pub(super) fn end_user(&self) -> String {
        ["user", "safety_identifier"]
            .into_iter()
            .filter_map(|key| self.members.0.get(key))
            .map(|name| name.get())
            .collect()
    }

    /// Whether our tools can be added. They cannot if the client has fixed the tool choice, uses the older
    /// `functions`, wants several answers, or has so many tools that ours would exceed the limit.
    pub(super) fn admits_tools(&self) -> bool {
        let is_open = !self.members.has("tool_choice")
            || matches!(self.members.get::<String>("tool_choice").as_deref(), Some("auto" | "required"));
        is_open
            && !(MAX_TOOLS - 1..=MAX_TOOLS).contains(&self.own_tools.len())
            && !self.members.has("functions")
            && self.members.get::<f64>("n").is_none_or(|answers| answers <= 1.0)
    }

    /// Whether the gateway handles this tool. If the client declares a tool of the same name, the client's wins.
    pub(super) fn is_gateway_tool(&self, tool: &str) -> bool {
        Operation::named(tool).is_some() && !self.own_names.contains(tool)
    }

    /// Appends to the first system or developer message, or else inserts a new system message.
    pub(super) fn add_instructions(&mut self, text: &str) {
        let first = self
            .messages
            .iter_mut()
            .find(|message| message.is_from("system") || message.is_from("developer"));
        if !first.is_some_and(|first| first.append(text)) {
            let mut message = Object::default();
            message.set("role", &"system");
            message.set("content", &text);
            self.messages.insert(0, message);
        }
    }

    pub(super) fn declare_tools(&mut self) {
        static TOOLS: std::sync::LazyLock<Vec<(String, Raw)>> = std::sync::LazyLock::new(|| {
            let needed = |tool: &Tool| {
                matches!(Operation::named(&tool.name), Some(Operation::ReadResource | Operation::RunScript))
            };
            Tool::all()
                .into_iter()
                .filter(needed)
                .filter_map(|tool| Some((tool.name.clone(), to_raw_value(&tool.for_openai()).ok()?)))
                .collect()
        });
        let ours = TOOLS.iter().filter(|(name, _)| self.is_gateway_tool(name)).map(|(_, tool)| tool);
        let all: Vec<_> = self.own_tools.iter().chain(ours).collect();
        self.members.set("tools", &all);
    }

    /// Keeps the model from calling our tools again. If the client has no tools, ours stay declared, since some
    /// servers require that for calls in the history.
    pub(super) fn withdraw_tools(&mut self) {
        if self.own_tools.is_empty() {
            self.members.set("tool_choice", &"none")
        } else {
            self.members.set("tools", &self.own_tools)
        }
        self.add_instructions("No further skillbridge tool can be called for this request. Give your final answer with what you have.");
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::with_capacity(16 << 10);
        let mut write = || {
            serde_json::to_writer(&mut bytes, &self.members)?;
            bytes.pop();
            bytes.extend(if self.members.0.is_empty() { &b"\"messages\":"[..] } else { b",\"messages\":" });
            serde_json::to_writer(&mut bytes, &self.messages)
        };
        write().map_err(|_| Failure::bug())?;
        bytes.push(b'}');
        Ok(bytes)
    }
}
