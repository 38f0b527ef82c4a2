//! Keeps a copy of each file that `undo` overwrites or removes.
//!
//! Such a file may hold an edit that the user made while the run lasted, or be all that is left of a file whose
//! old bytes were not saved.

use std::fs::{self, File};
use std::io;

use skillbridge_base::sandbox::journal::{Held, REPLACED, copy_bytes};

use crate::Run;
use crate::plan::{Entry, Status};

/// Past these, copies are made only if the run has destroyed something.
const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 1000;

/// Where a copy is needed and cannot be made, the file stays.
pub(crate) fn keep_copies(run: &Run, entries: &mut [Entry]) {
    let is_needed = run.is_partial() || entries.iter().any(|entry| entry.item.lost);
    let goes_back: std::collections::HashSet<_> = entries
        .iter()
        .filter_map(Entry::old_file)
        .filter(|old| run.part.saved(old).is_none())
        .map(|old| old.inode.clone())
        .collect();
    let is_replaced = |entry: &Entry| {
        entry.is_pending() && entry.left_file().is_some_and(|inode| !goes_back.contains(inode))
    };
    let mut replaced: Vec<_> =
        entries.iter_mut().enumerate().filter(|(_, entry)| is_replaced(entry)).collect();
    // What was there before the run, and what lies near the top, is most likely the user's own.
    replaced.sort_by_key(|(_, entry)| (entry.item.before.is_none(), entry.path().iter().count()));
    let (mut files, mut bytes) = (0, 0);
    for (index, entry) in replaced {
        let size = entry.now.as_ref().map_or(0, |now| now.size);
        if !is_needed && (files == MAX_FILES || bytes + size > MAX_BYTES) {
            continue;
        }
        (files, bytes) = (files + 1, bytes + size);
        if let Some(error) = copy(run, index, entry).err().filter(|_| is_needed) {
            entry.status = Status::Kept(format!(
                "it may be all that is left of a file, and no copy could be kept: {error}"
            ));
        }
    }
}

fn copy(run: &Run, index: usize, entry: &Entry) -> io::Result<()> {
    let (folder, name) =
        (run.part.0.join(REPLACED), entry.path().file_name().unwrap_or_default().to_string_lossy());
    let name: String = name.chars().take(60).collect();
    let (new, kept) = (folder.join("new"), folder.join(format!("{index}-{name}")));
    // An interrupted `undo` has kept it already, and may have begun to change the file since.
    if kept.exists() {
        return Ok(());
    }
    fs::create_dir_all(&folder)?;
    let held = Held::at(entry.path())?.ok_or(io::ErrorKind::NotFound)?;
    let copied = held.read().and_then(|file| copy_bytes(&file, &File::create(&new)?));
    copied.and_then(|()| fs::rename(&new, kept)).inspect_err(|_| _ = fs::remove_file(&new))
}
