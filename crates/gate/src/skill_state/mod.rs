//! The folders that a skill keeps between runs: a home, a `/tmp`, a `/var/tmp`, and the copy that its scripts run from.
//!
//! A script can leave code there. So a state belongs to one skill's place, one caller and one digest, and no run
//! gets a state in which a run with fewer grants has been.

mod copy;
mod space;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillbridge_base::digest::Digest;
use skillbridge_base::{files, places};

pub(crate) use self::copy::{Copy, is_fixed};
pub use self::space::{Space, spaces};

const FORMAT_VERSION: u32 = 1;
const RECORD: &str = "state.json";
const MAX_RECORD_BYTES: u64 = 4 << 20;
const FOLDERS: [&str; 3] = ["home", "tmp", "var-tmp"];

/// Whose a state is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Owner {
    /// The skill's canonical place.
    pub(crate) path: PathBuf,
    pub(crate) name: String,
    pub(crate) caller: String,
    pub(crate) digest: Digest,
    /// The digest of the names of the skill's files that policy keeps from the run.
    pub(crate) withheld: Digest,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    #[serde(flatten)]
    owner: Owner,
    /// What every run in this state has been granted, a phrase each.
    grants: BTreeSet<String>,
}

/// A state that a run is about to use. Other runs of the skill wait until [`Self::into_lease`] is called.
pub(crate) struct State {
    /// Canonical.
    pub(crate) folder: PathBuf,
    /// Whether no run is using it, so that its files can be changed safely.
    is_alone: bool,
    /// For a new state, the latest other one of this caller that has files.
    pub(crate) earlier: Option<PathBuf>,
    lease: File,
    _turn: File,
}

impl State {
    pub(crate) fn open(owner: Owner, grants: BTreeSet<String>) -> io::Result<Self> {
        let all = places::skill_states().ok_or(io::ErrorKind::NotFound)?;
        // Short, because the path of a socket in one of these folders may have only 107 bytes.
        let of_skill = all.join(Digest::of(owner.path.as_os_str().as_encoded_bytes()).hex(6));
        files::create_private_folders(&of_skill)?;
        let of_skill = of_skill.canonicalize()?;
        let turn = File::open(&of_skill)?;
        turn.lock()?;

        let mut states = states_in(&of_skill);
        states.sort_by_key(|(_, record)| record.grants.len());
        for (folder, record) in
            states.iter().filter(|(_, record)| record.owner == owner && grants.is_subset(&record.grants))
        {
            let (lease, is_alone) = lease(folder)?;
            if record.grants == grants {
                return Self { folder: folder.clone(), is_alone, earlier: None, lease, _turn: turn }.tidied();
            }
            // A run that is still going on with the wider grants must not meet this one's code.
            if is_alone {
                files::replace_with_json(
                    &folder.join(RECORD),
                    &Record { version: FORMAT_VERSION, owner, grants },
                )?;
                return Self { folder: folder.clone(), is_alone, earlier: None, lease, _turn: turn }.tidied();
            }
        }

        let earlier = space::prune(&states, &owner);
        let folder = of_skill.join(uuid::Uuid::new_v4().simple().to_string().split_at(6).0);
        fs::create_dir(&folder)?;
        let record = serde_json::to_vec_pretty(&Record { version: FORMAT_VERSION, owner, grants })?;
        fs::write(folder.join(RECORD), record).inspect_err(|_| _ = files::remove_folder(&folder))?;
        let (lease, is_alone) = lease(&folder)?;
        Self { folder, is_alone, earlier, lease, _turn: turn }.tidied()
    }

    /// The home, and the two temporary folders.
    pub(crate) fn folders(&self) -> [PathBuf; 3] {
        FOLDERS.map(|name| self.folder.join(name))
    }

    /// The state stays in use for as long as the file is open.
    pub(crate) fn into_lease(self) -> io::Result<File> {
        self.lease.lock_shared().map(|()| self.lease)
    }

    fn tidied(self) -> io::Result<Self> {
        // This also shows that the state can be written, and when it was last used.
        self.lease.set_modified(std::time::SystemTime::now())?;
        for folder in self.folders() {
            match folder.symlink_metadata() {
                Err(_) => files::create_private_folders(&folder)?,
                Ok(found) if found.mode() & 0o700 != 0o700 => {
                    fs::set_permissions(&folder, PermissionsExt::from_mode(0o700))?
                }
                Ok(_) => {}
            }
        }
        let [_, temporary @ ..] = self.folders();
        for entry in temporary.iter().filter(|_| self.is_alone).flat_map(fs::read_dir).flatten().flatten() {
            if is_mount_point(&entry) {
                let _ = fs::remove_dir(entry.path()).or_else(|_| fs::remove_file(entry.path()));
            }
        }
        Ok(self)
    }
}

/// The sandbox makes these in a temporary folder for the grants that lie in the host's.
fn is_mount_point(entry: &fs::DirEntry) -> bool {
    entry.metadata().is_ok_and(|found| found.mode() & 0o7777 == 0 && (found.is_dir() || found.len() == 0))
}

/// The state's folder, locked if no run is using it, and whether that is so.
fn lease(folder: &Path) -> io::Result<(File, bool)> {
    let lease = File::open(folder)?;
    let is_alone = lease.try_lock().is_ok();
    Ok((lease, is_alone))
}

/// A state whose record cannot be read is never used again. `clean` removes it.
fn states_in(of_skill: &Path) -> Vec<(PathBuf, Record)> {
    let read = |entry: fs::DirEntry| {
        let bytes = files::read_state_or_config(&entry.path().join(RECORD), MAX_RECORD_BYTES).ok()??;
        let record: Record = serde_json::from_slice(&bytes).ok()?;
        (record.version == FORMAT_VERSION).then(|| (entry.path(), record))
    };
    fs::read_dir(of_skill).into_iter().flatten().flatten().filter_map(read).collect()
}
