//! The trace of one request.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use skillbridge_policy::{Action, Decision};
use uuid::Uuid;

/// What happened in one request, and in no other.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Trace {
    /// `run_` and a UUID.
    pub run_id: String,
    #[serde(flatten)]
    #[doc(hidden)]
    pub routing: Routing,
    /// The name of the skill that the request last used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected_skill: Option<String>,
    #[doc(hidden)]
    pub context: Tokens,
    /// Each read that was asked for.
    pub tools: Vec<Attempt>,
    /// Each run that was asked for.
    pub scripts: Vec<Attempt>,
    /// Everything, in order.
    pub events: Vec<Event>,
}

/// The parts of the record's format that tell how a skill was chosen. A request that names its
/// skill leaves them empty.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Routing {
    pub user_message: String,
    pub candidates: Stage,
    pub retrieved: Stage,
    pub(crate) policy_filtered: Stage,
    pub(crate) reranked: Stage,
}

/// The stages mostly hold the same skills, and so share them. Their secrets are already redacted.
#[derive(Clone, Debug, Default)]
pub struct Stage(pub Vec<Arc<Ranked>>);

impl Serialize for Stage {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|ranked| &**ranked))
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ranked {
    pub skill_id: String,
    pub name: String,
    pub score: f64,
    pub reason: String,
}

/// The kind of event for a skill that matched a message, and that policy withheld.
pub const WITHHELD: &str = "skill_withheld";
/// The kind of event for a message that was routed without the embeddings endpoint, since that failed.
pub const WORDS_ALONE: &str = "embedding_failed";

/// Characters divided by four, rounded up.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    pub catalog_tokens: usize,
    pub skill_tokens: usize,
    resource_tokens: usize,
}

/// A read or a run, and the gate's answer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Attempt {
    /// `readResource` for a read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'static str>,
    /// The file, relative to its skill.
    pub path: String,
    /// Whether the gate allowed it.
    pub allowed: bool,
    /// The reason for the decision.
    pub reason: String,
    /// The decision's stable code.
    pub code: String,
}

/// One step of a request.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// What kind of step, such as `policy_audit`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// The step in words.
    pub message: String,
    #[serde(serialize_with = "in_milliseconds")]
    timestamp: Timestamp,
    metadata: Details,
}

impl Event {
    /// When, in ISO 8601 and UTC.
    pub fn timestamp(&self) -> String {
        format!("{:.3}", self.timestamp)
    }

    /// One of its details, which depend on the kind.
    pub fn metadata(&self, key: &str) -> Option<&Value> {
        self.metadata.0.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }
}

fn in_milliseconds<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}

/// An object's members. What every request records is given as an array, which is much cheaper than a map.
#[derive(Clone, Debug)]
pub struct Details(Vec<(Cow<'static, str>, Value)>);

impl From<Value> for Details {
    fn from(object: Value) -> Self {
        let Value::Object(members) = object else { return Self(Vec::new()) };
        Self(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

impl<const N: usize> From<[(&'static str, Value); N]> for Details {
    fn from(members: [(&'static str, Value); N]) -> Self {
        Self(members.map(|(key, value)| (key.into(), value)).into())
    }
}

impl Serialize for Details {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl Trace {
    #[doc(hidden)]
    pub fn new() -> Self {
        Self::with_id(Uuid::new_v4())
    }

    #[doc(hidden)]
    pub fn id(&self) -> &str {
        self.run_id.trim_start_matches("run_")
    }

    pub(crate) fn with_id(id: Uuid) -> Self {
        Self {
            run_id: format!("run_{id}"),
            routing: Routing::default(),
            selected_skill: None,
            context: Tokens::default(),
            tools: Vec::new(),
            scripts: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Null details are left out, apart from a killed script's exit code.
    #[doc(hidden)]
    pub fn event(&mut self, kind: &'static str, message: impl Into<String>, details: impl Into<Details>) {
        let mut metadata = details.into();
        metadata.0.retain(|(key, value)| !value.is_null() || key == "exitCode");
        self.events.push(Event { kind, message: message.into(), timestamp: Timestamp::now(), metadata });
    }

    /// One event for each check that passed, and one for the decision.
    #[doc(hidden)]
    pub fn decision(&mut self, skill: Option<&str>, decision: &Decision) {
        let target = match decision.action {
            Action::Activate | Action::ReadResource => "resourcePath",
            Action::RunScript => "scriptPath",
            _ => "target",
        };
        let action = decision.action.name();
        let details = |allowed: bool, code: &str, settled: Option<&Decision>| {
            let origin = settled.and_then(|decision| decision.origin.as_ref());
            [
                ("action", action.into()),
                ("allowed", allowed.into()),
                ("skillName", skill.into()),
                ("code", code.into()),
                (target, decision.target.as_str().into()),
                ("policy", settled.map(|decision| decision.policy.as_str()).into()),
                ("origin", json!(origin)),
                ("remedy", settled.and_then(|decision| decision.remedy.as_deref()).into()),
            ]
        };
        for code in &decision.passed {
            self.event(
                "policy_audit",
                format!("{action} of {}: {code}", decision.target),
                details(true, code, None),
            );
        }
        self.event(
            "policy_audit",
            decision.to_string(),
            details(decision.allowed, &decision.code, Some(decision)),
        );
    }

    /// Sums up a read or a run by the decision that settled it.
    #[doc(hidden)]
    pub fn attempt(&mut self, action: Action, path: &str, decision: &Decision) {
        let (name, list) = if matches!(action, Action::RunScript | Action::RunCommand | Action::Dispatch) {
            (None, &mut self.scripts)
        } else {
            (Some("readResource"), &mut self.tools)
        };
        list.push(Attempt {
            name,
            path: path.into(),
            allowed: decision.allowed,
            reason: decision.reason.clone(),
            code: decision.code.clone(),
        });
    }

    /// Rewrites every text that a script could have chosen a part of.
    #[doc(hidden)]
    pub fn redact(&mut self, redact: &dyn Fn(&mut String)) {
        fn within(value: &mut Value, redact: &dyn Fn(&mut String)) {
            match value {
                Value::String(text) => redact(text),
                Value::Array(items) => items.iter_mut().for_each(|item| within(item, redact)),
                Value::Object(members) => members.values_mut().for_each(|member| within(member, redact)),
                _ => {}
            }
        }
        for event in &mut self.events {
            redact(&mut event.message);
            event.metadata.0.iter_mut().for_each(|(_, value)| within(value, redact));
        }
        redact(&mut self.routing.user_message);
        for attempt in self.scripts.iter_mut().chain(&mut self.tools) {
            [&mut attempt.path, &mut attempt.reason].into_iter().for_each(redact);
        }
    }

    /// Removes the events about withheld skills, which a model must not learn of.
    pub(crate) fn forget_withheld(&mut self) {
        self.events.retain(|event| event.kind != WITHHELD);
        self.routing.retrieved.clone_from(&self.routing.policy_filtered);
    }

    pub(crate) fn count_resource(&mut self, text: &str) {
        self.context.resource_tokens += text.chars().count().div_ceil(4);
    }
}
