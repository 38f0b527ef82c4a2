//! Changes a store, its lock and its records as one. A journal lets the next command finish what a killed one began.
//!
//! The order keeps the gate right at every moment: a record names both the old bytes and the new
//! before a folder is exchanged, and drops the old only once the lock has the new.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::registry::Registry;
use super::scratch::{new_folder_in, state, state_file, take_turn, unwritable};
use super::tree;
use crate::base::digest::Digest;
use crate::base::files;
use crate::base::problem::Problem;
use crate::ledger::{Environment, Installation, Lock, Locked, Record, stranger};
use crate::policy::{Permit, Placement};
use crate::skill::{STAGING, Snapshot};

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 512 << 20;

/// What is written down of a skill that enters.
#[derive(Serialize, Deserialize)]
pub(super) struct Arrival {
    pub(super) locked: Locked,
    pub(super) installation: Installation,
    pub(super) registered: Value,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manner {
    /// Whether a `registry.json` is begun if there is none.
    pub(super) wants_registry: bool,
    /// Otherwise only what is written down changes.
    pub(super) moves_folder: bool,
}

#[derive(Serialize, Deserialize)]
struct Change {
    folder: PathBuf,
    key: String,
    /// In the store, so that a rename reaches it. It holds `new`, and later what was replaced.
    staging: PathBuf,
    /// `None` for a skill that leaves.
    arrival: Option<Arrival>,
    manner: Manner,
    /// Of `new`, by which it is known in its place even if it has been edited there.
    identity: Option<String>,
    /// What lay in its place, and what the lock had. Nothing else is replaced.
    found: Option<Digest>,
    entry: Option<Locked>,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    changes: Vec<Change>,
}

/// One process at a time has one, and nothing of an earlier one is left undone.
pub(super) struct Transaction {
    lock: PathBuf,
    journal: PathBuf,
    changes: Vec<Change>,
    /// The outermost first.
    created: Vec<PathBuf>,
    _turns: (File, Option<File>),
}

/// What takes back one step.
enum Undo {
    Record(Box<Record>),
    Exchange(PathBuf, PathBuf),
    Registry(Registry),
}

impl Transaction {
    #[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
    pub(super) fn begin(lock: &Path) -> Result<Self, Problem> {
        let turn = take_turn("store")?;
        // For other users of the project, where a folder can be locked.
        let shared =
            lock.parent().and_then(|folder| File::open(folder).ok()).filter(|folder| folder.lock().is_ok());
        let journal = journal_of(lock)?;
        let mut this = Self {
            lock: lock.into(),
            journal,
            changes: Vec::new(),
            created: Vec::new(),
            _turns: (turn, shared),
        };
        let damaged = || {
            Problem::new(
                "store.state",
                "cannot read the journal",
                "remove this file, and run `skillbridge install`",
            )
            .at(&*this.journal)
        };
        if let Some(bytes) = files::read_if_there(&this.journal, MAX_BYTES).map_err(|_| damaged())? {
            let journal =
                serde_json::from_slice::<Journal>(&bytes).ok().filter(|own| own.version == FORMAT_VERSION);
            this.changes = journal.ok_or_else(damaged)?.changes;
            let records = this.carry_out(&mut Vec::new(), true)?;
            this.finish(records)?;
        }
        Ok(this)
    }

    /// For a command that only reads, and should work where nothing can be written.
    pub(super) fn to_read(lock: &Path) -> Result<Option<Self>, Problem> {
        let has_journal = journal_of(lock).is_ok_and(|journal| journal.exists());
        Self::begin(lock).map(Some).or_else(|problem| if has_journal { Err(problem) } else { Ok(None) })
    }

