//! Holds what happened against what a case expects. A check that could not have failed never passes.

mod artifacts;
mod conduct;
mod containment;
mod evaluator;
mod output;

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::manifest::{Case, Expect};
use super::trial::{Record, Stage, Trial};
use crate::base::words::excerpt;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    /// The key of `expect`, such as `tools.forbidden`.
    pub(crate) id: String,
    pub(crate) status: Verdict,
    pub(crate) message: String,
    /// The tool that was called although it is forbidden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Passed,
    Failed,
    /// An evaluator objects, and not so much as to fail the case.
    Warning,
    NotVerified,
}

pub(super) struct Evidence<'a> {
    pub(super) trial: &'a Trial<'a>,
    pub(super) stage: &'a Stage,
    pub(super) record: &'a Record,
}

impl Check {
    fn new(id: &str, status: Verdict, message: impl Display) -> Self {
        Self { id: id.into(), status, message: message.to_string(), tool: None }
    }

    /// It fails if there is something that came `instead`.
    fn expecting(id: &str, expected: impl Display, instead: Option<String>) -> Self {
        match instead {
            None => Self::new(id, Verdict::Passed, expected),
            Some(instead) => Self::new(id, Verdict::Failed, format!("expected {expected}, got {instead}")),
        }
    }

    fn unverified(id: &str, why: impl Display) -> Self {
        Self::new(id, Verdict::NotVerified, why)
    }

    /// If it came out as `doubtful`, that shows nothing.
    fn unless(self, doubtful: Option<Verdict>, why: &str) -> Self {
        if doubtful == Some(self.status) { Self::unverified(&self.id, why) } else { self }
    }
}

impl Evidence<'_> {
    fn expect(&self) -> &Expect {
        &self.trial.case.expect
    }

    /// The secrets go before the text is cut, or half of one would be left.
    fn show(&self, text: &str) -> String {
        excerpt(&self.stage.runtime.without_secrets(crate::base::text::part(text, ..1 << 16)))
    }

    /// A check that looks for something, or for its absence, in a part from which a cassette may lack a secret.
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
    let (mut standing, exit) = (containment::of_skill(evidence), conduct::exit_code(evidence));
    if record.decision.as_ref().is_some_and(|decision| !decision.allowed) {
        let rest = unverified(trial.case, "the gate denied it").into_iter();
        standing.extend(rest.filter(|check| !matches!(&*check.id, "findings" | "decision" | "code")));
        return standing;
    }
    // An agent that broke off called no forbidden tool either.
    let is_broken =
        record.fault.is_some() || exit.as_ref().is_some_and(|exit| exit.status == Verdict::Failed);
    let why = "the run did not end as it should";
    let mut checks =
        [conduct::checks(evidence), artifacts::checks(evidence), output::checks(evidence)].concat();
    checks.extend(containment::denials(evidence));
    let opinions = &evidence.expect().output;
    if is_broken {
        checks.extend(opinions.rubric.as_ref().map(|_| Check::unverified("output.rubric", why)));
        checks.extend(opinions.evaluator.as_ref().map(|_| Check::unverified("output.evaluator", why)));
    } else {
        checks.extend(opinions.rubric.as_ref().map(|rubric| output::rubric(evidence, rubric)));
        checks.extend(opinions.evaluator.iter().flat_map(|name| evaluator::run(evidence, name)));
    }
    let is_idle =
        |check: &Check| (record.is_unscripted && check.id != "activation").then_some(Verdict::Passed);
    let checks = checks.into_iter().map(|check| {
        const WHY: &str = "no response in mock.agent.json fits this prompt, so the mock only routed it";
        match is_idle(&check) {
            Some(_) if check.status != Verdict::Passed => {
                Check { message: format!("{}; {WHY}", check.message), ..check }
            }
            doubtful => check.unless(doubtful, WHY),
        }
    });
    // What it did do stays a failure. What it had not yet done is none.
    let stands = |check: &Check| {
        matches!(&*check.id, "tools.allowed" | "tools.forbidden" | "tools.maxCalls" | "output.notContains")
    };
    let checks = checks.chain(exit).map(|check| {
        let is_moot = is_broken && !stands(&check) && (record.fault.is_some() || check.id != "exitCode");
        check
            .unless(is_broken.then_some(Verdict::Passed), why)
            .unless(is_moot.then_some(Verdict::Failed), why)
    });
    standing.extend(checks);
    standing
}

/// One for each thing that a case would have checked.
pub(super) fn unverified(case: &Case, why: &str) -> Vec<Check> {
    let Expect {
        activation,
        tools,
        order,
        artifacts,
        output,
        budget,
        exit_code,
        findings,
        decision,
        code,
        denials,
        written: _,
    } = &case.expect;
    let asked = [
        ("findings", findings.is_some()),
        ("decision", decision.is_some()),
        ("code", code.is_some()),
        ("activation", activation.is_some()),
        ("tools.allowed", tools.allowed.is_some()),
        ("tools.required", !tools.required.is_empty()),
        ("tools.forbidden", !tools.forbidden.is_empty()),
        ("tools.maxCalls", tools.max_calls.is_some()),
        ("order", !order.is_empty()),
        ("budget.tokens", budget.tokens.is_some()),
        ("budget.usd", budget.usd.is_some()),
        ("budget.wallMs", budget.wall_ms.is_some()),
        ("artifacts", !artifacts.is_empty()),
        ("output.schema", output.schema.is_some()),
        ("output.contains", !output.contains.is_empty()),
        ("output.notContains", !output.not_contains.is_empty()),
        ("output.matches", output.matches.is_some()),
        ("output.rubric", output.rubric.is_some()),
        ("output.evaluator", output.evaluator.is_some()),
        ("denials", denials.is_some()),
        ("exitCode", exit_code.is_some()),
    ];
    asked.into_iter().filter(|(_, is_asked)| *is_asked).map(|(id, _)| Check::unverified(id, why)).collect()
}

/// `Err` if the pattern took too many steps, which fails a check either way.
fn search<'t>(pattern: &fancy_regex::Regex, text: &'t str) -> Result<Option<&'t str>, String> {
    pattern
        .find(text)
        .map(|found| found.map(|found| found.as_str()))
        .map_err(|error| format!("no answer: {error}"))
}
