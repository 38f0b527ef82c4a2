//! What a worker asks permission for.

use skillbridge_base::sandbox::Tier;
use skillbridge_base::words::excerpt;

use crate::authorize::Query;
use crate::explain::DenialText;
use crate::facts::{self, Actor, RequestContext};
use crate::plan::require;
use crate::{Action, Decision, PolicyEngine, Ruling};

/// Two tools of our own, each with a switch of the same name in an entry.
pub(super) const BYPASS: &str = "bypass";
pub(super) const SKILLS: &str = "skills";

/// A worker's request to use a tool. The worker itself describes it and may lie, so only the sandbox is a
/// boundary.
#[derive(Default)]
pub struct ToolUse {
    /// One of ACP's kinds of tool.
    pub kind: String,
    pub title: String,
    pub command: Vec<String>,
}

impl PolicyEngine {
    /// `beyond` is the denial of a path or a host that the request names, if there is one.
    pub fn use_tool(
        &self,
        worker: &str,
        tier: Tier,
        tool: &ToolUse,
        beyond: Option<&Decision>,
    ) -> Ruling<()> {
        Ruling::of(|decisions| require(self.ask_about_tool(worker, tier, tool, beyond), decisions))
    }

    /// Whether an entry switches this key on, and Cedar agrees. The run goes on in either case.
    pub(super) fn switches_on(
        &self,
        worker: &str,
        tier: Tier,
        key: &str,
        decisions: &mut Vec<Decision>,
    ) -> bool {
        let tool = ToolUse { kind: key.into(), ..ToolUse::default() };
        let decision =
            self.is_switched_on(worker, key).then(|| self.ask_about_tool(worker, tier, &tool, None));
        decisions.extend(decision.clone());
        decision.is_some_and(|decision| decision.allowed)
    }

    /// An explicit false wins, even that of a layer which is not approved.
    fn is_switched_on(&self, worker: &str, key: &str) -> bool {
        let says = |entry: &super::WorkerEntry, value| {
            entry.switches().any(|(own, set)| own == key && set.value == value)
        };
        self.worker_entries(worker).any(|(entry, _)| says(entry, true))
            && !self.all_worker_entries(worker).any(|entry| says(entry, false))
    }

    fn ask_about_tool(
        &self,
        worker: &str,
        tier: Tier,
        tool: &ToolUse,
        beyond: Option<&Decision>,
    ) -> Decision {
        let kind = tool.kind.as_str();
        // Switching modes counts as `bypass`, since the new mode may be one that skips permission requests.
        let switch = match kind {
            BYPASS | "switch_mode" => Some(BYPASS),
            SKILLS => Some(SKILLS),
            _ => None,
        };
        let mut lists = self.all_worker_entries(worker).filter_map(|entry| entry.tools.as_ref());
        let list = lists.find(|list| switch.is_none() && !list.value.contains(kind));
        let unlisted = [
            ("workers.tools", list.is_some() || switch.is_some_and(|key| !self.is_switched_on(worker, key))),
            ("grants", beyond.is_some()),
        ];
        let explain = |policy: &str| match (policy, beyond, switch) {
            ("worker-reach", Some(Decision { reason, remedy, origin, .. }), _) => Some(DenialText {
                reason: reason.clone(),
                remedy: remedy.clone().unwrap_or_default(),
                origin: origin.clone(),
            }),
            ("worker-tools", _, Some(key)) => Some(DenialText {
                reason: format!("`workers.{worker}.{key}` is not true"),
                remedy: format!("set `{key}: true` there"),
                origin: None,
            }),
            ("worker-tools", ..) => Some(DenialText {
                reason: format!("`workers.{worker}.tools` does not list `{}`", excerpt(kind)),
                remedy: "add it there".into(),
                origin: list.map(|list| list.origin.clone()),
            }),
            _ => None,
        };
        self.decide(&Query {
            action: Action::UseTool,
            target: kind,
            actor: &Actor::worker(worker),
            entities: &|worker| Ok(vec![worker, facts::tool(tool)?]),
            request_context: RequestContext {
                tier: Some(tier),
                args: &tool.command,
                granted: self.has_worker(worker),
                unlisted_in: unlisted.into_iter().filter_map(|(key, holds)| holds.then_some(key)).collect(),
                ..RequestContext::default()
            },
            checks: Vec::new(),
            explain: &explain,
        })
    }
}
