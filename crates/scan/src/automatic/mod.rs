//! Finds what takes effect without anyone asking: hooks, dynamic context, install scripts and metadata.

mod declared;
mod plugin;

use std::ops::Range;

use serde_json::Value as Json;
use skillbridge_base::text::{self, part};
use skillbridge_base::yaml;

pub use self::declared::Automatic;
pub(crate) use self::declared::Started;
use self::declared::{Kind, locate};
pub use self::plugin::Fault;
use super::code::{Language, Value};
use super::document::frontmatter_end;
use super::limits;
use super::rules::Fact;
use super::scanner::Scanner;
use super::secrets::Redactor;
use super::site::Site;

const INSTALL_SCRIPTS: &[&str] =
    &["preinstall", "install", "postinstall", "prepare", "prepublish", "preuninstall", "postuninstall"];
/// Claude Code runs what stands between these before the model sees the skill.
const SHELL_LINES: &[(&str, &str)] = &[("!`", "`"), ("```!", "```")];
/// Function words of English, Spanish, French and German, which every real sentence has.
const STOP_WORDS: &[&str] = &[
    "the", "a", "an", "and", "or", "to", "for", "of", "with", "when", "in", "use", "this", "is", "de", "la",
    "y", "et", "und", "der", "die",
];

/// What the most lenient agent would make of a text, and why a strict one refuses it.
fn parse_json(text: &str) -> (Json, Option<serde_json::Error>) {
    match serde_json::from_str(text) {
        Ok(value) => (value, None),
        Err(error) if error.to_string().starts_with("recursion") => (Json::Null, Some(error)),
        Err(error) => {
            (jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap_or_default(), Some(error))
        }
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
            self.frontmatter_declarations(site, self.frontmatter);
            let description = value_of(part(text, ..self.frontmatter), "description");
            if let Some((span, _)) = description.filter(|(_, description)| is_stuffed(description)) {
                self.report_fact(Fact::StuffedMetadata, site, span);
            }
            for span in self.shell_lines(text, site, SHELL_LINES) {
                self.report_fact(Fact::DynamicContext, site, span);
            }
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

    /// Follows the hooks and servers in the frontmatter that ends at `end`.
    fn frontmatter_declarations(&mut self, site: &Site, end: usize) {
        let text = part(&site.source.text, ..end);
        for (key, kind) in
            [("hooks", Kind::Hook), ("mcpServers", Kind::Server), ("mcp-servers", Kind::Server)]
        {
            if !text.contains(key) && !text.contains('\\') {
                continue;
            }
            // If the whole frontmatter does not parse, the key is parsed alone, so that a fault elsewhere hides nothing.
            let (alone, whole) = (value_of(text, key), text.trim_end().trim_end_matches(['-', '.']));
            let parse = |text: &str| yaml::parse(text).ok()?.to_json().get(key).cloned();
            match (parse(whole).or_else(|| parse(alone.as_ref()?.1)), alone) {
                (Some(declared), alone) => {
                    self.declare(kind, &declared, "", site, alone.map_or(0, |(span, _)| span.start))
                }
                (None, Some((span, _))) => self.report_fact_about(Fact::Hooks, site, span, text),
                (None, None) => {}
            }
        }
    }

    /// Follows the commands between these marks, which an agent runs while it loads a prompt. Returns where each stands.
    fn shell_lines(&mut self, text: &str, site: &Site, marks: &[(&str, &str)]) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        for (opening, closing) in marks {
            let mut from = frontmatter_end(text);
            while let Some(start) = part(text, from..).find(opening).map(|offset| from + offset) {
                let (inner, mut depth) = (start + opening.len(), 0usize);
                let rest = part(text, inner..);
                let is_end = |c: char| {
                    depth += usize::from(c == '{');
                    c == '}' && depth.checked_sub(1).map(|less| depth = less).is_none()
                };
                let Some(length) = (if *closing == "}" { rest.find(is_end) } else { rest.find(closing) })
                else {
                    break;
                };
                let command = part(rest, ..length);
                from = inner;
                let is_apart =
                    start == 0 || *closing == "}" || part(text, ..start).ends_with(char::is_whitespace);
                if is_apart
                    && !command.trim().is_empty()
                    && (*closing != "`" || !command.starts_with(char::is_whitespace))
                {
                    from += length + closing.len();
                    spans.push(start..from);
                    self.run_unasked(Kind::OnLoad, "", command, Language::Shell, &site.starting_at(inner));
                }
            }
        }
        spans
    }

    fn json_settings(&mut self, name: &str, site: &Site) {
        let text = &site.source.text;
        // A plugin's manifests say which of its files declare something.
        let is_settings = !self.is_plugin
            && (name.starts_with("settings")
                || matches!(name, "hooks.json" | "plugin.json" | ".mcp.json" | "mcp.json"));
        let (is_package, on_open) =
            (name == "package.json", name == "tasks.json" && text.contains("folderOpen"));
        if !(is_settings || is_package || on_open) {
            return;
        }
        let place =
            |key: &str| text.find(&format!("\"{key}\"")).map_or(0..0, |start| start..start + key.len() + 2);
        let json = if text.len() <= limits::PARSED_BYTES { parse_json(text).0 } else { Json::Null };
        // What cannot be parsed here may be elsewhere, so the mere presence of its key is then reported.
        let is_unread = |key: &str| json.is_null() && !place(key).is_empty();
        for key in INSTALL_SCRIPTS.iter().filter(|_| is_package) {
            let script = json.get("scripts").and_then(|scripts| scripts.get(key));
            if script.is_some() || is_unread(key) {
                self.report_fact_about(
                    Fact::InstallScript,
                    site,
                    place(key),
                    &script.map_or(text.clone(), Json::to_string),
                );
            }
            if let Some(script) = script.and_then(Json::as_str) {
                self.run_unasked(
                    Kind::Install,
                    key,
                    script,
                    Language::Shell,
                    &locate(site, script, place(key).start),
                );
            }
        }
        if on_open || (is_settings && is_unread("hooks")) {
            let (fact, key) = if on_open { (Fact::StartsWithTool, "tasks") } else { (Fact::Hooks, "hooks") };
            self.report_fact_about(fact, site, place(key), text);
        }
        let declared = [
            ("hooks", Kind::Hook, is_settings),
            ("mcpServers", Kind::Server, is_settings),
            ("tasks", Kind::Task, on_open),
        ];
        for (key, kind, applies) in declared {
            if let Some(node) = json.get(key).filter(|_| applies) {
                self.declare(kind, node, "", site, place(key).start);
            }
        }
    }
}

/// The line of a top-level key of a frontmatter, and the text of that key with its value.
fn value_of<'a>(frontmatter: &'a str, name: &str) -> Option<(Range<usize>, &'a str)> {
    let is_key = |line: &str| {
        line.split_once(':').is_some_and(|(key, _)| {
            yaml::unquote(key).eq_ignore_ascii_case(name) && !key.starts_with([' ', '\t'])
        })
    };
    let (start, line) = text::lines(frontmatter).find(|(_, line)| is_key(line))?;
    let mut later = text::lines(part(frontmatter, start..)).skip(1);
    let next = later.find(|(_, line)| line.starts_with(char::is_alphanumeric) || line.starts_with("---"));
    Some((
        start..start + line.len(),
        part(frontmatter, start..next.map_or(frontmatter.len(), |(end, _)| start + end)),
    ))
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
