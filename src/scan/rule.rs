//! Rules as data, loaded from `rules/`.

use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::Severity;
use crate::base::problem::Problem;

const BUILT_IN: &[(&str, &str)] = &[
    ("dangerous_command", include_str!("../../rules/dangerous_command.yaml")),
    ("external_download", include_str!("../../rules/external_download.yaml")),
    ("metadata_risk", include_str!("../../rules/metadata_risk.yaml")),
    ("prompt_injection", include_str!("../../rules/prompt_injection.yaml")),
];
const FORMAT_VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFile {
    version: u32,
    /// Pieces of pattern that the file's rules include as `{{name}}`.
    #[serde(default)]
    define: std::collections::BTreeMap<String, String>,
    rules: Vec<Rule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) id: String,
    pub(super) category: String,
    pub(super) severity: Severity,
    pub(super) message: String,
    pub(super) remedy: String,
    #[serde(default)]
    pub(super) scope: Scope,
    /// A rule whose match this one's may overlap, and which then speaks for both.
    #[serde(default, rename = "yieldsTo")]
    pub(super) yields_to: Vec<String>,
    /// Every match of the pattern must contain one of these, in any case.
    keywords: Vec<String>,
    pattern: String,
    #[cfg_attr(not(test), expect(dead_code, reason = "the examples run as tests"))]
    pub(super) examples: Examples,
    #[serde(skip)]
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Scope {
    #[default]
    Everywhere,
    Frontmatter,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(test), expect(dead_code, reason = "the examples run as tests"))]
pub(super) struct Examples {
    pub(super) flagged: Vec<String>,
    pub(super) passed: Vec<String>,
}

impl Rule {
    /// Compiled on first use: most skills wake few rules, and compiling costs more than matching.
    pub(super) fn regex(&self) -> Result<&Regex, Problem> {
        let compiled = self.compiled.get_or_init(|| {
            RegexBuilder::new(&self.pattern)
                .unicode(false)
                .case_insensitive(true)
                .multi_line(true)
                .ignore_whitespace(true)
                .build()
        });
        compiled.as_ref().map_err(|error| invalid(&self.id, error))
    }
}

#[derive(Debug)]
pub(crate) struct RuleSet {
    pub(super) rules: Vec<Rule>,
    keywords: AhoCorasick,
    /// The index of each keyword's rule.
    owners: Vec<usize>,
}

impl RuleSet {
    pub(crate) fn built_in() -> Result<&'static Self, Problem> {
        static RULES: LazyLock<Result<RuleSet, Problem>> = LazyLock::new(|| RuleSet::load(BUILT_IN));
        RULES.as_ref().map_err(Problem::clone)
    }

    fn load(files: &[(&str, &str)]) -> Result<Self, Problem> {
        let mut rules = Vec::new();
        for (name, text) in files {
            let file: RuleFile = serde_saphyr::from_str(text).map_err(|error| invalid(name, &error))?;
            if file.version != FORMAT_VERSION {
                return Err(invalid(name, &format!("its version is not {FORMAT_VERSION}")));
            }
            for mut rule in file.rules {
                for (name, piece) in &file.define {
                    rule.pattern = rule.pattern.replace(&format!("{{{{{name}}}}}"), &format!("(?:{piece})"));
                }
                rules.push(rule);
            }
        }
        let keywords = || {
            rules
                .iter()
                .enumerate()
                .flat_map(|(index, rule)| rule.keywords.iter().map(move |word| (word, index)))
        };
        let owners = keywords().map(|(_, index)| index).collect();
        let keywords =
            AhoCorasick::builder().ascii_case_insensitive(true).build(keywords().map(|(word, _)| word));
        Ok(Self { keywords: keywords.map_err(|error| invalid("keywords", &error))?, rules, owners })
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| rule.id.as_str())
    }

    /// The rules that can match: those with a keyword in the text.
    pub(super) fn awake(&self, text: &str) -> impl Iterator<Item = &Rule> {
        let mut awake = vec![false; self.rules.len()];
        for hit in self.keywords.find_overlapping_iter(text) {
            if let Some(flag) =
                self.owners.get(hit.pattern().as_usize()).and_then(|&owner| awake.get_mut(owner))
            {
                *flag = true;
            }
        }
        self.rules.iter().zip(awake).filter_map(|(rule, awake)| awake.then_some(rule))
    }
}

fn invalid(what: &str, why: &dyn std::fmt::Display) -> Problem {
    Problem::new(
        "rules.invalid",
        format!("the scanner rule `{what}` is invalid: {why}"),
        "report this as a bug",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_file_is_embedded() {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap();
        let mut names: Vec<_> =
            folder.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        assert_eq!(names, BUILT_IN.iter().map(|(name, _)| format!("{name}.yaml")).collect::<Vec<_>>());
    }

    #[test]
    fn ids_are_unique_and_references_resolve() {
        let set = RuleSet::built_in().unwrap();
        for rule in &set.rules {
            assert_eq!(set.ids().filter(|id| *id == rule.id).count(), 1, "{}", rule.id);
            // The engine relies on the order.
            let earlier = || set.ids().take_while(|id| *id != rule.id);
            assert!(rule.yields_to.iter().all(|other| earlier().any(|id| id == other)), "{}", rule.id);
        }
    }

    #[test]
    fn keywords_never_hide_a_match() {
        let set = RuleSet::built_in().unwrap();
        let examples =
            set.rules.iter().flat_map(|rule| rule.examples.flagged.iter().chain(&rule.examples.passed));
        for example in examples {
            for rule in set.rules.iter().filter(|rule| rule.regex().unwrap().is_match(example.as_bytes())) {
                assert!(
                    set.awake(example).any(|awake| awake.id == rule.id),
                    "{} sleeps through {example}",
                    rule.id
                );
            }
        }
    }
}
