//! The agent programs that may be started, and what each is given.

mod entry;
mod tools;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use skillbridge_sandbox::Access;

pub(crate) use self::entry::TOOL_KINDS;
pub(super) use self::entry::WorkerEntry;
pub(crate) use self::tools::ToolUse;
use super::authorize::Question;
use super::document::SkillEntry;
use super::explain::Explanation;
use super::facts::{self, Actor, Circumstances};
use super::gate::require;
use super::grants::{PathGrant, refuse_planted_link, writable, writable_by_others};
use super::permit::PathRight;
use super::seat::Seat;
use super::{Action, Caller, Confinement, Decision, Gate, Grants, Launch, Ruling, Run, explain};
use crate::base::files::slashed;
use crate::base::places;
use crate::base::problem::Problem;
use crate::base::words::{excerpt, fold};

/// Something of the user's home, of which a worker's own home gets a copy.
#[derive(Debug)]
pub(crate) struct Configuration {
    /// Where it lies in either home.
    pub(crate) place: PathBuf,
    /// Canonical.
    pub(crate) source: PathBuf,
    /// What a `forbid` keeps back beneath it.
    pub(crate) holes: Vec<PathBuf>,
}

/// A task, as it is asked for.
#[derive(Clone, Debug)]
pub(crate) struct Errand {
    /// Canonical.
    pub(crate) folder: PathBuf,
    /// The command to start in place of the launch's own, if a bypass mode is allowed.
    pub(crate) bypassing: Vec<String>,
}

impl Errand {
    pub(crate) fn in_folder(folder: &Path) -> Result<Self, Problem> {
        let found = folder.canonicalize().ok().filter(|found| found.is_dir() && found.to_str().is_some());
        found.map(|folder| Self { folder, bypassing: Vec::new() }).ok_or_else(|| {
            let message = format!("{} is not a folder", excerpt(&folder.to_string_lossy()));
            Problem::new("worker.invalid_cwd", message, "name one that exists")
        })
    }
}

/// A task, as it is allowed.
#[derive(Clone, Debug)]
pub(crate) struct Post {
    pub(crate) folder: PathBuf,
    /// The nearest of the worker's `workspaces` at or above that.
    pub(crate) workspace: PathBuf,
    pub(crate) is_bypassing: bool,
    pub(crate) has_skills: bool,
}

/// A worker that is asked for, with what its entries name resolved on this machine.
pub(crate) struct Worker {
    name: String,
    config: Grants,
    places: Vec<(PathBuf, PathBuf)>,
    errand: Option<Errand>,
    workspace: Option<PathBuf>,
}

/// The name under which policy knows a worker.
pub(crate) fn worker_name(given: &str) -> String {
    let name = fold(given.trim());
    if name == "claude-code" { "claude".into() } else { name }
}

impl Gate {
    /// Those of the approved layers.
    fn worker_entries(&self, name: &str) -> impl Iterator<Item = (&WorkerEntry, Seat)> {
        let approved = self.layers().filter(|layer| layer.may_loosen());
        let entries =
            approved.flat_map(|layer| layer.document.workers.iter().map(|entry| (entry, layer.seat())));
        let name = worker_name(name);
        entries.filter(move |(entry, _)| entry.name == name)
    }

    /// Only for what tightens.
    fn all_worker_entries(&self, name: &str) -> impl Iterator<Item = &WorkerEntry> {
        let name = worker_name(name);
        self.layers().flat_map(|layer| &layer.document.workers).filter(move |entry| entry.name == name)
    }

    pub(crate) fn has_worker(&self, name: &str) -> bool {
        self.worker_entries(name).next().is_some()
    }

    /// As its entries spell them.
    pub(crate) fn workspaces_of(&self, name: &str) -> Vec<PathBuf> {
        let grants = self.worker_entries(name).flat_map(|(entry, _)| &entry.workspaces.paths);
        grants.map(|grant| grant.path.components().collect()).collect()
    }

    /// The worker, and the grants of its launch.
    pub(crate) fn resolve_worker(
        &self,
        name: &str,
        errand: Option<Errand>,
        logs: Vec<PathBuf>,
    ) -> Result<(Worker, Grants), Problem> {
        let entries = || self.worker_entries(name);
        let config = Grants::of(self, entries().map(|(entry, seat)| (&entry.config, seat)), logs.clone())?;
        let (home, mut places) = (places::home().unwrap_or_default(), Vec::new());
        for grant in entries().flat_map(|(entry, _)| &entry.config.paths) {
            let source = grant.resolve()?.canonical;
            places.extend(grant.path.strip_prefix(&home).map(|place| (place.to_owned(), source)));
        }
        let holding = errand.as_ref().map_or(Ok(Vec::new()), |errand| self.holding(name, &errand.folder))?;
        let granting = entries().map(|(entry, seat)| (&entry.grants, seat));
        let grants =
            Grants::of(self, granting.chain(holding.iter().map(|(_, entry, seat)| (entry, *seat))), logs)?;
        let workspace = holding.into_iter().map(|(workspace, ..)| workspace).max();
        Ok((Worker { name: worker_name(name), config, places, errand, workspace }, grants))
    }

