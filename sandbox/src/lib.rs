//! Runs one program under a kernel sandbox: a [`Profile`] goes in, an [`Outcome`] comes out.
//!
//! This crate knows nothing of skills or policy. It holds all of skillbridge's `unsafe` code.
//!
//! Confinement is set up by a *launcher*, a fresh copy of the calling executable. Call [`init`]
//! first in `main`, or name an executable that does with [`Sandbox::with_launcher`].

#![warn(missing_docs)]

mod error;
mod io;
#[cfg(target_os = "linux")]
pub mod journal;
#[cfg(target_os = "linux")]
mod linux;
mod outcome;
mod profile;
#[cfg(target_os = "linux")]
mod public;
mod resolve;
mod run_dir;
mod system;
mod tier;
#[cfg(not(target_os = "linux"))]
mod unsupported;
mod wasi;
mod workspace;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

pub use error::Error;
pub use io::{Io, PROXY, Stream};
#[cfg(target_os = "linux")]
use linux as native;
pub use native::{is_confined, is_port_of_a_sandbox};
pub use outcome::{Exit, Guarded, Outcome, Refusal, Sighting, Stopped};
pub use profile::{Access, Grant, Limits, PrivateFolders, Profile, Purpose};
#[cfg(target_os = "linux")]
pub use public::is_public_path;
pub use resolve::{Link, Resolved, resolve, resolve_so_far};
pub use run_dir::{RunDir, remove as remove_folder};
pub use system::{SYSTEM_PATH, TEMPORARY, is_shared_device, is_system_path};
pub use tier::{Features, Guarantee, Mechanism, Tier};
#[cfg(not(target_os = "linux"))]
use unsupported as native;
#[cfg(not(target_os = "linux"))]
pub use unsupported::is_public_path;
pub use workspace::{
    Advisor, ChangeKind, Changed, Changes, Effect, Journal, NameRule, Names, Secret, Survey, Verdict,
    Workspace,
};

/// The file in the scratch folder where the supervisor puts the user's git settings, once a repository is used.
pub const GIT_SETTINGS: &str = ".sandbox-gitconfig";

static INITIALISED: AtomicBool = AtomicBool::new(false);

/// Lets this executable serve as its own launcher. Call it first in `main`, before any thread
/// starts. In a launcher process it never returns; in any other it returns at once.
pub fn init() {
    native::launch_if_asked();
    wasi::launch_if_asked();
    INITIALISED.store(true, Ordering::Relaxed);
}

/// Starts confined programs. Cheap to clone, and safe to share between threads.
#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    launcher: Option<PathBuf>,
    abi_cap: Option<u32>,
}

impl Sandbox {
    /// A sandbox whose launcher is this executable, which must have called [`init`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses another executable that calls [`init`] as the launcher.
    #[must_use]
    pub fn with_launcher(self, launcher: impl Into<PathBuf>) -> Self {
        Self { launcher: Some(launcher.into()), ..self }
    }

    /// Behaves as on a kernel whose Landlock is no newer than this.
    #[must_use]
    pub fn with_landlock_abi_at_most(self, abi: u32) -> Self {
        Self { abi_cap: Some(abi), ..self }
    }

    /// The Landlock ABI that runs use, or 0 without Landlock.
    pub fn landlock_abi(&self) -> u32 {
        native::landlock_abi().min(self.abi_cap.unwrap_or(u32::MAX))
    }

    /// Runs the profile's program to its end and removes `dir`.
    ///
    /// An error means that the program did not start. There is no unconfined fallback.
    pub fn run(&self, profile: &Profile, dir: RunDir, io: Io) -> Result<Outcome, Error> {
        self.ready().run(profile, dir, io)
    }

    /// Starts loading the launcher for one run, so that the caller can make the profile meanwhile.
    pub fn ready(&self) -> Ready {
        // `Ready::run` tries again, and reports the failure.
        Ready { sandbox: self.clone(), launcher: self.start_launcher().ok() }
    }

    /// Runs a program that does nothing through a tier's whole set-up. Checking single features is
    /// not enough: some kernels create a namespace and then refuse to mount in it.
    pub fn probe(&self, tier: Tier) -> Result<(), Error> {
        let dir = RunDir::create(&[])?;
        let mut profile = Profile::new(tier, "/bin/sh", dir.scratch());
        if tier == Tier::Wasi {
            profile.program = wasi::write_probe(&dir)?;
        } else {
            profile.args = vec!["-c".into(), ":".into()];
        }
        let outcome = self.run(&profile, dir, Io::default())?;
        if outcome.exit == Exit::Code(0) {
            return Ok(());
        }
        let stderr = String::from_utf8_lossy(&outcome.stderr);
        Err(Error::setup("run a probe", format!("{:?}: {}", outcome.exit, stderr.trim())))
    }

    fn start_launcher(&self) -> Result<native::Launcher, Error> {
        native::Launcher::start(&self.launcher()?, self.landlock_abi())
    }

    fn launcher(&self) -> Result<PathBuf, Error> {
        match &self.launcher {
            Some(path) => Ok(path.clone()),
            None if !INITIALISED.load(Ordering::Relaxed) => Err(Error::NoLauncher),
            // Unlike the executable's own path, this one survives an upgrade of the file.
            None if cfg!(target_os = "linux") => Ok("/proc/self/exe".into()),
            None => std::env::current_exe().map_err(|error| Error::setup("find this executable", error)),
        }
    }
}

/// A launcher that waits to be told what to run. If this is dropped, it ends and has run nothing.
#[derive(Debug)]
#[must_use]
pub struct Ready {
    sandbox: Sandbox,
    launcher: Option<native::Launcher>,
}

impl Ready {
    /// As [`Sandbox::run`].
    pub fn run(self, profile: &Profile, dir: RunDir, io: Io) -> Result<Outcome, Error> {
        // With namespaces it is a mount of its own.
        if profile.tier != Tier::Namespaces {
            std::fs::create_dir_all(dir.scratch())
                .map_err(|error| Error::setup("make the scratch folder", error))?;
        }
        #[cfg(target_os = "linux")]
        let _marks = linux::granted_ports::mark(&profile.listen)
            .map_err(|error| Error::setup("mark its ports", error))?;
        let launcher = self.launcher.map_or_else(|| self.sandbox.start_launcher(), Ok);
        match (profile.tier, launcher) {
            (Tier::Wasi, _) if !cfg!(feature = "wasi") => Err(Error::NoWasi),
            (Tier::Wasi, Ok(launcher)) => native::run(launcher, profile, dir, io).map(wasi::interpret),
            (Tier::Wasi, Err(Error::UnsupportedSystem | Error::Landlock(_) | Error::Nested)) => {
                wasi::run_unsupervised(&self.sandbox.launcher()?, profile, &dir, io)
            }
            (_, launcher) => native::run(launcher?, profile, dir, io),
        }
    }
}
