//! Keeps a long-lived runtime in step with the files, by loading them again when they have changed.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use skillbridge_base::sync::lock;
use skillbridge_gate::Error;

use crate::config::Config;
use crate::listing::Listing;
use crate::stamps::{Stamps, policy_stamp, roots};
use crate::state::State;

/// Looking at the skills takes no more than about a tenth of the time, however many there are.
const REST_FACTOR: u32 = 10;

/// What an action begins with.
#[derive(Clone, Debug)]
pub(crate) struct Current {
    /// The last state that loaded.
    pub(crate) state: Arc<State>,
    /// Why the files do not load as they are now.
    pub(crate) fault: Option<Error>,
}

impl Current {
    pub(crate) fn listing(&self) -> Listing {
        match &self.fault {
            Some(fault) => Listing { skills: Vec::new(), errors: Vec::from_iter(fault.cause().cloned()) },
            None => self.state.listing(),
        }
    }
    pub(crate) fn usable(self) -> Result<Arc<State>, Error> {
        self.fault.map_or(Ok(self.state), Err)
    }
}

/// An action that finds a change waits for the reload, and so does each that comes after it.
#[derive(Debug)]
pub(crate) struct Loaded {
    inner: Mutex<Inner>,
    /// A copy of the state in `inner`, for callers that must not wait for a reload.
    last: Mutex<Arc<State>>,
}

#[derive(Debug)]
struct Inner {
    current: Current,
    /// The stamps from just before `current.state` was loaded.
    loaded: Stamps,
    /// The policy's stamp at the last attempt to load, which may have failed.
    tried: u64,
    /// When the last look at the policy began.
    looked: Instant,
    next_look: Instant,
}

impl Loaded {
    pub(crate) fn new(config: &Config) -> Result<Self, Error> {
        let started = Instant::now();
        let loaded = Stamps::take(config, &[]);
        let next_look = next_look(config, started);
        let current = Current { state: State::load(config, &[])?.into(), fault: None };
        let last = Mutex::new(current.state.clone());
        Ok(Self {
            inner: Mutex::new(Inner { current, tried: loaded.policy, looked: started, loaded, next_look }),
            last,
        })
    }

    /// The state with the policy as it was at `moment` or later. One check of the files therefore serves
    /// every action that arrived before the check began.
    pub(crate) fn current(&self, config: &Config, moment: Instant) -> Current {
        let mut inner = self.lock();
        let started = Instant::now();
        let policy = config.reload.filter(|_| inner.looked <= moment).map(|_| {
            inner.looked = started;
            policy_stamp(config, &roots(config), &inner.current.state.stack.key_files())
        });
        if policy.is_some_and(|policy| policy != inner.tried || started >= inner.next_look) {
            let stamps = Stamps::take(config, &inner.current.state.stack.key_files());
            inner.next_look = next_look(config, started);
            // A fault may be mended where no stamp looks, as by deleting a note in the state folder.
            if stamps != inner.loaded || inner.current.fault.is_some() {
                self.load(&mut inner, config, stamps);
            }
        }
        inner.current.clone()
    }

    pub(crate) fn refresh(&self, config: &Config) -> Result<(), Error> {
        let mut inner = self.lock();
        inner.loaded.skills.clear();
        let stamps = Stamps::take(config, &inner.current.state.stack.key_files());
        self.load(&mut inner, config, stamps);
        inner.current.clone().usable().map(drop)
    }

    pub(crate) fn last(&self) -> Arc<State> {
        lock(&self.last).clone()
    }

    fn load(&self, inner: &mut Inner, config: &Config, stamps: Stamps) {
        inner.load(config, stamps);
        let earlier = std::mem::replace(&mut *lock(&self.last), inner.current.state.clone());
        drop(earlier);
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        lock(&self.inner)
    }
}

impl Inner {
    fn load(&mut self, config: &Config, stamps: Stamps) {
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

fn next_look(config: &Config, started: Instant) -> Instant {
    let rest = config
        .reload
        .filter(|every| !every.is_zero())
        .map(|every| every.max(started.elapsed() * REST_FACTOR));
    // A century stands for never.
    started + rest.unwrap_or_default().min(Duration::from_secs(100 * 365 * 86_400))
}
