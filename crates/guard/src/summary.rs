//! What a session did.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skillbridge_runtime::{ChangeReport, Denial, Error, Hint, RunResult};

use crate::Withheld;

/// The most refusals of scripts, and the most changed paths, that are kept.
const MAX_REFUSED: usize = 100;
const MAX_CHANGES: usize = 100_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The start of `trace_id`, by which `undo` and `allow` know the session.
    pub id: String,
    pub trace_id: String,
    pub skills_used: BTreeSet<String>,
    pub withheld: Vec<Withheld>,
    pub hosts: BTreeSet<String>,
    pub refused: Vec<Refused>,
    /// Each path, with `created`, `modified` or `removed`.
    pub changes: BTreeMap<String, &'static str>,
    pub can_undo: bool,
    pub hints: Vec<Hint>,
    /// The agent's own run.
    #[serde(skip)]
    pub result: RunResult,
    /// Why the guard ended the agent, if it did.
    #[serde(skip)]
    pub stopped_by: Option<Error>,
}

#[derive(Clone, PartialEq, Serialize, serde::Deserialize)]
pub struct Refused {
    /// Set if a script with its own grants was refused, and not the agent.
    pub skill: Option<String>,
    pub kind: String,
    pub target: String,
    pub hint: String,
}

impl Refused {
    pub(crate) fn new(skill: Option<&str>, denial: &Denial) -> Self {
        Self {
            skill: skill.map(Into::into),
            kind: denial.kind.into(),
            target: denial.target.clone(),
            hint: denial.hint.clone(),
        }
    }
}

/// What is known of a session while it lasts.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) skills: BTreeSet<String>,
    pub(crate) hosts: BTreeSet<String>,
    pub(crate) refused: Vec<Refused>,
    pub(crate) changes: BTreeMap<String, &'static str>,
    pub(crate) can_undo: bool,
    pub(crate) hints: Vec<Hint>,
}

impl Tally {
    pub(crate) fn add_script(&mut self, skill: &str, result: &Result<RunResult, Error>) {
        self.skills.insert(skill.into());
        let refused = match result {
            Ok(result) => {
                self.hosts.extend(result.reached.iter().cloned());

                result.denials.iter().map(|denial| Refused::new(Some(skill), denial)).collect()
            }
            Err(error @ Error::Denied(denial)) => {
                let hint = format!("{}; {}", denial.reason, error.remedy());
                vec![Refused {
                    skill: Some(skill.into()),
                    kind: "script".into(),
                    target: denial.target.clone(),
                    hint,
                }]
            }
            Err(_) => Vec::new(),
        };
        for one in refused {
            if self.refused.len() < MAX_REFUSED && !self.refused.contains(&one) {
                self.refused.push(one);
            }
        }
    }

    pub(crate) fn add_changes(&mut self, report: ChangeReport) {
        self.can_undo |= report.undo_id.is_some();
        self.add_hints(report.hints);
        let changes = report.all.iter().take(MAX_CHANGES);
        self.changes
            .extend(changes.map(|changed| (changed.path.to_string_lossy().into(), changed.kind.name())));
    }

    pub(crate) fn add_hints(&mut self, hints: Vec<Hint>) {
        for hint in hints {
            if !self.hints.iter().any(|known| known.target == hint.target) {
                self.hints.push(hint);
            }
        }
    }
}
