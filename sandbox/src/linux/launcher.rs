//! The launcher process. It stays outside the new root, to clean up even if the caller has died.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, dup2_stdin, getegid, geteuid, sethostname};

use super::wire::{self, LAUNCHER_ARG, Plan, Report};
use super::{layout, root, supervise, sys};
use crate::error::{Error, Step};

pub(crate) fn launch_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|arg| arg != LAUNCHER_ARG) {
        return;
    }
    let Ok(control) = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else { sys::exit(1) };
    let result = wire::receive_plan(&control).step("read the plan").and_then(|plan| {
        let result = launch(&plan, &control);
        // The caller tries again, and can report a failure.
        let _ = fs::remove_dir_all(&plan.run_dir);
        result
    });
    finish(&control, result)
}

/// Ends any of the sandbox's own processes, telling the caller of a failure.
pub(super) fn finish(control: &UnixStream, result: Result<(), Error>) -> ! {
    let Err(error) = result else { sys::exit(0) };
    // If this fails, the caller is gone and there is nobody to tell.
    let _ = wire::send(control, &Report::Failed(error));
    sys::exit(1)
}

fn launch(plan: &Plan, control: &UnixStream) -> Result<(), Error> {
    dup2_stdin(File::open("/dev/null").step("open /dev/null")?).step("empty standard input")?;
    sys::restore_signal(Signal::SIGCHLD).step("restore signals")?;

    let (uid, gid) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWPID)
        .namespace_step("create a user namespace")?;
    fs::write("/proc/self/setgroups", "deny").namespace_step("fix the groups")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")).namespace_step("map the user")?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")).namespace_step("map the group")?;

    match sys::fork().step("start the sandbox's first process")? {
        ForkResult::Child => finish(control, init(plan, control)),
        // The kernel kills a PID namespace with its first process, and only then ends this wait.
        ForkResult::Parent { child } => waitpid(child, None).map(drop).step("wait for the sandbox"),
    }
}

fn init(plan: &Plan, control: &UnixStream) -> Result<(), Error> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL).step("tie the sandbox to its launcher")?;
    let namespaces = CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS;
    unshare(namespaces).namespace_step("create mount and network namespaces")?;
    sethostname(layout::NAME).namespace_step("set the host name")?;
    sys::raise_loopback().namespace_step("raise the private loopback interface")?;
    root::enter(&plan.layout, &plan.run_dir, plan.profile.limits.memory_bytes)?;
    supervise::run(plan, control)
}
