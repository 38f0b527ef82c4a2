//! Decides for each changed path whether it can be put back, has been, or must stay. Nothing here changes a file.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use skillbridge_base::sandbox::ChangeKind;
use skillbridge_base::sandbox::journal::{Ending, Held, Item, Kind, Left, State};

use crate::{BEGUN, FINISHED, Run};

const EDITED: &str = "it was edited since the run, and is not overwritten";
const UNSAVED: &str = "its old bytes were not saved";
const MOVED_AWAY: &str = "the run moved it, and it was edited or removed there since";
const ONLY_COPY: &str = "the run moved it here, and it cannot go back";
const SPECIAL: &str = "a socket or a device cannot be made again";
const PACKED: &str = "git has packed this reference since the run";
const USED_CHECKOUT: &str = "the branches have been used since the run";
const USED_REPOSITORY: &str = "this new repository has been used since the run";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// It is as the run left it, and can be put back.
    Pending,
    /// It is as it was before the run.
    Restored,
    /// It stays as it is, for this reason.
    Kept(String),
}

impl Status {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Restored => "restored",
            Self::Kept(_) => "kept",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        if let Self::Kept(why) = self { Some(why) } else { None }
    }
}

/// One path that a run changed.
pub struct Entry {
    pub status: Status,
    pub(crate) item: Item,
    /// What is there now.
    pub(crate) now: Option<State>,
}

impl Entry {
    pub fn path(&self) -> &Path {
        &self.item.path.0
    }

    /// `created`, `modified` or `removed`.
    pub fn change(&self) -> &'static str {
        self.item.change.map_or("", ChangeKind::name)
    }

    pub(crate) fn old_file(&self) -> Option<&State> {
        self.item.before.as_ref().filter(|before| before.kind == Kind::File)
    }

    /// The inode that the run left here, if that file is still here. An `undo` of a later run may have remade it.
    pub(crate) fn left_file(&self) -> Option<&str> {
        let now = self.now.as_ref().filter(|now| now.kind == Kind::File)?;
        Some(if let Left::Entry(left) = &self.item.left { &left.inode } else { &now.inode })
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.status == Status::Pending
    }
}

impl Run {
    /// The folder in a grant where `undo` holds each old file, under its inode's name, until it is back in place.
    pub(crate) fn stage_of(&self, path: &Path) -> Option<PathBuf> {
        let (grant, _) =
            self.header.grants.iter().find(|(grant, inode)| inode.is_some() && path.starts_with(&grant.0))?;
        Some(grant.0.join(format!(".skillbridge-undo-{}", self.id())))
    }

    pub(crate) fn staged(&self, path: &Path, before: &State) -> Option<Held> {
        Held::at(&self.stage_of(path)?.join(&before.inode)).ok()?.filter(|held| held.found.is_file())
    }
}

pub(crate) fn entries(run: &Run, ending: &Ending, items: Vec<Item>) -> Vec<Entry> {
    let judge = Judge { run, ending, is_resumed: run.has_mark(BEGUN), is_finished: run.has_mark(FINISHED) };
    let touched: HashSet<_> = items.iter().map(|item| item.path.0.clone()).collect();
    let mut entries: Vec<_> =
        items.into_iter().filter(|item| item.change.is_some()).map(|item| judge.entry(item)).collect();
    keep_used_repositories(&mut entries, &touched);
    keep_used_checkouts(&mut entries);
    settle(run, &mut entries);
    entries
}

/// Keeps whatever depends on an entry that stays.
pub(crate) fn settle(run: &Run, entries: &mut [Entry]) {
    while keep_what_has_no_source(run, entries) | keep_only_copies(run, entries) {}
}

struct Judge<'a> {
    run: &'a Run,
    ending: &'a Ending,
    /// Whether an earlier `undo` may have left a file half done.
    is_resumed: bool,
    is_finished: bool,
}

