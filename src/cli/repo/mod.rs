//! `repo` and its commands.

mod args;
mod choices;
mod print;
mod running;

use clap::ValueEnum;
use serde_json::json;

pub(super) use self::args::Repo;
use self::args::{Asked, Command, Schemas};
use super::args::Global;
use super::output::{Output, members};
use super::{FAILURE, Outcome, SUCCESS};
use crate::base::files::slashed;
use crate::repo::{Analysis, Answer, Question, Repository, Resolution, Schema};
use crate::runtime::Error;

/// A repository, as it is now.
struct Opened {
    repository: Repository,
    analysis: Analysis,
    /// The working directory, from the top.
    here: String,
}

impl Opened {
    fn new(args: &Repo, out: &mut Output) -> Result<Self, Error> {
        let repository =
            args.root.as_deref().map_or_else(|| Repository::around(&out.base), Repository::at)?;
        let analysis = repository.analyse()?;
        analysis.warnings.iter().for_each(|warning| out.warn(warning));
        let here = out
            .base
            .strip_prefix(&repository.root)
            .ok()
            .filter(|_| args.root.is_none())
            .map(slashed)
            .unwrap_or_default();
        Ok(Self { repository, analysis, here })
    }

    fn question(
        &self,
        &Asked { capability, ref component, environment }: &Asked,
    ) -> Result<Question<'_>, Error> {
        let component = component
            .as_ref()
            .map_or_else(|| self.analysis.enclosing(&self.here), |name| self.analysis.component(name))?;
        Ok(Question { capability, component, environment })
    }

    /// All that are not unsupported.
    fn answers(&self) -> Vec<Answer> {
        let answers = self.analysis.questions().map(|question| self.analysis.resolve(question));
        answers
            .filter(|answer| answer.resolution != Resolution::Unsupported)
            .map(|answer| self.repository.with_verification(answer))
            .collect()
    }

    /// With `ok` and the warnings.
    fn json(&self, ok: bool, result: &impl serde::Serialize, out: &mut Output) {
        let mut all = members(&json!({ "ok": ok }));
        all.extend(members(result).into_iter().chain([("warnings".into(), json!(self.analysis.warnings))]));
        out.json(&all);
    }
}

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
        Command::Benchmark(benchmark) => return running::benchmark(benchmark, global, out),
        command => return in_repository(command, &Opened::new(args, out)?, global, out),
    }
    Ok(SUCCESS)
}

fn in_repository(command: &Command, opened: &Opened, global: &Global, out: &mut Output) -> Outcome {
    let Opened { repository, analysis, .. } = opened;
    match command {
        Command::Override(command) => return choices::overrides(command, opened, global, out),
        Command::Profile(command) => return choices::profiles(command, opened, out),
        Command::Verify(args) => return running::verify(args, opened, global, out),
        Command::Check { verify, running } => {
            return running::check(verify.then_some(running), opened, global, out);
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
            return Ok(if ok { SUCCESS } else { FAILURE });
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
            is_init.then(|| repository.init(analysis)).transpose()?;
            if out.is_json() {
                opened.json(
                    true,
                    &json!({ "components": analysis.components, "capabilities": opened.answers() }),
                    out,
                );
            } else {
                print::overview(&opened.answers(), out);
                is_init.then(|| out.line("Wrote .skillbridge/repo/capabilities.lock.json. Commit it, and run `skillbridge repo check` in CI."));
            }
        }
    }
    Ok(SUCCESS)
}
