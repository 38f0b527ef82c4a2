//! Runs the user's git with settings that keep it from running a repository's hooks or programs.

use std::path::Path;
use std::process::{Command, Stdio};

const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false",
    "fetch.recurseSubmodules=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=60",
];
/// When skillbridge runs from a git hook, these variables point at that hook's repository.
const INHERITED: &[&str] = &[
    "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE", "GIT_QUARANTINE_PATH",
];

/// A git command that starts in `folder` and keeps its repository in `git_dir`. `protocols` is a colon-separated
/// list.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub fn command(folder: &Path, git_dir: &str, protocols: &str) -> Command {
    let mut command = Command::new("git");
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    command.current_dir(folder).env("GIT_DIR", git_dir).stdin(Stdio::null());
    command.env("GIT_ALLOW_PROTOCOL", protocols).env("GIT_TERMINAL_PROMPT", "0");
    command.env("GIT_LFS_SKIP_SMUDGE", "1");
    for variable in INHERITED {
        command.env_remove(variable);
    }
    command
}
