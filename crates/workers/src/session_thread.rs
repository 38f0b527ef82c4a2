//! A session's thread, which runs each task and keeps the process while it is useful.

use std::fs::File;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use skillbridge_runtime::Runtime;

use super::acp::Conversation;
use super::exec;
use super::live_session::LiveSession;
use super::process::Process;
use super::turn::{Turn, TurnError};

/// How often an idle worker is checked against the current policy, and unloaded if that has changed.
const POLICY_CHECK_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) enum Connection {
    Acp(Box<Conversation>),
    Lines(Receiver<Vec<u8>>),
}

pub(crate) struct SessionThread<'a> {
    pub(crate) live: &'a LiveSession,
    pub(crate) runtime: &'a Runtime,
    /// The lock on this file is the claim on the session.
    pub(crate) transcript: File,
}

impl SessionThread<'_> {
    pub(crate) fn run(&self, mut process: Process, connection: Connection) {
        match connection {
            Connection::Acp(conversation) => self.run_acp(process, *conversation),
            Connection::Lines(lines) => {
                let Some(mut turn) = self.next_turn() else { return };
                let outcome = exec::run_turn(&mut turn, &mut process, lines);
                self.finish_last(turn, outcome, process);
            }
        }
    }

    fn next_turn(&self) -> Option<Turn<'_>> {
        let job = self.live.state().job.take()?;
        Some(Turn::new(self.live, &self.live.monitor, &self.transcript, job))
    }

    fn run_acp(&self, process: Process, mut conversation: Conversation) {
        let (mut idle_since, mut checked) = (Instant::now(), Instant::now());
        loop {
            if let Some(mut turn) = self.next_turn() {
                let outcome = conversation.run_turn(&mut turn);
                if !conversation.is_reusable() || self.live.state().is_closing {
                    drop(conversation);
                    return self.finish_last(turn, outcome, process);
                }
                turn.finish(outcome, None);
                idle_since = Instant::now();
            }
            let is_alive = conversation.idle();
            let is_unused =
                self.live.definition.idle_unload.is_some_and(|limit| idle_since.elapsed() > limit);
            let is_outdated = checked.elapsed() > POLICY_CHECK_INTERVAL && {
                checked = Instant::now();
                self.runtime.policy_of_workers() != Some(self.live.monitor.policy_digest())
            };
            let mut state = self.live.state();
            if state.job.is_none() && (!is_alive || is_unused || is_outdated || state.is_closing) {
                state.is_closing = true;
                break;
            }
        }
        drop(conversation);
        // The audit log records how the process ended.
        _ = process.stop();
        self.live.state().mark_exited();
        _ = self.live.save();
    }

    /// Stops the process before finishing the task, so that no file changes after the report.
    fn finish_last(&self, turn: Turn, outcome: Result<String, TurnError>, process: Process) {
        if matches!(outcome, Err(TurnError::Stalled | TurnError::Stopped(_))) {
            process.pipe.end();
        }
        let exit = process.stop();
        turn.finish(outcome, Some(&exit));
    }
}
