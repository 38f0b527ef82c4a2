//! `lint` and `validate`.

use serde_json::json;

use super::args::{FailOn, Format, Global, Lint};
use super::diagnostics::print;
use super::output::{BOLD, Output, Stream, members};
use super::{FAILURE, Outcome, SUCCESS, exit_code, models};
use crate::base::files;
use crate::base::problem::Problem;
use crate::base::words::count;
use crate::lint::{self, Depth, Level, Report};
use crate::policy::{self, NewWaiver};
use crate::runtime::{Error, Runtime};

pub(super) fn run(args: &Lint, global: &Global, out: &mut Output) -> Outcome {
    let roots: Vec<_> =
        args.roots.paths.iter().map(|root| out.path(&out.base.join(root)).display().to_string()).collect();
    let (runtime, report) = match lint_and_adopt(args, global, &roots, out) {
        Ok(linted) => linted,
        Err(error) => {
            out.error(&error, members(&json!({ "skillRoot": roots.first() })));
            return Ok(exit_code(&error, false));
        }
    };
    report.notices.iter().for_each(|notice| out.warn(notice));
    let from = if args.show_info || args.fail_on == FailOn::Info { Level::Info } else { Level::Warning };
    let cwd = out.base.clone();
    match args.format {
        Some(Format::Sarif) => out.json(&lint::sarif(&report, &report.placed(from, &cwd), &runtime.rules())),
        Some(Format::Github) => {
            report.placed(from, &cwd).iter().for_each(|placed| out.line(lint::annotation(placed)));
            out.line(format_args!("{}: {}", report.verdict(), report.counts(false)));
        }
        Some(Format::Markdown) => {
            lint::markdown(&report, &report.placed(from, &cwd)).iter().for_each(|line| out.line(line))
        }
        _ if out.is_json() => out.json(&report),
        _ => print(&report, from, out),
    }
    Ok(if report.ok { SUCCESS } else { FAILURE })
}

fn lint_and_adopt(
    args: &Lint,
    global: &Global,
    roots: &[String],
    out: &mut Output,
) -> Result<(Runtime, Report), Error> {
    if global.json && matches!(args.format, Some(Format::Text | Format::Github | Format::Markdown)) {
        return Err(Error::usage(
            "--json and this --format ask for different output",
            "leave out one of them",
        ));
    }
    let mut builder = models::conceal_keys(global.builder(&args.roots.paths));
    let Some(named) = &args.write_waivers else { return lint(args, builder.build()?, roots, out) };
    let file = named
        .clone()
        .or(global.policy.first().cloned())
        .map_or_else(|| policy::project_file(&out.base), |file| out.base.join(file));
    let file = files::absolute(&file).unwrap_or(file);
    // What the file waives already is not written again.
    let is_named = named.is_some() && !global.policy.iter().any(|policy| out.base.join(policy) == file);
    let was_there = file.exists();
    if is_named && was_there {
        builder = builder.policy(&file);
    }
    let linted = lint(args, builder.clone().build()?, roots, out)?;
    if adopt(args, &linted.1, &file, named.is_some() || !global.policy.is_empty(), out)? == 0 {
        return Ok(linted);
    }
    lint(args, if is_named && !was_there { builder.policy(&file) } else { builder }.build()?, roots, out)
}

fn lint(args: &Lint, runtime: Runtime, roots: &[String], out: &Output) -> Result<(Runtime, Report), Error> {
    if args.observe {
        runtime.check_can_observe()?;
    }
    let unnamed = || Error::usage("--judge needs a model", "pass --judge-url URL and --judge-model NAME");
    let judge = args.judge.then(|| args.judge_at.model()?.ok_or_else(unnamed)).transpose()?;
    let mut skills = runtime.lint(args.profile, Depth { observes: args.observe, judge: judge.as_ref() });
    // A mistyped path must not let a pipeline pass.
    if skills.is_empty() {
        let message = format!("no skill was found in {}", roots.join(" or "));
        let remedy = "name a folder with a SKILL.md in it or beneath it";
        return Err(Error::NotFound(Problem::new("skill.not_found", message, remedy)));
    }
    skills.iter_mut().for_each(|skill| skill.path = out.path(&skill.path));
    let fail_on = match args.fail_on {
        FailOn::Error => Some(Level::Error),
        FailOn::Warning => Some(Level::Warning),
        FailOn::Info => Some(Level::Info),
        FailOn::Never => None,
    };
    let report = Report::new(roots.to_vec(), skills, runtime.notices(), fail_on);
    Ok((runtime, report))
}

/// Waives every error and warning that can be, and gives their number.
fn adopt(
    args: &Lint,
    report: &Report,
    file: &std::path::Path,
    is_named: bool,
    out: &mut Output,
) -> Result<usize, Error> {
    let mut waivers = Vec::new();
    for skill in &report.skills {
        let folder = files::absolute(&out.base.join(&skill.path)).unwrap_or_default();
        if file.starts_with(&folder) && !is_named {
            let message = format!(
                "{} would lie inside the skill `{}`, where a waiver has no effect",
                out.path(file).display(),
                skill.declared_id
            );
            return Err(Error::usage(
                message,
                "name a file with --write-waivers=FILE, and give it to lint with --policy",
            ));
        }
        let issues = skill.issues.iter().filter(|issue| issue.severity > Level::Info && issue.is_waivable);
        waivers.extend(issues.map(|issue| NewWaiver {
            skill: &skill.declared_id,
            folder: folder.clone(),
            rule: &issue.rule,
            fingerprint: &issue.fingerprint,
        }));
    }
    if !waivers.is_empty() {
        policy::add_waivers(file, &waivers, &args.reason, args.expires).map_err(Error::Policy)?;
    }
    let next = match (waivers.len(), is_named) {
        (0, _) => "",
        (_, true) => "; review them, and give the file to lint with --policy",
        (_, false) => "; review them. The gate honours them after `skillbridge policy approve`",
    };
    out.print(
        Stream::Err,
        BOLD,
        "wrote",
        format_args!(" {} to {}{next}", count(waivers.len(), "waiver"), out.path(file).display()),
    );
    Ok(waivers.len())
}
