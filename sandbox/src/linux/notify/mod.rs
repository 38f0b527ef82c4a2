//! Answers the system calls that the filter hands to the supervisor.
//!
//! A program can change what a pointer points to, or what a descriptor means, after we have
//! looked. So wherever an answer is all that stands between the program and the host, the
//! supervisor either decides by the call's plain numbers, or makes the call itself on its own
//! copies. It lets a call continue only if the kernel will check it anyway.

mod call;
mod network;
mod processes;
mod servers;

use std::os::fd::{BorrowedFd, OwnedFd};

use nix::errno::Errno;

pub(super) use self::call::Call;
pub(super) use self::processes::{CALLS_ON_A_PROCESS, SIGNAL_CALLS, SPAWN_CALLS};
use super::caller::Caller;
use super::files::{FILE_CALLS, Files};
use super::relay::Relay;
use super::sys;
use super::wire::Plan;

pub(super) enum Answer {
    /// Let the kernel make the call.
    Continue,
    /// The supervisor has made it.
    Done,
    /// The supervisor has made it, and it returns this number.
    Returned(usize),
    /// The call returns this descriptor.
    Opened { file: OwnedFd, close_on_exec: bool },
    /// The call is answered elsewhere, as when it waits for something.
    Later,
}

pub(super) struct Supervisor<'a> {
    plan: &'a Plan,
    listener: BorrowedFd<'a>,
    caller: &'a Caller<'a>,
    pub(super) files: Files<'a>,
    census: processes::Census,
    servers: servers::Servers,
    pub(super) relay: Relay,
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        listener: BorrowedFd<'a>,
        caller: &'a Caller<'a>,
        files: Files<'a>,
        relay: Relay,
    ) -> Self {
        // Older kernels lack this, and are only slower.
        let _ = sys::wake_synchronously(listener);
        Self { plan, listener, caller, files, census: Default::default(), servers: Default::default(), relay }
    }

    /// An error in receiving means that the calling thread was interrupted or killed.
    pub(super) fn answer_next(&mut self) {
        if let Ok(notification) = sys::receive_notification(self.listener) {
            let call = Call::new(self.listener, &notification);
            let answer = self.decide(&call);
            if let Some((what, note)) =
                self.caller.take_grantable().zip(self.plan.profile.refusal_note.as_ref())
            {
                call.tell(&format!(
                    "skillbridge: {} is out of reach. {note}\n",
                    what.replace(char::is_control, "?")
                ));
            }
            call.answer(answer);
        }
    }

    fn decide(&mut self, call: &Call) -> Result<Answer, Errno> {
        if let Some((_, operation)) = FILE_CALLS.iter().find(|(number, _)| *number == call.number) {
            return self.files.answer(call, *operation);
        }
        let is = |calls: &[libc::c_long]| calls.contains(&call.number);
        match call.number {
            libc::SYS_socket => self.socket(call),
            libc::SYS_connect | libc::SYS_sendto => self.connect(call),
            libc::SYS_bind => self.bind(call),
            libc::SYS_listen => self.listen(call),
            libc::SYS_rt_sigaction => Ok(processes::restart_after_sigchld(call)),
            libc::SYS_setpriority | libc::SYS_ioprio_set => processes::act_on(call.int(1)),
            _ if is(SPAWN_CALLS) => self.spawn(call),
            _ if is(SIGNAL_CALLS) || is(CALLS_ON_A_PROCESS) => processes::target(call),
            _ => Err(Errno::ENOSYS),
        }
    }

    fn has_namespaces(&self) -> bool {
        self.plan.profile.has_namespaces()
    }
}
