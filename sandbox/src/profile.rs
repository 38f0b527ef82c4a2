use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Link, Resolved, Tier, Workspace};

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

/// Why a path has the access that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// A user named it, for this access. The [`Workspace`] rules hold beneath it, but not against the path itself.
    Named(Access),
    /// The caller provides it, as it does an interpreter or a home. No name means anything there.
    Provided,
    /// It takes part of a wider grant away.
    Restricted,
}

/// Access to one file or folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grant {
    /// What the program may do there.
    pub access: Access,
    /// The folder that appears in place of the real one, if any.
    pub copy: Option<PathBuf>,
    /// Why it is there.
    pub purpose: Purpose,
}

/// Folders that are the program's alone, and that the caller keeps between runs. All paths are canonical.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrivateFolders {
    /// Its home.
    pub home: PathBuf,
    /// The folders that appear as [`crate::TEMPORARY`].
    pub temporary: [PathBuf; 2],
    /// A copy given to [`Profile::substitute`] in which the program may write.
    pub copy: Option<PathBuf>,
    /// The files of that copy that cannot be changed, moved or removed, relative to it.
    pub fixed: BTreeSet<PathBuf>,
}

impl PrivateFolders {
    /// Each of the folders.
    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.home].into_iter().chain(&self.temporary).chain(&self.copy)
    }
}

/// Bounds on one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// Wall time, after which every process of the run is killed.
    pub timeout: Duration,
    /// Bytes kept of standard output, and of standard error.
    pub output_bytes: u64,
    /// The memory of all processes together, with shared memory and files that are kept in memory.
    pub memory_bytes: u64,
    /// The size to which a file may grow.
    pub file_bytes: u64,
    /// The bytes that the run may add to all files together.
    pub disk_bytes: u64,
    /// Processes at one time. There may be sixteen times as many threads, and at least 1,024.
    pub processes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            output_bytes: 1 << 20,
            memory_bytes: 8 << 30,
            file_bytes: 1 << 30,
            disk_bytes: 10 << 30,
            processes: 256,
        }
    }
}

