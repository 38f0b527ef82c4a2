//! Starts the program and serves it until it ends, its time is up or the caller is gone.

use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{ForkResult, Pid};

use super::host::time_left;
use super::launcher::{Channels, finish};
use super::notify::Supervisor;
use super::wire::{self, Plan, Report};
use super::{confine, lookups, root, sys, tree};
use crate::error::{Error, Step};
use crate::{Exit, Sighting, Tier};

fn signals() -> SigSet {
    [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT].into_iter().collect()
}

/// A request to end must not end the sandbox's own processes before they have cleaned up.
pub(super) fn block_signals() -> Result<(), Error> {
    signals().thread_block().step("block signals")
}

pub(super) fn watch_signals() -> Result<SignalFd, Error> {
    SignalFd::with_flags(&signals(), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)
        .step("watch for children")
}

pub(super) fn run(plan: &Plan, channels: &Channels) -> Result<(), Error> {
    let started = Instant::now();
    let (ours, theirs) = UnixStream::pair().step("make a socket")?;
    let program = match sys::fork().step("start the program's process")? {
        ForkResult::Child => {
            drop(ours);
            finish(&channels.control, confine::exec(plan, &theirs).map(drop))
        }
        ForkResult::Parent { child } => child,
    };
    drop(theirs);
    let has_namespaces = plan.profile.tier == Tier::Namespaces;
    // The child makes its other namespaces meanwhile, and then waits for this byte.
    if has_namespaces {
        root::enter(&plan.layout, &plan.run_dir, plan.profile.limits.memory_bytes)?;
    }
    let told = wire::send_descriptors(ours.as_fd(), b"!", &[]);
    let given = told.and_then(|()| sys::receive_with_descriptors(ours.as_fd(), &mut [0]));
    let mut given = given.map(|(_, given)| given).unwrap_or_default().into_iter();
    let (listener, proxy) = (given.next(), given.next().map(TcpListener::from));
    let names = given.next().map(UdpSocket::from);
    // The listener is closed when this returns, and from then on no process can be made.
    let exit = listener
        .ok_or("it ended early")
        .step("confine the program")
        .and_then(|listener| serve(plan, channels, listener, (proxy, names), program, started));
    if has_namespaces {
        tree::kill_namespace()
    } else {
        tree::kill_descendants()
    }
    exit?.map_or(Ok(()), |exit| wire::send(&channels.control, &Report::Ended(exit)).step("report the result"))
}

/// `None` if the caller has gone.
fn serve(
    plan: &Plan,
    channels: &Channels,
    listener: OwnedFd,
    (proxy, names): (Option<TcpListener>, Option<UdpSocket>),
    program: Pid,
    started: Instant,
) -> Result<Option<Exit>, Error> {
    let signals = watch_signals()?;
    let mut supervisor = Supervisor::new(plan, listener.as_fd(), channels.events.as_fd());
    let mut has_processes = true;

    // The clock runs here and not in the caller, which a user may have suspended.
    while let Some(timeout) = time_left(started, plan.profile.limits.timeout) {
        let mut polled = vec![
            PollFd::new(channels.control.as_fd(), PollFlags::POLLIN),
            PollFd::new(signals.as_fd(), PollFlags::POLLIN),
        ];
        if has_processes {
            polled.push(PollFd::new(listener.as_fd(), PollFlags::POLLIN));
            polled.extend(proxy.iter().map(|proxy| PollFd::new(proxy.as_fd(), PollFlags::POLLIN)));
            polled.extend(names.iter().map(|names| PollFd::new(names.as_fd(), PollFlags::POLLIN)));
        }
        match poll(&mut polled, timeout) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error).step("watch the program"),
        }
        let mut ready = polled.iter().map(|fd| fd.revents().unwrap_or(PollFlags::POLLERR));
        let [caller, signal, call, connection, lookup] =
            [(); 5].map(|()| ready.next().unwrap_or(PollFlags::empty()));

        if !caller.is_empty() {
            return Ok(None);
        }
        if call.contains(PollFlags::POLLIN) {
            supervisor.answer_next();
        } else if !call.is_empty() {
            // The last process has ended, and its signal is on the way.
            has_processes = false;
        }
        if let Some((stream, _)) =
            proxy.as_ref().filter(|_| !connection.is_empty()).and_then(|proxy| proxy.accept().ok())
        {
            supervisor.forward(stream.as_fd());
        }
        if let Some(name) = names.as_ref().filter(|_| !lookup.is_empty()).and_then(lookups::refuse_next) {
            supervisor.saw(Sighting::Lookup(name));
        }
        if let Some(signal) = (!signal.is_empty())
            .then(|| signals.read_signal())
            .transpose()
            .step("watch for children")?
            .flatten()
        {
            if signal.ssi_signo != Signal::SIGCHLD as u32 {
                return Ok(Some(Exit::Signal(signal.ssi_signo.cast_signed())));
            }
            if let Some(exit) = reap(program) {
                return Ok(Some(exit));
            }
        }
    }
    Ok(Some(Exit::TimedOut))
}

/// Reaps every child that has ended, orphans included, and tells if the program was one.
fn reap(program: Pid) -> Option<Exit> {
    let (_, status) = std::iter::from_fn(|| sys::reap().ok().flatten()).find(|(pid, _)| *pid == program)?;
    status.code().map(Exit::Code).or(status.signal().map(Exit::Signal))
}
