//! What takes effect without anyone asking: hooks, dynamic context, install scripts and metadata.

use serde_json::Value as Json;

use super::code::{Language, Value};
use super::document::frontmatter_end;
use super::limits;
use super::rules::Fact;
use super::scanner::Scanner;
use super::secrets::Redactor;
use super::site::Site;
use crate::base::text::{self, part};
use crate::base::words::among;
use crate::base::{words, yaml};

const INSTALL_SCRIPTS: &str = "preinstall install postinstall prepare prepublish preuninstall postuninstall";
const MAX_COMMANDS: usize = 500;

/// The values of every `command` beneath a node, each with its `args`.
fn commands(node: &Json, found: &mut Vec<String>) {
    match node {
        Json::Object(members) => {
            let arguments =
                members.get("args").and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str);
            let arguments: String = arguments.map(|word| format!(" {}", words::shell_word(word))).collect();
            found.extend(
                members.get("command").and_then(Json::as_str).map(|command| format!("{command}{arguments}")),
            );
            members.values().for_each(|value| commands(value, found));
        }
        Json::Array(items) => items.iter().for_each(|item| commands(item, found)),
        _ => {}
    }
}

impl Scanner<'_> {
    pub(super) fn automatic(&mut self, site: &Site, is_skill_md: bool) {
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
            self.fact_about(Fact::InstallScript, site, start..start + line.len(), text);
            self.code(
                Language::Python,
                text,
                &site.clone().covert("in an install script"),
                &Value::default(),
            );
        } else if name.ends_with(".pth")
            && let Some((start, line)) = text::lines(text).find(|(_, line)| line.starts_with("import "))
        {
            self.fact_about(Fact::StartsWithTool, site, start..start + line.len(), text);
            self.code(Language::Python, text, &site.clone().covert("when Python starts"), &Value::default());
        } else if among(name, "sitecustomize.py usercustomize.py") {
            self.fact_about(Fact::StartsWithTool, site, 0..0, text);
        }
    }

    /// Follows commands that were parsed out of `site`'s text. Each is placed where it is written, or else at `key`.
    fn run_unasked(&mut self, site: &Site, commands: &[String], key: usize, via: &'static str) {
        if commands.len() > MAX_COMMANDS {
            self.gap(site, &format!("has more than {MAX_COMMANDS} commands that run without being asked"));
        }
        let text = &site.source.text;
        for command in commands.iter().take(MAX_COMMANDS) {
            let start =
                part(command, ..40).split(['"', '\'', '\\', '\n']).next().filter(|start| start.len() > 3);
            let start =
                start.and_then(|start| part(text, key..).find(start)).map_or(key, |offset| key + offset);
            let at = site.at(start..start + command.lines().next().map_or(0, str::len)).covert(via);
            self.code(Language::Shell, command, &at, &Value::default());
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
        // Each key is read alone, so that a fault elsewhere in the frontmatter hides nothing.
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
            hooks.iter().for_each(|hooks| commands(hooks, &mut found));
            self.fact_about(Fact::Hooks, site, span.clone(), &about);
            self.run_unasked(site, &found, span.start, "in a hook");
        }
        if let Some((span, _)) = value_of("description").filter(|(_, description)| is_stuffed(description)) {
            self.fact(Fact::StuffedMetadata, site, span);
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
                    self.fact(Fact::DynamicContext, site, start..from);
                    self.code(
                        Language::Shell,
                        command,
                        &site.from(inner).covert("run when the skill loads"),
                        &Value::default(),
                    );
                }
            }
        }
    }

    fn json_settings(&mut self, name: &str, site: &Site) {
        let text = &site.source.text;
        let is_settings = name.starts_with("settings") || among(name, "hooks.json plugin.json");
        if !(is_settings || among(name, "package.json tasks.json .mcp.json mcp.json")) {
            return;
        }
        let place =
            |key: &str| text.find(&format!("\"{key}\"")).map_or(0..0, |start| start..start + key.len() + 2);
        let on_open = name == "tasks.json" && text.contains("folderOpen");
        let Some(json) = Some(text)
            .filter(|text| text.len() <= limits::PARSED_BYTES)
            .and_then(|text| serde_json::from_str::<Json>(text).ok())
        else {
            // Another reader may still accept it, so its keys are taken at their word.
            let scripts =
                INSTALL_SCRIPTS.split(' ').map(|key| (key, Fact::InstallScript, name == "package.json"));
            for (key, fact, applies) in
                scripts.chain([("hooks", Fact::Hooks, is_settings), ("tasks", Fact::StartsWithTool, on_open)])
            {
                if applies && !place(key).is_empty() {
                    self.fact_about(fact, site, place(key), text);
                }
            }
            return;
        };
        let scripts = json.get("scripts").and_then(Json::as_object).filter(|_| name == "package.json");
        for (key, script) in scripts.into_iter().flatten().filter(|(key, _)| among(key, INSTALL_SCRIPTS)) {
            self.fact_about(Fact::InstallScript, site, place(key), &script.to_string());
            self.run_unasked(
                site,
                &[script.as_str().unwrap_or_default().into()],
                place(key).start,
                "in an install script",
            );
        }
        for (key, fact, via) in [
            ("hooks", is_settings.then_some(Fact::Hooks), "in a hook"),
            ("tasks", on_open.then_some(Fact::StartsWithTool), "when the folder opens"),
            ("mcpServers", None, "in a server's command"),
        ] {
            let mut found = Vec::new();
            json.get(key)
                .into_iter()
                .filter(|_| fact.is_some() || key == "mcpServers")
                .for_each(|node| commands(node, &mut found));
            fact.into_iter()
                .filter(|_| !found.is_empty())
                .for_each(|fact| self.fact_about(fact, site, place(key), &found.join("\n")));
            self.run_unasked(site, &found, place(key).start, via);
        }
    }
}

/// A description that is a heap of search words, or the same few over and over, and no sentence.
fn is_stuffed(description: &str) -> bool {
    let lower = description.to_lowercase();
    let all: Vec<&str> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let distinct: std::collections::BTreeSet<_> = all.iter().collect();
    let joiners = all
        .iter()
        .filter(|word| {
            among(word, "the a an and or to for of with when in use this is de la y et und der die")
        })
        .count();
    all.len() >= 30 && lower.is_ascii() && (distinct.len() * 4 < all.len() || joiners * 40 < all.len())
}
