use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use skillbridge_sandbox::Sandbox;

use super::redact::Redactor;
use super::tier::{self, Tiers};
use super::{Error, Runtime};
use crate::base::places;
use crate::policy::{Bearer, Caller, CasePolicy, Flags, Gate, Sources};
use crate::route::{self, Reranker, Retriever};

/// Describes a [`Runtime`]. Each method has the authority of the flag of the same name.
#[derive(Clone, Debug)]
#[must_use]
pub struct RuntimeBuilder {
    pub(super) roots: Vec<PathBuf>,
    pub(super) rules: Vec<PathBuf>,
    pub(super) sources: Sources,
    pub(super) caller: Caller,
    /// Whose token must still hold at each action.
    pub(super) bearer: Option<Bearer>,
    /// If it serves a worker.
    pub(super) task: Option<Arc<super::assignment::TaskFolder>>,
    pub(super) sandbox: Sandbox,
    pub(super) tiers: Arc<Tiers>,
    pub(super) reload: Option<Duration>,
    pub(super) routing: route::Settings,
    pub(super) reveals_paths: bool,
    pub(super) concealed: Vec<Concealed>,
    /// Of those alone.
    own_redactor: OnceLock<Arc<Redactor>>,
    pub(super) project: Option<PathBuf>,
    pub(super) briefing: Option<(PathBuf, Briefing)>,
    search_for_policy: bool,
}

/// Given a folder, a skill's name and a number of characters: what to add to that skill's context.
type Briefing = fn(&std::path::Path, &str, usize) -> Option<String>;

pub(crate) const MIN_SECRET_BYTES: usize = 7;

#[derive(Clone)]
pub(super) struct Concealed {
    pub(super) name: &'static str,
    pub(super) value: OsString,
}

impl Concealed {
    /// A placeholder such as `ollama` is no secret, and may well stand in any text.
    pub(super) fn is_telling(&self) -> bool {
        self.value.len() >= MIN_SECRET_BYTES
    }

    pub(super) fn is_in(&self, value: &OsStr) -> bool {
        let (own, value) = (self.value.as_encoded_bytes(), value.as_encoded_bytes());
        own == value || (self.is_telling() && memchr::memmem::find(value, own).is_some())
    }
}

impl std::fmt::Debug for Concealed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl Default for RuntimeBuilder {
    fn default() -> Self {
        Self {
            roots: Vec::new(),
            rules: Vec::new(),
            sources: Sources::default(),
            caller: Caller::new("library", "operator", Vec::new()),
            bearer: None,
            task: None,
            sandbox: Sandbox::new(),
            tiers: Arc::default(),
            reload: None,
            routing: route::Settings::default(),
            reveals_paths: false,
            concealed: Vec::new(),
            own_redactor: OnceLock::new(),
            project: None,
            briefing: None,
            search_for_policy: true,
        }
    }
}

