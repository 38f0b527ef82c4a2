//! Tells whether the files behind a runtime have changed. It compares what `stat` says, which works on
//! every file system and through swapped links, where notifications do not.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use skillbridge_skill::{self as skill, Root, limits};

use crate::config::Config;

/// Two writes within one tick of a file system's clock leave the same time.
const CLOCK_TICK: Duration = Duration::from_millis(50);
/// The same, where times are whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// A hash for each group of files, which changes when any of those files does. All are empty for a runtime that does not reload.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamps {
    pub(crate) policy: u64,
    rules: u64,
    ledger: u64,
    pub(crate) skills: BTreeMap<PathBuf, u64>,
}

impl Stamps {
    pub(crate) fn take(config: &Config) -> Self {
        if config.reload.is_none() {
            return Self::default();
        }
        let roots = roots(config);
        let (folders, mut ledger) = (skill::discover(&roots, &mut Vec::new()), DefaultHasher::new());
        skillbridge_skill::ledger::files(folders.iter())
            .iter()
            .for_each(|file| stamp(file, file.metadata().ok(), &mut ledger));
        let skills = folders.into_iter().map(|folder| {
            let mut hasher = DefaultHasher::new();
            (folder.paths().collect::<Vec<_>>(), &folder.roots).hash(&mut hasher);
            stamp_tree(&folder.canonical, &mut hasher);
            (folder.canonical, hasher.finish())
        });
        Self {
            policy: policy_stamp(config, &roots),
            rules: rules_stamp(config),
            ledger: ledger.finish(),
            skills: skills.collect(),
        }
    }

    /// Whether a scan of this skill from then holds now.
    pub(crate) fn agree_on(&self, then: &Self, skill: &Path) -> bool {
        self.rules == then.rules
            && self.skills.get(skill).is_some_and(|now| then.skills.get(skill) == Some(now))
    }
}

pub(crate) fn roots(config: &Config) -> Vec<Root> {
    config.roots.iter().filter_map(|root| Root::open(root).ok()).collect()
}

pub(crate) fn policy_stamp(config: &Config, roots: &[Root]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (rules_stamp(config), roots.iter().map(|root| &root.canonical).collect::<Vec<_>>()).hash(&mut hasher);
    config.sources.files(roots).iter().for_each(|file| stamp(file, file.metadata().ok(), &mut hasher));
    hasher.finish()
}

fn rules_stamp(config: &Config) -> u64 {
    let mut hasher = DefaultHasher::new();
    for path in config.rules.iter().flat_map(|folder| listed(folder).into_iter().chain([folder.clone()])) {
        stamp(&path, path.metadata().ok().filter(fs::Metadata::is_file), &mut hasher);
    }
    hasher.finish()
}

/// As far as a snapshot would go.
fn stamp_tree(top: &Path, hasher: &mut DefaultHasher) {
    let (mut pending, mut left) = (listed(top), limits::ENTRIES);
    while let Some(path) = pending.pop().filter(|_| left > 0) {
        left -= 1;
        let metadata = path.symlink_metadata().ok().filter(|_| !path.ends_with(".git"));
        pending.extend(metadata.iter().filter(|metadata| metadata.is_dir()).flat_map(|_| listed(&path)));
        stamp(&path, metadata, hasher);
    }
}

fn listed(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A file that has only just been written never has the same stamp twice, as it may be written again unseen.
fn stamp(path: &Path, metadata: Option<fs::Metadata>, hasher: &mut DefaultHasher) {
    let now = SystemTime::now();
    let is_fresh = |time: SystemTime| {
        let is_coarse =
            time.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|since| since.subsec_nanos() == 0);
        now.duration_since(time).is_ok_and(|age| age < if is_coarse { COARSE_TICK } else { CLOCK_TICK })
    };
    let fresh =
        metadata.as_ref().and_then(|metadata| metadata.modified().ok()).is_some_and(is_fresh).then_some(now);
    (path, metadata.map(|metadata| (identity(&metadata), metadata.len())), fresh).hash(hasher);
}

/// Which file it is, and when it last changed in any way.
#[cfg(unix)]
fn identity(metadata: &fs::Metadata) -> (u64, i64, i64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn identity(metadata: &fs::Metadata) -> Option<SystemTime> {
    metadata.modified().ok()
}
