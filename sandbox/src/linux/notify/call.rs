//! One waiting system call, and the memory and descriptors of the thread that made it.

use std::ffi::OsString;
use std::fs;
use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use crate::linux::sys;

const PAGE: usize = 4096;
const PATH_MAX: usize = 4096;

pub(super) struct Call<'a> {
    listener: BorrowedFd<'a>,
    id: u64,
    pub(super) number: libc::c_long,
    thread: Pid,
    args: [u64; 6],
}

impl<'a> Call<'a> {
    pub(super) fn new(listener: BorrowedFd<'a>, notification: &libc::seccomp_notif) -> Self {
        let (thread, data) = (Pid::from_raw(notification.pid.cast_signed()), notification.data);
        Self { listener, id: notification.id, number: data.nr.into(), thread, args: data.args }
    }

    pub(super) fn arg(&self, index: usize) -> usize {
        self.args.get(index).map_or(0, |arg| *arg as usize)
    }

    /// An argument as the kernel reads an `int`.
    pub(super) fn int(&self, index: usize) -> i32 {
        self.arg(index) as i32
    }

    /// Whether the call is still waiting. Check this after reading anything by the thread's id, which may
    /// have been reused.
    pub(super) fn still_waits(&self) -> Result<(), Errno> {
        if sys::is_waiting(self.listener, self.id) { Ok(()) } else { Err(Errno::ESRCH) }
    }

    pub(super) fn read(&self, address: usize, len: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; len];
        let read = process_vm_readv(
            self.thread,
            &mut [IoSliceMut::new(&mut bytes)],
            &[RemoteIoVec { base: address, len }],
        )?;
        if read == len { Ok(bytes) } else { Err(Errno::EFAULT) }
    }

    pub(super) fn write(&self, address: usize, bytes: &[u8]) -> Result<(), Errno> {
        self.still_waits()?;
        process_vm_writev(
            self.thread,
            &[IoSlice::new(bytes)],
            &[RemoteIoVec { base: address, len: bytes.len() }],
        )
        .map(drop)
    }

    /// The C string that an argument points to. It is read a page at a time, as the next may not exist.
    pub(super) fn path(&self, index: usize) -> Result<PathBuf, Errno> {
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
    pub(super) fn proc(&self, name: impl std::fmt::Display) -> String {
        format!("/proc/{}/{name}", self.thread)
    }

    /// The link in `/proc` to one of its descriptors, or to its working directory.
    pub(super) fn link_to(&self, descriptor: RawFd) -> String {
        if descriptor == libc::AT_FDCWD {
            self.proc("cwd")
        } else {
            self.proc(format_args!("fd/{descriptor}"))
        }
    }

    /// The value of a `key:` line in one of the thread's files in `/proc`.
    pub(super) fn proc_value(&self, file: impl std::fmt::Display, key: &str) -> Result<String, Errno> {
        let text = fs::read(self.proc(file)).map_err(|_| Errno::EBADF)?;
        let value = String::from_utf8_lossy(&text)
            .lines()
            .find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()));
        value.ok_or(Errno::EBADF)
    }

    pub(super) fn process(&self) -> Result<Pid, Errno> {
        self.proc_value("status", "Tgid:")?.parse().map(Pid::from_raw).map_err(|_| Errno::ESRCH)
    }

    /// Puts our descriptor in the place of one of the caller's, or else returns it from the call.
    pub(super) fn give(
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
