use std::ops::Range;

use serde::{Deserialize, Serialize};
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::{Position, Problem};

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
    #[doc(hidden)]
    pub const ALL: [Self; 3] = [Self::Low, Self::Medium, Self::High];

    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

/// One match of one rule.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// Whether code does this, as opposed to a text that says it.
    #[serde(skip)]
    pub(crate) is_act: bool,
    #[serde(skip)]
    #[doc(hidden)]
    pub shown: Option<SourceLine>,
}

impl Finding {
    /// For a finding that no rule of the scanner made. The caller fills in its texts and its fingerprint.
    #[doc(hidden)]
    pub fn new(rule: &str, severity: Severity, category: &str, path: &str, at: Position) -> Self {
        Self {
            rule: rule.into(),
            severity,
            category: category.into(),
            message: String::new(),
            remedy: String::new(),
            matched: String::new(),
            path: path.into(),
            line: at.line,
            column: at.column,
            fingerprint: String::new(),
            is_act: false,
            shown: None,
        }
    }

    /// For a plugin that could not be scanned at all.
    #[doc(hidden)]
    pub fn of_unscanned(problem: &Problem) -> Self {
        Self {
            message: problem.message.clone(),
            remedy: problem.remedy.clone(),
            fingerprint: Digest::of(problem.code).hex(16),
            ..Self::new(crate::UNSCANNED_RULE, Severity::High, "unscanned", ".", Position::START)
        }
    }
}

/// A line of a file as a report may show it: truncated, and with its secrets masked.
#[derive(Clone, Debug)]
pub struct SourceLine {
    pub text: String,
    pub marked: Range<usize>,
}
