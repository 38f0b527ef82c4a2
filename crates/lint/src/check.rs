//! Runs every check on one skill, rates the issues by the profile, and applies waivers.

use std::path::Path;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_policy::{Audience, SENSITIVE_FILE_RULE, SkillPolicy};
use skillbridge_scan::{Fault, Gap, Inspection, UNSCANNED_RULE};
use skillbridge_skill::{Entry, Folder, MANIFEST, Skill, declared_tools, is_template, signature};

use crate::neighbours::Neighbours;
use crate::optional::OptionalChecks;
use crate::options::Profile;
use crate::report::{Issue, Level, SkillReport};
use crate::{declared, frontmatter, specification};

/// `root` is the skill root under which the skill was found.
pub(crate) fn check(
    entry: &Entry,
    root: &Path,
    examined: Result<(&Inspection, &SkillPolicy), &Problem>,
    profile: Profile,
    optional: OptionalChecks,
    neighbours: Neighbours,
) -> SkillReport {
    let mut report = SkillReport::new(entry, root, examined.ok().map(|(inspection, _)| inspection));
    let folder = &entry.folder;
    let load_errors = entry.skill().err().into_iter().chain(examined.err());
    let mut issues: Vec<_> =
        load_errors.map(|problem| Issue::of(Level::Error, problem, folder).unwaivable()).collect();
    let Ok((inspection, skill_policy)) = examined else { return report.with_issues(issues) };

    issues.extend(content_issues(entry, inspection, neighbours));
    issues.extend(signature_issues(folder, skill_policy));
    report.signature = skill_policy.signature().cloned();
    issues.extend(optional.issues(folder, inspection));
    report.complete &= optional.is_complete();
    report.observed = optional.observed;

    if profile == Profile::Strict {
        for issue in issues
            .iter_mut()
            .filter(|issue| issue.severity == Level::Warning || specification::CODES.contains(&&*issue.code))
        {
            issue.severity = Level::Error;
        }
    }
    if let Some(skill) = own_skill(entry) {
        let level = if profile == Profile::Strict { Level::Warning } else { Level::Info };
        issues.extend(declared::check(skill, inspection, neighbours.has_licence, level));
    }

    for issue in &mut issues {
        attach_frontmatter_line(issue, folder, inspection);
        if issue.is_waivable {
            issue.waiver =
                skill_policy.waiver(&issue.rule, &issue.fingerprint, Audience::Report).map(Into::into);
        }
    }
    let (waived, open) = issues.into_iter().partition(|issue| issue.waiver.is_some());
    report.waived = waived;
    report.with_issues(open)
}

/// `None` for a plugin, which has no frontmatter.
fn own_skill(entry: &Entry) -> Option<Skill<'_>> {
    entry.skill().ok().filter(|_| entry.folder.plugin.is_none())
}

fn content_issues(entry: &Entry, inspection: &Inspection, neighbours: Neighbours) -> Vec<Issue> {
    let folder = &entry.folder;
    let mut issues = Vec::new();
    if let Some(skill) = own_skill(entry) {
        issues.extend(frontmatter::check(skill, &inspection.snapshot, neighbours.has_namesake));
        issues.extend(
            specification::check(skill, &inspection.snapshot).into_iter().filter(|_| !folder.is_one_file),
        );
    }
    for Fault { path, position, message } in &inspection.notes.faults {
        let problem = Problem::new(
            "plugin.invalid_manifest",
            message,
            "mend the file; the rest of the plugin was scanned",
        );
        issues.push(
            Issue::of(Level::Error, &problem.at(position.in_file(&folder.path.join(path))), folder)
                .unwaivable(),
        );
    }
    if folder.plugin.is_none() {
        issues.extend(tools_manifest(folder, inspection));
    }
    issues.extend(coverage(entry, inspection));
    let undecodable = inspection.snapshot.encoding_warnings(folder);
    issues.extend(undecodable.map(|problem| Issue::of(Level::Warning, &problem, folder)));
    // A plugin is often a whole repository, and none of its files is served.
    let sensitive = sensitive_files(folder, inspection).into_iter();
    issues.extend(
        sensitive.map(
            |issue| if folder.plugin.is_some() { Issue { severity: Level::Info, ..issue } } else { issue },
        ),
    );
    issues.extend(inspection.findings.iter().map(Issue::of_finding));
    issues
}

