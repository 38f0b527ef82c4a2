//! Passes a program's output on to the caller as it comes, without secrets.

use std::io::PipeReader;

use skillbridge_sandbox::Stream;

use crate::Redactor;

/// How much of the end of the error output is kept for hints. That is where the last failure is.
pub const STDERR_TAIL_BYTES: usize = 8 << 10;

/// Connects a run to its caller while it lasts, in place of empty input and collected output.
pub struct Streams<'a> {
    pub stdin: Option<PipeReader>,
    /// Gets the output as it comes. Secrets are redacted, except from a worker's output.
    pub output: Option<Sink<'a>>,
}

/// Takes a piece of output, and returns whether anyone still reads that stream.
type Sink<'a> = &'a mut dyn FnMut(Stream, &[u8]) -> bool;

pub(crate) struct Relay<'a> {
    sink: Sink<'a>,
    redactor: Option<&'a Redactor>,
    /// Bytes that may be the start of a secret wait here for the next piece.
    held_stdout: Vec<u8>,
    held_stderr: Vec<u8>,
    stderr_tail: Vec<u8>,
}

impl<'a> Relay<'a> {
    pub(crate) fn new(sink: Sink<'a>, redactor: Option<&'a Redactor>) -> Self {
        Self { sink, redactor, held_stdout: Vec::new(), held_stderr: Vec::new(), stderr_tail: Vec::new() }
    }

    pub(crate) fn pass(&mut self, stream: Stream, bytes: &[u8]) -> bool {
        self.send(stream, bytes, false)
    }

    /// Sends what was held back, and returns the end of the error output.
    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.send(Stream::Out, &[], true);
        self.send(Stream::Err, &[], true);
        self.stderr_tail
    }

    fn send(&mut self, stream: Stream, bytes: &[u8], is_end: bool) -> bool {
        let held = if stream == Stream::Out { &mut self.held_stdout } else { &mut self.held_stderr };
        held.extend(bytes);
        let clean = match self.redactor {
            Some(redactor) => {
                let (clean, rest) = redactor.redact(held, is_end);
                held.drain(..held.len() - rest.len());
                clean
            }
            None => std::mem::take(held),
        };
        let is_read = (self.sink)(stream, &clean);
        if stream == Stream::Err {
            self.stderr_tail.extend(clean);
            self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
        }
        is_read
    }
}
