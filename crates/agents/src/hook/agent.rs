//! What each agent sends to a hook, and how it wants to be answered.

use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde_json::{Map, Value, json};
use skillbridge_base::agents;

use super::search::Search;

/// The agents whose hook format we speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    OpenCode,
}

impl Agent {
    fn facts(self) -> &'static agents::Agent {
        match self {
            Self::Claude => &agents::CLAUDE,
            Self::Codex => &agents::CODEX,
            Self::Cursor => &agents::CURSOR,
            Self::Gemini => &agents::GEMINI,
            Self::Copilot => &agents::COPILOT,
            Self::OpenCode => &agents::OPENCODE,
        }
    }
}

impl ValueEnum for Agent {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Claude, Self::Codex, Self::Copilot, Self::Cursor, Self::Gemini, Self::OpenCode]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let facts = self.facts();
        Some(PossibleValue::new(facts.name).aliases(facts.aliases).help(facts.title))
    }
}

/// What the agent is about to do.
pub(super) enum Intent {
    Shell(String),
    PowerShell(String),
    /// Activate those skills of these names that exist.
    Mention(Vec<String>),
    Search(Search),
    /// Activate a skill by its name.
    Activate {
        skill: String,
        by_model: bool,
        /// Whether this is a built-in skill or an MCP prompt, neither of which has a folder.
        needs_no_folder: bool,
    },
    /// Read a file, which has one of these paths.
    Read(Vec<PathBuf>),
    Other,
}

pub(super) struct Event {
    agent: Agent,
    name: String,
    input: Map<String, Value>,
    pub(super) intent: Intent,
    /// The agent's project, which a model cannot change.
    pub(super) project: PathBuf,
    /// Where the command starts.
    pub(super) cwd: PathBuf,
    /// Whether the command may start elsewhere, because the agent does not show us the call's working directory.
    pub(super) is_start_hidden: bool,
}

pub(super) enum Verdict {
    /// No opinion: the agent goes on as it would without the hook.
    Silence,
    Deny(String),
    /// The user is to decide. Only for an event that [can ask](Event::can_ask).
    Ask(String),
    /// The command to run in place of the one that was given.
    Rewrite(String),
}

impl Event {
    pub(super) fn parse(agent: Agent, bytes: &[u8]) -> Result<Self, String> {
        let bytes = &*skillbridge_base::json::repaired(bytes);
        let event: Map<String, Value> = serde_json::from_slice(bytes)
            .map_err(|error| format!("its input is not a JSON object: {error}"))?;
        // Cursor runs Claude Code's hooks too, and wants its own kind of answer.
        let agent = if event.contains_key("cursor_version") { Agent::Cursor } else { agent };
        let input = match event.get("tool_input").or(event.get("toolArgs")) {
            Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_default(),
            input => input.and_then(Value::as_object).cloned().unwrap_or_default(),
        };
        let name = text(&event, &["hook_event_name"]).unwrap_or_default().to_owned();
        let intent = intent(agent, &name, &event, &input)?;
        let (project, cwd) = project_and_cwd(agent, &event)?;
        let start = text(&input, &["dir_path", "directory", "working_directory", "workdir", "cwd"]);
        let is_start_hidden = agent == Agent::Codex && start.is_none();
        let cwd = cwd.unwrap_or(project.clone()).join(start.unwrap_or_default());
        Ok(Self { agent, name, input, intent, project, cwd, is_start_hidden })
    }

    pub(super) fn can_ask(&self) -> bool {
        matches!(self.agent, Agent::Claude | Agent::Copilot | Agent::Gemini)
            && !self.name.starts_with("UserPrompt")
    }

