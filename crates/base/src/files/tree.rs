//! Creates and copies folders.

use std::path::Path;
use std::{fs, io};

/// A new temporary folder that only its owner can enter.
pub fn private_folder(parent: &Path, prefix: &str) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(prefix).tempdir_in(parent)
}

/// Makes a folder and those above it, so that only their owner can enter the new ones.
pub fn create_private_folders(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Copies a file or folder, and syncs each file to disk. Links are copied as links, and special files are skipped.
///
/// `include` sees each entry first, and can skip it or stop the copy. To copy a skill that has been
/// scanned, use `Snapshot::copy_to`, which checks each file against its digest.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub fn copy_tree(
    from: &Path,
    to: &Path,
    mut include: impl FnMut(&Path, &fs::Metadata) -> io::Result<bool>,
) -> io::Result<()> {
    let mut pending = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = pending.pop() {
        let metadata = from.symlink_metadata()?;
        if !include(&from, &metadata)? {
            continue;
        }
        if metadata.is_dir() {
            fs::create_dir_all(&to)?;
            for entry in fs::read_dir(&from)? {
                let name = entry?.file_name();
                pending.push((from.join(&name), to.join(&name)));
            }
        } else if metadata.is_symlink() {
            super::link(&fs::read_link(&from)?, &to)?;
        } else if metadata.is_file() {
            fs::copy(&from, &to)?;
            fs::File::open(&to)?.sync_data()?;
        }
    }
    Ok(())
}
