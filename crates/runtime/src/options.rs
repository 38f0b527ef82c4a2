//! What a caller brings to a run.

use std::path::PathBuf;
use std::time::Duration;

use skillbridge_base::problem::Problem;
use skillbridge_gate::{Cancel, Error, RunRequest, Start, WorkDirs};

use crate::worker_setup::WorkerSetup;

/// Linux takes 128 KiB an argument, and usually 2 MiB in all.
const MAX_ARG_BYTES: usize = (128 << 10) - 1;
const MAX_ARGS_BYTES: usize = 1 << 20;

/// What a caller may choose about one run. None of it can grant anything.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunOptions {
    pub(crate) args: Vec<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) cancel: Option<Cancel>,
    /// A tool starts in its skill's folder, and any other script in its own.
    pub(crate) is_tool: bool,
    /// Where the program starts. That grants nothing there.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) work_dirs: Option<WorkDirs>,
    pub(crate) worker_setup: Option<WorkerSetup>,
    pub(crate) has_toolchains: bool,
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

    #[doc(hidden)]
    pub fn starting_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Lets the command read the package managers and compilers that are installed.
    #[doc(hidden)]
    pub fn with_toolchains(self) -> Self {
        Self { has_toolchains: true, ..self }
    }

    #[doc(hidden)]
    pub fn work_dirs(self, work_dirs: WorkDirs) -> Self {
        Self { work_dirs: Some(work_dirs), ..self }
    }

    #[doc(hidden)]
    pub fn worker_setup(self, worker_setup: WorkerSetup) -> Self {
        Self { worker_setup: Some(worker_setup), ..self }
    }

    /// The request for the gate. It fails if the run is already cancelled, or the kernel would refuse its arguments.
    pub(crate) fn request<'a>(&'a self, start: Start<'a>) -> Result<RunRequest<'a>, Error> {
        let remedy = "pass such data in a file of the workspace";
        // Each argument also costs a pointer and a terminator.
        let total: usize = self.args.iter().map(|arg| arg.len() + 9).sum();
        if self.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            Err(Error::Start(Problem::new(
                "script.cancelled", "the run was cancelled before it began", "ask again",
            )))
        } else if self.args.iter().any(|arg| arg.contains('\0')) {
            Err(Error::usage("an argument contains a NUL byte", remedy))
        } else if total > MAX_ARGS_BYTES || self.args.iter().any(|arg| arg.len() > MAX_ARG_BYTES) {
            Err(Error::usage("an argument is longer than 128 KiB, or all together longer than 1 MiB", remedy))
        } else {
            let worker = self.worker_setup.as_ref().map(|setup| &setup.launch);
            let (folder, work_dirs) = (self.folder.as_deref(), self.work_dirs.as_ref());
            Ok(RunRequest { start, args: &self.args, timeout: self.timeout, folder, work_dirs, worker })
        }
    }
}
