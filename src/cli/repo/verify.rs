//! The commands of `repo` that may run something: `verify`, `check` and `benchmark`.

use std::io::IsTerminal;
use std::time::Duration;

use serde_json::{Value, json};
use skillbridge_base::problem::Problem;
use skillbridge_repo::{Answer, Capability, Consent, Environment, Verification, benchmark};
use skillbridge_runtime::{Error, RunResult, RuntimeBuilder};

use super::args::{Benchmark, Running, Verify};
use super::opened::Opened;
use super::print;
use crate::cli::args::Global;
use crate::cli::exit::{NOT_RUN, Outcome, success_if};
use crate::cli::output::{BAD, BOLD, GOOD, Output, Stream, error_members};
use crate::cli::run;

/// A test suite takes longer than a skill's script.
const TIMEOUT: Duration = Duration::from_secs(600);

impl Running {
    fn builder(&self, global: &Global) -> Result<RuntimeBuilder, Error> {
        if self.grants.workspace.is_some() {
            return Err(Error::usage(
                "the repository is the workspace", "grant another folder with --allow-write",
            ));
        }
        Ok(self.grants.apply(global.builder([]).timeout(TIMEOUT)))
    }

    fn consent(&self) -> Consent {
        Consent { install: self.allow_install, ci_context: self.allow_ci_context && self.yes }
    }
}

pub(super) fn verify(args: &Verify, opened: &Opened, global: &Global, out: &mut Output) -> Outcome {
    let (answer, mut consent) =
        (opened.analysis.resolve(opened.question(&args.asked)?), args.running.consent());
    if let Some((command, why)) = answer.command.as_ref().zip(consent.covers(&answer).err())
        && !args.running.yes
        && std::io::stdin().is_terminal()
        && out.confirm(&format!("{why}. Run `{}` in the sandbox?", command.line()))
    {
        consent = Consent { install: true, ci_context: true };
    }
    match opened.repository.verify(args.running.builder(global)?, &answer, &args.targets, consent) {
        Err(error @ (Error::Denied(_) | Error::Start(_))) => {
            out.error(&error, serde_json::Map::new());
            Ok(NOT_RUN)
        }
        result => {
            let (passed, row) = report(answer, &result?, true, out);
            if out.is_json() {
                opened.json(passed, &row, out);
            }
            Ok(success_if(passed))
        }
    }
}

/// Prints a run's result unless JSON is wanted. Returns whether the run passed, and its JSON.
fn report(mut answer: Answer, result: &RunResult, shows_output: bool, out: &mut Output) -> (bool, Value) {
    let passed = result.exit_code == Some(0);
    if !out.is_json() {
        if shows_output || !passed {
            run::print_result(result, out);
        }
        let (style, label) = if passed { (GOOD, "VERIFIED") } else { (BAD, "FAILED") };
        let command = answer.command.as_ref().map(|command| command.line()).unwrap_or_default();
        out.print(
            Stream::Out,
            style,
            label,
            format_args!("  {}  `{command}` {}", answer.label(), result.ending()),
        );
    }
    answer.verification = if passed { Verification::Verified } else { Verification::Failed };
    (passed, json!({ "answer": answer, "run": result }))
}

pub(super) fn check(
    verifying: Option<&Running>,
    opened: &Opened,
    global: &Global,
    out: &mut Output,
) -> Outcome {
    let drift = opened.repository.check(&opened.analysis)?;
    let is_current = drift.is_empty();
    if !out.is_json() {
        print::drift("STALE", &drift, out);
        out.line(if is_current {
            "The repository matches its lock."
        } else {
            "Review this, and accept it with `skillbridge repo refresh`."
        });
    }
    let (ok, runs) = match verifying {
        Some(running) if is_current => verify_all(running, opened, global, out)?,
        _ => (is_current, Vec::new()),
    };
    if out.is_json() {
        opened.json(ok, &json!({ "drift": drift, "verifications": runs }), out);
    } else if runs.is_empty() {
        out.line("No repository commands were executed.");
    }
    Ok(success_if(ok))
}

