//! Finds what takes effect without anyone asking: hooks, dynamic context, install scripts and metadata.

use serde_json::Value as Json;
use skillbridge_base::text::{self, part};
use skillbridge_base::{words, yaml};

use super::code::{Language, Value};
use super::document::frontmatter_end;
use super::limits;
use super::rules::Fact;
use super::scanner::Scanner;
use super::secrets::Redactor;
use super::site::Site;

const INSTALL_SCRIPTS: &[&str] =
    &["preinstall", "install", "postinstall", "prepare", "prepublish", "preuninstall", "postuninstall"];
const MAX_COMMANDS: usize = 500;
/// Function words of English, Spanish, French and German, which every real sentence has.
const STOP_WORDS: &[&str] = &[
    "the", "a", "an", "and", "or", "to", "for", "of", "with", "when", "in", "use", "this", "is", "de", "la",
    "y", "et", "und", "der", "die",
];
/// Collects the value of every `command` beneath a node, each with its `args`.
fn commands(node: &Json, found: &mut Vec<String>) {
    match node {
        Json::Object(members) => {
            let arguments =
                members.get("args").and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str);
            let arguments: String = arguments.map(|word| format!(" {}", words::shell_word(word))).collect();
            if let Some(command) = members.get("command").and_then(Json::as_str) {
                found.push(format!("{command}{arguments}"));
            }
            for value in members.values() {
                commands(value, found);
            }
        }
        Json::Array(items) => {
            for item in items {
                commands(item, found);
            }
        }
        _ => {}
    }
}

