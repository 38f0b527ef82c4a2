//! The scanner: rules over a skill's words and code, giving findings and capabilities. It reports
//! facts and decides nothing. docs/scanner.md says what it sees and what it cannot.

mod automatic;
mod binary;
mod capabilities;
mod characters;
mod code;
mod document;
mod embedded;
mod encoded;
mod finding;
#[cfg(any(fuzzing, test))]
pub(crate) mod fuzz;
mod hits;
mod limits;
mod link;
mod markdown;
mod observed;
mod places;
mod prose;
mod rules;
mod scanner;
mod secrets;
mod site;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use capabilities::Capabilities;
pub(crate) use capabilities::{Evidence, Need, Use};
pub(crate) use finding::SourceLine;
pub use finding::{Finding, Severity};
pub(crate) use observed::{Coverage, Observation, holds_secrets, takes_hold};
pub(crate) use places::is_notable_path;
pub(crate) use rules::{Contents, Example, Rule, RuleSet};
use serde::Serialize;

use self::link::Link;
use self::scanner::Scanner;
use crate::base::problem::Problem;
use crate::skill::{Folder, Snapshot};

/// A skill's files and what was found in them, from one reading of each.
#[derive(Debug)]
pub(crate) struct Inspection {
    pub(crate) snapshot: Snapshot,
    pub(crate) findings: Vec<Finding>,
    pub(crate) capabilities: Capabilities,
    pub(crate) notes: Notes,
}

/// What lint and `policy suggest` want to know beside the findings.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    /// Files that were read and could not be analysed in full, each with the reason.
    pub(crate) gaps: Vec<(String, String)>,
    pub(crate) not_analysed: Vec<Opaque>,
    /// Where SKILL.md or a script first uses the network, a program or a path that it writes.
    pub(crate) evidence: Vec<Evidence>,
    pub(crate) needs: BTreeSet<Need>,
    pub(crate) broken_links: Vec<Link>,
    /// The start of each line of the frontmatter, without any secret.
    frontmatter: String,
}

impl Notes {
    /// Marked from the column to its end.
    pub(crate) fn frontmatter_line(&self, line: u32, column: u32) -> Option<SourceLine> {
        let text = self.frontmatter.lines().nth((line as usize).checked_sub(1)?)?;
        let start =
            text.char_indices().nth((column as usize).saturating_sub(1)).map_or(0, |(offset, _)| offset);
        Some(SourceLine { text: text.into(), marked: start..text.len() })
    }
}

/// A file that is not text, so that no rule over text has seen it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Opaque {
    pub(crate) path: String,
    /// The media type, by content.
    #[serde(rename = "type")]
    pub(crate) kind: &'static str,
}

impl Inspection {
    #[expect(clippy::disallowed_methods, reason = "no permit: the scan gives the gate its facts")]
    pub(crate) fn take(folder: &Folder, rules: &RuleSet) -> Result<Self, Problem> {
        let mut scanner = Scanner::new(rules, &folder.file_name);
        let snapshot =
            Snapshot::take(folder, &mut |file| scanner.file(file.path.as_str(), file.bytes, file.text))?;
        let scanner::Scanned { mut findings, capabilities, mut notes, links } = scanner.finish();
        notes.broken_links.extend(links.into_iter().filter(|link| link.is_broken(&snapshot)));
        // A server keeps this for each skill.
        findings.shrink_to_fit();
        notes.evidence.shrink_to_fit();
        notes.frontmatter.shrink_to_fit();
        Ok(Self { snapshot, findings, capabilities, notes })
    }

    /// Whether every file was read and analysed in full.
    pub(crate) fn is_complete(&self) -> bool {
        self.snapshot.refused().next().is_none() && self.notes.gaps.is_empty()
    }
}
