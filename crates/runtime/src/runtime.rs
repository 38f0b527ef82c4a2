//! The runtime: skills and policy, loaded and kept up to date.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::Tier;
use skillbridge_gate::{Error, audit};
use skillbridge_policy::{Grants, Identity, Log, LogOwner, PolicyEngine, SkillPolicy};
use skillbridge_skill::ledger::Ledger;
use skillbridge_skill::{Entry, Folder, Snapshot};

use crate::config::Config;
use crate::listing::{Listing, SkillInfo};
use crate::reload::{Current, Loaded};
use crate::state::State;

/// Skills under policy. Clones share everything, and any number of threads may use one at once.
#[derive(Clone, Debug)]
pub struct Runtime {
    pub(crate) config: Arc<Config>,
    loaded: Arc<Loaded>,
    /// Each caller who has activated a skill that is for users only, with that skill's alias.
    pub(crate) chosen: Arc<Mutex<HashSet<(String, String)>>>,
}

/// For a server's health.
pub struct Overview {
    pub skills: usize,
    pub has_scripts: bool,
    pub has_network: bool,
}

impl Runtime {
    pub(crate) fn new(config: Config) -> Result<Self, Error> {
        Ok(Self { loaded: Arc::new(Loaded::new(&config)?), config: Arc::new(config), chosen: Arc::default() })
    }

    /// Every skill, and what kept any from loading. The same as [`Request::list`](crate::Request::list), without the trace.
    pub fn list(&self) -> Listing {
        self.current().listing()
    }

    /// Reads the skills and the policy again. A script that has started goes on with what it had.
    /// After an error, every action is refused until they load.
    pub fn refresh(&self) -> Result<(), Error> {
        self.loaded.refresh(&self.config)
    }

    /// Why actions are being refused, if they are: the skills or the policy cannot be loaded, or an
    /// audit log cannot be opened.
    pub fn health(&self) -> Result<(), Error> {
        let state = self.current().usable()?;
        let mut mandatory = state.stack.logs().into_iter().filter(|log| log.owner != LogOwner::Nobody);
        mandatory.try_for_each(|log| audit::append(log, &[])).map_err(Error::Start)
    }

    /// What the operator should know: folders that could not be searched, and policy that is not
    /// in force.
    pub fn notices(&self) -> Vec<Problem> {
        let state = self.state();
        state.catalog.gaps.iter().chain(&state.stack.notices).cloned().collect()
    }

    #[doc(hidden)]
    pub fn rules(&self) -> Arc<skillbridge_scan::RuleSet> {
        self.state().rules.clone()
    }

    /// The folders of the layers that were read from files, and whether each is approved.
    #[doc(hidden)]
    pub fn layers(&self) -> Vec<(std::path::PathBuf, bool)> {
        let state = self.state();
        let layers = state.stack.layers().filter(|layer| !layer.is_superseded());
        layers.map(|layer| (layer.folder.clone(), layer.may_loosen())).collect()
    }

    /// The policy engine of the first root.
    #[doc(hidden)]
    pub fn engine(&self) -> Arc<PolicyEngine> {
        self.state().stack.first_engine().clone()
    }

    /// What the policy here says about a skill that need not be one of this runtime's.
    #[doc(hidden)]
    pub fn policy_for(&self, folder: Folder, snapshot: &Snapshot) -> SkillPolicy {
        let provenance = &Ledger::default().provenance(&folder, snapshot).unwrap_or_default();
        SkillPolicy::new(
            &self.engine(),
            Some(Identity { entry: &Entry::load(folder, None), snapshot, provenance }),
        )
    }

    #[doc(hidden)]
    pub fn logs(&self) -> Vec<Log> {
        self.state().stack.logs().into_iter().cloned().collect()
    }

    /// The engine that knows the callers' tokens, without checking the files for changes. While the policy
    /// is invalid this is the last valid one, so that a caller can be told why every action is refused.
    #[doc(hidden)]
    pub fn engine_for_callers(&self) -> Arc<PolicyEngine> {
        self.loaded.last().engine_for_callers().clone()
    }

    /// Whether there were any skills when they last loaded.
    #[doc(hidden)]
    pub fn had_skills(&self) -> bool {
        !self.loaded.last().catalog.entries.is_empty()
    }

    /// Whether routing is quick, as it is when it waits for no other program.
    #[doc(hidden)]
    pub fn routes_by_words(&self) -> bool {
        self.config.routing.retriever.is_none()
    }

    /// The digest of the policy that last loaded.
    #[doc(hidden)]
    pub fn policy_digest(&self) -> Digest {
        self.loaded.last().stack.digest()
    }

    /// The id of the skill with this id or name, whether or not it loads.
    #[doc(hidden)]
    pub fn id_of(&self, skill: &str) -> Result<String, Error> {
        let catalog = &self.state().catalog;
        Ok(catalog.find(skill, &catalog.entries).map_err(Error::NotFound)?.0.ids.unique.clone())
    }

    /// One skill of [`Self::list`], without scanning the others.
    #[doc(hidden)]
    pub fn info(&self, skill: &str) -> Result<SkillInfo, Error> {
        Ok(SkillInfo::of(&self.current().usable()?.find(skill)?.0))
    }

    /// The alias of the skill in this folder, whether or not it loads.
    #[doc(hidden)]
    pub fn alias_at(&self, folder: &std::path::Path) -> Option<String> {
        let state = self.state();
        let found =
            state.catalog.entries.iter().find(|entry| entry.folder.paths().any(|path| path == folder));
        found.map(|entry| entry.ids.alias.clone())
    }

    /// Loads what had changed by that moment. It may block.
    #[doc(hidden)]
    pub fn catch_up(&self, moment: Instant) {
        self.current_since(Some(moment));
    }

    #[doc(hidden)]
    pub fn overview(&self) -> Overview {
        let state = self.state();
        let engine = state.stack.first_engine();
        Overview {
            skills: state.corpus().documents().count(),
            has_scripts: engine.has_scripts(),
            has_network: engine.has_network(),
        }
    }

    /// Builds the routing index now, so that the first message does not wait for it.
    #[doc(hidden)]
    pub fn build_index(&self) {
        self.state().corpus().search("", 1);
    }

    #[doc(hidden)]
    pub fn has_skills(&self) -> bool {
        !self.state().catalog.entries.is_empty()
    }

    #[doc(hidden)]
    pub fn accepts_tier(&self, tier: Tier) -> bool {
        self.state().stack.engine_for_commands().accepts(tier)
    }

    /// For a server, which would otherwise find a mistyped flag only at its first run.
    #[doc(hidden)]
    pub fn check_granted_paths(&self) -> Result<(), Error> {
        let engine = self.state().stack.engine_for_commands().clone();
        Grants::resolve(&engine, &SkillPolicy::new(&engine, None), Vec::new()).map(drop).map_err(Error::Usage)
    }

    /// The alias of the skill that the first root itself is.
    #[doc(hidden)]
    pub fn root_skill(&self) -> Option<String> {
        let state = self.state();
        let root = state.catalog.roots.first()?;
        (state.catalog.entries.iter().chain(state.usable_plugins().map(|(plugin, _)| plugin)))
            .find(|entry| entry.folder.place() == root.canonical)
            .map(|entry| entry.ids.alias.clone())
    }

    #[doc(hidden)]
    pub fn state(&self) -> Arc<State> {
        self.current().state
    }

    pub(crate) fn current(&self) -> Current {
        self.current_since(None)
    }

    pub(crate) fn current_since(&self, moment: Option<Instant>) -> Current {
        self.loaded.current(&self.config, moment.unwrap_or_else(Instant::now))
    }
}
