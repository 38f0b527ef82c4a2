//! Writes one action's decisions and outcomes to the audit logs and to `tracing`, free of secrets.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use skillbridge_sandbox::Tier;
use tracing::field::Empty;

use super::redact::Redactor;
use super::{Change, Denial, Error, RunResult, RuntimeBuilder};
use crate::audit::{self, Record};
use crate::base::problem::Problem;
use crate::base::sync::lock;
use crate::base::text::part;
use crate::base::words::EXCERPT_CHARS;
use crate::policy::{Action, Caller, Decision, Endpoint, Gate, Log, Ruling, Subject};
use crate::scan::RuleSet;
use crate::skill::File;

/// Of each text that a caller, a skill or a script chose.
const MAX_TEXT_BYTES: usize = 1024;
/// Of each list in a record.
const MAX_ITEMS: usize = 100;

/// What all records of one action share.
pub(super) struct About<'a> {
    pub(super) config: &'a RuntimeBuilder,
    pub(super) trace_id: &'a str,
    pub(super) step: u64,
    pub(super) caller: &'a Caller,
    pub(super) supplied: &'a [(String, String)],
    pub(super) subject: Option<Subject<'a>>,
    pub(super) action: Action,
    pub(super) asked: &'a str,
}

pub(super) struct Recorder {
    logs: Vec<Log>,
    shared: Record,
    /// The action and its target, for its outcome.
    own: Record,
    /// A run's connections wait here, and not for the file's lock, which they would keep from other processes.
    turn: Mutex<()>,
    redactor: Arc<Redactor>,
    /// `None` if it records nothing.
    rules: Option<Arc<RuleSet>>,
    span: tracing::Span,
}

impl Recorder {
    /// For an action that is only explained.
    pub(super) fn silent(redactor: Arc<Redactor>) -> Self {
        Self {
            logs: Vec::new(),
            shared: Record::new(),
            own: Record::new(),
            turn: Mutex::new(()),
            redactor,
            rules: None,
            span: tracing::Span::none(),
        }
    }

    pub(super) fn new(about: &About, gate: &Gate, rules: Arc<RuleSet>, request: &tracing::Span) -> Self {
        let &About { config, trace_id, step, caller, supplied, subject, action, asked } = about;
        let silent = Self::silent(config.redactor_with(gate, supplied));
        let span = tracing::info_span!(
            parent: request,
            "action",
            otel.name = action.name(),
            otel.status_code = Empty,
            skillbridge.step = step,
            skillbridge.target = Empty,
            skillbridge.skill = Empty,
            skillbridge.skill_digest = Empty,
            skillbridge.policy_digest = Empty,
        );
        if gate.logs().is_empty() && span.is_disabled() {
            return silent;
        }
        let this = Self { logs: gate.logs().to_vec(), rules: Some(rules), span, ..silent };
        let (target, policy) = (this.clean(asked), gate.digest().to_string());
        this.span.record("skillbridge.target", &target).record("skillbridge.policy_digest", &policy);
        let skill = subject.map(|Subject { skill, inspection, .. }| {
            let (id, digest) = (this.mask(&skill.ids.unique), inspection.snapshot.digest.to_string());
            this.span.record("skillbridge.skill", &id).record("skillbridge.skill_digest", &digest);
            let (name, path) = (&skill.header.manifest.name, skill.folder.canonical.to_string_lossy());
            json!({ "id": id, "name": this.mask(name), "path": this.mask(&path), "digest": digest })
        });
        let caller = json!({ "name": caller.name, "surface": caller.surface, "groups": caller.groups });
        Self {
            shared: members(
                json!({ "traceId": trace_id, "step": step, "caller": caller, "skill": skill, "policyDigest": policy }),
            ),
            own: members(json!({ "action": action, "target": target })),
            ..this
        }
    }

    pub(super) fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub(super) fn assignment(&self, assignment: &super::Assignment) -> Record {
        let folder = assignment.errand.as_ref().map(|errand| self.clean(&errand.folder.to_string_lossy()));
        members(json!({ "taskId": assignment.task, "folder": folder }))
    }

