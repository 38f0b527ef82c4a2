//! Where each agent keeps its configuration, and what skillbridge adds to it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::base::places;
use crate::base::words::{shell_word, squash};
use crate::workers::SKILL_NAME;

pub(super) const SERVER: &str = "skillbridge";
const HOOK_SECONDS: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Agent {
    Claude,
    ClaudeDesktop,
    Codex,
    Cursor,
    Gemini,
    OpenCode,
    Other,
}

pub(super) const KNOWN: [(&str, Agent); 6] = [
    ("claude", Agent::Claude),
    ("claude-desktop", Agent::ClaudeDesktop),
    ("codex", Agent::Codex),
    ("cursor", Agent::Cursor),
    ("gemini", Agent::Gemini),
    ("opencode", Agent::OpenCode),
];

/// What to merge into one file.
pub(super) struct Part {
    pub(super) file: PathBuf,
    pub(super) content: Value,
}

pub(super) struct Plan<'a> {
    pub(super) binary: &'a str,
    /// For both commands.
    pub(super) flags: &'a [&'a str],
    pub(super) has_workers: bool,
    /// `None` for the user's own configuration.
    pub(super) project: Option<&'a Path>,
}

impl Agent {
    pub(super) fn named(name: &str) -> Self {
        let name = places::agent_name(name);
        KNOWN.iter().find(|(known, _)| squash(known) == name).map_or(Self::Other, |(_, agent)| *agent)
    }

    /// `None` if the user has no home.
    pub(super) fn parts(self, plan: &Plan) -> Option<Vec<Part>> {
        let args: Vec<_> =
            ["mcp"].iter().chain(plan.has_workers.then_some(&"--workers")).chain(plan.flags).collect();
        let mut server = json!({ "command": plan.binary, "args": args });
        // Codex gives up on a call sooner than `wait_task` returns.
        if let Some(server) = server.as_object_mut().filter(|_| plan.has_workers && self == Self::Codex) {
            server.insert("tool_timeout_sec".into(), 600.into());
        }
        let server = json!({ SERVER: server });
        let hook = |agent: &str| {
            [plan.binary, "hook", agent]
                .iter()
                .chain(plan.flags)
                .map(|word| shell_word(word))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let group = |matcher: &str, agent: &str, timeout: u32| json!([{ "matcher": matcher, "hooks": [{ "type": "command", "command": hook(agent), "timeout": timeout }] }]);
        let moved = |variable: &str| {
            std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute())
        };
        // The project's folder of that name, or the user's.
        let folder = |name: &str, variable: Option<&str>| match plan.project {
            Some(project) => Some(project.join(name)),
            None => variable.and_then(moved).or_else(|| Some(places::home()?.join(name))),
        };
        let config_home = || moved("XDG_CONFIG_HOME").or_else(|| Some(places::home()?.join(".config")));
        let part = |file: PathBuf, content| Part { file, content };
        Some(match self {
            Self::Claude => {
                let servers = match plan.project {
                    Some(project) => project.join(".mcp.json"),
                    None => moved("CLAUDE_CONFIG_DIR").or(places::home())?.join(".claude.json"),
                };
                let hooks = json!({
                    "PreToolUse": group("Bash|Monitor|Skill|Read", "claude", HOOK_SECONDS),
                    "UserPromptExpansion": group("", "claude", HOOK_SECONDS),
                });
                let settings = folder(".claude", Some("CLAUDE_CONFIG_DIR"))?.join("settings.json");
                vec![
                    part(servers, json!({ "mcpServers": server })),
                    part(settings, json!({ "hooks": hooks })),
                ]
            }
            Self::Codex => {
                let folder = folder(".codex", Some("CODEX_HOME"))?;
                vec![
                    part(folder.join("config.toml"), json!({ "mcp_servers": server })),
                    part(
                        folder.join("hooks.json"),
                        json!({ "hooks": { "PreToolUse": group("Bash", "codex", HOOK_SECONDS) } }),
                    ),
                ]
            }
            Self::Cursor => {
                let (folder, command) = (folder(".cursor", None)?, hook("cursor"));
                // The second sees the command that will really run, and so stops one that was not rewritten.
                let hooks = json!({
                    "preToolUse": [{ "matcher": "Shell|Read", "command": command, "timeout": HOOK_SECONDS, "failClosed": true }],
                    "beforeShellExecution": [{ "command": command, "timeout": HOOK_SECONDS, "failClosed": true }],
                });
                vec![
                    part(folder.join("mcp.json"), json!({ "mcpServers": server })),
                    part(folder.join("hooks.json"), json!({ "version": 1, "hooks": hooks })),
                ]
            }
            Self::Gemini => {
                let hooks =
                    group("run_shell_command|activate_skill|read_file", "gemini", 1000 * HOOK_SECONDS);
                let content = json!({ "mcpServers": server, "hooks": { "BeforeTool": hooks } });
                vec![part(folder(".gemini", None)?.join("settings.json"), content)]
            }
            Self::OpenCode => {
                let folder =
                    plan.project.map(PathBuf::from).or_else(|| Some(config_home()?.join("opencode")))?;
                let file = Some(folder.join("opencode.jsonc"))
                    .filter(|file| file.exists())
                    .unwrap_or(folder.join("opencode.json"));
                let command: Vec<_> = [&plan.binary].into_iter().chain(args).collect();
                vec![part(
                    file,
                    json!({ "mcp": { SERVER: { "type": "local", "command": command, "enabled": true } } }),
                )]
            }
            Self::ClaudeDesktop => {
                let folder = match std::env::consts::OS {
                    "macos" => places::home()?.join("Library/Application Support"),
                    "windows" => moved("APPDATA")?,
                    _ => config_home()?,
                };
                vec![part(folder.join("Claude/claude_desktop_config.json"), json!({ "mcpServers": server }))]
            }
            Self::Other => vec![part("mcp.json".into(), json!({ "mcpServers": server }))],
        })
    }

    /// Where the coordinator's skill goes, if the agent reads skills from a folder.
    pub(super) fn skill_file(self, project: Option<&Path>) -> Option<PathBuf> {
        let folder = match self {
            Self::Claude => ".claude/skills",
            Self::ClaudeDesktop => return None,
            Self::Other => return Some(Path::new(SKILL_NAME).join("SKILL.md")),
            _ => ".agents/skills",
        };
        Some(project.map(PathBuf::from).or_else(places::home)?.join(folder).join(SKILL_NAME).join("SKILL.md"))
    }

    /// What the user has yet to do, or should know.
    pub(super) fn note(self) -> &'static str {
        match self {
            Self::Claude => "Start Claude Code again, and approve the server when it asks.",
            Self::Codex => {
                "Codex skips a hook until you trust it under /hooks, and a project's files until you trust the project. \
                 Our sandbox cannot start inside Codex's, so Codex will ask you before each script."
            }
            Self::Cursor => "Start Cursor again, and switch the server on in its MCP settings.",
            Self::Gemini => "Gemini CLI reads a project's settings only in a folder that you trust.",
            Self::ClaudeDesktop => "Start Claude Desktop again.",
            Self::OpenCode => {
                "OpenCode has no such hooks, so the skills that it loads itself do not pass the gate."
            }
            Self::Other => {
                "Most MCP clients take this block. With no hook, the skills that an agent loads itself do not pass the gate."
            }
        }
    }
}
