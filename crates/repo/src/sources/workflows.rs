//! The `run` steps of GitHub Actions.

use super::Reader;
use crate::document::{Document, Entry};
use crate::files::outside_repository;
use crate::model::Authority::ActiveCiWorkflow;
use crate::model::{Candidate, Environment};
use crate::shell;

const FOLDER: &str = ".github/workflows";

pub(super) fn read(reader: &mut Reader) {
    let files = reader.files;
    let Some(folder) = files.real(FOLDER) else {
        return files.warn(outside_repository(FOLDER, None, "this link"));
    };
    let entries = files.folder.read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name.ends_with(".yml") || name.ends_with(".yaml"));
    names.sort();
    for workflow in
        names.iter().filter_map(|name| Document::read(files, &format!("{FOLDER}/{name}"))).filter(is_active)
    {
        let lines: Vec<_> = workflow.source.text.lines().collect();
        for (_, job) in
            workflow.get("jobs").into_iter().flat_map(Entry::entries).filter(|(_, job)| is_relevant(*job))
        {
            for step in job.get("steps").into_iter().flat_map(Entry::items).filter(|step| !is_off(*step)) {
                read_step(reader, (&workflow, &lines), job, step);
            }
        }
    }
}

/// Whether a workflow runs for a change to the code, and not only for a release or on request.
fn is_active(workflow: &Document) -> bool {
    let is_release = || workflow.get("on.push.tags").is_some() && workflow.get("on.push.branches").is_none();
    let events = workflow.get("on").map(Entry::names).unwrap_or_default();
    events.iter().any(|event| {
        matches!(*event, "pull_request" | "pull_request_target" | "merge_group")
            || (*event == "push" && !is_release())
    })
}

fn is_off(part: Entry) -> bool {
    part.get("if")
        .and_then(Entry::text)
        .is_some_and(|condition| condition.trim_matches(['$', '{', '}', ' ']) == "false")
}

/// Skips jobs on Windows, which have another shell, and jobs that check out elsewhere, which have other
/// paths.
fn is_relevant(job: Entry) -> bool {
    let moves = |step: Entry| {
        let is_checkout = step
            .get("uses")
            .and_then(Entry::text)
            .is_some_and(|action| action.starts_with("actions/checkout"));
        is_checkout && (step.get("with.path").is_some() || step.get("with.repository").is_some())
    };
    let is_windows =
        job.get("runs-on").and_then(Entry::text).is_some_and(|machine| machine.starts_with("windows"));
    !is_off(job) && !is_windows && !job.get("steps").into_iter().flat_map(Entry::items).any(moves)
}

fn read_step(
    reader: &mut Reader,
    (workflow, lines): (&Document, &[&str]),
    job: Entry,
    step: Entry,
) -> Option<()> {
    let run = step.get("run")?;
    let setting = |key: &str| {
        step.get(key)
            .or_else(|| [job, workflow.top()].iter().find_map(|part| part.get("defaults.run")?.get(key)))
    };
    let shell = setting("shell").and_then(Entry::text).and_then(|shell| shell.split(' ').next());
    let script = run.text().filter(|_| shell.is_none_or(|shell| matches!(shell, "bash" | "sh")))?;
    let cwd = match setting("working-directory") {
        Some(folder) => {
            reader.within(".", folder.text().filter(|text| !text.contains("${{"))?, &folder.evidence())?
        }
        None => ".".into(),
    };
    // A block's text begins on the line after its key.
    let key_line = lines.get(usize::try_from(run.line).ok()?.checked_sub(1)?)?;
    let first = run.line
        + u32::from(
            key_line.split_once("run:").is_some_and(|(_, rest)| rest.trim_start().starts_with(['|', '>'])),
        );
    for found in shell::commands(script) {
        let template = Candidate::new(
            &[],
            &cwd,
            ActiveCiWorkflow,
            "active CI workflow",
            workflow.source.at(first + found.row),
        );
        reader.add_call(&found, Candidate { environment: Some(Environment::Ci), ..template });
    }
    Some(())
}
