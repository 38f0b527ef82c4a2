//! The scanner: rules over a skill's text, giving findings. It reports facts and decides nothing.

mod engine;
mod finding;
mod rule;

pub use finding::{Finding, Severity};
pub(crate) use rule::RuleSet;

use crate::base::problem::Problem;
use crate::skill::{Folder, Snapshot};

/// A skill's files and what was found in them, from one reading of each.
#[derive(Debug)]
pub(crate) struct Inspection {
    pub(crate) snapshot: Snapshot,
    pub(crate) findings: Vec<Finding>,
}

impl Inspection {
    pub(crate) fn take(folder: &Folder, rules: &RuleSet) -> Result<Self, Problem> {
        let mut findings = Ok(Vec::new());
        let snapshot = Snapshot::take(folder, &mut |content| {
            let Ok(so_far) = &mut findings else { return };
            match engine::scan(rules, &content, content.path.as_str() == folder.file_name) {
                Ok(found) => so_far.extend(found),
                Err(problem) => findings = Err(problem),
            }
        })?;
        let mut findings = findings?;
        findings
            .sort_by(|a, b| (&a.path, a.line, a.column, &a.rule).cmp(&(&b.path, b.line, b.column, &b.rule)));
        Ok(Self { snapshot, findings })
    }

    /// Whether every file was read.
    pub(crate) fn is_complete(&self) -> bool {
        self.snapshot.refused().next().is_none()
    }
}
