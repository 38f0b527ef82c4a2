//! The launcher process. It stays outside any new root, to clean up even if the caller has died.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, dup2_stdin, getegid, geteuid, sethostname};

use super::wire::{self, LAUNCHER_ARG, Plan, Report};
use super::{layout, root, supervise, sys};
use crate::error::{Error, Step};
use crate::{Tier, run_dir};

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
    let result = wire::receive_plan(&channels.control).step("read the plan").and_then(|plan| {
        let result = launch(&plan, &channels, given.next());
        // The caller tries again if it is still there.
        let _ = run_dir::remove(&plan.run_dir);
        result
    });
    finish(&channels.control, result)
}

/// Ends any of the sandbox's own processes, telling the caller of a failure.
pub(super) fn finish(control: &UnixStream, result: Result<(), Error>) -> ! {
    let Err(error) = result else { sys::exit(0) };
    // If this fails, the caller is gone and there is nobody to tell.
    let _ = wire::send(control, &Report::Failed(error));
    sys::exit(1)
}

fn launch(plan: &Plan, channels: &Channels, stdin: Option<OwnedFd>) -> Result<(), Error> {
    let stdin =
        stdin.map_or_else(|| File::open("/dev/null").map(OwnedFd::from), Ok).step("open /dev/null")?;
    dup2_stdin(stdin).step("set standard input")?;
    sys::restore_signal(Signal::SIGCHLD).step("restore signals")?;
    supervise::block_signals()?;

    if plan.profile.tier == Tier::Landlock {
        // Every orphan of the program then becomes our child, however it detaches itself.
        prctl::set_child_subreaper(true).step("adopt orphans")?;
        // What the supervisor does for the program, it does with the program's rights.
        sys::drop_capabilities().step("drop capabilities")?;
        return supervise::run(plan, channels);
    }

    let (uid, gid) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWPID)
        .namespace_step("create a user namespace")?;
    fs::write("/proc/self/setgroups", "deny").namespace_step("fix the groups")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")).namespace_step("map the user")?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")).namespace_step("map the group")?;
    match sys::fork().step("start the sandbox's first process")? {
        ForkResult::Child => finish(&channels.control, init(plan, channels)),
        // The kernel kills a PID namespace with its first process, and only then ends this wait.
        ForkResult::Parent { child } => waitpid(child, None).map(drop).step("wait for the sandbox"),
    }
}

fn init(plan: &Plan, channels: &Channels) -> Result<(), Error> {
    prctl::set_pdeathsig(Signal::SIGKILL).step("tie the sandbox to its launcher")?;
    let namespaces = CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS;
    unshare(namespaces).namespace_step("create mount and network namespaces")?;
    sethostname(layout::NAME).namespace_step("set the host name")?;
    sys::raise_loopback().namespace_step("raise the private loopback interface")?;
    root::enter(&plan.layout, &plan.run_dir, plan.profile.limits.memory_bytes)?;
    supervise::run(plan, channels)
}
