use std::fmt::Display;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Why a program did not start.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// This operating system has no native tier.
    #[error("native programs can be sandboxed only on Linux, and this is {}", std::env::consts::OS)]
    UnsupportedSystem,
    /// Neither [`crate::init`] nor [`crate::Sandbox::with_launcher`] was called.
    #[error("this program cannot act as the sandbox's launcher")]
    NoLauncher,
    /// The kernel's Landlock is absent (0) or older than ABI 3.
    #[error("the sandbox needs Landlock ABI 3 or later, and this kernel offers {0}")]
    Landlock(u32),
    /// The caller is itself in such a sandbox.
    #[error("this is already a sandbox, and sandboxes do not nest")]
    Nested,
    /// The kernel refused a namespace, or a mount that every run needs.
    #[error("the kernel refused to {step}: {cause}")]
    Namespaces {
        /// What was being done.
        step: String,
        /// The system's message.
        cause: String,
    },
    /// A module is granted a user's folder, and there is no supervisor to guard the names in it.
    #[error("a module cannot be given {} here: protected names and secrets in it need Linux with Landlock", .0.display())]
    CannotGuard(PathBuf),
    /// The profile grants something that the tier has no way to provide.
    #[error("cannot grant {}: {why}", path.display())]
    CannotGrant {
        /// The grant.
        path: PathBuf,
        /// What stands in the way.
        why: String,
    },
    /// The program is no WASI command.
    #[error("the WebAssembly module cannot be run: {0}")]
    Module(String),
    /// This build has no `wasi` tier.
    #[error("this build cannot run WebAssembly")]
    NoWasi,
    /// Any other step of the set-up failed.
    #[error("could not {step}: {cause}")]
    Setup {
        /// What was being done.
        step: String,
        /// The system's message.
        cause: String,
    },
}

impl Error {
    /// What the user can do about it.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::UnsupportedSystem => {
                "run such scripts on Linux; `.wasm` scripts and every other command work here"
            }
            Self::NoLauncher => {
                "call `skillbridge::init()` first in `main`, or name an installed skillbridge \
                 binary as the launcher"
            }
            Self::Landlock(_) => "use Linux 6.2 or later with `landlock` in the `lsm=` boot parameter",
            Self::Namespaces { .. } => {
                "allow unprivileged user namespaces: on Ubuntu 24.04 with an AppArmor profile that \
                 has `userns,`, in a container with a seccomp profile that allows `unshare` and `mount`"
            }
            Self::Nested => "run the program directly; it is confined already",
            Self::CannotGuard(_) => {
                "run it on Linux 6.2 or later, or pass its input as arguments and read its output"
            }
            Self::CannotGrant { .. } => "grant another path",
            Self::Module(_) => "build it for wasm32-wasip1, as a command with a `_start` function",
            Self::NoWasi => "install skillbridge with its default feature `wasi`",
            Self::Setup { .. } => "run `skillbridge doctor` to check the sandbox on this machine",
        }
    }

    pub(crate) fn setup(step: impl Display, cause: impl Display) -> Self {
        Self::Setup { step: step.to_string(), cause: cause.to_string() }
    }
}

/// Names the step that failed.
pub(crate) trait Step<T> {
    fn step(self, step: impl Display) -> Result<T, Error>;

    /// For the steps that fail where namespaces are restricted.
    #[cfg(target_os = "linux")]
    fn namespace_step(self, step: &str) -> Result<T, Error>;
}

impl<T, E: Display> Step<T> for Result<T, E> {
    fn step(self, step: impl Display) -> Result<T, Error> {
        self.map_err(|cause| Error::setup(step, cause))
    }

    #[cfg(target_os = "linux")]
    fn namespace_step(self, step: &str) -> Result<T, Error> {
        self.map_err(|cause| Error::Namespaces { step: step.to_owned(), cause: cause.to_string() })
    }
}
