//! Starts the program and serves it until it ends, its time is up or the caller is gone.

use std::collections::BTreeSet;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, setns};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{ForkResult, Pid};

use super::caller::Caller;
use super::cgroup::Cgroup;
use super::files::{Files, Outside};
use super::host::time_left;
use super::launcher::{Channels, finish};
use super::layout::Node;
use super::ledger::Ledger;
use super::notify::Supervisor;
use super::relay::Relay;
use super::terminal::Terminal;
use super::wire::{self, Event, Plan, Report};
use super::{confine, landlock, lookups, meter, root, sys, tree};
use crate::error::{Error, Step};
use crate::{Exit, Sighting, Stopped};

/// How long the processes that a program leaves behind have to end by themselves.
const GRACE: Duration = Duration::from_millis(300);
const MAX_NAMED_PROCESSES: usize = 10;

/// How often a named pipe is tried again, and how soon after a call the journal shows that the run is alive.
const SHORT_PAUSE: Duration = Duration::from_millis(2);
const LONG_PAUSE: Duration = Duration::from_millis(50);

fn signals() -> SigSet {
    [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT].into_iter().collect()
}

/// A request to end must not end the sandbox's own processes before they have cleaned up.
pub(super) fn block_signals() -> Result<(), Error> {
    // These come from a broken lease, a journal past the user's own limit on files, and a terminal.
    (signals() | Signal::SIGIO | Signal::SIGXFSZ | Signal::SIGTTOU).thread_block().step("block signals")
}

pub(super) fn watch_signals() -> Result<SignalFd, Error> {
    SignalFd::with_flags(&signals(), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)
        .step("watch for children")
}

pub(super) fn run(plan: &Plan, channels: &Channels, cgroup: Option<&Cgroup>) -> Result<(), Error> {
    let (started, has_namespaces) = (Instant::now(), plan.profile.has_namespaces());
    let mut outside = Outside::open(plan)?;
    let build_root = || root::enter(&plan.layout, &plan.run_dir, &plan.profile);
    // The terminal lies in the new root, and the program must inherit it.
    if has_namespaces && plan.window.is_some() {
        build_root()?;
    }
    let terminal = plan.window.map(|window| Terminal::open(window, channels.events.as_fd()));
    let terminal = terminal.transpose().step("make a terminal")?;
    outside.terminal = terminal.as_ref().map(|terminal| terminal.path.clone());
    if !has_namespaces {
        for (folder, _) in plan.layout.nodes.iter().filter(|(_, node)| **node == Node::Scratch) {
            std::fs::create_dir_all(folder).step("make a private folder")?;
        }
        // Before the fork, so that the program's domain lies within ours, and we can still read its memory.
        landlock::restrict_supervisor(plan)?;
    }
    let (ours, theirs) = UnixStream::pair().step("make a socket")?;
    let program = match sys::fork().step("start the program's process")? {
        ForkResult::Child => {
            drop((ours, outside));
            cgroup.into_iter().for_each(Cgroup::join);
            finish(
                &channels.control,
                confine::exec(plan, &theirs, &channels.control, terminal.as_ref()).map(drop),
            )
        }
        ForkResult::Parent { child } => child,
    };
    drop(theirs);
    // The child makes its other namespaces meanwhile, and then waits for this byte.
    if has_namespaces && terminal.is_none() {
        build_root()?;
    }
    let told = wire::send_descriptors(ours.as_fd(), b"!", &[]);
    let given = told.and_then(|()| sys::receive_with_descriptors(ours.as_fd(), &mut [0]));
    let mut given = given.map(|(_, given)| given).unwrap_or_default().into_iter();
    let (listener, proxy) = (given.next(), given.next().map(TcpListener::from));
    let names = given.next().map(UdpSocket::from);
    // Once this returns no call is answered, so no process can be made. The listener stays open until all are killed:
    // otherwise their calls would fail, and a program that ran out of time would first report that it cannot start.
    let exit = listener.as_ref().ok_or("it ended early").step("confine the program").and_then(|listener| {
        let relay =
            Relay::new(if has_namespaces { &plan.profile.listen } else { &[] }).step("make a socket")?;
        become_like(program, has_namespaces)?;
        let (caller, ledger) = (Caller::new(plan, channels.events.as_fd()), Arc::<Ledger>::default());
        let events = channels.events.try_clone();
        events
            .and_then(|events| meter::start(&plan.profile, ledger.clone(), events))
            .step("watch the limits")?;
        let files = Files::new(plan, &caller, outside, ledger)?;
        let mut supervisor = Supervisor::new(plan, listener.as_fd(), &caller, files, relay);
        let sockets = Sockets { control: &channels.control, listener, proxy, names };
        let exit = serve(&mut supervisor, &caller, &sockets, program, (started, plan))?;
        if exit == Some(Exit::TimedOut) {
            caller.tell(Event::Stopped(Stopped { processes: Vec::new(), ports: supervisor.ports() }));
        }
        supervisor.relay.drain();
        supervisor.files.report_left();
        Ok(exit)
    });
    if has_namespaces {
        tree::kill_namespace()
    } else {
        tree::kill_descendants()
    }
    drop(listener);
    match exit? {
        // The launcher can tell whether the kernel did that for the run's memory.
        Some(Exit::Signal(libc::SIGKILL)) if cgroup.is_some() => sys::exit(super::launcher::OVER_A_LIMIT),
        Some(exit) => wire::send(&channels.control, &Report::Ended(exit)).step("report the result"),
        None => Ok(()),
    }
}

