//! The files of a fixture or a workspace, in memory. No link is followed out of its folder.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use crate::base::digest::Digest;
use crate::base::files::{self, ReadError};

pub(super) const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_BYTES: usize = 256 << 20;
const MAX_ENTRIES: usize = 50_000;
const MAX_DEPTH: usize = 64;

/// By paths with forward slashes.
#[derive(Clone, Default)]
pub(super) struct Tree(pub(super) BTreeMap<String, Entry>);

#[derive(Clone, PartialEq)]
pub(super) enum Entry {
    File {
        bytes: Vec<u8>,
        executable: bool,
    },
    Folder,
    /// A link, or anything else that has no bytes to read.
    Other,
}

struct Reader<'a> {
    tree: Tree,
    bytes: usize,
    skips: &'a dyn Fn(&str) -> bool,
}

impl Tree {
    /// The error is the cause, in words.
    #[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
    pub(super) fn read(folder: &Path, skips: &dyn Fn(&str) -> bool) -> Result<Self, String> {
        let mut reader = Reader { tree: Self::default(), bytes: 0, skips };
        reader.folder(&files::open_folder(folder).map_err(|error| error.to_string())?, "", 0)?;
        Ok(reader.tree)
    }

    /// A link stands for the file of the fixture that it leads to.
    #[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
    pub(super) fn of_fixture(folder: &Path, skips: &dyn Fn(&str) -> bool) -> Result<Self, String> {
        let mut tree = Self::read(folder, skips)?;
        let others: Vec<_> = tree
            .0
            .iter()
            .filter(|(_, entry)| **entry == Entry::Other)
            .map(|(path, _)| path.clone())
            .collect();
        for path in others {
            let target =
                files::real(&folder.join(&path)).strip_prefix(folder).map(files::slashed).unwrap_or_default();
            match tree.0.get(&target) {
                Some(file @ Entry::File { bytes, .. }) if tree.size() + bytes.len() <= MAX_BYTES => {
                    tree.0.insert(path, file.clone())
                }
                _ => return Err(format!("`{path}` is neither a file nor a link to one of the fixture")),
            };
        }
        Ok(tree)
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().filter_map(|(path, entry)| match entry {
            Entry::File { bytes, .. } => Some((path.as_str(), bytes.as_slice())),
            _ => None,
        })
    }

    fn size(&self) -> usize {
        self.files().map(|(_, bytes)| bytes.len()).sum()
    }

    /// Of its files alone, since git keeps no empty folder.
    pub(super) fn digest(&self) -> Digest {
        Digest::of_named(self.files().map(|(path, bytes)| (path, Digest::of(bytes))))
    }

    /// Into an empty folder, in which nothing has run.
    pub(super) fn write(&self, folder: &Path) -> io::Result<()> {
        for (path, entry) in &self.0 {
            let path: PathBuf = folder.join(path);
            match entry {
                Entry::Folder => std::fs::create_dir_all(&path)?,
                Entry::File { bytes, executable } => {
                    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                    files::create(&path, *executable)?.write_all(bytes)?;
                }
                Entry::Other => {}
            }
        }
        Ok(())
    }
}

impl Reader<'_> {
    fn folder(&mut self, folder: &Dir, prefix: &str, depth: usize) -> Result<(), String> {
        let unreadable = |error: io::Error| format!("`{prefix}` cannot be read: {error}");
        for entry in folder.entries().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (name, kind) = (entry.file_name(), entry.file_type().map_err(unreadable)?);
            let path = format!("{prefix}{}", name.to_string_lossy());
            if (self.skips)(&path) {
                continue;
            }
            if self.tree.0.len() >= MAX_ENTRIES || self.bytes > MAX_BYTES || depth > MAX_DEPTH {
                return Err("it has more than 50,000 entries, 256 MiB or 64 levels".into());
            }
            let found = match files::read_in(folder, name.as_ref(), MAX_FILE_BYTES) {
                _ if kind.is_dir() => {
                    self.folder(
                        &folder.open_dir_nofollow(&name).map_err(unreadable)?,
                        &format!("{path}/"),
                        depth + 1,
                    )?;
                    Entry::Folder
                }
                Ok(bytes) => {
                    self.bytes += bytes.len();
                    let metadata = entry.open().and_then(|file| file.into_std().metadata());
                    Entry::File {
                        bytes,
                        executable: metadata.is_ok_and(|found| files::is_executable(&found)),
                    }
                }
                Err(error @ ReadError::TooLarge(_)) => {
                    return Err(format!("`{path}` cannot be read: {error}"));
                }
                Err(_) => Entry::Other,
            };
            self.tree.0.insert(path, found);
        }
        Ok(())
    }
}
