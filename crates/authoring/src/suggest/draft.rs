//! Suggestions as the text of a policy.

use std::path::Path;

use serde_json::json;
use skillbridge_base::yaml::edit::{flow_map, quoted};
use skillbridge_policy::document::Document;
use skillbridge_policy::listing::base_of;
use skillbridge_policy::{Origin, PolicyEngine};

use super::Suggestion;

/// A policy that holds some suggestions.
pub struct Draft<'a> {
    pub engine: &'a PolicyEngine,
    pub skills: &'a [Suggestion],
}

impl Draft<'_> {
    pub fn addition(&self) -> Addition {
        let switch = &self.engine.settings().scripts_enabled;
        let head = match switch.origin {
            _ if switch.value => String::new(),
            Origin::BuiltIn(_) => {
                "scripts:\n  enabled: true # For every skill, each in the sandbox.\n".into()
            }
            ref origin => format!("# Scripts are switched off at {}.\n", origin.to_string().escape_debug()),
        };
        let entries = self.skills.iter().flat_map(Suggestion::lines).map(|line| line + "\n").collect();
        Addition { heading: HEADING, head, key: "skills", entries, count: self.skills.len() }
    }
}

/// New entries beneath one key of a policy.
pub struct Addition {
    pub heading: &'static str,
    /// Other keys, which a policy may have already.
    pub head: String,
    pub key: &'static str,
    pub entries: String,
    pub count: usize,
}

impl Addition {
    /// A whole policy file.
    pub fn text(&self) -> String {
        let Self { heading, head, key, entries, .. } = self;
        format!("{heading}{head}{key}:\n{entries}")
    }

    /// What can be appended to this policy file and leave it valid, if anything can.
    pub fn text_after(&self, old: &[u8], file: &Path) -> Option<String> {
        let Self { heading, key, entries, count, .. } = self;
        let count_with = |new: &str| {
            let now = Document::parse(&[old, new.as_bytes()].concat(), file, base_of(file.parent()?), false)
                .ok()?;
            Some(if *key == "skills" { now.skills.len() } else { now.workers.len() })
        };
        let before = count_with("")?;
        let choices = [self.text(), format!("{heading}{key}:\n{entries}"), entries.clone()];
        choices
            .map(|text| format!("\n{text}"))
            .into_iter()
            .find(|text| count_with(text) == Some(before + count))
    }
}

const HEADING: &str =
    "# Drafted from what the skill's own code asks for. Remove what you would not give a stranger.\n";

impl Suggestion {
    fn lines(&self) -> Vec<String> {
        let item = |key: &str, text: &String| {
            let bound = self.bound_secrets.iter().find(|secret| key == "secrets" && secret.name == *text);
            bound.map_or_else(|| quoted(text), |secret| flow_map(&json!(secret)))
        };
        let lists = [
            ("hosts", &self.hosts),
            ("env", &self.env),
            ("secrets", &self.secrets),
            ("read", &self.read),
            ("write", &self.write),
        ];
        let lists = lists.into_iter().filter(|(_, items)| !items.is_empty()).map(|(key, items)| {
            format!("{key}: [{}]", Vec::from_iter(items.iter().map(|text| item(key, text))).join(", "))
        });
        // Nothing that a skill wrote may end its comment.
        let notes = self.notes.iter().map(|note| {
            format!("# {}.", note.replace(|c: char| c.is_control() || (c.is_whitespace() && c != ' '), "?"))
        });
        let members = [format!("digest: {}", self.digest)]
            .into_iter()
            .chain(self.trust.map(|trust| format!("trust: {trust}")));
        let members = members.chain(lists).chain(notes).map(|line| format!("    {line}"));
        [format!("  {}:", quoted(&self.id))].into_iter().chain(members).collect()
    }
}
