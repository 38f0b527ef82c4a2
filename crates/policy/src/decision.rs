use std::fmt;

use serde::Serialize;
use skillbridge_base::problem::Problem;

use super::Origin;
use super::cedar::CedarPolicy;
use super::rank::LayerRank;

/// What the gate is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// A caller takes a skill's instructions, as it does by reading `SKILL.md`.
    Activate,
    /// A caller reads a file of a skill.
    ReadResource,
    /// A caller runs a script of a skill.
    RunScript,
    /// A caller runs a command that belongs to no skill.
    RunCommand,
    /// A script connects to a host.
    Connect,
    /// A script may read a path on this machine.
    ReadPath,
    /// A script may write a path on this machine.
    WritePath,
    /// A script is given a variable of the gateway's environment.
    UseEnv,
    /// A caller puts a skill into a store, or replaces one there.
    Install,
    /// A caller removes a skill from a store.
    Uninstall,
    /// A caller starts an agent program.
    Dispatch,
    /// A worker asks permission to use a tool.
    UseTool,
    /// A script serves this machine's other programs on a port of its loopback.
    Listen,
    /// A script sends an HTTP request to a host that has rules or a bound secret.
    HttpRequest,
}

impl Action {
    #[doc(hidden)]
    pub const ALL: [Self; 14] = [
        Self::Activate,
        Self::ReadResource,
        Self::RunScript,
        Self::RunCommand,
        Self::Connect,
        Self::ReadPath,
        Self::WritePath,
        Self::UseEnv,
        Self::Install,
        Self::Uninstall,
        Self::Dispatch,
        Self::UseTool,
        Self::Listen,
        Self::HttpRequest,
    ];

    /// Reads an action's name. `read` and `run`, the names of the commands, are accepted too.
    #[doc(hidden)]
    pub fn parse(text: &str) -> Result<Self, String> {
        let name = match text.trim() {
            "read" => "read_resource".into(),
            "run" => "run_script".into(),
            name => name.to_ascii_lowercase().replace('-', "_"),
        };
        let found = Self::ALL.into_iter().find(|action| action.name() == name);
        found.ok_or_else(|| format!("one of {}", Self::ALL.map(Self::name).join(", ")))
    }

    /// Its name in Cedar and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Activate => "activate",
            Self::ReadResource => "read_resource",
            Self::RunScript => "run_script",
            Self::RunCommand => "run_command",
            Self::Connect => "connect",
            Self::ReadPath => "read_path",
            Self::WritePath => "write_path",
            Self::UseEnv => "use_env",
            Self::Install => "install",
            Self::Uninstall => "uninstall",
            Self::Dispatch => "dispatch",
            Self::UseTool => "use_tool",
            Self::Listen => "listen",
            Self::HttpRequest => "http_request",
        }
    }
}

/// The gate's answer, with its reasons.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// Whether the action may go ahead.
    pub allowed: bool,
    /// What was asked.
    pub action: Action,
    /// The file, path or variable that it was asked about.
    pub target: String,
    /// A stable name for the reason, such as `trust.too_low`.
    pub code: String,
    /// The reason in words.
    pub reason: String,
    /// The id of the deciding policy.
    pub policy: String,
    /// Every Cedar policy that determined the answer: the `permit`s that allow, or the `forbid`s that deny.
    pub policies: Vec<DecidingPolicy>,
    /// The line that decided: the setting that the policy tests, or else the policy itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// For a denial, the smallest change that would allow the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// For a denied run, what else would deny it once this reason is gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Obstacle>,
    /// The codes of the built-in checks that passed before the deciding one, in order.
    #[serde(skip)]
    #[doc(hidden)]
    pub passed: Vec<&'static str>,
    /// What a candidate policy would have decided, if that differs. It is for the audit log alone.
    #[serde(skip)]
    #[doc(hidden)]
    pub shadow: Option<Box<Decision>>,
    #[serde(skip)]
    pub(crate) basis: Basis,
}

