//! The agent programs that may be started, and what each is given.

mod entry;
mod guard;
mod tools;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use skillbridge_base::files::slashed;
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::Access;
use skillbridge_base::words::excerpt;

pub use self::entry::TOOL_KINDS;
pub(super) use self::entry::WorkerEntry;
pub use self::guard::GuardRequest;
pub use self::tools::ToolUse;
use super::authorize::Query;
use super::document::SkillEntry;
use super::explain::DenialText;
use super::facts::{self, Actor, RequestContext};
use super::grants::{PathGrant, refuse_planted_link, writable, writable_by_others};
use super::plan::{PathRight, require};
use super::rank::LayerRank;
use super::{Action, Caller, Confinement, Decision, Grants, Launch, PolicyEngine, Ruling, RunPlan, explain};

/// A file or folder of the user's home that is copied into a worker's home. Its `Debug` text is hashed to
/// name that home.
#[derive(Debug)]
pub struct Configuration {
    /// Its path relative to either home. For a guarded agent it is relative to the root.
    pub place: PathBuf,
    /// Its canonical path in the user's home.
    pub source: PathBuf,
    /// The paths beneath it that a `forbid` withholds.
    pub holes: Vec<PathBuf>,
}

/// The task that a caller asks a worker to do.
#[derive(Clone, Debug)]
pub struct TaskRequest {
    /// The canonical path of the task's folder.
    pub folder: PathBuf,
    /// The command to start in place of the launch's own, if a bypass mode is allowed.
    pub bypassing: Vec<String>,
    /// Set if the user works with the agent through `guard`. It then needs no entry.
    pub guard: Option<GuardRequest>,
}

impl TaskRequest {
    pub fn in_folder(folder: &Path) -> Result<Self, Problem> {
        let found = folder.canonicalize().ok().filter(|found| found.is_dir() && found.to_str().is_some());
        found.map(|folder| Self { folder, bypassing: Vec::new(), guard: None }).ok_or_else(|| {
            let message = format!("{} is not a folder", excerpt(&folder.to_string_lossy()));
            Problem::new("worker.invalid_cwd", message, "name one that exists")
        })
    }
}

/// What policy grants a worker for a task.
#[derive(Clone, Debug)]
pub struct TaskGrant {
    pub folder: PathBuf,
    /// The nearest of the worker's `workspaces` at or above the folder.
    pub workspace: PathBuf,
    pub is_bypassing: bool,
    pub has_skills: bool,
    /// The protected files of the folder that it may change.
    pub unprotected: Vec<PathBuf>,
}

/// A worker that is asked for, with what its entries name resolved on this machine.
pub struct Worker {
    name: String,
    config: Grants,
    places: Vec<(PathBuf, PathBuf)>,
    task_request: Option<TaskRequest>,
    workspace: Option<PathBuf>,
    unprotected: Vec<PathBuf>,
}

impl Worker {
    fn is_guarded(&self) -> bool {
        self.task_request.as_ref().is_some_and(|task| task.guard.is_some())
    }
}

/// The name under which policy knows a worker.
pub fn worker_name(given: &str) -> String {
    skillbridge_base::agents::canonical_name(given)
}

impl PolicyEngine {
    /// The worker's entries in the approved layers.
    fn worker_entries(&self, name: &str) -> impl Iterator<Item = (&WorkerEntry, LayerRank)> {
        let approved = self.layers().filter(|layer| layer.may_loosen());
        let entries =
            approved.flat_map(|layer| layer.document.workers.iter().map(|entry| (entry, layer.rank())));
        let name = worker_name(name);
        entries.filter(move |(entry, _)| entry.name == name)
    }

    /// The worker's entries in all layers. Use these only for keys that tighten.
    fn all_worker_entries(&self, name: &str) -> impl Iterator<Item = &WorkerEntry> {
        let name = worker_name(name);
        self.layers().flat_map(|layer| &layer.document.workers).filter(move |entry| entry.name == name)
    }

    pub fn has_worker(&self, name: &str) -> bool {
        self.worker_entries(name).next().is_some()
    }

    /// The worker's `workspaces`, as its entries write them.
    pub fn workspaces_of(&self, name: &str) -> Vec<PathBuf> {
        let grants = self.worker_entries(name).flat_map(|(entry, _)| &entry.workspaces.paths);
        grants.map(|grant| grant.path.components().collect()).collect()
    }

