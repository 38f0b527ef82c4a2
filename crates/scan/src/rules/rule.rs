//! A rule, as it is written in YAML. docs/reference/rules.md describes the format.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::Severity;
use crate::code::{Act, ActKind, TaintSource};
use crate::places::Place;
use crate::site::Exposure;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleFile {
    /// [`Group::read`](super::Group::read) checks it before the rest is parsed.
    #[serde(rename = "version")]
    _version: Option<serde::de::IgnoredAny>,
    /// Pieces of phrase that the rules include as `{name}`.
    #[serde(default)]
    pub(super) terms: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) rules: Vec<Rule>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rule {
    pub id: String,
    pub category: String,
    pub severity: Severity,
    /// The lower severity that applies where a document shows the behaviour and no script performs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_documents: Option<Severity>,
    /// One line. It defaults to the explanation.
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub explanation: String,
    pub remedy: String,
    #[serde(default, skip_serializing)]
    pub scope: Scope,
    /// Rules whose finding replaces this one's on a line where they are at least as severe.
    #[serde(default, skip_serializing)]
    pub(crate) yields_to: Vec<String>,
    /// Whether the match is a secret, which is never shown, and which no surrounding words excuse.
    #[serde(default, skip_serializing)]
    pub secret: bool,

    #[serde(default, skip_serializing)]
    pub(super) phrases: Vec<Phrase>,
    /// An exception that applies to all of the rule's phrases.
    #[serde(skip_serializing)]
    pub(super) unless: Option<String>,
    #[serde(skip_serializing)]
    pub pattern: Option<Pattern>,
    #[serde(default, skip_serializing)]
    pub about: About,
    /// Every match of the pattern contains one of these, in any case.
    #[serde(default, skip_serializing)]
    pub(super) keywords: Vec<String>,
    #[serde(default, skip_serializing)]
    pub(crate) acts: Vec<ActTest>,
    #[serde(default, skip_serializing)]
    pub facts: Vec<Fact>,
    #[serde(default)]
    pub examples: Examples,
}

impl Rule {
    pub(crate) fn severity_in(&self, exposure: Exposure) -> Severity {
        let in_documents = self.in_documents.unwrap_or(self.severity);
        match exposure {
            Exposure::Mentioned => Severity::Low,
            Exposure::Quoted => in_documents.min(Severity::Medium),
            Exposure::Stated => in_documents,
            Exposure::Covert if self.severity == Severity::Medium && self.facts.is_empty() => Severity::High,
            Exposure::Runs | Exposure::Covert => self.severity,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Everywhere,
    Frontmatter,
}

/// What a pattern matches, which decides whether a script or a fence can merely quote it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum About {
    #[default]
    Code,
    Words,
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a phrase, or a map of `say` with `with`, `near`, `stated`, `passage`, `unless` or `unlessPassage`"
)]
pub(super) enum Phrase {
    Alone(String),
    Qualified {
        say: String,
        #[serde(default)]
        with: Vec<String>,
        #[serde(default)]
        near: Vec<String>,
        #[serde(default)]
        stated: Vec<String>,
        #[serde(default)]
        passage: Vec<String>,
        unless: Option<String>,
        #[serde(rename = "unlessPassage")]
        unless_passage: Option<String>,
    },
}

/// A regex that is compiled on first use. Most skills need few patterns, and compiling costs more than
/// matching.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    written: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl From<String> for Pattern {
    fn from(written: String) -> Self {
        Self { written, compiled: OnceLock::new() }
    }
}

impl Pattern {
    /// Custom patterns are checked when they load, and built-in ones by a test.
    pub fn regex(&self) -> Result<&Regex, &regex::Error> {
        let build = || {
            RegexBuilder::new(self.written.trim_end_matches('\n'))
                .case_insensitive(true)
                .multi_line(true)
                .build()
        };
        self.compiled.get_or_init(build).as_ref()
    }

    fn is_match(&self, text: &str) -> bool {
        // A pattern that does not compile fails closed.
        self.regex().map_or(true, |regex| regex.is_match(text.as_bytes()))
    }
}

/// Matches an act of code. All the keys that are given must match.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ActTest {
    does: ActKind,
    #[serde(default)]
    program: Vec<String>,
    #[serde(default)]
    place: Vec<Place>,
    #[serde(default)]
    carries: Vec<TaintSource>,
    /// Whether the act must be encoded, or run without anyone asking.
    #[serde(default)]
    unasked: bool,
    target: Option<Pattern>,
    text: Option<Pattern>,
}

impl ActTest {
    pub(crate) fn matches(&self, act: &Act, place: Option<Place>, is_unasked: bool) -> bool {
        self.does == act.kind
            && (is_unasked || !self.unasked)
            && (self.program.is_empty() || self.program.iter().any(|program| program == act.program))
            && (self.place.is_empty() || place.is_some_and(|place| self.place.contains(&place)))
            && (self.carries.is_empty() || self.carries.iter().any(|mark| act.carries.has(*mark)))
            && self.target.as_ref().is_none_or(|pattern| pattern.is_match(act.target))
            && self.text.as_ref().is_none_or(|pattern| pattern.is_match(act.text))
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.target.iter().chain(&self.text)
    }
}

/// A property of a file's format or encoding, as opposed to its words or its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    Hooks,
    LeavesPlugin,
    DynamicContext,
    InstallScript,
    StartsWithTool,
    NativeBinary,
    DisguisedBinary,
    Bytecode,
    BytecodeWithoutSource,
    Wasm,
    EncryptedArchive,
    EscapingArchive,
    FalseExtension,
    SmuggledText,
    InvisibleCharacters,
    ReorderedText,
    LookAlikeLetters,
    Padding,
    StuffedMetadata,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Examples {
    #[serde(default)]
    pub flagged: Vec<Example>,
    #[serde(default)]
    pub passed: Vec<Example>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(untagged, expecting = "the text of a SKILL.md, or a map of file names to their texts")]
pub enum Example {
    Text(String),
    Files(BTreeMap<String, Contents>),
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Contents {
    Text(String),
    Bytes { hex: String },
}
