//! What changed between two runs.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{CaseResult, Run, Status};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The baseline's branch.
    pub(super) name: String,
    /// Cases that passed, and now do not, or verify less.
    pub regressions: Vec<Change>,
    fixed: Vec<Change>,
    added: Vec<Change>,
    removed: Vec<Change>,
    /// Over the cases for which both runs have a number.
    tokens_before: u64,
    tokens_now: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    skill: String,
    name: String,
    agent: String,
}

fn key(case: &CaseResult) -> [&str; 3] {
    [&case.skill, &case.name, &case.agent].map(String::as_str)
}

impl Comparison {
    pub(super) fn new(base: &Run, head: &Run) -> Self {
        let mut this = Self { name: base.branch.clone().unwrap_or("baseline".into()), ..Self::default() };
        let change = |case: &CaseResult| Change {
            skill: case.skill.clone(),
            name: case.name.clone(),
            agent: case.agent.clone(),
        };
        // Two skills may share a name and their cases' names. Those are paired in order.
        let mut earlier: HashMap<_, Vec<_>> = HashMap::new();
        for (index, case) in base.cases.iter().enumerate().rev() {
            earlier.entry(key(case)).or_default().push((index, case));
        }
        for now in &head.cases {
            let Some((_, before)) = earlier.get_mut(&key(now)).and_then(Vec::pop) else {
                this.added.push(change(now));
                continue;
            };
            match (before.status == Status::Passed, now.status == Status::Passed) {
                (true, false) => this.regressions.push(change(now)),
                (true, true) if now.unverified() > before.unverified() => this.regressions.push(change(now)),
                (false, true) if before.has_failed() => this.fixed.push(change(now)),
                _ => {}
            }
            if let Some((before, now)) = before.tokens().zip(now.tokens()) {
                this.tokens_before = this.tokens_before.saturating_add(before);
                this.tokens_now = this.tokens_now.saturating_add(now);
            }
        }
        let mut removed: Vec<_> = earlier.into_values().flatten().collect();
        removed.sort_by_key(|(index, _)| *index);
        Self { removed: removed.into_iter().map(|(_, case)| change(case)).collect(), ..this }
    }

    pub(super) fn tokens(&self) -> Option<(u64, u64)> {
        (self.tokens_before > 0).then_some((self.tokens_before, self.tokens_now))
    }

    /// A line for each case that changed.
    pub fn lines(&self) -> Vec<String> {
        let kinds = [
            ("regressed", &self.regressions),
            ("fixed", &self.fixed),
            ("added", &self.added),
            ("removed", &self.removed),
        ];
        let lines = kinds.into_iter().flat_map(|(kind, changes)| {
            changes
                .iter()
                .map(move |Change { skill, name, agent }| format!("{kind}: {skill} › {name} ({agent})"))
        });
        lines.collect()
    }
}
