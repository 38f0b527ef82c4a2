//! One task while it runs, whatever protocol its worker speaks.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::json;
use skillbridge_agents::headless::OUTPUT_LIMIT_MESSAGE;
use skillbridge_base::files::slashed;
use skillbridge_base::words::{EXCERPT_CHARS, excerpt, one_line};
use skillbridge_runtime::{ChangeReport, Denial, Error, RunMonitor, RunResult};

use super::journal::Journal;
use super::live_session::{LiveSession, StopRequest};
use super::store::{
    Failure, FailureKind, INTERRUPTED, ProcState, ProtectedChange, Status, Task, TaskDenial, now, word,
};

/// How often a wait checks for a stop request.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(25);
const MAX_FILES: usize = 200;
const MAX_NOTES: usize = 100;
const MAX_ACTIVITIES: usize = 5;
const MAX_ERROR_CHARS: usize = 10 * EXCERPT_CHARS;
const SUMMARY_LINES: usize = 10;

/// A task that has been allowed and saved, but not yet started.
pub(crate) struct Job {
    pub(crate) task_id: String,
    pub(crate) message: String,
    pub(crate) result: File,
}

/// Why a turn ended early.
pub(crate) enum TurnError {
    Stopped(StopRequest),
    Stalled,
    OutputClosed,
    Failed(FailureKind, String),
}

pub(crate) struct Turn<'a> {
    pub(crate) live: &'a LiveSession,
    pub(crate) monitor: &'a RunMonitor,
    pub(crate) journal: Journal<'a>,
    pub(crate) task_id: String,
    pub(crate) message: String,
    /// The request that is in progress, for error messages.
    pub(crate) operation: String,
    pub(crate) is_prompt_sent: bool,
}

impl<'a> Turn<'a> {
    pub(crate) fn new(
        live: &'a LiveSession,
        monitor: &'a Arc<RunMonitor>,
        transcript: &'a File,
        job: Job,
    ) -> Self {
        let Job { task_id, message, result } = job;
        let journal = Journal::new(monitor.clone(), transcript, result, task_id.clone());
        Self { live, monitor, journal, task_id, message, operation: "spawn".into(), is_prompt_sent: false }
    }