    /// What a run's decisions say of it. Arguments are the caller's words, so they count as prompts.
    pub(super) fn launch(&self, tier: Tier, program: Option<&String>, args: &[String]) -> Record {
        let kept = self
            .logs
            .iter()
            .any(|log| log.prompts.value)
            .then(|| args.iter().take(MAX_ITEMS).map(|arg| self.clean(arg)).collect::<Vec<_>>());
        let program = program.map(|program| self.clean(program));
        members(json!({ "tier": tier, "program": program, "argCount": args.len(), "args": kept }))
    }

    /// For a decision that is acted on before its ruling is complete.
    pub(super) fn note(&self, decision: &Decision) -> Result<(), Problem> {
        if self.rules.is_none() { Ok(()) } else { self.write(&[self.decision(decision, &Record::new())]) }
    }

    /// The same ruling once it is in every log. If it is not, it allows nothing.
    /// `details` go into the records of the action that was asked for.
    pub(super) fn admit<T>(&self, Ruling { taken, outcome }: Ruling<T>, details: Record) -> Ruling<T> {
        if self.rules.is_none() {
            return Ruling { taken, outcome };
        }
        let decisions = taken.iter().chain(outcome.as_ref().err().map(|denial| &**denial));
        let records: Vec<_> = decisions.map(|decision| self.decision(decision, &details)).collect();
        let outcome = match (self.write(&records), outcome) {
            (Ok(()), outcome) => outcome,
            (Err(problem), Err(mut denial)) => {
                *denial.remedy.get_or_insert_default() +=
                    &format!(". Also, this denial is not on record: {}", problem.message);
                Err(denial)
            }
            (Err(problem), Ok(_)) => {
                let (action, target) =
                    taken.first().map_or((Action::RunCommand, ""), |first| (first.action, &first.target));
                let denial = Decision::denial(action, target, "audit", problem);
                // Any log that did take the permission must also show that it was not used.
                let _ = self.write(&[self.decision(&denial, &details)]);
                Err(denial.into())
            }
        };
        Ruling { taken, outcome }
    }

    fn decision(&self, decision: &Decision, details: &Record) -> Record {
        let action = decision.action.name();
        let target = match (&decision.target, self.own.get("target").and_then(Value::as_str)) {
            (cut, Some(whole)) if decision.policies.is_empty() && cut.ends_with('…') => whole.into(),
            (target, _)
                if decision.action == Action::Connect
                    || decision.action == Action::RunCommand
                    || !decision.allowed =>
            {
                self.clean(target)
            }
            (target, _) => self.mask(target),
        };
        let verdict = if decision.allowed { "allow" } else { "deny" };
        let (code, policy) = (self.mask(&decision.code), self.mask(&decision.policy));
        tracing::info!(name: "decision", parent: &self.span, action, target, decision = verdict, code, policy);
        let policies = decision.policies.iter().take(MAX_ITEMS);
        let policies = policies
            .map(|policy| json!({ "id": self.mask(&policy.id), "origin": policy.origin.to_string() }));
        let mut record = self.record(
            "decision",
            json!({
                "action": action,
                "target": target,
                "decision": verdict,
                "code": code,
                "reason": self.clean(&without_excerpts(&decision.reason)),
                "policy": policy,
                "policies": policies.collect::<Vec<_>>(),
                "origin": decision.origin.as_ref().map(ToString::to_string),
            }),
        );
        if matches!(
            decision.action,
            Action::RunScript | Action::RunCommand | Action::Dispatch | Action::UseTool
        ) {
            record.extend(details.clone());
        }
        record
    }

    pub(super) fn served(&self, action: Action, file: &File) -> Result<(), Problem> {
        self.outcome(
            "served",
            || json!({ "action": action, "target": self.clean(file.path.as_str()), "bytes": file.size }),
        )
    }

    pub(super) fn connected(
        &self,
        endpoint: &Endpoint,
        peer: Result<io::Result<SocketAddr>, &io::Error>,
    ) -> Result<(), Problem> {
        self.outcome(if peer.is_ok() { "connected" } else { "unreachable" }, || {
            let address = peer.ok().and_then(Result::ok).map(|address| address.to_string());
            json!({ "action": Action::Connect, "target": self.clean(&endpoint.to_string()), "address": address })
        })
    }

