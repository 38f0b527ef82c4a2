//! Copies a skill for one run, so that nothing can change between the check and the use.

use std::collections::BTreeSet;
use std::path::Path;

use skillbridge_base::problem::Problem;
use skillbridge_skill::{CopyError, Durability, File, Item, SkillPath, Snapshot, is_sensitive};

use crate::Error;

/// Fills the new folder `to` with `files`, and with the skill's folders and links.
pub(crate) fn copy(snapshot: &Snapshot, files: &[&File], to: &Path) -> Result<(), Error> {
    let wanted: BTreeSet<_> = files.iter().map(|file| &file.path).collect();
    let is_copied = |path: &SkillPath, item: &Item| match item {
        Item::Folder => true,
        // A link to a file that is left out leads nowhere.
        Item::Link(_) => !is_sensitive(path.as_str()),
        // Python would run a cached file in place of the source that was scanned.
        Item::File(_) => wanted.contains(path) && !path.segments().any(|segment| segment == "__pycache__"),
        Item::Nested | Item::Refused(_) => false,
    };
    snapshot.copy_to(to, Durability::Temporary, is_copied).map_err(|error| match error {
        CopyError::Skill(problem) => Error::Skill(problem),
        CopyError::Write(_, error) => {
            let message = format!("cannot copy the skill to {}: {error}", to.display());
            Error::Start(Problem::new("sandbox.unavailable", message, "free some space there, or set TMPDIR"))
        }
    })
}
