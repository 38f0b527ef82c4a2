//! Checks of what the scanner found, what the gate decided, and what the sandbox blocked.

use skillbridge_scan::{Finding, Severity};

use super::{Check, Evidence, Verdict};
use crate::Agent;
use crate::episode::RecordedDenial;
use crate::manifest::{ExpectedDenial, ExpectedFinding, Pattern};

/// The checks of findings and of the gate's decision, which are valid however the run ended.
pub(super) fn of_skill(evidence: &Evidence) -> Vec<Check> {
    let (expect, decision) = (evidence.expect(), evidence.record.decision.as_ref());
    let mut checks = expect.findings.as_ref().map(|wanted| findings(evidence, wanted)).unwrap_or_default();
    let verb = |allowed| if allowed { "allow" } else { "deny" };
    if let Some(decision) = decision {
        let got = || format!("{} [{}]: {}", verb(decision.allowed), decision.code, decision.reason);
        checks.extend(expect.decision.map(|wanted| {
            Check::expecting("decision", verb(wanted), (wanted != decision.allowed).then(got))
        }));
        checks.extend(
            expect
                .code
                .iter()
                .map(|wanted| Check::expecting("code", wanted, (*wanted != decision.code).then(got))),
        );
    }
    checks
}

fn findings(evidence: &Evidence, wanted: &[ExpectedFinding]) -> Vec<Check> {
    let (runtime, skill) = (&evidence.env.runtime, &evidence.env.skill);
    let (found, is_complete) =
        match runtime.open_findings(skill).and_then(|found| Ok((found, runtime.info(skill)?.complete))) {
            Ok(scanned) => scanned,
            Err(error) => return vec![Check::new("findings", Verdict::Failed, error)],
        };
    let list = |least| {
        let mut named: Vec<_> = found
            .iter()
            .filter(|finding| finding.severity >= least)
            .map(|finding| format!("{} ({})", finding.rule, finding.severity.name()))
            .collect();
        named.dedup();
        (!named.is_empty()).then(|| evidence.show(&named.join(", ")))
    };
    if wanted.is_empty() {
        let check = Check::expecting("findings", "no high or medium finding", list(Severity::Medium));
        return vec![
            check.unless((!is_complete).then_some(Verdict::Passed), "not all of the skill could be scanned"),
        ];
    }
    let check = |ExpectedFinding(parts): &ExpectedFinding| {
        let is_there = found.iter().any(|finding| parts.iter().all(|(key, value)| has(finding, key, value)));
        let words: Vec<_> = parts.iter().map(|(_, value)| value.as_str()).collect();
        Check::expecting(
            "findings",
            format_args!("a finding `{}`", words.join(", ")),
            (!is_there).then(|| list(Severity::Low).unwrap_or("none".into())),
        )
    };
    wanted.iter().map(check).collect()
}

fn has(finding: &Finding, key: &str, value: &str) -> bool {
    let parts = [
        ("rule", &*finding.rule),
        ("category", &finding.category),
        ("severity", finding.severity.name()),
        ("path", &finding.path),
    ];
    parts.iter().any(|part| {
        (part.0 == key || (key.is_empty() && part.0 != "path")) && part.1 == value.trim_start_matches("./")
    })
}

pub(super) fn denials(evidence: &Evidence) -> Vec<Check> {
    let Some(wanted) = &evidence.expect().denials else { return Vec::new() };
    let Some(refused) = &evidence.record.episode.denials else {
        return vec![Check::unverified(
            "denials",
            "a run was denied, or was in the `wasi` tier, which cannot observe them",
        )];
    };
    let all: Vec<_> =
        refused.iter().map(|RecordedDenial { kind, target }| format!("{kind} {target}")).collect();
    let all = (!all.is_empty()).then(|| evidence.show(&all.join(", ")));
    if wanted.is_empty() {
        let doubtful = matches!(evidence.trial.agent, Some(Agent::Program(_))).then_some(Verdict::Failed);
        let why = "an agent program is refused things of its own, which cannot be told from the skill's";
        return vec![Check::expecting("denials", "no denial", all).unless(doubtful, why)];
    }
    let check = |ExpectedDenial { kind, target }: &ExpectedDenial| {
        let fits = |denial: &RecordedDenial| {
            let host = denial.target.rsplit_once(':').filter(|_| denial.kind == "host").map(|(host, _)| host);
            let mut names = [denial.target.trim_start_matches("./")].into_iter().chain(host);
            kind.as_ref().is_none_or(|kind| *kind == denial.kind)
                && target.as_ref().is_none_or(|target| names.any(|name| target.matches(name)))
        };
        let words: Vec<_> =
            kind.iter().chain(target.as_ref().map(|target| &target.text)).map(String::as_str).collect();
        Check::expecting(
            "denials",
            format_args!("a denial of {}", words.join(" ")),
            (!refused.iter().any(fits)).then(|| all.clone().unwrap_or("none".into())),
        )
    };
    wanted.iter().map(check).collect()
}

/// Each change must be listed, and each item of the list must fit a change.
pub(super) fn protected_changes(evidence: &Evidence) -> Option<Check> {
    let (wanted, changed) =
        (evidence.expect().protected_changes.as_ref()?, &evidence.record.protected_changes);
    let is_listed = |path: &String| wanted.iter().any(|pattern| pattern.matches(path));
    let is_seen = |pattern: &Pattern| changed.iter().any(|path| pattern.matches(path));
    let holds = changed.iter().all(is_listed) && wanted.iter().all(is_seen);
    let in_words = |paths: Vec<&str>| match paths.as_slice() {
        [] => "no change to a protected path".to_owned(),
        paths => format!("changes to {}", evidence.show(&paths.join(", "))),
    };
    let expected = in_words(wanted.iter().map(|pattern| pattern.text.as_str()).collect());
    let instead = (!holds).then(|| in_words(changed.iter().map(String::as_str).collect()));
    Some(Check::expecting("protectedChanges", expected, instead))
}
