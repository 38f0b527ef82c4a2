//! What is written down about installed skills. A lock travels with a project and may be anyone's,
//! so it can only lower a skill. The records in the user's state folder say where one came from.

mod lock;
pub(crate) mod project;
mod record;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

pub use self::lock::Difference;
pub(crate) use self::lock::{LOCK, Lock, Locked, digests_of, is_foreign};
pub(crate) use self::record::{Environment, Installation, Record, Track, stranger};
use crate::base::files::slashed;
use crate::base::places;
use crate::base::problem::Problem;
use crate::base::sync::lock;
use crate::skill::{Folder, Snapshot, Trust};

/// What the gate is to know of how a skill came to be where it is.
#[derive(Clone, Debug, Default)]
pub(crate) struct Provenance {
    /// Only if these very bytes were installed from there.
    pub(crate) source: Option<String>,
    /// Whether it is a stranger's.
    pub(crate) is_foreign: bool,
    /// What `install --trust` gave it.
    pub(crate) trust: Option<Trust>,
    /// How it differs from its lock.
    pub(crate) drift: Option<Problem>,
    pub(crate) environment: Option<Environment>,
}

impl From<&Installation> for Provenance {
    fn from(Installation { source, is_foreign, trust, environment, .. }: &Installation) -> Self {
        Self {
            source: Some(source.clone()),
            is_foreign: *is_foreign,
            trust: *trust,
            drift: None,
            environment: environment.clone(),
        }
    }
}

#[derive(Debug)]
struct Known {
    lock: Lock,
    /// Each store of its keys, and where that really lies: one agent's folder is often a link to another's.
    stores: Vec<(String, PathBuf)>,
}

impl Known {
    fn read(file: &Path) -> Result<Self, Problem> {
        let lock = Lock::read(file)?;
        let stores: std::collections::BTreeSet<_> =
            lock.skills.keys().filter_map(|key| Some(key.rsplit_once('/')?.0)).collect();
        let real = |store: &str| {
            let path = store
                .strip_prefix("~/")
                .map_or_else(|| Some(file.with_file_name(store)), |rest| Some(places::home()?.join(rest)));
            Some((store.to_owned(), path?.canonicalize().ok()?))
        };
        Ok(Self { stores: stores.into_iter().filter_map(real).collect(), lock })
    }
}

/// Reads each lock once.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    locks: Mutex<HashMap<PathBuf, Result<Arc<Known>, Problem>>>,
    store_and_lock: OnceLock<Option<(PathBuf, PathBuf)>>,
}

impl Ledger {
    pub(crate) fn provenance(&self, folder: &Folder, snapshot: &Snapshot) -> Result<Provenance, Problem> {
        // A folder within an installed skill can be taken for a skill too, and is no better than that one.
        let outer = folder.canonical.ancestors().skip(1).map(Path::to_owned);
        let records: Vec<_> = places_of(folder)
            .into_iter()
            .chain(outer)
            .filter_map(|place| Record::read(&place).transpose())
            .collect::<Result<_, _>>()?;
        let installations = || records.iter().flat_map(Record::installations);
        let own = installations().find(|installation| installation.digest == snapshot.digest);
        let mut provenance = own.map(Provenance::from).unwrap_or_else(|| Provenance {
            is_foreign: installations().any(|other| other.is_foreign)
                || folder.canonical.ancestors().any(stranger::is_marked),
            trust: installations()
                .filter_map(|other| other.trust)
                .min()
                .filter(|trust| *trust < Trust::Local),
            ..Provenance::default()
        });
        // The folder has been moved into place, and the lock is about to be written.
        if records
            .iter()
            .filter_map(|record| record.pending.as_ref())
            .any(|pending| pending.digest == snapshot.digest)
        {
            return Ok(provenance);
        }
        let beneath = |key: &str, top: &Path| {
            Some(format!("{key}/{}", slashed(folder.canonical.strip_prefix(top).ok()?)))
        };
        let named = records.iter().map(|record| {
            (record.lock.clone(), beneath(&record.key, &record.path).unwrap_or_else(|| record.key.clone()))
        });
        let usual = self.store_and_lock.get_or_init(project::store_and_lock).as_ref();
        let in_store = usual.and_then(|(store, lock)| Some((lock.clone(), beneath("$STORE", store)?)));
        for (file, key) in locks_over(folder).chain(named).chain(in_store) {
            let known = self.lock(&file)?;
            let by_link = known.stores.iter().filter_map(|(store, real)| beneath(store, real));
            let keys: Vec<_> = [key].into_iter().chain(by_link).collect();
            let Some((locked, within)) = keys.iter().find_map(|key| known.lock.holding(key)) else {
                continue;
            };
            provenance.is_foreign |= own.is_none() && is_foreign(&locked.source);
            let drift = || locked.drift_within(within, snapshot).map(|drift| drift.at(&*file));
            provenance.drift = provenance.drift.or_else(drift);
        }
        Ok(provenance)
    }

    fn lock(&self, file: &Path) -> Result<Arc<Known>, Problem> {
        let mut known = lock(&self.locks);
        known.entry(file.into()).or_insert_with(|| Known::read(file).map(Arc::new)).clone()
    }
}

/// Where it really lies, and each link to it, since one may have been put in an installed folder's place.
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

/// While these stay as they are, so does the provenance of unchanged skills.
pub(crate) fn files<'a>(folders: impl Iterator<Item = &'a Folder>) -> std::collections::BTreeSet<PathBuf> {
    let in_cwd = std::env::current_dir()
        .into_iter()
        .flat_map(|cwd| cwd.ancestors().map(|above| above.join(LOCK)).collect::<Vec<_>>());
    folders.flat_map(locks_over).map(|(file, _)| file).chain(in_cwd).chain(record::folder()).collect()
}
