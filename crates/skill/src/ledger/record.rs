//! The state folder's record of one installed skill.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::{files, places};

use crate::Trust;

const FOLDER: &str = "installed";
const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The skill's folder, in its store's canonical path.
    pub path: PathBuf,
    /// The lock that holds the skill. `key` is the skill's key there.
    pub lock: PathBuf,
    pub key: String,
    pub current: Option<Installation>,
    /// An installation in progress. While it is set, both the old and the new bytes are recognised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<Installation>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installation {
    pub digest: Digest,
    pub source: String,
    /// The ref and the path in the source, which an update follows.
    pub track: Track,
    pub is_foreign: bool,
    pub trust: Option<Trust>,
    pub installed_at: String,
    pub environment: Option<Environment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Track {
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub path: String,
}

/// A skill's dependencies. Paths are relative to their folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Environment {
    pub name: String,
    /// Variables such as `PYTHONPATH`, each with a folder to put at its start.
    pub paths: Vec<(String, PathBuf)>,
    /// Folders that a script finds at the top of its skill, each under the given name.
    pub links: Vec<(String, PathBuf)>,
}

impl Environment {
    pub fn folder(&self) -> Option<PathBuf> {
        Some(places::state()?.join("environments").join(Path::new(&self.name).file_name()?))
    }
}

pub(super) fn folder() -> Option<PathBuf> {
    Some(places::state()?.join(FOLDER))
}

fn file_for(skill: &Path) -> Option<PathBuf> {
    places::state_file(FOLDER, skill)
}

impl Record {
    pub fn new(path: PathBuf, lock: PathBuf, key: String) -> Self {
        Self { version: FORMAT_VERSION, path, lock, key, current: None, pending: None }
    }

    pub fn read(skill: &Path) -> Result<Option<Self>, Problem> {
        let Some(file) = file_for(skill) else { return Ok(None) };
        let damaged = |why: &dyn std::fmt::Display| {
            let message = format!("cannot read where {} was installed from: {why}", skill.display());
            Problem::new("store.state", message, "remove this file, and run `skillbridge install`").at(&*file)
        };
        let bytes = files::read_state_or_config(&file, MAX_BYTES).map_err(|error| damaged(&error))?;
        match bytes
            .map(|bytes| serde_json::from_slice::<Self>(&bytes))
            .transpose()
            .map_err(|error| damaged(&error))?
        {
            Some(record) if record.version != FORMAT_VERSION => Err(damaged(&"a later skillbridge wrote it")),
            record => Ok(record),
        }
    }

    /// What was last installed in this folder.
    pub fn current_at(skill: &Path) -> Result<Option<Installation>, Problem> {
        Ok(Self::read(skill)?.and_then(|record| record.current))
    }

    /// The records of skills that exist on disk and were pinned in this lock.
    pub fn all_of(lock: &Path) -> Vec<Self> {
        let files = folder().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        let read = |file: std::fs::DirEntry| {
            serde_json::from_slice::<Self>(&files::read_state_or_config(&file.path(), MAX_BYTES).ok()??).ok()
        };
        let mut all: Vec<_> =
            files.filter_map(read).filter(|record| record.lock == lock && record.path.exists()).collect();
        all.sort_by(|one, other| one.key.cmp(&other.key));
        all
    }

    /// The pending installation first, then the current one.
    pub(crate) fn installations(&self) -> impl Iterator<Item = &Installation> {
        self.pending.iter().chain(&self.current)
    }

    /// Saves the record, or deletes it if it has no installation.
    pub fn write(&self) -> io::Result<()> {
        let file = file_for(&self.path).ok_or(io::ErrorKind::NotFound)?;
        match self.installations().next() {
            Some(_) => files::replace_with_json(&file, self),
            None if file.exists() => std::fs::remove_file(file),
            None => Ok(()),
        }
    }
}
