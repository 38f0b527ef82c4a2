//! What the operator chooses about a store, and about one installation.

use std::path::PathBuf;
use std::sync::Arc;

use skillbridge_runtime::{Error, RuntimeBuilder};
use skillbridge_skill::Trust;

use super::dependencies::{self, Installer};
use super::fetch::{Network, Progress};
use super::location::{Location, StoreSelection};
use super::{Store, into_error};

/// Describes a [`Store`]. What is not set here comes from the environment, as for the command line.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct StoreBuilder {
    runtime: RuntimeBuilder,
    selection: StoreSelection,
    network: Network,
    installers: Vec<Arc<dyn Installer>>,
}

impl StoreBuilder {
    /// Sets the policy, the caller, and what tools may do. The builder's roots are not used.
    pub fn runtime(mut self, runtime: RuntimeBuilder) -> Self {
        self.runtime = runtime;
        self
    }

    /// Keeps skills in this folder, whatever `SKILL_HOME` and `.skillrc` say.
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.selection.folder = Some(folder.into());
        self
    }

    /// Keeps skills where this agent reads them: `claude`, `codex`, `cursor`, `gemini` or `opencode`.
    pub fn agent(mut self, name: impl Into<String>) -> Self {
        self.selection.agent = Some(name.into());
        self
    }

    /// Keeps skills in the home folder, and the lock in the user's configuration folder.
    pub fn global(mut self, is_global: bool) -> Self {
        self.selection.is_global = is_global;
        self
    }

    /// Sets the base URL of GitHub's API, which is the only server that gets the token.
    pub fn github_api(mut self, url: impl Into<String>) -> Self {
        self.network.github_api = Some(url.into());
        self
    }

    /// Sets the base URL of GitHub's archives.
    pub fn github_download(mut self, url: impl Into<String>) -> Self {
        self.network.github_download = Some(url.into());
        self
    }

    /// Uses this token in place of `GITHUB_TOKEN`.
    pub fn github_token(mut self, token: impl Into<String>) -> Self {
        self.network.github_token = Some(token.into());
        self
    }

    /// Sets the base URL of ClawHub's API.
    pub fn clawhub_api(mut self, url: impl Into<String>) -> Self {
        self.network.clawhub_api = Some(url.into());
        self
    }

    /// Sets the whole URL of ClawHub's downloads.
    pub fn clawhub_download(mut self, url: impl Into<String>) -> Self {
        self.network.clawhub_download = Some(url.into());
        self
    }

    /// Fetches `http` addresses through this proxy.
    pub fn http_proxy(mut self, url: impl Into<String>) -> Self {
        self.network.proxies.http = Some(url.into());
        self
    }

    /// Fetches `https` addresses through this proxy.
    pub fn https_proxy(mut self, url: impl Into<String>) -> Self {
        self.network.proxies.https = Some(url.into());
        self
    }

    /// Adds an installer of dependencies. It replaces one of the same kind.
    pub fn installer(mut self, installer: impl Installer + 'static) -> Self {
        self.installers.push(Arc::new(installer));
        self
    }

    /// Reports the progress of downloads to this function.
    pub fn progress(mut self, observer: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.network.observer = Some(Arc::new(observer));
        self
    }

    /// Finds the store, and loads the policy. It writes nothing.
    pub fn build(self) -> Result<Store, Error> {
        let runtime = self.runtime.without_roots().build()?;
        let cwd = std::env::current_dir().unwrap_or_default();
        let mut installers = dependencies::built_in();
        for installer in self.installers {
            installers.retain(|other| other.kind() != installer.kind());
            installers.push(installer);
        }
        let location = Location::find(&self.selection, &cwd).map_err(into_error)?;
        Ok(Store { runtime, location, network: self.network.or_from_environment(), installers, cwd })
    }
}

/// Which skills to install, and with what trust and dependencies.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct InstallOptions {
    pub(crate) skills: Vec<String>,
    pub(crate) all: bool,
    pub(crate) trust: Option<Trust>,
    pub(crate) with_dependencies: bool,
    pub(crate) index_hosts: Vec<String>,
}

impl InstallOptions {
    /// Selects the source's one skill, with the default trust and without its dependencies.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the skill with this name, or at this path of the source.
    pub fn skill(mut self, name: impl Into<String>) -> Self {
        self.skills.push(name.into());
        self
    }

    /// Takes every skill.
    pub fn all(mut self, all: bool) -> Self {
        self.all = all;
        self
    }

    /// Gives the skills this trust, within the limits that policy sets.
    pub fn trust(mut self, trust: Trust) -> Self {
        self.trust = Some(trust);
        self
    }

    /// Installs the skills' dependencies, in the sandbox.
    pub fn dependencies(mut self, with_dependencies: bool) -> Self {
        self.with_dependencies = with_dependencies;
        self
    }

    /// Lets installers also reach this host, for an index that keeps its files elsewhere.
    pub fn index_host(mut self, pattern: impl Into<String>) -> Self {
        self.index_hosts.push(pattern.into());
        self
    }
}
