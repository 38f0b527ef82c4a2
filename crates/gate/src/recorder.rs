//! Writes one action's decisions and outcomes to the audit logs and to `tracing`, without secrets.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use skillbridge_base::digest::Digest;
use skillbridge_base::machine;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_policy::{Action, Decision, Endpoint, Log, LogOwner, Ruling, Subject};
use skillbridge_sandbox::Tier;
use skillbridge_scan::RuleSet;
use skillbridge_skill::File;
use tracing::field::Empty;

use crate::audit::{self, Record};
use crate::record_filter::RecordFilter;
use crate::secrets::values_of;
use crate::{ActionRequest, Error, Redactor, WorkerLaunch};

/// The request that an action belongs to, as its records need to know it.
pub struct RecordSource<'a> {
    pub trace_id: &'a str,
    /// The action's number within the request.
    pub step: u64,
    pub span: &'a tracing::Span,
    /// The variables that the request brings for a worker. Policy may call any of them a secret.
    pub supplied: &'a [(String, String)],
    /// The scanner's rules, which know keys by their shape.
    pub rules: &'a Arc<RuleSet>,
    /// Is told when the default log cannot be written.
    pub on_unrecorded: fn(&Problem),
}

/// Records are built with their texts as they are. Each log's filter removes the secrets on writing.
pub struct Recorder {
    logs: Vec<(Log, RecordFilter)>,
    on_unrecorded: fn(&Problem),
    /// The members that all records of the action share.
    shared: Record,
    /// The action and its target, for its outcome.
    own: Record,
    /// The digest of the policy with its candidates in place.
    shadow_digest: Option<Digest>,
    /// A run's connections queue here. If they queued for the file's lock, other processes would never get it.
    turn: Mutex<()>,
    redactor: Arc<Redactor>,
    /// The filter for `tracing`. It is `None` if there is neither a log nor a subscriber.
    filter: Option<RecordFilter>,
    span: tracing::Span,
}

impl Recorder {
    /// The most items that one list in a record has.
    pub const MAX_ITEMS: usize = 100;

