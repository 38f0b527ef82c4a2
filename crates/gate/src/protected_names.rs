//! Finds the files in a writable grant that programs outside the sandbox obey or that hold secrets,
//! and tells afterwards whether they changed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillbridge_base::files::slashed;
use skillbridge_base::glob::Globs;
use skillbridge_base::words::fold;
use skillbridge_skill::{is_sensitive, is_template};

/// What programs outside the sandbox obey or run, in any folder. In lower case.
const PROTECTED: &[&str] = &[
    // Our own.
    ".skillbridge", ".skillrc", "skillbridge.lock",
    // Agents' settings, hooks, servers and standing instructions.
    ".agents", ".claude", ".claude.json", ".codex", ".cursor", ".cursorrules", ".gemini", ".opencode",
    "opencode.json", "opencode.jsonc", ".mcp.json", ".vscode", "agents.md", "claude.md", "claude.local.md",
    "gemini.md", // The usual values of Git's `core.hooksPath`.
    ".githooks", ".husky",
];
/// In a repository's own folder. `commondir` makes Git take the others from elsewhere.
const PROTECTED_IN_GIT: &[&str] = &["hooks", "config", "config.worktree", "commondir"];
/// A folder that holds one of these files is a tool's cache or a virtual environment, and is not searched.
pub const MARKS_OF_BULK: &[&str] = &["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"];
/// The most entries that are searched beneath one grant, or within one protected folder.
pub const MAX_SEARCHED_ENTRIES: usize = 100_000;

/// A change to something that decides what runs outside the sandbox, such as a Git hook.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The protected file or folder.
    pub path: String,
    /// `created`, `modified` or `removed`.
    pub change: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NameKind {
    Protected,
    Sensitive,
}

/// Where to look, and what else to protect there.
#[derive(Debug, Default)]
pub(crate) struct Scope {
    pub(crate) writable: Vec<PathBuf>,
    /// Canonical paths that count where they lie within a writable grant: skills, policy files, interpreters.
    pub(crate) also: Vec<PathBuf>,
    /// What the guarded names above a task's folder lead to.
    pub(crate) from_above: Vec<(PathBuf, NameKind)>,
    /// Folders in which any Cedar file is policy.
    pub(crate) policy_folders: Vec<PathBuf>,
    /// Where policy anchors skills. Whatever lies there has their grants.
    pub(crate) anchors: Vec<Globs>,
    /// Paths that a grant names, or that policy has already limited.
    pub(crate) decided: Vec<PathBuf>,
    /// Whether the tier stops changes to existing protected names, so that their contents need not be compared.
    pub(crate) is_enforced: bool,
}

pub(crate) struct ProtectedNames {
    scope: Scope,
    hasher: RandomState,
    found: BTreeMap<PathBuf, (NameKind, u64)>,
    /// The marker files of the caches and environments that were not searched.
    skipped: BTreeSet<PathBuf>,
    pub(crate) is_complete: bool,
}

impl ProtectedNames {
    pub(crate) fn find(scope: Scope) -> Self {
        let mut protected_names = Self {
            scope,
            hasher: RandomState::new(),
            found: BTreeMap::new(),
            skipped: BTreeSet::new(),
            is_complete: true,
        };
        protected_names.found = protected_names.search(None);
        protected_names
    }

    /// Each folder comes before what lies in it.
    pub(crate) fn found(&self) -> impl Iterator<Item = (&Path, NameKind)> {
        self.found.iter().map(|(path, (kind, _))| (path.as_path(), *kind))
    }

    /// Making a file with a sensitive name is no change: it gives the script nothing.
    pub(crate) fn changes(&mut self) -> Vec<Change> {
        let skipped_before = std::mem::take(&mut self.skipped);
        let now = self.search(Some(&skipped_before));
        let change = |path: &PathBuf, change| Change { path: path.to_string_lossy().into(), change };
        let old = self.found.iter().filter_map(|(path, (_, signature))| match self.signature(path) {
            None => Some(change(path, "removed")),
            Some(current) => (current != *signature).then(|| change(path, "modified")),
        });
        let new = now
            .iter()
            .filter(|(path, (kind, _))| *kind == NameKind::Protected && !self.found.contains_key(*path));
        // A new mark would hide what lies beside it from the next run's search.
        let hides = |mark: &&PathBuf| {
            mark.parent().is_some_and(|folder| self.found.keys().any(|path| path.starts_with(folder)))
        };
        let marks = self.skipped.difference(&skipped_before).filter(hides);
        old.chain(new.map(|(path, _)| path).chain(marks).map(|path| change(path, "created"))).collect()
    }

