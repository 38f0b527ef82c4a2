//! One task while it runs, whatever protocol its worker speaks.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::json;

use super::archive::{
    Changed, Failure, FailureKind, INTERRUPTED, ProcState, Refused, Status, Task, now, word,
};
use super::changes::{INCOMPLETE, Stock};
use super::desk::{Desk, Order};
use super::journal::Journal;
use crate::base::words::{EXCERPT_CHARS, excerpt, one_line};
use crate::headless::FLOOD;
use crate::runtime::{Denial, Error, RunResult, Warden};

/// How soon an order is noticed.
pub(super) const TICK: Duration = Duration::from_millis(25);
const MAX_FILES: usize = 200;
const MAX_NOTES: usize = 100;
const MAX_ACTIVITIES: usize = 5;
const MAX_ERROR_CHARS: usize = 10 * EXCERPT_CHARS;
const SUMMARY_LINES: usize = 10;

/// A task that is allowed and on record, and not yet begun.
pub(super) struct Job {
    pub(super) task_id: String,
    pub(super) message: String,
    pub(super) result: File,
    pub(super) stock: Stock,
}

/// Why a turn did not come to its end.
pub(super) enum Fault {
    Ordered(Order),
    Silent,
    /// Its output has ended.
    Gone,
    Failed(FailureKind, String),
}

pub(super) struct Turn<'a> {
    pub(super) desk: &'a Desk,
    pub(super) warden: &'a Warden,
    pub(super) journal: Journal<'a>,
    pub(super) task_id: String,
    pub(super) message: String,
    /// What the worker is being asked, for the diagnostics.
    pub(super) operation: String,
    pub(super) is_prompt_sent: bool,
    stock: Stock,
}

impl<'a> Turn<'a> {
    pub(super) fn new(desk: &'a Desk, warden: &'a Arc<Warden>, transcript: &'a File, job: Job) -> Self {
        let Job { task_id, message, result, stock } = job;
        let journal = Journal::new(warden.clone(), transcript, result, task_id.clone());
        Self {
            desk,
            warden,
            journal,
            task_id,
            message,
            operation: "spawn".into(),
            is_prompt_sent: false,
            stock,
        }
    }