    /// Redacts a worker's text, and shortens it to one line.
    pub(crate) fn quote(&self, text: &str) -> String {
        excerpt(&one_line(&self.monitor.clean(text)))
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Task)) {
        if let Some(task) = &mut self.live.state().task {
            change(task);
        }
    }

    pub(crate) fn warn(&self, warning: &str) {
        let warning = self.monitor.clean(warning);
        self.update(|task| add_once(&mut task.warnings, warning));
    }

    pub(crate) fn refuse(&self, refused: TaskDenial) {
        self.update(|task| add_once(&mut task.denials, refused));
    }

    pub(crate) fn note_activity(&self, what: &str) {
        let what = self.quote(what);
        self.update(|Task { recent_activity, .. }| {
            recent_activity.push(what);
            recent_activity.dedup();
            recent_activity.drain(..recent_activity.len().saturating_sub(MAX_ACTIVITIES));
        });
    }

    /// The id later goes on a command line or into a request, so it is kept only if it is a safe argument and holds
    /// no secret.
    pub(crate) fn set_conversation_id(&self, id: &str) {
        let is_safe_argument = super::is_safe_argument(id) && self.monitor.clean(id) == id;
        self.live.state().session.native_session_id = is_safe_argument.then(|| id.into());
        // If this save fails, saving the task will fail too and report the error.
        _ = self.live.save();
    }

    /// Saves the task as running before the prompt is sent, so that after a crash it is known that it may have been
    /// sent.
    pub(crate) fn begin_prompt(&mut self, operation: &str) -> Result<(), TurnError> {
        self.check()?;
        let mut state = self.live.state();
        (state.session.proc_state, state.session.turns) = (ProcState::Busy, state.session.turns + 1);
        drop(state);
        self.update(|task| (task.status, task.started_at) = (Status::Running, Some(now())));
        self.live.save().map_err(|error| TurnError::Failed(FailureKind::Unknown, error.to_string()))?;
        self.journal.record("prompt_sent", json!({ "text": self.message }));
        (self.operation, self.is_prompt_sent) = (operation.into(), true);
        Ok(())
    }

    /// Waits briefly for the next event. Stop requests and limits are checked on every call, even under a flood of
    /// events.
    pub(crate) fn next<E>(&mut self, events: &Receiver<E>) -> Result<Option<E>, TurnError> {
        self.check()?;
        if self.live.definition.stall_timeout.is_some_and(|limit| self.live.pipe.silence() > limit) {
            return Err(TurnError::Stalled);
        }
        receive(events)
    }

    fn check(&self) -> Result<(), TurnError> {
        if let Some(error) = &self.journal.failure {
            return Err(TurnError::Failed(
                FailureKind::Unknown,
                format!("cannot write the transcript: {error}"),
            ));
        }
        self.live.state().stop_request.map_or(Ok(()), |stop_request| Err(TurnError::Stopped(stop_request)))
    }

    /// `outcome` holds the worker's stop reason. `exit` is set if the process has exited.
    pub(crate) fn finish(
        mut self,
        outcome: Result<String, TurnError>,
        exit: Option<&Result<RunResult, Error>>,
    ) {
        self.journal.flush();
        let Some(mut task) = self.live.state().task.clone() else { return };
        let outcome = outcome.and_then(|reason| match self.check() {
            Err(turn_error @ TurnError::Failed(..)) => Err(turn_error),
            _ => Ok(reason),
        });
        let verdict = match outcome {
            Ok(reason) if reason == "cancelled" => Ok((Status::Cancelled, reason)),
            Ok(reason) => Ok((Status::Completed, self.quote(&reason))),
            Err(TurnError::Stopped(StopRequest::Cancel | StopRequest::End)) => {
                Ok((Status::Cancelled, "cancelled".into()))
            }
            Err(turn_error) => Err(self.diagnose(turn_error, exit)),
        };
        let (denials, changes, recorded) = self
            .monitor
            .end_task(&self.task_id, &word(verdict.as_ref().map_or(Status::Failed, |(status, _)| *status)));
        let unrecorded = |problem| ("error", FailureKind::Unknown, format!("{problem}"));
        match verdict.and_then(|verdict| recorded.map(|()| verdict).map_err(unrecorded)) {
            Ok((status, reason)) => (task.status, task.stop_reason) = (status, Some(reason)),
            Err((reason, kind, error)) => {
                (task.status, task.stop_reason) = (Status::Failed, Some(reason.into()));
                task.error = Some(self.monitor.clean(&error).chars().take(MAX_ERROR_CHARS).collect());
                task.failure = Some(self.failure(kind, exit));
                if let Some(Ok(result)) = exit {
                    for hint in &result.hints {
                        add_once(&mut task.warnings, self.monitor.clean(&hint.hint));
                    }
                }
            }
        }
        add_sandbox_denials(&mut task, denials);
        self.add_changes(&mut task, changes);
        task.finished_at = Some(now());
        task.update_elapsed();
        let end = json!({ "status": task.status, "stop_reason": task.stop_reason, "error": task.error });
        self.journal.record("turn_end", end);
        self.live.close_task(&task, exit.is_none());
    }

    fn add_changes(&self, task: &mut Task, changes: ChangeReport) {
        let files = changes.all.iter().filter(|changed| !changed.is_folder);
        let files = files.filter_map(|changed| changed.path.strip_prefix(&task.cwd).ok());
        let files: Vec<_> = files.filter(|path| path.iter().all(|name| name != ".git")).collect();
        task.files_changed =
            files.iter().take(MAX_FILES).map(|path| self.monitor.clean(&slashed(path))).collect();
        task.files_changed_total = files.len();
        let protected = changes.protected.into_iter();
        task.protected_changes = protected
            .map(|change| ProtectedChange { path: change.path, change: change.change.into() })
            .collect();
        for hint in changes.hints {
            add_once(&mut task.warnings, self.monitor.clean(&hint.hint));
        }
    }

    /// The `stop_reason`, the kind and the message.
    fn diagnose(
        &self,
        turn_error: TurnError,
        exit: Option<&Result<RunResult, Error>>,
    ) -> (&'static str, FailureKind, String) {
        let name = &self.live.definition.name;
        match (turn_error, exit) {
            _ if self.live.pipe.has_flooded() => {
                ("error", FailureKind::ProtocolError, format!("{name} was ended: {OUTPUT_LIMIT_MESSAGE}"))
            }
            (TurnError::Stopped(_), _) => ("interrupted", FailureKind::ConnectionClosed, INTERRUPTED.into()),
            (TurnError::Stalled, _) => {
                let limit = self.live.definition.stall_timeout.unwrap_or_default().as_secs_f64();
                let message = format!(
                    "{name} was silent for {limit} s; if it needs longer, raise `stall_timeout_sec` in agents.toml"
                );
                ("stalled", FailureKind::Timeout, message)
            }
            (TurnError::Failed(kind, why), _) => {
                ("error", kind, format!("{name} failed at {}: {why}", self.operation))
            }
            (TurnError::OutputClosed, Some(Ok(result))) => (
                "error",
                FailureKind::WorkerExit,
                format!("{name} {} during {}", result.ending(), self.operation),
            ),
            (TurnError::OutputClosed, Some(Err(error))) => {
                ("error", FailureKind::Unknown, format!("{error}; {}", error.remedy()))
            }
            (TurnError::OutputClosed, None) => {
                ("error", FailureKind::ConnectionClosed, format!("{name} closed its output"))
            }
        }
    }

    fn failure(&self, kind: FailureKind, exit: Option<&Result<RunResult, Error>>) -> Failure {
        let stderr_tail = self.monitor.clean(&self.live.pipe.stderr_tail());
        let mut lines: Vec<_> = stderr_tail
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

pub(crate) fn receive<E>(events: &Receiver<E>) -> Result<Option<E>, TurnError> {
    match events.recv_timeout(POLL_INTERVAL) {
        Err(RecvTimeoutError::Disconnected) => Err(TurnError::OutputClosed),
        event => Ok(event.ok()),
    }
}

/// These are added even if refused permission requests have already filled the list.
fn add_sandbox_denials(task: &mut Task, denials: impl IntoIterator<Item = Denial>) {
    for Denial { kind, target, hint, .. } in denials {
        // Agents look for settings in every folder above theirs, and manage without. The audit log keeps those denials.
        let is_routine = kind == "read" && Path::new(&task.cwd).starts_with(&target);
        if !is_routine {
            task.denials.push(TaskDenial { kind: kind.into(), target, hint });
        }
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < MAX_NOTES && !list.contains(&item) {
        list.push(item);
    }
}