impl RuntimeBuilder {
    /// Adds a folder that is a skill or holds skills.
    pub fn root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.roots.push(folder.into());
        self
    }

    /// Adds a policy file, with the Cedar files beside it. It counts as approved.
    pub fn policy(mut self, file: impl Into<PathBuf>) -> Self {
        self.sources.named.push(file.into());
        self
    }

    /// Adds the scanner rules in the YAML files of a folder. They can only add findings.
    pub fn rules(mut self, folder: impl Into<PathBuf>) -> Self {
        self.rules.push(folder.into());
        self
    }

    /// Switches scripts on or off, whatever the project's policy says. The organisation's still binds.
    pub fn enable_scripts(mut self, enabled: bool) -> Self {
        self.sources.flags.enable_scripts = Some(enabled);
        self
    }

    /// Sets how long a script may run, whatever the project's policy says.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.sources.flags.timeout = Some(timeout);
        self
    }

    /// Lets scripts read and write this folder, and starts them in it.
    pub fn workspace(mut self, folder: impl Into<PathBuf>) -> Self {
        self.sources.flags.workspace = Some(folder.into());
        self
    }

    /// Lets scripts read this file or folder.
    pub fn allow_read(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.flags.read.push(path.into());
        self
    }

    /// Lets scripts read and write this file or folder.
    pub fn allow_write(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.flags.write.push(path.into());
        self
    }

    /// Lets scripts reach this host through the gateway's proxy: `api.example.com`,
    /// `*.example.org:443`, or an address.
    pub fn allow_host(mut self, pattern: impl Into<String>) -> Self {
        self.sources.flags.hosts.push(pattern.into());
        self
    }

    /// Passes this variable of the program's environment on to scripts.
    pub fn allow_env(mut self, name: impl Into<String>) -> Self {
        self.sources.flags.env.push(name.into());
        self
    }

    /// Names the `Caller` that Cedar policies see, and its groups. The default is `operator`.
    /// It is also in the groups that the policy's `callers` gives that name.
    pub fn caller(
        mut self,
        name: impl Into<String>,
        groups: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.caller.name = name.into();
        self.caller.groups = groups.into_iter().map(Into::into).collect();
        self
    }

    /// Names an installed `skillbridge` binary of this version to set up sandboxes, for a program
    /// that cannot call [`crate::init`].
    pub fn launcher(mut self, binary: impl Into<PathBuf>) -> Self {
        self.sandbox = self.sandbox.with_launcher(binary);
        self
    }

    /// Sets how many candidates a message gets at most. The default is 5.
    pub fn top_k(mut self, count: usize) -> Self {
        self.routing.top_k = count;
        self
    }

    /// Sets the score, from 0 to 1, below which a skill is no candidate. The default is 0.15.
    pub fn min_score(mut self, score: f64) -> Self {
        self.routing.min_score = score;
        self
    }

    /// Sets how many characters [`Prepared::system_patch`](crate::Prepared::system_patch) may have.
    /// The default is 8000.
    pub fn budget(mut self, characters: usize) -> Self {
        self.routing.budget = characters;
        self
    }

    /// Replaces the built-in retriever.
    pub fn retriever(mut self, retriever: impl Retriever + 'static) -> Self {
        self.routing.retriever = Some(Arc::new(retriever));
        self
    }

    /// Has the candidates that policy allows scored anew.
    pub fn reranker(mut self, reranker: impl Reranker + 'static) -> Self {
        self.routing.reranker = Some(Arc::new(reranker));
        self
    }

    /// Lets the results of [`Request::call_tool`](crate::Request::call_tool) show absolute paths.
    pub fn debug(mut self, enabled: bool) -> Self {
        self.reveals_paths = enabled;
        self
    }

    /// Looks for policy above this folder, and starts a command in the working directory if it may see that.
    pub(crate) fn project(mut self, folder: impl Into<PathBuf>) -> Self {
        self.project = Some(folder.into());
        self
    }

    /// A secret of the gateway's own. No grant passes it to a script, and it is redacted like one that policy names.
    pub(crate) fn conceal(mut self, name: &'static str, value: &str) -> Self {
        self.concealed.push(Concealed { name, value: value.into() });
        self
    }

    /// For the gateway's own secrets, and those that policy names, as the environment has them now.
    pub(super) fn redactor(&self, gate: &Gate) -> Arc<Redactor> {
        self.redactor_with(gate, &[])
    }

    /// `supplied` are variables that a run gets from elsewhere.
    pub(super) fn redactor_with(&self, gate: &Gate, supplied: &[(String, String)]) -> Arc<Redactor> {
        let own = || self.concealed.iter().filter(|own| own.is_telling()).map(|own| (own.name, &own.value));
        if gate.secrets().is_empty() {
            return self.own_redactor.get_or_init(|| Redactor::new(own()).into()).clone();
        }
        // By the environment, which is small, and not by the policy, which need not be.
        let is_secret = |name: &String| gate.secrets().contains(name);
        let named = std::env::vars_os()
            .chain(supplied.iter().map(|(name, value)| (name.into(), value.into())))
            .filter_map(|(name, value)| Some((name.into_string().ok().filter(is_secret)?, value)));
        let named: Vec<_> = named.collect();
        Redactor::new(named.iter().map(|(name, value)| (name.as_str(), value)).chain(own())).into()
    }

    pub(crate) fn case_policy(mut self, policy: CasePolicy, workspace: impl Into<PathBuf>) -> Self {
        self.sources.case = Some((policy, workspace.into()));
        self
    }

    pub(crate) fn briefing(mut self, folder: impl Into<PathBuf>, briefing: Briefing) -> Self {
        self.briefing = Some((folder.into(), briefing));
        self
    }

    pub(crate) fn without_roots(mut self) -> Self {
        self.roots.clear();
        self
    }

    pub(crate) fn surface(mut self, surface: &'static str) -> Self {
        self.caller.surface = surface;
        self
    }

    /// For a program that lives long. Before each action the runtime looks for changed policy,
    /// and at most this often for changed skills, and loads them again if need be.
    /// While they cannot be loaded, every action is refused and [`Runtime::health`] says why.
    pub fn reload(mut self, skills_every: Duration) -> Self {
        self.reload = Some(skills_every);
        self
    }

    /// Adds a folder as a layer of the organisation's, beneath those of this machine.
    pub(crate) fn organisation(mut self, folder: impl Into<PathBuf>) -> Self {
        self.sources.organisation.push(folder.into());
        self
    }

    pub(crate) fn flags(mut self, flags: Flags) -> Self {
        self.sources.flags = flags;
        self
    }

    /// Without the user's layer and those that are found, so that it is the same on every machine.
    pub(crate) fn without_found_policy(mut self) -> Self {
        self.search_for_policy = false;
        self
    }

    /// Finds the skills and loads the policy. A broken skill is no error here; a broken policy is.
    pub fn build(mut self) -> Result<Runtime, Error> {
        let cwd = std::env::current_dir().map_err(|error| {
            Error::usage(
                format!("cannot find the working directory: {error}"),
                "change to a folder that exists",
            )
        })?;
        if self.routing.top_k == 0 || !(0.0..=1.0).contains(&self.routing.min_score) {
            return Err(Error::usage(
                "the router's settings are out of range",
                "ask for a candidate or more, and a score from 0 to 1",
            ));
        }
        // A later change of directory must not change what is served or granted.
        let Sources { flags, named, .. } = &mut self.sources;
        let paths = [&mut self.roots, named, &mut self.rules, &mut flags.read, &mut flags.write];
        for path in paths.into_iter().flatten().chain(&mut flags.workspace).chain(&mut self.project) {
            if path.as_os_str().is_empty() {
                return Err(Error::usage("a path is empty", "write `.` for the working directory"));
            }
            *path = cwd.join(&path);
        }
        if self.search_for_policy {
            (self.sources.cwd, self.sources.user) =
                (Some(self.project.clone().unwrap_or(cwd)), places::user());
        }
        self.tiers = Arc::new(Tiers::from_environment()?);
        self.sandbox = tier::capped(self.sandbox)?;
        Runtime::new(self)
    }
}
