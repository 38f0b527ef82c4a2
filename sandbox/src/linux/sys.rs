//! The system calls that have no safe wrapper elsewhere. Every `unsafe` block is in this file.
#![allow(unsafe_code, reason = "raw system calls")]

use std::ffi::{CStr, CString};
use std::io::IoSliceMut;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::null;

use libc::{c_char, c_long, c_uint, c_ulong};
use nix::errno::Errno;
use nix::sys::signal::{SigHandler, Signal};
use nix::sys::socket::{AddressFamily, ControlMessageOwned, MsgFlags, SockFlag, SockType, recvmsg, socket};
use nix::unistd::{ForkResult, Pid};

/// Takes ownership of the descriptor that a system call has just returned.
fn new_descriptor(result: c_long) -> nix::Result<OwnedFd> {
    let raw = RawFd::try_from(Errno::result(result)?).map_err(|_| Errno::EBADF)?;
    // SAFETY: callers pass the result of a call that makes a descriptor, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(raw) })
}

/// Only for the launcher, and for the supervisor before it starts its meter.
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
    /// The mount and all mounts beneath it.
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

/// Installs a seccomp filter, and returns the descriptor on which its notifications arrive.
pub(super) fn install_filter(program: &[libc::sock_filter]) -> nix::Result<OwnedFd> {
    let len = u16::try_from(program.len()).map_err(|_| Errno::E2BIG)?;
    let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut() };
    // Once the supervisor has a call in hand, no signal restarts it, so nothing is done twice.
    let flags: c_ulong =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the kernel only reads the `len` instructions, which outlive the call.
    new_descriptor(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    })
}

/// Has a notifying process hand its processor straight to the supervisor, and back (Linux 6.6).
pub(super) fn wake_synchronously(listener: BorrowedFd) -> nix::Result<()> {
    const SYNC_WAKE_UP: c_ulong = 1;
    // SAFETY: this request takes its flags by value.
    Errno::result(unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
    })
    .map(drop)
}

pub(super) fn receive_notification(listener: BorrowedFd) -> nix::Result<libc::seccomp_notif> {
    let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
    let mut notification = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
    // SAFETY: this request fills one zeroed `seccomp_notif`, which outlives the call.
    let result =
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notification) };
    Errno::result(result).map(|_| notification)
}

/// Whether the caller is still waiting, so that its process id has not been reused.
pub(super) fn is_waiting(listener: BorrowedFd, id: u64) -> bool {
    // SAFETY: this request reads one `u64`, which outlives the call.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const id) == 0 }
}

pub(super) fn answer_notification(
    listener: BorrowedFd,
    mut answer: libc::seccomp_notif_resp,
) -> nix::Result<()> {
    // SAFETY: this request uses one `seccomp_notif_resp`, which outlives the call.
    Errno::result(unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer)
    })
    .map(drop)
}

/// Puts one of our descriptors into the waiting caller.
pub(super) fn add_descriptor(listener: BorrowedFd, request: libc::seccomp_notif_addfd) -> nix::Result<()> {
    // SAFETY: this request reads one `seccomp_notif_addfd`, which outlives the call.
    Errno::result(unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request)
    })
    .map(drop)
}

/// A copy of another process's descriptor.
pub(super) fn borrow_descriptor(process: Pid, descriptor: RawFd) -> nix::Result<OwnedFd> {
    // SAFETY: takes no pointers.
    let process = new_descriptor(unsafe { libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0) })?;
    // SAFETY: takes no pointers.
    new_descriptor(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), descriptor, 0) })
}

/// Takes a lease on a file. It lasts until the descriptor is closed.
pub(super) fn try_lease(file: BorrowedFd, kind: libc::c_int) -> nix::Result<()> {
    // SAFETY: takes no pointers.
    Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, kind) }).map(drop)
}

/// Makes a TCP socket sign its segments, and ignore every segment from any peer that is not signed with this key.
pub(super) fn require_key(socket: BorrowedFd, family: libc::c_int, key: &[u8; 32]) -> nix::Result<()> {
    const BY_PREFIX: u8 = 1;
    // A `tcp_md5sig`: an address, of which a prefix of no bits counts, flags, that length, and the key's.
    let mut option = (family as u16).to_ne_bytes().to_vec();
    option.resize(size_of::<libc::sockaddr_storage>(), 0);
    option.extend([[BY_PREFIX, 0], 32u16.to_ne_bytes(), [0, 0], [0, 0]].as_flattened());
    option.extend(key.iter().chain(&[0; 48]));
    let (name, length) = (super::syscalls::TCP_MD5SIG_EXT, option.len() as libc::socklen_t);
    // SAFETY: the kernel reads `length` bytes of the option, which outlives the call.
    let result = unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, name, option.as_ptr().cast(), length)
    };
    Errno::result(result).map(drop)
}

