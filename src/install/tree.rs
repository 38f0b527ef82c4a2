//! A skill's files, as they are hashed and as they are copied.

use std::fs;
use std::io::Write;
use std::path::Path;

use super::scratch::unwritable;
use crate::base::files;
use crate::base::problem::Problem;
use crate::ledger::Locked;
use crate::skill::{Folder, Item, Snapshot};

#[expect(clippy::disallowed_methods, reason = "no permit: it only hashes")]
pub(super) fn snapshot(path: &Path) -> Result<Snapshot, Problem> {
    Snapshot::take(&Folder::at(path), &mut |_| ())
}

pub(super) fn is_as_locked(folder: &Path, locked: &Locked) -> bool {
    snapshot(folder).is_ok_and(|snapshot| locked.drift(&snapshot).is_none())
}

/// Fills the new or empty folder `to` with all that was hashed. `is_lasting` waits for the disk.
#[expect(
    clippy::disallowed_methods,
    reason = "no permit for a scratch copy; one into a store follows the install's"
)]
pub(super) fn copy(snapshot: &Snapshot, to: &Path, is_lasting: bool) -> Result<(), Problem> {
    let reader = snapshot.reader()?;
    fs::create_dir_all(to).map_err(unwritable(to))?;
    for (path, item) in snapshot.items() {
        let copy = to.join(path.as_path());
        let made = match item {
            Item::Folder => fs::create_dir(&copy),
            Item::Link(target) => files::link(&path.link_to(target), &copy),
            Item::File(file) => {
                let bytes = reader.read(file)?;
                files::create(&copy, file.executable).and_then(|mut copy| {
                    copy.write_all(&bytes)?;
                    if is_lasting { copy.sync_data() } else { Ok(()) }
                })
            }
            Item::Nested => Ok(()),
            Item::Refused(problem) => return Err(Problem::clone(problem)),
        };
        made.map_err(unwritable(&copy))?;
    }
    Ok(())
}
