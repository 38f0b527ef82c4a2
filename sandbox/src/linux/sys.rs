//! The system calls that have no safe wrapper elsewhere. Every `unsafe` block is in this file.
#![allow(unsafe_code, reason = "raw system calls")]

use std::ffi::{CStr, CString};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::ptr::null;

use libc::{c_char, c_long, c_uint, c_ulong};
use nix::errno::Errno;
use nix::sys::signal::{SigHandler, Signal};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::ForkResult;

/// Takes ownership of the descriptor that a system call has just returned.
fn new_descriptor(result: c_long) -> nix::Result<OwnedFd> {
    let raw = RawFd::try_from(Errno::result(result)?).map_err(|_| Errno::EBADF)?;
    // SAFETY: callers pass the result of a call that makes a descriptor, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(raw) })
}

/// Only for the launcher and its children, which never start a thread.
pub(super) fn fork() -> nix::Result<ForkResult> {
    // SAFETY: the process has one thread, so the child inherits no lock that another holds.
    unsafe { nix::unistd::fork() }
}

/// Ends the process without running the exit handlers of the program that it was forked from.
pub(super) fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Marks every descriptor above the standard three to be closed by `exec`.
pub(super) fn close_others_on_exec() -> nix::Result<()> {
    // SAFETY: takes no pointers, and with this flag closes nothing that Rust code still owns.
    let result = unsafe { libc::syscall(libc::SYS_close_range, 3, c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    Errno::result(result).map(drop)
}

/// An ignored signal stays ignored across `exec`, and Rust ignores `SIGPIPE`.
pub(super) fn restore_signal(signal: Signal) -> nix::Result<()> {
    // SAFETY: the default disposition runs no code of ours.
    unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) }.map(drop)
}

/// The kernel's Landlock ABI, or 0 without Landlock.
pub(super) fn landlock_abi() -> u32 {
    const ASK_FOR_VERSION: c_uint = 1;
    // SAFETY: a version query takes a null pointer and a zero size.
    let result =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, null::<u8>(), 0usize, ASK_FOR_VERSION) };
    u32::try_from(result).unwrap_or(0)
}

/// A detached copy of the mounts at and beneath `source`.
pub(super) fn clone_mount(source: BorrowedFd) -> nix::Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE
        | libc::OPEN_TREE_CLOEXEC
        | (libc::AT_EMPTY_PATH | libc::AT_RECURSIVE).cast_unsigned();
    // SAFETY: the path is a C string that outlives the call.
    new_descriptor(unsafe { libc::syscall(libc::SYS_open_tree, source.as_raw_fd(), c"".as_ptr(), flags) })
}

/// A detached mount of a new file system.
pub(super) fn new_mount(kind: &CStr, options: &[(&str, &str)], attributes: u64) -> nix::Result<OwnedFd> {
    const CLOSE_ON_EXEC: c_uint = 1;
    const SET_STRING: c_uint = 1;
    const CREATE: c_uint = 6;
    // SAFETY: `kind` is a C string that outlives the call.
    let context = new_descriptor(unsafe { libc::syscall(libc::SYS_fsopen, kind.as_ptr(), CLOSE_ON_EXEC) })?;
    let configure = |command: c_uint, key: *const c_char, value: *const c_char| {
        // SAFETY: both pointers are null or C strings that outlive the call, as the command needs.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_fsconfig, context.as_raw_fd(), command, key, value, 0)
        })
    };
    for (key, value) in options {
        let (key, value) = CString::new(*key).ok().zip(CString::new(*value).ok()).ok_or(Errno::EINVAL)?;
        configure(SET_STRING, key.as_ptr(), value.as_ptr())?;
    }
    configure(CREATE, null(), null())?;
    // SAFETY: takes no pointers.
    new_descriptor(unsafe {
        libc::syscall(libc::SYS_fsmount, context.as_raw_fd(), CLOSE_ON_EXEC, attributes)
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    One,
    /// Also the mounts beneath.
    All,
}

/// Adds `MOUNT_ATTR_*` restrictions to a mount.
pub(super) fn restrict_mount(mount: BorrowedFd, attributes: u64, depth: Depth) -> nix::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | if depth == Depth::All { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the path and the structure outlive the call, and the size is the structure's.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    };
    Errno::result(result).map(drop)
}

pub(super) fn attach_mount(mount: BorrowedFd, point: BorrowedFd) -> nix::Result<()> {
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_EMPTY_PATH;
    // SAFETY: both paths are C strings that outlive the call.
    let result = unsafe {
        libc::syscall(
            libc::SYS_move_mount,
            mount.as_raw_fd(),
            c"".as_ptr(),
            point.as_raw_fd(),
            c"".as_ptr(),
            flags,
        )
    };
    Errno::result(result).map(drop)
}

/// Brings up the loopback interface of the current network namespace.
pub(super) fn raise_loopback() -> nix::Result<()> {
    let any = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    for (slot, byte) in ifr_name.iter_mut().zip(b"lo") {
        *slot = *byte as c_char;
    }
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short };
    let request = libc::ifreq { ifr_name, ifr_ifru };
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    Errno::result(unsafe { libc::ioctl(any.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) })
        .map(drop)
}

/// Gives up every capability. With `no_new_privs` set, `exec` cannot bring one back, even for root.
pub(super) fn drop_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let header = [VERSION_3, 0];
    // The effective, permitted and inheritable sets, in two halves.
    let sets = [0u32; 6];
    // SAFETY: the arrays have the layout of the version 3 header and data, and outlive the call.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), sets.as_ptr()) }).map(drop)
}

pub(super) fn install_filter(program: &[libc::sock_filter]) -> nix::Result<()> {
    let len = u16::try_from(program.len()).map_err(|_| Errno::E2BIG)?;
    let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut() };
    let flags: c_ulong = 0;
    // SAFETY: the kernel only reads the `len` instructions, which outlive the call.
    let result =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    Errno::result(result).map(drop)
}

/// Reaps one child that has ended, if any has. Unlike nix, this knows real-time signals.
pub(super) fn reap() -> Option<(nix::unistd::Pid, std::process::ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL) };
    (pid > 0)
        .then(|| (nix::unistd::Pid::from_raw(pid), std::os::unix::process::ExitStatusExt::from_raw(status)))
}
