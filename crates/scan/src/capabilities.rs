//! The hosts, variables, programs and paths that a skill's code uses.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use skillbridge_base::problem::Position;
use skillbridge_base::text;
use skillbridge_skill::is_sensitive;

use super::code::UNKNOWN_CHAR;
use super::places::Place;
use super::scanner::Scanner;
use super::secrets::Redactor;
use super::site::{Exposure, Site};
use super::{Notes, limits};

/// The most writes of a skill whose location is kept for lint.
const MAX_EVIDENCE: usize = 25;
const SHORTEST_SECRET: usize = 20;
const MAX_NAME_BYTES: usize = 300;

/// What a skill's scripts, and the code in its documents, are seen to use. A `*` stands for a part
/// that is only known when the code runs. What is not listed may still be used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capabilities {
    /// The hosts that it connects to, in lower case.
    pub hosts: BTreeSet<String>,
    /// The variables of the environment that it reads.
    pub env: BTreeSet<String>,
    /// The programs that it starts, without their folders.
    pub programs: BTreeSet<String>,
    /// The paths that it reads, writes or deletes. The user's home is `~`.
    pub paths: BTreeSet<String>,
}

impl Capabilities {
    /// The capabilities that `other` does not have.
    #[doc(hidden)]
    pub fn beyond(&self, other: &Self) -> Self {
        Self {
            hosts: &self.hosts - &other.hosts,
            env: &self.env - &other.env,
            programs: &self.programs - &other.programs,
            paths: &self.paths - &other.paths,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Use {
    /// Any connection, whether its host is known or not.
    Network,
    Host,
    /// A host with its port.
    Endpoint,
    Variable,
    Program,
    Read,
    Write,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub kind: Use,
    pub name: String,
    pub path: String,
    pub position: Position,
}

/// A use that policy would have to grant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Need {
    pub kind: Use,
    pub name: String,
    /// False for a use in a document. From documents, only endpoints are kept.
    pub is_in_script: bool,
}

/// Puts a `*` for each unknown part, and for the underscores that have replaced a manual's `<placeholder>`.
fn starred(name: &str) -> String {
    let mut plain = name.replace("___", "*").replace(UNKNOWN_CHAR, "*");
    while name.contains("___") && (plain.contains("**") || plain.contains("*_")) {
        plain = plain.replace("**", "*").replace("*_", "*");
    }
    plain
}

impl Scanner<'_> {
    pub(crate) fn record_use(&mut self, kind: Use, name: &str, at: &Site) {
        if !self.counts_uses || at.exposure < Exposure::Stated || name.len() > MAX_NAME_BYTES {
            return;
        }
        self.activity += 1;
        let is_private = || matches!(Place::of(name), Some(Place::Credentials | Place::History));
        if at.exposure >= Exposure::Runs && (kind == Use::Network || (kind == Use::Read && is_private())) {
            self.started.reaching.insert(at.source.path.clone());
        }
        let is_withheld = is_sensitive(&at.source.path) || is_sensitive(at.source.name());
        let name = if is_withheld && kind != Use::Program { "*".into() } else { starred(name) };
        let name = if name.len() < SHORTEST_SECRET { name } else { Redactor::new(self.rules).mask(&name) };
        let (capabilities, Notes { evidence, needs, .. }) = (&mut self.capabilities, &mut self.notes);
        let is_in_script = at.exposure >= Exposure::Runs;
        let takes_grant =
            kind == Use::Endpoint || (is_in_script && !matches!(kind, Use::Host | Use::Program));
        if takes_grant && needs.len() < 4 * limits::NAMES {
            needs.insert(Need { kind, name: name.clone(), is_in_script });
        }
        let mut earlier = evidence.iter().filter(|earlier| earlier.kind == kind);
        let is_first = match kind {
            Use::Network | Use::Program => earlier.next().is_none(),
            Use::Write => evidence.len() < MAX_EVIDENCE && earlier.all(|earlier| earlier.name != name),
            _ => false,
        };
        if is_first && (is_in_script || at.source.path == self.skill_md) {
            let start = if at.source.member.is_some() { 0 } else { at.span(0..0).start };
            let (path, position) = (at.source.path.clone(), text::position(&at.source.text, start));
            evidence.push(Evidence { kind, name: name.clone(), path, position });
        }
        let names = match kind {
            Use::Network | Use::Endpoint => return,
            Use::Host => &mut capabilities.hosts,
            Use::Variable => &mut capabilities.env,
            Use::Program => &mut capabilities.programs,
            Use::Read | Use::Write => &mut capabilities.paths,
        };
        if names.len() < limits::NAMES {
            names.insert(name);
        } else if !names.contains(&name) {
            self.record_gap(
                at,
                &format!(
                    "brings the skill to more than {} hosts, variables, programs or paths",
                    limits::NAMES
                ),
            );
        }
    }
}
