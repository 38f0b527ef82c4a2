//! The operator's settings for one runtime.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use skillbridge_base::problem::Problem;
use skillbridge_gate::{Context, Redactor, SandboxStarter, Secrets, TaskFolder, TestHome};
use skillbridge_policy::{Bearer, Caller, PolicyEngine, Sources, Stack};
use skillbridge_skill::Catalog;

use crate::decoys::{self, TestEnvironment};
use crate::route;

#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub(crate) roots: Vec<PathBuf>,
    /// The folders of extra scanner rules.
    pub(crate) rules: Vec<PathBuf>,
    pub(crate) sources: Sources,
    /// Whether the user's layer and the `.skillbridge` folders above the roots are loaded.
    pub(crate) search_for_policy: bool,
    pub(crate) caller: Caller,
    /// The token by which the caller is known. It is checked again at each action.
    pub(crate) bearer: Option<Bearer>,
    pub(crate) sandbox_starter: SandboxStarter,
    pub(crate) secrets: Secrets,
    /// How often to look for changed skills, in a runtime that reloads.
    pub(crate) reload: Option<Duration>,
    pub(crate) routing: route::Settings,
    pub(crate) reveals_paths: bool,
    pub(crate) caches_scans: bool,
    /// The folder above which policy is looked for, in place of the working directory.
    pub(crate) project: Option<PathBuf>,
    pub(crate) briefing: Option<(PathBuf, Briefing)>,
    /// Is told when the default log cannot be written.
    pub(crate) on_unrecorded: fn(&Problem),
    /// Set if the runtime serves skills to a worker.
    pub(crate) task_folder: Option<Arc<TaskFolder>>,
    /// Set if the runtime runs a test case.
    pub(crate) test_environment: Option<Arc<TestEnvironment>>,
    /// Whether a skill with broken frontmatter loads, as it does for an agent.
    pub(crate) forgives_frontmatter: bool,
    /// Whether a plugin beneath the roots can be asked for by its alias, as a skill can.
    pub(crate) acts_on_plugins: bool,
    pub(crate) session: Option<Arc<Session>>,
}

/// Makes all the requests of a runtime one trace in the audit log, and all their runs one to `undo`.
#[derive(Debug)]
pub(crate) struct Session {
    pub(crate) trace_id: uuid::Uuid,
    /// The start of `trace_id`.
    pub(crate) name: String,
    pub(crate) steps: AtomicU64,
}

/// Given a repository, a skill's name and a number of characters, returns what to add to that skill's context.
pub(crate) type Briefing = fn(&Path, &str, usize) -> Option<String>;

impl Default for Config {
    fn default() -> Self {
        Self {
            roots: Vec::new(),
            rules: Vec::new(),
            sources: Sources::default(),
            search_for_policy: true,
            caller: Caller::new("library", "operator", Vec::new()),
            bearer: None,
            sandbox_starter: SandboxStarter::default(),
            secrets: Secrets::default(),
            reload: None,
            routing: route::Settings::default(),
            reveals_paths: false,
            caches_scans: true,
            project: None,
            briefing: None,
            on_unrecorded: |_| (),
            task_folder: None,
            test_environment: None,
            forgives_frontmatter: false,
            acts_on_plugins: false,
            session: None,
        }
    }
}

impl Config {
    /// The organisation's folders of scanner rules, and then the operator's.
    pub(crate) fn rule_folders(&self, of_candidates: bool) -> Vec<PathBuf> {
        [self.sources.rule_folders(of_candidates), self.rules.clone()].concat()
    }

    pub(crate) fn redactor(&self, engine: &PolicyEngine) -> Arc<Redactor> {
        self.secrets.redactor(engine, &[])
    }

    pub(crate) fn for_gate<'a>(&'a self, catalog: &'a Catalog, stack: &'a Stack) -> Context<'a> {
        Context {
            catalog,
            stack,
            sandbox_starter: &self.sandbox_starter,
            secrets: &self.secrets,
            workspace: self.sources.flags.workspace.as_deref(),
            keeps_cwd: self.project.is_some(),
            task_folder: self.task_folder.as_deref(),
            session: self.session.as_ref().map(|session| session.name.as_str()),
            test_home: self.test_environment.as_deref().map(|TestEnvironment { home, secrets }| TestHome {
                folder: home,
                secrets,
                lay_decoys: decoys::lay_in,
            }),
        }
    }
}
