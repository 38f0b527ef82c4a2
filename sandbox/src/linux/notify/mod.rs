//! Answers the system calls that the filter hands to the supervisor.
//!
//! A program can change what a pointer points to, or what a descriptor means, after we have
//! looked. So wherever an answer is all that stands between the program and the host, the
//! supervisor either decides by the call's plain numbers, or makes the call itself on its own
//! copies. It lets a call continue only if the kernel will check it anyway.

mod call;
mod files;
mod metadata;
mod network;
mod processes;

use std::collections::HashSet;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{setsockopt, sockopt};
use nix::sys::time::TimeVal;

use self::call::Call;
pub(super) use self::files::{Intent, PATH_CALLS};
pub(super) use self::metadata::METADATA_CALLS;
pub(super) use self::processes::{CALLS_ON_A_PROCESS, SIGNAL_CALLS, SPAWN_CALLS};
use super::sys;
use super::wire::{self, Event, Plan};
use crate::{Refusal, Sighting, Tier};

/// Events are remembered so as to send each once, but not without bound.
const MAX_REMEMBERED: usize = 10_000;

enum Answer {
    /// Let the kernel make the call.
    Continue,
    /// The supervisor has made it.
    Done,
    /// The call returns this descriptor.
    Opened { file: OwnedFd, close_on_exec: bool },
}

pub(super) struct Supervisor<'a> {
    plan: &'a Plan,
    listener: BorrowedFd<'a>,
    events: BorrowedFd<'a>,
    told: HashSet<Event>,
    census: processes::Census,
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(plan: &'a Plan, listener: BorrowedFd<'a>, events: BorrowedFd<'a>) -> Self {
        // Both are improvements only: older kernels lack the first, and without the second a
        // suspended caller would stop the clock.
        let _ = sys::wake_synchronously(listener);
        let _ = setsockopt(&events, sockopt::SendTimeout, &TimeVal::new(0, 200_000));
        Self { plan, listener, events, told: HashSet::new(), census: processes::Census::default() }
    }

    /// Errors in receiving and answering mean that the caller was interrupted or killed.
    pub(super) fn answer_next(&mut self) {
        let Ok(notification) = sys::receive_notification(self.listener) else { return };
        let call = Call::new(self.listener, &notification);
        let (error, flags) = match self.decide(&call) {
            Ok(Answer::Continue) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Answer::Done) => (0, 0),
            Ok(Answer::Opened { file, close_on_exec }) => {
                match call.give(file.as_raw_fd(), None, close_on_exec) {
                    Ok(()) => return,
                    Err(errno) => (-(errno as i32), 0),
                }
            }
            Err(errno) => (-(errno as i32), 0),
        };
        let _ = sys::answer_notification(
            self.listener,
            libc::seccomp_notif_resp { id: notification.id, val: 0, error, flags },
        );
    }

    fn decide(&mut self, call: &Call) -> Result<Answer, Errno> {
        let is = |calls: &[libc::c_long]| calls.contains(&call.number);
        match call.number {
            libc::SYS_socket => self.socket(call),
            libc::SYS_connect | libc::SYS_sendto => self.connect(call),
            libc::SYS_bind | libc::SYS_listen => self.serve(call),
            libc::SYS_rt_sigaction => Ok(processes::restart_after_sigchld(call)),
            libc::SYS_setpriority | libc::SYS_ioprio_set => processes::act_on(call.int(1)),
            _ if is(SPAWN_CALLS) => self.spawn(call),
            _ if is(SIGNAL_CALLS) || is(CALLS_ON_A_PROCESS) => processes::target(call),
            _ if is(METADATA_CALLS) && !self.has_namespaces() => self.change_metadata(call),
            _ => self.use_paths(call),
        }
    }

    fn has_namespaces(&self) -> bool {
        self.plan.profile.tier == Tier::Namespaces
    }

    /// Hands a connection to the caller's proxy. If that fails, the program sees it closed.
    pub(super) fn forward(&self, connection: BorrowedFd) {
        self.send(&Event::Connection, &[connection]);
    }

    fn refused(&mut self, refusal: Refusal) {
        self.tell(Event::Refused(refusal));
    }

    pub(super) fn saw(&mut self, sighting: Sighting) {
        if self.plan.profile.is_watched {
            self.tell(Event::Saw(sighting));
        }
    }

    fn tell(&mut self, event: Event) {
        if self.told.len() == MAX_REMEMBERED {
            self.told.clear();
        }
        if !self.told.contains(&event) {
            self.send(&event, &[]);
            self.told.insert(event);
        }
    }

    /// Events only explain, so one that cannot be sent is dropped.
    fn send(&self, event: &Event, descriptors: &[BorrowedFd]) {
        if let Ok(packet) = serde_json::to_vec(event) {
            let _ = wire::send_descriptors(self.events, &packet, descriptors);
        }
    }
}