/// Runs each command once, installs first. Returns whether all passed, and the JSON of each run.
fn verify_all(
    running: &Running,
    opened: &Opened,
    global: &Global,
    out: &mut Output,
) -> Result<(bool, Vec<Value>), Error> {
    let (mut ok, mut runs) = (true, Vec::new());
    let (mut answers, builder) = (opened.answers(), running.builder(global)?);
    answers.retain(|answer| answer.command.is_some() && answer.capability != Capability::Focused);
    answers.sort_by_key(|answer| {
        (answer.capability != Capability::Install, answer.environment == Environment::Ci)
    });
    // The members of a workspace share their install, and CI often runs the local command.
    let mut ran = std::collections::BTreeMap::new();
    for answer in answers {
        let key = (answer.command.clone(), answer.working_directory.clone());
        if let Some(passed) = ran.get(&key) {
            opened.repository.record(&answer, *passed)?;
            continue;
        }
        let subject = answer.label();
        let (passed, row) = match opened.repository.verify(builder.clone(), &answer, &[], running.consent()) {
            Ok(result) => {
                ran.insert(key, result.exit_code == Some(0));
                report(answer, &result, false, out)
            }
            Err(error) => {
                let is_skipped = error.code() == "repo.not_acknowledged";
                if !out.is_json() {
                    out.print(
                        Stream::Out,
                        if is_skipped { BOLD } else { BAD },
                        if is_skipped { "SKIPPED" } else { "NOT RUN" },
                        format_args!("  {subject}  {error}; {}", error.remedy()),
                    );
                }
                (is_skipped, json!({ "answer": answer, "notRun": error_members(&error) }))
            }
        };
        ok &= passed;
        runs.push(row);
    }
    Ok((ok, runs))
}

pub(super) fn benchmark(args: &Benchmark, global: &Global, out: &mut Output) -> Outcome {
    let builder = args.running.builder(global)?;
    let report = benchmark::run(
        &args.manifest,
        &args.repos_dir,
        args.prepare,
        args.execute.then_some((&builder, args.running.consent())),
    )?;
    if let Some(file) = &args.output {
        skillbridge_base::files::replace_with_json(&out.base.join(file), &report).map_err(|error| {
            Error::Store(
                Problem::new(
                    "repo.unwritable",
                    format!("cannot be written: {error}"),
                    "name another file with --output",
                )
                .at(&**file),
            )
        })?;
    }
    if out.is_json() {
        out.json(&report);
    } else {
        print_benchmark(&report, out);
    }
    Ok(success_if(report.errors.is_empty()))
}

fn print_benchmark(report: &benchmark::Report, out: &mut Output) {
    for error in &report.errors {
        out.print(Stream::Err, BAD, "error", format_args!(": {error}"));
    }
    for row in report
        .results
        .iter()
        .filter(|row| matches!(row.verdict, "wrong" | "missed") || row.execution.is_some())
    {
        let command = row.command.as_ref().map(|command| command.line()).unwrap_or_default();
        out.line(
            format!(
                "{:9}  {}  {}  {command}  {}",
                row.verdict,
                row.repository,
                row.subject,
                row.execution.unwrap_or_default()
            )
            .trim_end(),
        );
    }
    let (percent, benchmark::Times { mean, p50, p95 }) =
        (|share: f64| format!("{:.1}%", 100.0 * share), report.milliseconds);
    out.line(format_args!("{} repositories, {} expectations", report.repositories, report.expectations));
    out.line(format_args!(
        "accuracy:   {} ({} of {} confident answers)",
        percent(report.accuracy),
        report.right,
        report.confident
    ));
    out.line(format_args!(
        "ambiguous:  {} ({}); missed: {}",
        percent(report.ambiguity_rate),
        report.ambiguous,
        report.missed
    ));
    out.line(format_args!("need an override: {}", percent(report.override_rate)));
    out.line(format_args!("analysis:   mean {mean:.1} ms, p50 {p50:.1} ms, p95 {p95:.1} ms"));
}
