//! Locks and records of installed skills. A lock travels with a project and is untrusted, so it can only lower a
//! skill's trust. The records in the user's state folder say where each skill came from.

mod allowed;
pub mod foreign_mark;
mod lock;
pub mod project;
mod record;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use skillbridge_base::files::slashed;
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_base::words::fold;

pub use self::allowed::{Allowed, BoundSecret, HostRule, Refused, Want};
pub use self::lock::{Difference, LOCK, Lock, Locked, digests_of, is_foreign};
pub use self::record::{Environment, Installation, Record, Track};
use crate::{Folder, Snapshot, Trust};

/// A key within this distance of a skill's path may be a misspelling of that path.
const MAX_EDIT_DISTANCE: usize = 3;

/// Where a skill came from, as the gate needs to know it.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// The source, if exactly these bytes were installed from it.
    pub source: Option<String>,
    /// Each source that a lock or an earlier installation names for the skill. These can only count against it.
    pub claimed_sources: Vec<String>,
    /// Whether the skill comes from a third party.
    pub is_foreign: bool,
    /// The trust that `install --trust` gave the skill.
    pub trust: Option<Trust>,
    /// How the skill differs from its lock.
    pub drift: Option<Problem>,
    pub environment: Option<Environment>,
}

impl From<&Installation> for Provenance {
    fn from(Installation { source, is_foreign, trust, environment, .. }: &Installation) -> Self {
        Self {
            source: Some(source.clone()),
            claimed_sources: Vec::new(),
            is_foreign: *is_foreign,
            trust: *trust,
            drift: None,
            environment: environment.clone(),
        }
    }
}

#[derive(Debug)]
struct ParsedLock {
    lock: Lock,
    /// Each store that the keys name, and its canonical path. One agent's folder is often a link to another's.
    stores: Vec<(String, PathBuf)>,
}

impl ParsedLock {
    fn read(file: &Path) -> Result<Self, Problem> {
        let lock = Lock::read(file)?;
        let stores: std::collections::BTreeSet<_> =
            lock.skills.keys().filter_map(|key| Some(key.rsplit_once('/')?.0)).collect();
        let real = |store: &str| Some((store.to_owned(), place_of(store, file, None)?.canonicalize().ok()?));
        Ok(Self { stores: stores.into_iter().filter_map(real).collect(), lock })
    }

    /// Whether the skill differs from an entry that was clearly meant for it but whose key names no folder. A fresh
    /// clone has no records, so the key and the files decide.
    fn has_misspelt_key(
        &self,
        keys: &[String],
        (folder, snapshot): (&Folder, &Snapshot),
        file: &Path,
        store: Option<&Path>,
    ) -> bool {
        let files = std::cell::LazyCell::new(|| digests_of(snapshot));
        // Outside a store, a skill with the same files is probably the entry's source, or a fork.
        let is_in_store = folder
            .canonical
            .parent()
            .is_some_and(|parent| places::is_agent_skill_folder(parent) || Some(parent) == store);
        let meant = self.lock.skills.iter().find(|(key, locked)| {
            let is_near = || {
                keys.iter()
                    .any(|own| strsim::damerau_levenshtein(&fold(own), &fold(key)) <= MAX_EDIT_DISTANCE)
            };
            let same = locked.files.iter().filter(|(path, digest)| files.get(*path) == Some(digest)).count();
            let is_meant = if 2 * same >= locked.files.len() {
                is_in_store || is_near()
            } else {
                files.len() > 1 && locked.files.keys().eq(files.keys()) && is_near()
            };
            is_meant && place_of(key, file, store).is_none_or(|place| !place.exists())
        });
        meant.is_some_and(|(_, locked)| locked.drift(snapshot).is_some())
    }
}

/// The folder that a key of this lock names.
fn place_of(key: &str, lock: &Path, store: Option<&Path>) -> Option<PathBuf> {
    match key.split_once('/') {
        Some(("~", rest)) => Some(places::home()?.join(rest)),
        Some(("$STORE", rest)) => Some(store?.join(rest)),
        _ => Some(lock.with_file_name(key)),
    }
}

fn unpinned(lock: &Path) -> Problem {
    let message = "the skill has changed since it was installed, and no key of its lock names its folder";
    let remedy = "mend the key, and run `skillbridge install`; if the folder is your own work, `skillbridge uninstall` keeps a copy that you can put back";
    Problem::new("lock.drifted", message, remedy).at(lock)
}

/// Works out the provenance of skills, and reads each lock only once.
#[derive(Debug, Default)]
pub struct Ledger {
    locks: Mutex<HashMap<PathBuf, Result<Arc<ParsedLock>, Problem>>>,
    store_and_lock: OnceLock<Option<(PathBuf, PathBuf)>>,
}

