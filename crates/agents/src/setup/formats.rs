//! The entries for our MCP server and our hook, in each agent's configuration format.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use skillbridge_base::agents::{Agent, ConfigFile, ConfigFormat, Setup, UserFolder};
use skillbridge_base::words::shell_word;
use skillbridge_base::{env, places};

pub(super) const SERVER: &str = "skillbridge";
/// Turns every failure into exit code 2. Claude Code and Codex go ahead after any other code, such as
/// the one for a missing binary.
pub(crate) const BLOCK_ON_FAILURE: &str = r#"sh -c '"$@" || exit 2' sh "#;
const OPENCODE_PLUGIN: &str = include_str!("opencode.mjs");
/// A whole file that begins with this is ours to replace.
pub(crate) const OURS: &str = "// Written by `skillbridge setup";
/// OpenCode's list of plugins.
pub(super) const PLUGINS: &str = "plugin";
const HOOK_SECONDS: u32 = 30;

/// How the agent is to start skillbridge.
pub(super) struct Invocation<'a> {
    pub(super) binary: &'a str,
    /// Given to both the server and the hook.
    pub(super) flags: Vec<&'a str>,
    pub(super) has_workers: bool,
}

impl Invocation<'_> {
    /// Each of the agent's files, with what to merge into it. `None` if the user has no home folder.
    pub(super) fn files(
        &self,
        agent: &Agent,
        setup: &Setup,
        project: Option<&Path>,
    ) -> Option<Vec<(PathBuf, Value)>> {
        let mut mcp_file = locate(agent, setup.mcp_file, project)?;
        if setup.format == ConfigFormat::OpenCode && mcp_file.with_extension("jsonc").exists() {
            mcp_file.set_extension("jsonc");
        }
        let mut server = self.server(setup.format);
        let Some((hook_file, matcher)) = setup.hook else { return Some(vec![(mcp_file, server)]) };
        let hook_file = locate(agent, hook_file, project)?;
        match (&mut server, self.hooks(setup.format, agent.name, matcher)) {
            (Value::Object(members), Value::Object(hooks)) if hook_file == mcp_file => {
                members.extend(hooks);
                Some(vec![(mcp_file, server)])
            }
            (_, hooks) => Some(vec![(mcp_file, server), (hook_file, hooks)]),
        }
    }

    /// The organisation's files, which have only the hook, and the switches that keep hooks on.
    pub(super) fn managed_files(&self, agent: &Agent, setup: &Setup) -> Option<Vec<(PathBuf, Value)>> {
        let (file, mut hooks) = (setup.managed?.path(), self.hooks(setup.format, agent.name, setup.hook?.1));
        let (key, value) = match setup.format {
            ConfigFormat::Claude => ("disableAllHooks", json!(false)),
            ConfigFormat::Codex => ("features", json!({ "hooks": true })),
            ConfigFormat::Gemini => ("hooksConfig", json!({ "enabled": true })),
            // OpenCode looks for no plugins in this folder, so its settings must name ours.
            ConfigFormat::OpenCode => {
                let settings =
                    json!({ PLUGINS: [format!("file://{}", skillbridge_base::files::slashed(&file))] });
                return Some(vec![(file.parent()?.with_file_name("opencode.json"), settings), (file, hooks)]);
            }
            _ => return Some(vec![(file, hooks)]),
        };
        hooks.as_object_mut()?.insert(key.into(), value);
        Some(vec![(file, hooks)])
    }

    pub(super) fn server(&self, format: ConfigFormat) -> Value {
        let mut args = vec!["mcp"];
        if self.has_workers {
            args.push("--workers");
        }
        args.extend(&self.flags);
        let command = self.binary;
        match format {
            // By default, Codex gives up on a call before `wait_task` returns.
            ConfigFormat::Codex if self.has_workers => {
                json!({ "mcp_servers": { SERVER: { "command": command, "args": args, "tool_timeout_sec": 600 } } })
            }
            ConfigFormat::Codex => json!({ "mcp_servers": { SERVER: { "command": command, "args": args } } }),
            ConfigFormat::OpenCode => {
                args.insert(0, command);
                json!({ "mcp": { SERVER: { "type": "local", "command": args, "enabled": true } } })
            }
            ConfigFormat::Copilot => {
                json!({ "mcpServers": { SERVER: { "type": "stdio", "command": command, "args": args, "tools": ["*"] } } })
            }
            ConfigFormat::Claude | ConfigFormat::Cursor | ConfigFormat::Gemini | ConfigFormat::McpOnly => {
                json!({ "mcpServers": { SERVER: { "command": command, "args": args } } })
            }
        }
    }

    fn hooks(&self, format: ConfigFormat, agent: &str, matcher: &str) -> Value {
        let words: Vec<_> =
            [self.binary, "hook", agent].into_iter().chain(self.flags.iter().copied()).collect();
        let mut command = Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ");
        if cfg!(unix) && matches!(format, ConfigFormat::Claude | ConfigFormat::Codex) {
            command.insert_str(0, BLOCK_ON_FAILURE);
        }
        let group = |matcher: &str, timeout: u32| {
            let hook = json!({ "type": "command", "command": command, "timeout": timeout });
            json!([{ "matcher": matcher, "hooks": [hook] }])
        };
        match format {
            ConfigFormat::Claude => json!({ "hooks": {
                "PreToolUse": group(matcher, HOOK_SECONDS),
                "UserPromptExpansion": group("", HOOK_SECONDS),
            } }),
            ConfigFormat::Codex => json!({ "hooks": {
                "PreToolUse": group(matcher, HOOK_SECONDS),
                "UserPromptSubmit": group("", HOOK_SECONDS),
            } }),
            ConfigFormat::Copilot => json!({ "version": 1, "hooks": {
                "preToolUse": [{ "type": "command", "command": command, "timeoutSec": HOOK_SECONDS }],
            } }),
            // `beforeShellExecution` sees the command that will really run, so it stops one that was not rewritten.
            ConfigFormat::Cursor => json!({ "version": 1, "hooks": {
                "preToolUse": [{ "matcher": matcher, "command": command, "timeout": HOOK_SECONDS, "failClosed": true }],
                "beforeShellExecution": [{ "command": command, "timeout": HOOK_SECONDS, "failClosed": true }],
            } }),
            ConfigFormat::Gemini => json!({ "hooks": { "BeforeTool": group(matcher, 1000 * HOOK_SECONDS) } }),
            ConfigFormat::OpenCode => OPENCODE_PLUGIN
                .replacen(r#"["skillbridge", "hook", "opencode"]"#, &json!(words).to_string(), 1)
                .into(),
            ConfigFormat::McpOnly => json!({}),
        }
    }
}

/// The project's file, or the user's if there is no project.
fn locate(agent: &Agent, file: ConfigFile, project: Option<&Path>) -> Option<PathBuf> {
    if let Some((project, path)) = project.zip(file.in_project) {
        return Some(project.join(path));
    }
    let (folder, path) = file.for_user;
    if let Some(moved) = agent.config_variable.and_then(env::absolute_path) {
        return Some(moved.join(path.split_once('/').map_or(path, |(_, within)| within)));
    }
    let folder = match (folder, std::env::consts::OS) {
        (UserFolder::Home, _) => places::home()?,
        (UserFolder::Applications, "macos") => places::home()?.join("Library/Application Support"),
        (UserFolder::Applications, "windows") => env::absolute_path("APPDATA")?,
        (UserFolder::Applications | UserFolder::XdgConfig, _) => places::config_home()?,
    };
    Some(folder.join(path))
}
