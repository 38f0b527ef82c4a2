//! `guard`.

#[cfg(target_os = "linux")]
pub(super) mod allow;
#[cfg(target_os = "linux")]
pub(super) mod inside;
#[cfg(target_os = "linux")]
mod session;

use std::path::PathBuf;

use clap::Args;

#[cfg(target_os = "linux")]
pub(super) use self::session::run;
use super::args::Grants;

#[derive(Args)]
pub(super) struct Guard {
    /// The agent and its arguments. claude, codex, copilot, gemini and opencode need no grants
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// A further folder from which the agent loads skills
    #[arg(long, value_name = "DIR")]
    skill_dir: Vec<PathBuf>,
    #[command(flatten)]
    grants: Grants,
}

#[cfg(not(target_os = "linux"))]
pub(super) fn run(_: &Guard, _: &super::args::Global, _: &mut super::output::Output) -> super::exit::Outcome {
    Err(skillbridge_runtime::Error::usage(
        "`guard` needs Linux", "run it in a Linux container or virtual machine",
    ))
}

/// No guard runs on this system.
#[cfg(not(target_os = "linux"))]
pub(super) mod inside {
    use crate::cli::commands::Command;
    use crate::cli::output::Output;

    pub(in crate::cli) fn as_stand_in(_: &[std::ffi::OsString]) -> Option<u8> {
        None
    }

    pub(in crate::cli) fn take_over(_: &Command, _: &mut Output) -> Option<u8> {
        None
    }
}
