//! The record of a run, in the shape of its JSON. Every report is made from it.

mod compare;
mod junit;
mod markdown;
mod summary;

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skillbridge_base::files::{self, slashed};
use skillbridge_base::json;
use skillbridge_base::problem::{Location, Problem};
use skillbridge_runtime::Error;

pub use self::compare::Comparison;
pub use self::junit::junit;
pub use self::markdown::{Matrix, markdown};
pub use self::summary::{Mark, tokens};
use super::checks::Check;
use super::episode::Episode;
use super::trial::Trial;
use super::{Mode, Suite, Verdict};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 512 << 20;
/// The agent's name for a case that asks the gate itself.
const NO_AGENT: &str = "gate";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    version: u32,
    pub ok: bool,
    pub total: usize,
    pub passed: usize,
    /// Includes the cases that ended in an error.
    pub failed: usize,
    pub skipped: usize,
    summary: Vec<String>,
    mode: Mode,
    pub agents: Vec<String>,
    branch: Option<String>,
    skillbridge_version: String,
    duration_ms: u64,
    pub cases: Vec<CaseResult>,
    pub untested: Vec<Untested>,
    /// The manifests that could not be used.
    #[serde(rename = "errors")]
    pub problems: Vec<Fault>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
}

#[derive(Serialize, Deserialize)]
pub struct CaseResult {
    pub skill: String,
    pub name: String,
    pub agent: String,
    pub status: Status,
    pub file: String,
    pub line: Option<u32>,
    pub replayed: bool,
    pub assertions: Vec<Check>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Fault>,
    /// Why the case was skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Episode>,
    /// The workspace's path, if it was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    /// The case did not run, or did not run to its end.
    Error,
    Skipped,
}

#[derive(Serialize, Deserialize)]
pub struct Untested {
    pub skill: String,
    pub path: String,
}

#[derive(Serialize, Deserialize)]
pub struct Fault {
    pub code: String,
    /// Includes the file and line.
    pub message: String,
    pub remedy: String,
}

/// A path relative to the working directory, if it lies beneath that.
fn short(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|cwd| path.strip_prefix(cwd).ok()).unwrap_or(path)
}

impl Fault {
    pub(super) fn of(error: &Error) -> Self {
        error.cause().map_or_else(
            |_| Self { code: error.code().into(), message: error.to_string(), remedy: error.remedy().into() },
            Self::of_problem,
        )
    }

    fn of_problem(problem: &Problem) -> Self {
        let location = problem.location.clone().map(|at| Location::new(short(&at.file), at.line, at.column));
        Self {
            code: problem.code.into(),
            message: problem.clone().with_location(location).to_string(),
            remedy: problem.remedy.clone(),
        }
    }
}

impl CaseResult {
    pub(super) fn of(trial: &Trial, status: Status) -> Self {
        Self {
            skill: trial.manifest.skill.name.clone(),
            name: trial.case.name.clone(),
            agent: trial.agent.map_or(NO_AGENT, |agent| agent.name()).into(),
            status,
            file: slashed(short(&trial.case.location.file)),
            line: trial.case.location.line,
            replayed: false,
            assertions: Vec::new(),
            error: None,
            skipped: None,
            trace: None,
            workspace: None,
        }
    }

    pub(super) fn rewrite(&mut self, change: &dyn Fn(&str) -> String) {
        if let Some(trace) = &mut self.trace {
            trace.rewrite(change);
        }
        let messages = self.assertions.iter_mut().map(|check| &mut check.message);
        for text in
            messages.chain(self.error.iter_mut().flat_map(|error| [&mut error.message, &mut error.remedy]))
        {
            *text = change(text);
        }
    }

