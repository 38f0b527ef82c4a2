//! Keeps the folder of all journals within its bounds.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Part, RECORDS, REPLACED};

const MAX_AGE: Duration = Duration::from_secs(7 * 86_400);
const MAX_PARTS: usize = 500;
const MAX_BYTES: u64 = 4 << 30;

/// The journals in a folder, each with the time when its run was last alive. The latest comes first.
pub fn parts_in(folder: &Path) -> Vec<(Part, SystemTime)> {
    let dated = |entry: fs::DirEntry| {
        let found = fs::metadata(entry.path().join(RECORDS)).or_else(|_| entry.metadata());
        Some((Part(entry.path()), found.and_then(|found| found.modified()).ok()?))
    };
    let mut parts: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(dated).collect();
    parts.sort_by_key(|(_, time)| Reverse(*time));
    parts
}

/// Removes the journals that are too old, and the oldest of the others until the rest fit. The latest may have any size.
pub fn prune(folder: &Path) {
    let mut total = 0;
    for (index, (part, time)) in parts_in(folder).into_iter().enumerate() {
        total += part.ending().map_or_else(|| size_of(&part.0), |ending| ending.bytes)
            + size_of(&part.0.join(REPLACED));
        let is_old = time.elapsed().is_ok_and(|age| age > MAX_AGE);
        if (is_old || index >= MAX_PARTS || (index > 0 && total > MAX_BYTES)) && !part.is_held() {
            // Without its records, what is left of it is no journal. The next run tries again.
            let _ = fs::remove_file(part.0.join(RECORDS));
            let _ = fs::remove_dir_all(&part.0);
        }
    }
}

fn size_of(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|found| found.len()).sum()
}
