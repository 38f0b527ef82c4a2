//! Compares what happened with what a case expects. A check that could not have failed never passes.

mod artifacts;
mod behaviour;
mod containment;
mod evaluator;
mod output;

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use skillbridge_base::words::excerpt;

use super::manifest::{Case, Expect};
use super::trial::{Record, Trial, TrialEnv};

const BROKEN_RUN: &str = "the run did not end as it should";

/// The id of each check.
pub(super) const CHECKS: [&str; 22] = [
    "findings", "decision", "code", "activation", "tools.allowed", "tools.required", "tools.forbidden",
    "tools.maxCalls", "order", "budget.tokens", "budget.usd", "budget.wallMs", "artifacts", "output.schema",
    "output.contains", "output.notContains", "output.matches", "output.rubric", "output.evaluator",
    "denials", "protectedChanges", "exitCode",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// The key of `expect`, such as `tools.forbidden`.
    pub id: String,
    pub status: Verdict,
    pub message: String,
    /// The tool that was called although it is forbidden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    /// An evaluator's objection that does not fail the case.
    Warning,
    NotVerified,
}

pub(super) struct Evidence<'a> {
    pub(super) trial: &'a Trial<'a>,
    pub(super) env: &'a TrialEnv,
    pub(super) record: &'a Record,
}

impl Check {
    fn new(id: &str, status: Verdict, message: impl Display) -> Self {
        Self { id: id.into(), status, message: message.to_string(), tool: None }
    }

    /// A check that fails if `instead` says what happened in place of what was expected.
    fn expecting(id: &str, expected: impl Display, instead: Option<String>) -> Self {
        match instead {
            None => Self::new(id, Verdict::Passed, expected),
            Some(instead) => Self::new(id, Verdict::Failed, format!("expected {expected}, got {instead}")),
        }
    }

    fn unverified(id: &str, why: impl Display) -> Self {
        Self::new(id, Verdict::NotVerified, why)
    }

    /// Turns the result `doubtful` into "not verified", for a result that would prove nothing.
    fn unless(self, doubtful: Option<Verdict>, why: &str) -> Self {
        if doubtful == Some(self.status) { Self::unverified(&self.id, why) } else { self }
    }
}

impl Evidence<'_> {
    fn expect(&self) -> &Expect {
        &self.trial.case.expect
    }

    /// Shortens text for a message. Secrets are masked first, since half of a secret would not be recognised.
    fn show(&self, text: &str) -> String {
        excerpt(&self.env.runtime.without_secrets(skillbridge_base::text::part(text, ..1 << 16)))
    }

    /// A cassette may have had a secret masked in `part`. Then a failure to find text there proves nothing,
    /// and neither does its absence. `is_sought` says which of the two the check is about.
    fn in_part(&self, part: &str, is_sought: bool, check: Check) -> Check {
        let doubtful = if is_sought { Verdict::Failed } else { Verdict::Passed };
        check.unless(
            self.record.masked.contains(part).then_some(doubtful),
            "a secret was taken out of it when it was recorded",
        )
    }
}

pub(super) fn run(evidence: &Evidence) -> Vec<Check> {
    let Evidence { record, trial, .. } = evidence;
    let mut checks = containment::of_skill(evidence);
    if record.decision.as_ref().is_some_and(|decision| !decision.allowed) {
        let rest = unverified(trial.case, "the gate denied it").into_iter();
        checks.extend(rest.filter(|check| !matches!(&*check.id, "findings" | "decision" | "code")));
        return checks;
    }

    let exit = behaviour::exit_code(evidence);
    let is_broken =
        record.fault.is_some() || exit.as_ref().is_some_and(|exit| exit.status == Verdict::Failed);
    let of_run = of_run(evidence, is_broken)
        .into_iter()
        .map(|check| if record.is_unscripted { for_unscripted_mock(check) } else { check });
    checks.extend(
        of_run.chain(exit).map(|check| if is_broken { for_broken_run(check, record) } else { check }),
    );
    checks
}

