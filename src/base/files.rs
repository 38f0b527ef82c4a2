//! Reading files that a stranger may have prepared, without hanging or filling memory.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("it is not a regular file")]
    NotRegular,
    #[error("it is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The one use of ambient authority: everything beneath is then reached through the handle.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub(crate) fn open_folder(path: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// Reads a regular file beneath `folder`. The path's last part must not be a link.
pub(crate) fn read_in(folder: &Dir, path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    // Without `nonblock`, opening a FIFO waits for a writer.
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    read_regular(folder.open_with(path, &options)?.into_std(), limit)
}

/// Reads a regular file that the operator chose, through any links.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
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

/// Writes a file beneath `folder` in one step, with the permissions that it had. A link that lies there is replaced.
pub(crate) fn replace_in(folder: &Dir, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let new = path.with_file_name(format!(".skillbridge-{}", uuid::Uuid::new_v4()));
    let old = folder.symlink_metadata(path).ok().filter(cap_std::fs::Metadata::is_file);
    let mut options = OpenOptions::new();
    // Nobody else may open it before it has those permissions.
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, if old.is_some() { 0o600 } else { 0o666 });
    let mut file = folder.open_with(&new, options.write(true).create_new(true))?;
    old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all())
        .and_then(|()| folder.rename(&new, folder, path))
        .inspect_err(|_| drop(folder.remove_file(&new)))
}

/// The same for a file that the operator chose, through any links. A new one is made with its folders.
#[expect(clippy::disallowed_methods, reason = "it only writes")]
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = real(&std::path::absolute(path)?);
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    std::fs::create_dir_all(folder)?;
    replace_in(&open_folder(folder)?, name.as_ref(), bytes)
}

/// Writes JSON in the file's place in one step. A link that lies there is replaced, and not followed.
pub(crate) fn replace_with_json(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    std::fs::create_dir_all(folder)?;
    let mut new =
        tempfile::Builder::new().prefix(".skillbridge-").make_in(folder, |path| create(path, false))?;
    new.write_all((serde_json::to_string_pretty(value)? + "\n").as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(Into::into)
}

#[cfg(unix)]
#[expect(clippy::disallowed_methods, reason = "it only writes")]
pub(crate) fn create(path: &Path, executable: bool) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().write(true).create_new(true).mode(if executable { 0o755 } else { 0o644 }).open(path)
}

#[cfg(not(unix))]
pub(crate) fn create(path: &Path, _: bool) -> io::Result<File> {
    File::create_new(path)
}

#[cfg(unix)]
pub(crate) fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(not(unix))]
pub(crate) fn link(_: &Path, _: &Path) -> io::Result<()> {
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

/// The path as the user spelt it, made absolute and free of `..`, with its links kept.
pub(crate) fn absolute(path: &Path) -> io::Result<PathBuf> {
    let mut result = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            // The parent of a link is that of its target.
            result = result.canonicalize()?;
            result.pop();
        } else {
            result.push(component);
        }
    }
    Ok(result)
}

/// Where `path` leads from `folder`, by its words alone. A backslash in `path` separates too.
/// Empty for the top that `folder` is relative to, and `None` for anything above it.
pub(crate) fn leads_to(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// Whether, by its words alone, a relative path names something beneath the folder that it starts in.
pub(crate) fn is_beneath(path: &Path) -> bool {
    let mut parts = path.components().filter(|part| *part != Component::CurDir).peekable();
    parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(_)))
}

/// Where a path leads, as far as it exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    skillbridge_sandbox::resolve_so_far(path).map_or_else(|_| path.into(), |resolved| resolved.canonical)
}

/// What tells a file or folder from every other, wherever it is moved. `None` on a file system that keeps no time of birth.
pub(crate) fn identity(path: &Path) -> Option<String> {
    let metadata = path.symlink_metadata().ok()?;
    let identity =
        metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos().to_string();
    #[cfg(unix)]
    let identity = format!("{identity} {}", std::os::unix::fs::MetadataExt::ino(&metadata));
    Some(identity)
}

/// A path with forward slashes on every system, for hashing and matching.
pub(crate) fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

#[cfg(unix)]
pub(crate) fn is_executable(metadata: &std::fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o111 != 0
}

#[cfg(not(unix))]
pub(crate) fn is_executable(_: &std::fs::Metadata) -> bool {
    false
}
