//! Runs one program under a kernel sandbox: a [`Profile`] goes in, an [`Outcome`] comes out.
//!
//! This crate knows nothing of skills or policy. It holds all of skillbridge's `unsafe` code.
//!
//! Confinement is set up by a *launcher*, a fresh copy of the calling executable. Call [`init`]
//! first in `main`, or name an executable that does with [`Sandbox::with_launcher`].

mod error;
#[cfg(target_os = "linux")]
mod linux;
mod outcome;
mod profile;
mod resolve;
mod run_dir;
mod system;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(not(target_os = "linux"))]
use unsupported as platform;

pub use error::Error;
pub use outcome::{Exit, Outcome};
pub use profile::{Access, Grant, Limits, Profile, Tier};
pub use resolve::{Link, Resolved, resolve};
pub use run_dir::RunDir;
pub use system::{SYSTEM_PATH, is_system_path};

static INITIALISED: AtomicBool = AtomicBool::new(false);

/// Lets this executable serve as its own launcher. Call it first in `main`, before any thread
/// starts. In a launcher process it never returns; in any other it returns at once.
pub fn init() {
    platform::launch_if_asked();
    INITIALISED.store(true, Ordering::Relaxed);
}

/// Starts confined programs. Cheap to clone, and safe to share between threads.
#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    launcher: Option<PathBuf>,
}

/// What a successful [`Sandbox::probe`] found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Support {
    /// The tier that ran the probe.
    pub tier: Tier,
    /// The Landlock ABI in use.
    pub landlock_abi: u32,
}

impl Sandbox {
    /// A sandbox whose launcher is this executable, which must have called [`init`].
    pub fn new() -> Self {
        Self::default()
    }

    /// A sandbox whose launcher is another executable that calls [`init`].
    pub fn with_launcher(launcher: impl Into<PathBuf>) -> Self {
        Self { launcher: Some(launcher.into()) }
    }

    /// Runs the profile's program to its end and removes `dir`.
    ///
    /// An error means that the program did not start. There is no unconfined fallback.
    pub fn run(&self, profile: &Profile, dir: RunDir) -> Result<Outcome, Error> {
        platform::run(self.launcher()?, profile, &dir)
    }

    /// Runs a shell that does nothing through the whole set-up. Checking single features is not
    /// enough: some kernels create a namespace and then refuse to mount in it.
    pub fn probe(&self) -> Result<Support, Error> {
        let dir = RunDir::create()?;
        let mut profile = Profile::new("/bin/sh", dir.scratch());
        profile.args = vec!["-c".into(), ":".into()];
        let outcome = self.run(&profile, dir)?;
        if outcome.exit != Exit::Code(0) {
            let stderr = String::from_utf8_lossy(&outcome.stderr);
            return Err(Error::setup("run /bin/sh", format!("{:?}: {}", outcome.exit, stderr.trim())));
        }
        Ok(Support { tier: outcome.tier, landlock_abi: platform::landlock_abi() })
    }

    fn launcher(&self) -> Result<&Path, Error> {
        match &self.launcher {
            Some(path) => Ok(path),
            // Unlike the executable's own path, this one survives an upgrade of the file.
            None if INITIALISED.load(Ordering::Relaxed) => Ok(Path::new("/proc/self/exe")),
            None => Err(Error::NoLauncher),
        }
    }
}
