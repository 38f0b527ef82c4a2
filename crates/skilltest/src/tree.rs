//! The files of a fixture or a workspace, in memory. No link is followed out of its folder.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use skillbridge_base::digest::Digest;
use skillbridge_base::files::{self, ReadError};

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_BYTES: usize = 256 << 20;
const MAX_ENTRIES: usize = 50_000;
const MAX_DEPTH: usize = 64;

/// Entries by their relative paths, with forward slashes.
#[derive(Clone, Default)]
pub(crate) struct Tree(pub(crate) BTreeMap<String, Entry>);

#[derive(Clone, PartialEq)]
pub(crate) enum Entry {
    File {
        bytes: Vec<u8>,
        executable: bool,
    },
    Folder,
    /// A link, or anything else that has no bytes to read.
    Other,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TreeError {
    #[error(transparent)]
    Open(#[from] io::Error),
    #[error("`{0}` cannot be read: {1}")]
    Unreadable(String, ReadError),
    #[error("it has more than 50,000 entries, 256 MiB or 64 levels")]
    TooLarge,
    #[error("`{0}` is neither a file nor a link to one of the fixture")]
    NotAFile(String),
}

struct Reader<'a> {
    tree: Tree,
    bytes: usize,
    skips: &'a dyn Fn(&str) -> bool,
}

impl Tree {
    /// Reads a folder, apart from the paths that `skips` picks.
    #[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
    pub(crate) fn read(folder: &Path, skips: &dyn Fn(&str) -> bool) -> Result<Self, TreeError> {
        let mut reader = Reader { tree: Self::default(), bytes: 0, skips };
        reader.folder(&files::open_folder(folder)?, "", 0)?;
        Ok(reader.tree)
    }

    /// Like `read`, but a link to a file of the fixture becomes a copy of that file.
    #[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
    pub(crate) fn of_fixture(folder: &Path, skips: &dyn Fn(&str) -> bool) -> Result<Self, TreeError> {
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
                _ => return Err(TreeError::NotAFile(path)),
            };
        }
        Ok(tree)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().filter_map(|(path, entry)| match entry {
            Entry::File { bytes, .. } => Some((path.as_str(), bytes.as_slice())),
            _ => None,
        })
    }

    /// The paths that are new, changed or gone in `later`. A folder is left out if something in it is listed.
    pub(crate) fn changes<'a>(&'a self, later: &'a Self) -> Vec<&'a str> {
        let all: BTreeSet<_> = self.0.keys().chain(later.0.keys()).map(String::as_str).collect();
        let changed: BTreeSet<_> =
            all.into_iter().filter(|path| self.0.get(*path) != later.0.get(*path)).collect();
        let holds_another = |path: &str| {
            let inside = format!("{path}/");
            changed.range(inside.as_str()..).next().is_some_and(|next| next.starts_with(&inside))
        };
        changed.iter().copied().filter(|path| !holds_another(path)).collect()
    }

    fn size(&self) -> usize {
        self.files().map(|(_, bytes)| bytes.len()).sum()
    }

    /// The digest of the files alone, since git keeps no empty folder.
    pub(crate) fn digest(&self) -> Digest {
        Digest::of_named(self.files().map(|(path, bytes)| (path, Digest::of(bytes))))
    }

    /// Writes the tree into `folder`, which must be empty, so that no link can redirect a write.
    pub(crate) fn write(&self, folder: &Path) -> io::Result<()> {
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
    fn folder(&mut self, folder: &Dir, prefix: &str, depth: usize) -> Result<(), TreeError> {
        let unreadable = |error: io::Error| TreeError::Unreadable(prefix.into(), error.into());
        for entry in folder.entries().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (name, kind) = (entry.file_name(), entry.file_type().map_err(unreadable)?);
            let path = format!("{prefix}{}", name.to_string_lossy());
            if (self.skips)(&path) {
                continue;
            }
            if self.tree.0.len() >= MAX_ENTRIES || self.bytes > MAX_BYTES || depth > MAX_DEPTH {
                return Err(TreeError::TooLarge);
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
                Err(error @ ReadError::TooLarge(_)) => return Err(TreeError::Unreadable(path, error)),
                Err(_) => Entry::Other,
            };
            self.tree.0.insert(path, found);
        }
        Ok(())
    }
}
