//! Making processes, and acting on them. These calls are judged by their plain numbers.

use libc::*;
use nix::errno::Errno;

use super::call::Call;
use super::{Answer, Supervisor};
use crate::Refusal;
use crate::linux::tree;

pub(in crate::linux) const SPAWN_CALLS: &[c_long] = &[
    SYS_clone, #[cfg(target_arch = "x86_64")]
    SYS_fork, #[cfg(target_arch = "x86_64")]
    SYS_vfork,
];

/// The calls whose first argument is the id of a process or thread.
pub(in crate::linux) const SIGNAL_CALLS: &[c_long] =
    &[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo];
pub(in crate::linux) const CALLS_ON_A_PROCESS: &[c_long] =
    &[SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam, SYS_sched_setattr];

const THREADS_PER_PROCESS: u64 = 16;
const MIN_THREADS: u64 = 1024;

/// Upper bounds, raised at each spawn and counted afresh only when one reaches its limit.
/// `RLIMIT_NPROC` would not do: root ignores it, and without namespaces it counts the whole account.
pub(super) struct Census {
    processes: u64,
    threads: u64,
}

impl Default for Census {
    fn default() -> Self {
        Self { processes: 1, threads: 1 }
    }
}

impl Supervisor<'_> {
    pub(super) fn spawn(&mut self, call: &Call) -> Result<Answer, Errno> {
        let is_thread = call.number == SYS_clone && call.int(0) & CLONE_THREAD != 0;
        let limit = self.plan.profile.limits.processes;
        let is_full = |census: &Census| {
            census.threads >= limit.saturating_mul(THREADS_PER_PROCESS).max(MIN_THREADS)
                || (!is_thread && census.processes >= limit)
        };
        if is_full(&self.census) {
            let alive = tree::descendants();
            self.census = Census {
                processes: alive.len() as u64,
                threads: alive.iter().map(|process| process.threads).sum(),
            };
        }
        if is_full(&self.census) {
            self.caller.refused(Refusal::Processes);
            return Err(Errno::EAGAIN);
        }
        self.census.processes += u64::from(!is_thread);
        self.census.threads += 1;
        Ok(Answer::Continue)
    }
}

pub(super) fn target(call: &Call) -> Result<Answer, Errno> {
    match call.int(0) {
        // The program leads a session, and a group cannot span two, so one member vouches for all.
        group if call.number == SYS_kill && group < -1 => tree::descendants()
            .iter()
            .any(|process| Some(process.group) == group.checked_neg())
            .then_some(Answer::Continue)
            .ok_or(Errno::ESRCH),
        id => act_on(id),
    }
}

pub(super) fn act_on(id: pid_t) -> Result<Answer, Errno> {
    match tree::is_descendant(id) {
        Some(true) => Ok(Answer::Continue),
        Some(false) => Err(Errno::EPERM),
        None => Err(Errno::ESRCH),
    }
}

/// A call that waits for the supervisor can be interrupted, even `fork` or `stat`, from which no
/// program expects `EINTR`. Shells would fail at random whenever a child ended at that moment. So
/// a handler of `SIGCHLD` always gets `SA_RESTART`, in the C library's temporary copy of its settings.
pub(super) fn restart_after_sigchld(call: &Call) -> Answer {
    let flags_at = call.arg(1).wrapping_add(size_of::<usize>());
    if call.arg(1) != 0
        && let Some(flags) =
            call.read(flags_at, 8).ok().and_then(|bytes| bytes.try_into().ok()).map(u64::from_ne_bytes)
    {
        // If this fails, the program is as it would have been anyway.
        let _ = call.write(flags_at, &(flags | SA_RESTART as u64).to_ne_bytes());
    }
    Answer::Continue
}