    /// The worker, and the grants of its launch.
    pub fn resolve_worker(
        &self,
        name: &str,
        task_request: Option<TaskRequest>,
        logs: Vec<PathBuf>,
    ) -> Result<(Worker, Grants), Problem> {
        if let Some(task @ TaskRequest { guard: Some(request), .. }) = &task_request {
            return self.resolve_guard(name, task, request, logs);
        }
        let entries = || self.worker_entries(name);
        let config = Grants::of(self, entries().map(|(entry, rank)| (&entry.config, rank)), logs.clone())?;
        let (home, mut places) = (places::home().unwrap_or_default(), Vec::new());
        for grant in entries().flat_map(|(entry, _)| &entry.config.paths) {
            let source = grant.resolve()?.canonical;
            places.extend(grant.path.strip_prefix(&home).map(|place| (place.to_owned(), source)));
        }
        let holding = task_request
            .as_ref()
            .map_or(Ok(Vec::new()), |task_request| self.holding(name, &task_request.folder))?;
        let granting = entries().map(|(entry, rank)| (&entry.grants, rank));
        let grants =
            Grants::of(self, granting.chain(holding.iter().map(|(_, entry, rank)| (entry, *rank))), logs)?;
        let workspace = holding.into_iter().map(|(workspace, ..)| workspace).max();
        Ok((
            Worker {
                name: worker_name(name),
                config,
                places,
                task_request,
                workspace,
                unprotected: Vec::new(),
            },
            grants,
        ))
    }

    /// Each of the worker's `workspaces` that holds the folder, with an entry that grants that folder alone.
    fn holding(&self, name: &str, folder: &Path) -> Result<Vec<(PathBuf, SkillEntry, LayerRank)>, Problem> {
        // A worker or a script can have planted a link in any of these.
        let skills =
            self.layers().filter(|layer| layer.may_loosen()).flat_map(|layer| &layer.document.skills);
        let writable: Vec<_> = writable_by_others(self).chain(writable(skills)).collect();
        let mut holding = Vec::new();
        for (entry, rank) in self.worker_entries(name) {
            for (grant, top) in
                entry.workspaces.paths.iter().filter_map(|grant| Some((grant, grant.resolve().ok()?)))
            {
                if folder.starts_with(&top.canonical) {
                    refuse_planted_link(&grant.origin, &top, writable.iter().chain(&grant.base))?;
                    let paths = vec![PathGrant { path: folder.into(), ..grant.clone() }];
                    holding.push((
                        top.canonical,
                        SkillEntry { paths, ..SkillEntry::empty(grant.origin.clone()) },
                        rank,
                    ));
                }
            }
        }
        Ok(holding)
    }

    /// Rules on starting a worker. It runs for as long as its caller says, since `scripts.timeoutMs` is only
    /// for scripts.
    pub fn dispatch(
        self: &Arc<Self>,
        caller: &Caller,
        worker: Worker,
        mut launch: Launch,
    ) -> Ruling<RunPlan> {
        let decision = self.ask_about_worker(caller, &worker, &launch);
        let (is_guarded, tier) = (worker.is_guarded(), launch.tier);
        let Worker { name, config, places, task_request, workspace, mut unprotected } = worker;
        let actor = || if is_guarded { Actor::guarded(&name) } else { Actor::worker(&name) };
        Ruling::of(|decisions| {
            require(decision, decisions)?;
            // `guard` starts any program, and must be no way around a `forbid` of commands.
            if is_guarded {
                require(self.ask_about_command(caller, &launch).0, decisions)?;
            }
            let reader = Confinement::new(self.clone(), actor(), tier, Vec::new(), config);
            let rights = reader.decide_paths(decisions)?;
            let mut task_grant =
                task_request.zip(workspace).map(|(TaskRequest { folder, bypassing, .. }, workspace)| {
                    let [is_bypassing, has_skills] = [tools::BYPASS, tools::SKILLS]
                        .map(|key| !is_guarded && self.switches_on(&name, tier, key, decisions));
                    if is_bypassing {
                        launch.args = bypassing;
                    }
                    TaskGrant {
                        folder,
                        workspace,
                        is_bypassing,
                        has_skills: has_skills || is_guarded,
                        unprotected: Vec::new(),
                    }
                });
            let timeout = launch.timeout.unwrap_or(Duration::MAX);
            let run = self.confine(actor(), launch, decisions)?;
            unprotected.retain(|file| {
                decisions.push(run.confinement.about_path(file, true));
                decisions.last().is_some_and(|decision| decision.allowed)
            });
            if let Some(task_grant) = &mut task_grant {
                task_grant.unprotected = unprotected;
            }
            task_grant.iter().try_for_each(|task_grant| run.require_folder(&task_grant.folder))?;
            if let Some(forbid) = task_grant.as_ref().and_then(|task_grant| {
                run.confinement.forbid_between(&task_grant.workspace, &task_grant.folder)
            }) {
                return Err(forbid.into());
            }
            let mut limits = if is_guarded { self.limits_of_guard(run.limits) } else { run.limits };
            limits.timeout = timeout;
            let config =
                places.into_iter().filter_map(|place| Configuration::within(&rights, place)).collect();
            Ok(RunPlan { limits, config, task_grant, ..run })
        })
    }