    /// Whether the same things would be guarded now. One that was replaced has lost its guard.
    pub(crate) fn still_holds(&mut self) -> bool {
        self.search(None) == self.found
    }

    /// A second search skips only the folders that the first one skipped.
    fn search(&mut self, skipped_before: Option<&BTreeSet<PathBuf>>) -> BTreeMap<PathBuf, (NameKind, u64)> {
        let scope = &self.scope;
        let is_within =
            |path: &&PathBuf| scope.writable.iter().any(|grant| path.starts_with(grant) && *path != grant);
        let mut found: BTreeMap<_, _> =
            scope.also.iter().filter(is_within).map(|path| (path.clone(), NameKind::Protected)).collect();
        found.extend(scope.from_above.iter().filter(|(path, _)| is_within(&path)).cloned());
        for grant in &scope.writable {
            let mut walk = Walk {
                scope,
                found: &mut found,
                skipped: &mut self.skipped,
                skipped_before,
                pending: VecDeque::new(),
            };
            self.is_complete &= walk.grant(grant);
        }
        // A link that is a protected name, or lies beneath one, stands for its target too.
        let targets: Vec<_> =
            found.iter().filter_map(|(path, kind)| Some((path.canonicalize().ok()?, *kind))).collect();
        found.extend(targets.into_iter().filter(|(target, _)| is_within(&target)));
        let is_covered = |path: &Path, kind| {
            kind == NameKind::Protected
                && path.ancestors().skip(1).any(|above| {
                    found.get(above) == Some(&NameKind::Protected)
                        && !scope.decided.iter().any(|decided| decided == above)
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
            if metadata.is_dir() && seen < MAX_SEARCHED_ENTRIES {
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

struct Walk<'a> {
    scope: &'a Scope,
    found: &'a mut BTreeMap<PathBuf, NameKind>,
    skipped: &'a mut BTreeSet<PathBuf>,
    skipped_before: Option<&'a BTreeSet<PathBuf>>,
    pending: VecDeque<(PathBuf, Within)>,
}

/// What a folder is part of.
#[derive(Clone, Copy, Default)]
struct Within {
    git: bool,
    protected: bool,
    sensitive: bool,
}

impl Walk<'_> {
    /// Level by level, so that the limit costs only the deepest folders. Returns whether it saw all.
    fn grant(&mut self, grant: &Path) -> bool {
        self.pending
            .push_back((grant.to_owned(), Within { git: grant.ends_with(".git"), ..Within::default() }));
        self.rest(grant)
    }

    fn rest(&mut self, grant: &Path) -> bool {
        let (mut seen, mut is_complete) = (0, true);
        while let Some((folder, within)) = self.pending.pop_front() {
            // The top's own repository matters most, so it is looked at even past the limit.
            if seen > MAX_SEARCHED_ENTRIES && !folder.starts_with(grant.join(".git")) {
                is_complete = false;
                continue;
            }
            let entries = entries(&folder);
            // A folder that hides its names may hide anything.
            is_complete &= !entries.is_empty() || !folder.is_dir() || fs::read_dir(&folder).is_ok();
            seen += entries.len();
            self.folder(&folder, &entries, within, folder == grant);
        }
        is_complete
    }

    fn folder(&mut self, folder: &Path, entries: &[fs::DirEntry], mut within: Within, is_top: bool) {
        let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
        // Git takes any folder of this shape for a repository, whatever its name.
        let is_repository = folder.ends_with(".git")
            || (has("HEAD") && (within.git || has("commondir") || (has("objects") && has("refs"))));
        if let Some(mark) = MARKS_OF_BULK
            .iter()
            .find(|mark| has(mark))
            .filter(|_| !is_top && !within.git && !is_repository && !has(".git"))
        {
            self.skipped.insert(folder.join(mark));
            if self.skipped_before.is_none_or(|before| before.contains(&folder.join(mark))) {
                return;
            }
        }
        let is_anchored = || self.scope.anchors.iter().any(|anchor| anchor.matches(&slashed(folder)));
        if !is_top
            && entries.iter().any(|entry| entry.file_name().eq_ignore_ascii_case("SKILL.md"))
            && is_anchored()
        {
            self.found.insert(folder.into(), NameKind::Protected);
            within.protected = true;
        }

        for entry in entries {
            let (path, name) = (entry.path(), fold(&entry.file_name().to_string_lossy()));
            let is = |kind: fn(&fs::FileType) -> bool| entry.file_type().is_ok_and(|found| kind(&found));
            let is_protected = match name.as_str() {
                _ if within.protected && is(fs::FileType::is_symlink) => true,
                name if is_repository && PROTECTED_IN_GIT.contains(&name) => true,
                _ if within.git => false,
                // As a file or a link, it says where the repository is.
                ".git" => !is(fs::FileType::is_dir),
                name => {
                    PROTECTED.contains(&name)
                        || (name.ends_with(".cedar")
                            && self.scope.policy_folders.iter().any(|own| own == folder))
                }
            };
            // `.env` is also a common name for a virtual environment.
            let is_harmless =
                || within.git || within.sensitive || is_template(&name) || path.join("pyvenv.cfg").exists();
            let sensitive = !is_protected && is_sensitive(&name) && !is_harmless();
            if is_protected || sensitive {
                self.found
                    .insert(path.clone(), if sensitive { NameKind::Sensitive } else { NameKind::Protected });
            }
            let is_bulk = if is_repository && (within.git || matches!(name.as_str(), "objects" | "refs")) {
                !matches!(name.as_str(), "hooks" | "modules" | "worktrees")
            } else {
                name == "node_modules"
            };
            if is(fs::FileType::is_dir) && !is_bulk {
                let git = within.git || name == ".git";
                self.pending.push_back((
                    path,
                    Within {
                        git,
                        protected: within.protected || is_protected,
                        sensitive: within.sensitive || sensitive,
                    },
                ));
            }
        }
    }
}

/// Whether a path, which need not exist, has a protected name below `top`, or lies in a repository's own folder there.
pub fn is_protected_beneath(top: &Path, path: &Path) -> bool {
    path.ancestors().take_while(|part| *part != top).any(|part| {
        let name = fold(&part.file_name().unwrap_or_default().to_string_lossy());
        name == ".git"
            || PROTECTED.contains(&name.as_str())
            || ["HEAD", "objects", "refs"].iter().all(|mark| part.join(mark).exists())
    })
}

impl Scope {
    /// Notes what is guarded in each folder above `folder`, up to `top`. A link among that may lead down into it.
    pub(crate) fn search_above(&mut self, top: &Path, folder: &Path) {
        let (mut found, mut skipped) = Default::default();
        let mut walk = Walk {
            scope: self,
            found: &mut found,
            skipped: &mut skipped,
            skipped_before: None,
            pending: VecDeque::new(),
        };
        for above in folder.ancestors().skip(1).take_while(|above| above.starts_with(top)) {
            walk.folder(above, &entries(above), Within::default(), true);
        }
        walk.pending.retain(|(_, within)| within.git || within.protected);
        walk.rest(top);
        self.from_above =
            found.into_iter().filter_map(|(path, kind)| Some((path.canonicalize().ok()?, kind))).collect();
    }

    /// Whether a folder would be protected or hidden if all of `top` were writable. The top of a grant is
    /// never protected, so a caller must not be able to pick such a folder as the grant for a task.
    pub(crate) fn would_guard(&self, top: &Path, folder: &Path) -> bool {
        let is_known = |part: &Path| {
            self.also
                .iter()
                .chain(&self.policy_folders)
                .chain(self.from_above.iter().map(|(path, _)| path))
                .any(|own| own == part)
                || is_sensitive(&fold(&part.file_name().unwrap_or_default().to_string_lossy()))
                || (self.anchors.iter().any(|anchor| anchor.matches(&slashed(part)))
                    && part.join("SKILL.md").exists())
        };
        is_protected_beneath(top, folder) || folder.ancestors().take_while(|part| *part != top).any(is_known)
    }
}

fn entries(folder: &Path) -> Vec<fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten().collect()
}

/// Which file it is, and when it last changed in any way.
#[cfg(unix)]
pub fn identity(metadata: &fs::Metadata) -> (u64, i64, i64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
pub fn identity(metadata: &fs::Metadata) -> (u64, Option<std::time::SystemTime>) {
    (0, metadata.modified().ok())
}
