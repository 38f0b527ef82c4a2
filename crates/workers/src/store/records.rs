//! Sessions and tasks, as they are stored and as they are shown.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::Protocol;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub session_id: String,
    pub agent: String,
    pub protocol: Protocol,
    pub cwd: String,
    /// The worker's own id for the conversation.
    pub(crate) native_session_id: Option<String>,
    pub(crate) proc_state: ProcState,
    pub(crate) revivable: bool,
    pub(crate) turns: u64,
    pub title: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub(crate) created_at: String,
    pub(crate) last_active_at: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ProcState {
    Spawning,
    Ready,
    Busy,
    IdleUnloaded,
    Dead,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Off,
    Low,
    Medium,
    High,
    Max,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Task {
    pub task_id: String,
    pub session_id: String,
    pub agent: String,
    pub cwd: String,
    pub status: Status,
    pub stop_reason: Option<String>,
    pub error: Option<String>,
    pub failure: Option<Failure>,
    pub warnings: Vec<String>,
    pub denials: Vec<TaskDenial>,
    pub protected_changes: Vec<ProtectedChange>,
    pub files_changed: Vec<String>,
    pub files_changed_total: usize,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub(crate) observed_model: Option<String>,
    pub(crate) observed_effort: Option<String>,
    pub usage: serde_json::Map<String, Value>,
    pub recent_activity: Vec<String>,
    pub(crate) created_at: String,
    pub(crate) started_at: Option<String>,
    pub(crate) finished_at: Option<String>,
    pub(crate) elapsed_sec: f64,
    /// Set only while the task runs.
    pub(crate) silent_for_sec: Option<f64>,
    pub(crate) stall_timeout_sec: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The worker is starting.
    #[default]
    Queued,
    Running,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub operation: String,
    pub kind: FailureKind,
    pub(crate) prompt_may_have_been_sent: bool,
    pub exit_code: Option<i32>,
    pub stderr_summary: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Timeout,
    AuthRequired,
    ProtocolError,
    WorkerExit,
    ConnectionClosed,
    UnsupportedModel,
    Unknown,
}

/// Something that the sandbox refused, or a permission request that was denied.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskDenial {
    pub kind: String,
    pub target: String,
    pub hint: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProtectedChange {
    pub path: String,
    pub change: String,
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl Session {
    pub(crate) fn has_process(&self) -> bool {
        !matches!(self.proc_state, ProcState::IdleUnloaded | ProcState::Dead)
    }

    /// Sets the state for a process that has exited without an error.
    pub(crate) fn unload(&mut self) {
        let can_go_on = self.revivable && self.native_session_id.is_some();
        self.proc_state = if can_go_on { ProcState::IdleUnloaded } else { ProcState::Dead };
    }
}

impl Task {
    pub(crate) fn update_elapsed(&mut self) {
        let since = self.created_at.parse().map(|created| Timestamp::now().duration_since(created));
        self.elapsed_sec = since.map_or(0.0, |time| seconds(time.unsigned_abs()));
    }

    /// Marks a task whose gateway ended while it ran.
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

pub(crate) const INTERRUPTED: &str = "the gateway stopped before the task had ended";

/// The current time. The text has a fixed width, so it sorts in time order.
pub(crate) fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

pub(crate) fn seconds(time: std::time::Duration) -> f64 {
    (time.as_secs_f64() * 10.0).round() / 10.0
}

/// The JSON name of an enum's value.
pub fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}
