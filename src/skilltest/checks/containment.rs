//! What the scanner found, what the gate decided, and what the sandbox refused.

use super::{Check, Evidence, Verdict};
use crate::scan::{Finding, Severity};
use crate::skilltest::Agent;
use crate::skilltest::episode::Refused;
use crate::skilltest::manifest::{Refusal, Wanted};

/// The checks that hold however a run ended.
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

fn findings(evidence: &Evidence, wanted: &[Wanted]) -> Vec<Check> {
    let (runtime, skill) = (&evidence.stage.runtime, &evidence.stage.skill);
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
    let check = |Wanted(parts): &Wanted| {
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
    let all: Vec<_> = refused.iter().map(|Refused { kind, target }| format!("{kind} {target}")).collect();
    let all = (!all.is_empty()).then(|| evidence.show(&all.join(", ")));
    if wanted.is_empty() {
        let doubtful = matches!(evidence.trial.agent, Some(Agent::Program(_))).then_some(Verdict::Failed);
        let why = "an agent program is refused things of its own, which cannot be told from the skill's";
        return vec![Check::expecting("denials", "no denial", all).unless(doubtful, why)];
    }
    let check = |Refusal { kind, target }: &Refusal| {
        let fits = |denial: &Refused| {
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
