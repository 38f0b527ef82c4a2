//! Where skillbridge keeps things on this machine.

use std::path::{Path, PathBuf};

use super::digest::Digest;
use super::{agents, env};

/// Whether some agent loads skills from a folder with this path.
pub fn is_agent_skill_folder(folder: &Path) -> bool {
    let usual = agents::skill_folders().flat_map(|(known, _)| [known.in_project, known.in_home]);
    usual.chain(agents::all(|skills| skills.other_folders)).any(|known| folder.ends_with(known))
}

/// The agents' skill folders that exist in the project and the home folder, each with the agents that read it.
pub fn agent_folders(project: &Path) -> Vec<(PathBuf, &'static str)> {
    let in_project =
        agents::skill_folders().map(|(folder, readers)| (project.join(folder.in_project), readers));
    let in_home =
        agents::skill_folders().filter_map(|(folder, readers)| Some((home()?.join(folder.in_home), readers)));
    in_project.chain(in_home).filter(|(folder, _)| folder.is_dir()).collect()
}

pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// A path with the home folder in place of a leading `~`, which no shell expands in an agent's configuration.
pub fn with_home(path: &Path) -> PathBuf {
    home().zip(path.strip_prefix("~").ok()).map_or(path.into(), |(home, rest)| home.join(rest))
}

/// The state folder, which holds approvals, records and logs.
pub fn state() -> Option<PathBuf> {
    Some(xdg_folder("XDG_STATE_HOME", ".local/state")?.join("skillbridge"))
}

/// The JSON file in a subfolder of the state folder that belongs to `path`.
pub fn state_file(folder: &str, path: &Path) -> Option<PathBuf> {
    Some(state()?.join(folder).join(Digest::of(path.as_os_str().as_encoded_bytes()).hex(32) + ".json"))
}

/// The folder for workers' sessions, tasks and homes.
pub fn workers() -> Option<PathBuf> {
    Some(state()?.join("workers"))
}

/// The folder for guarded agents' homes and logins, and for the guards that are running.
pub fn guards() -> Option<PathBuf> {
    Some(state()?.join("guard"))
}

/// The folder for the journals of runs, which hold the old bytes of what each changed.
pub fn journals() -> Option<PathBuf> {
    Some(state()?.join("undo"))
}

/// The folder for the homes, temporary folders and copies that skills keep between runs.
pub fn skill_states() -> Option<PathBuf> {
    Some(state()?.join("skills"))
}

/// The folder for what only saves time.
pub fn cache() -> Option<PathBuf> {
    Some(xdg_folder("XDG_CACHE_HOME", ".cache")?.join("skillbridge"))
}

/// Where `policy init` puts the audit log.
pub fn audit_log() -> Option<PathBuf> {
    Some(state()?.join("audit.jsonl"))
}

/// The audit log that is used when policy names none. It is separate from [`audit_log`] because its oldest records
/// are deleted.
pub fn default_log() -> Option<PathBuf> {
    Some(state()?.join("default-audit.jsonl"))
}

/// The folder of the user's policy.
pub fn user() -> Option<PathBuf> {
    Some(config_home()?.join("skillbridge"))
}

/// The folder that holds the settings of all the user's programs.
pub fn config_home() -> Option<PathBuf> {
    xdg_folder("XDG_CONFIG_HOME", ".config")
}

pub const ORGANISATION: &str = "/etc/skillbridge";

/// A second folder of organisation policy. It adds to the first, and cannot loosen it.
pub fn named_organisation() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os("SKILLBRIDGE_ORG_POLICY")?).ok()
}

/// The folders that decide what is allowed, and that no script may therefore change.
pub fn protected() -> Vec<PathBuf> {
    [Some(ORGANISATION.into()), named_organisation(), user(), state(), agent_bridge()]
        .into_iter()
        .flatten()
        .collect()
}

/// Agent Bridge's settings folder, which can define a worker's command.
pub fn agent_bridge() -> Option<PathBuf> {
    Some(home()?.join(".agent-bridge"))
}

fn xdg_folder(variable: &str, beneath_home: &str) -> Option<PathBuf> {
    env::absolute_path(variable).or_else(|| Some(home()?.join(beneath_home)))
}
