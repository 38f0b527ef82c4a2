use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Link, Resolved, Tier};

/// What a program may do with a path and all beneath it, unless a deeper grant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    /// Nothing: hides part of a wider grant.
    None,
    /// Read and execute.
    Read,
    /// Read, execute, change, create and remove.
    Write,
}

/// Access to one file or folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grant {
    /// What the program may do there.
    pub access: Access,
    /// The folder that appears in place of the real one, if any.
    pub copy: Option<PathBuf>,
    /// Whether the run must fail if its tier cannot hold this against a wider grant.
    pub firm: bool,
}

/// Bounds on one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// Wall time, after which every process of the run is killed.
    pub timeout: Duration,
    /// Bytes kept of standard output, and of standard error.
    pub output_bytes: u64,
    /// Private writable memory of each process, and the size of the scratch folder.
    pub memory_bytes: u64,
    /// The size to which a file may grow.
    pub file_bytes: u64,
    /// Processes at one time. There may be sixteen times as many threads, and at least 1,024.
    pub processes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            output_bytes: 1 << 20,
            memory_bytes: 2 << 30,
            file_bytes: 1 << 30,
            processes: 256,
        }
    }
}

/// Everything that a run may do, as plain data.
///
/// Beside its grants a program sees the system's programs and libraries and its scratch folder.
/// Its only way to the network is [`crate::PROXY`], and it has no variable but those in `env`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// How it is confined.
    pub tier: Tier,
    /// The absolute path of the program.
    pub program: PathBuf,
    /// Its arguments, passed on literally.
    pub args: Vec<OsString>,
    /// Its whole environment.
    pub env: BTreeMap<String, OsString>,
    /// The folder in which it starts.
    pub cwd: PathBuf,
    /// Grants by canonical path. If a link has taken a path's place by the start, the run fails.
    pub grants: BTreeMap<PathBuf, Grant>,
    /// Links that lead to granted paths. A link itself grants nothing.
    pub links: Vec<Link>,
    /// Bounds on the run.
    pub limits: Limits,
    /// Whether the outcome also has [`crate::Sighting`]s. Only the `namespaces` tier sees names.
    pub is_watched: bool,
}

impl Profile {
    /// A profile that grants nothing.
    pub fn new(tier: Tier, program: impl Into<PathBuf>, cwd: impl Into<PathBuf>) -> Self {
        Self {
            tier,
            program: program.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: cwd.into(),
            grants: BTreeMap::new(),
            links: Vec::new(),
            limits: Limits::default(),
            is_watched: false,
        }
    }

    /// Sets the access to a path, under its canonical name and the name that led to it.
    pub fn grant(&mut self, path: Resolved, access: Access) {
        self.insert(path, Grant { access, copy: None, firm: true });
    }

    /// Like [`Self::grant`], but within a wider grant it is only as strong as the tier can make it:
    /// the `namespaces` tier enforces it, `landlock` stops ordinary programs, and `wasi` ignores it.
    pub fn guard(&mut self, path: Resolved, access: Access) {
        self.insert(path, Grant { access, copy: None, firm: false });
    }

    /// Shows the folder `copy`, read-only, in place of the folder at `path`. Within a wider grant
    /// it is as strong as a [`Self::guard`].
    pub fn substitute(&mut self, path: Resolved, copy: PathBuf) {
        self.insert(path, Grant { access: Access::Read, copy: Some(copy), firm: false });
    }

    fn insert(&mut self, path: Resolved, grant: Grant) {
        self.links.extend(path.links);
        self.grants.insert(path.canonical, grant);
    }

    /// The access that the deepest grant at or above a canonical path gives.
    pub fn access(&self, path: &Path) -> Access {
        let grant = path.ancestors().find_map(|above| self.grants.get(above));
        grant.map_or(Access::None, |grant| grant.access)
    }

    /// The firm grants beneath a folder that give less than `access`.
    pub(crate) fn holes<'a>(&'a self, folder: &'a Path, access: Access) -> impl Iterator<Item = &'a Path> {
        let lesser = self.grants.iter().filter(move |(_, grant)| grant.firm && grant.access < access);
        lesser.map(|(path, _)| path.as_path()).filter(move |path| path.starts_with(folder))
    }
}
