//! Installing: fetch, stage, scan, ask the gate, move into place, pin. docs/reference/install.md is the manual.
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

mod apply;
mod backup;
#[cfg(doctest)]
mod boundary;
mod builder;
mod dependencies;
mod fetch;
mod import;
mod inventory;
pub mod location;
mod package;
mod plan;
mod readings;
mod registry;
mod report;
mod restore;
mod scratch;
mod source;
mod tools;
mod transaction;
mod tree;
mod update;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::problem::Problem;
use skillbridge_runtime::{Error, Request, RunOptions, RunResult, Runtime, Streams};

pub use self::builder::{InstallOptions, StoreBuilder};
#[doc(hidden)]
pub use self::dependencies::install_packages;
pub use self::dependencies::{Installer, InstallerError, Workbench};
use self::fetch::Network;
#[cfg(any(fuzzing, test))]
pub use self::fetch::fuzz;
pub use self::fetch::{Found, Progress, SearchResult};
use self::location::Location;
pub use self::plan::Preview;
use self::report::Removed;
pub use self::report::{Installed, Package, Status, Update, Updated, Verified};
pub use self::tools::is_framework_tool;

/// A folder of installed skills, with its lock. Every change goes through the gate, and is made whole or not at all.
#[derive(Clone, Debug)]
pub struct Store {
    /// Holds the policy but no skills, since each command reads those anew.
    runtime: Runtime,
    location: Location,
    network: Network,
    installers: Vec<Arc<dyn Installer>>,
    cwd: PathBuf,
}

/// One command on a store, made by one caller and recorded in one trace.
struct Session<'a> {
    store: &'a Store,
    request: &'a mut Request,
}

impl Store {
    /// Starts to describe a store. What is set here has the authority of the operator's flags.
    pub fn builder() -> StoreBuilder {
        StoreBuilder::default()
    }

    /// The folder that holds the skills. It need not exist yet.
    pub fn folder(&self) -> &Path {
        &self.location.store.path
    }

    /// The path of the store's `skillbridge.lock`.
    pub fn lock_file(&self) -> &Path {
        &self.location.lock
    }

    /// Searches GitHub and ClawHub. It fails only if both do.
    pub fn find(&self, query: &str) -> Result<Found, Error> {
        fetch::search(query, &self.network).map_err(into_error)
    }

    /// Fetches and scans a source's skills, and tells what the gate would say. It changes nothing.
    pub fn preview(&self, source: &str, options: &InstallOptions) -> Result<Preview, Error> {
        self.session(|session| session.preview(source, options))
    }

    /// Previews each locked skill that is missing, has drifted, or is to get trust or dependencies.
    pub fn preview_restore(&self, options: &InstallOptions) -> Result<Preview, Error> {
        self.session(|session| session.preview_restore(options))
    }

    /// Installs exactly the bytes that were previewed, if the gate allows every one of the skills.
    pub fn install_previewed(&self, preview: Preview) -> Result<Vec<Package>, Error> {
        self.session(|session| session.place(preview))
    }

    /// Previews and installs.
    pub fn install(&self, source: &str, options: &InstallOptions) -> Result<Vec<Package>, Error> {
        self.session(|session| session.install(source, options))
    }

    /// Puts exactly the locked bytes in place. Returns the skills that needed it.
    pub fn restore(&self, options: &InstallOptions) -> Result<Vec<Package>, Error> {
        self.install_previewed(self.preview_restore(options)?)
    }

    /// Updates each locked skill, or each that `options` names, to what its source has now. A skill that [needs
    /// confirmation](Update::needs_confirmation) is updated only if `confirm` returns true.
    pub fn update(
        &self,
        options: &InstallOptions,
        mut confirm: impl FnMut(&Update) -> bool,
    ) -> Result<Vec<Updated>, Error> {
        self.session(|session| session.update(options, &mut confirm))
    }

    /// Removes a skill, its dependencies, and its entries in the lock and records. Returns the folder's name. A
    /// folder that was edited, or was not installed by skillbridge, is moved to `kept` in the state folder.
    pub fn uninstall(&self, name: &str) -> Result<String, Error> {
        self.remove(name).map(|removed| removed.name)
    }

    #[doc(hidden)]
    pub fn remove(&self, name: &str) -> Result<Removed, Error> {
        self.session(|session| session.uninstall(name))
    }

    /// Every skill of the store, in whatever state.
    pub fn list(&self) -> Result<Vec<Installed>, Error> {
        self.session(|session| session.list())
    }

    /// One skill, with its instructions if the gate allows reading them.
    pub fn show(&self, name: &str) -> Result<Installed, Error> {
        self.session(|session| session.show(name))
    }

    /// Compares each skill of the lock with its folder, and checks its signature. It needs no network.
    pub fn verify(&self) -> Result<Vec<Verified>, Error> {
        inventory::verify(&self.location, &self.runtime).map_err(into_error)
    }

    /// [`Request::run_tool`], for a skill of the store.
    pub fn run_tool(
        &self,
        skill: &str,
        tool: &str,
        arguments: &str,
        options: RunOptions,
    ) -> Result<RunResult, Error> {
        self.session(|session| {
            session.with_skill(skill, |request, skill| request.run_tool(skill, tool, arguments, options))
        })
    }

    #[doc(hidden)]
    pub fn stream_tool(
        &self,
        (skill, tool): (&str, &str),
        arguments: &str,
        streams: Streams,
    ) -> Result<RunResult, Error> {
        self.session(|session| {
            session.with_skill(skill, |request, skill| {
                request.stream_tool((skill, tool), arguments, RunOptions::new(), Some(streams))
            })
        })
    }

    /// Like [`Self::preview`], but fails before scanning if the source has several skills and none was chosen.
    #[doc(hidden)]
    pub fn preview_to_install(&self, source: &str, options: &InstallOptions) -> Result<Preview, Error> {
        self.session(|session| session.plan_install(source, options, true))
    }

    #[doc(hidden)]
    pub fn notices(&self) -> Vec<Problem> {
        self.runtime.notices()
    }

    fn session<T>(&self, act: impl FnOnce(&mut Session) -> T) -> T {
        act(&mut Session { store: self, request: &mut self.runtime.request() })
    }
}

fn into_error(problem: Problem) -> Error {
    match problem.code {
        "usage" => Error::Usage(problem),
        "source.not_found" | "skill.not_found" => Error::NotFound(problem),
        _ => Error::Store(problem),
    }
}
