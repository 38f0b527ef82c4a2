//! A session that has a running process: the state that its thread shares with callers.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use skillbridge_agents::headless::Pipe;
use skillbridge_base::sync::lock;
use skillbridge_runtime::{Error, RunMonitor};

use super::config::Definition;
use super::store::{ProcState, Session, SessionStore, Status, Task, now};
use super::turn::{Job, POLL_INTERVAL};

/// A later variant overrides an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum StopRequest {
    /// End the task, and keep the process if it obeys.
    Cancel,
    /// End the process, so that the session can be revived. A task fails as interrupted.
    Unload,
    /// End the task and the session.
    End,
}

pub(crate) struct LiveSession {
    pub(crate) store: SessionStore,
    pub(crate) session_id: String,
    pub(crate) definition: Definition,
    pub(crate) pipe: Arc<Pipe>,
    pub(crate) monitor: Arc<RunMonitor>,
    pub(crate) state: Mutex<State>,
}

pub(crate) struct State {
    pub(crate) session: Session,
    /// The task that is running or queued.
    pub(crate) task: Option<Task>,
    /// The work for the session's thread to pick up.
    pub(crate) job: Option<Job>,
    pub(crate) stop_request: Option<StopRequest>,
    /// Whether the session accepts no more tasks.
    pub(crate) is_closing: bool,
    /// Whether the process has exited, so that the session can be claimed again.
    pub(crate) has_closed: bool,
}

impl LiveSession {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn is_bypassing(&self) -> bool {
        self.monitor.task_grant.as_ref().is_some_and(|task_grant| task_grant.is_bypassing)
    }

    pub(crate) fn wait_until_closed(&self) {
        let began = Instant::now();
        while !self.state().has_closed && began.elapsed() < super::STOP_TIMEOUT {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    pub(crate) fn save(&self) -> Result<(), Error> {
        self.state().save(&self.store)
    }

    /// Ends the task and frees the session under one lock, so that no caller sees one without the other.
    pub(crate) fn close_task(&self, task: &Task, has_process: bool) {
        let mut state = self.state();
        state.stop_request = state.stop_request.filter(|stop_request| *stop_request != StopRequest::Cancel);
        state.is_closing |= !has_process;
        state.session.last_active_at = now();
        match task.status {
            _ if has_process => state.session.proc_state = ProcState::Ready,
            Status::Failed if state.stop_request.is_none() => state.session.proc_state = ProcState::Dead,
            _ => state.mark_exited(),
        }
        state.task = Some(task.clone());
        // A task whose end cannot be saved shows as interrupted.
        _ = state.save(&self.store);
        state.task = None;
    }
}

impl State {
    pub(crate) fn save(&self, store: &SessionStore) -> Result<(), Error> {
        store.save_session(&self.session)?;
        self.task.iter().try_for_each(|task| store.save_task(task))
    }

    pub(crate) fn request_stop(&mut self, stop_request: StopRequest) {
        self.stop_request = self.stop_request.max(Some(stop_request));
        self.is_closing |= stop_request != StopRequest::Cancel;
    }

    /// Records that the process has exited without an error.
    pub(crate) fn mark_exited(&mut self) {
        if self.stop_request == Some(StopRequest::End) {
            self.session.proc_state = ProcState::Dead
        } else {
            self.session.unload()
        }
    }
}
