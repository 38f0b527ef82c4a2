//! A manifest's own JavaScript, run by Node in the sandbox on copies and with no grant.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use skillbridge_base::files::{self, slashed};
use skillbridge_base::problem::Problem;
use skillbridge_base::temp_folder::TempFolder;
use skillbridge_base::words::one_line;
use skillbridge_policy::TestUse;
use skillbridge_runtime::{Error, RunOptions, WorkDirs};
use skillbridge_skill::{SKIPPED, is_sensitive, is_skill_folder};

use super::{Check, Evidence, Verdict};
use crate::manifest::{Action, MAX_FILE_BYTES, Manifest};
use crate::tree::Tree;

const ID: &str = "output.evaluator";
const HARNESS: &str = include_str!("evaluator.mjs");
const MAX_RESULTS: usize = 100;

pub(super) fn run(evidence: &Evidence, name: &str) -> Vec<Check> {
    let results = match evaluate(evidence, name) {
        Err(error) => return vec![Check::unverified(ID, format_args!("{error}; {}", error.remedy()))],
        Ok(Err(why)) => return vec![Check::new(ID, Verdict::Failed, format_args!("`{name}` {why}"))],
        Ok(Ok(results)) if results.is_empty() => {
            return vec![Check::unverified(ID, format_args!("`{name}` gave no result"))];
        }
        Ok(Ok(results)) => results,
    };
    let check = |result: &Value| {
        let text = |key: &str| result.get(key).and_then(Value::as_str);
        let (status, usual) = match result.get("ok").and_then(Value::as_bool) {
            None => (Verdict::Failed, "its result has no `ok` that is true or false"),
            Some(true) => (Verdict::Passed, "passed"),
            Some(false)
                if text("severity")
                    .is_some_and(|severity| matches!(severity, "warning" | "warn" | "info")) =>
            {
                (Verdict::Warning, "objects")
            }
            Some(false) => (Verdict::Failed, "failed"),
        };
        let message =
            text("message").filter(|_| result.get("ok").is_some_and(Value::is_boolean)).unwrap_or(usual);
        let check = Check::new(
            ID,
            status,
            format_args!("{}: {}", evidence.show(text("id").unwrap_or(name)), evidence.show(message)),
        );
        check.unless(
            (!evidence.record.masked.is_empty()).then_some(Verdict::Passed),
            "a secret was taken out of the run when it was recorded",
        )
    };
    let mut checks: Vec<_> = results.iter().map(check).collect();
    checks.sort_by_key(|check| check.status == Verdict::Passed);
    checks.truncate(MAX_RESULTS);
    checks
}

/// An outer error means that the evaluator could not be started, and an inner one that it gave no result.
#[expect(clippy::disallowed_methods, reason = "no skill's file: a disposable folder")]
fn evaluate(evidence: &Evidence, name: &str) -> Result<Result<Vec<Value>, String>, Error> {
    let Evidence { trial, env, .. } = evidence;
    let suite = suite(evidence)?;
    let folder = TempFolder::new(&["suite", "workspace"]).map_err(Error::Start)?;
    lay_out(evidence, &suite, name, folder.path()).map_err(Error::Start)?;
    let work_dirs = WorkDirs::new(folder.own(""), None);
    let options = RunOptions::new().args(["harness.mjs"]).timeout(trial.case.timeout);
    let result = env.runtime.request().run_in(work_dirs, &[], "node", options)?;

    let written = files::open_folder(folder.path()).map_err(Into::into);
    let written = written.and_then(|folder| files::read_in(&folder, "results.json".as_ref(), MAX_FILE_BYTES));
    Ok(written
        .ok()
        .and_then(|bytes| serde_json::from_slice(&skillbridge_base::json::repaired(&bytes)).ok())
        .ok_or_else(|| {
            format!(
                "{} and gave no result: {}",
                result.ending(),
                evidence.show(&one_line(&String::from_utf8_lossy(&result.stderr)))
            )
        }))
}

/// Reads the evaluators' modules, and the files beside them that they may import.
#[expect(clippy::disallowed_methods, reason = "permit: it is used only once `admit` has had one")]
fn suite(Evidence { trial, env, .. }: &Evidence) -> Result<Tree, Error> {
    let Manifest { folder, evaluators, skill, .. } = trial.manifest;
    let is_wanted = |name: &str| {
        let (path, last) = (folder.join(name), name.rsplit('/').next().unwrap_or(name));
        let is_near = |module: &PathBuf| module.parent().is_some_and(|own| path.starts_with(own));
        let is_other_skill = || !skill.canonical.starts_with(&path) && is_skill_folder(&path);
        evaluators.iter().any(|module| module.starts_with(&path))
            || (evaluators.iter().any(is_near)
                && !(is_sensitive(name)
                    || last.starts_with('.')
                    || SKIPPED.contains(&last)
                    || is_other_skill()))
    };
    let mut suite = Tree::read(folder, &|name| !is_wanted(name)).map_err(|why| {
        let message = format!("the evaluators' folder cannot be copied: {why}");
        Error::Start(Problem::new("test.invalid", message, "give them a folder of their own"))
    })?;
    let purpose_of = |path: &Path| {
        if evaluators.iter().any(|module| module == path) { TestUse::Evaluator } else { TestUse::Import }
    };
    trial.admit(env, (folder, &mut suite), &purpose_of).map(|()| suite)
}

fn lay_out(
    Evidence { trial, record, .. }: &Evidence,
    suite: &Tree,
    name: &str,
    folder: &Path,
) -> Result<(), Problem> {
    let (manifest, case) = (trial.manifest, trial.case);
    let modules: Vec<_> =
        manifest.evaluators.iter().filter_map(|module| module.strip_prefix(&manifest.folder).ok()).collect();
    let (key, asked) = match &case.action {
        Action::Prompt(prompt) => ("prompt", prompt),
        Action::Read(path) => ("read", path),
        Action::Run { script, .. } => ("run", script),
    };
    let agent = trial.agent.map(|agent| agent.name());
    let input = json!({
        "name": name,
        "modules": modules.iter().map(|module| slashed(module)).collect::<Vec<_>>(),
        "case": { "name": case.name, key: asked, "skill": manifest.skill.name, "agent": agent, "expect": case.expect.written },
        "trace": record.episode,
        "artifacts": record.files.files().map(|(path, _)| path).collect::<Vec<_>>(),
    });
    let own = [
        ("harness.mjs", HARNESS),
        ("input.json", &input.to_string()),
        ("package.json", r#"{ "type": "module" }"#),
    ];
    let laid =
        suite.write(&folder.join("suite")).and_then(|()| record.files.write(&folder.join("workspace")));
    laid.and_then(|()| own.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text)))
        .map_err(|error| TempFolder::unwritable(&error))
}
