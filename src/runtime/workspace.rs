//! Finds what in a writable grant could lead out of the sandbox, and tells whether it changed.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::path::{Path, PathBuf};

use super::Change;
use crate::base::words::fold;
use crate::skill::{is_sensitive, is_template};

/// What programs outside the sandbox obey or run, in any folder. In lower case.
const PROTECTED: &[&str] = &[
    // Our own.
    ".skillbridge",
    ".skillrc",
    "skillbridge.lock",
    // Agents' settings, hooks, servers and standing instructions.
    ".agents",
    ".claude",
    ".claude.json",
    ".codex",
    ".cursor",
    ".cursorrules",
    ".gemini",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".mcp.json",
    ".vscode",
    "agents.md",
    "claude.md",
    "claude.local.md",
    "gemini.md",
    // The usual values of Git's `core.hooksPath`.
    ".githooks",
    ".husky",
];
/// In a repository's own folder. `commondir` makes Git take the others from elsewhere.
const PROTECTED_IN_GIT: &[&str] = &["hooks", "config", "config.worktree", "commondir"];
/// A folder that holds one of these is a tool's cache or a virtual environment.
const MARKS_OF_BULK: &[&str] = &["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"];
/// Entries looked at beneath the top of one grant, and within one protected folder.
pub(super) const MAX_ENTRIES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Protected,
    Sensitive,
}

/// Where to look, and what else to protect there.
#[derive(Debug, Default)]
pub(super) struct Scope {
    pub(super) writable: Vec<PathBuf>,
    /// Canonical paths that count where they lie within a writable grant: skills, policy files, interpreters.
    pub(super) also: Vec<PathBuf>,
    /// Folders in which any Cedar file is policy.
    pub(super) policy_folders: Vec<PathBuf>,
    /// Paths that a grant names, or that policy has already limited.
    pub(super) decided: Vec<PathBuf>,
    /// Whether the tier keeps what exists from changing, so that its contents need no look.
    pub(super) is_enforced: bool,
}

pub(super) struct Survey {
    scope: Scope,
    hasher: RandomState,
    found: BTreeMap<PathBuf, (Kind, u64)>,
    pub(super) is_complete: bool,
}

impl Survey {
    pub(super) fn take(scope: Scope) -> Self {
        let mut survey =
            Self { scope, hasher: RandomState::new(), found: BTreeMap::new(), is_complete: true };
        survey.found = survey.look();
        survey
    }

    /// Each folder comes before what lies in it.
    pub(super) fn found(&self) -> impl Iterator<Item = (&Path, Kind)> {
        self.found.iter().map(|(path, (kind, _))| (path.as_path(), *kind))
    }

    /// Making a file with a sensitive name is no change: it gives the script nothing.
    pub(super) fn changes(&mut self) -> Vec<Change> {
        let now = self.look();
        let change = |path: &PathBuf, change| Change { path: path.to_string_lossy().into(), change };
        let old = self.found.iter().filter_map(|(path, (_, signature))| match self.signature(path) {
            None => Some(change(path, "removed")),
            Some(current) => (current != *signature).then(|| change(path, "modified")),
        });
        let new = now
            .iter()
            .filter(|(path, (kind, _))| *kind == Kind::Protected && !self.found.contains_key(*path));
        old.chain(new.map(|(path, _)| change(path, "created"))).collect()
    }

    fn look(&mut self) -> BTreeMap<PathBuf, (Kind, u64)> {
        let scope = &self.scope;
        let is_within =
            |path: &&PathBuf| scope.writable.iter().any(|grant| path.starts_with(grant) && *path != grant);
        let mut found: BTreeMap<_, _> =
            scope.also.iter().filter(is_within).map(|path| (path.clone(), Kind::Protected)).collect();
        for grant in &scope.writable {
            self.is_complete &= walk(grant, scope, &mut found);
        }
        // A protected name that is a link stands for its target too.
        let targets: Vec<_> =
            found.iter().filter_map(|(path, kind)| Some((path.canonicalize().ok()?, *kind))).collect();
        found.extend(targets.into_iter().filter(|(target, _)| is_within(&target)));
        let is_covered = |path: &Path, kind| {
            kind == Kind::Protected
                && path.ancestors().skip(1).any(|above| {
                    found.contains_key(above) && !scope.decided.iter().any(|decided| decided == above)
                })
        };
        let outermost =
            found.iter().filter(|(path, kind)| !scope.decided.contains(path) && !is_covered(path, **kind));
        outermost.filter_map(|(path, kind)| Some((path.clone(), (*kind, self.signature(path)?)))).collect()
    }

