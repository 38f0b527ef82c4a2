//! Opening and locking the files of a log.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use cap_fs_ext::{FollowSymlinks, MetadataExt, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Metadata, OpenOptions};
use skillbridge_base::files::open_folder;

/// A writer holds the lock for one write, so whoever holds it this long is stuck.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
/// How often a process that waits for the lock tries to take it.
pub const LOCK_POLL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Read,
    Append,
    /// Changing existing bytes. This is the only purpose that an append-only file refuses.
    Overwrite,
}

pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// A link is never followed, since it could lead our records into a file that a shell runs.
pub(super) fn open(path: &Path, purpose: Purpose) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    options
        .write(purpose == Purpose::Overwrite)
        .append(purpose == Purpose::Append)
        .create(purpose != Purpose::Read);
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let opened = open_folder(folder_of(path))?.open_with(path.file_name().unwrap_or_default(), &options);
    let file =
        opened.map_err(|error| if path.is_symlink() { io::Error::other("it is a link") } else { error })?;
    if file.metadata()?.is_file() {
        Ok(file.into_std())
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// The file at a path, locked. The kernel frees the lock of a process that dies.
pub(super) fn open_locked(path: &Path, purpose: Purpose) -> io::Result<File> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    while Instant::now() < deadline {
        let file = open(path, purpose)?;
        match if purpose == Purpose::Read { file.try_lock_shared() } else { file.try_lock() } {
            Ok(()) if is_still_at(&file, path) => return Ok(file),
            Ok(()) | Err(TryLockError::WouldBlock) => drop(file),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        std::thread::sleep(LOCK_POLL);
    }
    let message = format!("another process has kept it locked for {} s", LOCK_TIMEOUT.as_secs());
    Err(io::Error::new(io::ErrorKind::TimedOut, message))
}

/// Another program may move a log aside at any moment, whoever holds its lock.
pub(super) fn is_still_at(file: &File, path: &Path) -> bool {
    open(path, Purpose::Read).is_ok_and(|now| is_same(file, &now))
}

/// A handle that can change what `locked` already holds, and that is never to another file.
pub(super) fn reopen(locked: &File, path: &Path) -> io::Result<File> {
    let file = open(path, Purpose::Overwrite)?;
    if is_same(locked, &file) { Ok(file) } else { Err(io::Error::other("it has just been moved aside")) }
}

fn is_same(one: &File, other: &File) -> bool {
    let identity = |file: &File| Metadata::from_file(file).ok().map(|found| (found.dev(), found.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// Fails if another ordinary user owns a log, its archive or its folder. They could read it, or write in its name.
#[cfg(unix)]
pub(super) fn refuse_strangers(log: &Path) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let [file, archive] = super::parts_of(log);
    for path in [&file, &archive, folder_of(log)] {
        let owner = path.symlink_metadata().ok().map(|metadata| metadata.uid());
        if owner.is_some_and(|owner| owner != 0 && Some(owner) != skillbridge_base::machine::user_id()) {
            let message = format!("{} belongs to another user", path.display());
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
    }
    Ok(())
}

#[cfg(not(unix))]
pub(super) fn refuse_strangers(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Makes the names in a folder last through a power cut.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_was_moved_aside_is_not_mistaken_for_the_one_in_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let locked = open_locked(&log, Purpose::Append).unwrap();
        assert!(reopen(&locked, &log).is_ok() && is_still_at(&locked, &log));
        std::fs::rename(&log, folder.path().join("log.1")).unwrap();
        std::fs::write(&log, "another's records").unwrap();
        assert!(reopen(&locked, &log).is_err() && !is_still_at(&locked, &log));
    }
}
