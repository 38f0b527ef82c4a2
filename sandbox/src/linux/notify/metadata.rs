//! Landlock never controls a file's mode, owner or times. Refusing them all would break `touch`,
//! `cp -p`, `tar` and `git`, so the supervisor makes these changes itself, where the program may write.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use libc::*;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD as HERE, AtFlags, OFlag, OpenHow, ResolveFlag, open, openat2, readlink};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, fstat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};

use super::call::Call;
use super::{Answer, Supervisor};
use crate::Refusal;
use crate::linux::layout::Node;
use crate::linux::syscalls::FCHMODAT2;

pub(in crate::linux) const METADATA_CALLS: &[c_long] = &[
    SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    SYS_chmod, #[cfg(target_arch = "x86_64")]
    SYS_chown,
    #[cfg(target_arch = "x86_64")]
    SYS_lchown,
];

/// Each kind of change carries the index of its first argument.
enum Change {
    Mode(usize),
    Owner(usize),
    Times(usize),
}

impl Supervisor<'_> {
    pub(super) fn change_metadata(&mut self, call: &Call) -> Result<Answer, Errno> {
        let named = |folder, path, flags| find(call, folder, &call.path(path)?, flags);
        let (file, change) = match call.number {
            libc::SYS_fchmod => (described(call, call.int(0))?, Change::Mode(1)),
            libc::SYS_fchmodat => (named(call.int(0), 1, 0)?, Change::Mode(2)),
            FCHMODAT2 => (named(call.int(0), 1, call.int(3))?, Change::Mode(2)),
            libc::SYS_fchown => (described(call, call.int(0))?, Change::Owner(1)),
            libc::SYS_fchownat => (named(call.int(0), 1, call.int(4))?, Change::Owner(2)),
            libc::SYS_utimensat if call.arg(1) == 0 => (described(call, call.int(0))?, Change::Times(2)),
            libc::SYS_utimensat => (named(call.int(0), 1, call.int(3))?, Change::Times(2)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => (named(AT_FDCWD, 0, 0)?, Change::Mode(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chown => (named(AT_FDCWD, 0, 0)?, Change::Owner(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => (named(AT_FDCWD, 0, AT_SYMLINK_NOFOLLOW)?, Change::Owner(1)),
            _ => return Err(Errno::ENOSYS),
        };
        call.still_waits()?;

        // From here on only our own descriptor is used, so what is checked is what is changed.
        let link = format!("/proc/self/fd/{}", file.as_raw_fd());
        let path = std::path::PathBuf::from(readlink(&*link)?);
        let is_anonymous =
            path.as_os_str().as_encoded_bytes().starts_with(b"/memfd:") && fstat(&file)?.st_nlink == 0;
        if !is_anonymous
            && !matches!(
                self.plan.layout.governing(&path),
                Some((_, Node::Bind { writable: true, .. } | Node::Scratch))
            )
        {
            if path.is_absolute() && !path.starts_with("/dev") {
                self.refused(Refusal::Write(path));
            }
            return Err(Errno::EPERM);
        }
        match change {
            Change::Mode(mode) => fchmodat(
                HERE,
                &*link,
                Mode::from_bits_truncate(call.arg(mode) as mode_t),
                FchmodatFlags::FollowSymlink,
            ),
            Change::Owner(first) => {
                let id = |index| Some(call.int(index)).filter(|id| *id != -1).map(i32::cast_unsigned);
                fchownat(
                    &file,
                    "",
                    id(first).map(Uid::from_raw),
                    id(first + 1).map(Gid::from_raw),
                    AtFlags::AT_EMPTY_PATH,
                )
            }
            Change::Times(times) => {
                let (accessed, modified) = read_times(call, call.arg(times))?;
                utimensat(HERE, &*link, &accessed, &modified, UtimensatFlags::FollowSymlink)
            }
        }
        .map(|()| Answer::Done)
    }
}

/// The file behind one of the caller's descriptors.
fn described(call: &Call, descriptor: c_int) -> Result<OwnedFd, Errno> {
    open(&*call.link_to(descriptor), OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
        .map_err(|_| Errno::EBADF)
}

fn find(call: &Call, folder: c_int, path: &Path, flags: c_int) -> Result<OwnedFd, Errno> {
    if path.as_os_str().is_empty() {
        return if flags & AT_EMPTY_PATH == 0 { Err(Errno::ENOENT) } else { described(call, folder) };
    }
    // The C library changes a link's mode by this name. Any other link of `/proc` would lead
    // to our own files, or into another mount namespace in which paths mean something else.
    if let Some(descriptor) = path
        .strip_prefix("/proc/self/fd")
        .or(path.strip_prefix("/dev/fd"))
        .ok()
        .and_then(|name| name.to_str()?.parse().ok())
    {
        return described(call, descriptor);
    }
    let follow = if flags & AT_SYMLINK_NOFOLLOW == 0 { OFlag::empty() } else { OFlag::O_NOFOLLOW };
    let how = OpenHow::new()
        .flags(OFlag::O_PATH | OFlag::O_CLOEXEC | follow)
        .resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS);
    if path.is_absolute() {
        openat2(HERE, path, how)
    } else {
        openat2(described(call, folder)?.as_fd(), path, how)
    }
}

fn read_times(call: &Call, address: usize) -> Result<(TimeSpec, TimeSpec), Errno> {
    if address == 0 {
        return Ok((TimeSpec::UTIME_NOW, TimeSpec::UTIME_NOW));
    }
    let bytes = call.read(address, 32)?;
    let [a, b, c, d] =
        <[[u8; 8]; 4]>::try_from(bytes.as_chunks().0).map_err(|_| Errno::EFAULT)?.map(i64::from_ne_bytes);
    Ok((TimeSpec::new(a, b), TimeSpec::new(c, d)))
}
