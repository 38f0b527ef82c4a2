//! Lint: every fault of a skill as an issue with a place, a cause and a remedy.

mod checks;
mod report;

use clap::ValueEnum;

pub(crate) use report::{Issue, Level, Report, SkillReport};

use crate::base::problem::Problem;
use crate::policy::{Audience, SENSITIVE_FILE_RULE, Standing};
use crate::scan::{Inspection, Severity};
use crate::skill::{Entry, is_template};

/// How severely issues are rated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Profile {
    /// Errors are skills that cannot load, broken entry points, sensitive files and high findings
    #[default]
    Default,
    /// Warnings become errors
    Strict,
}

pub(crate) fn check(
    entry: &Entry,
    examined: Result<(&Inspection, &Standing), &Problem>,
    profile: Profile,
) -> SkillReport {
    let mut report = SkillReport::new(entry, examined.ok().map(|(inspection, _)| inspection));
    let folder = &entry.folder;
    let mut issues: Vec<_> = entry
        .skill()
        .err()
        .into_iter()
        .chain(examined.err())
        .map(|problem| Issue::of(Level::Error, problem, folder))
        .collect();

    if let Ok((inspection, standing)) = examined {
        let snapshot = &inspection.snapshot;
        if let Ok(skill) = entry.skill() {
            issues.extend(checks::frontmatter(skill, snapshot));
        }
        // A SKILL.md that cannot be read is already the reason why the skill did not load.
        let is_new = |problem: &&Problem| {
            entry.skill().is_ok() || problem.location.as_ref().is_none_or(|at| at.file != folder.skill_md())
        };
        issues.extend(
            snapshot.refused().filter(is_new).map(|problem| Issue::of(Level::Warning, problem, folder)),
        );

        let sensitive =
            snapshot.files().filter(|file| file.sensitive && !is_template(file.path.as_str())).map(|file| {
                let message = "this file has a name under which secrets are kept, so it is never served";
                let problem = Problem::new(
                    "references.sensitive_default_denied",
                    message,
                    "remove it, or rename it if it holds no secret",
                );
                let fingerprint =
                    crate::base::digest::Digest::of_named([(file.path.as_str(), file.digest)]).hex(16);
                Issue {
                    path: Some(file.path.to_string()),
                    rule: SENSITIVE_FILE_RULE.into(),
                    fingerprint,
                    ..Issue::of(Level::Error, &problem, folder)
                }
            });
        let findings = inspection.findings.iter().map(|finding| {
            let level = match finding.severity {
                Severity::High => Level::Error,
                Severity::Medium => Level::Warning,
                Severity::Low => Level::Info,
            };
            Issue::of_finding(level, finding)
        });
        for issue in sensitive.chain(findings) {
            match standing.waiver(&issue.rule, &issue.fingerprint, Audience::Report) {
                Some(reason) => report.waived.push(Issue { waiver: Some(reason.into()), ..issue }),
                None => issues.push(issue),
            }
        }
    }
    for issue in
        issues.iter_mut().filter(|issue| profile == Profile::Strict && issue.severity == Level::Warning)
    {
        issue.severity = Level::Error;
    }
    report.with(issues)
}
