//! Starts a launcher, which does nothing until it is sent a plan.

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;

use super::wire::LAUNCHER_ARG;
use super::{landlock, root};
use crate::error::{Error, Step};

/// The caller's ends of a launcher. When they are dropped it hangs up, and the launcher ends.
#[derive(Debug)]
pub(crate) struct Launcher {
    pub(super) path: PathBuf,
    pub(super) landlock_abi: u32,
    pub(super) control: UnixStream,
    pub(super) stdout: PipeReader,
    pub(super) stderr: PipeReader,
    pub(super) process: Process,
}

impl Launcher {
    pub(crate) fn start(path: &Path, landlock_abi: u32) -> Result<Self, Error> {
        if is_confined() {
            return Err(Error::Nested);
        }
        if landlock_abi < landlock::OLDEST_ABI {
            return Err(Error::Landlock(landlock_abi));
        }
        let (control, theirs) = UnixStream::pair().step("make a socket")?;
        let (stdout, their_stdout) = io::pipe().step("make a pipe")?;
        let (stderr, their_stderr) = io::pipe().step("make a pipe")?;
        // In a group of its own, the launcher outlives a Ctrl-C long enough to clean up.
        let child = Command::new(path)
            .arg(LAUNCHER_ARG)
            .env_clear()
            .process_group(0)
            .stdin(Stdio::from(OwnedFd::from(theirs)))
            .stdout(their_stdout)
            .stderr(their_stderr)
            .spawn()
            .step(format_args!("start the launcher {}", path.display()))?;
        Ok(Self { path: path.into(), landlock_abi, control, stdout, stderr, process: Process::new(child) })
    }
}

/// Once dropped, it is reaped by a thread of its own. The kernel takes a while over the namespaces,
/// which the caller need not wait for.
#[derive(Debug)]
pub(super) struct Process {
    child: Option<Child>,
    reaper: mpsc::Sender<Child>,
}

impl Process {
    fn new(child: Child) -> Self {
        let (reaper, finished) = mpsc::channel::<Child>();
        // If there is no thread, the launcher is reaped when this program ends.
        let _ = thread::Builder::new()
            .stack_size(64 << 10)
            .spawn(move || finished.recv().map(|mut child| child.wait()));
        Self { child: Some(child), reaper }
    }

    pub(super) fn kill(&mut self) {
        // It fails only if the launcher has already gone.
        let _ = self.child.as_mut().map(Child::kill);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.take().map(|child| self.reaper.send(child));
    }
}

/// Whether this process runs in one of our sandboxes.
pub fn is_confined() -> bool {
    // Our own filter hides `openat2`, and Landlock too.
    root::open(AT_FDCWD, "/".as_ref()).is_err_and(|error| error == Errno::ENOSYS)
        && nix::sys::prctl::get_no_new_privs() == Ok(true)
}
