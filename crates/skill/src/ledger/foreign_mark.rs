//! Marks a folder as holding a third party's skill, wherever the folder is moved.
//!
//! A record is found by the folder's path, which a move changes. A mark is found by the folder's inode
//! and creation time.

use std::path::{Path, PathBuf};
use std::{fs, io};

use skillbridge_base::digest::Digest;
use skillbridge_base::files;

use super::record;

fn mark_file(folder: &Path) -> Option<PathBuf> {
    let identity = files::identity(folder)?;
    Some(record::folder()?.join(Digest::of(format!("v1 {identity}")).hex(32) + ".stranger"))
}

pub(crate) fn is_marked(folder: &Path) -> bool {
    mark_file(folder).is_some_and(|file| file.exists())
}

pub fn mark(folder: &Path) -> io::Result<()> {
    if let Some(records) = record::folder() {
        fs::create_dir_all(records)?;
    }
    mark_file(folder).map_or(Ok(()), |file| fs::write(file, ""))
}

pub fn forget(folder: &Path) {
    if let Some(file) = mark_file(folder) {
        let _ = fs::remove_file(file);
    }
}
