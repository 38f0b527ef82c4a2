//! Starts an agent program under the gate, and gives it a skill to work with.

use std::path::Path;

use super::run::{Running, Start};
use super::step::Step;
use super::{Error, Request, RunOptions, RunResult, Runtime, Streams, stage};
use crate::audit::Record;
use crate::policy::{Action, Decision, Handover};

impl Request {
    /// `command` begins with the program. `options` must have a workshop and a timeout.
    pub(crate) fn dispatch(
        &mut self,
        worker: &str,
        command: Vec<String>,
        options: RunOptions,
        streams: Streams,
    ) -> Result<RunResult, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let step = Step::begin(self, &config, &current, None, Action::Dispatch, worker)?;
        Running { step }.run(Start::Worker(worker), options.args(command), Some(streams))
    }

    /// Fills the new folder `to` with the files that `wanted` picks and the gate lets an agent
    /// program have. It gives the denial of each script that is not among them.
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

impl Runtime {
    /// Whether an approved layer has an entry for it.
    pub(crate) fn has_worker(&self, name: &str) -> bool {
        self.state().stack.gate_for_commands().has_worker(name)
    }
}
