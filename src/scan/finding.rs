use std::ops::Range;

use serde::{Deserialize, Serialize};

/// How sure and how serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing, and common in ordinary skills.
    Low,
    /// Worth a look.
    Medium,
    /// Blocks the skill until the operator waives it.
    High,
}

impl Severity {
    pub(crate) const ALL: [Self; 3] = [Self::Low, Self::Medium, Self::High];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

/// One match of one rule.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's id.
    pub rule: String,
    /// How sure and how serious it is.
    pub severity: Severity,
    /// The kind of harm, such as `prompt_injection`.
    pub category: String,
    /// What was found.
    pub message: String,
    /// What the skill's author can do about it.
    pub remedy: String,
    /// The text that matched, cut to 200 characters and without any secret.
    #[serde(rename = "match")]
    pub matched: String,
    /// The file, relative to the skill.
    pub path: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, in characters from 1.
    pub column: u32,
    /// Names this finding in a waiver. It survives a move of the lines, but not a change to them.
    pub fingerprint: String,
    #[serde(skip)]
    pub(crate) shown: Option<SourceLine>,
}

/// A line of a file as a report may show it: cut to length, and without any secret.
#[derive(Clone, Debug)]
pub(crate) struct SourceLine {
    pub(crate) text: String,
    pub(crate) marked: Range<usize>,
}
