//! Talks to a program in the sandbox, line by line, and keeps it from filling our memory.

use std::io::Write;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use skillbridge_sandbox::Stream;

use crate::base::problem::Problem;
use crate::base::sync::lock;
use crate::runtime::{Cancel, Error, Request, RunOptions, RunResult, Streams};

pub(crate) const FLOOD: &str = "it printed more than 64 MiB, or a line of more than 16 MiB or 100,000 values";
const MAX_TURN_BYTES: usize = 64 << 20;
const MAX_LINE_BYTES: usize = 16 << 20;
/// Parsed, a value takes some tens of times the room of its text.
const MAX_LINE_VALUES: usize = 100_000;
const KEPT_ERROR_BYTES: usize = 16 << 10;

/// Other threads may read its gauges, and end the program, while that runs.
#[derive(Default)]
pub(crate) struct Pipe {
    readings: Mutex<Readings>,
    cancel: Cancel,
}

#[derive(Default)]
struct Readings {
    bytes: usize,
    heard: Option<Instant>,
    complaint: Vec<u8>,
    is_complaint_cut: bool,
    has_flooded: bool,
}

impl Pipe {
    /// The program's input ends with `input`. It blocks until the program has gone.
    pub(crate) fn converse(
        &self,
        request: &mut Request,
        (worker, command, options): (&str, Vec<String>, RunOptions),
        input: impl IntoIterator<Item = Vec<u8>> + Send + 'static,
        mut hear: impl FnMut(Vec<u8>),
    ) -> Result<RunResult, Error> {
        let (stdin, mut feed) = std::io::pipe().map_err(|error| no_resources(&error))?;
        // It ends with the input, or when the program is gone.
        std::thread::Builder::new()
            .spawn(move || input.into_iter().try_for_each(|bytes| feed.write_all(&bytes)))
            .map_err(|error| no_resources(&error))?;
        let mut line = Vec::new();
        let mut pass = |line: Vec<u8>| {
            if line.len() <= MAX_LINE_VALUES || count_values(&line) <= MAX_LINE_VALUES {
                return hear(line);
            }
            self.readings().has_flooded = true;
            self.end();
        };
        let mut take = |stream, bytes: &[u8]| {
            if !self.measure(stream, bytes, line.len()) {
                line.clear();
                self.end();
            } else if stream == Stream::Out {
                for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                    line.extend(piece);
                    if piece.ends_with(b"\n") {
                        pass(std::mem::take(&mut line));
                    }
                }
            }
            true
        };
        let streams = Streams { stdin: Some(stdin), output: Some(&mut take) };
        let result = request.dispatch(worker, command, options.cancel(&self.cancel), streams)?;
        if !line.is_empty() {
            pass(line);
        }
        Ok(result)
    }

    /// Whether it is still within the limits.
    fn measure(&self, stream: Stream, bytes: &[u8], line: usize) -> bool {
        let mut readings = self.readings();
        readings.bytes += bytes.len();
        readings.has_flooded |= readings.bytes > MAX_TURN_BYTES || line > MAX_LINE_BYTES;
        if stream == Stream::Out {
            readings.heard = Some(Instant::now());
        } else {
            readings.complaint.extend(bytes);
            let excess = readings.complaint.len().saturating_sub(KEPT_ERROR_BYTES);
            readings.complaint.drain(..excess);
            readings.is_complaint_cut |= excess > 0;
        }
        !readings.has_flooded
    }

    /// The limit on output, the silence and the error output all count from here.
    pub(crate) fn begin_turn(&self) {
        let mut readings = self.readings();
        let has_flooded = readings.has_flooded;
        *readings = Readings { heard: Some(Instant::now()), has_flooded, ..Readings::default() };
    }

    /// For when the program has had nothing to answer.
    pub(crate) fn break_silence(&self) {
        self.readings().heard = Some(Instant::now());
    }

    /// Error output does not break it, since a program that hangs may still log.
    pub(crate) fn silence(&self) -> Duration {
        self.readings().heard.map_or(Duration::ZERO, |heard| heard.elapsed())
    }

    /// The end of its error output. A word that was cut is left out: half a secret would not be recognised.
    pub(crate) fn complaint(&self) -> String {
        let readings = self.readings();
        let text = String::from_utf8_lossy(&readings.complaint);
        let whole = || text.split_once(char::is_whitespace).map_or("", |(_, rest)| rest);
        if readings.is_complaint_cut { whole().into() } else { text.into() }
    }

    /// Whether it was ended for printing too much.
    pub(crate) fn has_flooded(&self) -> bool {
        self.readings().has_flooded
    }

    /// Kills the program, and all that it started.
    pub(crate) fn end(&self) {
        self.cancel.cancel();
    }

    fn readings(&self) -> MutexGuard<'_, Readings> {
        lock(&self.readings)
    }
}

/// Roughly, if it is JSON.
fn count_values(line: &[u8]) -> usize {
    let (mut is_text, mut is_escaped) = (false, false);
    let is_separator = |byte: &&u8| {
        is_text ^= **byte == b'"' && !is_escaped;
        is_escaped = is_text && **byte == b'\\' && !is_escaped;
        !is_text && b",[{".contains(byte)
    };
    line.iter().filter(is_separator).count()
}

pub(crate) fn no_resources(error: &std::io::Error) -> Error {
    let message = format!("cannot make a pipe or a thread: {error}");
    Error::Start(Problem::new("sandbox.unavailable", message, "raise the limits on threads and files"))
}
