//! Reads untrusted files without hanging or filling memory, writes files atomically, and copies folders.

mod atomic;
mod paths;
mod tree;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
pub use skillbridge_sandbox::remove_folder;

pub use self::atomic::{
    PendingFolder, exchange, is_temporary, replace, replace_in, replace_with_json, write_locked, write_new_in,
};
pub use self::paths::{absolute, is_beneath, leads_to, real, slashed};
pub use self::tree::{copy_tree, create_private_folders, private_folder};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is not a regular file")]
    NotRegular,
    #[error("it is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Opens a folder with ambient authority. Everything beneath it is then reached through the handle.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub fn open_folder(path: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// Reads a regular file beneath `folder`. The path's last part must not be a link.
pub fn read_in(folder: &Dir, path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    // Without `nonblock`, opening a FIFO waits for a writer.
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    read_regular(folder.open_with(path, &options)?.into_std(), limit)
}

/// Reads a regular file that the operator chose, through any links.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    let path = path.canonicalize()?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(ReadError::NotRegular)?;
    read_in(&open_folder(folder)?, name.as_ref(), limit)
}

/// `None` if there is no such file.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub(crate) fn read_if_there(path: &Path, limit: u64) -> Result<Option<Vec<u8>>, ReadError> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        _ => read(path, limit).map(Some),
    }
}

/// Reads our own state, a lock or a configuration file, if it exists. Never use it for a skill's
/// file, which needs a permit.
#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state, or configuration")]
pub fn read_state_or_config(path: &Path, limit: u64) -> Result<Option<Vec<u8>>, ReadError> {
    read_if_there(path, limit)
}

/// Creates a file that must not exist yet.
#[cfg(unix)]
#[expect(clippy::disallowed_methods, reason = "it only writes")]
pub fn create(path: &Path, executable: bool) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().write(true).create_new(true).mode(if executable { 0o755 } else { 0o644 }).open(path)
}

#[cfg(not(unix))]
pub fn create(path: &Path, _: bool) -> io::Result<File> {
    File::create_new(path)
}

#[cfg(unix)]
pub fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(not(unix))]
pub fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn read_regular(file: File, limit: u64) -> Result<Vec<u8>, ReadError> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(ReadError::NotRegular);
    }
    if metadata.len() > limit {
        return Err(ReadError::TooLarge(limit));
    }
    let mut bytes = Vec::with_capacity(usize::try_from(metadata.len()).unwrap_or(0));
    // The file may grow while it is read.
    if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(ReadError::TooLarge(limit));
    }
    Ok(bytes)
}

/// Identifies a file or folder even after it is moved. `None` if the file system keeps no creation time.
pub fn identity(path: &Path) -> Option<String> {
    let metadata = path.symlink_metadata().ok()?;
    let identity =
        metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos().to_string();
    #[cfg(unix)]
    let identity = format!("{identity} {}", std::os::unix::fs::MetadataExt::ino(&metadata));
    Some(identity)
}

#[cfg(unix)]
pub fn is_executable(metadata: &std::fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o111 != 0
}

#[cfg(not(unix))]
pub fn is_executable(_: &std::fs::Metadata) -> bool {
    false
}
