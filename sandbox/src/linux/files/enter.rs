//! Moves a thread into a folder that it has asked for by a redirected path.
//!
//! No process can change another's working directory. So the supervisor gives the thread a descriptor of the
//! folder, and has its `chdir` start again as an `fchdir`. The program could have made that call itself.

use nix::errno::Errno;

use crate::journal::Held;
use crate::linux::notify::{Answer, Call};

/// Fails, with the call still waiting, where the kernel lets no process trace another.
#[cfg(target_arch = "x86_64")]
pub(super) fn enter(call: &Call, folder: &Held) -> Result<Answer, Errno> {
    use std::os::fd::AsRawFd;
    use std::time::{Duration, Instant};

    use nix::sys::ptrace;
    use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};

    /// Nobody closes the descriptor, so each takes the place of the last, where programs seldom have their own.
    const DESCRIPTOR: i32 = 1021;
    /// With this result the kernel starts a call again, whatever signal comes.
    const RESTART: i32 = 513;
    const PATIENCE: Duration = Duration::from_secs(2);

    if std::fs::metadata(call.link_to(DESCRIPTOR)).is_ok_and(|taken| !taken.is_dir()) {
        return Err(Errno::EBUSY);
    }
    let (thread, folder) = (call.thread(), std::fs::File::open(folder.proc_path()).map_err(super::errno)?);
    call.give(folder.as_raw_fd(), Some(DESCRIPTOR), true)?;
    ptrace::seize(thread, ptrace::Options::empty())?;
    let is_same = call.still_waits().is_ok();
    // From here on, a failure means that the thread has been killed.
    let _ = ptrace::interrupt(thread);
    call.reply(0, -RESTART, 0);
    let (started, flags) =
        (Instant::now(), WaitPidFlag::WSTOPPED | WaitPidFlag::WEXITED | WaitPidFlag::__WALL);
    while waitid(Id::Pid(thread), flags | WaitPidFlag::WNOWAIT | WaitPidFlag::WNOHANG)
        == Ok(WaitStatus::StillAlive)
        && started.elapsed() < PATIENCE
    {
        std::thread::sleep(Duration::from_micros(50));
    }
    if let Some(mut registers) = ptrace::getregs(thread).ok().filter(|_| is_same) {
        (registers.orig_rax, registers.rdi) = (libc::SYS_fchdir as u64, DESCRIPTOR as u64);
        let _ = ptrace::setregs(thread, registers);
    }
    let _ = ptrace::detach(thread, None);
    Ok(Answer::Later)
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn enter(_: &Call, _: &Held) -> Result<Answer, Errno> {
    Err(Errno::ENOSYS)
}
