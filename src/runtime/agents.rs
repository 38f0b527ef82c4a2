//! Starts an agent program under the gate, and gives it a skill to work with.

use std::path::Path;

use super::run::{Running, Start};
use super::step::Step;
use skillbridge_sandbox::Tier;

use super::{Assignment, Error, Request, RunOptions, RunResult, Runtime, Streams, stage};
use crate::audit::Record;
use crate::base::digest::Digest;
use crate::policy::{Action, Decision, Errand, Handover, Launch};

impl Request {
    /// `command` begins with the program. `options` must have a workshop or an assignment.
    pub(crate) fn dispatch(
        &mut self,
        worker: &str,
        command: Vec<String>,
        options: RunOptions,
        streams: Streams,
    ) -> Result<RunResult, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let requested = options.assignment.iter().flat_map(|assignment| &assignment.bypassing_env.requested);
        self.supplied.0 = requested.map(|(name, value)| (name.clone(), value.clone())).collect();
        let step = Step::begin(self, &config, &current, None, Action::Dispatch, worker)?;
        Running { step }.run(Start::Worker(worker), options.args(command), Some(streams))
    }

    /// Decides on a further task for a worker that runs already. It gives the digest of the policy that allows it.
    pub(crate) fn dispatch_again(&mut self, worker: &str, assignment: &Assignment) -> Result<Digest, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let mut step = Step::begin(self, &config, &current, None, Action::Dispatch, worker)?;
        let (tier, details) = (config.tiers.native(&config.sandbox), step.recorder.assignment(assignment));
        let result =
            step.admit_worker(worker, assignment.errand.clone(), tier, details).map(|()| step.gate.digest());
        step.end(result)
    }

    /// Another request of the same caller, for work that outlasts this one.
    pub(crate) fn sibling(&self) -> Self {
        let request = Self::new(self.runtime.clone(), self.caller.clone(), crate::audit::Trace::new());
        Self { bearer: self.bearer.clone(), ..request }
    }

    pub(crate) fn caller_name(&self) -> &str {
        &self.caller.name
    }

    /// Fills the new folder `to` with the files that `wanted` picks and the gate lets an agent
    /// program have. It gives the denial of each script that is not among them.
    #[expect(clippy::disallowed_methods, reason = "permit: it redeems the handover's")]
    pub(crate) fn hand_over(
        &mut self,
        skill: &str,
        to: &Path,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Decision>, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let mut step = Step::begin(self, &config, &current, Some(skill), Action::Activate, "SKILL.md")?;
        let mut copy = || {
            let (subject, tier) = (step.subject()?, config.tiers.native(&config.sandbox));
            let ruling = step.gate.hand_over(&step.caller, &subject, tier).map_err(Error::Skill)?;
            let snapshot = &subject.inspection.snapshot;
            let permit = step.admit(ruling, Record::new())?;
            let Handover { files, withheld } = permit.redeem(Some(snapshot)).map_err(Error::Skill)?;
            let files: Vec<_> = files.iter().filter(|file| wanted(file.path.as_str())).collect();
            stage::copy(snapshot, &files, to).map(|()| withheld)
        };
        let result = copy();
        step.end(result)
    }
}

impl Step<'_> {
    /// Takes the decisions of a launch, and starts nothing.
    pub(super) fn admit_worker(
        &mut self,
        name: &str,
        errand: Option<Errand>,
        tier: Tier,
        details: Record,
    ) -> Result<(), Error> {
        let (worker, grants) = self.gate.resolve_worker(name, errand, self.logs()).map_err(Error::Usage)?;
        let launch = Launch { args: Vec::new(), timeout: None, tier, grants, is_observed: false };
        self.admit(self.gate.dispatch(&self.caller, worker, launch), details).map(drop)
    }
}

impl Runtime {
    pub(crate) fn workspaces_of(&self, worker: &str) -> Vec<std::path::PathBuf> {
        self.state().stack.gate_for_commands().workspaces_of(worker)
    }

    /// Only a guess at what the gate will say.
    pub(crate) fn is_workspace_of(&self, worker: &str, folder: &Path) -> bool {
        self.policy_of_workers();
        self.workspaces_of(worker).iter().any(|top| folder.starts_with(crate::base::files::real(top)))
    }

    /// As it is on disk now. `None` if it cannot be loaded.
    pub(crate) fn policy_of_workers(&self) -> Option<Digest> {
        self.health().ok().map(|()| self.state().stack.gate_for_commands().digest())
    }

    /// Whether an approved layer has an entry for it.
    pub(crate) fn has_worker(&self, name: &str) -> bool {
        self.state().stack.gate_for_commands().has_worker(name)
    }
}
