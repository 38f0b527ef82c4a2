//! The answers as they were last accepted, and how the repository has drifted from them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillbridge_base::problem::Problem;
use skillbridge_runtime::Error;

use super::VERSION;
use crate::model::{Authority, Capability, Command, Environment, Resolution};
use crate::{Analysis, Answer, Question, Repository};

const FILE: &str = "capabilities.lock.json";
const REFRESH: &str = "run `skillbridge repo refresh`, and review the result";

/// It has no time, no line number and nothing of the machine, so that only a real change shows in a diff.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    pub components: BTreeMap<String, Locked>,
    /// Each file's hash.
    evidence: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    pub path: String,
    /// What is unsupported is left out.
    pub capabilities: BTreeMap<Capability, BTreeMap<Environment, Pinned>>,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Pinned {
    /// Without one, it is ambiguous.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Command>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_directory: Option<String>,
    authority: Authority,
    evidence: BTreeSet<String>,
}

/// One way in which the repository differs from its stored state.
#[derive(Default, Serialize)]
pub struct Drift {
    /// `capability/component/environment`, a file or a skill.
    pub subject: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<String>,
}

impl Drift {
    pub fn new(subject: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { subject: subject.into(), reason: reason.into(), ..Self::default() }
    }
}

impl Lock {
    pub fn of(analysis: &Analysis) -> Self {
        let mut lock = Self { version: VERSION, components: BTreeMap::new(), evidence: BTreeMap::new() };
        for component in &analysis.components {
            let mut capabilities = BTreeMap::<_, BTreeMap<_, _>>::new();
            for Answer { capability, environment, command, working_directory, authority, evidence, .. } in
                Question::all_about(component).map(|question| analysis.resolve(question))
            {
                let Some(authority) = authority else { continue };
                let files = evidence.iter().map(|evidence| evidence.file.clone()).collect();
                capabilities
                    .entry(capability)
                    .or_default()
                    .insert(environment, Pinned { command, working_directory, authority, evidence: files });
                lock.evidence.extend(evidence.into_iter().map(|evidence| (evidence.file, evidence.hash)));
            }
            lock.components
                .insert(component.id.clone(), Locked { path: component.path.clone(), capabilities });
        }
        lock
    }

    fn entries(&self) -> BTreeMap<(&str, Capability, Environment), &Pinned> {
        let mut entries = BTreeMap::new();
        for (id, component) in &self.components {
            for (capability, environments) in &component.capabilities {
                entries.extend(
                    environments
                        .iter()
                        .map(|(environment, pinned)| ((id.as_str(), *capability, *environment), pinned)),
                );
            }
        }
        entries
    }

    pub(crate) fn drift_to(&self, now: &Self) -> Vec<Drift> {
        let (before, after) = (self.entries(), now.entries());
        let compare = |key @ (component, capability, environment): &(&str, Capability, Environment)| {
            let (subject, old, new) = (
                format!("{capability}/{component}/{environment}"),
                before.get(key).copied(),
                after.get(key).copied(),
            );
            let changed = |what: &str, show: &dyn Fn(Option<&Pinned>) -> String| {
                (show(old) != show(new)).then(|| Drift {
                    old: Some(show(old)),
                    new: Some(show(new)),
                    ..Drift::new(&subject, format!("{what} changed"))
                })
            };
            let command = |pinned: Option<&Pinned>| {
                pinned.map_or(Resolution::Unsupported.to_string(), |pinned| {
                    pinned.command.as_ref().map_or(Resolution::Ambiguous.to_string(), Command::line)
                })
            };
            let evidence = || {
                let (old, new) = old.zip(new)?;
                let differs = |file: &&String| {
                    old.evidence.contains(*file) != new.evidence.contains(*file)
                        || self.evidence.get(*file) != now.evidence.get(*file)
                };
                let files: Vec<_> =
                    old.evidence.union(&new.evidence).filter(differs).map(String::as_str).collect();
                (!files.is_empty())
                    .then(|| Drift::new(&subject, format!("evidence changed: {}", files.join(", "))))
            };
            changed("resolution", &command)
                .or_else(|| {
                    changed("working directory", &|pinned| {
                        pinned.and_then(|pinned| pinned.working_directory.clone()).unwrap_or_default()
                    })
                })
                .or_else(|| {
                    changed("authority", &|pinned| {
                        pinned.map(|pinned| pinned.authority.to_string()).unwrap_or_default()
                    })
                })
                .or_else(evidence)
        };
        before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(compare).collect()
    }
}

impl Repository {
    pub fn lock(&self) -> Result<Option<Lock>, Error> {
        self.load(FILE, REFRESH)
    }

    pub(crate) fn required_lock(&self) -> Result<Lock, Error> {
        self.lock()?.ok_or_else(|| {
            Error::NotFound(Problem::new(
                "repo.not_initialised", "the repository has no lock", "run `skillbridge repo init`",
            ))
        })
    }

    pub fn init(&self, analysis: &Analysis) -> Result<(), Error> {
        let _guard = self.lock_folder();
        if self.lock()?.is_some() {
            return Err(Error::Usage(Problem::new(
                "repo.initialised",
                "the repository has a lock already",
                "run `skillbridge repo refresh` to accept what has changed",
            )));
        }
        self.store(FILE, &Lock::of(analysis))
    }

    /// Accepts the current answers, updates the exports, and returns what changed.
    pub fn refresh(&self, analysis: &Analysis) -> Result<Vec<Drift>, Error> {
        let (_guard, now) = (self.lock_folder(), Lock::of(analysis));
        let drift = match self.required_lock() {
            Ok(lock) => lock.drift_to(&now),
            // The lock is generated, so one that a merge has damaged is rewritten. One of a later version is
            // not.
            Err(error) if error.remedy() == REFRESH => vec![Drift::new(FILE, "it could not be read")],
            Err(error) => return Err(error),
        };
        self.store(FILE, &now)?;
        self.refresh_exports(&now).map(|()| drift)
    }

    /// Compares the repository with its lock, exports and profiles. Runs nothing.
    pub fn check(&self, analysis: &Analysis) -> Result<Vec<Drift>, Error> {
        let lock = self.required_lock()?;
        Ok([lock.drift_to(&Lock::of(analysis)), self.export_drift(&lock)?, self.profile_drift()?]
            .into_iter()
            .flatten()
            .collect())
    }
}
