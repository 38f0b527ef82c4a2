//! The one API: ask the gate, act, record.

mod admission;
mod agents;
mod assignment;
mod builder;
mod command;
mod denials;
mod discretion;
mod egress;
mod error;
mod foresight;
mod hints;
mod inspection;
mod interpreter;
mod job;
mod listing;
mod material;
mod observe;
mod offer;
mod options;
mod prepared;
mod read;
mod recorder;
mod redact;
mod reload;
mod request;
mod result;
mod routing;
mod run;
mod stage;
mod state;
mod step;
pub(crate) mod tier;
mod tools;
mod warden;
mod workshop;
mod workspace;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub(crate) use admission::Applicant;
pub(crate) use assignment::{Assignment, SkillServer, Variables};
pub(crate) use builder::MIN_SECRET_BYTES;
pub use builder::RuntimeBuilder;
#[cfg(any(fuzzing, test))]
pub(crate) use egress::fuzz;
pub(crate) use egress::{RELAY_FLAG, relay};
pub use error::Error;
pub(crate) use foresight::{Foresight, Hypothesis};
pub(crate) use interpreter::{Toolchain, find_agent};
pub use listing::{Listing, SkillInfo};
pub(crate) use material::Material;
pub(crate) use offer::Offer;
pub(crate) use options::Streams;
pub use options::{Cancel, RunOptions};
pub use prepared::{Candidate, Prepared};
pub use read::Resource;
use reload::Loaded;
pub use request::Request;
pub use result::{Change, Denial, Hint, RunResult};
use state::State;
pub(crate) use tools::{Operation, invalid_arguments, skill_and_tool};
pub use tools::{Tool, ToolResult};
pub(crate) use warden::{Target, Warden};
pub(crate) use workshop::Workshop;
pub(crate) use workspace::{MARKS_OF_BULK, identity};

use crate::audit;
use crate::audit::Trace;
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::policy::{Action, Bearer, Caller, Decision, Gate, Grants, Log, Standing};

/// Skills under policy. Clones share everything, and any number of threads may use one at once.
#[derive(Clone, Debug)]
pub struct Runtime {
    config: Arc<RuntimeBuilder>,
    loaded: Arc<Loaded>,
    /// The callers that have activated a skill which is for users only, with its alias.
    chosen: Arc<Mutex<HashSet<(String, String)>>>,
}

/// For a server's health.
pub(crate) struct Overview {
    pub(crate) skills: usize,
    pub(crate) has_scripts: bool,
    pub(crate) has_network: bool,
}

