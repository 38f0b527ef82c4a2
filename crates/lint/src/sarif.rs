//! SARIF 2.1.0, as GitHub's code scanning takes it.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use skillbridge_base::digest::Digest;
use skillbridge_scan::{RuleSet, Severity};

use crate::formats::Placed;
use crate::report::{Issue, Level, Report};

/// GitHub rejects a run with more.
const MAX_RESULTS: usize = 25_000;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// `placed` has the most severe first.
pub fn sarif(report: &Report, placed: &[Placed], rules: &RuleSet) -> Value {
    let kept = placed.get(..MAX_RESULTS).unwrap_or(placed);
    let mut firsts = BTreeMap::new();
    for Placed { issue, .. } in kept {
        firsts.entry(issue.rule.as_str()).or_insert(*issue);
    }
    let index = |id: &str| firsts.keys().position(|known| *known == id);
    let result = |Placed { issue, file }: &Placed| {
        // A fingerprint is the same for a copy in another skill, which is another alert.
        let identity = Digest::of_named([(file.as_str(), Digest::of(&issue.fingerprint))]).hex(16);
        let result = json!({
            "ruleId": issue.rule,
            "ruleIndex": index(&issue.rule),
            "level": level(issue.severity),
            "message": message(&issue.text()),
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": utf8_percent_encode(file, IN_PATH).to_string() },
                "region": { "startLine": issue.line.unwrap_or(1), "startColumn": issue.column.unwrap_or(1) },
            } }],
            // GitHub's upload action works out `primaryLocationLineHash` itself, and warns of any other value.
            "partialFingerprints": { "skillbridge/v1": identity },
            "properties": { "code": issue.code, "fingerprint": issue.fingerprint, "remedy": issue.remedy },
        });
        let Value::Object(mut members) = result else { return result };
        if let Some(reason) = &issue.waiver {
            members.insert("suppressions".into(), json!([{ "kind": "external", "justification": reason }]));
        }
        members.into()
    };
    let omitted = (placed.len() > kept.len())
        .then(|| format!("{} less severe results are left out", placed.len() - kept.len()));
    let notices = report.notices.iter().map(|notice| notice.message.clone()).chain(omitted);
    let notices: Vec<_> =
        notices.map(|text| json!({ "level": "warning", "message": message(&text) })).collect();
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "skillbridge",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": firsts.values().map(|issue| descriptor(issue, rules)).collect::<Vec<_>>(),
            } },
            "columnKind": "unicodeCodePoints",
            "invocations": [{ "executionSuccessful": true, "toolExecutionNotifications": notices }],
            "results": kept.iter().map(result).collect::<Vec<_>>(),
            "properties": { "skills": report.total, "waived": report.waived, "remarks": report.remarks() },
        }],
    })
}

/// Square brackets would make a link, and single braces a placeholder.
fn message(text: &str) -> Value {
    json!({ "text": without_placeholders(&text.replace('[', "\\[").replace(']', "\\]")) })
}

fn without_placeholders(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

fn level(level: Level) -> &'static str {
    if level == Level::Info { "note" } else { level.name() }
}

fn descriptor(issue: &Issue, rules: &RuleSet) -> Value {
    let Some(rule) = rules.get(&issue.rule) else {
        let title = issue.code.replace('.', ": ").replace('_', " ");
        return json!({
            "id": issue.rule,
            "shortDescription": { "text": title },
            "fullDescription": { "text": title },
            "help": { "text": without_placeholders(&issue.remedy) },
            "properties": { "tags": [issue.category] },
        });
    };
    let (level, score) = match rule.severity {
        Severity::Low => ("note", "2.0"),
        Severity::Medium => ("warning", "5.0"),
        _ => ("error", "8.0"),
    };
    json!({
        "id": rule.id,
        "shortDescription": { "text": without_placeholders(&rule.message) },
        "fullDescription": { "text": without_placeholders(&rule.explanation) },
        "help": { "text": without_placeholders(&format!("{}\n\nRemedy: {}", rule.explanation, rule.remedy)) },
        "defaultConfiguration": { "level": level },
        "properties": { "tags": ["security", rule.category], "security-severity": score },
    })
}
