//! Starts the program and watches it until it ends, its time is up or the caller is gone.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{ForkResult, Pid};

use super::host::time_left;
use super::launcher::finish;
use super::wire::{self, Plan, Report};
use super::{confine, sys};
use crate::Exit;
use crate::error::{Error, Step};

pub(super) fn run(plan: &Plan, control: &UnixStream) -> Result<(), Error> {
    let child_ended = SigSet::from(Signal::SIGCHLD);
    child_ended.thread_block().step("block signals")?;
    let signals = SignalFd::with_flags(&child_ended, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK);
    let signals = signals.step("watch for children")?;
    let started = Instant::now();
    let program = match sys::fork().step("start the program's process")? {
        ForkResult::Child => finish(control, confine::exec(plan).map(drop)),
        ForkResult::Parent { child } => child,
    };

    // The clock runs here and not in the caller, which a user may have suspended.
    let exit = loop {
        let Some(timeout) = time_left(started, plan.profile.limits.timeout) else { break Exit::TimedOut };
        let mut ready = [control.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        match poll(&mut ready, timeout) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error).step("watch the program"),
        }
        let [caller_gone, _] = ready.map(|fd| fd.any().unwrap_or(true));
        if caller_gone {
            return Ok(());
        }
        signals.read_signal().step("watch for children")?;
        if let Some(exit) = reap(program) {
            break exit;
        }
    };
    wire::send(control, &Report::Ended(exit)).step("report the result")
}

/// Reaps every child that has ended, orphans included, and tells if the program was one.
fn reap(program: Pid) -> Option<Exit> {
    let (_, status) = std::iter::from_fn(sys::reap).find(|(pid, _)| *pid == program)?;
    status.code().map(Exit::Code).or(status.signal().map(Exit::Signal))
}
