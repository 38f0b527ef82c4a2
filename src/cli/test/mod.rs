//! `test` and its commands.

mod args;
mod terminal;

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_runtime::Error;
use skillbridge_skilltest::report::{self, Matrix, Run};
use skillbridge_skilltest::{self as skilltest, Agent, Cassettes, Settings, Suite};

pub(super) use self::args::Test;
use self::args::{Command, Reporter, Running};
use self::terminal::Detail;
use super::args::Global;
use super::exit::{FAILURE, Outcome, SUCCESS, USAGE, success_if};
use super::models;
use super::output::Output;

pub(super) fn run(args: &Test, global: &Global, out: &mut Output) -> Outcome {
    match &args.command {
        None => test(args, global, out),
        Some(Command::Init { skill }) => init(skill, out),
        Some(Command::List(roots)) => Ok(terminal::list(&Suite::find(&roots.paths)?, out)),
        Some(Command::Matrix { from, out: file, running }) => {
            let run = from.as_deref().map_or_else(|| perform(running, global, out), Run::read)?;
            let matrix = Matrix::of(&run);
            terminal::problems(&run, out);
            emit(&matrix.markdown(), &matrix, file.as_deref(), out)?;
            Ok(if run.problems.is_empty() { SUCCESS } else { USAGE })
        }
        Some(Command::Badge { from, out: file }) => {
            let badge = Run::read(from)?.badge();
            emit(&format!("{badge:#}\n"), &badge, file.as_deref(), out).map(|()| SUCCESS)
        }
        Some(Command::Compare { base, head, markdown }) => {
            let run = Run::read(head)?.against(&Run::read(base)?);
            let ok =
                run.problems.is_empty() && run.baseline.iter().all(|changes| changes.regressions.is_empty());
            if *markdown || out.is_json() {
                emit(&report::markdown(&run), &json!({ "ok": ok, "baseline": run.baseline }), None, out)?;
            } else {
                terminal::conclusion(&run, out);
            }
            Ok(success_if(ok))
        }
    }
}

fn test(args: &Test, global: &Global, out: &mut Output) -> Outcome {
    let mut reporters = args.reporter.clone();
    let to_file = args.out.as_ref().map(|file| {
        let last = reporters.iter().rposition(|reporter| *reporter != Reporter::Tty);
        (file, last.map_or(Reporter::Json, |last| reporters.remove(last)))
    });
    if out.is_json() && reporters.iter().any(|reporter| *reporter != Reporter::Json) {
        return Err(Error::usage(
            "--json and this --reporter ask for different output",
            "leave out one of them, or add --out FILE",
        ));
    }
    if reporters.is_empty() || out.is_json() {
        reporters = vec![if out.is_json() { Reporter::Json } else { Reporter::Tty }];
    }
    let baseline = args.baseline.as_deref().map(Run::read).transpose()?;
    let mut run = perform(&args.running, global, out)?;
    if let Some(baseline) = &baseline {
        run = run.against(baseline);
    }

    let text = |reporter| match reporter {
        Reporter::Markdown => report::markdown(&run),
        Reporter::Junit => report::junit(&run),
        Reporter::Json | Reporter::Tty => format!("{:#}\n", json!(run)),
    };
    for reporter in reporters {
        match reporter {
            Reporter::Tty => {
                let detail = if args.quiet {
                    Detail::Failures
                } else if args.verbose {
                    Detail::All
                } else {
                    Detail::Cases
                };
                terminal::print(&run, detail, out);
            }
            Reporter::Json => out.json(&run),
            other => out.content(text(other).as_bytes()),
        }
    }
    if let Some((file, reporter)) = to_file {
        write(file, &text(reporter))?;
    }
    Ok(match run.problems.len() {
        0 if run.ok => SUCCESS,
        0 => FAILURE,
        _ => USAGE,
    })
}

fn perform(args: &Running, global: &Global, out: &mut Output) -> Result<Run, Error> {
    let builder = models::conceal_keys(global.builder([]));
    let settings = Settings {
        builder: if args.enable_scripts { builder.enable_scripts(true) } else { builder },
        agents: Agent::distinct(args.agents.iter().copied()),
        cassettes: Cassettes::new(args.mode, args.cassettes.as_deref(), &out.base),
        filter: args.filter.clone(),
        concurrency: args.concurrency.into(),
        bails: args.bail,
        keeps_workspaces: args.keep_sandbox,
        model: args.gateway.model()?,
        judge: args.judge.then(|| args.judge_at.model_or_anthropic()).transpose()?.flatten(),
    };
    out.warn_all(&settings.builder.clone().build()?.notices());
    // The bar is drawn only on a terminal.
    let bar = ProgressBar::no_length();
    let run = skilltest::run(&Suite::find(&args.paths)?, &settings, &|done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    run
}

fn init(skill: &Path, out: &mut Output) -> Outcome {
    let written: Vec<PathBuf> = skilltest::init(skill)?.iter().map(|file| out.path(file)).collect();
    if out.is_json() {
        out.json(&json!({ "ok": true, "written": written.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>() }));
    } else {
        for file in written.iter() {
            out.line(format_args!("wrote {}", file.display()));
        }
        out.line(format_args!(
            "Now run `skillbridge test {}`",
            skillbridge_base::words::shell_word(&skill.to_string_lossy())
        ));
    }
    Ok(SUCCESS)
}

/// The text goes to the file or to stdout, unless `--json` wants stdout for the value.
fn emit(
    text: &str,
    value: &impl serde::Serialize,
    file: Option<&Path>,
    out: &mut Output,
) -> Result<(), Error> {
    if let Some(file) = file {
        write(file, text)?;
    }
    if out.is_json() {
        out.json(value);
    } else if file.is_none() {
        out.content(text.as_bytes());
    }
    Ok(())
}

fn write(file: &Path, text: &str) -> Result<(), Error> {
    let written =
        file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(file, text));
    written.map_err(|error| {
        Error::Store(
            Problem::new(
                "test.unwritable",
                format!("cannot be written: {error}"),
                "name another file with --out",
            )
            .at(file),
        )
    })
}
