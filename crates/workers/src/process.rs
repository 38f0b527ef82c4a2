//! A worker's program while it runs in the sandbox. This is the only place that starts one.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use skillbridge_agents::headless::{Pipe, no_resources};
use skillbridge_base::problem::Problem;
use skillbridge_policy::TaskRequest;
use skillbridge_runtime::{
    Error, Request, RunMonitor, RunOptions, RunResult, SkillServer, WorkerLaunch, WorkerSetup,
};

use super::config::Definition;
use super::store;

/// How many lines or messages may wait to be read. Beyond that, the worker waits.
pub(crate) const BACKLOG: usize = 16;
/// How long a worker gets to save its conversation and exit after its input ends.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Launch<'a> {
    pub(crate) definition: &'a Definition,
    /// The task's id and folder. `None` when the program is only probed.
    pub(crate) task: Option<(&'a str, TaskRequest)>,
    pub(crate) skills: SkillServer,
}

/// Dropping this kills the program.
pub(crate) struct Process {
    pub(crate) monitor: Arc<RunMonitor>,
    pub(crate) pipe: Arc<Pipe>,
    /// The program's input ends when this and its clones are gone.
    pub(crate) input: Option<Sender<Vec<u8>>>,
    thread: Option<JoinHandle<Result<RunResult, Error>>>,
}

impl Launch<'_> {
    pub(crate) fn worker_setup(&self) -> Result<(WorkerSetup, Receiver<Arc<RunMonitor>>), Error> {
        let (started, start) = mpsc::channel();
        let launch = WorkerLaunch {
            task_request: self.task.as_ref().map(|(_, task_request)| task_request.clone()),
            task: self.task.as_ref().map(|(id, _)| (*id).into()),
            homes: store::homes(&self.definition.name)?,
            env: self.definition.variables(false),
            bypassing_env: self.definition.variables(true),
            guard: None,
        };
        Ok((WorkerSetup { launch, skills: self.skills, started, attendant: None }, start))
    }

    /// Returns once the gate has decided. `on_line` gets each line of output, and is dropped when the program exits.
    pub(crate) fn start(
        &self,
        request: &Request,
        command: Vec<String>,
        on_line: impl FnMut(Vec<u8>) + Send + 'static,
    ) -> Result<Process, Error> {
        let ((worker_setup, start), (input, lines)) = (self.worker_setup()?, mpsc::channel());
        let (mut request, name, pipe) =
            (request.sibling(), self.definition.name.clone(), Arc::new(Pipe::default()));
        let its_pipe = pipe.clone();
        let run = move || {
            its_pipe.run(
                &mut request,
                (&name, command, RunOptions::new().worker_setup(worker_setup)),
                lines,
                on_line,
            )
        };
        pipe.begin_turn();
        let thread = thread::Builder::new().spawn(run).map_err(|error| no_resources(&error))?;
        match start.recv() {
            Ok(monitor) => Ok(Process { monitor, pipe, input: Some(input), thread: Some(thread) }),
            Err(_) => Err(thread.join().ok().and_then(Result::err).unwrap_or_else(lost)),
        }
    }

    /// Starts the program, and returns its lines of output through a channel.
    pub(crate) fn start_lines(
        &self,
        request: &Request,
        command: Vec<String>,
    ) -> Result<(Process, Receiver<Vec<u8>>), Error> {
        let (sender, lines) = mpsc::sync_channel(BACKLOG);
        Ok((self.start(request, command, move |line| _ = sender.send(line))?, lines))
    }
}

impl Process {
    /// Errors are ignored, since whatever reads the output will notice that the program has exited.
    pub(crate) fn send(&self, bytes: impl Into<Vec<u8>>) {
        if let Some(input) = &self.input {
            _ = input.send(bytes.into());
        }
    }

    /// Closes the program's input, and then kills it and its children. Drop the reader of its output first, or the
    /// program could block on a write.
    pub(crate) fn stop(mut self) -> Result<RunResult, Error> {
        self.input = None;
        let (thread, asked) = (self.thread.take().ok_or_else(lost)?, Instant::now());
        while !thread.is_finished() && asked.elapsed() < EXIT_TIMEOUT {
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