/// Everything that a run may do, as plain data.
///
/// Beside its grants a program sees the system's programs, libraries and public settings, and has a scratch
/// folder, a `/tmp` and a `/var/tmp` of its own.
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
    /// Without these, what the program writes outside its grants is gone when it ends.
    pub private: Option<PrivateFolders>,
    /// Real files that a copy stands in for. Without mounts, one may be started while it equals its copy.
    pub startable: BTreeSet<PathBuf>,
    /// The ports of the host's loopback on which others can reach the program. With any, the run lasts until
    /// its last process has ended.
    pub listen: Vec<u16>,
    /// What holds within the grants that a user named.
    pub workspace: Workspace,
    /// Bounds on the run.
    pub limits: Limits,
    /// Whether the outcome also has [`crate::Sighting`]s. Only the `namespaces` tier sees names.
    pub is_watched: bool,
    /// Set for a run whose user can be asked for more while it lasts. A process that is refused something gets
    /// this text in its error output, and the [`crate::Advisor`] is asked all of its questions.
    pub refusal_note: Option<String>,
    /// Set if a program with fewer rights can write this one's workspace. No file there can then be started or
    /// loaded, and no link there leads out. A Python that reads this file vouches that it imports nothing from there.
    pub distrusts_workspace: Option<PathBuf>,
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
            private: None,
            startable: BTreeSet::new(),
            listen: Vec::new(),
            workspace: Workspace::default(),
            limits: Limits::default(),
            is_watched: false,
            refusal_note: None,
            distrusts_workspace: None,
        }
    }

    /// Gives access to a path that the caller provides, under its canonical name and the name that led to it.
    pub fn provide(&mut self, path: Resolved, access: Access) {
        self.insert(path, Grant { access, copy: None, purpose: Purpose::Provided });
    }

    /// Gives access to a path that a user named. `named` is what they asked for, which a wider grant may exceed.
    pub fn grant(&mut self, path: Resolved, access: Access, named: Access) {
        let named = self.named_as(&path.canonical).map_or(named, |before| before.max(named));
        self.insert(path, Grant { access, copy: None, purpose: Purpose::Named(named) });
    }

    /// Lowers the access to a path within a wider grant.
    pub fn restrict(&mut self, path: Resolved, access: Access) {
        let purpose = self.named_as(&path.canonical).map_or(Purpose::Restricted, Purpose::Named);
        self.insert(path, Grant { access, copy: None, purpose });
    }

    /// Shows the folder `copy`, read-only, in place of the folder at `path`.
    pub fn substitute(&mut self, path: Resolved, copy: PathBuf) {
        self.insert(path, Grant { access: Access::Read, copy: Some(copy), purpose: Purpose::Provided });
    }

    /// Gives the program folders that last.
    pub fn keep(&mut self, private: PrivateFolders) {
        for folder in private.all() {
            self.provide(Resolved::direct(folder.clone()), Access::Write);
        }
        self.private = Some(private);
    }

    /// Where the user can find a path of [`crate::Outcome::left`], unless it was discarded.
    pub fn kept_at(&self, path: &Path) -> Option<PathBuf> {
        let private = self.private.as_ref()?;
        let own = private.all().map(|folder| (folder.as_path(), folder));
        let copies = self.grants.iter().filter_map(|(at, grant)| Some((at.as_path(), grant.copy.as_ref()?)));
        let temporary = crate::TEMPORARY.map(Path::new).into_iter().zip(&private.temporary);
        let is_scratch = |rest: &Path| rest.iter().next().is_some_and(crate::run_dir::is_runs_folder);
        own.chain(copies).chain(temporary).find_map(|(at, folder)| {
            Some(folder.join(path.strip_prefix(at).ok().filter(|rest| !is_scratch(rest))?))
        })
    }

    /// The access for which a user named this very path.
    pub fn named_as(&self, path: &Path) -> Option<Access> {
        if let Purpose::Named(access) = self.grants.get(path)?.purpose { Some(access) } else { None }
    }

    /// The nearest grant at or above a canonical path that a user named for this access. Names count from there.
    pub fn named_above(&self, path: &Path, access: Access) -> Option<&Path> {
        let above = path.ancestors().filter_map(|above| self.grants.get_key_value(above));
        let mut above = above.take_while(|(_, grant)| grant.purpose != Purpose::Provided);
        let is_named = |grant: &Grant| matches!(grant.purpose, Purpose::Named(named) if named >= access);
        above.find(|(_, grant)| is_named(grant)).map(|(path, _)| path.as_path())
    }

    /// Whether a user has named any path.
    pub fn has_named_grants(&self) -> bool {
        self.grants.values().any(|grant| matches!(grant.purpose, Purpose::Named(_)))
    }

    /// The outermost paths that a user named for writing.
    pub fn workspaces(&self) -> impl Iterator<Item = &Path> {
        let is_outermost =
            |path: &&Path| path.parent().and_then(|above| self.named_above(above, Access::Write)).is_none();
        let writable = self.grants.keys().filter(|path| self.named_as(path) == Some(Access::Write));
        writable.map(PathBuf::as_path).filter(is_outermost)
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

    #[cfg(target_os = "linux")]
    pub(crate) fn has_namespaces(&self) -> bool {
        self.tier == Tier::Namespaces
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn is_attended(&self) -> bool {
        self.refusal_note.is_some()
    }

    /// Where the supervisor finds what stands in for a path, if a copy does.
    #[cfg(target_os = "linux")]
    pub(crate) fn in_copy(&self, path: &Path) -> Option<PathBuf> {
        let (at, grant) = path.ancestors().find_map(|above| self.grants.get_key_value(above))?;
        let in_copy = grant.copy.as_ref()?.join(path.strip_prefix(at).ok()?);
        Some(if self.has_namespaces() { path.into() } else { in_copy })
    }

    /// The paths to which the program has no access at all.
    #[cfg(target_os = "linux")]
    pub(crate) fn holes(&self) -> impl Iterator<Item = &Path> {
        self.grants.iter().filter(|(_, grant)| grant.access == Access::None).map(|(path, _)| path.as_path())
    }
}
