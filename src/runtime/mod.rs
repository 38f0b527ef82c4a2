//! The one API: ask the gate, act, record.

mod builder;
mod command;
mod denials;
mod egress;
mod error;
mod hints;
mod interpreter;
mod job;
mod listing;
mod options;
mod read;
mod redact;
mod request;
mod result;
mod run;
mod stage;
mod state;
pub(crate) mod tier;
mod workspace;

use std::sync::{Arc, PoisonError, RwLock};

pub use builder::RuntimeBuilder;
pub use error::Error;
pub(crate) use interpreter::Toolchain;
pub use listing::{Listing, SkillInfo};
pub use options::RunOptions;
pub(crate) use options::Streams;
pub use read::Resource;
pub use request::Request;
pub use result::{Change, Denial, Hint, RunResult};
use state::State;

use crate::base::problem::Problem;
use crate::lint;

/// Skills under policy. Clones share everything, and any number of threads may use one at once.
#[derive(Clone, Debug)]
pub struct Runtime {
    config: Arc<RuntimeBuilder>,
    state: Arc<RwLock<Arc<State>>>,
}

impl Runtime {
    /// Starts to describe a runtime. What is set here has the authority of the operator's flags.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    fn new(config: RuntimeBuilder) -> Result<Self, Error> {
        let state = Arc::new(RwLock::new(Arc::new(State::load(&config)?)));
        Ok(Self { config: Arc::new(config), state })
    }

    /// Begins a request, which has a trace of its own.
    pub fn request(&self) -> Request {
        Request::new(self.config.clone(), self.state())
    }

    /// Every skill, and what kept any from loading. The same as [`Request::list`], without the trace.
    pub fn list(&self) -> Listing {
        Listing::of(&self.state())
    }

    /// Reads the skills and the policy again. Requests that have begun go on with what they had.
    /// After an error, so does the runtime.
    pub fn refresh(&self) -> Result<(), Error> {
        let state = Arc::new(State::load(&self.config)?);
        *self.state.write().unwrap_or_else(PoisonError::into_inner) = state;
        Ok(())
    }

    /// What the operator should know: folders that could not be searched, and policy that is not
    /// in force.
    pub fn notices(&self) -> Vec<Problem> {
        let state = self.state();
        state.catalog.gaps.iter().chain(&state.stack.notices).cloned().collect()
    }

    pub(crate) fn lint(&self, profile: lint::Profile) -> Vec<lint::SkillReport> {
        let state = self.state();
        let check = |(entry, examined): (&crate::skill::Entry, Result<&state::Examined, _>)| {
            let examined = examined.map(|examined| (&examined.inspection, &examined.standing));
            let root = entry.folder.roots.first().and_then(|&root| state.catalog.roots.get(root));
            lint::check(entry, root.map_or(&entry.folder.path, |root| &root.path), examined, profile)
        };
        state.examine_all().into_iter().map(check).collect()
    }

    pub(crate) fn rules(&self) -> Arc<crate::scan::RuleSet> {
        self.state().rules.clone()
    }

    /// The folders of the layers that were read from files, and whether each is approved.
    pub(crate) fn layers(&self) -> Vec<(std::path::PathBuf, bool)> {
        self.state().stack.layers().map(|layer| (layer.folder.clone(), layer.may_loosen())).collect()
    }

    pub(crate) fn requires_namespaces(&self) -> bool {
        self.state().stack.gate_for_commands().requires_namespaces()
    }

    /// The alias of the skill that the first root itself is.
    pub(crate) fn root_skill(&self) -> Option<String> {
        let state = self.state();
        let root = state.catalog.roots.first()?;
        state
            .catalog
            .entries
            .iter()
            .find(|entry| entry.folder.canonical == root.canonical)
            .map(|entry| entry.ids.alias.clone())
    }

    fn state(&self) -> Arc<State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