    /// A worker's words, fit for one line.
    pub(super) fn quote(&self, text: &str) -> String {
        excerpt(&one_line(&self.warden.clean(text)))
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Task)) {
        self.desk.state().task.as_mut().map(change);
    }

    pub(super) fn warn(&self, warning: &str) {
        let warning = self.warden.clean(warning);
        self.update(|task| add_once(&mut task.warnings, warning));
    }

    pub(super) fn refuse(&self, refused: Refused) {
        self.update(|task| add_once(&mut task.denials, refused));
    }

    pub(super) fn note_activity(&self, what: &str) {
        let what = self.quote(what);
        self.update(|Task { recent_activity, .. }| {
            recent_activity.push(what);
            recent_activity.dedup();
            recent_activity.drain(..recent_activity.len().saturating_sub(MAX_ACTIVITIES));
        });
    }

    /// It goes to a command line or a request later on, and only a plain one is kept.
    pub(super) fn name_conversation(&self, id: &str) {
        let is_plain = super::is_plain(id) && self.warden.clean(id) == id;
        self.desk.state().session.native_session_id = is_plain.then(|| id.into());
        // If that cannot be saved, nor can the task, which then fails.
        _ = self.desk.save();
    }

    /// On disk before the prompt leaves, so that a crash never hides that it may have been sent.
    pub(super) fn begin_prompt(&mut self, operation: &str) -> Result<(), Fault> {
        self.check()?;
        let mut state = self.desk.state();
        (state.session.proc_state, state.session.turns) = (ProcState::Busy, state.session.turns + 1);
        drop(state);
        self.update(|task| (task.status, task.started_at) = (Status::Running, Some(now())));
        self.desk.save().map_err(|error| Fault::Failed(FailureKind::Unknown, error.to_string()))?;
        self.journal.record("prompt_sent", json!({ "text": self.message }));
        (self.operation, self.is_prompt_sent) = (operation.into(), true);
        Ok(())
    }

    /// The next event, if one comes soon. Orders and limits are looked at even while events pour in.
    pub(super) fn next<E>(&mut self, events: &Receiver<E>) -> Result<Option<E>, Fault> {
        self.check()?;
        if self.desk.definition.stall_timeout.is_some_and(|most| self.desk.pipe.silence() > most) {
            return Err(Fault::Silent);
        }
        receive(events)
    }

    fn check(&self) -> Result<(), Fault> {
        if let Some(error) = &self.journal.failure {
            return Err(Fault::Failed(FailureKind::Unknown, format!("cannot write the transcript: {error}")));
        }
        self.desk.state().order.map_or(Ok(()), |order| Err(Fault::Ordered(order)))
    }

    /// `outcome` has the reason for which the worker stopped. `exit` is there if its process has gone.
    pub(super) fn finish(mut self, outcome: Result<String, Fault>, exit: Option<&Result<RunResult, Error>>) {
        self.journal.flush();
        let Some(mut task) = self.desk.state().task.clone() else { return };
        let outcome = outcome.and_then(|reason| match self.check() {
            Err(fault @ Fault::Failed(..)) => Err(fault),
            _ => Ok(reason),
        });
        let verdict = match outcome {
            Ok(reason) if reason == "cancelled" => Ok((Status::Cancelled, reason)),
            Ok(reason) => Ok((Status::Completed, self.quote(&reason))),
            Err(Fault::Ordered(Order::Cancel | Order::End)) => Ok((Status::Cancelled, "cancelled".into())),
            Err(fault) => Err(self.diagnose(fault, exit)),
        };
        let (denials, changes, recorded) = self
            .warden
            .end_task(&self.task_id, &word(verdict.as_ref().map_or(Status::Failed, |(status, _)| *status)));
        let unrecorded = |problem| ("error", FailureKind::Unknown, format!("{problem}"));
        match verdict.and_then(|verdict| recorded.map(|()| verdict).map_err(unrecorded)) {
            Ok((status, reason)) => (task.status, task.stop_reason) = (status, Some(reason)),
            Err((reason, kind, error)) => {
                (task.status, task.stop_reason) = (Status::Failed, Some(reason.into()));
                task.error = Some(self.warden.clean(&error).chars().take(MAX_ERROR_CHARS).collect());
                task.failure = Some(self.failure(kind, exit));
                let hints = exit.into_iter().flatten().flat_map(|result| &result.hints);
                hints.for_each(|hint| add_once(&mut task.warnings, self.warden.clean(&hint.hint)));
            }
        }
        // Agents look for settings in each folder above theirs, and do without. The audit log has those too.
        let is_routine =
            |denial: &Denial| denial.kind == "read" && Path::new(&task.cwd).starts_with(&denial.target);
        let denials: Vec<_> = denials.into_iter().filter(|denial| !is_routine(denial)).collect();
        // However many requests were refused, what the sandbox refused has its place.
        task.denials.extend(denials.into_iter().map(|Denial { kind, target, hint }| Refused {
            kind: kind.into(),
            target,
            hint,
        }));
        task.protected_changes = changes
            .into_iter()
            .map(|change| Changed { path: change.path, change: change.change.into() })
            .collect();
        let files = self.stock.changes();
        task.files_changed = files.iter().take(MAX_FILES).map(|path| self.warden.clean(path)).collect();
        task.files_changed_total = files.len();
        task.warnings.extend((!self.stock.is_complete).then(|| INCOMPLETE.into()));
        task.finished_at = Some(now());
        task.update_elapsed();
        let end = json!({ "status": task.status, "stop_reason": task.stop_reason, "error": task.error });
        self.journal.record("turn_end", end);
        self.desk.close_task(&task, exit.is_none());
    }

    /// The `stop_reason`, the kind and the message.
    fn diagnose(
        &self,
        fault: Fault,
        exit: Option<&Result<RunResult, Error>>,
    ) -> (&'static str, FailureKind, String) {
        let name = &self.desk.definition.name;
        match (fault, exit) {
            _ if self.desk.pipe.has_flooded() => {
                ("error", FailureKind::ProtocolError, format!("{name} was ended: {FLOOD}"))
            }
            (Fault::Ordered(_), _) => ("interrupted", FailureKind::ConnectionClosed, INTERRUPTED.into()),
            (Fault::Silent, _) => {
                let most = self.desk.definition.stall_timeout.unwrap_or_default().as_secs_f64();
                let message = format!(
                    "{name} was silent for {most} s; if it needs longer, raise `stall_timeout_sec` in agents.toml"
                );
                ("stalled", FailureKind::Timeout, message)
            }
            (Fault::Failed(kind, why), _) => {
                ("error", kind, format!("{name} failed at {}: {why}", self.operation))
            }
            (Fault::Gone, Some(Ok(result))) => (
                "error",
                FailureKind::WorkerExit,
                format!("{name} {} during {}", result.ending(), self.operation),
            ),
            (Fault::Gone, Some(Err(error))) => {
                ("error", FailureKind::Unknown, format!("{error}; {}", error.remedy()))
            }
            (Fault::Gone, None) => {
                ("error", FailureKind::ConnectionClosed, format!("{name} closed its output"))
            }
        }
    }

    fn failure(&self, kind: FailureKind, exit: Option<&Result<RunResult, Error>>) -> Failure {
        let complaint = self.warden.clean(&self.desk.pipe.complaint());
        let mut lines: Vec<_> = complaint
            .lines()
            .rev()
            .filter(|line| !line.trim().is_empty())
            .take(SUMMARY_LINES)
            .map(excerpt)
            .collect();
        lines.reverse();
        Failure {
            operation: self.operation.clone(),
            kind,
            prompt_may_have_been_sent: self.is_prompt_sent,
            exit_code: exit
                .and_then(|exit| exit.as_ref().ok()?.shell_status())
                .filter(|_| kind == FailureKind::WorkerExit),
            stderr_summary: (!lines.is_empty()).then(|| lines.join("\n")),
        }
    }
}

pub(super) fn receive<E>(events: &Receiver<E>) -> Result<Option<E>, Fault> {
    match events.recv_timeout(TICK) {
        Err(RecvTimeoutError::Disconnected) => Err(Fault::Gone),
        event => Ok(event.ok()),
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < MAX_NOTES && !list.contains(&item) {
        list.push(item);
    }
}
