//! Changes a store, its lock and its records atomically. A journal lets the next command finish what a killed one
//! began.
//!
//! The order of steps keeps the gate correct at every moment. A record names both the old and the new bytes before a
//! folder is exchanged, and drops the old only once the lock has the new.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillbridge_base::digest::Digest;
use skillbridge_base::files::{self, exchange};
use skillbridge_base::problem::Problem;
use skillbridge_policy::Placement;
use skillbridge_runtime::Permit;
use skillbridge_skill::ledger::{Environment, Installation, Lock, Locked, Record, foreign_mark};
use skillbridge_skill::{Durability, STAGING, Snapshot};

use super::registry::Registry;
use super::scratch::{acquire_lock, new_folder_in, state, state_file, unwritable};
use super::{backup, tree};

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 512 << 20;

/// The entries for a skill in the lock, its record and the registry.
#[derive(Serialize, Deserialize)]
pub(crate) struct IncomingSkill {
    pub(crate) locked: Locked,
    pub(crate) installation: Installation,
    pub(crate) registered: Value,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ChangeOptions {
    /// Whether to create `registry.json` if there is none.
    pub(crate) wants_registry: bool,
    /// If false, only the lock, the record and the registry change.
    pub(crate) moves_folder: bool,
}

#[derive(Serialize, Deserialize)]
struct Change {
    folder: PathBuf,
    key: String,
    /// A folder inside the store, so that a rename can reach it. It holds `new`, which later holds the replaced
    /// folder.
    staging: PathBuf,
    /// `None` for a skill that is being removed.
    #[serde(rename = "arrival")]
    incoming: Option<IncomingSkill>,
    #[serde(rename = "manner")]
    change_options: ChangeOptions,
    /// The identity of `new`, by which a replay recognises it at the destination even after an edit.
    identity: Option<String>,
    /// The digest of the destination, and the lock's entry, when the change was made. Nothing else is replaced.
    found: Option<Digest>,
    entry: Option<Locked>,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    changes: Vec<Change>,
}

/// Only one process at a time holds a transaction. Beginning one first finishes any that was interrupted.
pub(crate) struct Transaction {
    lock: PathBuf,
    journal: PathBuf,
    changes: Vec<Change>,
    /// The folders that were created for the store, outermost first.
    created: Vec<PathBuf>,
    /// Backups of the folders that will be replaced or removed. They are deleted if that does not happen.
    kept: Vec<PathBuf>,
    _locks: (File, Option<File>),
}

/// How to undo one step.
enum Undo {
    Record(Box<Record>),
    Exchange(PathBuf, PathBuf),
    Registry(Registry),
}

impl Transaction {
    #[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
    pub(crate) fn begin(lock: &Path) -> Result<Self, Problem> {
        let user_lock = acquire_lock("store")?;
        // Also lock the project's folder against other users, if the file system allows that.
        let shared =
            lock.parent().and_then(|folder| File::open(folder).ok()).filter(|folder| folder.lock().is_ok());
        let journal = journal_of(lock)?;
        let mut this = Self {
            lock: lock.into(),
            journal,
            changes: Vec::new(),
            created: Vec::new(),
            kept: Vec::new(),
            _locks: (user_lock, shared),
        };
        let damaged = || {
            Problem::new(
                "store.state", "cannot read the journal", "remove this file, and run `skillbridge install`",
            )
            .at(&*this.journal)
        };
        if let Some(bytes) = files::read_state_or_config(&this.journal, MAX_BYTES).map_err(|_| damaged())? {
            let journal =
                serde_json::from_slice::<Journal>(&bytes).ok().filter(|own| own.version == FORMAT_VERSION);
            this.changes = journal.ok_or_else(damaged)?.changes;
            let records = this.apply(&mut Vec::new(), true)?;
            this.finish(records)?;
        }
        Ok(this)
    }

    /// For a read-only command, which should also work where nothing can be written.
    pub(crate) fn to_read(lock: &Path) -> Result<Option<Self>, Problem> {
        let has_journal = journal_of(lock).is_ok_and(|journal| journal.exists());
        Self::begin(lock).map(Some).or_else(|problem| if has_journal { Err(problem) } else { Ok(None) })
    }

    /// Stages exactly the bytes that the permit covers. Returns the backup of the folder that is there now, if that
    /// folder has local changes.
    pub(crate) fn add(
        &mut self,
        permit: Permit<Placement>,
        snapshot: &Snapshot,
        key: String,
        incoming: Option<IncomingSkill>,
        change_options: ChangeOptions,
    ) -> Result<Option<PathBuf>, Problem> {
        let Placement { folder, is_install } = permit.redeem(Some(snapshot))?;
        if is_install != incoming.is_some() {
            return Err(Problem::new("usage", "the permit is for another change", "report this as a bug"));
        }
        let staging = self.new_staging_folder(store_of(&folder))?;
        let (new, is_foreign) =
            (staging.join("new"), incoming.as_ref().map(|incoming| incoming.installation.is_foreign));
        let found = content(&folder);
        let stays = !change_options.moves_folder
            || incoming.as_ref().is_some_and(|incoming| tree::is_as_locked(&folder, &incoming.locked));
        let kept = if stays { None } else { backup::save_if_edited(&folder)? };
        self.kept.extend(kept.clone());
        let change = self.changes.push_mut(Change {
            folder,
            key,
            staging,
            incoming,
            change_options,
            identity: None,
            found,
            entry: None,
        });
        let Some(is_foreign) = is_foreign else { return Ok(kept) };
        fs::create_dir(&new).map_err(unwritable(&new))?;
        change.identity = files::identity(&new);
        if is_foreign {
            foreign_mark::mark(&new).map_err(unwritable(&state()?))?;
        }
        tree::copy(snapshot, &new, Durability::Synced).map(|()| kept)
    }

