use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use skillbridge_sandbox::Sandbox;

use super::tier::{self, Tiers};
use super::{Error, Runtime};
use crate::policy::{Caller, Flags};

/// Describes a [`Runtime`]. Each method has the authority of the flag of the same name.
#[derive(Clone, Debug)]
#[must_use]
pub struct RuntimeBuilder {
    pub(super) roots: Vec<PathBuf>,
    pub(super) policies: Vec<PathBuf>,
    pub(super) rules: Vec<PathBuf>,
    pub(super) flags: Flags,
    pub(super) caller: Caller,
    pub(super) sandbox: Sandbox,
    pub(super) tiers: Arc<Tiers>,
    /// Where the search for project policy starts. `None` until built, and for no search.
    pub(super) cwd: Option<PathBuf>,
    search_for_policy: bool,
}

impl Default for RuntimeBuilder {
    fn default() -> Self {
        Self {
            roots: Vec::new(),
            policies: Vec::new(),
            rules: Vec::new(),
            flags: Flags::default(),
            caller: Caller { surface: "library", name: "operator".into(), groups: Vec::new() },
            sandbox: Sandbox::new(),
            tiers: Arc::default(),
            cwd: None,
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
        self.policies.push(file.into());
        self
    }

    /// Adds the scanner rules in the YAML files of a folder. They can only add findings.
    pub fn rules(mut self, folder: impl Into<PathBuf>) -> Self {
        self.rules.push(folder.into());
        self
    }

    /// Switches scripts on or off, whatever the project's policy says. The organisation's still binds.
    pub fn enable_scripts(mut self, enabled: bool) -> Self {
        self.flags.enable_scripts = Some(enabled);
        self
    }

    /// Sets how long a script may run, whatever the project's policy says.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.flags.timeout = Some(timeout);
        self
    }

    /// Lets scripts read and write this folder, and starts them in it.
    pub fn workspace(mut self, folder: impl Into<PathBuf>) -> Self {
        self.flags.workspace = Some(folder.into());
        self
    }

    /// Lets scripts read this file or folder.
    pub fn allow_read(mut self, path: impl Into<PathBuf>) -> Self {
        self.flags.read.push(path.into());
        self
    }

    /// Lets scripts read and write this file or folder.
    pub fn allow_write(mut self, path: impl Into<PathBuf>) -> Self {
        self.flags.write.push(path.into());
        self
    }

    /// Lets scripts reach this host through the gateway's proxy: `api.example.com`,
    /// `*.example.org:443`, or an address.
    pub fn allow_host(mut self, pattern: impl Into<String>) -> Self {
        self.flags.hosts.push(pattern.into());
        self
    }

    /// Passes this variable of the program's environment on to scripts.
    pub fn allow_env(mut self, name: impl Into<String>) -> Self {
        self.flags.env.push(name.into());
        self
    }

    /// Names the `Caller` that Cedar policies see, and its groups. The default is `operator`.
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

    pub(crate) fn surface(mut self, surface: &'static str) -> Self {
        self.caller.surface = surface;
        self
    }

    /// For the quickstart, which shows the same on every machine.
    pub(crate) fn without_project_policy(mut self) -> Self {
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
        // A later change of directory must not change what is served or granted.
        let flags = &mut self.flags;
        let paths = [&mut self.roots, &mut self.policies, &mut self.rules, &mut flags.read, &mut flags.write];
        for path in paths.into_iter().flatten().chain(&mut flags.workspace) {
            if path.as_os_str().is_empty() {
                return Err(Error::usage("a path is empty", "write `.` for the working directory"));
            }
            *path = cwd.join(&path);
        }
        self.cwd = self.search_for_policy.then_some(cwd);
        self.tiers = Arc::new(Tiers::from_environment()?);
        self.sandbox = tier::capped(self.sandbox)?;
        Runtime::new(self)
    }
}
