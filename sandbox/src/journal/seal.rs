//! Seals a journal: compares each path that the run touched with what it was, and records what was left there.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::SystemTime;

use super::state::is_index;
use super::{
    AFTER, END, Ending, Held, Item, Kind, Left, Part, RECORDS, RawPath, Records, State, line_of, nanoseconds,
};
use crate::{ChangeKind, Changed, Changes};

/// A later edit of a file up to this size is told by its digest, and that of any other by its size and time.
const MAX_HASHED_FILE_BYTES: u64 = 1 << 20;
/// Sealing delays the result, so only so many files get a digest. The shallowest come first.
const MAX_HASHED_FILES: usize = 1000;

impl Part {
    /// Seals the journal of a run that has just ended, or of a task that has, and lists its changes.
    pub fn seal(&self) -> Changes {
        let (is_partial, items) = match self.seal_at(Some(SystemTime::now())) {
            Ok((ending, items)) => (ending.partial, items),
            Err(_) => (true, Vec::new()),
        };
        let changed = |Item { path, before, left, change, lost }| {
            let left = if let Left::Entry(state) = left { Some(state) } else { None };
            let is_folder = (before.is_some() || left.is_some())
                && before.iter().chain(&left).all(|state: &State| state.kind == Kind::Folder);
            Some(Changed { path: RawPath::into_path(path), kind: change?, is_folder, is_lost: lost })
        };
        Changes { id: self.id(), paths: items.into_iter().filter_map(changed).collect(), is_partial }
    }

    /// Reads a journal whose run is over. If all of that run was killed, this seals it as of its last sign of life.
    pub fn read(&self) -> io::Result<(Ending, Vec<Item>)> {
        self.seal_at(None)
    }

    fn seal_at(&self, now: Option<SystemTime>) -> io::Result<(Ending, Vec<Item>)> {
        let header = self.header()?;
        let folder = File::open(&self.0)?;
        folder.lock()?;
        if self.0.join(AFTER).exists() {
            return self.read_sealed();
        }
        // On a full disk the changes can still be listed, and a later reader seals the journal.
        let _ = File::create(self.0.join(END));
        let found = fs::metadata(self.0.join(RECORDS))?;
        let ended = nanoseconds(now.map_or_else(|| found.modified(), Ok)?);
        let mut records = self.read_records()?;

        let mut depths: Vec<_> = records.before.keys().map(|path| path.iter().count()).collect();
        depths.sort_unstable();
        let too_deep = depths.get(MAX_HASHED_FILES).copied().unwrap_or(usize::MAX);
        let mut spare = MAX_HASHED_FILES.saturating_sub(depths.partition_point(|depth| *depth < too_deep));
        let (moved, mut items) = (header.moved_grant(), Vec::new());
        for (path, before) in std::mem::take(&mut records.before) {
            let held = Held::at(&path).ok().filter(|_| moved.is_none_or(|grant| !path.starts_with(grant)));
            let depth = path.iter().count();
            let is_hashed = depth < too_deep
                || (depth == too_deep && spare.checked_sub(1).map(|left| spare = left).is_some());
            let mut item = self.compare(&path, before, held, &records, is_hashed);
            if now.is_none()
                && matches!(&item.left, Left::Entry(left) if left.changed > ended && left.kind != Kind::Folder)
            {
                item.left = Left::Unknown;
            }
            if item.before.is_some() || item.change.is_some() {
                items.push(item);
            }
        }

        let changed = || items.iter().filter(|item| item.change.is_some());
        let needed: BTreeSet<_> = changed().filter_map(|item| Some(&item.before.as_ref()?.inode)).collect();
        let (needed, spare): (Vec<_>, Vec<_>) =
            records.saved.iter().partition(|inode| needed.contains(inode));
        let sizes =
            needed.iter().filter_map(|inode| fs::metadata(self.0.join(inode)).ok()).map(|saved| saved.len());
        let bytes = sizes.sum::<u64>() + 2 * found.len();
        let ending = Ending { ended, changes: changed().count(), bytes, partial: records.is_full };
        if self.write_sealed(&ending, &items).is_ok() {
            // What is not removed now goes with the journal.
            spare.iter().for_each(|inode| _ = fs::remove_file(self.0.join(inode)));
        }
        Ok((ending, items))
    }

    /// `held` is `None` if the path cannot be looked at.
    fn compare(
        &self,
        path: &Path,
        before: Option<State>,
        held: Option<Option<Held>>,
        records: &Records,
        is_hashed: bool,
    ) -> Item {
        let mut left = match &held {
            Some(None) => Left::Nothing,
            Some(Some(held)) => held.state().map_or(Left::Unknown, Left::Entry),
            None => Left::Unknown,
        };
        let held = held.flatten().filter(|held| held.found.is_file());
        let digest = || held.as_ref()?.digest(path).ok();
        if let Left::Entry(state) = &mut left
            && (is_index(path) || (is_hashed && state.size <= MAX_HASHED_FILE_BYTES))
        {
            state.digest = digest();
        }
        let lost = before.as_ref().is_some_and(|before| records.lost.contains(&before.inode));
        let has_same_bytes = |before: &State, now: &State| match before {
            _ if (&before.inode, before.changed) == (&now.inode, now.changed)
                && !records.saved.contains(&before.inode) =>
            {
                true
            }
            _ if !records.saved.contains(&before.inode) => before.inode == now.inode && !lost,
            _ if before.size != now.size && !is_index(path) => false,
            _ => self
                .digest_of_saved(before, path)
                .is_some_and(|old| Some(old) == now.digest.clone().or_else(digest)),
        };
        let change = match (&before, &left) {
            (None, Left::Nothing) => None,
            (None, _) => Some(ChangeKind::Created),
            (Some(_), Left::Nothing) => Some(ChangeKind::Removed),
            (Some(before), Left::Entry(now))
                if (&before.kind, before.mode) == (&now.kind, now.mode)
                    && (now.kind != Kind::File || has_same_bytes(before, now)) =>
            {
                None
            }
            (Some(_), _) => Some(ChangeKind::Modified),
        };
        Item { path: RawPath(path.into()), before, left, change, lost: lost && change.is_some() }
    }

    /// As [`Held::digest`], for the old bytes of the file that was at `path`.
    pub fn digest_of_saved(&self, before: &State, path: &Path) -> Option<String> {
        Held::new(File::open(self.saved(before)?).ok()?.into()).ok()?.digest(path).ok()
    }

    fn write_sealed(&self, ending: &Ending, items: &[Item]) -> io::Result<()> {
        let new = self.0.join("after.new");
        let mut file = BufWriter::new(File::create(&new)?);
        file.write_all(&line_of(ending)?)?;
        items.iter().try_for_each(|item| file.write_all(&line_of(item)?))?;
        file.flush()?;
        fs::rename(new, self.0.join(AFTER))
    }
}

impl RawPath {
    fn into_path(self) -> std::path::PathBuf {
        self.0
    }
}
