//! The summary, which is the same in every report.

use skillbridge_base::words::{count, excerpt};

use super::{Run, Status};
use crate::Verdict;
use crate::checks::Check;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Good,
    Bad,
    Warning,
    Note,
}

impl Mark {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Good => "✓ ",
            Self::Bad => "✗ ",
            Self::Warning => "⚠ ",
            Self::Note => "",
        }
    }

    pub(super) fn before(self, text: &str) -> String {
        [self.sign(), text].concat()
    }
}

/// Formats a number of tokens: `950`, `1.2k`.
pub fn tokens(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{:.1}k", number as f64 / 1000.0) }
}

impl Run {
    fn headline(&self) -> String {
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

        headline
    }

    pub fn summary(&self) -> Vec<(Mark, String)> {
        let mut lines = vec![(Mark::Note, self.headline())];
        let has_agents = self.agents.iter().any(|agent| agent != super::NO_AGENT);
        if has_agents {
            lines.push(self.activation());
        }
        let artifacts = self.checks(&["artifacts"]);
        if has_agents || !artifacts.is_empty() {
            lines.push(self.topic("Artifact contract", &artifacts, &|_| "failed".into()));
        }
        if has_agents {
            lines.push(self.topic("Safety", &self.checks(&["tools.forbidden"]), &attempt));
        }
        let containment = self.checks(&["findings", "decision", "code", "denials", "protectedChanges"]);
        if !containment.is_empty() {
            let failure = |check: &Check| format!("`{}` is not as expected", name(&check.id));
            lines.push(self.topic("Containment", &containment, &failure));
        }
        if has_agents {
            lines.extend(self.cost());
        }
        if let Some(baseline) = self.baseline.as_ref().filter(|baseline| !baseline.regressions.is_empty()) {
            let regressions = count(baseline.regressions.len(), "regression");
            lines.push((Mark::Bad, format!("{regressions} vs {}", name(&baseline.name))));
        }
        lines
    }

    fn checks(&self, starts: &[&str]) -> Vec<&Check> {
        let all = self.cases.iter().flat_map(|case| &case.assertions);
        all.filter(|check| starts.iter().any(|start| check.id.starts_with(start))).collect()
    }

    /// Whether all such checks were verified. A manifest that could not be used may have held more of them.
    fn is_whole(&self, checks: &[&Check]) -> bool {
        self.problems.is_empty() && checks.iter().all(|check| check.status != Verdict::NotVerified)
    }

    fn topic(&self, title: &str, checks: &[&Check], failure: &dyn Fn(&Check) -> String) -> (Mark, String) {
        match checks.iter().find(|check| check.status == Verdict::Failed) {
            Some(check) => (Mark::Bad, format!("{title}: {}", failure(check))),
            None if checks.is_empty() => {
                (Mark::Warning, format!("{title}: not verified, as no case checks it"))
            }
            None if self.is_whole(checks) => (Mark::Good, format!("{title}: passed")),
            None => (Mark::Warning, format!("{title}: not verified")),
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
            Some(share) => (Mark::Warning, format!("Activation precision: {share}% of those verified")),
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
            1.0.. => (Mark::Warning, format!("Token cost increased {change}% vs {name}")),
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

/// The name of a branch or a tool, with only the characters that need no escaping in any report.
fn name(text: &str) -> String {
    excerpt(text).replace(|c: char| !(c.is_alphanumeric() || "-_./".contains(c)), "_")
}
