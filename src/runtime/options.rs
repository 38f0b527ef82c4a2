//! What a caller brings to a run.

use std::io::PipeReader;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use skillbridge_sandbox::Stream;

use super::{Assignment, Error, Workshop};
use crate::base::problem::Problem;

/// Linux takes 128 KiB an argument, and usually 2 MiB in all.
const MAX_ARG_BYTES: usize = (128 << 10) - 1;
const MAX_ARGS_BYTES: usize = 1 << 20;

/// What a caller may choose about one run. None of it can grant anything.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunOptions {
    pub(super) args: Vec<String>,
    pub(super) timeout: Option<Duration>,
    pub(super) cancel: Option<Cancel>,
    /// A tool starts in its skill's folder, and any other script in its own.
    pub(super) is_tool: bool,
    /// Where it starts, though it may be granted nothing there.
    pub(super) folder: Option<PathBuf>,
    pub(super) workshop: Option<Workshop>,
    pub(super) assignment: Option<Assignment>,
    pub(super) has_toolchains: bool,
}

/// Ends runs from another thread. Clones are one and the same.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// One that has not been used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Kills each script that was given this, with all that it started. Its result has signal 9.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn flag(&self) -> &AtomicBool {
        &self.0
    }
}

impl RunOptions {
    /// No arguments, and the operator's timeout.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds arguments. The script gets them literally; no shell sees them.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Shortens the time that the script may run. It cannot lengthen it.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Lets another thread end the run.
    pub fn cancel(mut self, cancel: &Cancel) -> Self {
        self.cancel = Some(cancel.clone());
        self
    }

    pub(crate) fn starting_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// It may read the package managers and compilers that are installed.
    pub(crate) fn with_toolchains(self) -> Self {
        Self { has_toolchains: true, ..self }
    }

    pub(crate) fn workshop(self, workshop: Workshop) -> Self {
        Self { workshop: Some(workshop), ..self }
    }

    pub(crate) fn assignment(self, assignment: Assignment) -> Self {
        Self { assignment: Some(assignment), ..self }
    }

    pub(super) fn checked(self) -> Result<Self, Error> {
        let remedy = "pass such data in a file of the workspace";
        // Each argument also costs a pointer and a terminator.
        let total: usize = self.args.iter().map(|arg| arg.len() + 9).sum();
        if self.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            Err(Error::Start(Problem::new(
                "script.cancelled",
                "the run was cancelled before it began",
                "ask again",
            )))
        } else if self.args.iter().any(|arg| arg.contains('\0')) {
            Err(Error::usage("an argument contains a NUL byte", remedy))
        } else if total > MAX_ARGS_BYTES || self.args.iter().any(|arg| arg.len() > MAX_ARG_BYTES) {
            Err(Error::usage("an argument is longer than 128 KiB, or all together longer than 1 MiB", remedy))
        } else {
            Ok(self)
        }
    }
}

/// Connects a run to its caller while it lasts, in place of empty input and captured output.
pub(crate) struct Streams<'a> {
    pub(crate) stdin: Option<PipeReader>,
    /// Gets the output as it comes, with secrets redacted. A worker's is a protocol, which that could
    /// break, so it comes as it is: what is kept of it must pass through its `Warden`.
    pub(crate) output: Option<Sink<'a>>,
}

/// Returns whether anyone still reads the stream.
pub(super) type Sink<'a> = &'a mut dyn FnMut(Stream, &[u8]) -> bool;
