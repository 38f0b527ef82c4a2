//! A session while it has a process: what its own thread shares with the callers.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::archive::{Archive, ProcState, Session, Status, Task, now};
use super::config::Definition;
use super::turn::{Job, TICK};
use crate::base::sync::lock;
use crate::headless::Pipe;
use crate::runtime::{Error, Warden};

/// Each overrides those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Order {
    /// End the task, and keep the process if it obeys.
    Cancel,
    /// End the process, so that the session can be revived. A task fails as interrupted.
    Unload,
    /// End the task and the session.
    End,
}

pub(super) struct Desk {
    pub(super) archive: Archive,
    pub(super) session_id: String,
    pub(super) definition: Definition,
    pub(super) pipe: Arc<Pipe>,
    pub(super) warden: Arc<Warden>,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) session: Session,
    /// The one that has not ended.
    pub(super) task: Option<Task>,
    /// For the session's thread to take.
    pub(super) job: Option<Job>,
    pub(super) order: Option<Order>,
    /// Whether it takes no more tasks.
    pub(super) is_leaving: bool,
    /// Whether its process has gone, and the session can be claimed again.
    pub(super) has_left: bool,
}

impl Desk {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn is_bypassing(&self) -> bool {
        self.warden.post.as_ref().is_some_and(|post| post.is_bypassing)
    }

    pub(super) fn await_leaving(&self) {
        let began = Instant::now();
        while !self.state().has_left && began.elapsed() < super::TIME_TO_STOP {
            std::thread::sleep(TICK);
        }
    }

    pub(super) fn save(&self) -> Result<(), Error> {
        self.state().save(&self.archive)
    }

    /// In one step, so that whoever sees the task ended finds the session free.
    pub(super) fn close_task(&self, task: &Task, has_process: bool) {
        let mut state = self.state();
        state.order = state.order.filter(|order| *order != Order::Cancel);
        state.is_leaving |= !has_process;
        state.session.last_active_at = now();
        match task.status {
            _ if has_process => state.session.proc_state = ProcState::Ready,
            Status::Failed if state.order.is_none() => state.session.proc_state = ProcState::Dead,
            _ => state.settle(),
        }
        state.task = Some(task.clone());
        // A task whose end cannot be saved shows as interrupted.
        _ = state.save(&self.archive);
        state.task = None;
    }
}

impl State {
    pub(super) fn save(&self, archive: &Archive) -> Result<(), Error> {
        archive.save_session(&self.session)?;
        self.task.iter().try_for_each(|task| archive.save_task(task))
    }

    pub(super) fn give(&mut self, order: Order) {
        self.order = self.order.max(Some(order));
        self.is_leaving |= order != Order::Cancel;
    }

    /// Its process has gone, and not by a fault.
    pub(super) fn settle(&mut self) {
        if self.order == Some(Order::End) {
            self.session.proc_state = ProcState::Dead
        } else {
            self.session.unload()
        }
    }
}
