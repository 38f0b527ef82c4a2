//! The record of a run, in the shape of its JSON. Every report is made from it.

mod compare;
mod junit;
mod markdown;
mod summary;

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::compare::Comparison;
pub(crate) use self::junit::junit;
pub(crate) use self::markdown::{Matrix, markdown};
pub(crate) use self::summary::{Mark, tokens};
use super::checks::Check;
use super::episode::Episode;
use super::trial::Trial;
use super::{Mode, Suite, Verdict};
use crate::base::files::{self, slashed};
use crate::base::json;
use crate::base::problem::{Location, Problem};
use crate::runtime::Error;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 512 << 20;
/// In the place of an agent, for a case that asks the gate itself.
const NO_AGENT: &str = "gate";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Run {
    version: u32,
    pub(crate) ok: bool,
    pub(crate) total: usize,
    pub(crate) passed: usize,
    /// Those that ended in an error included.
    pub(crate) failed: usize,
    pub(crate) skipped: usize,
    summary: Vec<String>,
    mode: Mode,
    pub(crate) agents: Vec<String>,
    branch: Option<String>,
    skillbridge_version: String,
    duration_ms: u64,
    pub(crate) cases: Vec<CaseResult>,
    pub(crate) untested: Vec<Untested>,
    /// The manifests that could not be used.
    #[serde(rename = "errors")]
    pub(crate) problems: Vec<Fault>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) baseline: Option<Comparison>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CaseResult {
    pub(crate) skill: String,
    pub(crate) name: String,
    pub(crate) agent: String,
    pub(crate) status: Status,
    pub(crate) file: String,
    pub(crate) line: Option<u32>,
    pub(crate) replayed: bool,
    pub(crate) assertions: Vec<Check>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<Fault>,
    /// Why it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) skipped: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<Episode>,
    /// If it was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) workspace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Passed,
    Failed,
    /// It did not run, or not to its end.
    Error,
    Skipped,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Untested {
    pub(crate) skill: String,
    pub(crate) path: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Fault {
    pub(crate) code: String,
    /// With its file and line.
    pub(crate) message: String,
    pub(crate) remedy: String,
}

/// From the working directory, if it lies beneath that.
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
        let location = problem.location.clone().map(|at| Location { file: short(&at.file).into(), ..at });
        Self {
            code: problem.code.into(),
            message: Problem { location, ..problem.clone() }.to_string(),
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
        self.trace.iter_mut().for_each(|trace| trace.rewrite(change));
        let messages = self.assertions.iter_mut().map(|check| &mut check.message);
        for text in
            messages.chain(self.error.iter_mut().flat_map(|error| [&mut error.message, &mut error.remedy]))
        {
            *text = change(text);
        }
    }

    pub(crate) fn tokens(&self) -> Option<u64> {
        self.trace.as_ref()?.tokens
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Error)
    }

    fn unverified(&self) -> usize {
        self.assertions.iter().filter(|check| check.status == Verdict::NotVerified).count()
    }

    /// What a reader must know of it: its error, its checks that did not pass, and what may explain them.
    pub(crate) fn remarks(&self) -> Vec<(Mark, String)> {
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
                (Verdict::Warning, _) => remarks.push((Mark::Doubt, format!("{id}: {message}"))),
                (Verdict::NotVerified, Some((_, ids))) => {
                    ids.extend((!ids.contains(&&**id)).then_some(&**id))
                }
                (Verdict::NotVerified, None) => unverified.push((message, vec![id])),
            }
        }
        remarks.extend(
            unverified
                .iter()
                .map(|(why, ids)| (Mark::Doubt, format!("{}: not verified: {why}", ids.join(", ")))),
        );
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
            agents.extend((!agents.contains(&case.agent)).then(|| case.agent.clone()));
        }
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        // A case that is for other agents is none of this run's.
        let total =
            cases.iter().filter(|case| case.status != Status::Skipped || !case.assertions.is_empty()).count();
        let run = Self {
            version: VERSION,
            ok: failed == 0 && suite.problems.is_empty(),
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
        run.summed_up()
    }

    pub(crate) fn against(self, baseline: &Self) -> Self {
        Self { baseline: Some(Comparison::new(baseline, &self)), ..self }.summed_up()
    }

    fn summed_up(self) -> Self {
        Self { summary: self.summary().iter().map(|(mark, text)| mark.before(text)).collect(), ..self }
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: the operator's")]
    pub(crate) fn read(file: &Path) -> Result<Self, Error> {
        let remedy = "name a file that `skillbridge test --reporter json --out FILE` wrote";
        let bytes = files::read(file, MAX_BYTES).map_err(|error| {
            Problem::new("test.invalid", format!("cannot be read: {error}"), remedy).at(file)
        });
        bytes
            .and_then(|bytes| json::versioned(&bytes, file, VERSION, "test.invalid", remedy))
            .map_err(Error::Usage)
    }

    /// What a shields.io endpoint answers.
    pub(crate) fn badge(&self) -> serde_json::Value {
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