    /// Creates the store too, if it is missing.
    fn new_staging_folder(&mut self, store: &Path) -> Result<PathBuf, Problem> {
        let parent = store.join(STAGING);
        if !self.changes.iter().any(|other| other.staging.starts_with(&parent)) {
            for missing in store.ancestors().take_while(|above| above.symlink_metadata().is_err()) {
                self.created.insert(0, missing.into());
            }
            // Removes what a killed process left, or a link that came with the project.
            let _ = fs::remove_dir_all(&parent);
            fs::create_dir_all(store).and_then(|()| fs::create_dir(&parent)).map_err(unwritable(store))?;
            let _ = fs::write(parent.join(".gitignore"), "*\n");
        }
        new_folder_in(&parent).map_err(unwritable(store))
    }

    /// On failure, every step is undone.
    pub(crate) fn commit(mut self) -> Result<(), Problem> {
        let lock = Lock::read(&self.lock)?;
        for change in &mut self.changes {
            change.entry = lock.skills.get(&change.key).cloned();
        }
        let journal = Journal { version: FORMAT_VERSION, changes: std::mem::take(&mut self.changes) };
        let written = files::replace_with_json(&self.journal, &journal).map_err(unwritable(&self.journal));
        self.changes = journal.changes;
        let mut done = Vec::new();
        let problem = match written.and_then(|()| self.apply(&mut done, false)) {
            // The change has happened. If the records cannot be tidied now, the journal stays for the next command.
            Ok(records) => return self.finish(records).or(Ok(())),
            Err(problem) => problem,
        };
        let undo = |step| match step {
            Undo::Record(record) => record.write().is_ok(),
            Undo::Exchange(one, other) => exchange(&one, &other).is_ok(),
            Undo::Registry(registry) => registry.write().is_ok(),
        };
        if done.into_iter().rev().all(undo)
            && (!self.journal.exists() || fs::remove_file(&self.journal).is_ok())
        {
            return Err(problem);
        }
        let remedy = format!("{}; the next command will then finish the change", problem.remedy);
        Err(problem.with_remedy(remedy))
    }

    /// Applies the changes, any of which may have been applied already. Returns each final record, with the
    /// environment that it had before. A replay leaves alone whatever someone has changed since.
    fn apply(
        &self,
        done: &mut Vec<Undo>,
        is_replay: bool,
    ) -> Result<Vec<(Record, Option<Environment>)>, Problem> {
        let mut lock = Lock::read(&self.lock)?;
        let (locked_before, mut records) = (lock.skills.clone(), Vec::new());
        for change in &self.changes {
            let Change { folder, key, incoming, .. } = change;
            let known = Record::read(folder)?;
            let known = known.unwrap_or_else(|| Record::new(folder.clone(), self.lock.clone(), key.clone()));
            let mut record = known.clone();
            record.pending = incoming.as_ref().map(|incoming| incoming.installation.clone());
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
            if incoming.as_ref().is_some_and(|incoming| incoming.installation.is_foreign) {
                foreign_mark::mark(folder).map_err(unwritable(&state()?))?;
            }
            change.update_registry(done)?;
            match incoming {
                _ if !is_entry_as_found => None,
                Some(incoming) => lock.skills.insert(key.clone(), incoming.locked.clone()),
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
        self.kept.clear();
        for (record, environment) in records {
            record.write().map_err(unwritable(&state()?))?;
            let kept = record.current.and_then(|current| current.environment).map(|kept| kept.name);
            let unused = environment.filter(|old| Some(&old.name) != kept.as_ref());
            if let Some(folder) = unused.and_then(|unused| unused.folder()) {
                let _ = fs::remove_dir_all(folder);
            }
        }
        fs::remove_file(&self.journal).map_err(unwritable(&self.journal))?;
        self.clean_up();
        Ok(())
    }

    fn clean_up(&mut self) {
        if self.journal.exists() {
            return;
        }
        for copy in self.kept.drain(..) {
            backup::discard(&copy);
        }
        for change in &self.changes {
            foreign_mark::forget(&change.staging.join("new"));
        }
        for all in self.changes.drain(..).filter_map(|change| Some(change.staging.parent()?.to_owned())) {
            let _ = fs::remove_dir_all(all);
        }
        for folder in self.created.drain(..).rev() {
            // This fails, as it should, if the folder is not empty.
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.clean_up();
    }
}

impl Change {
    fn update_registry(&self, done: &mut Vec<Undo>) -> Result<(), Problem> {
        let mut registry = Registry::read(store_of(&self.folder))?;
        let before = registry.clone();
        let name = self.folder.file_name().unwrap_or_default().to_string_lossy();
        registry.set(
            &name,
            self.incoming.as_ref().map(|incoming| &incoming.registered),
            self.change_options.wants_registry,
        )?;
        done.push(Undo::Registry(before));
        Ok(())
    }

    /// Returns whether the store is now as intended, which is false if someone else has changed it.
    fn move_folder(&self, may_begin: bool, done: &mut Vec<Undo>) -> Result<bool, Problem> {
        let new = self.staging.join("new");
        let is_intended = |folder: &Path| match &self.incoming {
            Some(incoming) => tree::is_as_locked(folder, &incoming.locked),
            None => folder.symlink_metadata().is_err(),
        };
        let has_moved = match self.incoming {
            Some(_) => self.identity.is_some() && self.identity == files::identity(&self.folder),
            None => new.symlink_metadata().is_ok(),
        };
        if !self.change_options.moves_folder || has_moved || is_intended(&self.folder) {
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

/// The folder's digest, or `None` if nothing is there.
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
