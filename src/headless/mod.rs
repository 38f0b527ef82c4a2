//! Runs an agent's own program once, with no terminal, in the sandbox, and reads what it reports.

mod claude;
mod codex;
mod gemini;
mod opencode;
mod transcript;

use std::io::Write;
use std::time::Duration;

use skillbridge_sandbox::Stream;

pub(crate) use self::transcript::{Call, Ending, Transcript};
use crate::base::json;
use crate::base::problem::Problem;
use crate::runtime::{Cancel, Error, Request, RunOptions, RunResult, Streams, Workshop, find_agent};

const MAX_OUTPUT_BYTES: usize = 64 << 20;
const KEPT_ERROR_BYTES: usize = 4 << 10;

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
    read: fn(&mut Transcript, &serde_json::Value),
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
        let (stdin, mut feed) = std::io::pipe().map_err(|error| {
            Error::Start(Problem::new(
                "sandbox.unavailable",
                format!("cannot make a pipe: {error}"),
                "try again",
            ))
        })?;
        let prompt = prompt.to_owned();
        // It ends when the prompt is read, or when the program is gone.
        std::thread::spawn(move || feed.write_all(prompt.as_bytes()));

        let (mut reader, cancel) = (Reader::default(), Cancel::new());
        let mut take = |stream, bytes: &[u8]| {
            reader.take(self, stream, bytes);
            if reader.bytes > MAX_OUTPUT_BYTES {
                cancel.cancel();
            }
            true
        };
        workshop.env.extend(self.env.iter().map(|(name, value)| ((*name).into(), value.into())));
        let command = [self.command].iter().chain(self.args).map(|word| (*word).into()).collect();
        let options = RunOptions::new().timeout(timeout).cancel(&cancel).workshop(workshop);
        let result = request.dispatch(
            self.command,
            command,
            options,
            Streams { stdin: Some(stdin), output: Some(&mut take) },
        )?;
        reader.end_line(self);
        let complaint = String::from_utf8_lossy(&reader.complaint).into_owned();
        Ok(Session {
            transcript: reader.transcript,
            result,
            complaint,
            has_flooded: reader.bytes > MAX_OUTPUT_BYTES,
        })
    }
}

#[derive(Default)]
struct Reader {
    transcript: Transcript,
    line: Vec<u8>,
    complaint: Vec<u8>,
    bytes: usize,
}

impl Reader {
    fn take(&mut self, program: &Program, stream: Stream, bytes: &[u8]) {
        self.bytes += bytes.len();
        if stream == Stream::Err {
            self.complaint.extend(bytes);
            self.complaint.drain(..self.complaint.len().saturating_sub(KEPT_ERROR_BYTES));
        } else if self.bytes <= MAX_OUTPUT_BYTES {
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                self.line.extend(piece);
                if piece.ends_with(b"\n") {
                    self.end_line(program);
                }
            }
        }
    }

    /// Programs print notices between their events. A broken event may have been a call.
    fn end_line(&mut self, program: &Program) {
        let line = std::mem::take(&mut self.line);
        match serde_json::from_slice(&json::mended(&line)) {
            Ok(event) => (program.read)(&mut self.transcript, &event),
            Err(_) => self.transcript.has_gaps |= line.trim_ascii_start().starts_with(b"{\""),
        }
    }
}
