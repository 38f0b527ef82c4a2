//! Asks the gate about a skill that is to enter a store or to leave it, and runs what installs its dependencies.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::reload::Current;
use super::step::Step;
use super::{Error, Request, RunOptions, RunResult, Runtime, RuntimeBuilder, SkillInfo, Workshop};
use crate::audit::Record;
use crate::ledger::Provenance;
use crate::policy::{Action, Decision, Flags, Permit, Placement};
use crate::scan::Inspection;
use crate::skill::{Entry, Folder, Root};

/// A scanned skill, and the place in a store that it is judged for.
pub(crate) struct Applicant {
    pub(crate) entry: Entry,
    pub(crate) inspection: Arc<Inspection>,
    pub(crate) provenance: Provenance,
    pub(crate) store: Root,
    pub(crate) name: String,
}

const WORKSHOP_TIMEOUT: Duration = Duration::from_secs(300);

impl Request {
    pub(crate) fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The skill as it would be listed, and what the gate would say to installing it. Nothing is recorded.
    pub(crate) fn foresee_install(&self, applicant: &Applicant) -> Result<(SkillInfo, Decision), Error> {
        let Current { state, .. } = self.supposing(applicant)?;
        let (subject, gate) = state.only()?;
        let ruling = gate.place(Action::Install, &gate.enrol(&self.caller), &subject);
        let decision = ruling.outcome.err().map(|denial| *denial).or(ruling.taken.into_iter().next());
        Ok((
            SkillInfo::of(&subject),
            decision.ok_or_else(|| Error::usage("the gate gave no answer", "report this as a bug"))?,
        ))
    }

    /// The permit, once its decision is on record, and what puts the outcome there.
    pub(crate) fn admit(
        &mut self,
        action: Action,
        applicant: &Applicant,
    ) -> Result<(Permit<Placement>, Outcome), Error> {
        let (config, current) = (self.runtime.config.clone(), self.supposing(applicant)?);
        let alias = &current.state.only()?.0.skill.ids.alias;
        let target = applicant.provenance.source.as_ref().unwrap_or(&applicant.name);
        let mut step = Step::begin(self, &config, &current, Some(alias), action, target)?;
        let permit = step.admit(step.gate.place(action, &step.caller, &step.subject()?), Record::new());
        let outcome = Outcome(
            step.recorder.clone(),
            if action == Action::Install { "installed" } else { "uninstalled" },
        );
        step.end(permit).map(|permit| (permit, outcome))
    }

    fn supposing(
        &self,
        Applicant { entry, inspection, provenance, store, name }: &Applicant,
    ) -> Result<Current, Error> {
        let folder = Folder {
            canonical: store.canonical.join(name),
            path: store.path.join(name),
            other_paths: Vec::new(),
            relative: name.into(),
            roots: vec![0],
            file_name: entry.folder.file_name.clone(),
        };
        let known = (inspection.clone(), provenance.clone());
        let state = self.runtime.current().usable()?.supposing(
            &self.runtime.config,
            store.clone(),
            entry.moved_to(folder),
            known,
        )?;
        Ok(Current { state: state.into(), fault: None })
    }

    /// Acts on the skills of one folder as they are now, as the same caller and in the same trace.
    pub(crate) fn over<T>(
        &mut self,
        root: &Path,
        act: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with(|config| config.roots = Vec::from_iter(root.is_dir().then(|| root.into())), act)
    }

    /// A command that fills a folder of the gateway's own. Of the operator's flags it gets none.
    pub(crate) fn run_in(
        &mut self,
        workshop: Workshop,
        hosts: &[String],
        program: &str,
        options: RunOptions,
    ) -> Result<RunResult, Error> {
        let change = |config: &mut RuntimeBuilder| {
            let flags = Flags { hosts: hosts.into(), timeout: Some(WORKSHOP_TIMEOUT), ..Flags::default() };
            (config.roots, config.sources.flags, config.sources.case) = (Vec::new(), flags, None);
        };
        self.with(change, |request| request.run_command(None, program, options.workshop(workshop)))
    }

    fn with<T>(
        &mut self,
        change: impl FnOnce(&mut RuntimeBuilder),
        act: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut config = RuntimeBuilder::clone(&self.runtime.config);
        config.reload = None;
        change(&mut config);
        let other = Runtime { chosen: self.runtime.chosen.clone(), ..Runtime::new(config)? };
        let own = std::mem::replace(&mut self.runtime, other);
        let result = act(self);
        self.runtime = own;
        result
    }
}

pub(crate) struct Outcome(Arc<super::recorder::Recorder>, &'static str);

impl Outcome {
    /// It has happened, so there is nothing left to deny.
    pub(crate) fn record<T>(&self, result: &Result<T, Error>) {
        match result {
            Ok(_) => _ = self.0.outcome(self.1, || serde_json::json!({})),
            Err(error) => self.0.failed(error),
        }
    }
}
