//! The user's own git, set so that it runs nothing of a repository's.

use std::path::Path;
use std::process::{Command, Stdio};

const SETTINGS: &str = "core.hooksPath=/dev/null core.fsmonitor=false gc.auto=0 maintenance.auto=false \
                        fetch.recurseSubmodules=false http.lowSpeedLimit=1 http.lowSpeedTime=60";
/// A hook that runs us has them set for its own repository.
const INHERITED: &str = "GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR GIT_NAMESPACE \
                         GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_SHALLOW_FILE GIT_QUARANTINE_PATH";

/// It starts in `folder`, and keeps its repository in `git_dir` there. `protocols` has colons between them.
#[expect(clippy::disallowed_methods, reason = "each caller answers for its use")]
pub(crate) fn command(folder: &Path, git_dir: &str, protocols: &str) -> Command {
    let mut command = Command::new("git");
    command.args(SETTINGS.split_whitespace().flat_map(|setting| ["-c", setting]));
    command.current_dir(folder).env("GIT_DIR", git_dir).stdin(Stdio::null());
    command.env("GIT_ALLOW_PROTOCOL", protocols).env("GIT_TERMINAL_PROMPT", "0");
    command.env("GIT_LFS_SKIP_SMUDGE", "1");
    INHERITED.split_whitespace().fold(&mut command, Command::env_remove);
    command
}
