//! What skillbridge knows of each coding agent, as plain data.
//!
//! To add an agent, add a row to `table.rs`. If the agent has a format of its own for hooks, settings
//! or events, add the code for that format to `skillbridge-agents`. The table is in this crate because
//! skill discovery and policy read it too.

pub mod folders;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub use self::table::{AGENTS, CLAUDE, CODEX, COPILOT, CURSOR, GEMINI, OPENCODE, SHARED_SKILLS};
use super::words::fold;

pub struct Agent {
    /// The name on the command line, and under `workers` in policy.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The product's name.
    pub title: &'static str,
    /// The variable that moves the agent's own folder, such as `~/.claude`.
    pub config_variable: Option<&'static str>,
    pub skills: Skills,
    /// The variable in which the agent tells a hook where the project is.
    pub project_variable: Option<&'static str>,
    pub setup: Option<Setup>,
    pub headless: Option<Headless>,
    pub worker: Option<Worker>,
    pub bypass: BypassFlags,
}

/// Where an agent finds skills. Relative paths start at a project or at the home folder.
pub struct Skills {
    /// `install --agent` uses the first.
    pub folders: &'static [SkillFolder],
    /// The agent reads these too, but skillbridge installs nothing in them.
    pub other_folders: &'static [&'static str],
    /// Plugins and extensions, which may bring skills.
    pub plugin_folders: &'static [&'static str],
    /// Variables that list further plugin folders.
    pub plugin_variables: &'static [&'static str],
    /// Searched for Markdown commands, which the agent treats as skills.
    pub command_folders: &'static [&'static str],
    /// An organisation's folders, which are laid out like a project.
    pub managed_folders: &'static [&'static str],
    /// The variable that replaces the home folder for this agent.
    pub home_variable: Option<&'static str>,
    /// Whether it also loads the skills of the folders above the working directory, and of those below it.
    pub looks_above: bool,
    pub looks_below: bool,
    /// Which of two skills of one name it takes, the winner first. A scope that is left out hides none, and none hides it.
    pub precedence: &'static [Scope],
    /// The skills that come with the agent and have no folder.
    pub built_in: &'static [&'static str],
}

/// Whose a place is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Project,
    User,
    System,
    Plugin,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SkillFolder {
    pub in_project: &'static str,
    pub in_home: &'static str,
}

impl SkillFolder {
    pub fn path(self, is_global: bool) -> &'static str {
        if is_global { self.in_home } else { self.in_project }
    }
}

/// What `skillbridge setup` writes.
pub struct Setup {
    pub format: ConfigFormat,
    pub mcp_file: ConfigFile,
    /// The file that holds the agent's hooks, and the pattern of the tools that our hook must see.
    pub hook: Option<(ConfigFile, &'static str)>,
    /// Where an organisation puts the hook for every user of a machine.
    pub managed: Option<Managed>,
    /// Where `--workers` puts the coordinator's skill.
    pub skill_folder: Option<SkillFolder>,
    /// What the user still has to do, or should know.
    pub note: &'static str,
}

#[derive(Clone, Copy)]
pub struct Managed {
    /// The folder on Linux, on macOS and on Windows.
    pub folders: [&'static str; 3],
    pub file: &'static str,
    /// What a user can still do about the hook.
    pub note: &'static str,
}

impl Managed {
    pub fn path(self) -> std::path::PathBuf {
        let [linux, macos, windows] = self.folders;
        let folder = if cfg!(windows) {
            windows
        } else if cfg!(target_os = "macos") {
            macos
        } else {
            linux
        };
        std::path::Path::new(folder).join(self.file)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ConfigFormat {
    Claude,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    OpenCode,
    /// An `mcpServers` block and nothing else.
    McpOnly,
}

#[derive(Clone, Copy)]
pub struct ConfigFile {
    /// `None` if the agent has no projects, and so no working directory.
    pub in_project: Option<&'static str>,
    pub for_user: (UserFolder, &'static str),
}

#[derive(Clone, Copy)]
pub enum UserFolder {
    Home,
    /// `XDG_CONFIG_HOME`, on every system.
    XdgConfig,
    /// Where the system keeps the settings of desktop applications.
    Applications,
}

/// How `skillbridge test` runs an agent without a terminal.
#[derive(Clone, Copy)]
pub struct Headless {
    /// The name in test manifests, cassettes and reports.
    pub name: &'static str,
    /// The program, which is also the agent's name under `workers` in policy.
    pub command: &'static str,
    /// These switch the agent's own safeguards off, since nobody can answer a question and sandboxes
    /// do not nest. The prompt goes to standard input, where it cannot be taken for a flag.
    pub args: &'static [&'static str],
    pub env: &'static [(&'static str, &'static str)],
    /// The project folder in whose `skills` the agent looks.
    pub folder: &'static str,
    /// A typical entry in policy, for error messages.
    pub usual_entry: &'static str,
    /// What a user writes before a skill's name to load the skill without a tool call.
    pub sigil: char,
    /// The kinds of call for which the agent has no tool, and which its events therefore do not show.
    pub unseen: &'static [&'static str],
}

/// How an agent runs as a worker when agents.toml does not define it.
pub struct Worker {
    pub protocol: Protocol,
    /// The first that is installed is used. Bypass flags are removed unless policy allows them.
    pub commands: &'static [&'static str],
    /// A variable, its usual value, and its value in a bypass mode. An empty value sets nothing.
    pub env: &'static [(&'static str, &'static str, &'static str)],
    /// Whether a conversation can be resumed in a new process.
    pub is_revivable: bool,
    /// `policy suggest --worker` drafts these three lists. `config` never names a credentials file.
    pub hosts: &'static [&'static str],
    pub secrets: &'static [&'static str],
    /// If it does, its key cannot be a bound secret.
    pub needs_http2: bool,
    pub config: &'static [&'static str],
    /// A comment for that draft.
    pub advice: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Acp,
    Agy,
    Codex,
}

