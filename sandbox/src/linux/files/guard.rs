//! Judges each use of a path within the grants that a user named, by its names and by what leads to it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::hash::BuildHasher;
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::errno::Errno;

use super::git::{self, Part};
use crate::journal::{Held, inode_of};
use crate::linux::caller::Caller;
use crate::workspace::{Alias, depth, git_config, secrets};
use crate::{Access, Guarded, Profile, Secret, Survey};

/// Folders are surveyed again after this time, since the user may be working in them too.
const SURVEY_LIFE: Duration = Duration::from_secs(2);

type Redaction = fn(&[u8]) -> Vec<u8>;

/// What is done to an entry that exists, other than reading or moving it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Write,
    Remove,
    /// Renaming something else onto it.
    Replace,
    SetMode(u32),
    /// Setting its times to the present.
    Touch,
    SetOther,
}

/// What comes to lie at a path.
pub(super) enum Arrival {
    File,
    Folder,
    /// A symbolic link, with what it says.
    Link(PathBuf),
    Other,
}

impl Arrival {
    pub(super) fn moved(
        found: &Metadata,
        read_link: impl FnOnce() -> Result<PathBuf, Errno>,
    ) -> Result<Self, Errno> {
        Ok(match found.file_type() {
            kind if kind.is_file() => Self::File,
            kind if kind.is_dir() => Self::Folder,
            kind if kind.is_symlink() => Self::Link(read_link()?),
            _ => Self::Other,
        })
    }
}

/// What a path is, under all of its names.
#[derive(Default)]
pub(super) struct Facts {
    is_protected: bool,
    pub(super) secret: Option<Secret>,
    is_redacted: bool,
    is_in_packages: bool,
    /// Whether a package manager may remove it, even if it is a secret or a repository.
    pub(super) is_disposable: bool,
    /// Whether a folder above it could not be surveyed.
    is_unlisted: bool,
    is_prefix: bool,
    asks: bool,
    pub(super) git: Option<git::Within>,
}

pub(super) struct Guard<'a> {
    pub(super) profile: &'a Profile,
    pub(super) caller: &'a Caller<'a>,
    pub(super) survey: Survey,
    surveyed: BTreeSet<PathBuf>,
    surveyed_at: Instant,
    /// The inodes that the run has itself put at a secret's name, or among a repository's objects and locks.
    own: HashSet<String>,
    /// Whether a file has the bytes of its copy in `HEAD`, by its inode and the time of its last change.
    committed: HashMap<(String, i64, i64), bool>,
    /// The inodes that have lost a name, or never had one, while nothing was hidden in them. A descriptor may still
    /// lead to any other, whose name no longer says what it is.
    released: HashSet<u64>,
    pub(super) git: git::Memory,
}

impl<'a> Guard<'a> {
    pub(super) fn new(profile: &'a Profile, caller: &'a Caller<'a>) -> Self {
        let (surveyed, own, committed, released, git) = Default::default();
        Self {
            profile,
            caller,
            survey: profile.workspace.survey.clone(),
            surveyed,
            surveyed_at: Instant::now(),
            own,
            committed,
            released,
            git,
        }
    }

    /// Call it before each operation, so that what is known does not change within one.
    pub(super) fn begin(&mut self) {
        if !self.surveyed.is_empty() && self.surveyed_at.elapsed() > SURVEY_LIFE {
            self.surveyed.clear();
        }
    }

    /// `Some` holds the bytes that the program gets in place of the file's own.
    pub(super) fn may_read(&mut self, path: &Path, held: &Held) -> Result<Option<Vec<u8>>, Guarded> {
        let Some(facts) = self.facts(path, Some(&held.found), false, Access::Read) else { return Ok(None) };
        if facts.is_unlisted {
            return Err(Guarded::Unlisted);
        }
        if self.is_hidden(path, &held.found, &facts) {
            return Err(Guarded::SecretRead);
        }
        if let Some(within) = &facts.git {
            self.provide_git_settings(&within.repository);
        }
        let (limit, redact): (_, Redaction) = match facts.git.as_ref().map(|within| within.part) {
            _ if !held.found.is_file() => return Ok(None),
            _ if facts.is_redacted => (git_config::MAX_BYTES, git_config::redact),
            Some(Part::Log) => (git::MAX_LOG_BYTES, git_config::redact_urls),
            Some(Part::Index) => {
                return Ok(facts.git.and_then(|within| self.masked_index(&within.repository, held)));
            }
            _ => return Ok(None),
        };
        let bytes =
            held.bytes(limit).ok().filter(|bytes| (bytes.len() as u64) < limit).ok_or(Guarded::SecretRead)?;
        Ok(Some(redact(&bytes)).filter(|redacted| *redacted != bytes))
    }

