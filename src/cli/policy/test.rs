//! `policy test`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use skillbridge_authoring::cases::{Case, Suite};
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{count, fold};
use skillbridge_policy::{Decision, FOLDER, Origin, found_above};
use skillbridge_runtime::{Error, ExplainRequest, Runtime, RuntimeBuilder};

use crate::cli::args::Global;
use crate::cli::exit::{FAILURE, Outcome, SUCCESS};
use crate::cli::output::{BAD, GOOD, Output, Stream};

#[derive(Serialize)]
struct Verdict {
    name: String,
    origin: Origin,
    passed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Decision>,
}

pub(super) fn run(paths: &[PathBuf], global: &Global, out: &mut Output) -> Outcome {
    let nearest = found_above(&out.base).into_iter().next().unwrap_or(out.base.join(FOLDER));
    let paths =
        if paths.is_empty() { vec![nearest] } else { paths.iter().map(|path| out.base.join(path)).collect() };
    let mut verdicts = Vec::new();
    for file in paths.iter().map(|path| files_at(path)).collect::<Result<Vec<_>, _>>()?.concat() {
        let Suite { root, organisation, policies, cases } = Suite::read(&file).map_err(Error::Policy)?;
        let builder = global.builder([&root]).without_found_policy();
        let builder = organisation.iter().fold(builder, RuntimeBuilder::organisation);
        let builder = policies.iter().fold(builder, RuntimeBuilder::policy);
        let plain = builder.clone().build()?;
        for case in cases {
            let flagged = case.flags.clone().map(|flags| builder.clone().flags(flags).build());
            verdicts.push(judge(case, flagged.unwrap_or(Ok(plain.clone()))));
        }
    }

    let failed = verdicts.iter().filter(|verdict| !verdict.passed).count();
    if out.is_json() {
        out.json(&json!({ "ok": failed == 0, "passed": verdicts.len() - failed, "failed": failed, "cases": verdicts }));
    } else {
        for Verdict { name, origin, failure, .. } in &verdicts {
            match failure {
                None => out.print(Stream::Out, GOOD, "ok     ", name),
                Some(failure) => {
                    out.print(Stream::Out, BAD, "failed ", name);
                    out.line(format_args!("       {}: {failure}", out.origin(origin)));
                }
            }
        }
        out.line(format_args!("{}, {failed} failed", count(verdicts.len(), "case")));
    }
    Ok(if failed == 0 { SUCCESS } else { FAILURE })
}

/// An error is no denial: a case with a misspelt skill must not pass for one.
fn judge(case: Case, runtime: Result<Runtime, Error>) -> Verdict {
    let explain_request = ExplainRequest {
        args: &case.args,
        caller: Some(case.caller.clone()),
        tier: Some(case.tier),
        source: case.source.as_deref(),
        addresses: Some(&case.addresses),
        ..ExplainRequest::new(&case.skill, case.action, &case.target)
    };
    let (failure, decision) = match runtime.and_then(|runtime| runtime.explain_fully(&explain_request)) {
        Ok(explanation) => (case.mismatch(&explanation.decision), Some(explanation.decision)),
        Err(error) => (Some(format!("{error}; {}", error.remedy())), None),
    };
    Verdict { name: case.name, origin: case.origin, passed: failure.is_none(), failure, decision }
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    let is_suite = |file: &PathBuf| {
        let name = fold(&file.file_name().unwrap_or_default().to_string_lossy());
        name.ends_with(".test.yaml") || name.ends_with(".test.yml")
    };
    let listed = std::fs::read_dir(path).into_iter().flatten().flatten();
    let mut files: Vec<_> = listed.map(|entry| entry.path()).filter(is_suite).collect();
    files.sort();
    if files.is_empty() {
        let remedy = "write cases in .skillbridge/policy.test.yaml, as docs/reference/policy-tests.md shows, or name their file";
        return Err(Error::NotFound(
            Problem::new("policy.no_tests", "there is no *.test.yaml file in this very folder", remedy)
                .at(path),
        ));
    }
    Ok(files)
}
