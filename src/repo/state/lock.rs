//! The answers as they were last accepted, and how the repository has drifted from them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::VERSION;
use crate::base::problem::Problem;
use crate::repo::model::{Authority, Capability, Command, Environment, Resolution};
use crate::repo::{Analysis, Answer, Question, Repository};
use crate::runtime::Error;

const FILE: &str = "capabilities.lock.json";
const REFRESH: &str = "run `skillbridge repo refresh`, and review the result";

/// It has no time, no line number and nothing of the machine, so that only a real change shows in a diff.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::repo) struct Lock {
    version: u32,
    pub(in crate::repo) components: BTreeMap<String, Locked>,
    /// Each file's hash.
    evidence: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::repo) struct Locked {
    pub(in crate::repo) path: String,
    /// What is unsupported is left out.
    pub(in crate::repo) capabilities: BTreeMap<Capability, BTreeMap<Environment, Pinned>>,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(in crate::repo) struct Pinned {
    /// Without one, it is ambiguous.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::repo) command: Option<Command>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::repo) working_directory: Option<String>,
    authority: Authority,
    evidence: BTreeSet<String>,
}

/// One way in which the repository differs from its state.
#[derive(Default, Serialize)]
pub(crate) struct Drift {
    /// `capability/component/environment`, a file or a skill.
    pub(crate) subject: String,
    pub(crate) reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) old: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) new: Option<String>,
}

impl Drift {
    pub(in crate::repo) fn new(subject: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { subject: subject.into(), reason: reason.into(), ..Self::default() }
    }
}

impl Lock {
    pub(in crate::repo) fn of(analysis: &Analysis) -> Self {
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

    pub(in crate::repo) fn drift_to(&self, now: &Self) -> Vec<Drift> {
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
    pub(in crate::repo) fn lock(&self) -> Result<Option<Lock>, Error> {
        self.load(FILE, REFRESH)
    }

    pub(in crate::repo) fn required_lock(&self) -> Result<Lock, Error> {
        self.lock()?.ok_or_else(|| {
            Error::NotFound(Problem::new(
                "repo.not_initialised",
                "the repository has no lock",
                "run `skillbridge repo init`",
            ))
        })
    }

    pub(crate) fn init(&self, analysis: &Analysis) -> Result<(), Error> {
        let _turn = self.turn();
        if self.lock()?.is_some() {
            return Err(Error::Usage(Problem::new(
                "repo.initialised",
                "the repository has a lock already",
                "run `skillbridge repo refresh` to accept what has changed",
            )));
        }
        self.store(FILE, &Lock::of(analysis))
    }

    /// Accepts the answers as they are now, brings the exports up to them, and says what changed.
    pub(crate) fn refresh(&self, analysis: &Analysis) -> Result<Vec<Drift>, Error> {
        let (_turn, now) = (self.turn(), Lock::of(analysis));
        let drift = match self.required_lock() {
            Ok(lock) => lock.drift_to(&now),
            // It is generated, so one that a merge has spoilt can be made again. One of a later version cannot.
            Err(error) if error.remedy() == REFRESH => vec![Drift::new(FILE, "it could not be read")],
            Err(error) => return Err(error),
        };
        self.store(FILE, &now)?;
        self.refresh_exports(&now).map(|()| drift)
    }

    /// It runs nothing.
    pub(crate) fn check(&self, analysis: &Analysis) -> Result<Vec<Drift>, Error> {
        let lock = self.required_lock()?;
        Ok([lock.drift_to(&Lock::of(analysis)), self.export_drift(&lock)?, self.profile_drift()?]
            .into_iter()
            .flatten()
            .collect())
    }
}