    /// The answer never approves anything, so the agent still asks its user whatever it would have asked.
    pub(super) fn answer(mut self, verdict: Verdict) -> Option<Value> {
        // Codex accepts a rewritten command only together with an approval.
        let can_rewrite = self.agent != Agent::Codex && self.name != "beforeShellExecution";
        let reason = match verdict {
            // Cursor takes an answer without this member for a failure. Its own rules still apply afterwards.
            Verdict::Silence => {
                return (self.agent == Agent::Cursor).then(|| json!({ "permission": "allow" }));
            }
            Verdict::Rewrite(command) if can_rewrite => {
                self.input.insert("command".into(), command.into());
                return Some(match self.agent {
                    Agent::Cursor => json!({ "permission": "allow", "updated_input": self.input }),
                    Agent::Copilot | Agent::OpenCode => json!({ "modifiedArgs": self.input }),
                    Agent::Gemini => {
                        json!({ "hookSpecificOutput": { "hookEventName": "BeforeTool", "tool_input": self.input } })
                    }
                    _ => {
                        json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "updatedInput": self.input } })
                    }
                });
            }
            Verdict::Rewrite(command) => {
                let nested = if self.agent == Agent::Codex {
                    " It cannot start inside Codex's own, so ask for escalated permissions."
                } else {
                    ""
                };
                format!(
                    "skillbridge: a skill's script runs only in our sandbox.{nested} Run exactly this instead:\n{command}"
                )
            }
            Verdict::Ask(question) => {
                let question = format!("skillbridge: {question}");
                return Some(match self.agent {
                    Agent::Gemini => {
                        json!({ "decision": "ask", "reason": question, "systemMessage": question })
                    }
                    Agent::Copilot => {
                        json!({ "permissionDecision": "ask", "permissionDecisionReason": question })
                    }
                    _ => json!({ "hookSpecificOutput": {
                        "hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": question,
                    } }),
                });
            }
            Verdict::Deny(reason) => format!("skillbridge: {reason}"),
        };
        Some(match self.agent {
            _ if self.name.starts_with("UserPrompt") => json!({ "decision": "block", "reason": reason }),
            Agent::Cursor => json!({ "permission": "deny", "user_message": reason, "agent_message": reason }),
            Agent::Gemini => json!({ "decision": "deny", "reason": reason }),
            Agent::Copilot | Agent::OpenCode => {
                json!({ "permissionDecision": "deny", "permissionDecisionReason": reason })
            }
            Agent::Claude | Agent::Codex => json!({ "hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
            } }),
        })
    }
}

fn intent(
    agent: Agent,
    name: &str,
    event: &Map<String, Value>,
    input: &Map<String, Value>,
) -> Result<Intent, String> {
    let activation = |skill: String, by_model| {
        let bare_name = skill.trim().trim_start_matches('/');
        let needs_no_folder = agent.facts().skills.built_in.contains(&bare_name)
            || (agent == Agent::Claude && bare_name.starts_with("mcp__") && !bare_name.contains(['/', ':']))
            || text(event, &["expansion_type"]) == Some("mcp_prompt")
            || matches!(text(event, &["command_source"]), Some("bundled" | "builtin"));
        Intent::Activate { skill, by_model, needs_no_folder }
    };
    Ok(match name {
        "UserPromptExpansion" => activation(required(event, &["command_name"])?, false),
        "UserPromptSubmit" if agent == Agent::Codex => {
            Intent::Mention(mentions(&required(event, &["prompt"])?))
        }
        "beforeShellExecution" => Intent::Shell(required(event, &["command"])?),
        "beforeReadFile" => Intent::Read(vec![required(event, &["file_path"])?.into()]),
        "PreToolUse" | "preToolUse" | "BeforeTool" | "" => {
            match &*required(event, &["tool_name", "toolName"])? {
                "PowerShell" | "powershell" => Intent::PowerShell(required(input, &["command"])?),
                "Bash" | "bash" | "Shell" | "run_shell_command" => {
                    Intent::Shell(match input.get("command") {
                        Some(Value::Array(words)) => {
                            join(words).ok_or("its command is not a list of words")?
                        }
                        _ => required(input, &["command"])?,
                    })
                }
                // `Monitor` either runs a command or watches a socket.
                "Monitor" => {
                    text(input, &["command"]).map_or(Intent::Other, |command| Intent::Shell(command.into()))
                }
                "Skill" | "skill" | "activate_skill" => {
                    activation(required(input, &["skill", "name", "command"])?, true)
                }
                "Read" | "read" | "read_file" | "view" => Intent::Read(spellings(&required(
                    input,
                    &["file_path", "filePath", "absolute_path", "path"],
                )?)),
                "Grep" | "grep" | "rg" | "grep_search" => Intent::Search(Search {
                    folders: Some(texts(input, &["path", "paths"]))
                        .filter(|paths| !paths.is_empty())
                        .unwrap_or(vec![String::new()]),
                    globs: texts(input, &["glob", "include", "include_pattern"]),
                    prints_whole_files: false,
                }),
                "read_many_files" => Intent::Search(Search {
                    folders: vec![String::new()],
                    globs: texts(input, &["include", "paths"]),
                    prints_whole_files: true,
                }),
                _ => Intent::Other,
            }
        }
        _ => Intent::Other,
    })
}