    pub(crate) fn new(
        request: &ActionRequest,
        shadow: Option<&ActionRequest>,
        source: &RecordSource,
    ) -> Self {
        let (engine, ActionRequest { context, subject, caller, action, target }) =
            (request.engine(), request);
        let &RecordSource { trace_id, step, supplied, rules, on_unrecorded, .. } = source;
        let span = tracing::info_span!(
            parent: source.span,
            "action",
            otel.name = action.name(),
            otel.status_code = Empty,
            skillbridge.step = step,
            skillbridge.target = Empty,
            skillbridge.skill = Empty,
            skillbridge.skill_digest = Empty,
            skillbridge.policy_digest = Empty,
        );
        let mut recorder = Self {
            logs: Vec::new(),
            on_unrecorded,
            shared: Record::new(),
            own: Record::new(),
            shadow_digest: shadow.map(|shadow| shadow.engine().digest()),
            turn: Mutex::new(()),
            redactor: context.secrets.redactor(engine, supplied),
            filter: None,
            span,
        };
        let span = &recorder.span;
        if engine.logs().is_empty() && span.is_disabled() {
            return recorder;
        }
        let filter = RecordFilter { redactor: recorder.redactor.clone(), rules: rules.clone() };
        let policy = engine.digest().to_string();
        span.record("skillbridge.target", filter.clean(target)).record("skillbridge.policy_digest", &policy);
        let skill = subject.map(|Subject { skill, inspection, skill_policy }| {
            let (id, digest) = (&skill.ids.unique, inspection.snapshot.digest.to_string());
            span.record("skillbridge.skill", filter.mask(id)).record("skillbridge.skill_digest", &digest);
            let (name, path) = (&skill.header.manifest.name, skill.folder.canonical.to_string_lossy());
            let (source, signer) = (&skill_policy.provenance.source, skill_policy.signer());
            let mut about =
                members(json!({ "id": id, "name": name, "path": path, "digest": digest, "source": source, "signer": signer,
                    "signedDigest": skill_policy.signature().and_then(|signature| signature.digest.as_ref()) }));
            about.retain(|_, value| !value.is_null());
            about
        });
        let caller = json!({ "name": caller.name, "surface": caller.surface, "groups": caller.groups });
        recorder.shared = members(
            json!({ "traceId": trace_id, "step": step, "user": machine::user(), "host": machine::host(),
                "caller": caller, "skill": skill, "policyDigest": policy }),
        );
        recorder.own = members(json!({ "action": action, "target": target }));
        recorder.logs =
            engine.logs().iter().map(|log| (log.clone(), filter_for(log, &filter, supplied))).collect();
        recorder.filter = Some(filter);
        recorder
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// What the decision on a worker's task says about that task.
    pub(crate) fn task_details(worker: &WorkerLaunch) -> Record {
        let folder = worker.task_request.as_ref().map(|task| task.folder.to_string_lossy());
        members(json!({ "taskId": worker.task, "folder": folder }))
    }

    /// What a run's decisions say about it. Arguments are the caller's words, so they count as prompts.
    pub(crate) fn launch_details(&self, tier: Tier, program: Option<&String>, args: &[String]) -> Record {
        let has_prompts = self.logs.iter().any(|(log, _)| log.prompts.value);
        let kept = has_prompts.then(|| args.iter().take(Self::MAX_ITEMS).collect::<Vec<_>>());
        members(json!({ "tier": tier, "program": program, "argCount": args.len(), "args": kept }))
    }

    /// Records decisions that are not part of a ruling, or that are acted on before the ruling is complete.
    pub(crate) fn record_decisions(&self, decisions: &[Decision]) -> Result<(), Problem> {
        if self.filter.is_none() || decisions.is_empty() {
            return Ok(());
        }
        self.write(&Vec::from_iter(decisions.iter().map(|decision| self.decision(decision, &Record::new()))))
    }

    /// Returns the denial, which now also says so if it could not be recorded.
    pub(crate) fn record_denial(&self, denial: Decision) -> Decision {
        match self.record_decisions(std::slice::from_ref(&denial)) {
            Ok(()) => denial,
            Err(problem) => also_unrecorded(denial, &problem),
        }
    }

    /// Returns the same ruling once it is in every log, and a denial if it is not. `details` go into the
    /// record of the action that was asked for.
    pub(crate) fn record_ruling<T>(&self, ruling: Ruling<T>, details: &Record) -> Ruling<T> {
        if self.filter.is_none() {
            return ruling;
        }
        let Ruling { decisions, outcome } = ruling;
        let all = decisions.iter().chain(outcome.as_ref().err().map(|denial| &**denial));
        let records: Vec<_> = all.map(|decision| self.decision(decision, details)).collect();
        let outcome = match (self.write(&records), outcome) {
            (Ok(()), outcome) => outcome,
            (Err(problem), Err(denial)) => Err(also_unrecorded(*denial, &problem).into()),
            (Err(problem), Ok(_)) => {
                let (action, target) =
                    decisions.first().map_or((Action::RunCommand, ""), |first| (first.action, &first.target));
                let denial = Decision::denial(action, target, "audit", problem);
                // A log that did take the allow must also show that it was not used.
                let _ = self.write(&[self.decision(&denial, details)]);
                Err(denial.into())
            }
        };
        Ruling { decisions, outcome }
    }

    fn decision(&self, decision: &Decision, details: &Record) -> Record {
        // A denial that no policy made has its target as it is shown to a caller: cut, and without secrets.
        let is_shortened = decision.policies.is_empty()
            && (decision.target.ends_with('…') || decision.target.contains("[REDACTED:"));
        let asked = self.own.get("target").and_then(Value::as_str).filter(|_| is_shortened);
        let policies = decision.policies.iter().take(Self::MAX_ITEMS);
        let policies = policies.map(|policy| json!({ "id": policy.id, "origin": policy.origin.to_string() }));
        let mut record = self.record(
            "decision",
            json!({
                "action": decision.action,
                "target": asked.unwrap_or(&decision.target),
                "decision": if decision.allowed { "allow" } else { "deny" },
                "code": decision.code,
                "reason": decision.reason,
                "policy": decision.policy,
                "policies": policies.collect::<Vec<_>>(),
                "origin": decision.origin.as_ref().map(ToString::to_string),
                "shadow": decision.shadow.as_ref().map(|shadow| json!({
                    "decision": if shadow.allowed { "allow" } else { "deny" },
                    "code": shadow.code,
                    "reason": shadow.reason,
                    "policy": shadow.policy,
                    "origin": shadow.origin.as_ref().map(ToString::to_string),
                    "policyDigest": self.shadow_digest,
                })),
            }),
        );
        if let Some(shown) = self.for_tracing(&record) {
            let [action, target, decision, code, policy] = ["action", "target", "decision", "code", "policy"]
                .map(|key| shown.get(key).and_then(Value::as_str));
            tracing::info!(name: "decision", parent: &self.span, action, target, decision, code, policy);
        }
        if matches!(
            decision.action,
            Action::RunScript | Action::RunCommand | Action::Dispatch | Action::UseTool
        ) {
            record.extend(details.clone());
        }
        record
    }

    pub(crate) fn served(&self, action: Action, file: &File) -> Result<(), Problem> {
        self.outcome(
            "served",
            || json!({ "action": action, "target": file.path.as_str(), "bytes": file.size }),
        )
    }

    /// `reached` is `None` for a failure, and has no address if the company's proxy made the connection.
    pub(crate) fn connected(
        &self,
        endpoint: &Endpoint,
        reached: Option<Option<SocketAddr>>,
        proxy: Option<&Endpoint>,
    ) -> Result<(), Problem> {
        self.outcome(if reached.is_some() { "connected" } else { "unreachable" }, || {
            let address = reached.flatten().map(|address| address.to_string());
            let mut details = members(
                json!({ "action": Action::Connect, "target": endpoint.to_string(), "address": address }),
            );
            details.extend(proxy.map(|proxy| ("proxy".into(), proxy.to_string().into())));
            details.into()
        })
    }

    /// Marks the action's span as failed.
    pub fn mark_failed(&self) {
        self.span.record("otel.status_code", "ERROR");
    }

    /// Records that the action failed. A denial has been recorded already, as a decision.
    pub fn failed(&self, error: &Error) {
        self.mark_failed();
        if let Ok(problem) = error.cause() {
            // Nothing took effect, and the caller is told of the first fault.
            let _ = self.outcome("failed", || json!({ "code": problem.code, "reason": problem.message }));
        }
    }

    /// Records how the action ended. `details` is a JSON object, and is built only if it is needed.
    pub fn outcome(&self, outcome: &str, details: impl FnOnce() -> Value) -> Result<(), Problem> {
        if self.filter.is_none() {
            return Ok(());
        }
        let mut record = self.record("outcome", self.own.clone().into());
        record.insert("outcome".into(), outcome.into());
        // The details may name another action and target, but not change what the record is or whose it is.
        let is_fixed = |key: &str| matches!(key, "kind" | "outcome") || self.shared.contains_key(key);
        record.extend(members(details()).into_iter().filter(|(key, _)| !is_fixed(key)));
        if let Some(shown) = self.for_tracing(&record) {
            let [action, target, code] =
                ["action", "target", "code"].map(|key| shown.get(key).and_then(Value::as_str));
            let exit_code = shown.get("exitCode").and_then(Value::as_i64);
            let denials = shown.get("denials").and_then(Value::as_array).map(Vec::len);
            tracing::info!(name: "outcome", parent: &self.span, action, target, outcome, code, exit_code, denials);
        }
        self.write(&[record])
    }

    fn for_tracing(&self, record: &Record) -> Option<Record> {
        self.filter.as_ref().filter(|_| !self.span.is_disabled()).map(|filter| filter.record(record))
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
        let append = |(log, filter): &(Log, RecordFilter)| {
            let mut records: Vec<_> = records.iter().map(|record| filter.record(record)).collect();
            for record in records.iter_mut().filter(|_| !log.prompts.value) {
                record.shift_remove("args");
            }
            match audit::append(log, &records) {
                Err(problem) if log.owner == LogOwner::Nobody => {
                    (self.on_unrecorded)(&problem);
                    Ok(())
                }
                written => written,
            }
        };
        self.logs.iter().map(append).fold(Ok(()), Result::and)
    }
}

/// A user or a project can declare secrets and add rules, and could blank anything in a log with them.
/// So the organisation's log is filtered only by its own secrets and the built-in rules.
fn filter_for(log: &Log, usual: &RecordFilter, supplied: &[(String, String)]) -> RecordFilter {
    let LogOwner::Organisation { secrets } = &log.owner else { return usual.clone() };
    let values = values_of(secrets, supplied);
    RecordFilter {
        redactor: Redactor::new(values.iter().map(|(name, value)| (name.as_str(), value))).into(),
        rules: RuleSet::load(&[]).unwrap_or_else(|_| usual.rules.clone()),
    }
}

fn also_unrecorded(mut denial: Decision, problem: &Problem) -> Decision {
    *denial.remedy.get_or_insert_default() +=
        &format!(". Also, this denial is not on record: {}", problem.message);
    denial
}

fn members(value: Value) -> Record {
    if let Value::Object(members) = value { members } else { Record::new() }
}
