//! The rules inside a repository's own folder, which let git work and leave nothing there that it would run.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;

use super::guard::{Arrival, Facts, Guard, Use};
use crate::journal::{Held, open_folder};
use crate::workspace::git_index::{self, Index};
use crate::workspace::{depth, folded_name, git_config, has_shape_of_repository};
use crate::{Access, GIT_SETTINGS, Guarded};

pub(super) const MAX_LOG_BYTES: u64 = 256 << 20;
const GIT_EXCLUDES: &str = ".sandbox-gitignore";
/// How many files one question to the caller is about.
const BATCH: usize = 100;

/// What a path in a repository is to git.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    /// The repository's folder, or the `.git` file or link that says where it is.
    Top,
    /// It names a program or another place that git would obey, or it is not known to be harmless.
    Fixed,
    /// One of the hooks that `git init` copies, and git never runs.
    Sample,
    /// Without it the folder would be no repository, and nothing in it would be guarded.
    Skeleton,
    Object,
    /// An index of objects. Git believes what it says over the objects themselves, so a new one could replace them.
    Pack,
    /// The options of `git am`, which can name any path. It may be made, and stays empty.
    Options,
    /// These three are replaced only by renaming, and only with content that has been checked.
    Settings,
    Index,
    /// The steps of a rebase or a cherry-pick.
    Steps,
    /// The next content of one of those. It may be that of a git outside the sandbox, which nobody would check.
    Lock,
    /// It may quote a URL with a password.
    Log,
    Free,
}

/// How an entry comes to a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Made,
    Moved,
    /// It is a new file with checked content.
    Vetted,
}

pub(super) struct Within {
    pub(super) repository: PathBuf,
    pub(super) part: Part,
    /// Whether its name is that of a branch or a tag.
    pub(super) is_reference: bool,
    /// Whether it is the settings or a copy of them.
    pub(super) is_settings: bool,
    /// Whether the run made the repository.
    is_own: bool,
}

#[derive(Default)]
pub(super) struct Memory {
    /// The repositories that the run has made.
    pub(super) made: BTreeSet<PathBuf>,
    /// For each repository, the entries of its index that git has been told to skip.
    masked: HashMap<PathBuf, BTreeSet<Vec<u8>>>,
    has_settings: bool,
}

/// The folders at a repository's top that hold only data.
const FREE_FOLDERS: &[&str] = &["info", "rebase-apply", "rebase-merge", "refs", "reftable", "sequencer"];

/// The files there that do. OpenCode keeps its project's id in one.
const FREE_FILES: &[&str] = &[
    "auto_merge", "description", "gc.log", "gc.pid", "merge_autostash", "merge_mode", "merge_msg",
    "opencode", "packed-refs", "packed-refs.new", "shallow", "squash_msg",
];

/// Git obeys more files than it documents: `MERGE_RR`, for one, has it rewrite any path. So a name must be known.
fn is_free_file(name: &str) -> bool {
    FREE_FILES.contains(&name)
        || ["_head", "_editmsg", ".patch", ".diff"].iter().any(|end| name.ends_with(end))
        || ["bisect_", "index.", "next-index-", "shallow_", "tmp"].iter().any(|start| name.starts_with(start))
        || is_probe(name)
}

/// `git init` makes a file and then a link with such a name, to see whether the file system has links.
fn is_probe(name: &str) -> bool {
    name.len() == 7 && name.starts_with('t')
}

fn part_of(names: &[&str]) -> Part {
    match names {
        [] => Part::Top,
        ["head" | "refs" | "objects"] => Part::Skeleton,
        ["objects", "info", "alternates" | "http-alternates", ..] => Part::Fixed,
        ["objects", "pack" | "info", _, ..] => Part::Pack,
        ["objects" | "lfs", ..] => Part::Object,
        ["hooks" | "branches" | "remotes"] => Part::Sample,
        ["hooks", name] if name.ends_with(".sample") => Part::Sample,
        ["rebase-merge", "strategy"] => Part::Fixed,
        ["rebase-apply", "apply-opt"] => Part::Options,
        ["config" | "config.worktree"] => Part::Settings,
        ["index"] => Part::Index,
        ["rebase-merge", "git-rebase-todo"] | ["sequencer", "todo" | "opts"] => Part::Steps,
        [above @ .., name]
            if name
                .strip_suffix(".lock")
                .is_some_and(|name| is_vetted(part_of(&[above, &[name]].concat()))) =>
        {
            Part::Lock
        }
        ["logs", ..] | ["fetch_head"] => Part::Log,
        [folder, ..] if FREE_FOLDERS.contains(folder) => Part::Free,
        [name] if *name == "head.lock" || is_free_file(name.strip_suffix(".lock").unwrap_or(name)) => {
            Part::Free
        }
        _ => Part::Fixed,
    }
}