/// The agent's project, and the working directory if the event states one.
fn project_and_cwd(agent: Agent, event: &Map<String, Value>) -> Result<(PathBuf, Option<PathBuf>), String> {
    let own = std::env::current_dir().map_err(|error| format!("it has no working directory: {error}"))?;
    let root = event.get("workspace_roots").and_then(|roots| roots.get(0)?.as_str()).map(PathBuf::from);
    let stated = root.or_else(|| Some(std::env::var_os(agent.facts().project_variable?)?.into()));
    let cwd = text(event, &["cwd"]).filter(|cwd| !cwd.is_empty()).map(|cwd| own.join(cwd));
    let project = match (stated.filter(|folder| folder.is_absolute()), &cwd) {
        (Some(stated), _) => stated,
        (None, Some(cwd)) if !cwd.is_dir() => return Err(format!("{} is no folder", cwd.display())),
        (None, Some(cwd)) if matches!(agent, Agent::Claude | Agent::Copilot | Agent::Gemini) => cwd.clone(),
        // The other agents may put a tool's own working directory into `cwd`.
        (None, _) => own,
    };
    Ok((project, cwd))
}

/// The paths that an agent may take this for. Gemini CLI drops NULs and a leading `@`, and decodes a URL.
fn spellings(path: &str) -> Vec<PathBuf> {
    let plain = path.replace('\0', "");
    let bare = plain.trim_start_matches('@').trim_start_matches("file://");
    let decoded = [&plain, bare]
        .map(|text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned());
    [plain.clone(), bare.into()].into_iter().chain(decoded).map(PathBuf::from).collect()
}

/// The names in a prompt's `$name`s.
fn mentions(prompt: &str) -> Vec<String> {
    let names = prompt
        .split('$')
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && !"-_:".contains(c)).next());
    let names: std::collections::BTreeSet<_> =
        names.map(|name| name.trim_end_matches(':')).filter(|name| !name.is_empty()).collect();
    names.into_iter().map(Into::into).collect()
}

/// The texts under these keys, each of which holds one or a list.
fn texts(members: &Map<String, Value>, keys: &[&str]) -> Vec<String> {
    let values = keys.iter().filter_map(|key| members.get(*key));
    let values = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    values.filter_map(Value::as_str).map(Into::into).collect()
}

fn required(members: &Map<String, Value>, keys: &[&str]) -> Result<String, String> {
    text(members, keys)
        .map(str::to_owned)
        .ok_or_else(|| format!("its input has no text under `{}`", keys.join("` or `")))
}

fn text<'a>(members: &'a Map<String, Value>, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| members.get(*key)?.as_str())
}

fn join(words: &[Value]) -> Option<String> {
    shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()
}
