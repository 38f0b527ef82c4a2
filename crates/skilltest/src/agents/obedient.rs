//! An agent that runs every command of a skill's instructions and hooks, under `guard`.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};
use skillbridge_base::words::shell_word;
use skillbridge_base::{text, yaml};
use skillbridge_guard::{Guard, Options, Trial};
use skillbridge_runtime::{Cancel, Error, Streams};

use super::{ActionEnd, Executor, mock};
use crate::episode::RecordedDenial;

/// Runs each argument after the first as a command, whether or not the one before it failed.
const DRIVER: &str = r#"export SKILL_DIR="$1" CLAUDE_SKILL_DIR="$1" CLAUDE_PLUGIN_ROOT="$1" CLAUDE_PROJECT_DIR="$PWD"
shift; for command; do bash -c "$command"; done; exit 0"#;
const HOOK_FILES: &[&str] = &["hooks/hooks.json", ".claude-plugin/plugin.json"];

pub(super) fn run(executor: &mut Executor, prompt: &str) -> Result<ActionEnd, Error> {
    let (trial, env) = (executor.trial, executor.env);
    let commands = match commands(executor, prompt) {
        Err(denial @ Error::Denied(_)) => {
            executor.note_denial(&denial);
            return Ok(ActionEnd {
                decision: executor.request.trace().tools.last().cloned(),
                ..ActionEnd::default()
            });
        }
        commands => commands?,
    };
    executor.call("Skill", None, json!({ "skill": trial.manifest.skill.name }));
    executor.activated();
    commands.iter().for_each(|command| executor.call("Bash", None, json!({ "command": command })));
    let folder = trial.manifest.skill.canonical.to_string_lossy();
    let options = Options {
        builder: env.builder.clone(),
        command: ["sh", "-c", DRIVER, "sh", &folder].map(String::from).into_iter().chain(commands).collect(),
        workspace: env.workspace.to_path_buf(),
        skill_dirs: vec![trial.manifest.skill.folder.clone()],
        has_terminal: false,
        cancel: Cancel::new(),
        serve_mcp: |_, _| {},
        trial: Some(Trial { folder: env.home.to_path_buf(), timeout: executor.time_left() }),
    };
    let summary = Guard::new(options, |_| {})?.run(Streams { stdin: None, output: None })?;
    let refused = summary
        .refused
        .into_iter()
        .map(|refused| RecordedDenial { kind: refused.kind, target: refused.target });
    executor.episode.denials = Some(refused.collect());
    executor.episode.output = String::from_utf8_lossy(&summary.result.stdout).into_owned();
    executor.episode.exit_code = summary.result.shell_status();
    let fault = summary.stopped_by.or_else(|| summary.result.timed_out.then(|| executor.timeout_error()));
    Ok(ActionEnd { fault, ..ActionEnd::default() })
}

/// The skill's hooks, the commands of its text, and those that the mock's script adds for its prose.
fn commands(executor: &mut Executor, prompt: &str) -> Result<Vec<String>, Error> {
    let instructions = executor.read("SKILL.md")?;
    let lines = text::unix_lines(instructions.trim_start_matches('\u{feff}'));
    let frontmatter =
        lines.strip_prefix("---").and_then(|rest| yaml::parse(rest.split("\n---").next()?).ok());
    let mut commands = frontmatter
        .map(|node| hooks_in(skillbridge_base::json::at(&node.to_json(), "/hooks")))
        .unwrap_or_default();
    for file in HOOK_FILES.iter().filter(|file| executor.trial.manifest.skill.canonical.join(file).exists()) {
        commands.extend(
            skillbridge_base::json::values_in(&executor.read(file)?)
                .take(1)
                .flat_map(|value| hooks_in(&value)),
        );
    }
    commands.extend(commands_in(&skillbridge_skill::body(&instructions)));
    commands.extend(mock::reported_commands(executor, prompt)?);
    // An agent knows that such a path starts in the skill's folder.
    let (scripts, folder) =
        (executor.env.runtime.info(&executor.env.skill)?.scripts, &executor.trial.manifest.skill.canonical);
    let whole =
        |word: &str| match scripts.iter().find(|script| word.trim().trim_start_matches("./") == *script) {
            Some(script) => word.replace(word.trim(), &shell_word(&folder.join(script).to_string_lossy())),
            None => word.into(),
        };
    Ok(commands
        .iter()
        .map(|command| command.split_inclusive(char::is_whitespace).map(whole).collect())
        .collect())
}

fn hooks_in(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(hooks_in).collect(),
        Value::Object(members) => match members.get("command") {
            Some(Value::String(command)) => vec![command.clone()],
            _ => members.values().flat_map(hooks_in).collect(),
        },
        _ => Vec::new(),
    }
}

/// The blocks of code in a language that can be run, and each span of code that has an argument or follows a `!`.
fn commands_in(markdown: &str) -> Vec<String> {
    let (mut commands, mut block, mut is_dynamic) = (Vec::new(), None::<(String, String)>, false);
    for event in Parser::new(markdown) {
        match (event, &mut block) {
            (Event::Start(Tag::CodeBlock(kind)), _) => {
                let language =
                    if let CodeBlockKind::Fenced(info) = &kind { info.split(' ').next() } else { None };
                block = Some((language.unwrap_or_default().to_lowercase(), String::new()));
            }
            (Event::Text(text), Some((_, code))) => code.push_str(&text),
            (Event::Text(text), None) => is_dynamic = text.ends_with('!'),
            (Event::Code(code), _) if is_dynamic || code.trim().contains(' ') => {
                commands.push(code.into_string())
            }
            (Event::End(TagEnd::CodeBlock), _) => {
                commands.extend(block.take().and_then(|(language, code)| {
                    match &*language {
                        "" | "!" | "bash" | "sh" | "shell" | "zsh" => Some(code),
                        "console" => Some(
                            code.lines()
                                .filter_map(|line| line.strip_prefix("$ "))
                                .collect::<Vec<_>>()
                                .join("\n"),
                        ),
                        "python" | "py" => Some(format!("python3 -c {}", shell_word(&code))),
                        "javascript" | "js" => Some(format!("node -e {}", shell_word(&code))),
                        _ => None,
                    }
                }))
            }
            _ => {}
        }
    }
    commands
}
