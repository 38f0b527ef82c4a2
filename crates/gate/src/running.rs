//! The gate's side of a job that has started. It decides on a worker's permission requests, and reports
//! what the job has done so far.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use skillbridge_base::digest::Digest;
use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_policy::{Confinement, Decision, Endpoint, PolicyEngine, RunPlan, ToolUse};
use skillbridge_sandbox::{Access, Changes, Guarded, is_public_path, is_shared_device, is_system_path};

use crate::egress::Egress;
use crate::given::Given;
use crate::workspace::names;
use crate::{Recorder, RunLayout, Traffic, permit};

pub struct RunningJob {
    pub layout: RunLayout,
    pub recorder: Arc<Recorder>,
    pub(crate) egress: Arc<Egress>,
    engine: Arc<PolicyEngine>,
    /// The protected files that it may change now.
    pub(crate) unprotected: Mutex<Vec<PathBuf>>,
    /// How many parts of the run's journal have been sealed.
    sealed_parts: Mutex<u32>,
    /// The identity of the folder in which the program started.
    start_folder: Option<String>,
}

/// Something that a worker's permission request says its tool will reach.
pub enum Target {
    Read(PathBuf),
    Write(PathBuf),
    Url(String),
}

impl RunningJob {
    pub(crate) fn new(layout: RunLayout, engine: Arc<PolicyEngine>, recorder: Arc<Recorder>) -> Self {
        Self {
            egress: Egress::new(
                layout.confinement.clone(),
                recorder.clone(),
                layout.inspection.clone(),
                layout.profile.refusal_note.is_some(),
            )
            .into(),
            unprotected: Mutex::new(
                layout.task_grant.iter().flat_map(|task| task.unprotected.clone()).collect(),
            ),
            start_folder: files::identity(&layout.profile.cwd),
            sealed_parts: Mutex::new(0),
            layout,
            recorder,
            engine,
        }
    }

    /// Takes over the hosts and the protected files of a later plan. It fails if that plan withholds anything
    /// else that the job has.
    pub(crate) fn adopt(&self, plan: RunPlan) -> Result<(), Problem> {
        if let Some(what) = self.layout.given.beyond(&Given::by(&plan)) {
            let message =
                format!("policy no longer allows {what}, which a running agent cannot be deprived of");
            return Err(Problem::new("policy.changed", message, "start the agent again"));
        }
        *lock(&self.unprotected) = plan.task_grant.map(|task| task.unprotected).unwrap_or_default();
        self.egress.replace_confinement(plan.confinement);
        Ok(())
    }

    /// What decides on its connections now.
    pub fn confinement(&self) -> Arc<Confinement> {
        self.egress.confinement()
    }

    pub fn may_change(&self, file: &Path) -> bool {
        lock(&self.unprotected).iter().any(|own| own == file)
    }

    /// The decisions on its connections and requests that [`Self::take_traffic`] has not taken.
    pub fn decisions_so_far(&self) -> Vec<Decision> {
        self.egress.decisions_so_far()
    }

    /// Decides on a worker's request to use a tool, and records the decision.
    pub fn authorize_tool(
        &self,
        task: &str,
        tool: &ToolUse,
        targets: &[Target],
    ) -> Result<(), Box<Decision>> {
        let out_of_reach = targets.iter().find_map(|target| match target {
            Target::Read(path) => self.denial_of_path(path, Access::Read),
            Target::Write(path) => self.denial_of_path(path, Access::Write),
            Target::Url(url) => self.denial_of_url(url),
        });
        let (worker, tier) = (self.layout.confinement.worker().unwrap_or_default(), self.layout.profile.tier);
        let words: Vec<_> = [&tool.title].into_iter().chain(&tool.command).cloned().collect();
        let mut details = self.recorder.launch_details(tier, None, &words);
        details.extend([("worker".into(), worker.into()), ("taskId".into(), task.into())]);
        let ruling = self.engine.use_tool(worker, tier, tool, out_of_reach.as_ref());
        permit::issue(&self.recorder, ruling, None, &details).outcome.map(drop)
    }

    /// The name is not looked up. If the worker does connect, the proxy decides on the address.
    fn denial_of_url(&self, url: &str) -> Option<Decision> {
        let url = url::Url::parse(url).ok()?;
        let endpoint = Endpoint::parse(url.host_str()?, url.port_or_known_default()).ok()?;
        self.layout.confinement.connect(&endpoint, &|_| Ok(Vec::new())).outcome.err().map(|denial| *denial)
    }

    fn denial_of_path(&self, path: &Path, needed: Access) -> Option<Decision> {
        let RunLayout { profile, confinement, notes, scratch, home, .. } = &self.layout;
        let path = files::real(&profile.cwd.join(path));
        if [scratch].into_iter().chain(home).any(|own| path.starts_with(own)) || is_shared_device(&path) {
            return None;
        }
        let grant = self.layout.grant_above(&path);
        let has = if grant.is_none() && (is_system_path(&path) || is_public_path(&path)) {
            Access::Read
        } else {
            profile.access(&path)
        };
        let decision = confinement.about_path(&path, needed == Access::Write);
        // An agent's tool for editing files has no business in a repository's own folder.
        let is_in_git =
            |top| needed == Access::Write && names::is_protected(&profile.workspace.names, top, &path);
        let in_git =
            || profile.named_above(&path, needed).filter(|top| is_in_git(top)).map(|_| Guarded::Repository);
        let decision = match self.layout.guard_of(&path, needed).or_else(in_git) {
            _ if has < needed => notes.forbid_above(&path).cloned().unwrap_or(decision),
            Some(why) => self.layout.denial_of(&path, &why),
            // The sandbox gives it without a grant: an interpreter, or the system's own files.
            None if !decision.is_forbidden() => return None,
            None => decision,
        };
        (!decision.allowed).then_some(decision)
    }

    /// What the job has done on the network since this was last called.
    pub fn take_traffic(&self) -> Traffic {
        self.egress.take_traffic()
    }

    /// What the job, and the scripts that it asked for, have changed since this was last called. To `undo`,
    /// the job's own part of that is one run, and each script is another.
    pub fn take_changes(&self) -> Changes {
        let mut sealed = lock(&self.sealed_parts);
        let changes =
            self.layout.profile.workspace.journal.as_ref().and_then(|journal| journal.seal_part(*sealed + 1));
        *sealed += u32::from(changes.is_some());
        let mut changes = changes.unwrap_or_default();
        changes.paths.append(&mut lock(&self.layout.changes_of_scripts));
        changes.paths.sort_by(|one, other| one.path.cmp(&other.path));
        changes.paths.dedup_by(|one, other| one.path == other.path);
        changes
    }

    /// Whether a new process would get the same folder.
    pub fn is_up_to_date(&self) -> bool {
        self.start_folder == files::identity(&self.layout.profile.cwd)
    }

    /// The digest of the policy under which the job started.
    pub fn policy_digest(&self) -> Digest {
        self.engine.digest()
    }
}
