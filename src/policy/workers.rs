//! The agent programs that may be started, and what each is given.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use skillbridge_sandbox::Access;

use super::authorize::Question;
use super::document::SkillEntry;
use super::facts::{self, Actor, Circumstances};
use super::gate::require;
use super::grants::PathGrant;
use super::nodes::{Field, Parsed};
use super::permit::PathRight;
use super::seat::Seat;
use super::{Action, Caller, Confinement, Gate, Grants, Launch, Ruling, Run, explain};
use crate::base::files::is_beneath;
use crate::base::places;
use crate::base::problem::Problem;
use crate::base::words::fold;

#[derive(Debug)]
pub(super) struct WorkerEntry {
    pub(super) name: String,
    pub(super) grants: SkillEntry,
    /// Its `config`, as paths that may be read.
    pub(super) config: SkillEntry,
}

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

/// A worker that is asked for, with what its entries name resolved on this machine.
pub(crate) struct Worker {
    name: String,
    config: Grants,
    places: Vec<(PathBuf, PathBuf)>,
}

/// The name under which policy knows a worker.
fn worker_name(given: &str) -> String {
    let name = fold(given.trim());
    if name == "claude-code" { "claude".into() } else { name }
}

impl WorkerEntry {
    pub(super) fn parse(name: &str, field: &Field, base: &Path) -> Parsed<Self> {
        let section = field.section()?;
        let config = section.list("config", |item| {
            let (text, home) = (item.text()?, places::home().unwrap_or_default());
            let place = text.strip_prefix("~/").filter(|place| is_beneath(place.as_ref()));
            let place = place
                .ok_or_else(|| item.expected("a path beneath your home, such as ~/.codex/config.toml"))?;
            Ok(PathGrant { path: home.join(place), access: Access::Read, origin: item.origin(), base: None })
        })?;
        Ok(Self {
            name: worker_name(name),
            grants: SkillEntry::granting(field, &section, base)?,
            config: SkillEntry { paths: config, ..SkillEntry::empty(field.origin()) },
        })
    }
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

    pub(crate) fn has_worker(&self, name: &str) -> bool {
        self.worker_entries(name).next().is_some()
    }

    /// The worker, and the grants of its launch.
    pub(crate) fn resolve_worker(&self, name: &str, logs: Vec<PathBuf>) -> Result<(Worker, Grants), Problem> {
        let entries = || self.worker_entries(name);
        let config = Grants::of(self, entries().map(|(entry, seat)| (&entry.config, seat)), logs.clone())?;
        let (home, mut places) = (places::home().unwrap_or_default(), Vec::new());
        for grant in entries().flat_map(|(entry, _)| &entry.config.paths) {
            let source = grant.resolve()?.canonical;
            places.extend(grant.path.strip_prefix(&home).map(|place| (place.to_owned(), source)));
        }
        let grants = Grants::of(self, entries().map(|(entry, seat)| (&entry.grants, seat)), logs)?;
        Ok((Worker { name: worker_name(name), config, places }, grants))
    }

    /// It runs for as long as its caller says: `scripts.timeoutMs` is a measure for scripts.
    pub(crate) fn dispatch(self: &Arc<Self>, caller: &Caller, worker: Worker, launch: Launch) -> Ruling<Run> {
        let Worker { name, config, places } = worker;
        let decision = self.decide(&Question {
            action: Action::Dispatch,
            target: &name,
            actor: &Actor::worker(&name),
            entities: &|worker| Ok(vec![facts::caller(caller)?, worker]),
            circumstances: Circumstances {
                tier: launch.tier.name(),
                granted: self.has_worker(&name),
                by_model: caller.by_model,
                ..Circumstances::default()
            },
            checks: Vec::new(),
            explain: &|policy| explain::about_reach(policy, &name, &self.settings),
        });
        Ruling::of(None, |taken| {
            require(decision, taken)?;
            let reader =
                Confinement::new(self.clone(), Actor::worker(&name), launch.tier, Vec::new(), config);
            let rights = reader.decide_paths(taken)?;
            let timeout = launch.timeout.unwrap_or(Duration::MAX);
            let run = self.confine(Actor::worker(&name), launch, taken)?;
            let mut limits = run.limits;
            limits.timeout = timeout;
            let config =
                places.into_iter().filter_map(|place| Configuration::within(&rights, place)).collect();
            Ok(Run { limits, config, ..run })
        })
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
