//! Copies a skill for its runs, so that nothing can change between the check and the use.

use std::path::Path;

use skillbridge_base::problem::Problem;
use skillbridge_skill::{CopyError, Durability, File, Item, SkillPath, Snapshot, is_sensitive};

use crate::Error;

/// Whether an item belongs in a copy with these files, which are sorted by path.
pub(crate) fn is_copied(files: &[&File], path: &SkillPath, item: &Item) -> bool {
    // Python would run a cached file in place of the source that was scanned.
    let is_cached =
        path.as_str().contains("__pycache__") && path.segments().any(|segment| segment == "__pycache__");
    !is_cached
        && match item {
            Item::Folder => true,
            // A link to a file that is left out leads nowhere.
            Item::Link(_) => !is_sensitive(path.as_str()),
            Item::File(_) => files.binary_search_by(|file| file.path.cmp(path)).is_ok(),
            Item::Nested | Item::Refused(_) => false,
        }
}

/// Fills the new folder `to` with `files`, and with the skill's folders and links.
pub(crate) fn copy(snapshot: &Snapshot, files: &[&File], to: &Path) -> Result<(), Error> {
    snapshot.copy_to(to, Durability::Temporary, |path, item| is_copied(files, path, item)).map_err(|error| {
        match error {
            CopyError::Skill(problem) => Error::Skill(problem),
            CopyError::Write(_, error) => {
                let message = format!("cannot copy the skill to {}: {error}", to.display());
                Error::Start(Problem::new(
                    "sandbox.unavailable", message, "free some space there, or set TMPDIR",
                ))
            }
        }
    })
}
