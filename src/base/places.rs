//! Where skillbridge keeps things on this machine.

use std::path::{Path, PathBuf};

use super::digest::Digest;
use super::words::squash;

/// Where agents look for skills: beneath a project, and beneath the home folder.
pub(crate) const AGENT_FOLDERS: &[(&str, &str, &str)] = &[
    (".agents/skills", ".agents/skills", "Codex, Cursor, Gemini CLI, OpenCode"),
    (".claude/skills", ".claude/skills", "Claude Code, Cursor, OpenCode"),
    (".codex/skills", ".codex/skills", "Codex, Cursor"),
    (".cursor/skills", ".cursor/skills", "Cursor"),
    (".gemini/skills", ".gemini/skills", "Gemini CLI"),
    (".opencode/skills", ".config/opencode/skills", "OpenCode"),
];

/// Those that exist, each with the agents that read it.
pub(crate) fn agent_folders(project: &Path) -> Vec<(PathBuf, &'static str)> {
    let in_project = AGENT_FOLDERS.iter().map(|&(folder, _, agents)| (project.join(folder), agents));
    let in_home =
        AGENT_FOLDERS.iter().filter_map(|&(_, folder, agents)| Some((home()?.join(folder), agents)));
    in_project.chain(in_home).filter(|(folder, _)| folder.is_dir()).collect()
}

/// `claude` for `Claude Code`, and `gemini` for `gemini-cli`.
pub(crate) fn agent_name(given: &str) -> String {
    let name = squash(given);
    if name == "claudecode" { "claude" } else { name.trim_end_matches("cli") }.into()
}

pub(crate) fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// Approvals lie here.
pub(crate) fn state() -> Option<PathBuf> {
    base("XDG_STATE_HOME", ".local/state")
}

/// The file that is about `path`, in one folder of the state folder.
pub(crate) fn state_file(folder: &str, path: &Path) -> Option<PathBuf> {
    Some(state()?.join(folder).join(Digest::of(path.as_os_str().as_encoded_bytes()).hex(32) + ".json"))
}

/// What is kept of workers and their tasks.
pub(crate) fn workers() -> Option<PathBuf> {
    Some(state()?.join("workers"))
}

/// Where `policy init` puts the audit log.
pub(crate) fn audit_log() -> Option<PathBuf> {
    Some(state()?.join("audit.jsonl"))
}

/// The user's policy lies here.
pub(crate) fn user() -> Option<PathBuf> {
    base("XDG_CONFIG_HOME", ".config")
}

pub(crate) const ORGANISATION: &str = "/etc/skillbridge";

/// A second folder of the organisation's, which adds to the first and cannot lift it.
pub(crate) fn named_organisation() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os("SKILLBRIDGE_ORG_POLICY")?).ok()
}

/// The folders that decide what is allowed, and that no script may therefore change.
pub(crate) fn protected() -> Vec<PathBuf> {
    [Some(ORGANISATION.into()), named_organisation(), user(), state(), agent_bridge()]
        .into_iter()
        .flatten()
        .collect()
}

/// Agent Bridge's settings, which say what program a worker is.
pub(crate) fn agent_bridge() -> Option<PathBuf> {
    Some(home()?.join(".agent-bridge"))
}

/// The XDG specification says to ignore a relative path.
fn base(variable: &str, beneath_home: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(home()?.join(beneath_home)))?.join("skillbridge"))
}
