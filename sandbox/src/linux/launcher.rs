//! The launcher process. It stays outside any new root, to clean up even if the caller has died.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, dup2_stdin, getegid, geteuid};

use super::cgroup::Cgroup;
use super::host::time_left;
use super::terminal::Rescue;
use super::wire::{self, Event, LAUNCHER_ARG, Plan, Report};
use super::{caller, supervise, sys, tree};
use crate::error::{Error, Step};
use crate::{Exit, Refusal, run_dir};

/// The supervisor's exit code when the run has passed a limit, and must be ended.
pub(super) const OVER_A_LIMIT: i32 = 3;
const KILLED: Exit = Exit::Signal(Signal::SIGKILL as i32);

/// How long past the timeout the supervisor has to end the run itself.
const PATIENCE: Duration = Duration::from_millis(500);

/// The sandbox's ends of its two sockets to the caller.
pub(super) struct Channels {
    pub(super) control: UnixStream,
    pub(super) events: OwnedFd,
}

pub(crate) fn launch_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|arg| arg != LAUNCHER_ARG) {
        return;
    }
    let Ok(control) = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else { sys::exit(1) };
    let mut given = sys::receive_with_descriptors(control.as_fd(), &mut [0])
        .map(|(_, given)| given)
        .unwrap_or_default()
        .into_iter();
    let Some(events) = given.next() else { sys::exit(1) };
    let channels = Channels { control, events };
    let plan = match wire::receive_plan(&channels.control).step("read the plan") {
        Ok(plan) => plan,
        Err(error) => finish(&channels.control, Err(error)),
    };
    let (stdin, terminal) = if plan.window.is_some() { (None, given.next()) } else { (given.next(), None) };
    let mut rescue = terminal.and_then(|terminal| Rescue::new(terminal).ok());
    if let Err(error) = launch(&plan, &channels, stdin, &mut rescue) {
        report(&channels.control, error);
    }
    // The caller seals the journal and removes the run's folder, and then hangs up, unless it has died.
    let has_spoken = io::copy(&mut &channels.control, &mut io::sink()).is_ok_and(|bytes| bytes > 0);
    let has_hung_up = || poll(&mut [PollFd::new(channels.control.as_fd(), PollFlags::empty())], 0u8) == Ok(1);
    rescue.filter(|_| !has_spoken && has_hung_up()).iter().for_each(Rescue::restore);
    let part = plan.profile.workspace.journal.as_ref().and_then(|journal| journal.last_part());
    if let Some(part) = part.filter(|part| part.ending().is_none()) {
        part.seal();
    }
    let _ = run_dir::remove(&plan.run_dir);
    sys::exit(0)
}

/// Ends any of the sandbox's own processes, telling the caller of a failure.
pub(super) fn finish(control: &UnixStream, result: Result<(), Error>) -> ! {
    result.unwrap_or_else(|error| report(control, error));
    sys::exit(0)
}

fn report(control: &UnixStream, error: Error) {
    // If this fails, the caller is gone and there is nobody to tell.
    let _ = wire::send(control, &Report::Failed(error));
}

fn launch(
    plan: &Plan,
    channels: &Channels,
    stdin: Option<OwnedFd>,
    rescue: &mut Option<Rescue>,
) -> Result<(), Error> {
    let stdin =
        stdin.map_or_else(|| File::open("/dev/null").map(OwnedFd::from), Ok).step("open /dev/null")?;
    dup2_stdin(stdin).step("set standard input")?;
    sys::restore_signal(Signal::SIGCHLD).step("restore signals")?;
    supervise::block_signals()?;

    let started = Instant::now();
    let name = plan.run_dir.file_name().unwrap_or_default().to_string_lossy();
    let cgroup = plan
        .profile
        .tier
        .features()
        .native
        .then(|| Cgroup::create(&name, plan.profile.limits.memory_bytes))
        .flatten();
    let ended = run_supervisor(plan, channels, cgroup.as_ref(), started, rescue);
    if cgroup.is_some_and(Cgroup::finish) {
        let _ = caller::send(channels.events.as_fd(), &Event::Refused(Refusal::Memory), &[]);
    }
    ended?
        .map_or(Ok(()), |exit| wire::send(&channels.control, &Report::Ended(exit)).step("report the result"))
}

