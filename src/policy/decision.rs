use std::fmt;

use serde::Serialize;

use super::Origin;
use crate::base::problem::Problem;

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
}

impl Action {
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
    /// The line that decided: the setting that the policy tests, or else the policy itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// For a denial, the smallest change that would allow the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// The codes of the built-in checks that passed before the decision fell, in order.
    #[serde(skip)]
    pub(crate) passed: Vec<&'static str>,
}

impl Decision {
    /// Refuses what is no file of the snapshot. Cedar is not asked, as no policy could allow it.
    pub(crate) fn uncontained(action: Action, target: &str, problem: Problem) -> Self {
        Self {
            allowed: false,
            action,
            target: crate::base::words::excerpt(target),
            code: problem.code.into(),
            reason: problem.message,
            policy: "containment".into(),
            origin: None,
            remedy: Some(problem.remedy),
            passed: Vec::new(),
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.allowed { "allowed" } else { "denied" };
        write!(f, "Policy {verdict} {}: {}", self.action.name(), self.reason)
    }
}