impl Judge<'_> {
    fn entry(&self, item: Item) -> Entry {
        let look = || {
            let held = Held::at(&item.path.0)?;
            held.map(|held| Ok((held.state()?, held))).transpose()
        };
        let found: io::Result<Option<(State, Held)>> = look();
        let status = match &found {
            _ if self.is_finished => Status::Restored,
            // The run has locked a folder above it. `undo` opens that up, and then looks again.
            Err(_) => Status::Pending,
            Ok(None) if self.has_been_packed(&item) => Status::Kept(PACKED.into()),
            Ok(None) if item.before.is_none() => Status::Restored,
            Ok(Some((now, held))) if self.is_as_before(&item, now, held) => Status::Restored,
            Ok(Some((now, held))) if !self.is_as_left(&item, now, held) => Status::Kept(EDITED.into()),
            _ if item.lost => Status::Kept(UNSAVED.into()),
            _ if item.before.as_ref().is_some_and(|before| before.kind == Kind::Other) => {
                Status::Kept(SPECIAL.into())
            }
            _ => Status::Pending,
        };
        Entry { status, item, now: found.ok().flatten().map(|(now, _)| now) }
    }

    /// Whether git has moved a reference that the run left into `packed-refs`, where it may have gone on.
    fn has_been_packed(&self, item: &Item) -> bool {
        let is_listed = || {
            let repository = item.path.0.ancestors().find(|above| above.ends_with(".git/refs"))?.parent()?;
            let name = item.path.0.strip_prefix(repository).ok()?.as_os_str().as_encoded_bytes();
            let packed = Held::at(&repository.join("packed-refs")).ok()??;
            let bytes = packed
                .state()
                .ok()
                .filter(|now| now.modified > self.ending.ended)
                .and(packed.bytes(1 << 28).ok())?;
            Some(
                bytes
                    .split(|byte| *byte == b'\n')
                    .any(|line| line.strip_suffix(name).is_some_and(|rest| rest.ends_with(b" "))),
            )
        };
        matches!(item.left, Left::Entry(_)) && is_listed() == Some(true)
    }

    fn is_as_before(&self, item: &Item, now: &State, held: &Held) -> bool {
        let Some(before) =
            item.before.as_ref().filter(|before| (&before.kind, before.mode) == (&now.kind, now.mode))
        else {
            return false;
        };
        let path = &item.path.0;
        let old = || {
            self.run
                .part
                .digest_of_saved(before, path)
                .or_else(|| self.run.staged(path, before)?.digest(path).ok())
        };
        match self.run.part.saved(before) {
            _ if now.kind != Kind::File => true,
            None if now.inode == before.inode => !item.lost,
            _ => now.size == before.size && old().is_some_and(|old| held.digest(path).ok() == Some(old)),
        }
    }

    fn is_as_left(&self, item: &Item, now: &State, held: &Held) -> bool {
        let is_left = match &item.left {
            // A folder is removed only when it is empty, so nothing is lost with it.
            _ if now.kind == Kind::Folder => {
                let was_folder = |state: &State| state.kind == Kind::Folder;
                item.before.iter().any(was_folder)
                    || match &item.left {
                        Left::Entry(left) => was_folder(left),
                        Left::Unknown => true,
                        Left::Nothing => false,
                    }
            }
            Left::Nothing => false,
            Left::Unknown => now.changed <= self.ending.ended,
            Left::Entry(left) if left.kind != now.kind || (left.mode != now.mode && !self.is_resumed) => {
                false
            }
            Left::Entry(_) if now.kind != Kind::File => true,
            Left::Entry(State { digest: Some(digest), .. }) => {
                held.digest(&item.path.0).is_ok_and(|own| own == *digest)
            }
            Left::Entry(left) => (left.size, left.modified) == (now.size, now.modified),
        };
        is_left || (self.is_resumed && self.is_half_restored(now, held))
    }

    /// Whether a file holds the start of its own old bytes.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
    fn is_half_restored(&self, now: &State, held: &Held) -> bool {
        let compare = || {
            let (old, new) = (File::open(self.run.part.saved(now)?).ok()?, held.read().ok()?);
            let mut old = BufReader::new(old).bytes();
            Some(
                BufReader::new(new)
                    .bytes()
                    .all(|byte| byte.is_ok_and(|byte| old.next().is_some_and(|old| old.ok() == Some(byte)))),
            )
        };
        compare() == Some(true)
    }
}