/// What the supervisor does for the program, it does with the program's rights and its view of the network.
fn become_like(program: Pid, has_namespaces: bool) -> Result<(), Error> {
    // The program waits in its first call, unless it has failed and reported why.
    if has_namespaces && let Ok(network) = std::fs::File::open(format!("/proc/{program}/ns/net")) {
        setns(network, CloneFlags::CLONE_NEWNET).namespace_step("enter the network namespace")?;
    }
    // It holds a descriptor for each file that the program has open for writing.
    let files = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    files.step("allow more open files")?;
    sys::drop_capabilities().step("drop capabilities")
}

struct Sockets<'a> {
    control: &'a UnixStream,
    listener: &'a OwnedFd,
    proxy: Option<TcpListener>,
    names: Option<UdpSocket>,
}

/// `None` if the caller has gone.
fn serve(
    supervisor: &mut Supervisor,
    to_caller: &Caller,
    Sockets { control, listener, proxy, names }: &Sockets,
    program: Pid,
    (started, Plan { profile, window, .. }): (Instant, &Plan),
) -> Result<Option<Exit>, Error> {
    let signals = watch_signals()?;
    let (mut has_processes, mut last_call, mut last_beat, mut has_journal) = (true, started, started, false);

    // How and when the program ended, while processes that it started go on.
    let (mut ended, waits_for_all) =
        (None::<(Exit, Instant)>, !profile.listen.is_empty() && !profile.is_attended());
    // The clock runs here and not in the caller, which a user may have suspended.
    while let Some(mut left) = time_left(started, profile.limits.timeout) {
        if let Some((_, at)) = ended.filter(|_| !waits_for_all) {
            let Some(grace) = time_left(at, GRACE) else { break };
            left = left.min(grace);
        }
        if !has_journal || last_beat.elapsed() >= SHORT_PAUSE {
            (has_journal, last_beat) = (supervisor.files.beat(), Instant::now());
        }
        let pause = match supervisor.files.tend(listener.as_fd()) {
            true => Some(last_call.elapsed().clamp(SHORT_PAUSE, 5 * SHORT_PAUSE)),
            false => has_journal.then(|| last_call.elapsed().clamp(SHORT_PAUSE, LONG_PAUSE)),
        };
        let timeout =
            pause.and_then(|pause| PollTimeout::try_from(pause).ok()).map_or(left, |pause| pause.min(left));
        let mut polled = vec![
            PollFd::new(control.as_fd(), PollFlags::POLLIN),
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
            last_call = Instant::now();
        } else if !call.is_empty() {
            // The last process has ended, and its signal is on the way.
            has_processes = false;
        }
        if let Some((stream, _)) =
            proxy.as_ref().filter(|_| !connection.is_empty()).and_then(|proxy| proxy.accept().ok())
        {
            to_caller.forward(stream.as_fd(), None);
        }
        if let Some(name) = names.as_ref().filter(|_| !lookup.is_empty()).and_then(lookups::refuse_next) {
            to_caller.tell(Event::Saw(Sighting::Lookup(name)));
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
            if window.is_some() && has_stopped(program) {
                to_caller.wait_for_user();
                let _ = killpg(program, Signal::SIGCONT);
            }
            let (exit, has_children) = reap(program);
            ended = ended.or(exit.map(|exit| (exit, Instant::now())));
            if let Some((exit, _)) = ended.filter(|_| !has_children) {
                return Ok(Some(exit));
            }
        }
    }
    let Some((exit, _)) = ended.filter(|_| !waits_for_all) else { return Ok(Some(Exit::TimedOut)) };
    let processes: BTreeSet<_> = tree::descendants().iter().filter_map(tree::Process::command).collect();
    let processes = processes.into_iter().take(MAX_NAMED_PROCESSES).collect();
    to_caller.tell(Event::Stopped(Stopped { processes, ports: supervisor.ports() }));
    Ok(Some(exit))
}

fn has_stopped(program: Pid) -> bool {
    matches!(
        waitid(Id::Pid(program), WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG),
        Ok(WaitStatus::Stopped(..))
    )
}

/// Reaps every child that has ended, orphans included. Returns how the program ended if it was one of them, and
/// whether any child is left.
fn reap(program: Pid) -> (Option<Exit>, bool) {
    let mut exit = None;
    loop {
        match sys::reap() {
            Ok(Some((pid, status))) if pid == program => {
                exit = status.code().map(Exit::Code).or(status.signal().map(Exit::Signal));
            }
            Ok(Some(_)) => {}
            rest => return (exit, rest.is_ok()),
        }
    }
}
