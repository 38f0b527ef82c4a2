//! Pseudo-terminals. A program may open a new one, and those that it has made, but none of the user's.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use crate::journal::Held;
use crate::linux::layout::TERMINALS;
use crate::linux::notify::Call;
use crate::linux::{sys, tree};

/// The device that makes a new terminal each time that it is opened.
const MULTIPLEXER: u64 = libc::makedev(5, 2);
/// The machine has a fixed number for all its users.
const MAX_TERMINALS: usize = 64;

/// The program's side of each terminal. It loses its name when the master is closed, before its number is reused.
pub(super) struct Terminals(Vec<Held>);

impl Terminals {
    /// Starts with the terminal that the run was given, if it has one.
    pub(super) fn new(given: Option<&Path>) -> Self {
        Self(Vec::from_iter(given.and_then(|path| Held::at(path).ok()?)))
    }
    /// `None` for any other device.
    pub(super) fn open(&mut self, device: &Held, flags: OFlag) -> Option<Result<OwnedFd, Errno>> {
        if device.found.rdev() == MULTIPLEXER {
            return Some(self.make(device, flags));
        }
        self.own(device.found.rdev())
            .filter(|own| own.found.dev() == device.found.dev())
            .map(|own| reopen(own, flags))
    }

    /// What `/dev/tty` means to the calling thread. To the supervisor it could mean the user's terminal.
    pub(super) fn open_controlling(&mut self, call: &Call, flags: OFlag) -> Result<OwnedFd, Errno> {
        let process = tree::Process::read(call.thread().as_raw()).ok_or(Errno::ENXIO)?;
        reopen(self.own(process.terminal).ok_or(Errno::ENXIO)?, flags)
    }

    fn make(&mut self, multiplexer: &Held, flags: OFlag) -> Result<OwnedFd, Errno> {
        self.forget_closed();
        if self.0.len() == MAX_TERMINALS {
            return Err(Errno::ENOSPC);
        }
        let master = reopen(multiplexer, flags)?;
        let path = Path::new(TERMINALS).join(sys::terminal_number(master.as_fd())?.to_string());
        self.0.push(Held::at(&path).ok().flatten().ok_or(Errno::ENOENT)?);
        Ok(master)
    }

    fn own(&mut self, number: u64) -> Option<&Held> {
        self.forget_closed();
        self.0.iter().find(|own| own.found.rdev() == number)
    }

    fn forget_closed(&mut self) {
        self.0.retain(|own| own.file.metadata().is_ok_and(|found| found.nlink() > 0));
    }
}

fn reopen(device: &Held, flags: OFlag) -> Result<OwnedFd, Errno> {
    let flags = flags & (OFlag::O_ACCMODE | OFlag::O_NONBLOCK);
    open(&device.proc_path(), flags | OFlag::O_NOCTTY | OFlag::O_CLOEXEC, Mode::empty())
}
