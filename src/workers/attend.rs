//! A session's thread: it runs each task, and keeps the process until there is no more use for it.

use std::fs::File;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::acp::Conversation;
use super::desk::Desk;
use super::exec;
use super::process::Process;
use super::turn::{Fault, Turn};
use crate::runtime::Runtime;

/// How soon an idle worker loses what a change of policy took away.
const POLICY_EVERY: Duration = Duration::from_secs(5);

pub(super) enum Dialect {
    Acp(Box<Conversation>),
    Lines(Receiver<Vec<u8>>),
}

pub(super) struct Attendant<'a> {
    pub(super) desk: &'a Desk,
    pub(super) runtime: &'a Runtime,
    /// Its lock is the claim on the session.
    pub(super) transcript: File,
}

impl Attendant<'_> {
    pub(super) fn attend(&self, mut process: Process, dialect: Dialect) {
        match dialect {
            Dialect::Acp(conversation) => self.converse(process, *conversation),
            Dialect::Lines(lines) => {
                let Some(mut turn) = self.next_turn() else { return };
                let outcome = exec::play(&mut turn, &mut process, lines);
                self.finish_last(turn, outcome, process);
            }
        }
    }

    fn next_turn(&self) -> Option<Turn<'_>> {
        let job = self.desk.state().job.take()?;
        Some(Turn::new(self.desk, &self.desk.warden, &self.transcript, job))
    }

    fn converse(&self, process: Process, mut conversation: Conversation) {
        let (mut idle_since, mut checked) = (Instant::now(), Instant::now());
        loop {
            if let Some(mut turn) = self.next_turn() {
                let outcome = conversation.play(&mut turn);
                if !conversation.is_sound() || self.desk.state().is_leaving {
                    drop(conversation);
                    return self.finish_last(turn, outcome, process);
                }
                turn.finish(outcome, None);
                idle_since = Instant::now();
            }
            let is_alive = conversation.idle();
            let is_unused = self.desk.definition.idle_unload.is_some_and(|most| idle_since.elapsed() > most);
            let is_outdated = checked.elapsed() > POLICY_EVERY && {
                checked = Instant::now();
                self.runtime.policy_of_workers() != Some(self.desk.warden.policy_digest())
            };
            let mut state = self.desk.state();
            if state.job.is_none() && (!is_alive || is_unused || is_outdated || state.is_leaving) {
                state.is_leaving = true;
                break;
            }
        }
        drop(conversation);
        // The audit log has how it ended.
        _ = process.stop();
        self.desk.state().settle();
        _ = self.desk.save();
    }

    /// The process goes first, so that nothing changes after the report.
    fn finish_last(&self, turn: Turn, outcome: Result<String, Fault>, process: Process) {
        if matches!(outcome, Err(Fault::Silent | Fault::Ordered(_))) {
            process.pipe.end();
        }
        let exit = process.stop();
        turn.finish(outcome, Some(&exit));
    }
}
