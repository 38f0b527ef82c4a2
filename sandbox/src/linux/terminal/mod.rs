//! A terminal of the run's own. The program never holds the user's.
//!
//! The supervisor makes a pseudo-terminal and leads its session, as a shell does, so the program is a job that
//! Ctrl-Z can stop. The caller's [`Console`] relays between the two terminals.

mod console;
mod filter;

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, open};
use nix::pty::{posix_openpt, unlockpt};
use nix::sys::stat::Mode;
use nix::sys::termios::{InputFlags, SetArg, tcgetattr, tcsetattr};
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout, getpid, setpgid, setsid, tcsetpgrp};
use serde::{Deserialize, Serialize};

pub(super) use self::console::{Console, Rescue};
use super::layout::TERMINALS;
use super::wire::Event;
use super::{caller, sys};

/// What the run's terminal takes over from the user's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Window {
    size: [u16; 4],
    /// Whether error output goes there too.
    has_stderr: bool,
}

impl Window {
    pub(super) fn of_caller() -> Self {
        Self {
            size: sys::window_size(io::stdin().as_fd()).unwrap_or_default(),
            has_stderr: io::stderr().is_terminal(),
        }
    }
}

/// The program's side of the run's terminal.
pub(super) struct Terminal {
    pub(super) path: PathBuf,
    file: OwnedFd,
    has_stderr: bool,
}

impl Terminal {
    /// Makes it the supervisor's controlling terminal, and sends the other side to the caller.
    pub(super) fn open(window: Window, events: BorrowedFd) -> nix::Result<Self> {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
        unlockpt(&master)?;
        let path = Path::new(TERMINALS).join(sys::terminal_number(master.as_fd())?.to_string());
        setsid()?;
        let file = open(&path, OFlag::O_RDWR | OFlag::O_CLOEXEC, Mode::empty())?;
        let mut modes = tcgetattr(&file)?;
        modes.input_flags |= InputFlags::IUTF8;
        tcsetattr(&file, SetArg::TCSANOW, &modes)?;
        sys::set_window_size(master.as_fd(), window.size)?;
        caller::send(events, &Event::Terminal, &[master.as_fd()])?;
        Ok(Self { path, file, has_stderr: window.has_stderr })
    }

    /// Makes this process the foreground job. `SIGTTOU` must be blocked.
    pub(super) fn enter(&self) -> nix::Result<()> {
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
        tcsetpgrp(&self.file, getpid())?;
        dup2_stdin(&self.file)?;
        dup2_stdout(&self.file)?;
        if self.has_stderr { dup2_stderr(&self.file) } else { Ok(()) }
    }
}
