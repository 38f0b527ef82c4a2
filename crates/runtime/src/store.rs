//! Asks the gate about a skill that is to enter a store or to leave it, and runs what installs its dependencies.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use skillbridge_gate::{Error, Permit, Recorder, WorkDirs};
use skillbridge_policy::{Action, Decision, Flags, Placement};
use skillbridge_scan::Inspection;
use skillbridge_skill::ledger::Provenance;
use skillbridge_skill::{Entry, Folder, Root};

use crate::config::Config;
use crate::listing::SkillInfo;
use crate::options::RunOptions;
use crate::reload::Current;
use crate::request::Request;
use crate::result::RunResult;
use crate::runtime::Runtime;
use crate::step::Step;

/// A scanned skill, and the place in a store that it is judged for.
pub struct StoreCandidate {
    pub entry: Entry,
    pub inspection: Arc<Inspection>,
    pub provenance: Provenance,
    pub store: Root,
    pub name: String,
}

const INSTALLER_TIMEOUT: Duration = Duration::from_secs(300);

impl Request {
    /// The skill as it would be listed, and what the gate would say to installing it. Nothing is recorded.
    #[doc(hidden)]
    pub fn explain_install(&self, store_candidate: &StoreCandidate) -> Result<(SkillInfo, Decision), Error> {
        let Current { state, .. } = self.with_candidate(store_candidate)?;
        let (subject, engine) = state.only()?;
        let ruling = engine.place(Action::Install, &engine.with_groups(&self.caller), &subject);
        let decision = ruling.verdict().cloned();
        Ok((
            SkillInfo::of(&subject),
            decision.ok_or_else(|| Error::usage("the gate gave no answer", "report this as a bug"))?,
        ))
    }

    /// Asks the gate about installing or uninstalling. Returns the permit, and a handle for recording the outcome.
    #[doc(hidden)]
    pub fn admit(
        &mut self,
        action: Action,
        store_candidate: &StoreCandidate,
    ) -> Result<(Permit<Placement>, Outcome), Error> {
        let (config, current) = (self.runtime.config.clone(), self.with_candidate(store_candidate)?);
        let alias = &current.state.only()?.0.skill.ids.alias;
        let target = store_candidate.provenance.source.as_ref().unwrap_or(&store_candidate.name);
        let mut step = Step::begin(self, &config, &current, Some(alias), action, target)?;
        let permit = step.ask(|gate| gate.place());
        let success = if action == Action::Install { "installed" } else { "uninstalled" };
        let outcome = Outcome { recorder: step.gate.recorder().clone(), success };
        step.end(permit).map(|permit| (permit, outcome))
    }

    fn with_candidate(
        &self,
        StoreCandidate { entry, inspection, provenance, store, name }: &StoreCandidate,
    ) -> Result<Current, Error> {
        let folder = Folder {
            canonical: store.canonical.join(name),
            path: store.path.join(name),
            other_paths: Vec::new(),
            relative: name.into(),
            roots: vec![0],
            file_name: entry.folder.file_name.clone(),
            is_one_file: false,
            plugin: None,
        };
        let known = (inspection.clone(), provenance.clone());
        let state = self.runtime.current().usable()?.with_candidate(
            &self.runtime.config,
            store.clone(),
            entry.moved_to(folder),
            known,
        )?;
        Ok(Current { state: state.into(), fault: None })
    }

    /// Acts on the skills of one folder as they are now, as the same caller and in the same trace.
    #[doc(hidden)]
    pub fn over<T>(
        &mut self,
        root: &Path,
        act: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with(|config| config.roots = Vec::from_iter(root.is_dir().then(|| root.into())), act)
    }

    /// Runs an installer in a folder of the gateway's own. It gets `hosts`, and nothing that the operator's flags grant.
    #[doc(hidden)]
    pub fn run_in(
        &mut self,
        work_dirs: WorkDirs,
        hosts: &[String],
        program: &str,
        options: RunOptions,
    ) -> Result<RunResult, Error> {
        let change = |config: &mut Config| {
            let flags = Flags { hosts: hosts.into(), timeout: Some(INSTALLER_TIMEOUT), ..Flags::default() };
            (config.roots, config.sources.flags, config.sources.case) = (Vec::new(), flags, None);
        };
        self.with(change, |request| request.run_command(None, program, options.work_dirs(work_dirs)))
    }

    /// Acts without the skills, and without what the operator's flags grant.
    pub(crate) fn without_grants<T>(
        &mut self,
        act: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with(|config| (config.roots, config.sources.flags, config.project) = Default::default(), act)
    }

    fn with<T>(
        &mut self,
        change: impl FnOnce(&mut Config),
        act: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut config = Config::clone(&self.runtime.config);
        config.reload = None;
        change(&mut config);
        let mut other = Runtime::new(config)?;
        other.chosen = self.runtime.chosen.clone();
        let own = std::mem::replace(&mut self.runtime, other);
        let result = act(self);
        self.runtime = own;
        result
    }
}

/// Records how an installation or a removal ended.
pub struct Outcome {
    recorder: Arc<Recorder>,
    success: &'static str,
}

impl Outcome {
    /// The change has been made, so a log that cannot be written denies nothing any more.
    pub fn record<T>(&self, result: &Result<T, Error>) {
        match result {
            Ok(_) => _ = self.recorder.outcome(self.success, || serde_json::json!({})),
            Err(error) => self.recorder.failed(error),
        }
    }
}
