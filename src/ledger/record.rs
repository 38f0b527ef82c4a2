//! The state folder's record of one installed skill.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::base::{files, places};
use crate::skill::Trust;

const FOLDER: &str = "installed";
const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    version: u32,
    /// The skill's folder, in its store's canonical path.
    pub(crate) path: PathBuf,
    /// The lock that holds it, and its key there.
    pub(crate) lock: PathBuf,
    pub(crate) key: String,
    pub(crate) current: Option<Installation>,
    /// What is about to take its place. Whichever bytes lie there meanwhile are accounted for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pending: Option<Installation>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Installation {
    pub(crate) digest: Digest,
    pub(crate) source: String,
    /// The ref and the path in the source, which an update follows.
    pub(crate) track: Track,
    pub(crate) is_foreign: bool,
    pub(crate) trust: Option<Trust>,
    pub(crate) installed_at: String,
    pub(crate) environment: Option<Environment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Track {
    #[serde(rename = "ref")]
    pub(crate) reference: Option<String>,
    pub(crate) path: String,
}

/// A skill's dependencies. Paths are relative to their folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Environment {
    pub(crate) name: String,
    /// Each variable is a list of folders, which gets this one at its start.
    pub(crate) paths: Vec<(String, PathBuf)>,
    /// A script finds each under this name, at the top of its skill.
    pub(crate) links: Vec<(String, PathBuf)>,
}

impl Environment {
    pub(crate) fn folder(&self) -> Option<PathBuf> {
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
    pub(crate) fn new(path: PathBuf, lock: PathBuf, key: String) -> Self {
        Self { version: FORMAT_VERSION, path, lock, key, current: None, pending: None }
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
    pub(crate) fn read(skill: &Path) -> Result<Option<Self>, Problem> {
        let Some(file) = file_for(skill) else { return Ok(None) };
        let damaged = |why: &dyn std::fmt::Display| {
            let message = format!("cannot read where {} was installed from: {why}", skill.display());
            Problem::new("store.state", message, "remove this file, and run `skillbridge install`").at(&*file)
        };
        let bytes = files::read_if_there(&file, MAX_BYTES).map_err(|error| damaged(&error))?;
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
    pub(crate) fn current_at(skill: &Path) -> Result<Option<Installation>, Problem> {
        Ok(Self::read(skill)?.and_then(|record| record.current))
    }

    /// Those of the skills that are on disk, and were pinned in this lock.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
    pub(crate) fn all_of(lock: &Path) -> Vec<Self> {
        let files = folder().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        let read = |file: std::fs::DirEntry| {
            serde_json::from_slice::<Self>(&files::read(&file.path(), MAX_BYTES).ok()?).ok()
        };
        let mut all: Vec<_> =
            files.filter_map(read).filter(|record| record.lock == lock && record.path.exists()).collect();
        all.sort_by(|one, other| one.key.cmp(&other.key));
        all
    }

    /// The newer first.
    pub(crate) fn installations(&self) -> impl Iterator<Item = &Installation> {
        self.pending.iter().chain(&self.current)
    }

    /// One that tells of no installation is removed.
    pub(crate) fn write(&self) -> io::Result<()> {
        let file = file_for(&self.path).ok_or(io::ErrorKind::NotFound)?;
        match self.installations().next() {
            Some(_) => files::replace_with_json(&file, self),
            None if file.exists() => std::fs::remove_file(file),
            None => Ok(()),
        }
    }
}

/// A record is found by its path, which a move changes. A mark is found by the folder's inode and time of birth.
pub(crate) mod stranger {
    use std::path::{Path, PathBuf};

    use crate::base::digest::Digest;

    fn mark_of(folder: &Path) -> Option<PathBuf> {
        let identity = crate::base::files::identity(folder)?;
        Some(super::folder()?.join(Digest::of(format!("v1 {identity}")).hex(32) + ".stranger"))
    }

    pub(in crate::ledger) fn is_marked(folder: &Path) -> bool {
        mark_of(folder).is_some_and(|mark| mark.exists())
    }

    pub(crate) fn mark(folder: &Path) -> std::io::Result<()> {
        super::folder().map_or(Ok(()), std::fs::create_dir_all)?;
        mark_of(folder).map_or(Ok(()), |mark| std::fs::write(mark, ""))
    }

    pub(crate) fn forget(folder: &Path) {
        let _ = mark_of(folder).map(std::fs::remove_file);
    }
}
