//! What an allowed action may use. A plan is only data: the gate acts on it once it has recorded the decisions.

use std::path::PathBuf;
use std::sync::Arc;

use skillbridge_base::sandbox::{Access, Limits, Resolved, Tier};
use skillbridge_skill::File;

use crate::{Binding, Configuration, Confinement, Decision, TaskGrant};

/// The engine's answer to a whole action, which may take several decisions.
pub struct Ruling<T> {
    /// The decisions before the outcome, in order: each allow, and each grant that a ceiling cancelled.
    pub decisions: Vec<Decision>,
    /// What the action may use, or the decision that denies it.
    pub outcome: Result<T, Box<Decision>>,
}

impl<T> Ruling<T> {
    /// Collects the decisions that `decide` takes on its way to the outcome.
    pub(crate) fn of(decide: impl FnOnce(&mut Vec<Decision>) -> Result<T, Box<Decision>>) -> Self {
        let mut decisions = Vec::new();
        Self { outcome: decide(&mut decisions), decisions }
    }

    /// The denial, or else the first allow, which is about the action that was asked for.
    pub fn verdict(&self) -> Option<&Decision> {
        self.outcome.as_ref().err().map(|denial| &**denial).or(self.decisions.first())
    }
}

/// Keeps an allowing decision, and stops at a denying one.
pub(crate) fn require(decision: Decision, decisions: &mut Vec<Decision>) -> Result<(), Box<Decision>> {
    if !decision.allowed {
        return Err(decision.into());
    }
    decisions.push(decision);
    Ok(())
}

/// Serving one file to the caller.
#[derive(Debug)]
pub struct Read {
    pub file: File,
}

/// Giving an agent program, or a test, a copy of a skill's files.
#[derive(Debug)]
pub struct Handover {
    pub files: Vec<File>,
    /// The denial of each script that is left out.
    pub withheld: Vec<Decision>,
}

/// Putting a skill in this folder of a store, or removing it from there.
#[derive(Debug)]
pub struct Placement {
    pub folder: PathBuf,
    /// Whether the decision was on installing. A decision on uninstalling allows only the removal.
    pub is_install: bool,
}

/// Running one script or command once.
#[derive(Debug)]
pub struct RunPlan {
    pub script: Option<File>,
    pub args: Vec<String>,
    /// The files of its skill that the program may see.
    pub files: Vec<File>,
    /// Each folder comes before what lies in it.
    pub paths: Vec<PathRight>,
    /// The names of the environment variables that it gets.
    pub variables: Vec<String>,
    /// Those of them for which it gets a placeholder, whatever else grants them.
    pub bound_secrets: BoundSecrets,
    /// The ports of the host's loopback on which it may serve.
    pub ports: Vec<u16>,
    /// The user's configuration files that are copied into a worker's home.
    pub config: Vec<Configuration>,
    pub task_grant: Option<TaskGrant>,
    pub limits: Limits,
    pub tier: Tier,
    /// Decides on what comes up later, such as each connection.
    pub confinement: Arc<Confinement>,
}

/// Names of variables, each with where its value may go.
pub type BoundSecrets = std::collections::BTreeMap<String, Vec<Binding>>;

/// The access that a run has to one path.
#[derive(Debug)]
pub struct PathRight {
    pub path: Resolved,
    pub access: Access,
    /// The access for which a grant names this very path. It is `None` where the right only takes something away.
    pub named: Option<Access>,
    /// The `forbid` that keeps the run from having more, if there is one.
    pub limited_by: Option<Decision>,
}
