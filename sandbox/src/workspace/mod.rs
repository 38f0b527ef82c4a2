//! What holds inside the folders that a user grants: which names are protected or hidden there, and where
//! changes are recorded. This is data and pure functions. The supervisor applies it to each file operation.

pub(crate) mod git_config;
#[cfg(target_os = "linux")]
pub(crate) mod git_index;
mod names;
pub(crate) mod secrets;
mod survey;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub(crate) use self::names::depth;
pub(crate) use self::names::folded_name;
pub use self::names::{Effect, NameRule, Names, Secret, Verdict};
pub use self::survey::Survey;
#[cfg(target_os = "linux")]
pub(crate) use self::survey::{Alias, has_shape_of_repository};

/// The rules for the grants that a user named.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Workspace {
    /// The names that are protected or hidden, at any depth.
    pub names: Names,
    /// What the caller has found in folders that the program cannot see, and that bears on those it can.
    pub survey: Survey,
    /// Where the changes are recorded.
    pub journal: Option<Journal>,
}

/// Where a run's changes and the old bytes are kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    /// The folder of all journals. It must exist, and be out of the program's reach.
    pub folder: PathBuf,
    /// The run's id, which names its own folder there.
    pub id: String,
    /// What ran, for people.
    pub label: String,
    /// The caller's working directory.
    pub started_in: PathBuf,
    /// The most bytes of old files that are saved.
    pub max_bytes: u64,
    /// Whether several runs write to it. The caller then seals it, once all of them have ended.
    pub is_shared: bool,
}

/// What happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// It did not exist before.
    Created,
    /// Its content, its mode or its type is different.
    Modified,
    /// It no longer exists.
    Removed,
}

impl ChangeKind {
    /// The word that results use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Modified => "modified",
            Self::Removed => "removed",
        }
    }
}

/// One path that a run changed.
#[derive(Clone, Debug)]
pub struct Changed {
    /// The canonical path.
    pub path: PathBuf,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Whether it is a folder, or was one, and nothing else.
    pub is_folder: bool,
    /// Whether its old bytes were not saved.
    pub is_lost: bool,
}

/// All that a run, or one task of a long run, changed in the grants that a user named.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// The name under which the journal is kept.
    pub id: String,
    /// Sorted by path.
    pub paths: Vec<Changed>,
    /// Whether there were further changes, which the journal had no room for or could not be read for.
    pub is_partial: bool,
}

/// Answers what the supervisor cannot find out from inside the sandbox. The program waits meanwhile.
pub trait Advisor {
    /// For each file, the SHA-256 in hexadecimal of its copy in git's `HEAD`, if the program can read that copy.
    fn committed(&self, files: &[PathBuf]) -> Vec<Option<String>>;

    /// Whether a folder is protected as a whole, given that it holds a name with [`Effect::Ask`].
    fn is_protected(&self, folder: &std::path::Path) -> bool;

    /// The user's own git settings that the program needs in this repository, as keys and values.
    fn git_settings(&self, repository: &std::path::Path) -> Vec<(String, String)>;
    /// Whether a protected file may be changed after all, or a protected folder be made for such a file.
    fn is_unprotected(&self, path: &std::path::Path, is_new_folder: bool) -> bool;
    /// Whether a direct connection to a loopback address goes to [`crate::Io::proxy`], where the run has no server.
    fn is_reachable(&self, address: std::net::SocketAddr) -> bool;
    /// What a process reads in place of a file of a copy, given that its `command` seems to name the file. A
    /// process can get the file's own bytes all the same, so this protects nothing.
    fn stand_in(&self, file: &std::path::Path, command: &[String]) -> Option<String>;
}