fn is_vetted(part: Part) -> bool {
    matches!(part, Part::Settings | Part::Index | Part::Steps)
}

impl Guard<'_> {
    /// The nearest repository at or above a path, if the grant `top` is not deeper.
    pub(super) fn within_repository(&self, top: &Path, path: &Path) -> Option<Within> {
        let is_repository = |folder: &&Path| {
            folded_name(folder) == ".git"
                || self.git.made.contains(*folder)
                || self.survey.repositories.contains(*folder)
        };
        let repository = path.ancestors().take(depth(path) - depth(top) + 1).find(is_repository)?;
        let names: Vec<_> =
            path.strip_prefix(repository).ok()?.iter().map(|name| folded_name(name.as_ref())).collect();
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        Some(Within {
            repository: repository.into(),
            part: part_of(&names),
            is_reference: matches!(names.as_slice(), ["refs" | "logs", ..]),
            is_settings: matches!(names.as_slice(), [name] if name.starts_with("config")),
            is_own: self.git.made.contains(repository),
        })
    }

    /// Whether a path is among the objects of a repository that the run did not make, and may not remove.
    pub(super) fn is_history(&self, path: &Path) -> bool {
        self.part_at(path).is_some_and(|within| {
            matches!(within.part, Part::Object | Part::Pack) && !within.is_own && !self.is_disposable(path)
        })
    }

    /// Whether a new file at this path must stay empty.
    pub(super) fn stays_empty(&self, path: &Path) -> bool {
        self.part_at(path).is_some_and(|within| within.part == Part::Options)
    }

    fn part_at(&self, path: &Path) -> Option<Within> {
        self.within_repository(self.profile.named_above(path, Access::Write)?, path)
    }

    pub(super) fn may_use_in_repository(
        &self,
        found: &Metadata,
        facts: &Facts,
        wanted: Use,
    ) -> Result<(), Guarded> {
        let Some(within) = &facts.git else { return Ok(()) };
        let is_allowed = match (within.part, wanted) {
            (_, Use::Remove) if within.is_own || facts.is_disposable => true,
            _ if found.is_symlink() => false,
            (Part::Top, _) => found.is_dir(),
            (Part::Fixed, _) => false,
            (Part::Sample, _) => within.is_own,
            (Part::Skeleton, _) => wanted != Use::Remove && (found.is_file() || wanted != Use::Replace),
            // Git touches an object instead of writing it again. The kernel removes a folder only if it is empty.
            (Part::Object | Part::Pack, Use::Touch) => true,
            (Part::Object | Part::Pack, Use::Remove) if found.is_dir() => true,
            (Part::Options, _) => wanted == Use::Remove,
            (Part::Object | Part::Pack, _) if !within.is_own && !self.is_own(found) => {
                return Err(Guarded::History);
            }
            (Part::Lock, _) => self.is_own(found),
            (Part::Settings | Part::Index | Part::Steps, Use::Write | Use::SetOther)
            | (Part::Settings, Use::Remove) => false,
            // `git init` changes the mode of its settings, to see whether the file system keeps modes.
            (Part::Settings | Part::Index | Part::Steps, Use::SetMode(mode)) => {
                (mode ^ found.mode()) & 0o7677 == 0
            }
            _ => true,
        };
        if is_allowed { Ok(()) } else { Err(Guarded::Repository) }
    }

    pub(super) fn may_leave_repository(&self, found: &Metadata, facts: &Facts) -> Result<(), Guarded> {
        let Some(within) = &facts.git else { return Ok(()) };
        match within.part {
            Part::Object if found.is_dir() || within.is_own || self.is_own(found) => Ok(()),
            Part::Pack if within.is_own => Ok(()),
            Part::Object | Part::Pack => Err(Guarded::History),
            Part::Lock if self.is_own(found) => Ok(()),
            Part::Free | Part::Log | Part::Index | Part::Steps if !found.is_symlink() => Ok(()),
            _ => Err(Guarded::Repository),
        }
    }

    /// A repository that the run made stays a checked one wherever it goes, unless it becomes part of another.
    pub(super) fn moves_own_repository(&self, old: &Facts, moved: &Path, to: &Path) -> bool {
        let Some(within) =
            old.git.as_ref().filter(|within| within.is_own && within.repository.starts_with(moved))
        else {
            return false;
        };
        let top = self.profile.named_above(to, Access::Write);
        let is_nested = || {
            top.zip(to.parent()).is_some_and(|(top, above)| {
                above.starts_with(top) && self.within_repository(top, above).is_some()
            })
        };
        // Under another name, the next run would not know a repository that is not yet complete.
        within.part != Part::Top || (!is_nested() && !completes_repository(to))
    }

    pub(super) fn may_arrive_in_repository(
        &self,
        path: &Path,
        facts: &Facts,
        arrival: &Arrival,
        route: Route,
    ) -> Result<(), Guarded> {
        let is_at_top = facts.git.as_ref().is_some_and(|within| path.parent() == Some(&within.repository));
        if !is_at_top && completes_repository(path) {
            return Err(Guarded::Repository);
        }
        let Some(within) = &facts.git else { return Ok(()) };
        let is_allowed = match (within.part, arrival) {
            (Part::Top, Arrival::Folder) => route == Route::Made && self.may_hold_repository(path),

            (Part::Free, Arrival::Link(target)) => {
                route == Route::Made
                    && within.is_own
                    && is_at_top
                    && target == Path::new("testing")
                    && is_probe(&folded_name(path))
            }
            (Part::Top | Part::Fixed, _) | (_, Arrival::Link(_) | Arrival::Other) => false,
            (Part::Sample, _) => within.is_own,
            (Part::Settings | Part::Index | Part::Steps, _) => route == Route::Vetted,
            (Part::Pack, _) if !within.is_own => return Err(Guarded::History),
            (Part::Lock | Part::Options, _) => route == Route::Made,
            _ => true,
        };
        if is_allowed { Ok(()) } else { Err(Guarded::Repository) }
    }

    /// Whether a new repository may lie here. A work tree may be called `project.git`.
    fn may_hold_repository(&self, path: &Path) -> bool {
        let above =
            path.parent().and_then(|above| Some((self.profile.named_above(above, Access::Write)?, above)));
        above
            .and_then(|(top, above)| self.within_repository(top, above))
            .is_none_or(|outer| outer.is_own && outer.part == Part::Top)
    }

    /// A folder whose name ends in `.git` is guarded from the start, so it may become a repository.
    pub(super) fn made_folder(&mut self, path: &Path) {
        if folded_name(path).ends_with(".git")
            && self.profile.named_above(path, Access::Write).is_some()
            && self.may_hold_repository(path)
        {
            self.git.made.insert(path.into());
        }
    }

    /// If the content that comes to lie at `path` has to be checked, returns the bytes to put there.
    pub(super) fn vet(&mut self, path: &Path, from: &Path, new: &Held) -> Result<Option<Vec<u8>>, Guarded> {
        let within = self.facts(path, None, false, Access::Write).and_then(|facts| facts.git);
        let Some(within) = within.filter(|within| is_vetted(within.part) && new.found.is_file()) else {
            return Ok(None);
        };
        // The reason for a refusal quotes the content.
        if !self.may_read(from, new).is_ok_and(|shown| shown.is_none() || self.is_own(&new.found)) {
            return Err(Guarded::SecretChanged);
        }
        let refuse = |what: &str| Guarded::Content(what.chars().take(200).collect());
        let limit = if within.part == Part::Index { git_index::MAX_BYTES } else { git_config::MAX_BYTES };
        let read = |held: &Held| {
            held.bytes(limit)
                .ok()
                .filter(|bytes| (bytes.len() as u64) < limit)
                .ok_or_else(|| refuse("its size"))
        };
        let bytes = read(new)?;
        match within.part {
            Part::Settings => {
                let old = Held::at(path).map_err(|_| Guarded::Repository)?.as_ref().map(read).transpose()?;
                git_config::vet(&old.unwrap_or_default(), &bytes, within.is_own)
                    .map(Some)
                    .map_err(|what| refuse(&what))
            }
            Part::Index => {
                let index = Index::parse(&bytes, has_sha256(&within.repository)).filter(Index::is_safe);
                let mut index = index.ok_or_else(|| refuse("a path outside the work tree"))?;
                match self.git.masked.get(&within.repository).filter(|masked| !masked.is_empty()) {
                    Some(masked) => index.set_skipped(masked, false),
                    None => return Ok(Some(bytes)),
                }
                Ok(Some(index.to_bytes()))
            }
            _ => {
                let runs = |line: &[u8]| {
                    let line = line.trim_ascii_start().to_ascii_lowercase();
                    line.starts_with(b"x") || line.starts_with(b"exec")
                };
                let is_options = folded_name(path) == "opts";
                if (is_options && !git_config::has_no_strategy(&bytes))
                    || bytes.split(|byte| matches!(byte, b'\n' | b'\r')).any(runs)
                {
                    Err(refuse("a step that runs a program"))
                } else {
                    Ok(Some(bytes))
                }
            }
        }
    }

    /// Git fails on a tracked file that it cannot read. So it is shown an index in which the hidden files are
    /// marked `skip-worktree`, and the marks are taken out of the index that it writes.
    pub(super) fn masked_index(&mut self, repository: &Path, held: &Held) -> Option<Vec<u8>> {
        let (work_tree, bytes) = (work_tree_of(repository)?, held.bytes(git_index::MAX_BYTES).ok()?);
        let mut index = Index::parse(&bytes, has_sha256(repository)).filter(Index::is_safe)?;
        let hidden = self.hidden_among(&work_tree, index.watched_paths());
        let masked: BTreeSet<_> = hidden.iter().map(|name| name.as_os_str().as_bytes().to_vec()).collect();
        index.set_skipped(&masked, true);
        let bytes = (!masked.is_empty()).then(|| index.to_bytes());
        self.git.masked.entry(repository.into()).or_default().extend(masked);
        bytes
    }

    /// Which of these paths, each relative to the work tree, are hidden.
    fn hidden_among<'p>(&mut self, work_tree: &Path, paths: impl Iterator<Item = &'p [u8]>) -> Vec<PathBuf> {
        let Some(top) = self.profile.named_above(work_tree, Access::Read) else { return Vec::new() };
        let names = &self.profile.workspace.names;
        let aliases = self.survey.aliases.keys().filter_map(|path| path.strip_prefix(work_tree).ok());
        let aliases: BTreeSet<_> = aliases.map(|path| path.as_os_str().as_bytes()).collect();
        let whole = |path: &[u8]| work_tree.join(OsStr::from_bytes(path));
        // An index is long and sorted, so each folder is judged once.
        let mut last_folder = (None, false);
        let is_suspect = |path: &&'p [u8]| {
            let (folder, name) =
                path.split_at(path.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1));
            if last_folder.0 != Some(folder) {
                let path = whole(folder);
                let is_suspect =
                    names.judge(top, &path, true).secret.is_some() || self.profile.in_copy(&path).is_some();
                last_folder = (Some(folder), is_suspect);
            }
            last_folder.1
                || aliases.contains(path)
                || (names.knows(OsStr::from_bytes(name))
                    && names.judge(top, &whole(path), false).secret.is_some())
        };
        let (copied, suspects): (Vec<_>, Vec<_>) =
            paths.filter(is_suspect).map(whole).partition(|path| self.profile.in_copy(path).is_some());
        // Git would take a file that a copy lacks for a deleted one.
        let is_left_out =
            |path: &&PathBuf| self.profile.in_copy(path).is_some_and(|copy| copy.symlink_metadata().is_err());
        let left_out = copied.iter().filter(is_left_out).filter_map(|path| path.strip_prefix(work_tree).ok());
        let mut hidden: Vec<PathBuf> = left_out.map(Into::into).collect();
        for batch in suspects.chunks(BATCH) {
            let hold = |path: &PathBuf| {
                Some((path.clone(), Held::at(path).ok()??)).filter(|(_, held)| held.found.is_file())
            };
            self.ask_if_committed(batch.iter().filter_map(hold).collect());
            for (path, held) in batch.iter().filter_map(hold) {
                let facts = self.facts(&path, Some(&held.found), false, Access::Read);
                if facts.is_some_and(|facts| self.is_hidden(&path, &held.found, &facts)) {
                    hidden.extend(path.strip_prefix(work_tree).map(PathBuf::from));
                }
            }
        }
        hidden
    }

    /// Gives git, which has no home here, the user's name. It also has git ignore hidden files, on which
    /// `git add -A` would fail: all at the top of the work tree, and below it those that a name gives away.
    /// Git reads its settings after it has opened `HEAD`.
    pub(super) fn provide_git_settings(&mut self, repository: &Path) {
        if std::mem::replace(&mut self.git.has_settings, true) {
            return;
        }
        let Some(scratch) = self.caller.scratch() else { return };
        let write = |name: &str, bytes: &[u8]| {
            let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
            let file = open_folder(&scratch).and_then(|folder| openat(folder, name, flags, Mode::S_IRUSR));
            // Without the file, git says itself what it lacks.
            let _ = file.map(|file| File::from(file).write_all(bytes));
        };
        let mut settings = self.caller.git_settings(repository);
        if let Some(work_tree) = work_tree_of(repository) {
            let names = std::fs::read_dir(&work_tree).into_iter().flatten().flatten();
            let names: Vec<_> = names.map(|entry| entry.file_name()).collect();
            let entries = names.iter().map(|name| name.as_bytes());
            let escape = |name: &PathBuf| {
                let escaped = name
                    .as_os_str()
                    .as_bytes()
                    .iter()
                    .flat_map(|byte| if *byte == b'\n' { vec![b'?'] } else { vec![b'\\', *byte] });
                [b'/'].into_iter().chain(escaped).chain([b'\n']).collect::<Vec<_>>()
            };
            let mut excludes = self.profile.workspace.names.ignored_by_git().into_bytes();
            excludes.extend(self.hidden_among(&work_tree, entries).iter().flat_map(escape));
            // No name is hidden in a copy.
            let copies = self.profile.grants.iter().filter(|(_, grant)| grant.copy.is_some());
            for copy in copies.filter_map(|(path, _)| path.strip_prefix(&work_tree).ok()?.to_str()) {
                excludes.extend(format!("!/{}/**\n", copy.replace('\n', "?")).bytes());
            }
            write(GIT_EXCLUDES, &excludes);
            settings.push(("core.excludesFile".into(), scratch.join(GIT_EXCLUDES).to_string_lossy().into()));
        }
        write(
            GIT_SETTINGS,
            settings.iter().map(|(key, value)| git_config::format(key, value)).collect::<String>().as_bytes(),
        );
    }
}

