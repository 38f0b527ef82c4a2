//! Runs an agent's own program, with no terminal, in the sandbox, and reads what it reports.

pub mod antigravity;
mod claude;
pub mod codex;
mod gemini;
mod opencode;
mod pipe;
mod transcript;

use std::time::Duration;

use skillbridge_base::agents::Headless;
use skillbridge_base::problem::Problem;
use skillbridge_runtime::{Error, Request, RunOptions, RunResult, WorkDirs, find_agent};

pub use self::pipe::{OUTPUT_LIMIT_MESSAGE, Pipe, no_resources};
pub use self::transcript::{Call, Ending, Reader, Transcript};

pub const PROGRAMS: [&Program; 4] = [&claude::PROGRAM, &codex::PROGRAM, &gemini::PROGRAM, &opencode::PROGRAM];

/// An agent's [`Headless`] column in the table of agents, with the reader of its events.
pub struct Program {
    pub name: &'static str,
    pub command: &'static str,
    args: &'static [&'static str],
    env: &'static [(&'static str, &'static str)],
    pub folder: &'static str,
    pub usual_entry: &'static str,
    pub sigil: char,
    pub unseen: &'static [&'static str],
    read: Reader,
}

pub struct Session {
    pub transcript: Transcript,
    pub result: RunResult,
    /// The end of the program's standard error.
    pub stderr_tail: String,
    /// Whether the program was killed for printing too much.
    pub has_flooded: bool,
}

impl Program {
    const fn new(column: Headless, read: Reader) -> Self {
        let Headless { name, command, args, env, folder, usual_entry, sigil, unseen } = column;
        Self { name, command, args, env, folder, usual_entry, sigil, unseen, read }
    }

    pub fn location(&self) -> Result<std::path::PathBuf, Problem> {
        find_agent(self.command).map(|found| found.program)
    }

    pub fn run(
        &self,
        request: &mut Request,
        prompt: &str,
        mut work_dirs: WorkDirs,
        timeout: Duration,
    ) -> Result<Session, Error> {
        work_dirs.env.extend(self.env.iter().map(|(name, value)| ((*name).into(), value.into())));
        let command = [self.command].iter().chain(self.args).map(|word| (*word).into()).collect();
        let launch = (self.command, command, RunOptions::new().timeout(timeout).work_dirs(work_dirs));
        let (pipe, mut transcript) = (Pipe::default(), Transcript::default());
        let result =
            pipe.run(request, launch, [prompt.into()], |line| _ = transcript.read_line(self.read, &line))?;
        Ok(Session { transcript, result, stderr_tail: pipe.stderr_tail(), has_flooded: pipe.has_flooded() })
    }
}
