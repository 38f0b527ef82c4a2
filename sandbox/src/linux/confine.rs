//! The last steps of the program's own process: give up everything, then become the program.

use std::convert::Infallible;
use std::ffi::{CString, OsStr};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{chdir, execve, setsid};

use super::wire::{self, Plan};
use super::{bpf, landlock, sys, syscalls};
use crate::error::{Error, Step};

/// The filter's listener goes to the supervisor over `handover`.
pub(super) fn exec(plan: &Plan, handover: &UnixStream) -> Result<Infallible, Error> {
    let profile = &plan.profile;
    let program = c_string(profile.program.as_os_str())?;
    let mut args = vec![program.clone()];
    for arg in &profile.args {
        args.push(c_string(arg)?);
    }
    let mut env = Vec::new();
    for (name, value) in &profile.env {
        env.push(c_string(&[name.as_ref(), value.as_os_str()].join("=".as_ref()))?);
    }

    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL).step("tie the program to its supervisor")?;
    setsid().step("leave the user's terminal")?;
    for signal in Signal::iterator().filter(|signal| !matches!(signal, Signal::SIGKILL | Signal::SIGSTOP)) {
        sys::restore_signal(signal).step("restore signals")?;
    }
    SigSet::empty().thread_set_mask().step("unblock signals")?;
    sys::close_others_on_exec().step("close inherited descriptors")?;
    nix::sys::prctl::set_no_new_privs().step("forbid new privileges")?;
    sys::drop_capabilities().step("drop capabilities")?;
    chdir(&profile.cwd).step(format_args!("enter {}", profile.cwd.display()))?;
    landlock::restrict(plan)?;
    let filter = bpf::compile(&syscalls::rules(profile.tier, plan.landlock_abi));
    let listener = sys::install_filter(&filter).map_err(|error| match error {
        nix::Error::EBUSY => {
            Error::setup("install the seccomp filter", "this is already a sandbox, and sandboxes do not nest")
        }
        error => Error::setup("install the seccomp filter", error),
    })?;
    wire::send_descriptors(handover.as_fd(), b"!", &[listener.as_fd()])
        .step("hand the filter to the supervisor")?;
    limit_resources(profile.limits.memory_bytes, profile.limits.file_bytes)?;
    execve(&program, &args, &env).step(format_args!("start {}", profile.program.display()))
}

pub(crate) fn limit_resources(memory_bytes: u64, file_bytes: u64) -> Result<(), Error> {
    // A core dump may be piped to a handler outside the sandbox; exactly 1 turns that off too.
    lower(Resource::RLIMIT_CORE, 1)?;
    lower(Resource::RLIMIT_FSIZE, file_bytes)?;
    // Not RLIMIT_AS: Node reserves far more address space than it uses.
    lower(Resource::RLIMIT_DATA, memory_bytes)
}

fn lower(resource: Resource, limit: u64) -> Result<(), Error> {
    let lowered =
        getrlimit(resource).and_then(|(_, hard)| setrlimit(resource, limit.min(hard), limit.min(hard)));
    lowered.step(format_args!("set {resource:?}"))
}

fn c_string(text: &OsStr) -> Result<CString, Error> {
    CString::new(text.as_bytes())
        .map_err(|_| Error::setup("pass an argument or variable", "it contains a NUL byte"))
}