/// A further reason for a denial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Obstacle {
    /// A stable name for the reason.
    pub code: String,
    /// The reason in words.
    pub reason: String,
    /// The smallest change that would remove it.
    pub remedy: String,
}

/// A Cedar policy that had a part in a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DecidingPolicy {
    /// Its `@id`, or else its file's name and its line.
    pub id: String,
    /// Where it is written.
    pub origin: Origin,
}

impl DecidingPolicy {
    pub(crate) fn of(written: &CedarPolicy) -> Self {
        Self { id: written.name.clone(), origin: written.origin.clone() }
    }
}

/// Why Cedar answered as it did. A decision's code cannot tell this, since any policy may choose its `@code`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// Allowed. It lists the layers whose own `permit`s allow the action.
    Permit(Vec<LayerRank>),
    Forbid,
    NoPermit,
    /// Denied because a ceiling binds every layer that grants the resource, or that could grant it.
    Ceiling {
        is_given: bool,
    },
    Error,
}

impl Decision {
    /// Whether a ceiling denies what a lower layer gives.
    pub(crate) fn is_cancelled(&self) -> bool {
        matches!(self.basis, Basis::Ceiling { .. })
    }

    /// Whether a `forbid` or an error denies the action, and not merely the lack of a grant.
    #[doc(hidden)]
    pub fn is_forbidden(&self) -> bool {
        matches!(self.basis, Basis::Forbid | Basis::Error)
    }

    /// A denial that no single Cedar policy made. `policy` names what did.
    #[doc(hidden)]
    pub fn denial(action: Action, target: &str, policy: &str, problem: Problem) -> Self {
        Self {
            allowed: false,
            action,
            target: target.into(),
            code: problem.code.into(),
            reason: problem.message,
            policy: policy.into(),
            policies: Vec::new(),
            origin: problem.location.map(Origin::File),
            remedy: Some(problem.remedy),
            also: Vec::new(),
            passed: Vec::new(),
            shadow: None,
            basis: Basis::Error,
        }
    }

    /// Denies a path that is not a file of the snapshot. Cedar is not asked, since no policy could allow it.
    #[doc(hidden)]
    pub fn uncontained(action: Action, target: &str, problem: Problem) -> Self {
        Self::denial(action, target, "containment", problem.with_location(None))
    }

    /// Allows something that the sandbox gives every script, so that no policy is asked.
    #[doc(hidden)]
    pub fn by_default(action: Action, target: String, reason: &str) -> Self {
        let denial = Self::denial(action, "", "sandbox", Problem::new("grant.default", reason, ""));
        Self { allowed: true, target, remedy: None, basis: Basis::Permit(Vec::new()), ..denial }
    }

    /// Adds the reasons of another denial of the same action.
    pub(crate) fn join(&mut self, Self { code, reason, remedy, also, .. }: Self) {
        for obstacle in
            [Obstacle { code, reason, remedy: remedy.unwrap_or_default() }].into_iter().chain(also)
        {
            if obstacle.reason != self.reason && self.also.iter().all(|known| known.reason != obstacle.reason)
            {
                self.also.push(obstacle);
            }
        }
    }

    /// The same answer, given for another action and target.
    #[doc(hidden)]
    pub fn about(self, action: Action, target: String) -> Self {
        Self { action, target, ..self }
    }

    /// Whether this built-in policy is all that stands in the way.
    pub(crate) fn is_denied_only_by(&self, id: &str) -> bool {
        let is_it = |policy: &DecidingPolicy| policy.id == id && matches!(policy.origin, Origin::BuiltIn(_));
        self.basis == Basis::Forbid && self.policies.iter().all(is_it)
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.allowed { "allowed" } else { "denied" };
        write!(f, "Policy {verdict} {}: {}", self.action.name(), self.reason)
    }
}
