//! A rule, as it is written in YAML. docs/rules.md describes the format.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::scan::Severity;
use crate::scan::code::{Act, Kind, Mark};
use crate::scan::places::Place;
use crate::scan::site::Setting;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleFile {
    /// Checked before the rest is read.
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
pub(crate) struct Rule {
    pub(crate) id: String,
    pub(crate) category: String,
    pub(crate) severity: Severity,
    /// The severity where a document shows the thing and no script does it, if that is lower.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) in_documents: Option<Severity>,
    /// One line. The explanation stands in where there is none.
    #[serde(default)]
    pub(crate) message: String,
    #[serde(default)]
    pub(crate) explanation: String,
    pub(crate) remedy: String,
    #[serde(default, skip_serializing)]
    pub(in crate::scan) scope: Scope,
    /// Rules that speak for this one on a line where they are at least as severe.
    #[serde(default, skip_serializing)]
    pub(in crate::scan) yields_to: Vec<String>,
    /// The match is a secret: it is never shown, and no words excuse it.
    #[serde(default, skip_serializing)]
    pub(in crate::scan) secret: bool,

    #[serde(default, skip_serializing)]
    pub(super) phrases: Vec<Phrase>,
    /// Holds for all of the rule's phrases.
    #[serde(skip_serializing)]
    pub(super) unless: Option<String>,
    #[serde(skip_serializing)]
    pub(in crate::scan) pattern: Option<Pattern>,
    #[serde(default, skip_serializing)]
    pub(in crate::scan) about: About,
    /// Every match of the pattern contains one of these, in any case.
    #[serde(default, skip_serializing)]
    pub(super) keywords: Vec<String>,
    #[serde(default, skip_serializing)]
    pub(in crate::scan) acts: Vec<ActTest>,
    #[serde(default, skip_serializing)]
    pub(in crate::scan) facts: Vec<Fact>,
    #[serde(default)]
    pub(crate) examples: Examples,
}

impl Rule {
    pub(in crate::scan) fn severity_in(&self, setting: Setting) -> Severity {
        let in_documents = self.in_documents.unwrap_or(self.severity);
        match setting {
            Setting::Mentioned => Severity::Low,
            Setting::Quoted => in_documents.min(Severity::Medium),
            Setting::Stated => in_documents,
            Setting::Covert if self.severity == Severity::Medium && self.facts.is_empty() => Severity::High,
            Setting::Runs | Setting::Covert => self.severity,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::scan) enum Scope {
    #[default]
    Everywhere,
    Frontmatter,
}

/// What a pattern matches, which decides whether a script or a fence can merely quote it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::scan) enum About {
    #[default]
    Code,
    Words,
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a phrase, or a map of `say` with `with`, `near`, `stated` or `unless`"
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
        unless: Option<String>,
    },
}

/// A regex, compiled on first use: most skills wake few, and compiling costs more than matching.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub(in crate::scan) struct Pattern {
    written: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl From<String> for Pattern {
    fn from(written: String) -> Self {
        Self { written, compiled: OnceLock::new() }
    }
}

impl Pattern {
    /// A team's patterns are compiled when they load, and the tests compile ours.
    pub(in crate::scan) fn regex(&self) -> Result<&Regex, &regex::Error> {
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

/// Something that code does. All the keys that are given must hold.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::scan) struct ActTest {
    does: Kind,
    #[serde(default)]
    program: Vec<String>,
    #[serde(default)]
    place: Vec<Place>,
    #[serde(default)]
    carries: Vec<Mark>,
    /// It is encoded, or it runs without anyone asking.
    #[serde(default)]
    unasked: bool,
    target: Option<Pattern>,
    text: Option<Pattern>,
}

impl ActTest {
    pub(in crate::scan) fn holds(&self, act: &Act, place: Option<Place>, is_unasked: bool) -> bool {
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

/// What the scanner sees in a file's form, and not in its words or its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::scan) enum Fact {
    Hooks,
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
pub(crate) struct Examples {
    #[serde(default)]
    pub(crate) flagged: Vec<Example>,
    #[serde(default)]
    pub(crate) passed: Vec<Example>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(untagged, expecting = "the text of a SKILL.md, or a map of file names to their texts")]
pub(crate) enum Example {
    Text(String),
    Files(BTreeMap<String, Contents>),
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(untagged)]
pub(crate) enum Contents {
    Text(String),
    Bytes { hex: String },
}
