//! Changing a file's length, mode, owner, times and extended attributes, reserving space for it, and watching it.

use std::fs::File;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};
use rustix::fs::XattrFlags;
use rustix::fs::inotify::{self, WatchFlags};

use super::calls::{Change, FileArg, PathArg};
use super::guard::Use;
use super::lookup::{Follow, Place};
use super::{Files, errno};
use crate::Refusal;
use crate::linux::layout::Node;
use crate::linux::notify::{Answer, Call};

const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

impl Files<'_> {
    pub(super) fn change(&mut self, call: &Call, file: FileArg, change: Change) -> Result<(), Errno> {
        let place = self.find_file(call, file, change)?;
        if place.held.is_none() && self.plan.profile.has_namespaces() {
            self.report_unreadable(&place.path);
        }
        let held = place.existing()?;
        let attribute = match change {
            Change::SetAttribute if call.arg(3) > MAX_ATTRIBUTE_BYTES => return Err(Errno::E2BIG),
            Change::SetAttribute if call.arg(3) == 0 => (call.path(1)?, Vec::new()),
            Change::SetAttribute => (call.path(1)?, call.read(call.arg(2), call.arg(3))?),
            _ => Default::default(),
        };
        let wanted = match change {
            // An access list starts with its version, and then the tag and the permissions of the owner.
            Change::SetAttribute
                if held.found.is_dir() && attribute.0.ends_with("system.posix_acl_access") =>
            {
                Use::SetMode(attribute.1.get(6).map_or(0o700, |owner| u32::from(owner & 7) << 6))
            }
            Change::Length(length) if call.arg(length).cast_signed() < 0 => return Err(Errno::EINVAL),
            Change::Length(_) if held.found.is_dir() => return Err(Errno::EISDIR),
            Change::Length(_) if !held.found.is_file() => return Err(Errno::EINVAL),
            Change::Length(length) => {
                self.require_within_file_limit(call.arg(length) as u64).map(|()| Use::Write)?
            }
            Change::Mode(mode) => Use::SetMode(call.int(mode).cast_unsigned()),
            Change::Times(times) if call.arg(times) == 0 => Use::Touch,
            _ => Use::SetOther,
        };
        if !place.is_anonymous() {
            if place.path.starts_with("/dev") && !self.is_writable(&place.path) {
                return Err(Errno::EPERM);
            }
            self.require_writable(&place.path)?;
            self.require_use(&place.path, held, wanted)?;
            // A file's times are recorded too, so that `undo` does not take the new ones for a later edit.
            self.record(&place, wanted == Use::Write)?;
        }

        let (path, follow) = (held.proc_path(), FchmodatFlags::FollowSymlink);
        let from_rustix = |error: rustix::io::Errno| Errno::from_raw(error.raw_os_error());
        match change {
            Change::Length(length) => {
                let file = File::options().write(true).open(&path).map_err(errno)?;
                self.ledger.watch(held)?;
                self.ledger.opened();
                file.set_len(call.arg(length) as u64).map_err(errno)
            }
            Change::Mode(mode) => {
                fchmodat(AT_FDCWD, &path, Mode::from_bits_truncate(call.int(mode).cast_unsigned()), follow)
            }
            Change::Owner(first) => {
                let id = |index| Some(call.int(index)).filter(|id| *id != -1).map(i32::cast_unsigned);
                let (user, group) = (id(first).map(Uid::from_raw), id(first + 1).map(Gid::from_raw));
                fchownat(&held.file, "", user, group, AtFlags::AT_EMPTY_PATH)
            }
            Change::Times(times) => {
                let (accessed, modified) = read_times(call, call.arg(times))?;
                utimensat(AT_FDCWD, &path, &accessed, &modified, UtimensatFlags::FollowSymlink)
            }
            Change::SetAttribute => {
                let flags = XattrFlags::from_bits_retain(call.int(4).cast_unsigned());
                rustix::fs::setxattr(&path, &attribute.0, &attribute.1, flags).map_err(from_rustix)
            }
            Change::RemoveAttribute => rustix::fs::removexattr(&path, call.path(1)?).map_err(from_rustix),
        }
    }

    fn find_file(&mut self, call: &Call, file: FileArg, change: Change) -> Result<Place, Errno> {
        match file {
            // `futimens` is `utimensat` without a path.
            FileArg::Named(arg, flags) if call.arg(arg.path) != 0 || !matches!(change, Change::Times(_)) => {
                let flags = flags.read(call);
                let follow =
                    if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { Follow::Always } else { Follow::BeforeSlash };
                self.find_named_or_open(call, arg, flags, follow)
            }
            _ if call.int(0) < 0 => Err(Errno::EBADF),
            _ => self.find_open(call, call.int(0)),
        }
    }

    /// `fallocate` can reserve space past a file's end, which the kernel's own limit does not count, and faster than
    /// any poll. It is judged by its plain numbers.
    pub(super) fn allocate(&mut self, call: &Call) -> Result<Answer, Errno> {
        let (offset, length) = (call.arg(2) as u64, call.arg(3) as u64);
        let frees = call.int(1) & (libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_COLLAPSE_RANGE) != 0;
        if frees || offset.cast_signed() < 0 || length.cast_signed() <= 0 {
            return Ok(Answer::Continue);
        }
        self.require_within_file_limit(offset.saturating_add(length))?;
        if self.ledger.count().on_disk.saturating_add(length) > self.plan.profile.limits.disk_bytes {
            self.caller.refused(Refusal::Disk);
            return Err(Errno::ENOSPC);
        }
        Ok(Answer::Continue)
    }

    pub(super) fn add_watch(&mut self, call: &Call) -> Result<Answer, Errno> {
        let mut events = WatchFlags::from_bits_retain(call.int(2).cast_unsigned());
        let follow =
            if events.contains(WatchFlags::DONT_FOLLOW) { Follow::BeforeSlash } else { Follow::Always };
        let found = self.find(call, PathArg { folder: None, path: 1 }, &call.path(1)?, follow);
        let place = found.map_err(|missed| missed.errno)?;
        let Some((_, Node::Bind { .. } | Node::Scratch | Node::Private(_))) =
            self.plan.layout.governing(&place.path)
        else {
            return Err(Errno::EACCES);
        };
        events.remove(WatchFlags::DONT_FOLLOW);
        let watch = inotify::add_watch(call.borrow(0)?, place.existing()?.proc_path(), events);
        watch
            .map(|watch| Answer::Returned(watch.cast_unsigned() as usize))
            .map_err(|error| Errno::from_raw(error.raw_os_error()))
    }

    fn require_within_file_limit(&self, length: u64) -> Result<(), Errno> {
        if length <= self.plan.profile.limits.file_bytes {
            return Ok(());
        }
        self.caller.refused(Refusal::FileSize);
        Err(Errno::EFBIG)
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
