//! `search`, `activate` and `exec`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, one_line};
use skillbridge_runtime::{Candidate, Error, Prepared, Runtime, RuntimeBuilder, SkillInfo};

use super::args::{Global, Grants, Ranking, ScriptArgs};
use super::exit::{Outcome, SUCCESS};
use super::output::{BOLD, Output, Stream, members};
use super::{run, trace};

#[derive(Args)]
pub(super) struct Search {
    /// A folder that is a skill or holds skills
    path: PathBuf,
    /// The user's message
    query: String,
    /// Look in this folder too
    #[arg(long, value_name = "DIR")]
    skill_dir: Vec<PathBuf>,
    #[command(flatten)]
    ranking: Ranking,
}

impl Search {
    fn builder(&self, global: &Global) -> Result<RuntimeBuilder, Error> {
        self.ranking.apply(global.builder([&self.path].into_iter().chain(&self.skill_dir)))
    }
}

#[derive(Args)]
pub(super) struct Activate {
    #[command(flatten)]
    search: Search,
    /// Take QUERY for the id or name of the skill, as when a user picks one
    #[arg(long)]
    by_id: bool,
    /// Print the request's trace: on stderr, or as `trace` in the JSON
    #[arg(long)]
    trace: bool,
}

#[derive(Args)]
pub(super) struct Exec {
    #[command(flatten)]
    activate: Activate,
    /// The script to run [default: the skill's `entrypoints.default`, or its only script]
    #[arg(long, value_name = "PATH")]
    script: Option<String>,
    #[command(flatten)]
    args: ScriptArgs,
    #[command(flatten)]
    grants: Grants,
}

/// Builds the runtime and prints its notices. Finding no skill is an error, since the path is probably wrong.
pub(super) fn serving(builder: RuntimeBuilder, out: &mut Output) -> Result<Runtime, Error> {
    let runtime = builder.build()?;
    out.warn_all(&runtime.notices());
    if runtime.has_skills() { Ok(runtime) } else { Err(Error::NotFound(no_skills())) }
}

pub(super) fn no_skills() -> Problem {
    Problem::new(
        "skill.none_found",
        "no skill was found",
        "name a folder that has a SKILL.md in it or beneath it",
    )
}

pub(super) fn search(args: &Search, global: &Global, out: &mut Output) -> Outcome {
    let mut request = serving(args.builder(global)?, out)?.request();
    let mut candidates = request.search(&args.query)?;
    hide_paths(&mut candidates, out);
    trace::warn_of_withheld(request.trace(), out);
    if out.is_json() {
        let result = |Candidate { skill, score, reasons, .. }: &Candidate| {
            let mut summary = skill.summary();
            summary.retain(|key, _| !matches!(key.as_str(), "frontmatter" | "rawFrontmatter"));
            json!({ "skill": summary, "score": score, "reason": reasons })
        };
        out.json(
            &json!({ "query": args.query, "results": candidates.iter().map(result).collect::<Vec<_>>() }),
        );
    } else {
        print_candidates(&candidates, out);
    }
    Ok(SUCCESS)
}

fn print_candidates(candidates: &[Candidate], out: &mut Output) {
    for Candidate { skill, score, reasons, .. } in candidates {
        out.print(
            Stream::Out,
            BOLD,
            &format!("{score:.2} {}", skill.id),
            format_args!("  ({})", reasons.join("; ")),
        );
        out.line(format_args!("     {}", excerpt(&one_line(&skill.manifest.description))));
    }
    if candidates.is_empty() {
        out.line("No skill fits.");
    }
}

impl Activate {
    fn prepare(
        &self,
        request: &mut skillbridge_runtime::Request,
        out: &mut Output,
    ) -> Result<Prepared, Error> {
        let query = &self.search.query;
        let mut prepared = if self.by_id { request.activate(query) } else { request.prepare(query) }?;
        hide_paths(&mut prepared.candidates, out);
        trace::warn_of_withheld(request.trace(), out);
        Ok(prepared)
    }
}

pub(super) fn activate(args: &Activate, global: &Global, out: &mut Output) -> Outcome {
    let mut request = serving(args.search.builder(global)?, out)?.request();
    let prepared = args.prepare(&mut request, out)?;
    let extra = trace::attach(args.trace, request.trace(), out);
    if out.is_json() {
        out.json(&members(&prepared).into_iter().chain(extra).collect::<serde_json::Map<_, _>>());
    } else {
        out.content(format!("{}\n\n{}\n", prepared.system_patch, prepared.tool_instructions).as_bytes());
    }
    Ok(SUCCESS)
}

pub(super) fn exec(args: &Exec, global: &Global, out: &mut Output) -> Outcome {
    let mut request = serving(args.grants.apply(args.activate.search.builder(global)?), out)?.request();
    let (prepared, query) = (args.activate.prepare(&mut request, out)?, &args.activate.search.query);
    let skill = prepared.selected().ok_or_else(|| {
        let remedy = "say more of the task, lower --min-score, or name the skill with `skillbridge run`";
        Error::NotFound(Problem::new("skill.no_match", format!("no skill fits `{}`", excerpt(query)), remedy))
    })?;
    let script = args.script.as_ref().map_or_else(|| default_script(skill), Ok)?;
    if !out.is_json() {
        out.print(Stream::Err, BOLD, &skill.id, format_args!(": {script}"));
    }
    let result = run::with_stdio(run::Input::UnlessTerminal, out, |streams| {
        request.stream_script(&skill.id, script, args.args.options(), Some(streams))
    });
    let mut extra = members(&json!({
        "query": query,
        "selectedSkill": { "id": skill.id, "name": skill.manifest.name },
        "scriptPath": script,
        "activationDecision": prepared.decision(),
    }));
    extra.extend(trace::attach(args.activate.trace, request.trace(), out));
    run::report(result, extra, |result| members(&json!({ "result": result })), out)
}

fn default_script(skill: &SkillInfo) -> Result<&String, Error> {
    let declared = skill.manifest.entrypoints.as_ref().and_then(|entrypoints| entrypoints.default.as_ref());
    declared.or(skill.scripts.first().filter(|_| skill.scripts.len() == 1)).ok_or_else(|| {
        let (has, remedy) = if skill.scripts.is_empty() {
            ("no script", "read its instructions with `skillbridge activate`".into())
        } else {
            (
                "several scripts, and no default",
                format!("pass --script with one of {}", excerpt(&skill.scripts.join(", "))),
            )
        };
        Error::NotFound(Problem::new("script.not_chosen", format!("`{}` has {has}", skill.id), remedy))
    })
}

fn hide_paths(candidates: &mut [Candidate], out: &Output) {
    for Candidate { skill, .. } in candidates {
        Arc::make_mut(skill).path = out.masked_path(&skill.path);
    }
}
