//! `lint` and `validate`.

use serde_json::json;

use super::args::{FailOn, Global, Lint};
use super::output::{BAD, BOLD, GOOD, Output, Stream, WARNING, members};
use super::{FAILURE, Outcome, SUCCESS, exit_code};
use crate::base::problem::{Location, Problem};
use crate::base::words::count;
use crate::lint::{Issue, Level, Report, SkillReport};
use crate::runtime::Error;

pub(super) fn run(args: &Lint, global: &Global, out: &mut Output) -> Outcome {
    let roots: Vec<_> =
        args.roots.paths.iter().map(|root| out.path(&out.base.join(root)).display().to_string()).collect();
    let report = match lint(args, global, roots.clone(), out) {
        Ok(report) => report,
        Err(error) => {
            out.error(&error, members(&json!({ "skillRoot": roots.first() })));
            return Ok(exit_code(&error, false));
        }
    };
    if out.is_json() {
        out.json(&report);
    } else {
        print(
            &report,
            if args.show_info || args.fail_on == FailOn::Info { Level::Info } else { Level::Warning },
            out,
        );
    }
    Ok(if report.ok { SUCCESS } else { FAILURE })
}

fn lint(args: &Lint, global: &Global, roots: Vec<String>, out: &mut Output) -> Result<Report, Error> {
    let runtime = global.builder(&args.roots.paths).build()?;
    let notices = runtime.notices();
    notices.iter().for_each(|notice| out.warn(notice));
    let mut skills = runtime.lint(args.profile);
    // A mistyped path must not let a pipeline pass.
    if skills.is_empty() {
        let message = format!("no skill was found in {}", roots.join(" or "));
        return Err(Error::NotFound(Problem::new(
            "skill.not_found",
            message,
            "name a folder with a SKILL.md in it or beneath it",
        )));
    }
    skills.iter_mut().for_each(|skill| skill.path = out.path(&skill.path));
    let fail_on = match args.fail_on {
        FailOn::Error => Some(Level::Error),
        FailOn::Warning => Some(Level::Warning),
        FailOn::Info => Some(Level::Info),
        FailOn::Never => None,
    };
    Ok(Report::new(roots, skills, notices, fail_on))
}

pub(super) fn print(report: &Report, from: Level, out: &mut Output) {
    for skill in &report.skills {
        for issue in skill.issues.iter().filter(|issue| issue.severity >= from) {
            print_issue(skill, issue, out);
        }
    }
    let mut counts = vec![count(report.errors, "error"), count(report.warnings, "warning")];
    if report.infos > 0 {
        counts.push(format!(
            "{} info{}",
            report.infos,
            if from > Level::Info { " (see --show-info)" } else { "" }
        ));
    }
    if report.waived > 0 {
        counts.push(format!("{} waived", report.waived));
    }
    let (style, verdict) = if report.ok { (GOOD, "passed") } else { (BAD, "failed") };
    out.print(
        Stream::Out,
        style,
        verdict,
        format_args!(": {}, {}", count(report.total, "skill"), counts.join(", ")),
    );
}

fn print_issue(skill: &SkillReport, issue: &Issue, out: &mut Output) {
    let (style, level) = match issue.severity {
        Level::Error => (BAD, "error"),
        Level::Warning => (WARNING, "warning"),
        Level::Info => (BOLD, "info"),
    };
    let file = issue.path.as_ref().map_or(skill.path.clone(), |path| out.path(&skill.path.join(path)));
    out.print(Stream::Out, style, &format!("{level}[{}]", issue.rule), format_args!(": {}", issue.message));
    out.line(format_args!("  --> {}", Location { file, line: issue.line, column: issue.column }));
    if let Some(finding) = &issue.finding {
        out.line(format_args!("   | {}", finding.matched));
    }
    out.print(Stream::Out, BOLD, "  remedy", format_args!(": {}", issue.remedy));
    out.line("");
}