/// Returns how the run ended, unless the supervisor has reported that or nobody is left to tell.
fn run_supervisor(
    plan: &Plan,
    channels: &Channels,
    cgroup: Option<&Cgroup>,
    started: Instant,
    rescue: &mut Option<Rescue>,
) -> Result<Option<Exit>, Error> {
    let has_namespaces = plan.profile.has_namespaces();
    if has_namespaces {
        enter_user_namespace()?;
    } else {
        // If the supervisor goes, the program's processes become our children.
        prctl::set_child_subreaper(true).step("adopt orphans")?;
    }
    let supervisor = match sys::fork().step("start the supervisor")? {
        ForkResult::Child => {
            // Only the launcher may hold the user's terminal.
            *rescue = None;
            finish(&channels.control, supervise(plan, channels, cgroup))
        }
        ForkResult::Parent { child } => child,
    };

    let ended =
        watch(supervisor, &channels.control, started, plan.profile.limits.timeout.saturating_add(PATIENCE));
    if !matches!(ended, Ok(Ended::Itself(_))) {
        // With namespaces, the kernel kills all the rest before this wait is over.
        kill(supervisor, Signal::SIGKILL)
            .and_then(|()| waitpid(supervisor, None))
            .step("stop the supervisor")?;
    }
    if !has_namespaces {
        tree::kill_descendants();
    }
    match ended? {
        Ended::Itself(WaitStatus::Exited(_, 0)) | Ended::CallerGone => Ok(None),
        Ended::Itself(WaitStatus::Exited(_, OVER_A_LIMIT)) => Ok(Some(KILLED)),
        Ended::Itself(WaitStatus::Signaled(_, signal, _)) => Ok(Some(Exit::Signal(signal as i32))),
        Ended::Itself(status) => Err(Error::setup("keep the supervisor running", format!("{status:?}"))),
        Ended::ByUs(exit) => Ok(Some(exit)),
    }
}

fn enter_user_namespace() -> Result<(), Error> {
    let (uid, gid) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC)
        .namespace_step("create a user namespace")?;
    fs::write("/proc/self/setgroups", "deny").namespace_step("fix the groups")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")).namespace_step("map the user")?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")).namespace_step("map the group")
}

fn supervise(plan: &Plan, channels: &Channels, cgroup: Option<&Cgroup>) -> Result<(), Error> {
    if plan.profile.has_namespaces() {
        prctl::set_pdeathsig(Signal::SIGKILL).step("tie the sandbox to its launcher")?;
        unshare(CloneFlags::CLONE_NEWNS).namespace_step("create a mount namespace")?;
    } else {
        // Every orphan of the program then becomes our child, however it detaches itself.
        prctl::set_child_subreaper(true).step("adopt orphans")?;
    }
    supervise::run(plan, channels, cgroup)
}

enum Ended {
    Itself(WaitStatus),
    CallerGone,
    ByUs(Exit),
}

/// The supervisor works on what the program hands it, and so could be kept busy past the timeout.
/// The launcher never does, and ends the run if the supervisor has not.
fn watch(supervisor: Pid, control: &UnixStream, started: Instant, allowed: Duration) -> Result<Ended, Error> {
    let signals = supervise::watch_signals()?;
    while let Some(timeout) = time_left(started, allowed) {
        let mut polled = [control.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        // After an interruption nothing is ready, and the loop goes round.
        let _ = poll(&mut polled, timeout);
        if let [Some(true), _] = polled.map(|fd| fd.any()) {
            return Ok(Ended::CallerGone);
        }
        match signals.read_signal().step("watch the supervisor")? {
            Some(signal) if signal.ssi_signo != Signal::SIGCHLD as u32 => {
                return Ok(Ended::ByUs(Exit::Signal(signal.ssi_signo.cast_signed())));
            }
            _ => match waitpid(supervisor, Some(WaitPidFlag::WNOHANG)).step("watch the supervisor")? {
                WaitStatus::StillAlive => {}
                status => return Ok(Ended::Itself(status)),
            },
        }
    }
    Ok(Ended::ByUs(Exit::TimedOut))
}
