use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Link, Resolved};

/// A way of confining a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tier {
    /// User, mount, PID, network, IPC and UTS namespaces over a minimal root, with Landlock,
    /// seccomp, resource limits and no capabilities.
    Namespaces,
}

impl Tier {
    /// The name that policies and results use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
        }
    }
}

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
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(30), output_bytes: 1 << 20, memory_bytes: 2 << 30 }
    }
}

/// Everything that a run may do, as plain data.
///
/// Beside its grants a program sees the system's programs and libraries and its scratch folder.
/// It has no network, and no variable but those in `env`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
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
}

impl Profile {
    /// A profile that grants nothing.
    pub fn new(program: impl Into<PathBuf>, cwd: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: cwd.into(),
            grants: BTreeMap::new(),
            links: Vec::new(),
            limits: Limits::default(),
        }
    }

    /// Sets the access to a path, under its canonical name and the name that led to it.
    pub fn grant(&mut self, path: Resolved, access: Access) {
        self.links.extend(path.links);
        self.grants.insert(path.canonical, Grant { access, copy: None });
    }

    /// Shows the folder `copy`, read-only, in place of the folder at `path`.
    pub fn substitute(&mut self, path: Resolved, copy: PathBuf) {
        self.links.extend(path.links);
        self.grants.insert(path.canonical, Grant { access: Access::Read, copy: Some(copy) });
    }

    /// The access that the deepest grant at or above a canonical path gives.
    pub fn access(&self, path: &std::path::Path) -> Access {
        let grant = path.ancestors().find_map(|above| self.grants.get(above));
        grant.map_or(Access::None, |grant| grant.access)
    }
}