    /// Changes with any change to the path or beneath it. A program cannot set the time of a change.
    fn signature(&self, top: &Path) -> Option<u64> {
        let mut hasher = self.hasher.build_hasher();
        let metadata = top.symlink_metadata().ok()?;
        if self.scope.is_enforced {
            return Some(identity(&metadata).0);
        }
        let (mut pending, mut seen) = (VecDeque::from([(top.to_owned(), metadata)]), 0);
        while let Some((path, metadata)) = pending.pop_front() {
            (&path, identity(&metadata), metadata.len()).hash(&mut hasher);
            if metadata.is_dir() && seen < MAX_ENTRIES {
                let mut entries: Vec<_> = entries(&path)
                    .into_iter()
                    .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
                    .collect();
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                seen += entries.len();
                pending.extend(entries.into_iter().filter(|(path, _)| !self.scope.decided.contains(path)));
            }
        }
        Some(hasher.finish())
    }
}

/// Level by level, so that the limit costs only the deepest folders. Returns whether it saw all.
fn walk(grant: &Path, scope: &Scope, found: &mut BTreeMap<PathBuf, Kind>) -> bool {
    let mut pending = VecDeque::from([(grant.to_owned(), grant.ends_with(".git"))]);
    let (mut seen, mut is_complete) = (0, true);
    while let Some((folder, in_git)) = pending.pop_front() {
        // The top's own repository matters most, so it is looked at even past the limit.
        if seen > MAX_ENTRIES && folder != grant.join(".git") {
            is_complete = false;
            continue;
        }
        let entries = entries(&folder);
        // A folder that hides its names may hide anything.
        is_complete &= !entries.is_empty() || !folder.is_dir() || fs::read_dir(&folder).is_ok();
        seen += entries.len();
        let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
        let is_repository = in_git && (has("HEAD") || folder.ends_with(".git"));
        if folder != grant && !in_git && MARKS_OF_BULK.iter().any(|mark| has(mark)) {
            continue;
        }
        for entry in &entries {
            let (path, name) = (entry.path(), fold(&entry.file_name().to_string_lossy()));
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let is_protected = match name.as_str() {
                name if in_git => is_repository && PROTECTED_IN_GIT.contains(&name),
                // As a file or a link, it says where the repository is.
                ".git" => !is_folder,
                name => {
                    PROTECTED.contains(&name)
                        || (name.ends_with(".cedar") && scope.policy_folders.contains(&folder))
                }
            };
            // `.env` is also a common name for a virtual environment.
            let is_harmless = || is_template(&name) || path.join("pyvenv.cfg").exists();
            if is_protected {
                found.insert(path.clone(), Kind::Protected);
            } else if !in_git && is_sensitive(&name) && !is_harmless() {
                found.insert(path, Kind::Sensitive);
                continue;
            }
            let is_worth_entering = if is_repository {
                matches!(name.as_str(), "modules" | "worktrees")
            } else {
                name != "node_modules"
            };
            if is_folder && is_worth_entering {
                pending.push_back((path, in_git || name == ".git"));
            }
        }
    }
    is_complete
}

fn entries(folder: &Path) -> Vec<fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten().collect()
}

/// Which file it is, and when it last changed in any way.
#[cfg(unix)]
fn identity(metadata: &fs::Metadata) -> (u64, i64, i64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn identity(metadata: &fs::Metadata) -> (u64, Option<std::time::SystemTime>) {
    (0, metadata.modified().ok())
}
