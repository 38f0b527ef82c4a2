//! Finds the files that a task changed, by comparing the folder before and after.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use skillbridge_base::files::slashed;
use skillbridge_runtime::{MARKS_OF_BULK, identity};

pub(crate) const INCOMPLETE: &str =
    "the folder has more than 200,000 entries, so `files_changed` may lack some";
const MAX_ENTRIES: usize = 200_000;

pub(crate) struct FolderState {
    top: PathBuf,
    taken: SystemTime,
    hasher: RandomState,
    /// Keyed by relative path.
    entries: HashMap<PathBuf, Entry>,
    pub(crate) is_complete: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Entry {
    Folder,
    /// A folder of dependencies or a cache, which is not entered.
    Bulk(u64),
    File(u64),
}

impl FolderState {
    pub(crate) fn take(top: &Path) -> Self {
        Self::walk(top, None)
    }

    /// A folder that was entered `before` is always entered again, so that a worker cannot hide changes by marking
    /// it as a cache.
    fn walk(top: &Path, before: Option<&Self>) -> Self {
        let hasher = before.map_or_else(RandomState::new, |before| before.hasher.clone());
        let (taken, mut entries, mut pending) =
            (SystemTime::now(), HashMap::new(), VecDeque::from([PathBuf::new()]));
        while let Some(folder) = pending.pop_front() {
            for entry in fs::read_dir(top.join(&folder)).into_iter().flatten().flatten() {
                let (name, Ok(metadata)) = (entry.file_name(), entry.metadata()) else { continue };
                if entries.len() >= MAX_ENTRIES {
                    return Self { top: top.into(), taken, hasher, entries, is_complete: false };
                }
                let (path, fingerprint) =
                    (folder.join(&name), hasher.hash_one((identity(&metadata), metadata.len())));
                let is_bulk = || match before.and_then(|before| before.entries.get(&path)) {
                    Some(Entry::Folder) => false,
                    _ => {
                        name == "node_modules"
                            || MARKS_OF_BULK.iter().any(|mark| entry.path().join(mark).exists())
                    }
                };
                let entry = match metadata.is_dir() {
                    // Changes that matter in `.git` are reported separately, as protected changes.
                    true if name == ".git" => continue,
                    true if is_bulk() => Entry::Bulk(fingerprint),
                    true => Entry::Folder,
                    false => Entry::File(fingerprint),
                };
                if entry == Entry::Folder {
                    pending.push_back(path.clone());
                }
                entries.insert(path, entry);
            }
        }
        Self { top: top.into(), taken, hasher, entries, is_complete: true }
    }

    /// The sorted paths that were created, changed or removed. A folder that was not entered ends in a slash.
    pub(crate) fn changes(&mut self) -> Vec<String> {
        let now = Self::walk(&self.top, Some(self));
        let found = |path: &Path| self.top.join(path).symlink_metadata();
        let is_recent =
            |path| found(path).and_then(|found| found.modified()).is_ok_and(|time| time >= self.taken);
        let changed = now.entries.iter().filter(|(path, entry)| match self.entries.get(*path) {
            Some(old) => old != *entry,
            None => self.is_complete || is_recent(path),
        });
        let removed = self.entries.iter().filter(|(path, _)| {
            !now.entries.contains_key(*path) && (now.is_complete || found(path).is_err())
        });
        let mut paths: Vec<_> = changed
            .chain(removed)
            .filter_map(|(path, entry)| match entry {
                Entry::Folder if !matches!(self.entries.get(path), Some(Entry::File(_))) => None,
                Entry::Bulk(_) => Some(slashed(path) + "/"),
                _ => Some(slashed(path)),
            })
            .collect();
        paths.sort();
        self.is_complete &= now.is_complete;
        paths
    }
}