/// Flags that switch off permission prompts only for these programs: `npx -y` does no such thing.
pub struct BypassFlags {
    pub programs: &'static [&'static str],
    pub flags: &'static [&'static str],
}

/// The agent with this name or alias, in any case.
pub fn find(given: &str) -> Option<&'static Agent> {
    let name = fold(given.trim());
    AGENTS.iter().find(|agent| agent.name == name || agent.aliases.contains(&name.as_str()))
}

/// `claude` for `Claude-Code`. A name that is not in the table is only trimmed and folded.
pub fn canonical_name(given: &str) -> String {
    find(given).map_or_else(|| fold(given.trim()), |agent| agent.name.into())
}

/// Each folder that skills can be installed in, with the titles of the agents that read it.
pub fn skill_folders() -> impl Iterator<Item = (SkillFolder, &'static str)> {
    static READERS: LazyLock<BTreeMap<SkillFolder, String>> = LazyLock::new(|| {
        let mut readers = BTreeMap::<_, Vec<_>>::new();
        for agent in AGENTS {
            for folder in agent.skills.folders {
                readers.entry(*folder).or_default().push(agent.title);
            }
        }
        readers.into_iter().map(|(folder, titles)| (folder, titles.join(", "))).collect()
    });
    READERS.iter().map(|(folder, titles)| (*folder, titles.as_str()))
}

/// Each folder from which some agent loads skills or commands, relative to a project or a folder in it.
pub fn project_skill_folders() -> BTreeSet<&'static str> {
    let usual = skill_folders().map(|(folder, _)| folder.in_project);
    let others = all(|skills| skills.other_folders).chain(all(|skills| skills.command_folders));
    usual.chain(others.filter(|folder| folder.starts_with('.'))).collect()
}

/// One of the lists in [`Skills`], for all agents together.
pub fn all(list: fn(&Skills) -> &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    AGENTS.iter().flat_map(move |agent| list(&agent.skills)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_and_alias_finds_its_own_row() {
        for agent in AGENTS {
            for name in [agent.name].iter().chain(agent.aliases) {
                assert_eq!(find(&name.to_uppercase()).unwrap().title, agent.title);
            }
            if let Some(headless) = agent.headless {
                assert_eq!([&*canonical_name(headless.name), headless.command], [agent.name; 2]);
                assert_eq!(format!("{}/skills", headless.folder), agent.skills.folders[0].in_project);
            }
        }
        assert!(find("gemini-cli").is_none());
    }

    #[test]
    fn a_skill_folder_names_every_agent_that_reads_it() {
        let folders: Vec<_> = skill_folders().map(|(folder, titles)| (folder.in_home, titles)).collect();
        assert_eq!(
            folders,
            [
                (".agents/skills", "Codex, Copilot CLI, Cursor, Gemini CLI, OpenCode"),
                (".claude/skills", "Claude Code, Copilot CLI, Cursor, OpenCode"),
                (".codex/skills", "Codex, Cursor"),
                (".cursor/skills", "Cursor"),
                (".gemini/skills", "Gemini CLI"),
                (".copilot/skills", "Copilot CLI"),
                (".config/opencode/skills", "OpenCode"),
            ]
        );
    }
}
