//! The targets of make, just and Task. Their files are read and never evaluated, as that would run them.

use super::{Reader, purposes, sole_purpose};
use crate::document::Document;
use crate::files::Text;
use crate::meaning;
use crate::model::Authority::TaskRunner;
use crate::model::{Candidate, Capability, Evidence};
use crate::survey::Folder;
use crate::syntax::{Rule, SyntaxError, just, make};

struct Task {
    name: String,
    recipe: String,
    evidence: Evidence,
}

pub(super) fn read(reader: &mut Reader, folder: &Folder) {
    let files = reader.files;
    let parsed = |names: &[&str], parse: fn(&str) -> Result<Vec<Rule>, SyntaxError>| {
        let text = files.text(&folder.first(names)?)?;
        let rules = parse(&text.text).map_err(|fault| files.malformed(&text.file, fault.line, &fault.why));
        Some(rules.ok()?.iter().flat_map(|rule| named(rule, &text)).collect())
    };
    let taskfile = folder
        .first(&["Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml"])
        .and_then(|file| Document::read(files, &file));
    let runners = [
        ("make", parsed(&["GNUmakefile", "makefile", "Makefile"], make::parse)),
        ("just", parsed(&["justfile", "Justfile", ".justfile"], just::parse)),
        ("task", taskfile.as_ref().map(tasks)),
    ];
    for (runner, tasks) in runners {
        for Task { name, recipe, evidence } in tasks.unwrap_or_default() {
            let Some((capability, fit)) = purpose(&name, &recipe) else { continue };
            reader.tasks.insert([&folder.path, runner, &name].map(Into::into), Some((capability, fit)));
            let candidate = Candidate::new(
                &[runner, &name],
                &folder.path,
                TaskRunner,
                format!("{runner} target `{name}` in"),
                evidence,
            );
            reader.analysis.add(&folder.path, capability, Candidate { fit, ..candidate });
        }
    }
}

/// A target's name can mislead: `make install` often installs the program itself, `make build` builds an
/// image, and `make types` generates types.
fn purpose(name: &str, recipe: &str) -> Option<(Capability, u8)> {
    if name == "types" {
        return purposes(recipe).contains(&Capability::Typecheck).then_some((Capability::Typecheck, 1));
    }
    let Some((capability, fit)) = meaning::of_name(name) else { return sole_purpose(name, recipe) };
    let holds = match capability {
        Capability::Install => fit == 0 || purposes(recipe).contains(&capability),
        Capability::Build => {
            !["docker", "podman", "sphinx", "mkdocs"].iter().any(|tool| recipe.contains(tool))
                || purposes(recipe).contains(&capability)
        }
        _ => true,
    };
    holds.then_some((capability, fit))
}

fn named<'a>(rule: &'a Rule, text: &'a Text) -> impl Iterator<Item = Task> + 'a {
    let is_wanted = |name: &&String| {
        matches!(name.as_str(), "check" | "ci" | "types") || meaning::of_name(name).is_some()
    };
    let wanted = rule.names.iter().filter(is_wanted);
    wanted.take(16).map(|name| Task {
        name: name.clone(),
        recipe: rule.recipe.clone(),
        evidence: text.at(rule.line),
    })
}

fn tasks(taskfile: &Document) -> Vec<Task> {
    let all = taskfile.get("tasks").into_iter().flat_map(|tasks| tasks.entries());
    let callable = all.filter(|(_, task)| {
        task.get("internal").and_then(|flag| flag.text()) != Some("true") && task.get("requires").is_none()
    });
    let tasks = callable.map(|(name, task)| {
        let steps = task.get("cmds").or(task.get("cmd")).unwrap_or(task);
        let steps = steps
            .text()
            .into_iter()
            .chain(steps.items().filter_map(|step| step.get("cmd").unwrap_or(step).text()));
        Task { name: name.into(), recipe: steps.collect::<Vec<_>>().join("\n"), evidence: task.evidence() }
    });
    tasks.collect()
}
