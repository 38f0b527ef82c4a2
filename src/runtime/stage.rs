//! Copies a skill for one run, so that nothing can change between the check and the use.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::Error;
use crate::base::files::{create, link};
use crate::base::problem::Problem;
use crate::skill::{File, Item, Snapshot, is_sensitive};

/// Fills the new folder `to` with `files`, the skill's folders and its links.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub(super) fn copy(snapshot: &Snapshot, files: &[&File], to: &Path) -> Result<(), Error> {
    let failed = |error: io::Error| {
        let message = format!("cannot copy the skill to {}: {error}", to.display());
        Error::Start(Problem::new("sandbox.unavailable", message, "free some space there, or set TMPDIR"))
    };
    fs::create_dir_all(to).map_err(failed)?;
    for (path, item) in snapshot.items() {
        match item {
            Item::Folder => fs::create_dir(to.join(path.as_path())).map_err(failed)?,
            // A link to a file that is left out leads nowhere.
            Item::Link(target) if !is_sensitive(path.as_str()) => {
                link(&path.link_to(target), &to.join(path.as_path())).map_err(failed)?;
            }
            _ => {}
        }
    }
    let reader = snapshot.reader().map_err(Error::Skill)?;
    // Python would run a cached file in place of the source that was scanned.
    for file in files.iter().filter(|file| !file.path.segments().any(|segment| segment == "__pycache__")) {
        let bytes = reader.read(file).map_err(Error::Skill)?;
        create(&to.join(file.path.as_path()), file.executable)
            .and_then(|mut copy| copy.write_all(&bytes))
            .map_err(failed)?;
    }
    Ok(())
}