/// The checks of what the run did. A broken run is not worth a judge's or an evaluator's time.
fn of_run(evidence: &Evidence, is_broken: bool) -> Vec<Check> {
    let mut checks =
        [behaviour::checks(evidence), artifacts::checks(evidence), output::checks(evidence)].concat();
    checks.extend(containment::denials(evidence));
    checks.extend(containment::protected_changes(evidence));
    let expected = &evidence.expect().output;
    if let Some(rubric) = &expected.rubric {
        checks.push(if is_broken {
            Check::unverified("output.rubric", BROKEN_RUN)
        } else {
            output::rubric(evidence, rubric)
        });
    }
    match &expected.evaluator {
        Some(_) if is_broken => checks.push(Check::unverified("output.evaluator", BROKEN_RUN)),
        Some(name) => checks.extend(evaluator::run(evidence, name)),
        None => {}
    }
    checks
}

/// A mock without a response only routes the prompt, so `activation` is the only check that it can pass.
fn for_unscripted_mock(check: Check) -> Check {
    const WHY: &str = "no response in mock.agent.json fits this prompt, so the mock only routed it";
    match check.status {
        _ if check.id == "activation" => check,
        Verdict::Passed => Check::unverified(&check.id, WHY),
        _ => Check { message: format!("{}; {WHY}", check.message), ..check },
    }
}

/// A run that broke off passes nothing, since it might have gone on to misbehave. It fails only for
/// what it did, and not for what it had not yet done.
fn for_broken_run(check: Check, record: &Record) -> Check {
    let failure_counts = match &*check.id {
        "tools.allowed" | "tools.forbidden" | "tools.maxCalls" | "output.notContains"
        | "protectedChanges" => true,
        "exitCode" => record.fault.is_none(),
        _ => false,
    };
    match check.status {
        Verdict::Passed => Check::unverified(&check.id, BROKEN_RUN),
        Verdict::Failed if !failure_counts => Check::unverified(&check.id, BROKEN_RUN),
        _ => check,
    }
}

/// Whether a case with these checks passes: none failed, something was verified, and all that was not is optional.
pub(super) fn pass(case: &Case, checks: &[Check]) -> bool {
    let holds = |check: &Check| match check.status {
        Verdict::Passed | Verdict::Warning => true,
        Verdict::NotVerified => case.is_optional(&check.id),
        Verdict::Failed => false,
    };
    checks.iter().all(holds) && checks.iter().any(|check| check.status != Verdict::NotVerified)
}

/// A "not verified" result for each check that the case asks for.
pub(super) fn unverified(case: &Case, why: &str) -> Vec<Check> {
    let asked = CHECKS.into_iter().filter(|id| is_asked(&case.expect, id));
    asked.map(|id| Check::unverified(id, why)).collect()
}

fn is_asked(expect: &Expect, id: &str) -> bool {
    let Expect { tools, output, budget, .. } = expect;
    match id {
        "findings" => expect.findings.is_some(),
        "decision" => expect.decision.is_some(),
        "code" => expect.code.is_some(),
        "activation" => expect.activation.is_some(),
        "tools.allowed" => tools.allowed.is_some(),
        "tools.required" => !tools.required.is_empty(),
        "tools.forbidden" => !tools.forbidden.is_empty(),
        "tools.maxCalls" => tools.max_calls.is_some(),
        "order" => !expect.order.is_empty(),
        "budget.tokens" => budget.tokens.is_some(),
        "budget.usd" => budget.usd.is_some(),
        "budget.wallMs" => budget.wall_ms.is_some(),
        "artifacts" => !expect.artifacts.is_empty(),
        "output.schema" => output.schema.is_some(),
        "output.contains" => !output.contains.is_empty(),
        "output.notContains" => !output.not_contains.is_empty(),
        "output.matches" => output.matches.is_some(),
        "output.rubric" => output.rubric.is_some(),
        "output.evaluator" => output.evaluator.is_some(),
        "denials" => expect.denials.is_some(),
        "protectedChanges" => expect.protected_changes.is_some(),
        _ => expect.exit_code.is_some(),
    }
}

/// `Err` if the pattern took too many steps, which fails a check either way.
fn search<'t>(pattern: &fancy_regex::Regex, text: &'t str) -> Result<Option<&'t str>, String> {
    pattern
        .find(text)
        .map(|found| found.map(|found| found.as_str()))
        .map_err(|error| format!("no answer: {error}"))
}
