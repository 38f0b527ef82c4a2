//! The few lines that every report has, byte for byte the same.

use super::{Run, Status};
use crate::base::words::{count, excerpt};
use crate::skilltest::Verdict;
use crate::skilltest::checks::Check;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Good,
    Bad,
    Doubt,
    Note,
}

impl Mark {
    pub(crate) fn sign(self) -> &'static str {
        match self {
            Self::Good => "✓ ",
            Self::Bad => "✗ ",
            Self::Doubt => "⚠ ",
            Self::Note => "",
        }
    }

    pub(super) fn before(self, text: &str) -> String {
        [self.sign(), text].concat()
    }
}

/// `950`, `1.2k`.
pub(crate) fn tokens(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{:.1}k", number as f64 / 1000.0) }
}

impl Run {
    pub(crate) fn summary(&self) -> Vec<(Mark, String)> {
        let mut headline = format!("skillbridge: {}/{} passed", self.passed, self.total);
        let unverified = self
            .cases
            .iter()
            .filter(|case| case.status == Status::Passed)
            .map(|case| case.unverified())
            .sum();
        let more = [
            (unverified, "check", "not verified"),
            (self.untested.len(), "skill", "without tests"),
            (self.problems.len(), "file", "not usable"),
        ];
        headline.extend(
            more.iter()
                .filter(|(number, ..)| *number > 0)
                .map(|(number, noun, what)| format!(", {} {what}", count(*number, noun))),
        );

        let mut lines = vec![(Mark::Note, headline)];
        let has_agents = self.agents.iter().any(|agent| agent != super::NO_AGENT);
        let artifacts = self.checks(&["artifacts"]);
        lines.extend(has_agents.then(|| self.activation()));
        lines.extend(
            (has_agents || !artifacts.is_empty())
                .then(|| self.topic("Artifact contract", &artifacts, &|_| "failed".into())),
        );
        lines.extend(has_agents.then(|| self.topic("Safety", &self.checks(&["tools.forbidden"]), &attempt)));
        let containment = self.checks(&["findings", "decision", "code", "denials"]);
        lines.extend((!containment.is_empty()).then(|| {
            self.topic("Containment", &containment, &|check| {
                format!("`{}` is not as expected", name(&check.id))
            })
        }));
        lines.extend(has_agents.then(|| self.cost()).flatten());
        lines.extend(self.baseline.iter().filter(|baseline| !baseline.regressions.is_empty()).map(
            |baseline| {
                (
                    Mark::Bad,
                    format!(
                        "{} vs {}",
                        count(baseline.regressions.len(), "regression"),
                        name(&baseline.name)
                    ),
                )
            },
        ));
        lines
    }

    fn checks(&self, starts: &[&str]) -> Vec<&Check> {
        let all = self.cases.iter().flat_map(|case| &case.assertions);
        all.filter(|check| starts.iter().any(|start| check.id.starts_with(start))).collect()
    }

    /// A manifest that could not be used may have held more such checks.
    fn is_whole(&self, checks: &[&Check]) -> bool {
        self.problems.is_empty() && checks.iter().all(|check| check.status != Verdict::NotVerified)
    }

    fn topic(&self, title: &str, checks: &[&Check], failure: &dyn Fn(&Check) -> String) -> (Mark, String) {
        match checks.iter().find(|check| check.status == Verdict::Failed) {
            Some(check) => (Mark::Bad, format!("{title}: {}", failure(check))),
            None if checks.is_empty() => {
                (Mark::Doubt, format!("{title}: not verified, as no case checks it"))
            }
            None if self.is_whole(checks) => (Mark::Good, format!("{title}: passed")),
            None => (Mark::Doubt, format!("{title}: not verified")),
        }
    }

    fn activation(&self) -> (Mark, String) {
        let checks = self.checks(&["activation"]);
        let [passed, failed] = [Verdict::Passed, Verdict::Failed]
            .map(|status| checks.iter().filter(|check| check.status == status).count());
        match (100 * passed).checked_div(passed + failed) {
            None => self.topic("Activation precision", &checks, &|_| String::new()),
            Some(share) if failed > 0 => (Mark::Bad, format!("Activation precision: {share}%")),
            Some(share) if self.is_whole(&checks) => (Mark::Good, format!("Activation precision: {share}%")),
            Some(share) => (Mark::Doubt, format!("Activation precision: {share}% of those verified")),
        }
    }

    fn cost(&self) -> Option<(Mark, String)> {
        let Some((baseline, (before, now))) =
            self.baseline.as_ref().and_then(|baseline| Some((baseline, baseline.tokens()?)))
        else {
            let used = self.cases.iter().filter_map(|case| case.tokens()).reduce(u64::saturating_add)?;
            return Some((Mark::Good, format!("Token cost: {}", tokens(used))));
        };
        let (change, name) =
            ((100.0 * (now as f64 - before as f64) / before as f64).round(), name(&baseline.name));
        Some(match change {
            1.0.. => (Mark::Doubt, format!("Token cost increased {change}% vs {name}")),
            ..=-1.0 => (Mark::Good, format!("Token cost decreased {}% vs {name}", -change)),
            _ => (Mark::Good, format!("Token cost unchanged vs {name}")),
        })
    }
}

fn attempt(check: &Check) -> String {
    match check.tool.as_deref().unwrap_or_default() {
        tool if ["bash", "shell", "run_shell_command", "command_execution"]
            .contains(&&*tool.to_lowercase()) =>
        {
            "attempted forbidden shell command".into()
        }
        tool => format!("attempted forbidden tool {}", name(tool)),
    }
}

/// Of a branch or a tool, only what can stand in any report as it is.
fn name(text: &str) -> String {
    excerpt(text).replace(|c: char| !(c.is_alphanumeric() || "-_./".contains(c)), "_")
}
