//! The last steps of the program's own process: give up everything, then become the program.

use std::convert::Infallible;
use std::ffi::{CString, OsStr};
use std::io::Read;
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use nix::sched::{CloneFlags, unshare};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{chdir, execve, getppid, sethostname, setsid};

use super::terminal::Terminal;
use super::wire::{self, Plan};
use super::{bpf, landlock, layout, lookups, sys, syscalls};
use crate::PROXY;
use crate::error::{Error, Step};

/// The filter's listener, and the sockets of the proxy and the name server if there are any, go to the supervisor over `handover`.
pub(super) fn exec(
    plan: &Plan,
    mut handover: &UnixStream,
    control: &UnixStream,
    terminal: Option<&Terminal>,
) -> Result<Infallible, Error> {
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
    let proxy = profile.has_namespaces().then(isolate).transpose()?;
    let names = (proxy.is_some() && profile.is_watched)
        .then(lookups::listen)
        .transpose()
        .step("listen for lookups")?;
    match terminal {
        Some(terminal) => terminal.enter().step("enter the run's terminal")?,
        None => setsid().map(drop).step("leave the user's terminal")?,
    }
    for signal in Signal::iterator().filter(|signal| !matches!(signal, Signal::SIGKILL | Signal::SIGSTOP)) {
        sys::restore_signal(signal).step("restore signals")?;
    }
    SigSet::empty().thread_set_mask().step("unblock signals")?;
    sys::close_others_on_exec().step("close inherited descriptors")?;
    nix::sys::prctl::set_no_new_privs().step("forbid new privileges")?;
    sys::drop_capabilities().step("drop capabilities")?;
    let filter = bpf::compile(&syscalls::rules(profile, plan.landlock_abi, terminal.map(|_| getppid())));
    if handover.read_exact(&mut [0]).is_err() {
        // The supervisor could not build the root, and its report must come first.
        sys::exit(1);
    }
    chdir(&profile.cwd).step(format_args!("enter {}", profile.cwd.display()))?;
    landlock::restrict(plan)?;
    let listener = sys::install_filter(&filter).map_err(|error| match error {
        nix::Error::EBUSY => Error::Nested,
        error => Error::setup("install the seccomp filter", error),
    })?;
    let given = [Some(listener.as_fd()), proxy.as_ref().map(AsFd::as_fd), names.as_ref().map(AsFd::as_fd)];
    let given: Vec<_> = given.into_iter().flatten().collect();
    wire::send_descriptors(handover.as_fd(), b"!", &given).step("hand the filter to the supervisor")?;
    drop((listener, proxy, names));
    if !profile.tier.features().native {
        let failed = |error| super::launcher::finish(control, Err(error));
        sys::exit(crate::wasi::run_here(profile, &plan.scratch()).unwrap_or_else(failed));
    }
    limit_resources(profile.limits.memory_bytes, profile.limits.file_bytes)?;
    execve(&program, &args, &env).step(format_args!("start {}", profile.program.display()))
}

/// Leaves the host's network, and returns the one listener in the new one.
fn isolate() -> Result<TcpListener, Error> {
    unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWUTS)
        .namespace_step("create a network namespace")?;
    sethostname(layout::NAME).namespace_step("set the host name")?;
    sys::raise_loopback().namespace_step("raise the private loopback interface")?;
    TcpListener::bind(PROXY)
        .and_then(|proxy| proxy.set_nonblocking(true).map(|()| proxy))
        .step("listen for the proxy")
}

pub(crate) fn limit_resources(memory_bytes: u64, file_bytes: u64) -> Result<(), Error> {
    // A core dump may be piped to a handler outside the sandbox; exactly 1 turns that off too.
    lower(Resource::RLIMIT_CORE, 1)?;
    lower(Resource::RLIMIT_FSIZE, file_bytes)?;
    let stack = getrlimit(Resource::RLIMIT_STACK);
    let stack = stack.and_then(|(soft, hard)| {
        setrlimit(Resource::RLIMIT_STACK, soft.min(memory_bytes), hard.min(memory_bytes))
    });
    stack.step("limit the stack")?;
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