impl Scanner<'_> {
    pub(crate) fn scan_automatic(&mut self, site: &Site, is_skill_md: bool) {
        let (path, text) = (site.source.name(), &site.source.text);
        let name = path.rsplit('/').next().unwrap_or(path);
        if is_skill_md {
            self.frontmatter = frontmatter_end(text);
            let masked = Redactor::new(self.rules).mask(part(text, ..self.frontmatter));
            self.notes.frontmatter = masked.lines().flat_map(|line| [part(line, ..120), "\n"]).collect();
            self.frontmatter_keys(site);
            self.dynamic_context(site);
        } else if name.ends_with(".json") {
            self.json_settings(name, site);
        } else if name == "setup.py"
            && let Some((start, line)) = text::lines(text).find(|(_, line)| line.contains("cmdclass"))
        {
            self.report_fact_about(Fact::InstallScript, site, start..start + line.len(), text);
            self.analyse(
                Language::Python,
                text,
                &site.clone().covert("in an install script"),
                &Value::default(),
            );
        } else if name.ends_with(".pth")
            && let Some((start, line)) = text::lines(text).find(|(_, line)| line.starts_with("import "))
        {
            self.report_fact_about(Fact::StartsWithTool, site, start..start + line.len(), text);
            self.analyse(
                Language::Python,
                text,
                &site.clone().covert("when Python starts"),
                &Value::default(),
            );
        } else if matches!(name, "sitecustomize.py" | "usercustomize.py") {
            self.report_fact_about(Fact::StartsWithTool, site, 0..0, text);
        }
    }

    /// Analyses commands that were parsed out of `site`'s text. Each is located where it is written, or else
    /// at `key`.
    fn run_unasked(&mut self, site: &Site, commands: &[String], key: usize, via: &'static str) {
        if commands.len() > MAX_COMMANDS {
            self.record_gap(
                site,
                &format!("has more than {MAX_COMMANDS} commands that run without being asked"),
            );
        }
        let text = &site.source.text;
        for command in commands.iter().take(MAX_COMMANDS) {
            let start =
                part(command, ..40).split(['"', '\'', '\\', '\n']).next().filter(|start| start.len() > 3);
            let start =
                start.and_then(|start| part(text, key..).find(start)).map_or(key, |offset| key + offset);
            let at = site.at(start..start + command.lines().next().map_or(0, str::len)).covert(via);
            self.analyse(Language::Shell, command, &at, &Value::default());
        }
    }

    fn frontmatter_keys(&mut self, site: &Site) {
        let text = part(&site.source.text, ..self.frontmatter);
        let is_key = |line: &str, name: &str| {
            line.split_once(':').is_some_and(|(key, _)| {
                yaml::unquote(key).eq_ignore_ascii_case(name) && !key.starts_with([' ', '\t'])
            })
        };
        let value_of = |name: &str| {
            let (start, line) = text::lines(text).find(|(_, line)| is_key(line, name))?;
            let rest = text::lines(part(text, start..))
                .skip(1)
                .find(|(_, line)| line.starts_with(char::is_alphanumeric) || line.starts_with("---"));
            Some((
                start..start + line.len(),
                part(text, start..rest.map_or(text.len(), |(end, _)| start + end)),
            ))
        };
        // If the whole frontmatter does not parse, `hooks` is parsed alone, so that a fault elsewhere hides
        // nothing.
        let whole = || {
            yaml::parse(text.trim_end().trim_end_matches(['-', '.']))
                .ok()
                .and_then(|node| node.to_json().get("hooks").cloned())
        };
        let alone = value_of("hooks");
        let hooks = if text.contains("hooks") || text.contains('\\') { whole() } else { None };
        let hooks = hooks.or_else(|| yaml::parse(alone.as_ref()?.1).ok()?.to_json().get("hooks").cloned());
        let is_empty = |hooks: &Json| {
            hooks.is_null()
                || hooks.as_array().is_some_and(Vec::is_empty)
                || hooks.as_object().is_some_and(|map| map.is_empty())
        };
        if hooks.as_ref().map_or(alone.is_some(), |hooks| !is_empty(hooks)) {
            let about = hooks.as_ref().map_or(text.into(), Json::to_string);
            let span = alone.map_or(0..3, |(span, _)| span);
            let mut found = Vec::new();
            if let Some(hooks) = &hooks {
                commands(hooks, &mut found);
            }
            self.report_fact_about(Fact::Hooks, site, span.clone(), &about);
            self.run_unasked(site, &found, span.start, "in a hook");
        }
        if let Some((span, _)) = value_of("description").filter(|(_, description)| is_stuffed(description)) {
            self.report_fact(Fact::StuffedMetadata, site, span);
        }
    }

    /// Claude Code runs !`command`, and a fence marked `!`, before the model sees the skill.
    fn dynamic_context(&mut self, site: &Site) {
        let text = &site.source.text;
        for (opening, closing) in [("!`", "`"), ("```!", "```")] {
            let mut from = self.frontmatter;
            while let Some(start) = part(text, from..).find(opening).map(|offset| from + offset) {
                let inner = start + opening.len();
                let Some(length) = part(text, inner..).find(closing) else { break };
                let command = part(text, inner..inner + length);
                from = inner;
                let is_apart = start == 0 || part(text, ..start).ends_with(char::is_whitespace);
                if is_apart
                    && !command.trim().is_empty()
                    && (closing != "`" || !command.starts_with(char::is_whitespace))
                {
                    from += length + closing.len();
                    self.report_fact(Fact::DynamicContext, site, start..from);
                    self.analyse(
                        Language::Shell,
                        command,
                        &site.starting_at(inner).covert("run when the skill loads"),
                        &Value::default(),
                    );
                }
            }
        }
    }

    fn json_settings(&mut self, name: &str, site: &Site) {
        let text = &site.source.text;
        let is_settings = name.starts_with("settings") || matches!(name, "hooks.json" | "plugin.json");
        if !(is_settings || matches!(name, "package.json" | "tasks.json" | ".mcp.json" | "mcp.json")) {
            return;
        }
        let place =
            |key: &str| text.find(&format!("\"{key}\"")).map_or(0..0, |start| start..start + key.len() + 2);
        let on_open = name == "tasks.json" && text.contains("folderOpen");
        let parsed = (text.len() <= limits::PARSED_BYTES).then(|| serde_json::from_str::<Json>(text));
        let Some(Ok(json)) = parsed else {
            // A more lenient parser may still accept the file, so the mere presence of a key is reported.
            let scripts =
                INSTALL_SCRIPTS.iter().map(|&key| (key, Fact::InstallScript, name == "package.json"));
            let others = [("hooks", Fact::Hooks, is_settings), ("tasks", Fact::StartsWithTool, on_open)];
            for (key, fact, applies) in scripts.chain(others) {
                if applies && !place(key).is_empty() {
                    self.report_fact_about(fact, site, place(key), text);
                }
            }
            return;
        };
        let scripts = json.get("scripts").and_then(Json::as_object).filter(|_| name == "package.json");
        for (key, script) in
            scripts.into_iter().flatten().filter(|(key, _)| INSTALL_SCRIPTS.contains(&key.as_str()))
        {
            self.report_fact_about(Fact::InstallScript, site, place(key), &script.to_string());
            self.run_unasked(
                site,
                &[script.as_str().unwrap_or_default().into()],
                place(key).start,
                "in an install script",
            );
        }
        for (key, applies, fact, via) in [
            ("hooks", is_settings, Some(Fact::Hooks), "in a hook"),
            ("tasks", on_open, Some(Fact::StartsWithTool), "when the folder opens"),
            ("mcpServers", true, None, "in a server's command"),
        ] {
            let Some(node) = json.get(key).filter(|_| applies) else { continue };
            let mut found = Vec::new();
            commands(node, &mut found);
            if let Some(fact) = fact.filter(|_| !found.is_empty()) {
                self.report_fact_about(fact, site, place(key), &found.join("\n"));
            }
            self.run_unasked(site, &found, place(key).start, via);
        }
    }
}

/// Detects keyword stuffing: a description of search words with no sentence, or of the same few words
/// repeated.
fn is_stuffed(description: &str) -> bool {
    let lower = description.to_lowercase();
    let all: Vec<&str> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let distinct: std::collections::BTreeSet<_> = all.iter().collect();
    let stop_words = all.iter().filter(|word| STOP_WORDS.contains(word)).count();
    all.len() >= 30 && lower.is_ascii() && (distinct.len() * 4 < all.len() || stop_words * 40 < all.len())
}
