//! Writes a file or a folder under a temporary name and then renames it, so that no reader sees a part.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, OpenOptions};

use super::real;

const TEMPORARY_PREFIX: &str = ".skillbridge-";

/// Replaces a file beneath `folder`, and keeps its permissions. A link is replaced, not followed.
pub fn replace_in(folder: &Dir, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = folder.symlink_metadata(path).ok().filter(Metadata::is_file);
    // Nobody else may open the new file before it has the old permissions.
    let mode = if old.is_some() { 0o600 } else { 0o666 };
    let prepare = |file: cap_std::fs::File| match old {
        Some(old) => file.set_permissions(old.permissions()).map(|()| file.into_std()),
        None => Ok(file.into_std()),
    };
    write(folder, path, bytes, mode, prepare).map(drop)
}

/// Like [`replace_in`], but fails if the file exists.
pub fn write_new_in(folder: &Dir, path: &Path, bytes: &[u8]) -> io::Result<()> {
    if folder.symlink_metadata(path).is_ok() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    replace_in(folder, path, bytes)
}

/// [`replace_in`] for a path that the operator chose. Links are followed, and missing folders are created.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (folder, name) = open_parent(&real(&std::path::absolute(path)?))?;
    replace_in(&folder, &name, bytes)
}

/// Writes one of our own JSON files, which only its owner may change. A link is replaced, not followed.
pub fn replace_with_json(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    let (folder, name) = open_parent(path)?;
    let text = serde_json::to_string_pretty(value)? + "\n";
    write(&folder, &name, text.as_bytes(), 0o644, |file| Ok(file.into_std())).map(drop)
}

/// Writes a private file that is locked from the moment it appears until the returned handle is dropped.
pub fn write_locked(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let (folder, name) = open_parent(path)?;
    write(&folder, &name, bytes, 0o600, |file| {
        let file = file.into_std();
        file.lock().map(|()| file)
    })
}

/// Whether a file with this name is still being written, or was left unfinished by a killed process.
pub fn is_temporary(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
}

#[expect(clippy::disallowed_methods, reason = "it only writes")]
fn open_parent(path: &Path) -> io::Result<(Dir, PathBuf)> {
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    Ok((super::open_folder(folder)?, name.into()))
}

/// `prepare` gets the new file while it is empty and has its temporary name.
fn write(
    folder: &Dir,
    path: &Path,
    bytes: &[u8],
    mode: u32,
    prepare: impl FnOnce(cap_std::fs::File) -> io::Result<File>,
) -> io::Result<File> {
    let temporary = path.with_file_name(format!("{TEMPORARY_PREFIX}{}", uuid::Uuid::new_v4()));
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, mode);
    #[cfg(not(unix))]
    let _ = mode;
    let file = folder.open_with(&temporary, options.write(true).create_new(true))?;
    let finish = || {
        let mut file = prepare(file)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        folder.rename(&temporary, folder, path).map(|()| file)
    };
    finish().inspect_err(|_| drop(folder.remove_file(&temporary)))
}

/// A folder that is filled beside its destination. Dropping it without a commit removes it.
pub struct PendingFolder {
    temporary: tempfile::TempDir,
    destination: PathBuf,
}

impl PendingFolder {
    pub fn new(destination: &Path) -> io::Result<Self> {
        let parent = destination.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(parent)?;
        Ok(Self { temporary: tempfile::tempdir_in(parent)?, destination: destination.into() })
    }

    pub fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Fails if the destination exists and is not empty.
    pub fn commit(self) -> io::Result<()> {
        fs::rename(self.path(), &self.destination)
    }
}

/// Swaps two folders, either of which may be missing. Where the file system cannot swap in one step,
/// `placed` is moved to `old` beside `staged` for a moment.
pub fn exchange(staged: &Path, placed: &Path) -> io::Result<()> {
    if staged.symlink_metadata().is_err() {
        return fs::rename(placed, staged);
    }
    if placed.symlink_metadata().is_err() {
        return fs::rename(staged, placed);
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, staged, CWD, placed, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    let aside = staged.with_file_name("old");
    fs::rename(placed, &aside)?;
    fs::rename(staged, placed).inspect_err(|_| drop(fs::rename(&aside, placed)))?;
    fs::rename(aside, staged)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn replace_follows_a_link_and_keeps_permissions_and_json_does_neither() {
        let top = tempfile::tempdir().unwrap();
        let (target, link) = (top.path().join("target"), top.path().join("link"));
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        fs::write(&target, "old").unwrap();
        fs::set_permissions(&target, PermissionsExt::from_mode(0o666)).unwrap();
        crate::files::link(&target, &link).unwrap();

        replace(&link, b"new").unwrap();
        assert!(link.is_symlink() && mode(&target) == 0o666);
        replace_with_json(&link, &1).unwrap();
        assert!(!link.is_symlink() && mode(&link) & 0o022 == 0);
        assert_eq!([&target, &link].map(|path| fs::read_to_string(path).unwrap()), ["new", "1\n"]);
    }

    #[test]
    fn a_failed_write_leaves_nothing_behind() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir(top.path().join("folder")).unwrap();
        assert!(replace_with_json(&top.path().join("folder"), &1).is_err());
        assert_eq!(top.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_locked_file_appears_with_its_lock_held() {
        let top = tempfile::tempdir().unwrap();
        let (locked, plain) = (top.path().join("a/locked"), top.path().join("plain"));
        let _held = write_locked(&locked, b"").unwrap();
        replace(&plain, b"").unwrap();
        assert_eq!([locked, plain].map(|path| File::open(path).unwrap().try_lock().is_ok()), [false, true]);
    }
}
