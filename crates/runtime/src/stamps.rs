//! Tells whether the files behind a runtime have changed. It compares what `stat` says, which works on
//! every file system and through swapped links, where notifications do not.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use skillbridge_skill::{self as skill, Folder, Root, limits};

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
    plugins: u64,
}

impl Stamps {
    /// `keys` are the key files that the policy named when it was last loaded.
    pub(crate) fn take(config: &Config, keys: &[PathBuf]) -> Self {
        if config.reload.is_none() {
            return Self::default();
        }
        let roots = roots(config);
        let (folders, plugins) = skill::discover_with_plugins(&roots, &mut Vec::new());
        let (mut ledger, mut of_plugins) = (DefaultHasher::new(), DefaultHasher::new());
        plugins.iter().for_each(|plugin| of_skill(plugin).ok_or_else(SystemTime::now).hash(&mut of_plugins));
        skillbridge_skill::ledger::files(folders.iter())
            .iter()
            .for_each(|file| stamp(file, file.metadata().ok(), &mut ledger));
        let skills = folders.into_iter().map(|folder| {
            let mut hasher = DefaultHasher::new();
            (folder.paths().collect::<Vec<_>>(), &folder.roots).hash(&mut hasher);
            of_skill(&folder).ok_or_else(SystemTime::now).hash(&mut hasher);
            (folder.canonical, hasher.finish())
        });
        Self {
            policy: policy_stamp(config, &roots, keys),
            rules: rules_stamp(config),
            ledger: ledger.finish(),
            skills: skills.collect(),
            plugins: of_plugins.finish(),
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

pub(crate) fn policy_stamp(config: &Config, roots: &[Root], keys: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (rules_stamp(config), roots.iter().map(|root| &root.canonical).collect::<Vec<_>>()).hash(&mut hasher);
    folders_stamp(&config.sources.rule_folders(true)).hash(&mut hasher);
    config
        .sources
        .files(roots)
        .iter()
        .chain(keys)
        .for_each(|file| stamp(file, file.metadata().ok(), &mut hasher));
    hasher.finish()
}

pub(crate) fn rules_stamp(config: &Config) -> u64 {
    folders_stamp(&config.rule_folders(false))
}

fn folders_stamp(folders: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for path in folders.iter().flat_map(|folder| listed(folder).into_iter().chain([folder.clone()])) {
        stamp(&path, path.metadata().ok().filter(fs::Metadata::is_file), &mut hasher);
    }
    hasher.finish()
}

/// A hash of the metadata of all that a snapshot would read. `None` if a file has only just changed, as it may
/// change again unseen.
pub(crate) fn of_skill(folder: &Folder) -> Option<u64> {
    let (mut pending, mut sum, mut left, now) =
        (vec![folder.canonical.clone()], 0u64, limits::ENTRIES, SystemTime::now());
    let mut add = |path: &Path, name: &std::ffi::OsStr, metadata: Option<&fs::Metadata>| {
        let mut hasher = DefaultHasher::new();
        (path.as_os_str(), name, metadata.map(|metadata| (identity(metadata), metadata.len())))
            .hash(&mut hasher);
        // A sum does not depend on the order of a listing.
        sum = sum.wrapping_add(hasher.finish());
        (!metadata.is_some_and(|metadata| is_fresh(metadata, now))).then_some(())
    };
    // It may be a link to a file elsewhere.
    add(&folder.canonical, "".as_ref(), folder.canonical.join(&folder.file_name).metadata().ok().as_ref())?;
    let plugin = folder.plugin.as_deref();
    for entry in plugin.iter().flat_map(|plugin| &plugin.entries) {
        // Where the entry stands is a part of the scan too.
        add(
            &entry.file,
            format!("{} {}", entry.offset, entry.value).as_ref(),
            entry.file.metadata().ok().as_ref(),
        )?;
    }
    while let Some(path) = pending.pop() {
        if plugin.is_some() && path != folder.canonical && skill::plugin::is_cache(&path) {
            continue;
        }
        for entry in fs::read_dir(&path).into_iter().flatten().flatten().take(left) {
            left -= 1;
            let name = entry.file_name();
            let within = || path.strip_prefix(&folder.canonical).unwrap_or(&path).join(&name);
            if plugin.is_some_and(|plugin| !plugin.includes(&folder.canonical, &within())) {
                continue;
            }
            let metadata = entry.metadata().ok().filter(|_| name != ".git");
            add(&path, &name, metadata.as_ref())?;
            if metadata.is_some_and(|metadata| metadata.is_dir()) {
                pending.push(entry.path());
            }
        }
    }
    Some(sum)
}

/// A hash that differs for each build of the running program.
pub(crate) fn of_this_program() -> std::io::Result<u64> {
    // The program's own path may lead to a newer file by now.
    let metadata = fs::metadata("/proc/self/exe").or_else(|_| std::env::current_exe()?.metadata())?;
    let mut hasher = DefaultHasher::new();
    (identity(&metadata), metadata.len()).hash(&mut hasher);
    Ok(hasher.finish())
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
    let fresh = metadata.as_ref().is_some_and(|metadata| is_fresh(metadata, now)).then_some(now);
    (path, metadata.map(|metadata| (identity(&metadata), metadata.len())), fresh).hash(hasher);
}

fn is_fresh(metadata: &fs::Metadata, now: SystemTime) -> bool {
    changed_at(metadata).is_some_and(|time| {
        let is_coarse =
            time.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|since| since.subsec_nanos() == 0);
        now.duration_since(time).is_ok_and(|age| age < if is_coarse { COARSE_TICK } else { CLOCK_TICK })
    })
}

#[cfg(unix)]
fn changed_at(metadata: &fs::Metadata) -> Option<SystemTime> {
    let (_, seconds, nanoseconds) = identity(metadata);
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?))
}

#[cfg(not(unix))]
fn changed_at(metadata: &fs::Metadata) -> Option<SystemTime> {
    identity(metadata)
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