    pub(super) fn may_use(&mut self, path: &Path, found: &Metadata, wanted: Use) -> Result<(), Guarded> {
        let Some(facts) = self.facts(path, Some(found), found.is_dir(), Access::Write) else { return Ok(()) };
        let removes = matches!(wanted, Use::Remove | Use::Replace);
        if facts.is_protected || (found.is_symlink() && removes && self.is_on_the_way(path, &facts)) {
            return Err(Guarded::Name);
        }
        if facts.is_unlisted {
            return Err(Guarded::Unlisted);
        }
        if let Use::SetMode(mode) = wanted
            && found.is_dir()
        {
            // The next run could not see what its links and settings protect in the folders beside it.
            if mode & 0o500 != 0o500 && (facts.git.is_some() || facts.is_prefix || facts.secret.is_some()) {
                return Err(Guarded::Name);
            }
            if found.mode() & 0o500 != 0o500 {
                self.surveyed.clear();
            }
        }
        let is_hidden = self.is_hidden(path, found, &facts);
        if is_hidden && !(facts.is_disposable && removes) {
            return Err(Guarded::SecretChanged);
        }
        let is_log = facts.git.as_ref().is_some_and(|within| within.part == Part::Log);
        if removes && !is_hidden && !is_log && !facts.is_redacted {
            self.release(found);
        }
        self.may_use_in_repository(found, &facts, wanted)?;
        // The run could read it, so it learns nothing from reading what it writes there.
        if wanted == Use::Write && facts.secret.is_some() {
            self.own.insert(inode_of(found));
        }
        Ok(())
    }

    pub(super) fn release(&mut self, found: &Metadata) {
        self.released.insert(self.released.hasher().hash_one(inode_of(found)));
    }

    /// Judges a file that was reached through a descriptor, and is no longer at the path where it was.
    pub(super) fn may_reopen(&self, path: &Path, found: &Metadata) -> Result<(), Guarded> {
        let is_known = self.profile.named_above(path, Access::Read).is_none()
            || !found.is_file()
            || self.released.contains(&self.released.hasher().hash_one(inode_of(found)));
        if is_known { Ok(()) } else { Err(Guarded::SecretRead) }
    }

    pub(super) fn may_create(&mut self, path: &Path, arrival: &Arrival) -> Result<(), Guarded> {
        let Some(facts) = self.facts(path, None, matches!(arrival, Arrival::Folder), Access::Write) else {
            return Ok(());
        };
        // A path that is named for writing needs its folders, and an empty folder tells no program anything.
        let mut named = self.profile.grants.keys().filter(|grant| grant.starts_with(path));
        if !(matches!(arrival, Arrival::Folder)
            && named.any(|grant| self.profile.named_as(grant) == Some(Access::Write)))
        {
            self.may_arrive(path, &facts, arrival)?;
        }
        self.may_arrive_in_repository(path, &facts, arrival, git::Route::Made)
    }

    /// Whether a file may get a second name. One name must not give more than the other, now or in a later run.
    pub(super) fn may_share(&mut self, from: &Path, to: &Path, found: &Metadata) -> bool {
        [(from, Some(found)), (to, None)].into_iter().all(|(path, found)| {
            self.facts(path, found, false, Access::Write).is_none_or(|facts| {
                let is_free = facts.git.as_ref().is_none_or(|within| within.part == Part::Free);
                let is_secret = facts.secret.is_some()
                    && (!facts.is_in_packages
                        || found.is_some_and(|found| self.is_hidden(path, found, &facts)));
                is_free && !is_secret && !facts.is_protected && !facts.is_redacted
            })
        })
    }

