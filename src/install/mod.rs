//! Installing: fetch, stage, scan, ask the gate, move into place, pin. docs/install.md is the manual.

mod builder;
mod commit;
mod dependencies;
mod fetch;
mod inventory;
pub(crate) mod location;
mod package;
mod placing;
mod plan;
mod registry;
mod report;
mod restore;
mod scratch;
mod source;
mod tools;
mod tree;
mod update;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::builder::{InstallOptions, StoreBuilder};
pub use self::dependencies::{Installer, InstallerError, Workbench};
use self::fetch::Network;
#[cfg(any(fuzzing, test))]
pub(crate) use self::fetch::fuzz;
pub use self::fetch::{Found, Progress, SearchResult};
use self::location::Location;
pub use self::plan::Preview;
pub use self::report::{Installed, Package, Status, Update, Updated, Verified};
pub(crate) use self::tools::is_framework_tool;
use crate::base::problem::Problem;
use crate::runtime::{Error, Request, RunOptions, RunResult, Runtime};

/// A folder of installed skills, with its lock. Every change goes through the gate, and is made whole or not at all.
///
/// ```no_run
/// # fn main() -> Result<(), skillbridge::Error> {
/// use skillbridge::{InstallOptions, Store};
///
/// let store = Store::builder().build()?;
/// let preview = store.preview("acme/skills", &InstallOptions::new().skill("pdf"))?;
/// if preview.skills().all(|package| package.skill.findings.is_empty()) {
///     store.install_previewed(preview)?;
/// }
/// assert!(store.verify()?.iter().all(|skill| skill.ok));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Store {
    /// It has the policy, and no skills: those are read anew by each command.
    runtime: Runtime,
    location: Location,
    network: Network,
    installers: Vec<Arc<dyn Installer>>,
    cwd: PathBuf,
}

/// One command, as one caller and in one trace.
struct Session<'a> {
    store: &'a Store,
    request: &'a mut Request,
}

impl Store {
    /// Starts to describe a store. What is set here has the authority of the operator's flags.
    pub fn builder() -> StoreBuilder {
        StoreBuilder::default()
    }

    /// Where the skills lie. It need not exist yet.
    pub fn folder(&self) -> &Path {
        &self.location.store.path
    }

    /// Its `skillbridge.lock`.
    pub fn lock_file(&self) -> &Path {
        &self.location.lock
    }

    /// Searches GitHub and ClawHub. It fails only if both do.
    pub fn find(&self, query: &str) -> Result<Found, Error> {
        fetch::search(query, &self.network).map_err(failure)
    }

    /// Fetches and scans a source's skills, and tells what the gate would say. It changes nothing.
    pub fn preview(&self, source: &str, options: &InstallOptions) -> Result<Preview, Error> {
        self.session(|session| session.preview(source, options))
    }

    /// The same for each locked skill that is missing, has drifted, or is to get trust or dependencies.
    pub fn preview_restore(&self, options: &InstallOptions) -> Result<Preview, Error> {
        self.session(|session| session.preview_restore(options))
    }

    /// Installs the very bytes that were previewed, if the gate allows every one of the skills.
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

    /// Brings each locked skill, or each that `options` names, up to what its source has now. One that
    /// [needs confirmation](Update::needs_confirmation) is updated only if `confirm` says so.
    pub fn update(
        &self,
        options: &InstallOptions,
        mut confirm: impl FnMut(&Update) -> bool,
    ) -> Result<Vec<Updated>, Error> {
        self.session(|session| session.update(options, &mut confirm))
    }

    /// Removes a skill, its dependencies, and all that is written down of it. Returns its folder's name.
    pub fn uninstall(&self, name: &str) -> Result<String, Error> {
        self.session(|session| session.uninstall(name))
    }

    /// Every skill of the store, in whatever state.
    pub fn list(&self) -> Result<Vec<Installed>, Error> {
        self.session(|session| session.list())
    }

    /// One skill, with its instructions if the gate gives them out.
    pub fn show(&self, name: &str) -> Result<Installed, Error> {
        self.session(|session| session.show(name))
    }

    /// Compares each skill of the lock with its folder. It needs no network.
    pub fn verify(&self) -> Result<Vec<Verified>, Error> {
        inventory::verify(&self.location).map_err(failure)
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

    /// For a preview that is to be installed: it fails early if no skill has been chosen.
    pub(crate) fn preview_to_install(
        &self,
        source: &str,
        options: &InstallOptions,
    ) -> Result<Preview, Error> {
        self.session(|session| session.look_at(source, options, true))
    }

    pub(crate) fn notices(&self) -> Vec<Problem> {
        self.runtime.notices()
    }

    fn session<T>(&self, act: impl FnOnce(&mut Session) -> T) -> T {
        act(&mut Session { store: self, request: &mut self.runtime.request() })
    }
}

fn failure(problem: Problem) -> Error {
    match problem.code {
        "usage" => Error::Usage(problem),
        "source.not_found" | "skill.not_found" => Error::NotFound(problem),
        _ => Error::Store(problem),
    }
}

/// One that is empty is not set.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
