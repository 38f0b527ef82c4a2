//! A worker's program while it runs in the sandbox. This is the only place that starts one.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::archive;
use super::config::Definition;
use crate::base::problem::Problem;
use crate::headless::{Pipe, no_resources};
use crate::policy::Errand;
use crate::runtime::{Assignment, Error, Request, RunOptions, RunResult, SkillServer, Warden};

/// How many lines or messages may wait to be read. Beyond that, the worker waits.
pub(super) const BACKLOG: usize = 16;
/// An agent saves its conversation when its input ends.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

pub(super) struct Launch<'a> {
    pub(super) definition: &'a Definition,
    /// The task's id and folder, unless the program is only asked about itself.
    pub(super) task: Option<(&'a str, Errand)>,
    pub(super) skills: SkillServer,
}

/// Dropping it kills the program.
pub(super) struct Process {
    pub(super) warden: Arc<Warden>,
    pub(super) pipe: Arc<Pipe>,
    /// The program's input ends when this and its clones are gone.
    pub(super) input: Option<Sender<Vec<u8>>>,
    thread: Option<JoinHandle<Result<RunResult, Error>>>,
}

impl Launch<'_> {
    pub(super) fn assignment(&self) -> Result<(Assignment, Receiver<Arc<Warden>>), Error> {
        let (started, start) = mpsc::channel();
        let assignment = Assignment {
            errand: self.task.as_ref().map(|(_, errand)| errand.clone()),
            task: self.task.as_ref().map(|(id, _)| (*id).into()),
            homes: archive::homes(&self.definition.name)?,
            env: self.definition.variables(false),
            bypassing_env: self.definition.variables(true),
            skills: self.skills,
            started,
        };
        Ok((assignment, start))
    }

    /// It returns once the gate has decided. `hear` gets each line of output, and is dropped when the program has gone.
    pub(super) fn start(
        &self,
        request: &Request,
        command: Vec<String>,
        hear: impl FnMut(Vec<u8>) + Send + 'static,
    ) -> Result<Process, Error> {
        let ((assignment, start), (input, lines)) = (self.assignment()?, mpsc::channel());
        let (mut request, name, pipe) =
            (request.sibling(), self.definition.name.clone(), Arc::new(Pipe::default()));
        let its_pipe = pipe.clone();
        let run = move || {
            its_pipe.converse(
                &mut request,
                (&name, command, RunOptions::new().assignment(assignment)),
                lines,
                hear,
            )
        };
        pipe.begin_turn();
        let thread = thread::Builder::new().spawn(run).map_err(|error| no_resources(&error))?;
        match start.recv() {
            Ok(warden) => Ok(Process { warden, pipe, input: Some(input), thread: Some(thread) }),
            Err(_) => Err(thread.join().ok().and_then(Result::err).unwrap_or_else(lost)),
        }
    }

    /// For a program whose lines are read as they are.
    pub(super) fn start_plainly(
        &self,
        request: &Request,
        command: Vec<String>,
    ) -> Result<(Process, Receiver<Vec<u8>>), Error> {
        let (sender, lines) = mpsc::sync_channel(BACKLOG);
        Ok((self.start(request, command, move |line| _ = sender.send(line))?, lines))
    }
}

impl Process {
    /// If the program has gone, its reader learns that.
    pub(super) fn send(&self, bytes: impl Into<Vec<u8>>) {
        if let Some(input) = &self.input {
            _ = input.send(bytes.into());
        }
    }

    /// Ends its input, and then the program and all that it started. Whatever reads its output must
    /// have been dropped, or the program could be waiting for that reader.
    pub(super) fn stop(mut self) -> Result<RunResult, Error> {
        self.input = None;
        let (thread, asked) = (self.thread.take().ok_or_else(lost)?, Instant::now());
        while !thread.is_finished() && asked.elapsed() < TIME_TO_EXIT {
            thread::sleep(Duration::from_millis(10));
        }
        self.pipe.end();
        thread.join().map_err(|_| lost())?
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.pipe.end();
    }
}

fn lost() -> Error {
    Error::Start(Problem::new("worker.failed", "the worker's thread failed", "report this as a bug"))
}
