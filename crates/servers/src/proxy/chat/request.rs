//! A Chat Completions request.
use std::collections::BTreeSet;

use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use skillbridge_runtime::{Operation, Tool};

use crate::proxy::failure::Failure;
use crate::proxy::json::{Object, Raw};
use crate::proxy::rounds::LAST_ROUND;
use crate::proxy::{gateway_tools, has_room_for_tools};

impl Object {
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
    has_our_tools: bool,
}

impl ChatRequest {
    pub(super) fn parse(body: &[u8]) -> Result<Self, Failure> {
        let mut members = Object::of_request(body)?;
        let messages = members.get::<Vec<Object>>("messages").filter(|messages| !messages.is_empty());
        let messages = messages
            .ok_or_else(|| Failure::invalid("`messages` must be an array of objects, with at least one"))?;
        members.0.remove("messages");
        let own_tools = members.get::<Vec<Raw>>("tools").unwrap_or_default();
        let name = |tool: &Raw| {
            let tool: Object = serde_json::from_str(tool.get()).ok()?;
            tool.get::<Object>("function").or_else(|| tool.get("custom"))?.get("name")
        };
        Ok(Self {
            own_names: own_tools.iter().filter_map(name).collect(),
            own_tools,
            members,
            messages,
            has_our_tools: false,
        })
    }

    pub(super) fn is_stream(&self) -> bool {
        self.members.is_stream()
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
            && has_room_for_tools(self.own_tools.len())
            && !self.members.has("functions")
            && self.members.get::<f64>("n").is_none_or(|answers| answers <= 1.0)
    }

    /// Whether the gateway handles this tool. If the client declares a tool of the same name, the client's wins.
    pub(super) fn is_gateway_tool(&self, tool: &str) -> bool {
        self.has_our_tools && Operation::named(tool).is_some() && !self.own_names.contains(tool)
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
            let declare = |tool: &Tool| Some((tool.name.clone(), to_raw_value(&tool.for_openai()).ok()?));
            gateway_tools().iter().filter_map(declare).collect()
        });
        self.has_our_tools = true;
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
        self.add_instructions(LAST_ROUND);
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>, Failure> {
        self.members.to_bytes_with("messages", &self.messages)
    }
}
