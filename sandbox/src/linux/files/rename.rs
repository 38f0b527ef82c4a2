//! Renaming. A folder takes every name in it along, so each of them is judged and recorded at both ends.

use std::fs::{self, File, Metadata};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};
use rustix::fs::RenameFlags;

use super::calls::PathArg;
use super::guard::Use;
use super::lookup::{Follow, Place};
use super::{Files, MAX_PATH_BYTES, errno};
use crate::journal::{Held, State};
use crate::linux::notify::Call;

impl Files<'_> {
    pub(super) fn rename(
        &mut self,
        call: &Call,
        from: PathArg,
        to: PathArg,
        flags: libc::c_int,
    ) -> Result<(), Errno> {
        let flags = RenameFlags::from_bits_retain(flags.cast_unsigned());
        if ![RenameFlags::empty(), RenameFlags::NOREPLACE, RenameFlags::EXCHANGE].contains(&flags) {
            return Err(Errno::EINVAL);
        }
        let (from, to) =
            (self.find_to_change(call, from, Follow::Never)?, self.find_to_change(call, to, Follow::Never)?);
        let (source, target, is_exchange) = (from.named()?, to.named()?, flags == RenameFlags::EXCHANGE);
        let rename = || {
            rustix::fs::renameat_with(&source.folder, &source.name, &target.folder, &target.name, flags)
                .map_err(|error| Errno::from_raw(error.raw_os_error()))
        };
        // The kernel never renames these, nor a folder into itself, and has its own error for each.
        let is_nested =
            from.path != to.path && (from.path.starts_with(&to.path) || to.path.starts_with(&from.path));
        if source.is_dots() || target.is_dots() || is_nested {
            return rename();
        }
        let moved = from.held.as_ref().ok_or(Errno::ENOENT)?;
        match &to.held {
            Some(_) if flags == RenameFlags::NOREPLACE => return Err(Errno::EEXIST),
            None if is_exchange => return Err(Errno::ENOENT),
            _ => {}
        }
        for path in [&to.path, &from.path] {
            self.require_free_name(path)?;
            self.require_unpinned(path)?;
        }
        // What is made outside a workspace was never judged. Programs copy it where they get this error.
        if self.is_in_workspace(&from.path) != self.is_in_workspace(&to.path) {
            return Err(Errno::EXDEV);
        }
        // A move saves no bytes, and no record follows a file among a repository's objects.
        let (leaves_history, enters_history) =
            (self.guard.is_history(&from.path), self.guard.is_history(&to.path));
        if leaves_history != enters_history && (enters_history || is_exchange) {
            return Err(Errno::EXDEV);
        }
        let mut checked = None;
        if self.is_in_workspace(&from.path) {
            if let Some(replaced) = to.held.as_ref().filter(|_| !is_exchange) {
                self.require_use(&to.path, replaced, Use::Replace)?;
            }
            let verdict =
                self.guard.vet(&to.path, &from.path, moved).map(|bytes| bytes.filter(|_| !is_exchange));
            checked = self.judged(&to.path, verdict)?;
            self.judge_move(&from.path, &to.path, &moved.found, checked.is_some())?;
            let swapped = to.held.as_ref().filter(|_| is_exchange);
            if let Some(other) = swapped {
                self.judge_move(&to.path, &from.path, &other.found, false)?;
            }
            self.record(&from, checked.is_some())?;
            self.record(&to, !is_exchange)?;
            self.record_move(&from.path, &to.path, &moved.found, swapped.map(|other| &other.found))?;
        }
        match checked {
            Some(bytes) => self.renew(&from, &to, &bytes, flags)?,
            None => rename()?,
        }

        let replaced = to
            .held
            .as_ref()
            .filter(|held| (held.found.dev(), held.found.ino()) != (moved.found.dev(), moved.found.ino()));
        if let Some(replaced) = replaced {
            self.guard.left(&to.path, &replaced.found, None);
            if !is_exchange {
                self.ledger.remove_entry(replaced);
            }
        }
        self.guard.left(&from.path, &moved.found, Some(&to.path));
        self.guard.arrived(&to.path, &moved.found);
        self.note_if_private(&to.path);
        if moved.found.is_dir() && self.written.contains(&to.path) {
            self.moved_folders.insert(to.path.clone());
        }
        Ok(())
    }

    fn judge_move(&mut self, from: &Path, to: &Path, found: &Metadata, is_vetted: bool) -> Result<(), Errno> {
        self.judge_one(from, to, found, is_vetted, None)?;
        for_each_beneath(from, found, |within, found| {
            let (old, new) = (from.join(within), to.join(within));
            if new.as_os_str().len() > MAX_PATH_BYTES {
                return Err(Errno::ENAMETOOLONG);
            }
            self.judge_one(&old, &new, found, false, Some(from))
        })
    }

    fn judge_one(
        &mut self,
        from: &Path,
        to: &Path,
        found: &Metadata,
        is_vetted: bool,
        with: Option<&Path>,
    ) -> Result<(), Errno> {
        self.guard
            .may_move(from, to, found, is_vetted, with)
            .or_else(|(path, why)| self.judged(path, Err(why)))
    }

    /// Everything that exists is recorded first, since after an exchange a path may be both left and taken.
    fn record_move(
        &mut self,
        from: &Path,
        to: &Path,
        moved: &Metadata,
        swapped: Option<&Metadata>,
    ) -> Result<(), Errno> {
        let moves = || [(from, to, moved)].into_iter().chain(swapped.map(|other| (to, from, other)));
        for (from, _, found) in moves() {
            for_each_beneath(from, found, |within, found| {
                let path = from.join(within);
                self.in_journal(&path, |journal| {
                    journal.note(&path, || State::new(found, || fs::read_link(&path)).map(Some))
                })
            })?;
        }
        for (from, to, found) in moves() {
            for_each_beneath(from, found, |within, _| {
                let path = to.join(within);
                // If a folder that is not empty is in the way, the call will fail, and what it holds stays.
                self.in_journal(&path, |journal| {
                    journal.note(&path, || Held::at(&path)?.as_ref().map(Held::state).transpose())
                })
            })?;
        }
        Ok(())
    }

    /// Renames a new file with the checked bytes, and not the program's own, which it may still have open. Those
    /// bytes have the passwords back in them, so the new file lies in the repository under a name that is redacted.
    fn renew(&mut self, from: &Place, to: &Place, bytes: &[u8], flags: RenameFlags) -> Result<(), Errno> {
        const NEW: &str = "config.checked";
        let (source, target, old) = (from.named()?, to.named()?, from.existing()?);
        let mode =
            to.held.as_ref().map_or(old.found.mode() & 0o664, |replaced| replaced.found.mode() & 0o777);
        let remove = || unlinkat(&target.folder, NEW, UnlinkatFlags::NoRemoveDir);
        // A run that was killed here may have left one.
        let _ = remove();
        let create = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let file = openat(&target.folder, NEW, create, Mode::S_IRUSR | Mode::S_IWUSR)?;
        let put_in_place = |file: OwnedFd| {
            let mut file = File::from(file);
            file.write_all(bytes)?;
            file.set_permissions(fs::Permissions::from_mode(mode))?;
            // Git tells by the index's time which files it must read again.
            file.set_modified(old.found.modified()?)?;
            Ok(rustix::fs::renameat_with(&target.folder, NEW, &target.folder, &target.name, flags)?)
        };
        self.note_made(&to.path, file)
            .and_then(|file| put_in_place(file).map_err(errno))
            .inspect_err(|_| _ = remove())?;
        self.ledger.add_entry();
        if from.path != to.path {
            unlinkat(&source.folder, &*source.name, UnlinkatFlags::NoRemoveDir)?;
            self.ledger.remove_entry(old);
        }
        Ok(())
    }
}

/// Visits all that lies beneath a folder, each by its relative path. A folder that cannot be listed is an error,
/// since it could hold any name.
fn for_each_beneath(
    top: &Path,
    found: &Metadata,
    mut visit: impl FnMut(&Path, &Metadata) -> Result<(), Errno>,
) -> Result<(), Errno> {
    let mut pending: Vec<PathBuf> = found.is_dir().then(PathBuf::new).into_iter().collect();
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(top.join(&folder)).map_err(errno)? {
            let entry = entry.map_err(errno)?;
            let (within, found) = (folder.join(entry.file_name()), entry.metadata().map_err(errno)?);
            visit(&within, &found)?;
            if found.is_dir() {
                pending.push(within);
            }
        }
    }
    Ok(())
}