    pub fn tokens(&self) -> Option<u64> {
        self.trace.as_ref()?.tokens
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Error)
    }

    fn unverified(&self) -> usize {
        self.assertions.iter().filter(|check| check.status == Verdict::NotVerified).count()
    }

    /// The case's error, its checks that did not pass, and notes that may explain them.
    pub fn remarks(&self) -> Vec<(Mark, String)> {
        let mut remarks =
            Vec::from_iter(self.skipped.clone().map(|why| (Mark::Note, format!("skipped: {why}"))));
        if let Some(Fault { code, message, remedy }) = &self.error {
            remarks.extend([
                (Mark::Bad, format!("error[{code}]: {message}")),
                (Mark::Note, format!("remedy: {remedy}")),
            ]);
        }
        let mut unverified: Vec<(&str, Vec<&str>)> = Vec::new();
        for Check { id, status, message, .. } in self.assertions.iter().filter(|_| self.skipped.is_none()) {
            match (status, unverified.iter_mut().find(|(why, _)| why == message)) {
                (Verdict::Passed, _) => {}
                (Verdict::Failed, _) => remarks.push((Mark::Bad, format!("{id}: {message}"))),
                (Verdict::Warning, _) => remarks.push((Mark::Warning, format!("{id}: {message}"))),
                (Verdict::NotVerified, Some((_, ids))) => {
                    if !ids.contains(&id.as_str()) {
                        ids.push(id);
                    }
                }
                (Verdict::NotVerified, None) => unverified.push((message, vec![id])),
            }
        }
        remarks.extend(
            unverified
                .iter()
                .map(|(why, ids)| (Mark::Warning, format!("{}: not verified: {why}", ids.join(", ")))),
        );
        if self.status == Status::Failed
            && self.assertions.iter().all(|check| check.status != Verdict::Failed)
        {
            let remedy =
                "make these checks verifiable, or list under `optional` those that may go unverified";
            remarks.push((Mark::Bad, format!("a check that is not verified fails its case; {remedy}")));
        }
        let notes = self
            .trace
            .iter()
            .flat_map(|trace| &trace.notes)
            .take(if remarks.is_empty() && self.agent == NO_AGENT { 0 } else { 10 });
        remarks.extend(notes.map(|note| (Mark::Note, format!("note: {note}"))));
        remarks
    }
}

impl Run {
    pub(super) fn new(suite: &Suite, cases: Vec<CaseResult>, mode: Mode, duration: Duration) -> Self {
        let count = |status| cases.iter().filter(|case| case.status == status).count();
        let (passed, failed) = (count(Status::Passed), count(Status::Failed) + count(Status::Error));
        let mut agents = Vec::new();
        for case in &cases {
            if !agents.contains(&case.agent) {
                agents.push(case.agent.clone());
            }
        }
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        // A case that is for other agents is none of this run's.
        let total =
            cases.iter().filter(|case| case.status != Status::Skipped || !case.assertions.is_empty()).count();
        let run = Self {
            version: VERSION,
            // A run in which every case was for other agents has verified nothing.
            ok: failed == 0 && suite.problems.is_empty() && (passed > 0 || cases.is_empty()),
            total,
            passed,
            failed,
            skipped: count(Status::Skipped),
            summary: Vec::new(),
            mode,
            agents,
            branch: variable("GITHUB_HEAD_REF").or_else(|| variable("GITHUB_REF_NAME")),
            skillbridge_version: env!("CARGO_PKG_VERSION").into(),
            duration_ms: duration.as_millis().try_into().unwrap_or(u64::MAX),
            cases,
            untested: suite
                .untested
                .iter()
                .map(|skill| Untested { skill: skill.name.clone(), path: slashed(short(&skill.folder)) })
                .collect(),
            problems: suite.problems.iter().map(Fault::of_problem).collect(),
            baseline: None,
        };
        run.with_summary()
    }

    pub fn against(self, baseline: &Self) -> Self {
        Self { baseline: Some(Comparison::new(baseline, &self)), ..self }.with_summary()
    }

    fn with_summary(self) -> Self {
        Self { summary: self.summary().iter().map(|(mark, text)| mark.before(text)).collect(), ..self }
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
    pub fn read(file: &Path) -> Result<Self, Error> {
        let remedy = "name a file that `skillbridge test --reporter json --out FILE` wrote";
        let bytes = files::read(file, MAX_BYTES).map_err(|error| {
            Problem::new("test.invalid", format!("cannot be read: {error}"), remedy).at(file)
        });
        bytes
            .and_then(|bytes| json::versioned(&bytes, file, VERSION, "test.invalid", remedy))
            .map_err(Error::Usage)
    }

    /// What a shields.io endpoint answers.
    pub fn badge(&self) -> serde_json::Value {
        let (message, color) = match self.passed.saturating_mul(100).checked_div(self.total) {
            _ if !self.problems.is_empty() => ("invalid".into(), "red"),
            None => ("no tests".into(), "lightgrey"),
            Some(share) => (
                format!("{}/{} passed", self.passed, self.total),
                if share >= 100 {
                    "green"
                } else if share >= 80 {
                    "yellow"
                } else {
                    "red"
                },
            ),
        };
        serde_json::json!({ "schemaVersion": 1, "label": "skill tests", "message": message, "color": color })
    }
}