/// Whether this name would make its folder one that git takes for a repository.
fn completes_repository(path: &Path) -> bool {
    let new = folded_name(path);
    let has =
        |name: &str| new.eq_ignore_ascii_case(name) || path.with_file_name(name).symlink_metadata().is_ok();
    matches!(&*new, "head" | "objects" | "refs" | "commondir") && has_shape_of_repository(has)
}

fn read_small(path: &Path) -> Option<Vec<u8>> {
    Held::at(path).ok()??.bytes(git_config::MAX_BYTES).ok()
}

/// A linked work tree shares the settings of the repository two folders up.
fn setting_of(repository: &Path, key: &str) -> Option<String> {
    let is_linked = repository.join("commondir").exists();
    let settings = read_small(&repository.ancestors().nth(if is_linked { 2 } else { 0 })?.join("config"))?;
    git_config::parse(&settings)?.into_iter().rfind(|(known, _)| known == key).map(|(_, value)| value)
}

fn has_sha256(repository: &Path) -> bool {
    setting_of(repository, "extensions.objectformat").is_some_and(|format| format == "sha256")
}

fn work_tree_of(repository: &Path) -> Option<PathBuf> {
    if repository.ends_with(".git") {
        return repository.parent().map(Into::into);
    }
    let folder = match read_small(&repository.join("gitdir")) {
        Some(file) => repository.join(OsStr::from_bytes(file.trim_ascii_end())).parent()?.into(),
        None => repository.join(setting_of(repository, "core.worktree")?),
    };
    Some(crate::resolve(&folder).ok()?.canonical)
}
