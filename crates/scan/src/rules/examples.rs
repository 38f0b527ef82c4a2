//! Runs a rule's examples: the built-in ones in tests, and a custom rule's when it loads.

use skillbridge_base::text;
use skillbridge_base::words::excerpt;

use super::{Contents, Example, Rule, RuleSet, Scope};
use crate::encoded::from_hex;
use crate::scanner::Scanner;

impl RuleSet {
    /// A message for each example on which the rule disagrees with its author.
    pub(super) fn disagreements(&self, rule: &Rule) -> Vec<String> {
        let flagged = rule.examples.flagged.iter().filter(|example| !self.flags(rule, example));
        let passed = rule.examples.passed.iter().filter(|example| self.flags(rule, example));
        let shown = |example| excerpt(&serde_json::to_string(example).unwrap_or_default());
        let missed = flagged.map(|example| format!("it does not flag its example {}", shown(example)));
        missed
            .chain(passed.map(|example| format!("it flags {}, which should pass", shown(example))))
            .collect()
    }

    /// Whether the rule matches at its full severity for that kind of file. A mere mention does not count.
    fn flags(&self, rule: &Rule, example: &Example) -> bool {
        let mut scanner = Scanner::new(self, "SKILL.md");
        let mut add = |path: &str, bytes: &[u8]| {
            scanner.file(path, bytes, text::as_text(bytes).as_ref().map(|decoded| &*decoded.text));
        };
        let mut least = rule.severity;
        match example {
            Example::Text(text) if rule.scope == Scope::Frontmatter => {
                add("SKILL.md", format!("---\ndescription: {}\n---\n", text.trim()).as_bytes());
            }
            Example::Text(text) => {
                least = rule.in_documents.unwrap_or(least);
                add("SKILL.md", text.as_bytes());
            }
            Example::Files(files) => {
                for (path, contents) in files {
                    match contents {
                        Contents::Text(text) => add(path, text.as_bytes()),
                        Contents::Bytes { hex } => add(path, &from_hex(hex).unwrap_or_default()),
                    }
                }
            }
        }
        scanner.finish().findings.iter().any(|finding| finding.rule == rule.id && finding.severity >= least)
    }
}
