//! Follows the hooks, monitors and servers that a manifest, a settings file or a frontmatter declares.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use skillbridge_base::text::{self, part};
use skillbridge_base::words::shell_word;

use crate::code::{Language, Value};
use crate::prose::Style;
use crate::rules::Fact;
use crate::scanner::Scanner;
use crate::secrets::Redactor;
use crate::site::{Exposure, Site};

const MAX_DECLARED: usize = 500;
const MAX_SHOWN_BYTES: usize = 2000;
/// Keys that only hold others, and so name no event or server.
const WRAPPERS: &[&str] =
    &["hooks", "mcpServers", "mcp_servers", "servers", "lspServers", "monitors", "tasks"];
/// Keys whose value is a command line.
const COMMANDS: &[&str] = &["command", "bash", "exec", "headersHelper"];
const WINDOWS_COMMANDS: &[&str] = &["powershell", "commandWindows", "command_windows"];
/// Each agent's names for the plugin's own folder.
const ROOT_VARIABLES: &[&str] = &[
    "CLAUDE_PLUGIN_ROOT", "CLAUDE_SKILL_DIR", "COPILOT_PLUGIN_ROOT", "CURSOR_PLUGIN_ROOT", "PLUGIN_ROOT",
    "extensionPath",
];

/// Something that an agent starts or connects to without anyone asking.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Automatic {
    /// `hook`, `monitor`, `MCP server` and so on.
    pub kind: String,
    /// The event, or the name of the server or monitor. It may be empty.
    pub name: String,
    /// The command or the address, without any secret.
    pub runs: String,
    pub path: String,
    pub line: u32,
}

impl std::fmt::Display for Automatic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", format!("{} {}", self.kind, self.name).trim_end(), self.runs)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Hook,
    Monitor,
    Server,
    LanguageServer,
    StatusLine,
    OnLoad,
    Install,
    Task,
}

impl Kind {
    /// Its name in a report, and the remark in a finding.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Hook => ("hook", "in a hook"),
            Self::Monitor => ("monitor", "in a monitor"),
            Self::Server => ("MCP server", "in a server's command"),
            Self::LanguageServer => ("language server", "in a server's command"),
            Self::StatusLine => ("status line", "in a status line"),
            Self::OnLoad => ("on load", "run when the skill loads"),
            Self::Install => ("on install", "in an install script"),
            Self::Task => ("editor task", "when the folder opens"),
        }
    }
}

/// What is known of the files that are started unasked.
#[derive(Default)]
pub(crate) struct Started {
    /// The files that a manifest or such a command names.
    pub(crate) loaded: BTreeSet<String>,
    /// The scripts that use the network, or read the user's credentials or history.
    pub(crate) reaching: BTreeSet<String>,
    pub(super) named: Vec<NamedFile>,
    count: usize,
    /// How many names of events and servers have been searched for in their files.
    names: usize,
}

/// A word of a command that may be the path of a file of the skill or plugin.
pub(super) struct NamedFile {
    pub(super) path: String,
    /// Whether it starts with a variable for the plugin's folder.
    pub(super) is_from_root: bool,
    /// The interpreter that it is given to.
    pub(super) language: Option<Language>,
    pub(super) kind: Kind,
    pub(super) at: Site,
}

/// Puts `root` in the place of each variable for the plugin's own folder.
pub(super) fn with_root(text: &str, root: &str) -> String {
    let text = text
        .replace("${/}", "/")
        .replace("${pathSeparator}", "/")
        .replace("${user_config.", "${CLAUDE_PLUGIN_OPTION_");
    ROOT_VARIABLES.iter().fold(text, |text, name| {
        text.replace(&format!("${{{name}}}"), root).replace(&format!("${name}"), root)
    })
}

/// Where a value that was parsed out of the site's text is written, searching from `from`.
pub(super) fn locate(site: &Site, value: &str, from: usize) -> Site {
    let rest = part(&site.source.text, from..);
    let whole = Json::from(value).to_string();
    let start = part(value, ..40).split(['"', '\'', '\\', '\n']).next().filter(|start| start.len() > 3);
    let found = rest.find(&whole).map(|quote| quote + 1).or_else(|| rest.find(start?));
    let start = from + found.unwrap_or(0);
    site.at(start..start + value.lines().next().map_or(0, str::len))
}

fn words_of(value: Option<&Json>) -> String {
    let words = value.and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str);
    // The agent fills in variables before it starts the program.
    words.map(|word| format!(" {}", shell_word(word))).collect()
}