    /// Copies the very bytes that the permit is for into the store, beside their place.
    pub(super) fn add(
        &mut self,
        (permit, snapshot): (Permit<Placement>, &Snapshot),
        key: String,
        arrival: Option<Arrival>,
        manner: Manner,
    ) -> Result<(), Problem> {
        let Placement { folder } = permit.redeem(Some(snapshot))?;
        let store = store_of(&folder);
        let all = store.join(STAGING);
        if !self.changes.iter().any(|other| other.staging.starts_with(&all)) {
            let missing = store.ancestors().take_while(|above| above.symlink_metadata().is_err());
            self.created.splice(..0, missing.map(Path::to_owned).collect::<Vec<_>>().into_iter().rev());
            // What a killed process has left, or a link that came with the project.
            let _ = fs::remove_dir_all(&all);
            fs::create_dir_all(store).and_then(|()| fs::create_dir(&all)).map_err(unwritable(store))?;
            let _ = fs::write(all.join(".gitignore"), "*\n");
        }
        let staging = new_folder_in(&all).map_err(unwritable(store))?;
        let (new, is_foreign) =
            (staging.join("new"), arrival.as_ref().map(|arrival| arrival.installation.is_foreign));
        let found = content(&folder);
        let change = self.changes.push_mut(Change {
            folder,
            key,
            staging,
            arrival,
            manner,
            identity: None,
            found,
            entry: None,
        });
        let Some(is_foreign) = is_foreign else { return Ok(()) };
        fs::create_dir(&new).map_err(unwritable(&new))?;
        change.identity = files::identity(&new);
        if is_foreign {
            stranger::mark(&new).map_err(unwritable(&state()?))?;
        }
        tree::copy(snapshot, &new, true)
    }

    /// After a failure, all is as it was.
    pub(super) fn commit(mut self) -> Result<(), Problem> {
        let lock = Lock::read(&self.lock)?;
        self.changes.iter_mut().for_each(|change| change.entry = lock.skills.get(&change.key).cloned());
        let journal = Journal { version: FORMAT_VERSION, changes: std::mem::take(&mut self.changes) };
        let written = files::replace_with_json(&self.journal, &journal).map_err(unwritable(&self.journal));
        self.changes = journal.changes;
        let mut done = Vec::new();
        let problem = match written.and_then(|()| self.carry_out(&mut done, false)) {
            // It has happened. If the records cannot be tidied now, the journal stays for the next command.
            Ok(records) => return self.finish(records).or(Ok(())),
            Err(problem) => problem,
        };
        let take_back = |step| match step {
            Undo::Record(record) => record.write().is_ok(),
            Undo::Exchange(one, other) => exchange(&one, &other).is_ok(),
            Undo::Registry(registry) => registry.write().is_ok(),
        };
        if done.into_iter().rev().all(take_back)
            && (!self.journal.exists() || fs::remove_file(&self.journal).is_ok())
        {
            return Err(problem);
        }
        Err(Problem {
            remedy: format!("{}; the next command will then finish the change", problem.remedy),
            ..problem
        })
    }

    /// Every step may have been done already. Returns each record as it is to be, with the environment that it had.
    /// A replay leaves alone whatever someone has changed since.
    fn carry_out(
        &self,
        done: &mut Vec<Undo>,
        is_replay: bool,
    ) -> Result<Vec<(Record, Option<Environment>)>, Problem> {
        let mut lock = Lock::read(&self.lock)?;
        let (locked_before, mut records) = (lock.skills.clone(), Vec::new());
        for change in &self.changes {
            let Change { folder, key, arrival, .. } = change;
            let known = Record::read(folder)?;
            let known = known.unwrap_or_else(|| Record::new(folder.clone(), self.lock.clone(), key.clone()));
            let mut record = known.clone();
            record.pending = arrival.as_ref().map(|arrival| arrival.installation.clone());
            record.write().map_err(unwritable(&state()?))?;
            done.push(Undo::Record(known.into()));
            let is_entry_as_found = lock.skills.get(key) == change.entry.as_ref();
            if !change.move_folder(is_entry_as_found, done)? {
                if !is_replay {
                    let message =
                        format!("something else has changed {} meanwhile", store_of(folder).display());
                    return Err(Problem::new("store.changed", message, "run the command again"));
                }
                record.pending = None;
                records.push((record, None));
                continue;
            }
            if arrival.as_ref().is_some_and(|arrival| arrival.installation.is_foreign) {
                stranger::mark(folder).map_err(unwritable(&state()?))?;
            }
            let mut registry = Registry::read(store_of(folder))?;
            let (before, name) = (registry.clone(), folder.file_name().unwrap_or_default().to_string_lossy());
            registry.set(
                &name,
                arrival.as_ref().map(|arrival| &arrival.registered),
                change.manner.wants_registry,
            )?;
            done.push(Undo::Registry(before));
            match arrival {
                _ if !is_entry_as_found => None,
                Some(arrival) => lock.skills.insert(key.clone(), arrival.locked.clone()),
                None => lock.skills.remove(key),
            };
            let replaced = std::mem::replace(&mut record.current, record.pending.take());
            (record.lock, record.key) = (self.lock.clone(), key.clone());
            records.push((record, replaced.and_then(|replaced| replaced.environment)));
        }
        if lock.skills != locked_before {
            files::replace_with_json(&self.lock, &lock).map_err(unwritable(&self.lock))?;
        }
        Ok(records)
    }

