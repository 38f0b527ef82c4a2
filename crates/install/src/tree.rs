//! Hashes and copies a skill's files.

use std::path::Path;

use skillbridge_base::problem::Problem;
use skillbridge_skill::ledger::Locked;
use skillbridge_skill::{CopyError, Durability, Folder, Snapshot};

use super::scratch::unwritable;

#[expect(clippy::disallowed_methods, reason = "no permit: it only hashes")]
pub(crate) fn snapshot(path: &Path) -> Result<Snapshot, Problem> {
    Snapshot::take(&Folder::at(path), &mut |_| ())
}

pub(crate) fn is_as_locked(folder: &Path, locked: &Locked) -> bool {
    snapshot(folder).is_ok_and(|snapshot| locked.drift(&snapshot).is_none())
}

/// Copies everything that was hashed. A scratch copy needs no permit, and a copy into a store follows the install's.
#[expect(
    clippy::disallowed_methods,
    reason = "a copy into a store has a permit, and any other goes to a scratch folder"
)]
pub(crate) fn copy(snapshot: &Snapshot, to: &Path, durability: Durability) -> Result<(), Problem> {
    snapshot.copy_to(to, durability, |_, _| true).map_err(|error| match error {
        CopyError::Skill(problem) => problem,
        CopyError::Write(path, error) => unwritable(&path)(error),
    })
}