impl Ledger {
    pub fn provenance(&self, folder: &Folder, snapshot: &Snapshot) -> Result<Provenance, Problem> {
        // A folder inside an installed skill can be loaded as a skill too, and must not get more trust than the
        // outer one.
        let outer = folder.canonical.ancestors().skip(1).map(Path::to_owned);
        let records: Vec<_> = places_of(folder)
            .into_iter()
            .chain(outer)
            .filter_map(|place| Record::read(&place).transpose())
            .collect::<Result<_, _>>()?;
        let installations = || records.iter().flat_map(Record::installations);
        let own = installations().find(|installation| snapshot.has_digest(installation.digest));
        let mut provenance = own.map(Provenance::from).unwrap_or_else(|| Provenance {
            is_foreign: installations().any(|other| other.is_foreign)
                || folder.canonical.ancestors().any(foreign_mark::is_marked),
            trust: installations()
                .filter_map(|other| other.trust)
                .min()
                .filter(|trust| *trust < Trust::Local),
            ..Provenance::default()
        });
        provenance.claimed_sources.extend(installations().map(|other| other.source.clone()));
        // The folder has been moved into place, and the lock is about to be written.
        if records
            .iter()
            .filter_map(|record| record.pending.as_ref())
            .any(|pending| pending.digest == snapshot.digest)
        {
            return Ok(provenance);
        }
        self.compare_with_locks(folder, snapshot, &records, &mut provenance)?;
        Ok(provenance)
    }

    /// Sets `drift`, and `is_foreign` if no record has these bytes and a lock names a remote source.
    fn compare_with_locks(
        &self,
        folder: &Folder,
        snapshot: &Snapshot,
        records: &[Record],
        provenance: &mut Provenance,
    ) -> Result<(), Problem> {
        let is_recorded = provenance.source.is_some();
        let beneath = |key: &str, top: &Path| {
            Some(format!("{key}/{}", slashed(folder.canonical.strip_prefix(top).ok()?)))
        };
        let named = records.iter().map(|record| {
            (record.lock.clone(), beneath(&record.key, &record.path).unwrap_or_else(|| record.key.clone()))
        });
        let usual = self.store_and_lock.get_or_init(project::store_and_lock).as_ref();
        let in_store = usual.and_then(|(store, lock)| Some((lock.clone(), beneath("$STORE", store)?)));
        let (mut is_pinned, mut misspelt) = (false, None);
        for (file, key) in locks_over(folder).chain(named).chain(in_store) {
            let known = self.lock(&file)?;
            let by_link = known.stores.iter().filter_map(|(store, real)| beneath(store, real));
            let keys: Vec<_> = [key].into_iter().chain(by_link).collect();
            let Some((locked, within)) = keys.iter().find_map(|key| known.lock.entry_for(key)) else {
                let store = usual.map(|(store, _)| &**store);
                misspelt = misspelt.or_else(|| {
                    known.has_misspelt_key(&keys, (folder, snapshot), &file, store).then(|| unpinned(&file))
                });
                continue;
            };
            is_pinned = true;
            provenance.claimed_sources.push(locked.source.clone());
            provenance.is_foreign |= !is_recorded && is_foreign(&locked.source);
            let drift = || locked.drift_within(within, snapshot).map(|drift| drift.at(&*file));
            provenance.drift = provenance.drift.take().or_else(drift);
        }
        // Corrupting a skill's key must not free the skill from its lock.
        if !is_pinned && !is_recorded {
            let dropped_from = records.iter().map(|record| &record.lock).find(|lock| lock.exists());
            provenance.drift = dropped_from.map(|lock| unpinned(lock)).or(misspelt);
        }
        Ok(())
    }

    fn lock(&self, file: &Path) -> Result<Arc<ParsedLock>, Problem> {
        let mut known = lock(&self.locks);
        known.entry(file.into()).or_insert_with(|| ParsedLock::read(file).map(Arc::new)).clone()
    }
}

/// The skill's canonical path, and each link to it, since a link may have replaced an installed folder.
fn places_of(folder: &Folder) -> Vec<PathBuf> {
    let place = |path: &PathBuf| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let links = folder.paths().filter(|path| **path != folder.canonical).filter_map(place);
    let mut places: Vec<_> = [folder.canonical.clone()].into_iter().chain(links).collect();
    places.dedup();
    places
}

/// Each lock that could hold the skill, with the key that it would have there.
fn locks_over(folder: &Folder) -> impl Iterator<Item = (PathBuf, String)> {
    let mut paths: Vec<_> = folder.paths().collect();
    paths.dedup();
    paths.into_iter().flat_map(|path| {
        let in_project =
            |project: &Path| Some((project.join(LOCK), slashed(path.strip_prefix(project).ok()?)));
        let in_home = || {
            Some((
                places::user()?.join(LOCK),
                format!("~/{}", slashed(path.strip_prefix(places::home()?).ok()?)),
            ))
        };
        path.ancestors().skip(1).filter_map(in_project).chain(in_home()).collect::<Vec<_>>()
    })
}

/// The files that provenance depends on. While they are unchanged, so is the provenance of unchanged skills.
pub fn files<'a>(folders: impl Iterator<Item = &'a Folder>) -> std::collections::BTreeSet<PathBuf> {
    let in_cwd = std::env::current_dir()
        .into_iter()
        .flat_map(|cwd| cwd.ancestors().map(|above| above.join(LOCK)).collect::<Vec<_>>());
    folders.flat_map(locks_over).map(|(file, _)| file).chain(in_cwd).chain(record::folder()).collect()
}
