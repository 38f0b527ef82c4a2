//! Keeps a long-lived runtime in step with the files. It compares what `stat` says, which works on
//! every file system and through swapped links, where notifications do not.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use super::state::State;
use super::workspace::identity;
use super::{Error, RuntimeBuilder};
use crate::base::sync::lock;
use crate::skill::{self, Root, limits};

/// Two writes within one tick of a file system's clock leave the same time.
const CLOCK_TICK: Duration = Duration::from_millis(50);
/// The same, where times are whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);
/// Looking at the skills takes no more than about a tenth of the time, however many there are.
const REST_FACTOR: u32 = 10;

/// What an action begins with.
#[derive(Clone, Debug)]
pub(super) struct Current {
    /// The last that loaded.
    pub(super) state: Arc<State>,
    /// Why the files, as they are now, do not.
    pub(super) fault: Option<Error>,
}

impl Current {
    pub(super) fn usable(self) -> Result<Arc<State>, Error> {
        self.fault.map_or(Ok(self.state), Err)
    }
}

/// An action that finds a change waits for the reload, and so does each that comes after it.
#[derive(Debug)]
pub(super) struct Loaded {
    inner: Mutex<Inner>,
    /// The state of `inner`, for those who must not wait.
    last: Mutex<Arc<State>>,
}

#[derive(Debug)]
struct Inner {
    current: Current,
    /// From just before `current.state` was loaded.
    loaded: Stamps,
    /// That of the policy at the last attempt, which may have failed.
    tried: u64,
    /// When the last look at the policy began.
    looked: Instant,
    next_look: Instant,
}

impl Loaded {
    pub(super) fn new(config: &RuntimeBuilder) -> Result<Self, Error> {
        let started = Instant::now();
        let loaded = Stamps::take(config);
        let next_look = next_look(config, started);
        let current = Current { state: State::load(config, &[])?.into(), fault: None };
        let last = Mutex::new(current.state.clone());
        Ok(Self {
            inner: Mutex::new(Inner { current, tried: loaded.policy, looked: started, loaded, next_look }),
            last,
        })
    }

    /// As the policy was at `moment`, or later. So one look serves all who came before it began.
    pub(super) fn current(&self, config: &RuntimeBuilder, moment: Instant) -> Current {
        let mut inner = self.lock();
        let started = Instant::now();
        let policy = config.reload.filter(|_| inner.looked <= moment).map(|_| {
            inner.looked = started;
            policy_stamp(config, &roots(config))
        });
        if policy.is_some_and(|policy| policy != inner.tried || started >= inner.next_look) {
            let stamps = Stamps::take(config);
            inner.next_look = next_look(config, started);
            // A fault may be mended where no stamp looks, as by deleting a note in the state folder.
            if stamps != inner.loaded || inner.current.fault.is_some() {
                self.load(&mut inner, config, stamps);
            }
        }
        inner.current.clone()
    }

    pub(super) fn refresh(&self, config: &RuntimeBuilder) -> Result<(), Error> {
        let mut inner = self.lock();
        inner.loaded.skills.clear();
        self.load(&mut inner, config, Stamps::take(config));
        inner.current.clone().usable().map(drop)
    }

    pub(super) fn last(&self) -> Arc<State> {
        lock(&self.last).clone()
    }

    fn load(&self, inner: &mut Inner, config: &RuntimeBuilder, stamps: Stamps) {
        inner.load(config, stamps);
        let earlier = std::mem::replace(&mut *lock(&self.last), inner.current.state.clone());
        drop(earlier);
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        lock(&self.inner)
    }
}

impl Inner {
    fn load(&mut self, config: &RuntimeBuilder, stamps: Stamps) {
        self.tried = stamps.policy;
        match State::load(config, &self.current.state.catalog.entries) {
            Ok(mut state) => {
                for notice in state
                    .stack
                    .notices
                    .iter()
                    .filter(|notice| !self.current.state.stack.notices.contains(notice))
                {
                    tracing::warn!(name: "reload", code = notice.code, %notice);
                }
                state.keep_scans(&stamps, (&self.current.state, &self.loaded));
                tracing::info!(name: "reload", skills = state.catalog.entries.len(), "loaded the policy and the skills again");
                (self.current, self.loaded) = (Current { state: state.into(), fault: None }, stamps);
            }
            Err(error) => {
                if self.current.fault.as_ref().is_none_or(|known| known.to_string() != error.to_string()) {
                    tracing::error!(name: "reload", code = error.code(), %error, "every action is refused until this is mended");
                }
                self.current.fault = Some(error);
            }
        }
    }
}

fn next_look(config: &RuntimeBuilder, started: Instant) -> Instant {
    let rest = config
        .reload
        .filter(|every| !every.is_zero())
        .map(|every| every.max(started.elapsed() * REST_FACTOR));
    // A century stands for never.
    started + rest.unwrap_or_default().min(Duration::from_secs(100 * 365 * 86_400))
}

/// Each differs once the files behind it do. All are empty for a runtime that does not reload.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Stamps {
    policy: u64,
    rules: u64,
    ledger: u64,
    skills: BTreeMap<PathBuf, u64>,
}

impl Stamps {
    fn take(config: &RuntimeBuilder) -> Self {
        if config.reload.is_none() {
            return Self::default();
        }
        let roots = roots(config);
        let (folders, mut ledger) = (skill::discover(&roots, &mut Vec::new()), DefaultHasher::new());
        crate::ledger::files(folders.iter())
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
    pub(super) fn agree_on(&self, then: &Self, skill: &Path) -> bool {
        self.rules == then.rules
            && self.skills.get(skill).is_some_and(|now| then.skills.get(skill) == Some(now))
    }
}

fn roots(config: &RuntimeBuilder) -> Vec<Root> {
    config.roots.iter().filter_map(|root| Root::open(root).ok()).collect()
}

fn policy_stamp(config: &RuntimeBuilder, roots: &[Root]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (rules_stamp(config), roots.iter().map(|root| &root.canonical).collect::<Vec<_>>()).hash(&mut hasher);
    config.sources.files(roots).iter().for_each(|file| stamp(file, file.metadata().ok(), &mut hasher));
    hasher.finish()
}

fn rules_stamp(config: &RuntimeBuilder) -> u64 {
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