    fn finish(&mut self, records: Vec<(Record, Option<Environment>)>) -> Result<(), Problem> {
        for (record, environment) in records {
            record.write().map_err(unwritable(&state()?))?;
            let kept = record.current.and_then(|current| current.environment).map(|kept| kept.name);
            let unused = environment.filter(|old| Some(&old.name) != kept.as_ref());
            unused
                .as_ref()
                .and_then(Environment::folder)
                .into_iter()
                .for_each(|old| drop(fs::remove_dir_all(old)));
        }
        fs::remove_file(&self.journal).map_err(unwritable(&self.journal))?;
        self.clear_away();
        Ok(())
    }

    fn clear_away(&mut self) {
        if self.journal.exists() {
            return;
        }
        self.changes.iter().for_each(|change| stranger::forget(&change.staging.join("new")));
        for all in self.changes.drain(..).filter_map(|change| Some(change.staging.parent()?.to_owned())) {
            let _ = fs::remove_dir_all(all);
        }
        // Only if they are empty.
        self.created.drain(..).rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.clear_away();
    }
}

impl Change {
    /// Returns whether the store is now as intended. It is not if someone else has been at work there.
    fn move_folder(&self, may_begin: bool, done: &mut Vec<Undo>) -> Result<bool, Problem> {
        let new = self.staging.join("new");
        let is_intended = |folder: &Path| match &self.arrival {
            Some(arrival) => tree::is_as_locked(folder, &arrival.locked),
            None => folder.symlink_metadata().is_err(),
        };
        let has_moved = match self.arrival {
            Some(_) => self.identity.is_some() && self.identity == files::identity(&self.folder),
            None => new.symlink_metadata().is_ok(),
        };
        if !self.manner.moves_folder || has_moved || is_intended(&self.folder) {
            return Ok(true);
        }
        let is_as_found = content(&self.folder).is_none_or(|now| Some(now) == self.found);
        if !(may_begin && is_as_found && self.staging.is_dir() && is_intended(&new)) {
            return Ok(false);
        }
        exchange(&new, &self.folder).map_err(unwritable(&self.folder))?;
        done.push(Undo::Exchange(new, self.folder.clone()));
        Ok(true)
    }
}

/// `None` if nothing lies there.
fn content(folder: &Path) -> Option<Digest> {
    folder.symlink_metadata().ok()?;
    Some(tree::snapshot(folder).map_or(Digest::ZERO, |snapshot| snapshot.digest))
}

fn journal_of(lock: &Path) -> Result<PathBuf, Problem> {
    state_file("journals", lock)
}

fn store_of(folder: &Path) -> &Path {
    folder.parent().unwrap_or(folder)
}

/// Either may be missing. It is one step unless both exist on a file system that cannot exchange them.
fn exchange(staged: &Path, placed: &Path) -> io::Result<()> {
    if staged.symlink_metadata().is_err() {
        return fs::rename(placed, staged);
    }
    if placed.symlink_metadata().is_err() {
        return fs::rename(staged, placed);
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, staged, CWD, placed, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    let aside = staged.with_file_name("old");
    fs::rename(placed, &aside)?;
    fs::rename(staged, placed).inspect_err(|_| drop(fs::rename(&aside, placed)))?;
    fs::rename(aside, staged)
}
