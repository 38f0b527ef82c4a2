//! One waiting system call, and the memory and descriptors of the thread that made it.

use std::ffi::OsString;
use std::fs;
use std::io::{IoSlice, IoSliceMut, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::Answer;
use crate::linux::sys;

const PAGE: usize = 4096;
const PATH_MAX: usize = 4096;

pub(in crate::linux) struct Call<'a> {
    listener: BorrowedFd<'a>,
    pub(in crate::linux) notification: libc::seccomp_notif,
    id: u64,
    pub(in crate::linux) number: libc::c_long,
    thread: Pid,
    args: [u64; 6],
}

impl<'a> Call<'a> {
    pub(in crate::linux) fn new(listener: BorrowedFd<'a>, notification: &libc::seccomp_notif) -> Self {
        let (thread, data) = (Pid::from_raw(notification.pid.cast_signed()), notification.data);
        Self {
            listener,
            notification: *notification,
            id: notification.id,
            number: data.nr.into(),
            thread,
            args: data.args,
        }
    }

    /// If this fails, the thread has been killed.
    pub(in crate::linux) fn answer(&self, answer: Result<Answer, Errno>) {
        let val = if let Ok(Answer::Returned(number)) = answer { number as i64 } else { 0 };
        let (error, flags) = match answer {
            Ok(Answer::Continue) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Answer::Done | Answer::Returned(_)) => (0, 0),
            Ok(Answer::Later) => return,
            Ok(Answer::Opened { file, close_on_exec }) => {
                match self.give(file.as_raw_fd(), None, close_on_exec) {
                    Ok(()) => return,
                    Err(errno) => (-(errno as i32), 0),
                }
            }
            Err(errno) => (-(errno as i32), 0),
        };
        self.reply(val, error, flags);
    }

    /// Makes a call that may block on a thread of its own, which then answers it.
    pub(in crate::linux) fn answer_apart(
        &self,
        make: impl FnOnce() -> Result<(), Errno> + Send + 'static,
    ) -> Result<Answer, Errno> {
        let (listener, notification) =
            (self.listener.try_clone_to_owned().map_err(|_| Errno::ENFILE)?, self.notification);
        let answer = move || Call::new(listener.as_fd(), &notification).answer(make().map(|()| Answer::Done));
        std::thread::Builder::new()
            .stack_size(64 << 10)
            .spawn(answer)
            .map(|_| Answer::Later)
            .map_err(|_| Errno::EAGAIN)
    }

    pub(in crate::linux) fn reply(&self, val: i64, error: i32, flags: u32) {
        let _ = sys::answer_notification(
            self.listener,
            libc::seccomp_notif_resp { id: self.id, val, error, flags },
        );
    }

    pub(in crate::linux) fn thread(&self) -> Pid {
        self.thread
    }

    /// Whether a handler waits to run. The kernel does not interrupt a call that the supervisor has in hand.
    pub(in crate::linux) fn has_signal(&self) -> bool {
        let set = |key| {
            self.proc_value("status", key)
                .ok()
                .and_then(|set| u64::from_str_radix(&set, 16).ok())
                .unwrap_or(0)
        };
        (set("SigPnd:") | set("ShdPnd:")) & !set("SigBlk:") & !(1 << (libc::SIGCHLD - 1)) != 0
    }

    pub(in crate::linux) fn arg(&self, index: usize) -> usize {
        self.args.get(index).map_or(0, |arg| *arg as usize)
    }

    /// An argument as the kernel reads an `int`.
    pub(in crate::linux) fn int(&self, index: usize) -> i32 {
        self.arg(index) as i32
    }

    /// Whether the call is still waiting. Check this after reading anything by the thread's id, which may
    /// have been reused.
    pub(in crate::linux) fn still_waits(&self) -> Result<(), Errno> {
        if sys::is_waiting(self.listener, self.id) { Ok(()) } else { Err(Errno::ESRCH) }
    }

    pub(in crate::linux) fn read(&self, address: usize, len: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; len];
        let read = process_vm_readv(
            self.thread,
            &mut [IoSliceMut::new(&mut bytes)],
            &[RemoteIoVec { base: address, len }],
        )?;
        if read == len { Ok(bytes) } else { Err(Errno::EFAULT) }
    }

    pub(in crate::linux) fn write(&self, address: usize, bytes: &[u8]) -> Result<(), Errno> {
        self.still_waits()?;
        process_vm_writev(
            self.thread,
            &[IoSlice::new(bytes)],
            &[RemoteIoVec { base: address, len: bytes.len() }],
        )
        .map(drop)
    }

    /// The C string that an argument points to. It is read a page at a time, as the next may not exist.
    pub(in crate::linux) fn path(&self, index: usize) -> Result<PathBuf, Errno> {
        let mut path = Vec::new();
        while path.len() < PATH_MAX {
            let address = self.arg(index).checked_add(path.len()).ok_or(Errno::EFAULT)?;
            let chunk = self.read(address, (PAGE - address % PAGE).min(512))?;
            let before = path.len();
            path.extend(chunk.iter().take_while(|byte| **byte != 0));
            if path.len() - before < chunk.len() {
                return Ok(OsString::from_vec(path).into());
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    /// A file in the thread's folder of `/proc`.
    pub(in crate::linux) fn proc(&self, name: impl std::fmt::Display) -> String {
        format!("/proc/{}/{name}", self.thread)
    }

    /// The link in `/proc` to one of its descriptors, or to its working directory.
    pub(in crate::linux) fn link_to(&self, descriptor: RawFd) -> String {
        if descriptor == libc::AT_FDCWD {
            self.proc("cwd")
        } else {
            self.proc(format_args!("fd/{descriptor}"))
        }
    }

    /// The value of a `key:` line in one of the thread's files in `/proc`.
    pub(in crate::linux) fn proc_value(
        &self,
        file: impl std::fmt::Display,
        key: &str,
    ) -> Result<String, Errno> {
        // One read is enough for the lines that are asked for, and the kernel writes the whole text for each.
        let mut text = [0; 4096];
        let read = fs::File::open(self.proc(file))
            .and_then(|mut file| file.read(&mut text))
            .map_err(|_| Errno::EBADF)?;
        let value = String::from_utf8_lossy(text.get(..read).unwrap_or_default())
            .lines()
            .find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()));
        value.ok_or(Errno::EBADF)
    }

    pub(in crate::linux) fn process(&self) -> Result<Pid, Errno> {
        self.proc_value("status", "Tgid:")?.parse().map(Pid::from_raw).map_err(|_| Errno::ESRCH)
    }

    /// A copy of the descriptor that an argument names.
    pub(in crate::linux) fn borrow(&self, index: usize) -> Result<OwnedFd, Errno> {
        let copy = sys::borrow_descriptor(self.process()?, self.int(index))?;
        self.still_waits().map(|()| copy)
    }

    /// Writes a line to the process's error output, unless that would have to wait, or would spoil a full screen.
    pub(in crate::linux) fn tell(&self, line: &str) {
        let Ok(stderr) = self.process().and_then(|process| sys::borrow_descriptor(process, 2)) else {
            return;
        };
        let is_full_screen =
            tcgetattr(&stderr).is_ok_and(|modes| !modes.local_flags.contains(LocalFlags::ICANON));
        let has_room = poll(&mut [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)], 0u8) == Ok(1);
        if has_room && !is_full_screen && line.len() <= libc::PIPE_BUF && self.still_waits().is_ok() {
            let _ = nix::unistd::write(stderr, line.as_bytes());
        }
    }

    /// Puts our descriptor in the place of one of the caller's, or else returns it from the call.
    pub(in crate::linux) fn give(
        &self,
        ours: RawFd,
        replacing: Option<RawFd>,
        close_on_exec: bool,
    ) -> Result<(), Errno> {
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: if replacing.is_some() {
                libc::SECCOMP_ADDFD_FLAG_SETFD
            } else {
                libc::SECCOMP_ADDFD_FLAG_SEND
            } as u32,
            srcfd: ours.cast_unsigned(),
            newfd: replacing.unwrap_or(0).cast_unsigned(),
            newfd_flags: if close_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
        };
        sys::add_descriptor(self.listener, request)
    }
}
