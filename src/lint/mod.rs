//! Lint: every fault of a skill as an issue with a place, a cause and a remedy.

mod checks;
mod declared;
mod formats;
mod judge;
mod report;
mod sarif;
mod second;

use std::path::Path;

use clap::ValueEnum;
pub(crate) use formats::{annotation, literal, markdown};
pub(crate) use judge::judge;
pub(crate) use report::{Issue, Level, Report, SkillReport};
pub(crate) use sarif::sarif;
pub(crate) use second::{Depth, Second};

use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::policy::{Audience, SENSITIVE_FILE_RULE, Standing};
use crate::scan::Inspection;
use crate::skill::{Entry, Folder, is_template};

/// How severely issues are rated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Profile {
    /// Errors are skills that cannot load, broken entry points, sensitive files and high findings
    #[default]
    Default,
    /// Warnings become errors; contradicted permissions, broken links and a missing licence become warnings
    Strict,
}

/// `root` is the one that the skill was found under.
pub(crate) fn check(
    entry: &Entry,
    root: &Path,
    examined: Result<(&Inspection, &Standing), &Problem>,
    profile: Profile,
    second: Second,
) -> SkillReport {
    let mut report = SkillReport::new(entry, root, examined.ok().map(|(inspection, _)| inspection));
    let folder = &entry.folder;
    let unloaded = entry.skill().err().into_iter().chain(examined.err());
    let mut issues: Vec<_> =
        unloaded.map(|problem| Issue::of(Level::Error, problem, folder).binding()).collect();
    let Ok((inspection, standing)) = examined else { return report.with(issues) };

    if let Ok(skill) = entry.skill() {
        issues.extend(checks::frontmatter(skill, &inspection.snapshot));
    }
    issues.extend(coverage(entry, inspection));
    issues.extend(sensitive_files(folder, inspection));
    issues.extend(inspection.findings.iter().map(Issue::of_finding));
    issues.extend(second.issues(folder, inspection));
    report.complete &= second.is_complete();
    report.observed = second.observed;
    let is_strict = profile == Profile::Strict;
    for issue in issues.iter_mut().filter(|issue| is_strict && issue.severity == Level::Warning) {
        issue.severity = Level::Error;
    }
    if let Ok(skill) = entry.skill() {
        issues.extend(declared::check(
            skill,
            inspection,
            if is_strict { Level::Warning } else { Level::Info },
        ));
    }

    let mut open = Vec::new();
    for mut issue in issues {
        if issue.finding.is_none()
            && issue.severity > Level::Info
            && issue.path.as_ref() == Some(&folder.file_name)
        {
            issue.shown = issue
                .line
                .and_then(|line| inspection.notes.frontmatter_line(line, issue.column.unwrap_or(1)));
        }
        match standing.waiver(&issue.rule, &issue.fingerprint, Audience::Report).filter(|_| issue.is_waivable)
        {
            Some(reason) => report.waived.push(Issue { waiver: Some(reason.into()), ..issue }),
            None => open.push(issue),
        }
    }
    report.with(open)
}

/// What was not scanned. Where a file's bytes are known, a waiver of that lapses when they change.
fn coverage(entry: &Entry, inspection: &Inspection) -> Vec<Issue> {
    let folder = &entry.folder;
    // A SKILL.md that cannot be read is already the reason why the skill did not load.
    let is_new = |problem: &&Problem| {
        entry.skill().is_ok() || problem.location.as_ref().is_none_or(|at| at.file != folder.skill_md())
    };
    let refused = inspection.snapshot.refused().filter(is_new);
    let mut issues: Vec<_> =
        refused.map(|problem| Issue::of(Level::Warning, problem, folder).binding()).collect();
    for (path, why) in &inspection.notes.gaps {
        let remedy = "ship it unpacked, in smaller and plainer files, or keep it outside the skill";
        let problem =
            Problem::new("scan.incomplete", format!("`{path}` {why}, so not all of it was scanned"), remedy);
        let digest =
            inspection.snapshot.files().find(|file| file.path.as_str() == path).map(|file| file.digest);
        let issue = Issue::of(Level::Warning, &problem.at(&*folder.path.join(path)), folder);
        issues.push(Issue {
            fingerprint: Digest::of_named(digest.map(|digest| (path.as_str(), digest))).hex(16),
            ..issue
        });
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

fn sensitive_files(folder: &Folder, inspection: &Inspection) -> Vec<Issue> {
    let message = "this file has a name under which secrets are kept, so it is never served";
    let problem = Problem::new(
        "references.sensitive_default_denied",
        message,
        "remove it, or rename it if it holds no secret",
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