    /// Judges the move of one entry. `with` is the folder that is being renamed, if that is another entry.
    /// An error comes with the path that it is about.
    pub(super) fn may_move<'p>(
        &mut self,
        from: &'p Path,
        to: &'p Path,
        found: &Metadata,
        is_vetted: bool,
        with: Option<&Path>,
    ) -> Result<(), (&'p Path, Guarded)> {
        let old = self.facts(from, Some(found), found.is_dir(), Access::Write).unwrap_or_default();
        let new = self.facts(to, None, found.is_dir(), Access::Write).unwrap_or_default();
        if old.is_protected || (found.is_symlink() && self.is_on_the_way(from, &old)) {
            return Err((from, Guarded::Name));
        }
        if old.is_unlisted {
            return Err((from, Guarded::Unlisted));
        }
        // A secret may move with its folder, if its name still hides it there. A link would lead elsewhere.
        let stays_hidden = with.is_some()
            && new.secret >= old.secret
            && (old.is_disposable || !new.is_disposable)
            && !found.is_symlink()
            && self.is_still_unnamed(from, to);
        if !stays_hidden && self.is_hidden(from, found, &old) {
            return Err((from, Guarded::SecretChanged));
        }
        let arrival = Arrival::moved(found, || fs::read_link(from).map_err(super::errno))
            .map_err(|_| (from, Guarded::Link))?;
        self.may_arrive(to, &new, &arrival).map_err(|why| (to, why))?;
        // What the user later writes under this name could be read under the other.
        let is_log = |facts: &Facts| facts.git.as_ref().is_some_and(|within| within.part == Part::Log);
        let may_hold_secret = new.secret.is_some() || new.is_redacted || is_log(&new);
        if found.is_file() && found.nlink() > 1 && may_hold_secret && !new.is_in_packages && !is_vetted {
            return Err((to, Guarded::Link));
        }
        if self.moves_own_repository(&old, with.unwrap_or(from), to) {
            return Ok(());
        }
        let shows_more = (old.is_redacted && (!new.is_redacted || new.secret.is_some()))
            || (is_log(&old) && !is_log(&new));
        if found.is_file() && shows_more && !self.is_own(found) {
            return Err((from, Guarded::Repository));
        }
        self.may_leave_repository(found, &old).map_err(|why| (from, why))?;
        let route = if is_vetted { git::Route::Vetted } else { git::Route::Moved };
        self.may_arrive_in_repository(to, &new, &arrival, route).map_err(|why| (to, why))
    }

    fn may_arrive(&mut self, path: &Path, facts: &Facts, arrival: &Arrival) -> Result<(), Guarded> {
        let is_marked = || path.parent().is_some_and(|folder| self.is_marked(folder));
        if facts.is_protected || (facts.asks && is_marked()) {
            return Err(Guarded::Name);
        }
        if facts.is_unlisted {
            return Err(Guarded::Unlisted);
        }
        let Arrival::Link(target) = arrival else { return Ok(()) };
        // Through such a link, what a package holds under a protected name would lie in the project.
        let names = &self.profile.workspace.names;
        let leads_to_package = names.names_packages(target, false) && !names.names_packages(path, false);
        let is_secret = facts.secret.is_some() && !facts.is_in_packages;
        if is_secret || leads_to_package || self.is_on_the_way(path, facts) {
            Err(Guarded::Link)
        } else {
            Ok(())
        }
    }

    /// Notes a file that the run has just put at a path.
    pub(super) fn arrived(&mut self, path: &Path, found: &Metadata) {
        let matters = |facts: Facts| {
            let is_own_only =
                facts.git.is_some_and(|within| matches!(within.part, Part::Object | Part::Lock));
            facts.secret.is_some() || is_own_only
        };
        if found.is_file() && self.facts(path, None, false, Access::Write).is_some_and(matters) {
            self.own.insert(inode_of(found));
        }
    }

    /// Notes that an entry has been removed, or moved to another path.
    pub(super) fn left(&mut self, path: &Path, found: &Metadata, to: Option<&Path>) {
        if found.is_dir() {
            take_beneath(&mut self.survey.repositories, path);
            for folder in [path].into_iter().chain(to) {
                take_beneath(&mut self.surveyed, folder);
            }
            let moved = take_beneath(&mut self.git.made, path).into_iter();
            self.git.made.extend(
                moved.filter_map(|own| Some(to?.join(own.strip_prefix(path).ok()?).components().collect())),
            );
        } else if to.is_none() && found.nlink() == 1 && !self.own.is_empty() {
            self.own.remove(&inode_of(found));
        }
    }

    /// Notes a link that a lookup is about to follow, in case it was made since its folder was surveyed.
    pub(super) fn passes_link(&mut self, link: &Path) {
        let tops = [Access::Read, Access::Write].map(|access| self.profile.named_above(link, access));
        for top in tops.into_iter().flatten() {
            self.survey_above(top, link);
            self.survey.add_tree(&self.profile.workspace.names, top, link.into());
        }
    }

    pub(super) fn is_in_packages(&self, path: &Path) -> bool {
        let top = self.profile.named_above(path, Access::Write);
        top.is_some_and(|top| self.profile.workspace.names.judge(top, path, false).is_in_packages)
    }

    pub(super) fn is_disposable(&self, path: &Path) -> bool {
        let top = self.profile.named_above(path, Access::Write);
        let within = top.and_then(|top| path.parent()?.strip_prefix(top).ok());
        within.is_some_and(|within| self.profile.workspace.names.names_packages(within, true))
    }

    pub(super) fn is_own(&self, found: &Metadata) -> bool {
        self.own.contains(&inode_of(found))
    }

    /// `None` outside the grants that a user named for this access.
    pub(super) fn facts(
        &mut self,
        path: &Path,
        found: Option<&Metadata>,
        is_folder: bool,
        access: Access,
    ) -> Option<Facts> {
        let top = self.profile.named_above(path, access)?;
        let is_unlisted = !self.survey_above(top, path);
        if is_folder && found.is_some() {
            self.survey_folder(top, path);
        }
        let mut facts = Facts { is_unlisted, ..self.known_facts(top, path, found, is_folder) };
        if facts.is_protected && access == Access::Write && (!is_folder || found.is_none()) {
            facts.is_protected = !self.caller.is_unprotected(path, is_folder);
        }
        Some(facts)
    }

    /// The facts, as far as the folders have been surveyed.
    pub(super) fn known_facts(
        &self,
        top: &Path,
        path: &Path,
        found: Option<&Metadata>,
        is_folder: bool,
    ) -> Facts {
        let mut facts = Facts::default();
        self.add_name(&mut facts, top, path, is_folder);
        let own = self.profile.workspace.names.judge(top, path, is_folder);
        (facts.is_in_packages, facts.asks) = (own.is_in_packages, own.asks);
        facts.is_disposable = own.is_in_packages && self.is_disposable(path);
        facts.git = self.within_repository(top, path);
        if let Some(within) = &facts.git {
            // A branch may be called `secrets/rotate` or `fix/agents.md`, but no name in it starts with a dot.
            let mut names = path.strip_prefix(&within.repository).into_iter().flatten();
            let is_branch =
                within.is_reference && !names.any(|name| name.as_encoded_bytes().starts_with(b"."));
            facts.is_protected &=
                !is_branch || own.protected.is_some_and(|(_, end)| end <= depth(&within.repository));
            facts.secret = facts.secret.filter(|_| !within.is_reference);
            facts.is_redacted |= within.is_settings;
        }

        let beneath_top =
            path.ancestors().take(depth(path) - depth(top)).filter(|_| !self.survey.aliases.is_empty());
        let by_path = beneath_top.flat_map(|above| {
            self.survey.aliases.get(above).into_iter().flatten().map(move |alias| (above, alias))
        });
        let linked = found
            .filter(|found| found.nlink() > 1 && found.is_file() && path != top)
            .into_iter()
            .flat_map(|found| {
                let others = self.survey.hard_links.get(&found.ino()).into_iter().flatten();
                others.filter(|(device, _)| *device == found.dev()).map(|(_, alias)| (path, alias))
            });
        for (target, alias) in by_path.chain(linked) {
            match alias {
                Alias::Link { top, link } => {
                    let spelt =
                        link.iter().chain(path.strip_prefix(target).unwrap_or(path)).collect::<PathBuf>();
                    self.add_name(&mut facts, top, &spelt, is_folder);
                }
                Alias::Protected => facts.is_protected = true,
                Alias::GitSettings => (facts.is_protected, facts.is_redacted) = (true, true),
            }
        }
        facts
    }

    fn add_name(&self, facts: &mut Facts, top: &Path, path: &Path, is_folder: bool) {
        let verdict = self.profile.workspace.names.judge(top, path, is_folder);
        facts.is_protected |= verdict.protected.is_some();
        facts.secret =
            facts.secret.max(verdict.secret.filter(|secret| !secrets::is_ordinary_name(path, *secret)));
        facts.is_redacted |= verdict.is_redacted;
        facts.is_prefix |= verdict.is_prefix;
    }

    /// Whether the program must be kept from a file's bytes.
    pub(super) fn is_hidden(&mut self, path: &Path, found: &Metadata, facts: &Facts) -> bool {
        let Some(secret) = facts.secret.filter(|_| !found.is_dir() && !self.is_own(found)) else {
            return false;
        };
        if !found.is_file() || secret == Secret::Always {
            return true;
        }
        let is_same = |held: &Held| (held.found.dev(), held.found.ino()) == (found.dev(), found.ino());
        let Some(held) = Held::at(path).ok().flatten().filter(is_same) else { return true };
        let is_ordinary = secret != Secret::UnlessCode
            && held.bytes(secrets::MAX_BYTES).is_ok_and(|bytes| secrets::is_ordinary_content(&bytes, secret));
        if is_ordinary {
            return false;
        }
        let key = version_of(&held.found);
        self.ask_if_committed(vec![(path.into(), held)]);
        self.committed.get(&key) != Some(&true)
    }

    /// What is committed can be read through git in any case. Each file is asked about once, or a program could
    /// test guesses by committing them.
    pub(super) fn ask_if_committed(&mut self, mut files: Vec<(PathBuf, Held)>) {
        files.retain(|(_, held)| !self.committed.contains_key(&version_of(&held.found)));
        let digests = self.caller.committed(files.iter().map(|(path, _)| path.clone()).collect());
        for (index, (path, held)) in files.iter().enumerate() {
            let digest = digests.get(index).and_then(Option::as_ref);
            let is_same = digest.is_some_and(|digest| held.digest(path).is_ok_and(|own| own == *digest));
            self.committed.insert(version_of(&held.found), is_same);
        }
    }

    /// A name that is hidden only by where it lies must not move beneath a grant that names it for reading.
    fn is_still_unnamed(&self, from: &Path, to: &Path) -> bool {
        let top = |path, access| self.profile.named_above(path, access);
        top(to, Access::Read) == top(to, Access::Write) || top(to, Access::Read) == top(from, Access::Read)
    }

    /// Whether a link at this path would decide where a protected or secret name leads.
    fn is_on_the_way(&self, path: &Path, facts: &Facts) -> bool {
        let mut later = self.survey.aliases.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        facts.is_prefix || later.next().is_some_and(|(target, _)| target.starts_with(path))
    }

    fn is_marked(&self, folder: &Path) -> bool {
        self.profile.named_above(folder, Access::Write).is_some_and(|top| top != folder)
            && self.caller.is_protected(folder)
    }

    /// Returns whether that went for every folder.
    fn survey_above(&mut self, top: &Path, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).take(depth(path).saturating_sub(depth(top)));
        folders.all(|folder| self.survey_folder(top, folder))
    }

    /// Returns `false` for a folder that a run may have closed. One of another user's is taken as it is.
    fn survey_folder(&mut self, top: &Path, folder: &Path) -> bool {
        if self.surveyed.contains(folder) {
            return true;
        }
        if self.surveyed.is_empty() {
            self.surveyed_at = Instant::now();
        }
        let Some(asks) = self.survey.add_folder(&self.profile.workspace.names, top, folder) else {
            return !folder
                .symlink_metadata()
                .is_ok_and(|found| found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw());
        };
        if asks && self.is_marked(folder) {
            self.survey.aliases.entry(folder.into()).or_default().insert(Alias::Protected);
        }
        self.surveyed.insert(folder.into());
        true
    }
}

fn version_of(found: &Metadata) -> (String, i64, i64) {
    (inode_of(found), found.ctime(), found.ctime_nsec())
}

fn take_beneath(paths: &mut BTreeSet<PathBuf>, folder: &Path) -> Vec<PathBuf> {
    let from = paths.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
    let taken: Vec<_> = from.take_while(|path| path.starts_with(folder)).cloned().collect();
    taken.iter().for_each(|path| _ = paths.remove(path));
    taken
}
