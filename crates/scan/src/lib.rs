//! The scanner: rules over a skill's words and code, giving findings and capabilities. It reports
//! facts and decides nothing. docs/concepts/scanner.md says what it sees and what it cannot.
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

mod automatic;
mod binary;
mod capabilities;
mod characters;
mod code;
mod coverage;
mod document;
mod documents;
mod embedded;
mod encoded;
mod finding;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod hits;
mod incidental;
mod limits;
mod link;
mod markdown;
mod observed;
mod places;
mod prose;
mod rules;
mod scanner;
mod secrets;
pub mod shell;
mod site;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;

pub use automatic::{Automatic, Fault};
pub use capabilities::{Capabilities, Evidence, Need, Use};
pub use coverage::{Gap, UNSCANNED_RULE};
pub use finding::{Finding, Severity, SourceLine};
pub use observed::{Coverage, Observation, grants_persistence, holds_secrets};
pub use places::is_notable_path;
pub use rules::{Contents, Example, Rule, RuleSet};
use serde::{Deserialize, Serialize};
use skillbridge_base::problem::Problem;
use skillbridge_skill::{Folder, Snapshot};

use self::link::Link;
use self::scanner::Scanner;

/// A skill's files and what was found in them, from one reading of each.
/// Its serialised form is for the cache, and lacks the lines of source that lint shows.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inspection {
    pub snapshot: Snapshot,
    pub findings: Vec<Finding>,
    pub capabilities: Capabilities,
    pub notes: Notes,
}

/// What lint and `policy suggest` need besides the findings.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Notes {
    /// The code outside `scripts/` that the skill's own documents name.
    pub named_code: BTreeSet<String>,
    /// The Python modules from elsewhere that its scripts import, and that its documents import or install too.
    pub modules: BTreeSet<String>,
    /// The files of installed packages that have a high finding.
    pub suspect: BTreeSet<String>,
    /// Files that were read and could not be analysed in full.
    pub gaps: Vec<Gap>,
    pub not_analysed: Vec<UnanalysedFile>,
    /// Where SKILL.md or a script first uses the network, a program or a path that it writes.
    pub evidence: Vec<Evidence>,
    pub needs: BTreeSet<Need>,
    pub broken_links: Vec<Link>,
    /// What an agent starts or connects to without anyone asking.
    pub automatic: BTreeSet<Automatic>,
    /// Where a plugin's manifests are broken.
    pub faults: Vec<Fault>,
    /// The scripts in a language in which values are not followed.
    pub not_followed: BTreeSet<String>,
    /// The start of each line of the frontmatter, without any secret.
    #[serde(skip)]
    frontmatter: String,
}

impl Notes {
    /// A line of the frontmatter, marked from `column` to its end.
    pub fn frontmatter_line(&self, line: u32, column: u32) -> Option<SourceLine> {
        let text = self.frontmatter.lines().nth((line as usize).checked_sub(1)?)?;
        let start =
            text.char_indices().nth((column as usize).saturating_sub(1)).map_or(0, |(offset, _)| offset);
        Some(SourceLine { text: text.into(), marked: start..text.len() })
    }
}

/// A file that is not text, and so was not scanned by the text rules.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnanalysedFile {
    pub path: String,
    /// The media type, by content.
    #[serde(rename = "type")]
    pub kind: String,
}

impl Inspection {
    #[expect(clippy::disallowed_methods, reason = "no permit: the scan gives the gate its facts")]
    pub fn take(folder: &Folder, rules: &RuleSet) -> Result<Self, Problem> {
        let is_plugin = folder.plugin.is_some();
        let mut scanner = Scanner::new(rules, if is_plugin { "SKILL.md" } else { &folder.file_name });
        scanner.is_plugin = is_plugin;
        let mut documents = documents::Documents::default();
        let whole = Snapshot::take_whole(folder, &mut |file| {
            documents.add(file.path.as_str(), file.text);
            scanner.file(file.path.as_str(), file.bytes, file.text);
        })?;
        if let Some(plugin) = &folder.plugin {
            scanner.scan_plugin(plugin, folder, &whole)?;
        }

        let scanner::Scanned { mut findings, capabilities, mut notes, links, loaded } = scanner.finish();
        incidental::lower(&mut findings, &whole.snapshot, is_plugin, &loaded);
        let snapshot = whole.without_inner();
        (notes.named_code, notes.modules) =
            (documents.named_code(is_plugin), documents.documented_modules(&snapshot));
        notes.suspect = coverage::suspect_in_packages(&findings, &snapshot);
        notes.broken_links.extend(links.into_iter().filter(|link| !is_plugin && link.is_broken(&snapshot)));
        findings.extend(coverage::findings(&notes.gaps, &snapshot));
        // A server keeps an inspection of each skill in memory.
        findings.shrink_to_fit();
        notes.evidence.shrink_to_fit();
        notes.frontmatter.shrink_to_fit();
        Ok(Self { snapshot, findings, capabilities, notes })
    }

    /// Whether every file was read and analysed in full.
    pub fn is_complete(&self) -> bool {
        self.snapshot.refused().next().is_none() && self.notes.gaps.is_empty()
    }
}

fn contains_any(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}