/// A terminal's rows and columns, and its width and height in pixels.
pub(super) fn window_size(terminal: BorrowedFd) -> nix::Result<[u16; 4]> {
    let mut size = [0; 4];
    // SAFETY: this request fills a `winsize`, which is four `unsigned short`s, and they outlive the call.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCGWINSZ, size.as_mut_ptr()) })
        .map(|_| size)
}

pub(super) fn set_window_size(terminal: BorrowedFd, size: [u16; 4]) -> nix::Result<()> {
    // SAFETY: this request reads a `winsize`, which is four `unsigned short`s, and they outlive the call.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, size.as_ptr()) }).map(drop)
}

/// The number of the pseudo-terminal whose master this is.
pub(super) fn terminal_number(master: BorrowedFd) -> nix::Result<c_uint> {
    let mut number: c_uint = 0;
    // SAFETY: this request fills one `unsigned int`, which outlives the call.
    Errno::result(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &raw mut number) }).map(|_| number)
}

/// The bytes of the `stat` of an open file.
pub(super) fn status(file: BorrowedFd) -> nix::Result<Vec<u8>> {
    let mut bytes = vec![0u8; size_of::<libc::stat>()];
    // SAFETY: the buffer has the size of the structure that the call fills, and outlives it.
    Errno::result(unsafe { libc::syscall(libc::SYS_fstat, file.as_raw_fd(), bytes.as_mut_ptr()) })
        .map(|_| bytes)
}

/// The bytes of its `statx`.
pub(super) fn extended_status(file: BorrowedFd, mask: libc::c_int) -> nix::Result<Vec<u8>> {
    let (mut bytes, file) = (vec![0u8; 256], file.as_raw_fd());
    // SAFETY: the structure has 256 bytes on every architecture, and the buffer and the path outlive the call.
    let result = unsafe {
        libc::syscall(libc::SYS_statx, file, c"".as_ptr(), libc::AT_EMPTY_PATH, mask, bytes.as_mut_ptr())
    };
    Errno::result(result).map(|_| bytes)
}

/// The bytes of its `statfs`.
pub(super) fn file_system_status(file: BorrowedFd) -> nix::Result<Vec<u8>> {
    let mut bytes = vec![0u8; size_of::<libc::statfs>()];
    // SAFETY: the buffer has the size of the structure that the call fills, and outlives it.
    Errno::result(unsafe { libc::syscall(libc::SYS_fstatfs, file.as_raw_fd(), bytes.as_mut_ptr()) })
        .map(|_| bytes)
}

/// Whether the socket behind a `/proc/PID/fd/N` link is a TCP one.
pub(super) fn is_tcp(link: &str) -> bool {
    let Ok(link) = CString::new(link) else { return false };
    let mut name = [0u8; 16];
    // SAFETY: both names are C strings, and the length is that of the buffer; all outlive the call.
    unsafe {
        libc::getxattr(link.as_ptr(), c"system.sockprotoname".as_ptr(), name.as_mut_ptr().cast(), name.len())
    };
    name.starts_with(b"TCP")
}

/// Receives one message, and the descriptors that came with it.
pub(super) fn receive_with_descriptors(
    socket: BorrowedFd,
    buffer: &mut [u8],
) -> nix::Result<(usize, Vec<OwnedFd>)> {
    let mut space = nix::cmsg_space!([RawFd; 3]);
    let mut parts = [IoSliceMut::new(buffer)];
    let message =
        recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    // If our own descriptors have run out, the message still counts.
    let rights = message
        .cmsgs()
        .into_iter()
        .flatten()
        .flat_map(|part| if let ControlMessageOwned::ScmRights(raw) = part { raw } else { Vec::new() });
    Ok((message.bytes, rights.map(|raw| new_descriptor(raw.into())).collect::<nix::Result<_>>()?))
}

/// Reaps one child that has ended, if any has. Unlike nix, this knows real-time signals.
pub(super) fn reap() -> nix::Result<Option<(Pid, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = Errno::result(unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL) })?;
    Ok((pid > 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status))))
}
