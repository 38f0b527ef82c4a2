//! `repo` and its commands.

mod args;
mod choices;
mod opened;
mod print;
mod verify;

use clap::ValueEnum;
use serde_json::json;
use skillbridge_repo::{Resolution, Schema};
use skillbridge_runtime::Error;

pub(super) use self::args::Repo;
use self::args::{Command, Schemas};
use self::opened::Opened;
use super::args::Global;
use super::exit::{Outcome, SUCCESS, success_if};
use super::output::Output;

pub(super) fn run(args: &Repo, global: &Global, out: &mut Output) -> Outcome {
    match &args.command {
        Command::Schema(Schemas::Show { name }) => out.json(&name.json()),
        Command::Schema(Schemas::List) if out.is_json() => {
            out.json(&json!({ "ok": true, "schemas": Schema::value_variants() }))
        }
        Command::Schema(Schemas::List) => Schema::value_variants()
            .iter()
            .for_each(|schema| out.line(json!(schema).as_str().unwrap_or_default())),
        Command::Validate { schema, file } => {
            schema.validate(file).map_err(Error::Store)?;
            if out.is_json() {
                out.json(&json!({ "ok": true }))
            } else {
                out.line(format_args!("{} is valid", file.display()))
            }
        }
        Command::Benchmark(benchmark) => return verify::benchmark(benchmark, global, out),
        command => return in_repository(command, &Opened::new(args, out)?, global, out),
    }
    Ok(SUCCESS)
}

fn in_repository(command: &Command, opened: &Opened, global: &Global, out: &mut Output) -> Outcome {
    let Opened { repository, analysis, .. } = opened;
    match command {
        Command::Override(command) => return choices::overrides(command, opened, global, out),
        Command::Profile(command) => return choices::profiles(command, opened, out),
        Command::Verify(args) => return verify::verify(args, opened, global, out),
        Command::Check { verify, running } => {
            return verify::check(verify.then_some(running), opened, global, out);
        }
        Command::Resolve(asked) | Command::Explain(asked) => {
            let (question, explains) = (opened.question(asked)?, matches!(command, Command::Explain(_)));
            let answer = repository.with_verification(if explains {
                analysis.explain(question)
            } else {
                analysis.resolve(question)
            });
            let ok = explains || answer.resolution == Resolution::Resolved;
            if out.is_json() {
                opened.json(ok, &answer, out)
            } else {
                print::answer(&answer, explains, out)
            }
            return Ok(success_if(ok));
        }
        Command::Components if out.is_json() => {
            opened.json(true, &json!({ "components": analysis.components }), out)
        }
        Command::Components => print::components(&analysis.components, out),
        Command::Refresh => {
            let drift = repository.refresh(analysis)?;
            if out.is_json() {
                opened.json(true, &json!({ "changes": drift }), out);
            } else {
                print::drift("CHANGED", &drift, out);
                out.line(if drift.is_empty() {
                    "The lock was up to date."
                } else {
                    "The lock is up to date. Commit .skillbridge/repo."
                });
            }
        }
        Command::Export { target, write } => match repository.export(analysis, *target, *write)? {
            text if out.is_json() => {
                opened.json(true, &json!({ "file": target.file(), "written": write, "text": text }), out)
            }
            _ if *write => out.line(format_args!("wrote the block of {}", target.file())),
            text => out.content(text.as_bytes()),
        },
        _ => {
            let is_init = matches!(command, Command::Init);
            if is_init {
                repository.init(analysis)?;
            }
            if out.is_json() {
                opened.json(
                    true,
                    &json!({ "components": analysis.components, "capabilities": opened.answers() }),
                    out,
                );
            } else {
                print::overview(&opened.answers(), out);
                if is_init {
                    out.line("Wrote .skillbridge/repo/capabilities.lock.json. Commit it, and run `skillbridge repo check` in CI.");
                }
            }
        }
    }
    Ok(SUCCESS)
}