impl Runtime {
    /// Starts to describe a runtime. What is set here has the authority of the operator's flags.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    fn new(config: RuntimeBuilder) -> Result<Self, Error> {
        Ok(Self { loaded: Arc::new(Loaded::new(&config)?), config: Arc::new(config), chosen: Arc::default() })
    }

    /// Begins a request, which has a trace of its own.
    pub fn request(&self) -> Request {
        let request = Request::new(self.clone(), self.config.caller.clone(), Trace::new());
        Request { bearer: self.config.bearer.clone(), ..request }
    }

    /// The same for another `Caller`, who is in the groups that the policy's `callers` gives that name.
    pub fn request_as(&self, caller: &str) -> Request {
        self.request_of(&Bearer { name: caller.into(), token: None }, uuid::Uuid::new_v4())
    }

    pub(crate) fn request_of(&self, bearer: &Bearer, trace_id: uuid::Uuid) -> Request {
        let caller = Caller::new(self.config.caller.surface, &bearer.name, Vec::new());
        let request = Request::new(self.clone(), caller, Trace::with_id(trace_id));
        Request { bearer: bearer.token.map(|_| bearer.clone()), ..request }
    }

    /// A model's context for a message. The same as [`Request::prepare`], without the trace.
    pub fn prepare(&self, message: &str) -> Result<Prepared, Error> {
        self.request().prepare(message)
    }

    /// A model's context with one skill. The same as [`Request::activate`], without the trace.
    pub fn activate(&self, skill: &str) -> Result<Prepared, Error> {
        self.request().activate(skill)
    }

    /// Every skill, and what kept any from loading. The same as [`Request::list`], without the trace.
    pub fn list(&self) -> Listing {
        Listing::of(&self.current())
    }

    /// What the gate would decide, without acting or writing to the audit log. `target` is the
    /// file, script, program, path, host or variable, and is ignored for [`Action::Activate`].
    pub fn explain(&self, skill: &str, action: Action, target: &str) -> Result<Decision, Error> {
        Ok(self.foresee(&Hypothesis::new(skill, action, target))?.decision)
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
        state.stack.logs().into_iter().try_for_each(|log| audit::append(log, &[])).map_err(Error::Start)
    }

    /// What the operator should know: folders that could not be searched, and policy that is not
    /// in force.
    pub fn notices(&self) -> Vec<Problem> {
        let state = self.state();
        state.catalog.gaps.iter().chain(&state.stack.notices).cloned().collect()
    }

    pub(crate) fn rules(&self) -> Arc<crate::scan::RuleSet> {
        self.state().rules.clone()
    }

    /// The folders of the layers that were read from files, and whether each is approved.
    pub(crate) fn layers(&self) -> Vec<(std::path::PathBuf, bool)> {
        self.state().stack.layers().map(|layer| (layer.folder.clone(), layer.may_loosen())).collect()
    }

    /// The gate of the first root.
    pub(crate) fn gate(&self) -> Arc<Gate> {
        self.state().stack.first_gate().clone()
    }

    pub(crate) fn logs(&self) -> Vec<Log> {
        self.state().stack.logs().into_iter().cloned().collect()
    }

    /// Warnings about the policy, or the error that it will have once it is approved.
    pub(crate) fn review(&self) -> Result<Vec<Problem>, Error> {
        self.state().review().map_err(Error::Policy)
    }

    /// While the policy is invalid it is of the last that loaded, so that a caller can be told why
    /// every action is refused. It does not look at the files.
    pub(crate) fn gate_for_callers(&self) -> Arc<Gate> {
        self.loaded.last().gate_for_callers().clone()
    }

    /// Of the policy that last loaded.
    pub(crate) fn policy_digest(&self) -> Digest {
        self.loaded.last().stack.digest()
    }

    /// The id of the skill with this id or name, whether or not it loads.
    pub(crate) fn id_of(&self, skill: &str) -> Result<String, Error> {
        let catalog = &self.state().catalog;
        Ok(catalog.find(skill, &catalog.entries).map_err(Error::NotFound)?.0.ids.unique.clone())
    }

    /// One skill of [`Self::list`], without scanning the others.
    pub(crate) fn info(&self, skill: &str) -> Result<SkillInfo, Error> {
        Ok(SkillInfo::of(&self.current().usable()?.find(skill)?.0))
    }

    /// The alias of the skill in this folder, whether or not it loads.
    pub(crate) fn alias_at(&self, folder: &std::path::Path) -> Option<String> {
        let state = self.state();
        let found =
            state.catalog.entries.iter().find(|entry| entry.folder.paths().any(|path| path == folder));
        found.map(|entry| entry.ids.alias.clone())
    }

    /// Loads what had changed by that moment. It may block.
    pub(crate) fn catch_up(&self, moment: Instant) {
        self.current_since(Some(moment));
    }

    pub(crate) fn overview(&self) -> Overview {
        let state = self.state();
        let gate = state.stack.first_gate();
        Overview {
            skills: state.corpus().documents().count(),
            has_scripts: gate.has_scripts(),
            has_network: gate.has_network(),
        }
    }

    /// The first message would otherwise wait for it.
    pub(crate) fn build_index(&self) {
        self.state().corpus().search("", 1);
    }

    pub(crate) fn has_skills(&self) -> bool {
        !self.state().catalog.entries.is_empty()
    }

    pub(crate) fn requires_namespaces(&self) -> bool {
        self.state().stack.gate_for_commands().requires_namespaces()
    }

    /// For a server, which would otherwise find a mistyped flag only at its first run.
    pub(crate) fn check_granted_paths(&self) -> Result<(), Error> {
        let gate = self.state().stack.gate_for_commands().clone();
        Grants::resolve(&gate, &Standing::new(&gate, None), Vec::new()).map(drop).map_err(Error::Usage)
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
        self.current().state
    }

    fn current(&self) -> reload::Current {
        self.current_since(None)
    }

    fn current_since(&self, moment: Option<Instant>) -> reload::Current {
        self.loaded.current(&self.config, moment.unwrap_or_else(Instant::now))
    }
}
