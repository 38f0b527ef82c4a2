//! A request of Messages or Responses, and what the proxy adds to it.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use skillbridge_base::json;
use skillbridge_runtime::Operation;

use super::format::Format;
use super::history::{Entry, History};
use crate::proxy::failure::Failure;
use crate::proxy::gateway_tools;
use crate::proxy::json::{Object, Raw};
use crate::proxy::rounds::LAST_ROUND;

pub(super) struct Request<F> {
    /// Every member except the history.
    pub(super) members: Object,
    pub(super) history: Vec<Entry>,
    own_names: BTreeSet<String>,
    has_own_tools: bool,
    format: PhantomData<F>,
}

impl<F: Format> Request<F> {
    /// The history comes apart, since it has to be rebuilt.
    pub(super) fn parse(body: &[u8]) -> Result<(Self, History), Failure> {
        let mut members = Object::of_request(body)?;
        let history = History::take::<F>(&mut members)?;
        let declared = members.get::<Vec<Object>>("tools").unwrap_or_default();
        // Codex declares its tools in an item of the history.
        let in_items = || history.values.iter().flat_map(|item| json::items(item, "/tools"));
        let names = declared.iter().filter_map(|tool| tool.get("name"));
        let own_names = names.chain(in_items().map(|tool| json::text(tool, "/name").into())).collect();
        let has_own_tools = !declared.is_empty() || in_items().next().is_some();
        Ok((Self { members, history: Vec::new(), own_names, has_own_tools, format: PhantomData }, history))
    }

    /// What tells one caller's conversations apart, besides their history. Claude Code begins the system prompt with
    /// an attribution that changes with each request.
    pub(super) fn setting(&self) -> String {
        let system = json!({ "content": self.members.get::<Value>(F::SYSTEM) });
        let texts = json::items(&system, "/content").iter().map(|block| json::text(block, "/text"));
        let texts =
            texts.filter(|text| !text.starts_with("x-anthropic-")).chain([json::text(&system, "/content")]);
        let user =
            self.members.get::<Object>("metadata").and_then(|metadata| metadata.get::<String>("user_id"));
        let names = [
            "user", "safety_identifier", "previous_response_id", "conversation", "prompt", "prompt_cache_key",
        ];
        json!([texts.collect::<String>(), user, names.map(|key| self.members.0.get(key))]).to_string()
    }

    /// Whether the gateway handles this part. If the client declares a tool of the same name, the client's wins.
    pub(super) fn is_gateway_call(&self, part: &Value) -> bool {
        F::call_of(part)
            .is_some_and(|call| Operation::named(call.name).is_some() && !self.own_names.contains(call.name))
    }

    pub(super) fn declare_tools(&mut self) {
        let mut tools = self.members.get::<Vec<Raw>>("tools").unwrap_or_default();
        let ours = gateway_tools().iter().filter(|tool| !self.own_names.contains(&tool.name));
        tools.extend(ours.filter_map(|tool| to_raw_value(&F::declare(tool)).ok()));
        self.members.set("tools", &tools);
    }

    /// Keeps the model from calling our tools again, and returns the message that tells it so. The tools stay
    /// declared, since a change to them would void the cache and the signatures.
    pub(super) fn withdraw_tools(&mut self) -> Value {
        if !self.has_own_tools {
            self.members.set("tool_choice", &F::no_tool_choice());
        }
        json!({ "role": "user", "content": [{ "type": F::TEXT, "text": LAST_ROUND }] })
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>, Failure> {
        self.members.to_bytes_with(F::HISTORY, &self.history)
    }
}
