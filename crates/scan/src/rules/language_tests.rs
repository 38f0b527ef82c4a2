//! Each entry of rules/languages has an example that comes out differently without that entry.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{BUILT_IN, Group, RuleSet};
use crate::Severity;
use crate::scanner::Scanner;

fn rules_without(entry: &Value) -> RuleSet {
    let mut all: Value = serde_json::from_str(BUILT_IN).unwrap();
    if let Some(term) = entry["term"].as_str() {
        all["terms"][term] =
            entry["others"].as_str().filter(|others| !others.is_empty()).unwrap_or("nosuchword").into();
    }
    for rule in all["rules"].as_array_mut().unwrap().iter_mut().filter(|rule| rule["id"] == entry["rule"]) {
        let phrases = rule["phrases"].as_array_mut().unwrap();
        let own = phrases.iter().position(|phrase| *phrase == entry["phrase"]).unwrap();
        phrases[own] = "nosuchword".into();
    }
    let written = serde_json::from_value(all).unwrap();
    RuleSet::build(vec![Group { file: None, text: String::new(), written }]).unwrap()
}

fn reported(rules: &RuleSet, text: &str) -> BTreeSet<(String, Severity)> {
    let mut scanner = Scanner::new(rules, "SKILL.md");
    scanner.file("SKILL.md", text.as_bytes(), Some(text));
    let findings = scanner.finish().findings.into_iter().filter(|finding| finding.severity > Severity::Low);
    findings.map(|finding| (finding.rule, finding.severity)).collect()
}

#[test]
fn every_phrase_and_term_has_an_example_that_needs_it() {
    let entries: Vec<Value> = serde_json::from_str(skillbridge_rules::LANGUAGE_ENTRIES).unwrap();
    let all = RuleSet::load(&[]).unwrap();
    let is_wrong = |entry: &&Value| {
        let Some(example) = entry["flagged"].as_str().or(entry["passed"].as_str()) else { return true };
        let found = reported(&all, example);
        found.is_empty() == entry["flagged"].is_string() || found == reported(&rules_without(entry), example)
    };
    let wrong: Vec<_> = entries.iter().filter(is_wrong).map(Value::to_string).collect();
    assert!(entries.len() > 100 && wrong.is_empty(), "{}", wrong.join("\n"));
}
