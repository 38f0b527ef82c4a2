//! Runs an agent's own program, with no terminal, in the sandbox, and reads what it reports.

pub(crate) mod antigravity;
mod claude;
pub(crate) mod codex;
mod gemini;
mod opencode;
mod pipe;
mod transcript;

use std::time::Duration;

pub(crate) use self::pipe::{FLOOD, Pipe, no_resources};
pub(crate) use self::transcript::{Call, Ending, Reader, Transcript};
use crate::base::problem::Problem;
use crate::runtime::{Error, Request, RunOptions, RunResult, Workshop, find_agent};

pub(crate) const PROGRAMS: [&Program; 4] =
    [&claude::PROGRAM, &codex::PROGRAM, &gemini::PROGRAM, &opencode::PROGRAM];

pub(crate) struct Program {
    pub(crate) name: &'static str,
    /// Its program, and its name under `workers` in policy.
    pub(crate) command: &'static str,
    /// The prompt goes to standard input, where none of it can be taken for a flag. Nobody is
    /// there to answer a question and sandboxes do not nest, so its own safeguards are off.
    args: &'static [&'static str],
    env: &'static [(&'static str, &'static str)],
    /// The folder of a project in whose `skills` it looks.
    pub(crate) folder: &'static str,
    /// What its entry in policy usually holds.
    pub(crate) usual_entry: &'static str,
    /// What a user writes before a skill's name to have it loaded with no tool call.
    pub(crate) sigil: char,
    /// The kinds of call that it makes without a tool of their own.
    pub(crate) unseen: &'static [&'static str],
    read: Reader,
}

pub(crate) struct Session {
    pub(crate) transcript: Transcript,
    pub(crate) result: RunResult,
    /// The end of its error output.
    pub(crate) complaint: String,
    /// Whether it was ended for printing too much.
    pub(crate) has_flooded: bool,
}

impl Program {
    pub(crate) fn location(&self) -> Result<std::path::PathBuf, Problem> {
        find_agent(self.command).map(|found| found.program)
    }

    pub(crate) fn run(
        &self,
        request: &mut Request,
        prompt: &str,
        mut workshop: Workshop,
        timeout: Duration,
    ) -> Result<Session, Error> {
        workshop.env.extend(self.env.iter().map(|(name, value)| ((*name).into(), value.into())));
        let command = [self.command].iter().chain(self.args).map(|word| (*word).into()).collect();
        let launch = (self.command, command, RunOptions::new().timeout(timeout).workshop(workshop));
        let (pipe, mut transcript) = (Pipe::default(), Transcript::default());
        let result =
            pipe.converse(request, launch, [prompt.into()], |line| _ = transcript.hear(self.read, &line))?;
        Ok(Session { transcript, result, complaint: pipe.complaint(), has_flooded: pipe.has_flooded() })
    }
}