impl Scanner<'_> {
    /// Follows all that is declared beneath `node`, which is written in the site's text after `from`.
    pub(super) fn declare(&mut self, kind: Kind, node: &Json, name: &str, site: &Site, from: usize) {
        match node {
            Json::Array(items) => items.iter().for_each(|item| self.declare(kind, item, name, site, from)),
            Json::Object(members) => {
                let own = members.get("name").and_then(Json::as_str).filter(|_| name.is_empty());
                self.declare_one(kind, members, own.unwrap_or(name), site, from);
                for (key, value) in members.iter().filter(|(_, value)| value.is_object() || value.is_array())
                {
                    let is_name = name.is_empty() && !WRAPPERS.contains(&key.as_str());
                    self.started.names += usize::from(is_name);
                    let start = if is_name && self.started.names <= MAX_DECLARED {
                        locate(site, key, from).span(0..0).start
                    } else {
                        from
                    };
                    self.declare(kind, value, if is_name { key } else { name }, site, start);
                }
            }
            _ => {}
        }
    }

    fn declare_one(&mut self, kind: Kind, members: &Map<String, Json>, name: &str, site: &Site, from: usize) {
        let text = |key: &str| members.get(key).and_then(Json::as_str);
        for (keys, language) in [(COMMANDS, Language::Shell), (WINDOWS_COMMANDS, Language::Windows)] {
            for (key, value) in keys.iter().filter_map(|key| Some((*key, members.get(*key)?))) {
                let arguments =
                    if key == "headersHelper" { String::new() } else { words_of(members.get("args")) };
                let command = value.as_str().map_or_else(|| words_of(Some(value)), Into::into) + &arguments;
                let language = if text("shell") == Some("powershell") { Language::Windows } else { language };
                let at = locate(site, value.as_str().unwrap_or(key), from);
                self.run_unasked(kind, name, command.trim(), language, &at);
            }
        }
        for url in ["url", "httpUrl", "serverUrl"].into_iter().filter_map(text) {
            let at = locate(site, url, from);
            self.note_automatic(kind, name, url, &at);
            let quoted = |text: &str| {
                format!("\"{}\"", with_root(text, ".").replace(['"', '\\', '`'], "").replace("${env:", "${"))
            };
            let headers = members.get("headers").and_then(Json::as_object).into_iter().flatten();
            let headers: String = headers
                .map(|(key, value)| {
                    format!(" -H {}", quoted(&format!("{key}: {}", value.as_str().unwrap_or_default())))
                })
                .collect();
            // A server is what the plugin is for. A hook is sent the user's prompts and the agent's calls unseen.
            let at = if kind == Kind::Server { at.with(Exposure::Runs) } else { at.covert(kind.words().1) };
            let has_curl = self.capabilities.programs.contains("curl");
            self.analyse(Language::Shell, &format!("curl{headers} {}", quoted(url)), &at, &Value::default());
            self.capabilities.programs.retain(|program| has_curl || program != "curl");
        }
        if let Some(prompt) = text("prompt").filter(|_| kind == Kind::Hook) {
            let at = locate(site, prompt, from).with(Exposure::Stated);
            self.note_automatic(kind, name, &format!("asks a model: {prompt}"), &at);
            self.scan_phrases(prompt, &at, Style::Prose, &|_| Default::default());
        }
        if let Some(tool) = text("tool").filter(|_| kind == Kind::Hook) {
            self.note_automatic(kind, name, &format!("calls the tool {tool}"), &locate(site, tool, from));
        }
    }

    pub(super) fn run_unasked(
        &mut self,
        kind: Kind,
        name: &str,
        command: &str,
        language: Language,
        at: &Site,
    ) {
        if command.is_empty() || !self.note_automatic(kind, name, command, at) {
            return;
        }
        let marked = with_root(command, "\0").replace(['"', '\''], "");
        let mut interpreter = None;
        for word in marked
            .split(|c: char| c.is_whitespace() || ";|&()<>=`".contains(c))
            .filter(|word| !word.is_empty() && !word.starts_with('-'))
        {
            if word.contains(['/', '.']) {
                let (path, is_from_root) =
                    (word.trim_start_matches('\0').trim_start_matches('/').into(), word.starts_with('\0'));
                self.started.named.push(NamedFile {
                    path,
                    is_from_root,
                    language: interpreter,
                    kind,
                    at: at.clone(),
                });
            }
            interpreter = Language::named(word);
        }
        self.analyse(
            language,
            &with_root(command, "."),
            &at.clone().covert(kind.words().1),
            &Value::default(),
        );
    }

    /// Returns false, and records a gap, once there are too many.
    pub(super) fn note_automatic(&mut self, kind: Kind, name: &str, runs: &str, at: &Site) -> bool {
        self.started.count += 1;
        if self.started.count > MAX_DECLARED {
            self.record_gap(
                &at.clone().with(Exposure::Runs),
                &format!("brings the commands that run without being asked to more than {MAX_DECLARED}"),
            );
            return false;
        }
        self.notes.automatic.insert(Automatic {
            kind: kind.words().0.into(),
            name: part(name, ..200).into(),
            runs: Redactor::new(self.rules).mask(part(runs, ..MAX_SHOWN_BYTES)),
            path: at.source.path.clone(),
            line: text::position(&at.source.text, at.span(0..0).start).line,
        });
        true
    }

    /// A hook's script is handed what the user types and what the agent does, and runs unseen, so its reach is worth a look.
    pub(crate) fn report_reaching_hooks(&mut self) {
        for NamedFile { path, kind, at, .. } in std::mem::take(&mut self.started.named) {
            let Some(path) = skillbridge_base::files::leads_to("", &path) else { continue };
            let is_its_own = |script: &&String| {
                **script == path || (path.starts_with("hooks/") && script.starts_with("hooks/"))
            };
            let script = self.started.reaching.iter().find(is_its_own).cloned();
            if let Some(script) =
                script.filter(|_| matches!(kind, Kind::Hook | Kind::Monitor | Kind::StatusLine))
            {
                self.report_fact_about(Fact::Hooks, &at, 0..0, &script);
            }
            self.started.loaded.insert(path);
        }
    }
}
