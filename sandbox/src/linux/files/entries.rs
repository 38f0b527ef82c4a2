//! Making and removing names: folders, pipes, and both kinds of link.

use std::fs;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{Mode, SFlag, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, unlinkat};

use super::calls::PathArg;
use super::guard::{Arrival, Use};
use super::lookup::{Follow, Place};
use super::{Files, with_umask_of};
use crate::linux::notify::Call;

impl Files<'_> {
    /// Checks that something new may be made at a place, and records that nothing was there.
    pub(super) fn admit(&mut self, place: &Place, arrival: &Arrival) -> Result<(), Errno> {
        if place.held.is_some() {
            return Err(Errno::EEXIST);
        }
        self.require_free_name(&place.path)?;
        let verdict = self.guard.may_create(&place.path, arrival);
        self.judged(&place.path, verdict)?;
        self.record(place, false)
    }

    pub(super) fn make_folder(&mut self, call: &Call, arg: PathArg) -> Result<(), Errno> {
        let place = self.find_to_change(call, arg, Follow::Never)?;
        self.admit(&place, &Arrival::Folder)?;
        let (entry, mode) =
            (place.named()?, Mode::from_bits_truncate(call.int(arg.path + 1).cast_unsigned()));
        with_umask_of(call, || mkdirat(&entry.folder, &*entry.name, mode))?;
        self.guard.made_folder(&place.path);
        self.ledger.add_folder();
        Ok(())
    }

    pub(super) fn make_node(&mut self, call: &Call, arg: PathArg) -> Result<(), Errno> {
        let bits = call.int(arg.path + 1).cast_unsigned();
        let (kind, arrival) = match bits & libc::S_IFMT {
            0 | libc::S_IFREG => (SFlag::S_IFREG, Arrival::File),
            libc::S_IFIFO => (SFlag::S_IFIFO, Arrival::Other),
            _ => return Err(Errno::EPERM),
        };
        let place = self.find_to_change(call, arg, Follow::Never)?;
        self.admit(&place, &arrival)?;
        let entry = place.named()?;
        with_umask_of(call, || {
            mknodat(&entry.folder, &*entry.name, kind, Mode::from_bits_truncate(bits), 0)
        })?;
        self.ledger.add_entry();
        Ok(())
    }

    pub(super) fn make_link(&mut self, call: &Call, arg: PathArg) -> Result<(), Errno> {
        let target =
            Some(call.path(0)?).filter(|target| !target.as_os_str().is_empty()).ok_or(Errno::ENOENT)?;
        let place = self.find_to_change(call, arg, Follow::Never)?;
        self.admit(&place, &Arrival::Link(target.clone()))?;
        let entry = place.named()?;
        symlinkat(&target, &entry.folder, &*entry.name)?;
        self.ledger.add_entry();
        Ok(())
    }

    pub(super) fn remove(&mut self, call: &Call, arg: PathArg, flags: libc::c_int) -> Result<(), Errno> {
        let (how, wants_folder) = match flags {
            0 => (UnlinkatFlags::NoRemoveDir, false),
            libc::AT_REMOVEDIR => (UnlinkatFlags::RemoveDir, true),
            _ => return Err(Errno::EINVAL),
        };
        let place = self.find_to_change(call, arg, Follow::Never)?;
        let entry = place.named()?;
        // The kernel never removes these, and has its own error for each.
        if entry.is_dots() {
            return unlinkat(&entry.folder, &*entry.name, how);
        }
        if place.held.is_none() && self.plan.profile.has_namespaces() {
            self.report_unreadable(&place.path);
        }
        let held = place.held.as_ref().ok_or(Errno::ENOENT)?;
        // The kernel refuses these too. Git tries to remove each folder that may have become empty.
        let has_entries = || fs::read_dir(held.proc_path()).is_ok_and(|mut entries| entries.next().is_some());
        let must_fail = held.found.is_dir() != wants_folder
            || place.existing().is_err()
            || (wants_folder && has_entries());
        if must_fail && self.is_writable(&place.path) {
            return unlinkat(&entry.folder, &*entry.name, how);
        }
        self.require_free_name(&place.path)?;
        if !wants_folder {
            self.require_unpinned(&place.path)?;
        }
        self.require_use(&place.path, held, Use::Remove)?;
        self.record(&place, true)?;
        unlinkat(&entry.folder, &*entry.name, how)?;
        self.guard.left(&place.path, &held.found, None);
        self.ledger.remove_entry(held);
        Ok(())
    }

    pub(super) fn link(
        &mut self,
        call: &Call,
        from: PathArg,
        to: PathArg,
        flags: libc::c_int,
    ) -> Result<(), Errno> {
        if flags & !(libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH) != 0 {
            return Err(Errno::EINVAL);
        }
        let follow = if flags & libc::AT_SYMLINK_FOLLOW == 0 { Follow::BeforeSlash } else { Follow::Always };
        let source = self.find_named_or_open(call, from, flags, follow)?;
        let held = source.existing()?;
        let place = self.find_to_change(call, to, Follow::Never)?;
        let entry = place.named()?;
        let link =
            || linkat(AT_FDCWD, &held.proc_path(), &entry.folder, &*entry.name, AtFlags::AT_SYMLINK_FOLLOW);
        match () {
            () if place.held.is_some() => return Err(Errno::EEXIST),
            () if entry.has_slash() => return Err(Errno::ENOENT),
            // The kernel never links a folder, and has its own errors for that.
            () if held.found.is_dir() => return link(),
            () => self.require_free_name(&place.path)?,
        }
        self.require_known(&source, held)?;
        let arrival = Arrival::moved(&held.found, || Ok(nix::fcntl::readlinkat(&held.file, "")?.into()))?;
        let verdict = self.guard.may_create(&place.path, &arrival);
        self.judged(&place.path, verdict)?;
        // Programs copy a file where they get this error, and the copy is then judged like any other.
        let is_plain = self.is_writable(&source.path)
            && !self.is_fixed(&source.path)
            && self.is_in_workspace(&source.path) == self.is_in_workspace(&place.path)
            && self.guard.may_share(&source.path, &place.path, &held.found);
        if !is_plain {
            return Err(Errno::EXDEV);
        }
        self.record(&source, false)?;
        self.record(&place, false)?;
        link()?;
        self.guard.arrived(&place.path, &held.found);
        self.ledger.add_entry();
        Ok(())
    }

    /// With `AT_EMPTY_PATH`, an empty path means the descriptor itself.
    pub(super) fn find_named_or_open(
        &mut self,
        call: &Call,
        arg: PathArg,
        flags: libc::c_int,
        follow: Follow,
    ) -> Result<Place, Errno> {
        let path = call.path(arg.path)?;
        if path.as_os_str().is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            return self.find_open(call, arg.start(call));
        }
        self.find(call, arg, &path, follow).map_err(|missed| self.explain(missed, crate::Access::Write))
    }
}