    fn ask_about_worker(
        &self,
        caller: &Caller,
        worker @ Worker { name, task_request, workspace, .. }: &Worker,
        launch: &Launch,
    ) -> Decision {
        let folder =
            task_request.as_ref().map(|task_request| slashed(&task_request.folder)).unwrap_or_default();
        let entry = self.worker_entries(name).last().map(|(entry, _)| entry);
        let outside = || match entry {
            Some(entry) => DenialText {
                reason: format!("{folder} is beneath none of `workers.{name}.workspaces`"),
                remedy: "add that folder there, or one above it".into(),
                origin: Some(entry.grants.origin.clone()),
            },
            None => DenialText {
                reason: format!("policy has no `workers.{name}`"),
                remedy: format!("the user can draft one with `skillbridge policy suggest --worker {name}`"),
                origin: None,
            },
        };
        let unlisted = if entry.is_some() { "workers.workspaces" } else { "workers" };
        self.decide(&Query {
            action: Action::Dispatch,
            target: name,
            actor: &Actor::worker(name),
            entities: &|worker| Ok(vec![facts::caller(caller)?, worker]),
            request_context: RequestContext {
                tier: Some(launch.tier),
                folder: &folder,
                granted: entry.is_some() || worker.is_guarded(),
                unlisted_in: Vec::from_iter(
                    (task_request.is_some() && workspace.is_none()).then_some(unlisted),
                ),
                by_model: caller.by_model,
                ..RequestContext::default()
            },
            checks: Vec::new(),
            explain: &|policy| match policy {
                "worker-entry" | "worker-workspaces" => Some(outside()),
                _ => explain::about_reach(policy, name, &self.settings),
            },
        })
    }
}

impl RunPlan {
    /// Whether the run is given anything but this folder.
    pub fn reaches_beyond(&self, folder: &Path) -> bool {
        let is_other = |right: &PathRight| right.named.is_some() && right.path.canonical != folder;
        !self.variables.is_empty()
            || !self.ports.is_empty()
            || self.confinement.may_reach_a_host()
            || self.paths.iter().filter(|right| right.access != Access::None).any(is_other)
    }
    /// Denies a task that cannot write its folder, because a ceiling cancelled the grant or a link has taken
    /// the folder's place.
    pub fn require_folder(&self, folder: &Path) -> Result<(), Box<Decision>> {
        if self.paths.iter().any(|right| right.path.canonical == folder && right.access == Access::Write) {
            return Ok(());
        }
        let moved = Problem::new("grant.invalid", "the task's folder has moved", "dispatch the task again");
        let denial =
            Some(self.confinement.about_path(folder, true)).filter(|decision| decision.is_cancelled());
        Err(denial
            .unwrap_or_else(|| Decision::denial(Action::WritePath, &slashed(folder), "sandbox", moved))
            .into())
    }
}

impl Configuration {
    fn within(rights: &[PathRight], (place, source): (PathBuf, PathBuf)) -> Option<Self> {
        let governing = rights.iter().rev().find(|right| source.starts_with(&right.path.canonical))?;
        let holes = rights.iter().filter(|right| right.access == Access::None);
        let holes = holes.map(|right| right.path.canonical.clone()).collect();
        (governing.access != Access::None).then_some(Self { place, source, holes })
    }
}
