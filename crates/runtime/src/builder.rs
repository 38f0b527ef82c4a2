//! Describes a runtime, and builds it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_gate::Error;
use skillbridge_policy::{CasePolicy, Flags, Sources};

use crate::config::{Briefing, Config, Session};
use crate::decoys::TestEnvironment;
use crate::route::{Reranker, Retriever};
use crate::runtime::Runtime;

/// Describes a [`Runtime`]. Each method has the authority of the flag of the same name.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RuntimeBuilder {
    pub(crate) config: Config,
}

impl Runtime {
    /// Starts to describe a runtime. What is set here has the authority of the operator's flags.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }
}

impl RuntimeBuilder {
    /// Adds a folder that is a skill or holds skills.
    pub fn root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.config.roots.push(folder.into());
        self
    }

    /// Adds a policy file, with the Cedar files beside it. It counts as approved.
    pub fn policy(mut self, file: impl Into<PathBuf>) -> Self {
        self.config.sources.named.push(file.into());
        self
    }

    /// Adds the scanner rules in the YAML files of a folder. They can only add findings.
    pub fn rules(mut self, folder: impl Into<PathBuf>) -> Self {
        self.config.rules.push(folder.into());
        self
    }

    /// Switches scripts on or off, whatever the project's policy says. The organisation's still binds.
    pub fn enable_scripts(mut self, enabled: bool) -> Self {
        self.config.sources.flags.enable_scripts = Some(enabled);
        self
    }

    /// Sets how long a script may run, whatever the project's policy says.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.config.sources.flags.timeout = Some(timeout);
        self
    }

    /// Lets scripts read and write this folder, and starts them in it.
    pub fn workspace(mut self, folder: impl Into<PathBuf>) -> Self {
        self.config.sources.flags.workspace = Some(folder.into());
        self
    }

    /// Lets scripts read this file or folder.
    pub fn allow_read(mut self, path: impl Into<PathBuf>) -> Self {
        self.config.sources.flags.read.push(path.into());
        self
    }

    /// Lets scripts read and write this file or folder.
    pub fn allow_write(mut self, path: impl Into<PathBuf>) -> Self {
        self.config.sources.flags.write.push(path.into());
        self
    }

    /// Lets scripts reach this host through the gateway's proxy: `api.example.com`,
    /// `*.example.org:443`, or an address.
    pub fn allow_host(mut self, pattern: impl Into<String>) -> Self {
        self.config.sources.flags.hosts.push(pattern.into());
        self
    }

    /// Lets this machine's other programs reach a script's server on this port of its loopback. A run then
    /// lasts until its last process has ended.
    pub fn allow_listen(mut self, port: u16) -> Self {
        self.config.sources.flags.listen.push(port);
        self
    }

    /// Scans every skill afresh, and keeps no scan in the user's cache.
    #[doc(hidden)]
    pub fn without_cache(mut self) -> Self {
        self.config.caches_scans = false;
        self
    }

    /// Passes this variable of the program's environment on to scripts.
    pub fn allow_env(mut self, name: impl Into<String>) -> Self {
        self.config.sources.flags.env.push(name.into());
        self
    }

    /// Names the `Caller` that Cedar policies see, and its groups. The default is `operator`.
    /// It is also in the groups that the policy's `callers` gives that name.
    pub fn caller(
        mut self,
        name: impl Into<String>,
        groups: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.config.caller.name = name.into();
        self.config.caller.groups = groups.into_iter().map(Into::into).collect();
        self
    }

    /// Names an installed `skillbridge` binary of this version to set up sandboxes, for a program
    /// that cannot call `skillbridge::init`.
    #[expect(clippy::disallowed_methods, reason = "no permit: the operator names our own binary")]
    pub fn launcher(mut self, binary: impl Into<PathBuf>) -> Self {
        self.config.sandbox_starter = self.config.sandbox_starter.with_program(binary);
        self
    }

    /// Sets how many candidates a message gets at most. The default is 5.
    pub fn top_k(mut self, count: usize) -> Self {
        self.config.routing.top_k = count;
        self
    }

    /// Sets the score, from 0 to 1, below which a skill is no candidate. The default is 0.15.
    pub fn min_score(mut self, score: f64) -> Self {
        self.config.routing.min_score = score;
        self
    }

    /// Sets how many characters [`Prepared::system_patch`](crate::Prepared::system_patch) may have.
    /// The default is 8000.
    pub fn budget(mut self, characters: usize) -> Self {
        self.config.routing.budget = characters;
        self
    }

    /// Replaces the built-in retriever.
    pub fn retriever(mut self, retriever: impl Retriever + 'static) -> Self {
        self.config.routing.retriever = Some(Arc::new(retriever));
        self
    }

    /// Has the candidates that policy allows scored anew.
    pub fn reranker(mut self, reranker: impl Reranker + 'static) -> Self {
        self.config.routing.reranker = Some(Arc::new(reranker));
        self
    }

    /// Lets the results of [`Request::call_tool`](crate::Request::call_tool) show absolute paths.
    pub fn debug(mut self, enabled: bool) -> Self {
        self.config.reveals_paths = enabled;
        self
    }

    /// Looks for policy above this folder, and starts a command in the working directory if it may see that.
    #[doc(hidden)]
    pub fn project(mut self, folder: impl Into<PathBuf>) -> Self {
        self.config.project = Some(folder.into());
        self
    }

    /// A secret of the gateway's own. No grant passes it to a script, and it is redacted like one that policy names.
    #[doc(hidden)]
    pub fn conceal(mut self, name: &'static str, value: &str) -> Self {
        self.config.secrets.add(name, value);
        self
    }

    /// Keeps an audit log in the state folder where no layer names one. An action goes on if that
    /// log cannot be written, and `warn` is told.
    #[doc(hidden)]
    pub fn default_log(mut self, warn: fn(&Problem)) -> Self {
        (self.config.sources.default_log, self.config.on_unrecorded) = (places::default_log(), warn);
        self
    }

    #[doc(hidden)]
    pub fn without_default_log(mut self) -> Self {
        self.config.sources.default_log = None;
        self
    }

    #[doc(hidden)]
    pub fn test_environment(mut self, props: TestEnvironment) -> Self {
        self.config.test_environment = Some(props.into());
        self
    }

    #[doc(hidden)]
    pub fn case_policy(mut self, policy: CasePolicy, workspace: impl Into<PathBuf>) -> Self {
        self.config.sources.case = Some((policy, workspace.into()));
        self
    }

    #[doc(hidden)]
    pub fn briefing(mut self, folder: impl Into<PathBuf>, briefing: Briefing) -> Self {
        self.config.briefing = Some((folder.into(), briefing));
        self
    }

    /// Loads a skill whose frontmatter is missing or broken, as agents do.
    #[doc(hidden)]
    pub fn forgiving_frontmatter(mut self) -> Self {
        self.config.forgives_frontmatter = true;
        self
    }

    /// Lets a plugin be asked for as a skill is, for those who stand between an agent and its own plugins.
    #[doc(hidden)]
    pub fn acting_on_plugins(mut self) -> Self {
        self.config.acts_on_plugins = true;
        self
    }

    /// Gives every request this trace id. `undo` takes all their runs together, under `name`.
    #[doc(hidden)]
    pub fn session(mut self, trace_id: uuid::Uuid, name: &str) -> Self {
        self.config.session = Some(Session { trace_id, name: name.into(), steps: 0.into() }.into());
        self
    }

    #[doc(hidden)]
    pub fn without_roots(mut self) -> Self {
        self.config.roots.clear();
        self
    }

    #[doc(hidden)]
    pub fn surface(mut self, surface: &'static str) -> Self {
        self.config.caller.surface = surface;
        self
    }

    /// For a program that lives long. Before each action the runtime looks for changed policy,
    /// and at most this often for changed skills, and loads them again if need be.
    /// While they cannot be loaded, every action is refused and [`Runtime::health`] says why.
    pub fn reload(mut self, skills_every: Duration) -> Self {
        self.config.reload = Some(skills_every);
        self
    }

    /// Adds a folder as a layer of the organisation's, beneath those of this machine.
    #[doc(hidden)]
    pub fn organisation(mut self, folder: impl Into<PathBuf>) -> Self {
        self.config.sources.organisation.push(folder.into());
        self
    }

    #[doc(hidden)]
    pub fn flags(mut self, flags: Flags) -> Self {
        self.config.sources.flags = flags;
        self
    }

    /// Leaves out the user's layer and the `.skillbridge` folders, so that policy is the same on every machine.
    #[doc(hidden)]
    pub fn without_found_policy(mut self) -> Self {
        self.config.search_for_policy = false;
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
        if self.config.routing.top_k == 0 || !(0.0..=1.0).contains(&self.config.routing.min_score) {
            return Err(Error::usage(
                "the router's settings are out of range",
                "ask for a candidate or more, and a score from 0 to 1",
            ));
        }
        if self.config.sources.flags.listen.contains(&0) {
            return Err(Error::usage(
                "0 is no port",
                "name the port on which the server listens, from 1 to 65535",
            ));
        }
        // A later change of directory must not change what is served or granted.
        let Sources { flags, named, .. } = &mut self.config.sources;
        let paths =
            [&mut self.config.roots, named, &mut self.config.rules, &mut flags.read, &mut flags.write];
        for path in paths.into_iter().flatten().chain(&mut flags.workspace).chain(&mut self.config.project) {
            if path.as_os_str().is_empty() {
                return Err(Error::usage("a path is empty", "write `.` for the working directory"));
            }
            *path = cwd.join(places::with_home(path));
        }
        if self.config.search_for_policy {
            (self.config.sources.cwd, self.config.sources.user) =
                (Some(self.config.project.clone().unwrap_or(cwd)), places::user());
        }
        self.config.sandbox_starter = self.config.sandbox_starter.with_environment()?;
        Runtime::new(self.config)
    }
}