/// Once the user has committed on top of a run, moving `HEAD` or the index back would set them against the branch.
fn keep_used_checkouts(entries: &mut [Entry]) {
    let used = entries.iter().filter(|entry| matches!(entry.status, Status::Kept(_))).filter_map(|entry| {
        let is_of_branches =
            |above: &&Path| above.ends_with(".git/refs/heads") || above.ends_with(".git/logs/HEAD");
        Some(entry.path().ancestors().find(is_of_branches)?.ancestors().nth(2)?.to_owned())
    });
    for repository in HashSet::<PathBuf>::from_iter(used) {
        keep(entries, USED_CHECKOUT, |entry| {
            ["HEAD", "index"].iter().any(|name| entry.path() == repository.join(name))
        });
    }
}

/// Taking the run's files out of a repository that it made would break the commits that were added since.
fn keep_used_repositories(entries: &mut [Entry], touched: &HashSet<PathBuf>) {
    let made = entries.iter().filter(|entry| entry.item.before.is_none() && entry.path().ends_with(".git"));
    let is_used = |top: &PathBuf| {
        let within = || entries.iter().filter(|entry| entry.path().starts_with(top));
        let mut names = within().flat_map(|entry| {
            let is_folder = entry.now.as_ref().is_some_and(|now| now.kind == Kind::Folder);
            is_folder.then(|| fs::read_dir(entry.path()).ok()).flatten().into_iter().flatten().flatten()
        });
        within().any(|entry| matches!(entry.status, Status::Kept(_)))
            || names.any(|name| !touched.contains(&name.path()))
    };
    for top in Vec::from_iter(made.map(|entry| entry.path().to_owned()).filter(is_used)) {
        for entry in entries.iter_mut().filter(|entry| entry.is_pending() && entry.path().starts_with(&top)) {
            entry.status = Status::Kept(USED_REPOSITORY.into());
        }
    }
}

/// A file that was only moved has no saved copy, so it must still be where the run left it.
fn keep_what_has_no_source(run: &Run, entries: &mut [Entry]) -> bool {
    // It may lie in a folder that the run has locked. `undo` opens those up before it decides.
    let has_locked = entries
        .iter()
        .any(|entry| entry.is_pending() && entry.now.is_none() && Held::at(entry.path()).is_err());
    let holders = entries.iter().filter(|entry| !matches!(entry.status, Status::Kept(_)));
    let present: HashSet<String> = holders
        .filter_map(|entry| match (&entry.status, &entry.now) {
            (Status::Restored, Some(now)) => Some(now.inode.clone()),
            _ => entry.left_file().map(Into::into),
        })
        .collect();
    keep(entries, MOVED_AWAY, |entry| {
        entry.old_file().filter(|_| !has_locked).is_some_and(|before| {
            !present.contains(&before.inode)
                && run.part.saved(before).is_none()
                && run.staged(entry.path(), before).is_none()
        })
    })
}

/// A file that cannot go back to where it came from must not be removed from where it is.
fn keep_only_copies(run: &Run, entries: &mut [Entry]) -> bool {
    let mut goes_back: HashMap<String, bool> = HashMap::new();
    for entry in &*entries {
        if let Some(before) = entry.old_file().filter(|before| run.part.saved(before).is_none()) {
            *goes_back.entry(before.inode.clone()).or_default() |= !matches!(entry.status, Status::Kept(_));
        }
    }
    keep(entries, ONLY_COPY, |entry| {
        entry.left_file().is_some_and(|inode| goes_back.get(inode) == Some(&false))
    })
}

/// Returns whether it kept any.
fn keep(entries: &mut [Entry], why: &str, must_stay: impl Fn(&Entry) -> bool) -> bool {
    let staying = entries.iter_mut().filter(|entry| entry.is_pending() && must_stay(entry));
    staying.map(|entry| entry.status = Status::Kept(why.into())).count() > 0
}
