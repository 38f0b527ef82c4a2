//! Backs a folder up in the state folder before it is replaced or removed, unless it is exactly as installed.

use std::fs;
use std::path::{Path, PathBuf};

use skillbridge_base::files;
use skillbridge_base::problem::Problem;
use skillbridge_skill::Item;
use skillbridge_skill::ledger::Record;

use super::scratch::{state, unwritable};
use super::tree;

/// Returns the path of the copy, if one was needed. A link needs none, since removing it loses nothing.
#[expect(
    clippy::disallowed_methods,
    reason = "no permit: it copies a folder, unread, to the user's own state folder"
)]
pub(crate) fn save_if_edited(folder: &Path) -> Result<Option<PathBuf>, Problem> {
    let Ok(found) = folder.symlink_metadata() else { return Ok(None) };
    let is_empty = folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    if found.is_symlink() || is_empty || is_as_installed(folder)? {
        return Ok(None);
    }
    let all = state()?.join("kept");
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ-").to_string();
    let place = fs::create_dir_all(&all)
        .and_then(|()| files::private_folder(&all, &time))
        .map_err(unwritable(&all))?;
    let copy = place.path().join(folder.file_name().unwrap_or_default());
    // No permit is needed: the bytes go unread to the user's own state folder.
    files::copy_tree(folder, &copy, |_, _| Ok(true)).map_err(|error| {
        let message = format!("cannot keep a copy of {} in {}: {error}", folder.display(), all.display());
        Problem::new("store.unwritable", message, "free some space there, or move the folder away yourself")
    })?;
    drop(place.keep());
    Ok(Some(copy))
}

/// Deletes the backup for a change that did not happen.
pub(crate) fn discard(copy: &Path) {
    if let Some(parent) = copy.parent() {
        let _ = fs::remove_dir_all(parent);
    }
}

fn is_as_installed(folder: &Path) -> Result<bool, Problem> {
    let (Some(installed), Ok(snapshot)) = (Record::current_at(folder)?, tree::snapshot(folder)) else {
        return Ok(false);
    };
    // The digest does not cover `.git`, nested skills or refused files, so a folder with any of them is backed up.
    let has_more = folder.join(".git").symlink_metadata().is_ok()
        || snapshot.items().any(|(path, item)| match item {
            Item::Folder => folder.join(path.as_path()).join(".git").symlink_metadata().is_ok(),
            Item::Nested | Item::Refused(_) => true,
            Item::File(_) | Item::Link(_) => false,
        });
    Ok(installed.digest == snapshot.digest && !has_more)
}