    pub(super) fn ran(&self, result: &RunResult) -> Result<(), Problem> {
        if result.exit_code != Some(0) {
            self.span.record("otel.status_code", "ERROR");
        }
        let outcome = match result.signal {
            _ if result.timed_out => "timed_out",
            Some(_) => "killed",
            None => "exited",
        };
        self.outcome(outcome, || {
            let mut record = members(
                json!({ "tier": result.tier, "exitCode": result.exit_code, "signal": result.signal }),
            );
            record.extend(self.conduct(&result.denials, &result.protected_changes));
            record.into()
        })
    }

    pub(super) fn conduct(&self, denials: &[Denial], changes: &[Change]) -> Record {
        let denials = denials.iter().take(MAX_ITEMS);
        let denials =
            denials.map(|denial| json!({ "kind": denial.kind, "target": self.clean(&denial.target) }));
        let changes = changes.iter().take(MAX_ITEMS);
        let changes =
            changes.map(|change| json!({ "path": self.clean(&change.path), "change": change.change }));
        members(
            json!({ "denials": denials.collect::<Vec<_>>(), "protectedChanges": changes.collect::<Vec<_>>() }),
        )
    }

    /// A denial is on record already, as a decision.
    pub(super) fn failed(&self, error: &Error) {
        self.span.record("otel.status_code", "ERROR");
        if let Ok(problem) = error.cause() {
            // Nothing took effect, and the caller is told of the first fault.
            let _ = self.outcome(
                "failed",
                || json!({ "code": problem.code, "reason": self.clean(&without_excerpts(&problem.message)) }),
            );
        }
    }

    pub(super) fn outcome(&self, outcome: &str, details: impl FnOnce() -> Value) -> Result<(), Problem> {
        if self.rules.is_none() {
            return Ok(());
        }
        let mut record = self.record("outcome", self.own.clone().into());
        record.insert("outcome".into(), outcome.into());
        record.extend(members(details()));
        let text = |key: &str| record.get(key).and_then(Value::as_str);
        let (action, target, code) = (text("action"), text("target"), text("code"));
        let exit_code = record.get("exitCode").and_then(Value::as_i64);
        let denials = record.get("denials").and_then(Value::as_array).map(Vec::len);
        tracing::info!(name: "outcome", parent: &self.span, action, target, outcome, code, exit_code, denials);
        self.write(&[record])
    }

    fn record(&self, kind: &str, details: Value) -> Record {
        [("kind".into(), kind.into())]
            .into_iter()
            .chain(self.shared.clone())
            .chain(members(details))
            .collect()
    }

    /// Each log is tried, whatever becomes of the others.
    fn write(&self, records: &[Record]) -> Result<(), Problem> {
        let _turn = self.turn.try_lock().unwrap_or_else(|_| {
            let turn = lock(&self.turn);
            // Long enough for another process to get its turn.
            std::thread::sleep(2 * audit::LOCK_POLL);
            turn
        });
        let append = |log: &Log| {
            let mut records = records.to_vec();
            for record in records.iter_mut().filter(|_| !log.prompts.value) {
                record.shift_remove("args");
            }
            audit::append(log, &records)
        };
        self.logs.iter().map(append).fold(Ok(()), Result::and)
    }

    /// For what a caller or a script chose: also without the secrets that policy names.
    fn clean(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.redactor.text(&mut text);
        self.mask(&text)
    }

    /// Of bounded length, and without the keys that the scanner knows by their shape. That is all for
    /// the names of skills, files and policies, or a project could blank them by calling them secrets.
    fn mask(&self, text: &str) -> String {
        // With room for a key that begins before the cut.
        let masked = self
            .rules
            .iter()
            .fold(part(text, ..2 * MAX_TEXT_BYTES).into(), |text: String, rules| rules.mask(&text));
        format!("{}{}", part(&masked, ..MAX_TEXT_BYTES), if text.len() > MAX_TEXT_BYTES { "…" } else { "" })
    }
}

/// A message quotes long text only in part, and a secret that is cut in two would not be known.
fn without_excerpts(message: &str) -> String {
    let without = |piece: &str| {
        let start =
            piece.strip_suffix('…').and_then(|quoted| quoted.char_indices().nth_back(EXCERPT_CHARS - 1));
        start.map_or(piece.into(), |(start, _)| format!("{}…", part(piece, ..start)))
    };
    message.split_inclusive('…').map(without).collect()
}

fn members(value: Value) -> Record {
    if let Value::Object(members) = value { members } else { Record::new() }
}
