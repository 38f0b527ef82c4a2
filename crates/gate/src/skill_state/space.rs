//! Measures the skills' states, and frees them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skillbridge_base::{files, places};

use super::{FOLDERS, Owner, Record, copy, is_mount_point, lease, states_in};

/// How long the files of a skill's earlier version stay after their last use.
const KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

/// All the states of one skill.
pub struct Space {
    /// The skill's name and place, unless no record of them can be read.
    pub skill: Option<(String, PathBuf)>,
    pub folder: PathBuf,
}

pub fn spaces() -> Vec<Space> {
    let folders = places::skill_states()
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let has_states = |folder: &PathBuf| fs::read_dir(folder).is_ok_and(|mut states| states.next().is_some());
    let space = |folder: PathBuf| {
        let skill = states_in(&folder).pop().map(|(_, Record { owner, .. })| (owner.name, owner.path));
        Space { skill, folder }
    };
    let mut spaces: Vec<_> = folders.filter(has_states).map(space).collect();
    spaces.sort_by(|one, other| one.skill.cmp(&other.skill));
    spaces
}

impl Space {
    /// The bytes on disk beneath a folder, as far as it can be listed.
    pub fn bytes_in(folder: &Path) -> u64 {
        let mut bytes = 0;
        any_beneath(folder, |found| {
            bytes += found.blocks() * 512;
            false
        });
        bytes
    }

    /// Removes each state that no run is using. Returns whether that was all of them.
    pub fn free(&self) -> io::Result<bool> {
        // The skill's own folder stays, since runs take turns by its lock.
        let turn = File::open(&self.folder)?;
        turn.lock()?;
        let mut is_whole = true;
        for state in fs::read_dir(&self.folder)? {
            is_whole &= remove_if_unused(&state?.path())?;
        }
        Ok(is_whole)
    }
}

/// Removes the states of the skill's other versions that are old, or in which no run has left anything. Returns the
/// latest of this caller's states that has files.
pub(super) fn prune(states: &[(PathBuf, Record)], now: &Owner) -> Option<PathBuf> {
    let used = |folder: &Path| folder.metadata().and_then(|found| found.modified()).ok();
    let mut with_files = Vec::new();
    for (folder, Record { owner, .. }) in states {
        let entries = FOLDERS.iter().flat_map(|name| fs::read_dir(folder.join(name))).flatten().flatten();
        let has_files = { entries }.any(|entry| !is_mount_point(&entry)) || copy::has_additions(folder);
        let is_old = used(folder).and_then(|time| time.elapsed().ok()).is_some_and(|age| age > KEPT_FOR);
        if owner.digest != now.digest && (is_old || !has_files) {
            // What cannot be removed now only takes space.
            let _ = remove_if_unused(folder);
        } else if has_files && owner.caller == now.caller {
            with_files.push(folder);
        }
    }
    with_files.into_iter().max_by_key(|folder| used(folder)).cloned()
}

fn remove_if_unused(state: &Path) -> io::Result<bool> {
    let (_lease, is_alone) = lease(state)?;
    if is_alone {
        // Without its record, a state that is half removed is not used again.
        let _ = fs::remove_file(state.join(super::RECORD));
        files::remove_folder(state)?;
    }
    Ok(is_alone)
}

/// Whether any entry beneath a folder passes a test. No link is followed.
pub(super) fn any_beneath(folder: &Path, mut test: impl FnMut(&fs::Metadata) -> bool) -> bool {
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if test(&found) => return true,
                Ok(found) if found.is_dir() => pending.push(entry.path()),
                _ => {}
            }
        }
    }
    false
}
