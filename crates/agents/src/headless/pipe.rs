//! Exchanges lines with a program in the sandbox, and limits how much memory its output can take.

use std::io::Write;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_runtime::{Cancel, Error, Request, RunOptions, RunResult, Stream, Streams};

pub const OUTPUT_LIMIT_MESSAGE: &str =
    "it printed more than 64 MiB, or a line of more than 16 MiB or 100,000 values";
const MAX_TURN_BYTES: usize = 64 << 20;
const MAX_LINE_BYTES: usize = 16 << 20;
/// A parsed JSON value takes tens of times the memory of its text.
const MAX_LINE_VALUES: usize = 100_000;
const KEPT_ERROR_BYTES: usize = 16 << 10;

/// While the program runs, other threads may read these counters or kill the program.
#[derive(Default)]
pub struct Pipe {
    counters: Mutex<Counters>,
    cancel: Cancel,
}

#[derive(Default)]
struct Counters {
    bytes: usize,
    last_output: Option<Instant>,
    stderr_tail: Vec<u8>,
    is_stderr_cut: bool,
    has_flooded: bool,
}

impl Pipe {
    /// Feeds `input` to the program and then closes its input. Blocks until the program has exited.
    pub fn run(
        &self,
        request: &mut Request,
        (worker, command, options): (&str, Vec<String>, RunOptions),
        input: impl IntoIterator<Item = Vec<u8>> + Send + 'static,
        mut on_line: impl FnMut(Vec<u8>),
    ) -> Result<RunResult, Error> {
        let (stdin, mut writer) = std::io::pipe().map_err(|error| no_resources(&error))?;
        // This thread ends when the input is used up, or when the program exits.
        std::thread::Builder::new()
            .spawn(move || input.into_iter().try_for_each(|bytes| writer.write_all(&bytes)))
            .map_err(|error| no_resources(&error))?;
        let mut line = Vec::new();
        let mut pass = |line: Vec<u8>| {
            if line.len() <= MAX_LINE_VALUES || count_values(&line) <= MAX_LINE_VALUES {
                return on_line(line);
            }
            self.counters().has_flooded = true;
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

    /// Counts output, and returns whether it is still within the limits.
    fn measure(&self, stream: Stream, bytes: &[u8], line: usize) -> bool {
        let mut counters = self.counters();
        counters.bytes += bytes.len();
        counters.has_flooded |= counters.bytes > MAX_TURN_BYTES || line > MAX_LINE_BYTES;
        if stream == Stream::Out {
            counters.last_output = Some(Instant::now());
        } else {
            counters.stderr_tail.extend(bytes);
            let excess = counters.stderr_tail.len().saturating_sub(KEPT_ERROR_BYTES);
            counters.stderr_tail.drain(..excess);
            counters.is_stderr_cut |= excess > 0;
        }
        !counters.has_flooded
    }

    /// Resets the output count, the silence timer and the saved standard error.
    pub fn begin_turn(&self) {
        let mut counters = self.counters();
        let has_flooded = counters.has_flooded;
        *counters = Counters { last_output: Some(Instant::now()), has_flooded, ..Counters::default() };
    }

    /// Restarts the silence timer, for a program that has had nothing to answer.
    pub fn reset_silence(&self) {
        self.counters().last_output = Some(Instant::now());
    }

    /// The time since the last standard output. Standard error does not count, since a hung program may still log.
    pub fn silence(&self) -> Duration {
        self.counters().last_output.map_or(Duration::ZERO, |last_output| last_output.elapsed())
    }

    /// The end of standard error. A word that was cut in two is dropped, since redaction would miss half a secret.
    pub fn stderr_tail(&self) -> String {
        let counters = self.counters();
        let text = String::from_utf8_lossy(&counters.stderr_tail);
        let whole = || text.split_once(char::is_whitespace).map_or("", |(_, rest)| rest);
        if counters.is_stderr_cut { whole().into() } else { text.into() }
    }

    /// Whether the program was killed for printing too much.
    pub fn has_flooded(&self) -> bool {
        self.counters().has_flooded
    }

    /// Kills the program, and all that it started.
    pub fn end(&self) {
        self.cancel.cancel();
    }

    fn counters(&self) -> MutexGuard<'_, Counters> {
        lock(&self.counters)
    }
}

/// Estimates the number of values in a line of JSON.
fn count_values(line: &[u8]) -> usize {
    let (mut is_text, mut is_escaped) = (false, false);
    let is_separator = |byte: &&u8| {
        is_text ^= **byte == b'"' && !is_escaped;
        is_escaped = is_text && **byte == b'\\' && !is_escaped;
        !is_text && b",[{".contains(byte)
    };
    line.iter().filter(is_separator).count()
}

pub fn no_resources(error: &std::io::Error) -> Error {
    let message = format!("cannot make a pipe or a thread: {error}");
    Error::Start(Problem::new("sandbox.unavailable", message, "raise the limits on threads and files"))
}