fn signature_issues(folder: &Folder, skill_policy: &SkillPolicy) -> Vec<Issue> {
    let mut issues = Vec::from_iter(skill_policy.signature_finding().map(Issue::of_finding));
    if let Some(problem) = skill_policy.signature().and_then(|signature| signature.unaccepted.clone()) {
        // The other causes arise only for a signer that policy names.
        let is_strangers = ["signature.unknown_signer", "signature.keyless", "signature.unsupported"]
            .contains(&problem.code);
        let level = if is_strangers { Level::Info } else { Level::Warning };
        issues.push(Issue::of(level, &problem.at(&*folder.path.join(signature::FILE)), folder));
    }
    if let Some(revocation) = &skill_policy.revocation {
        issues.push(Issue::of(Level::Error, &revocation.problem(), folder).unwaivable());
    }
    issues
}

/// Lets a warning or an error about the frontmatter show its line. A finding has its line already.
fn attach_frontmatter_line(issue: &mut Issue, folder: &Folder, inspection: &Inspection) {
    if issue.finding.is_none()
        && issue.severity > Level::Info
        && issue.path.as_ref() == Some(&folder.file_name)
        && let Some(line) = issue.line
    {
        issue.frontmatter_line = inspection.notes.frontmatter_line(line, issue.column.unwrap_or(1));
    }
}

/// Reports the files that were not scanned. The waiver for such a file lapses when the file changes.
fn coverage(entry: &Entry, inspection: &Inspection) -> Vec<Issue> {
    let folder = &entry.folder;
    // A SKILL.md that cannot be read is already the reason why the skill did not load.
    let is_new = |problem: &&Problem| {
        entry.skill().is_ok() || problem.location.as_ref().is_none_or(|at| at.file != folder.skill_md())
    };
    let refused = inspection.snapshot.refused().filter(is_new);
    let mut issues: Vec<_> =
        refused.map(|problem| Issue::of(Level::Warning, problem, folder).unwaivable()).collect();
    // The scanner reports a blocking gap as a finding.
    for gap in inspection.notes.gaps.iter().filter(|gap| !gap.is_blocking) {
        let problem =
            Problem::new(UNSCANNED_RULE, gap.message(), Gap::REMEDY).at(&*folder.path.join(&gap.path));
        let fingerprint = gap.fingerprint(&inspection.snapshot);
        issues.push(Issue { fingerprint, ..Issue::of(Level::Warning, &problem, folder) });
    }
    for path in &inspection.notes.not_followed {
        let message = "the scanner searches this script for commands and phrases, and does not follow values in its language";
        issues.push(Issue::of(
            Level::Info,
            &Problem::new("scan.not_followed", message, "read it yourself").at(&*folder.path.join(path)),
            folder,
        ));
    }
    if let Some(first) = inspection.notes.not_analysed.first() {
        let message = match inspection.notes.not_analysed.len() - 1 {
            0 => format!("`{}` is {}, and was not analysed as text", first.path, first.kind),
            more => format!("`{}` ({}) and {more} more were not analysed as text", first.path, first.kind),
        };
        let problem = Problem::new(
            "scan.not_text",
            message,
            "look at any that an agent is told to read; `notAnalysed` in --json lists them",
        );
        issues.push(Issue::of(Level::Info, &problem.at(&*folder.path.join(&first.path)), folder));
    }
    issues
}

/// Reports an invalid manifest.json, for which `install` would reject the skill.
fn tools_manifest(folder: &Folder, inspection: &Inspection) -> Option<Issue> {
    let tools = declared_tools(&inspection.snapshot);
    let problem =
        tools.and_then(|tools| tools.iter().try_for_each(|tool| tool.validator().map(drop))).err()?;
    Some(Issue::of(Level::Warning, &problem.at(&*folder.path.join(MANIFEST)), folder))
}

fn sensitive_files(folder: &Folder, inspection: &Inspection) -> Vec<Issue> {
    let message = "this file has a name under which secrets are kept, so it is never served";
    let problem = Problem::new(
        "references.sensitive_default_denied", message, "remove it, or rename it if it holds no secret",
    );
    let files = inspection.snapshot.files().filter(|file| file.sensitive && !is_template(file.path.as_str()));
    let issues = files.map(|file| Issue {
        path: Some(file.path.to_string()),
        rule: SENSITIVE_FILE_RULE.into(),
        fingerprint: Digest::of_named([(file.path.as_str(), file.digest)]).hex(16),
        ..Issue::of(Level::Error, &problem, folder)
    });
    issues.collect()
}
