//! Sessions and tasks, as they are stored and as they are shown.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::workers::config::Protocol;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) session_id: String,
    pub(in crate::workers) agent: String,
    pub(in crate::workers) protocol: Protocol,
    pub(in crate::workers) cwd: String,
    /// The worker's own name for the conversation.
    pub(in crate::workers) native_session_id: Option<String>,
    pub(in crate::workers) proc_state: ProcState,
    pub(in crate::workers) revivable: bool,
    pub(in crate::workers) turns: u64,
    pub(in crate::workers) title: Option<String>,
    pub(in crate::workers) model: Option<String>,
    pub(in crate::workers) effort: Option<Effort>,
    pub(in crate::workers) created_at: String,
    pub(in crate::workers) last_active_at: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::workers) enum ProcState {
    Spawning,
    Ready,
    Busy,
    IdleUnloaded,
    Dead,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Effort {
    Off,
    Low,
    Medium,
    High,
    Max,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) task_id: String,
    pub(crate) session_id: String,
    pub(in crate::workers) agent: String,
    pub(in crate::workers) cwd: String,
    pub(crate) status: Status,
    pub(crate) stop_reason: Option<String>,
    pub(crate) error: Option<String>,
    pub(crate) failure: Option<Failure>,
    pub(crate) warnings: Vec<String>,
    pub(crate) denials: Vec<Refused>,
    pub(crate) protected_changes: Vec<Changed>,
    pub(crate) files_changed: Vec<String>,
    pub(crate) files_changed_total: usize,
    pub(in crate::workers) model: Option<String>,
    pub(in crate::workers) effort: Option<Effort>,
    pub(in crate::workers) observed_model: Option<String>,
    pub(in crate::workers) observed_effort: Option<String>,
    pub(in crate::workers) usage: serde_json::Map<String, Value>,
    pub(crate) recent_activity: Vec<String>,
    pub(in crate::workers) created_at: String,
    pub(in crate::workers) started_at: Option<String>,
    pub(in crate::workers) finished_at: Option<String>,
    pub(in crate::workers) elapsed_sec: f64,
    /// Only while it runs.
    pub(in crate::workers) silent_for_sec: Option<f64>,
    pub(in crate::workers) stall_timeout_sec: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    /// Its worker is starting.
    #[default]
    Queued,
    Running,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(in crate::workers) operation: String,
    pub(in crate::workers) kind: FailureKind,
    pub(in crate::workers) prompt_may_have_been_sent: bool,
    pub(in crate::workers) exit_code: Option<i32>,
    pub(crate) stderr_summary: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::workers) enum FailureKind {
    Timeout,
    AuthRequired,
    ProtocolError,
    WorkerExit,
    ConnectionClosed,
    UnsupportedModel,
    Unknown,
}

/// By the sandbox, or in answer to a request for permission.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refused {
    pub(crate) kind: String,
    pub(crate) target: String,
    pub(crate) hint: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Changed {
    pub(crate) path: String,
    pub(crate) change: String,
}

impl Status {
    pub(crate) fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl Session {
    pub(in crate::workers) fn has_process(&self) -> bool {
        !matches!(self.proc_state, ProcState::IdleUnloaded | ProcState::Dead)
    }

    /// What it is once its process has gone without a fault.
    pub(in crate::workers) fn unload(&mut self) {
        let can_go_on = self.revivable && self.native_session_id.is_some();
        self.proc_state = if can_go_on { ProcState::IdleUnloaded } else { ProcState::Dead };
    }
}

impl Task {
    pub(in crate::workers) fn update_elapsed(&mut self) {
        let since = self.created_at.parse().map(|created| Timestamp::now().duration_since(created));
        self.elapsed_sec = since.map_or(0.0, |time| seconds(time.unsigned_abs()));
    }

    /// Its gateway ended while it ran.
    pub(super) fn interrupted(self) -> Self {
        let was_sent = self.status == Status::Running;
        let failure = Failure {
            operation: if was_sent { "session/prompt" } else { "initialize" }.into(),
            kind: FailureKind::ConnectionClosed,
            prompt_may_have_been_sent: was_sent,
            exit_code: None,
            stderr_summary: None,
        };
        Self {
            status: Status::Failed,
            stop_reason: Some("interrupted".into()),
            error: Some(INTERRUPTED.into()),
            failure: Some(failure),
            ..self
        }
    }
}

pub(in crate::workers) const INTERRUPTED: &str = "the gateway stopped before the task had ended";

/// Of a fixed width, so that texts sort as times do.
pub(in crate::workers) fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

pub(in crate::workers) fn seconds(time: std::time::Duration) -> f64 {
    (time.as_secs_f64() * 10.0).round() / 10.0
}

/// The word by which a value of one of these enums goes in JSON.
pub(crate) fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}
