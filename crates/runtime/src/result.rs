//! What a run gives back.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::Sighting;
use skillbridge_gate::Recorder;

use crate::Change;

/// How a script ended, and what it printed. Secrets are redacted from all of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunResult {
    /// Its standard output, up to `scripts.maxOutputBytes`.
    pub stdout: Vec<u8>,
    /// Its standard error, up to the same.
    pub stderr: Vec<u8>,
    /// Its exit code, unless it was killed.
    pub exit_code: Option<i32>,
    /// The signal that killed it, unless that was for its timeout.
    pub signal: Option<i32>,
    /// Whether it was killed at its timeout.
    pub timed_out: bool,
    /// Whether either stream was cut.
    pub truncated: bool,
    /// The sandbox tier that confined it.
    pub tier: &'static str,
    /// What it tried and was refused. The `wasi` tier cannot observe this.
    pub denials: Vec<Denial>,
    /// The limits that it ran into, and what it seems to lack.
    pub hints: Vec<Hint>,
    /// The first hundred paths that it changed in its writable grants.
    pub changes: Vec<Change>,
    /// How many more it changed.
    pub changes_omitted: usize,
    /// The name by which `skillbridge undo` knows the run, if it changed anything.
    pub undo_id: Option<String>,
    /// The protected paths that it changed, which it can do only where a grant names one.
    pub protected_changes: Vec<Change>,
    /// Whether the tier can tell what was refused, so that empty `denials` mean that nothing was.
    #[doc(hidden)]
    pub lists_denials: bool,
    /// What `skillbridge allow` could supply of what it lacked.
    #[doc(hidden)]
    pub wants: Vec<skillbridge_skill::ledger::Want>,
    /// The hosts to which it was allowed to connect.
    #[doc(hidden)]
    pub reached: BTreeSet<String>,
    /// The indices of a guard's phrases that it sent.
    #[doc(hidden)]
    pub phrases: BTreeSet<usize>,
    /// What an observed script did beyond its own scratch folder and what it is given to read.
    pub(crate) sightings: Vec<Sighting>,
}

/// Something that a script tried and was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Denial {
    /// `read`, `write`, `host`, `request` or `socket`. A worker's task also has `network`.
    pub kind: &'static str,
    /// The path, the host and port, or the request without its query.
    pub target: String,
    /// The flag or policy line that would allow it, or why none does.
    pub hint: String,
}

/// A likely cause of a script's failure, other than a denial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Hint {
    /// `limit`, `missing`, `network`, `unset`, `unobserved`, `withheld`, `unsaved`, `unrecorded`, `kept`, `discarded` or `ended`.
    pub kind: &'static str,
    /// The policy key of the limit, the name of what is missing, or the file or process that it is about.
    pub target: String,
    /// What to do about it.
    pub hint: String,
}

impl Hint {
    #[doc(hidden)]
    pub fn unsaved(target: &str, hint: String) -> Self {
        Self { kind: "unsaved", target: target.into(), hint }
    }
}

impl RunResult {
    /// What a shell would report: the exit code, or 128 plus the signal. `None` after a timeout.
    #[doc(hidden)]
    pub fn shell_status(&self) -> Option<i32> {
        self.exit_code.or(self.signal.map(|signal| 128 + signal))
    }

    #[doc(hidden)]
    pub fn ending(&self) -> String {
        match (self.exit_code, self.signal) {
            (Some(code), _) => format!("exited with code {code}"),
            (_, Some(signal)) => format!("was killed by signal {signal}"),
            _ => "timed out".into(),
        }
    }

    /// Writes the run's outcome to the audit logs.
    pub(crate) fn record(&self, recorder: &Recorder) -> Result<(), Problem> {
        if self.exit_code != Some(0) {
            recorder.mark_failed();
        }
        let outcome = match self.signal {
            _ if self.timed_out => "timed_out",
            Some(_) => "killed",
            None => "exited",
        };
        recorder.outcome(outcome, || {
            let ending = [
                ("tier", json!(self.tier)),
                ("exitCode", json!(self.exit_code)),
                ("signal", json!(self.signal)),
                ("changes", json!(Vec::from_iter(self.changes.iter().take(Recorder::MAX_ITEMS)))),
                ("changeCount", json!(self.changes.len() + self.changes_omitted)),
                ("undoId", json!(self.undo_id)),
            ];
            let ending = ending.into_iter().map(|(key, value)| (key.to_owned(), value));
            ending.chain(conduct_record(&self.denials, &self.protected_changes)).collect()
        })
    }

    /// Every text that a script could have chosen a part of, apart from its output.
    pub(crate) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let denials = self.denials.iter_mut().flat_map(|denial| [&mut denial.target, &mut denial.hint]);
        let hints = self.hints.iter_mut().flat_map(|hint| [&mut hint.target, &mut hint.hint]);
        let changes = self.changes.iter_mut().chain(&mut self.protected_changes);
        denials.chain(hints).chain(changes.map(|change| &mut change.path))
    }
}

/// The members of an audit record that say what a program was refused, and which protected names it changed.
pub(crate) fn conduct_record(denials: &[Denial], changes: &[Change]) -> Map<String, Value> {
    let denials = denials.iter().take(Recorder::MAX_ITEMS);
    let denials = denials.map(|denial| json!({ "kind": denial.kind, "target": denial.target }));
    let changes = changes.iter().take(Recorder::MAX_ITEMS).map(|change| json!(change));
    Map::from_iter([("denials".into(), denials.collect()), ("protectedChanges".into(), changes.collect())])
}

impl Serialize for RunResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut value = json!({
            "stdout": String::from_utf8_lossy(&self.stdout),
            "stderr": String::from_utf8_lossy(&self.stderr),
            "exitCode": self.exit_code,
            "timedOut": self.timed_out,
            "truncated": self.truncated,
            "sandbox": { "tier": self.tier },
            "denials": self.denials,
            "hints": self.hints,
            "changes": self.changes,
            "changesOmitted": self.changes_omitted,
            "undoId": self.undo_id,
            "protectedChanges": self.protected_changes,
        });
        if let (Some(signal), Some(members)) = (self.signal, value.as_object_mut()) {
            members.insert("signal".into(), signal.into());
        }
        value.serialize(serializer)
    }
}