    /// Each of its `workspaces` that holds the folder, with the grant of that folder alone.
    fn holding(&self, name: &str, folder: &Path) -> Result<Vec<(PathBuf, SkillEntry, Seat)>, Problem> {
        // A worker or a script can have planted a link in any of these.
        let skills =
            self.layers().filter(|layer| layer.may_loosen()).flat_map(|layer| &layer.document.skills);
        let writable: Vec<_> = writable_by_others(self).chain(writable(skills)).collect();
        let mut holding = Vec::new();
        for (entry, seat) in self.worker_entries(name) {
            for (grant, top) in
                entry.workspaces.paths.iter().filter_map(|grant| Some((grant, grant.resolve().ok()?)))
            {
                if folder.starts_with(&top.canonical) {
                    refuse_planted_link(&grant.origin, &top, writable.iter().chain(&grant.base))?;
                    let paths = vec![PathGrant { path: folder.into(), ..grant.clone() }];
                    holding.push((
                        top.canonical,
                        SkillEntry { paths, ..SkillEntry::empty(grant.origin.clone()) },
                        seat,
                    ));
                }
            }
        }
        Ok(holding)
    }

    /// It runs for as long as its caller says: `scripts.timeoutMs` is a measure for scripts.
    pub(crate) fn dispatch(
        self: &Arc<Self>,
        caller: &Caller,
        worker: Worker,
        mut launch: Launch,
    ) -> Ruling<Run> {
        let decision = self.ask_about_worker(caller, &worker, &launch);
        let (Worker { name, config, places, errand, workspace }, tier) = (worker, launch.tier);
        Ruling::of(None, |taken| {
            require(decision, taken)?;
            let reader = Confinement::new(self.clone(), Actor::worker(&name), tier, Vec::new(), config);
            let rights = reader.decide_paths(taken)?;
            let post = errand.zip(workspace).map(|(Errand { folder, bypassing }, workspace)| {
                let [is_bypassing, has_skills] =
                    [tools::BYPASS, tools::SKILLS].map(|key| self.switches_on(&name, tier, key, taken));
                if is_bypassing {
                    launch.args = bypassing;
                }
                Post { folder, workspace, is_bypassing, has_skills }
            });
            let timeout = launch.timeout.unwrap_or(Duration::MAX);
            let run = self.confine(Actor::worker(&name), launch, taken)?;
            post.iter().try_for_each(|post| run.require_folder(&post.folder))?;
            if let Some(forbid) =
                post.as_ref().and_then(|post| run.confinement.forbid_between(&post.workspace, &post.folder))
            {
                return Err(forbid.into());
            }
            let mut limits = run.limits;
            limits.timeout = timeout;
            let config =
                places.into_iter().filter_map(|place| Configuration::within(&rights, place)).collect();
            Ok(Run { limits, config, post, ..run })
        })
    }

    fn ask_about_worker(
        &self,
        caller: &Caller,
        Worker { name, errand, workspace, .. }: &Worker,
        launch: &Launch,
    ) -> Decision {
        let folder = errand.as_ref().map(|errand| slashed(&errand.folder)).unwrap_or_default();
        let entry = self.worker_entries(name).last().map(|(entry, _)| entry);
        let outside = || match entry {
            Some(entry) => Explanation {
                reason: format!("{folder} is beneath none of `workers.{name}.workspaces`"),
                remedy: "add that folder there, or one above it".into(),
                origin: Some(entry.grants.origin.clone()),
            },
            None => Explanation {
                reason: format!("policy has no `workers.{name}`"),
                remedy: format!("the user can draft one with `skillbridge policy suggest --worker {name}`"),
                origin: None,
            },
        };
        let unlisted = if entry.is_some() { "workers.workspaces" } else { "workers" };
        self.decide(&Question {
            action: Action::Dispatch,
            target: name,
            actor: &Actor::worker(name),
            entities: &|worker| Ok(vec![facts::caller(caller)?, worker]),
            circumstances: Circumstances {
                tier: launch.tier.name(),
                folder: &folder,
                granted: entry.is_some(),
                unlisted_in: Vec::from_iter((errand.is_some() && workspace.is_none()).then_some(unlisted)),
                by_model: caller.by_model,
                ..Circumstances::default()
            },
            checks: Vec::new(),
            explain: &|policy| match policy {
                "worker-entry" | "worker-workspaces" => Some(outside()),
                _ => explain::about_reach(policy, name, &self.settings),
            },
        })
    }
}

impl Run {
    /// A task cannot do without its folder: not if a ceiling cancels the grant, and not if a link
    /// has taken its place since it was asked about.
    pub(crate) fn require_folder(&self, folder: &Path) -> Result<(), Box<Decision>> {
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
