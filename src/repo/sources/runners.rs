//! The targets of make, just and Task. Their files are read and never evaluated, as that would run them.

use super::{Reader, purposes, sole_purpose};
use crate::base::words::{among, holds_any};
use crate::repo::document::Document;
use crate::repo::files::Text;
use crate::repo::meaning;
use crate::repo::model::Authority::TaskRunner;
use crate::repo::model::{Candidate, Capability, Evidence};
use crate::repo::survey::Site;

struct Task {
    name: String,
    recipe: String,
    evidence: Evidence,
}

pub(super) fn read(reader: &mut Reader, site: &Site) {
    let files = reader.files;
    let text = |names| site.first(names).and_then(|file| files.text(&file));
    let taskfile = site
        .first("Taskfile.yml Taskfile.yaml taskfile.yml taskfile.yaml")
        .and_then(|file| Document::read(files, &file));
    let runners = [
        ("make", text("GNUmakefile makefile Makefile").map(|text| rules(&text, make_targets))),
        ("just", text("justfile Justfile .justfile").map(|text| rules(&text, just_recipe))),
        ("task", taskfile.as_ref().map(tasks)),
    ];
    for (runner, tasks) in runners {
        for Task { name, recipe, evidence } in tasks.unwrap_or_default() {
            let Some((capability, fit)) = purpose(&name, &recipe) else { continue };
            reader.tasks.insert([&site.path, runner, &name].map(Into::into), Some((capability, fit)));
            let candidate = Candidate::new(
                &[runner, &name],
                &site.path,
                TaskRunner,
                format!("{runner} target `{name}` in"),
                evidence,
            );
            reader.analysis.add(&site.path, capability, Candidate { fit, ..candidate });
        }
    }
}

/// `make install` often installs the program itself, and `make build` an image.
fn purpose(name: &str, recipe: &str) -> Option<(Capability, u8)> {
    let Some((capability, fit)) = meaning::of_name(name) else { return sole_purpose(name, recipe) };
    let holds = match capability {
        Capability::Install => fit == 0 || purposes(recipe).contains(&capability),
        Capability::Build => {
            !holds_any(recipe, "docker podman sphinx mkdocs") || purposes(recipe).contains(&capability)
        }
        _ => true,
    };
    holds.then_some((capability, fit))
}

/// A rule is a line that starts at the margin, and its recipe the indented lines beneath it.
fn rules(text: &Text, names: fn(&str) -> Vec<&str>) -> Vec<Task> {
    let (mut tasks, mut open, mut is_definition, mut is_continued) = (Vec::<Task>::new(), 0, false, false);
    for (number, line) in text.lines() {
        let first = line.split_whitespace().next().unwrap_or_default();
        is_definition = first == "define" || (is_definition && first != "endef");
        if line.starts_with([' ', '\t']) || std::mem::take(&mut is_continued) {
            let step = line.trim_start().trim_start_matches(['@', '-', '+']);
            tasks.iter_mut().skip(open).for_each(|task| task.recipe.extend([step, "\n"]));
        } else if !is_definition
            && !first.is_empty()
            && !first.starts_with('#')
            && !among(first, "ifeq ifneq ifdef ifndef else endif")
        {
            open = tasks.len();
            let wanted = names(line)
                .into_iter()
                .filter(|name| among(name, "check ci") || meaning::of_name(name).is_some())
                .take(16);
            tasks.extend(wanted.map(|name| Task {
                name: name.into(),
                recipe: String::new(),
                evidence: text.at(number),
            }));
        }
        is_continued = line.ends_with('\\');
    }
    tasks
}

fn make_targets(line: &str) -> Vec<&str> {
    let (targets, rest) = line.split_once(':').unwrap_or_default();
    let sets_variable =
        targets.contains('=') || rest.split(['#', ';']).next().is_some_and(|rest| rest.contains('='));
    if sets_variable { Vec::new() } else { targets.split_whitespace().collect() }
}

/// Not one that needs an argument.
fn just_recipe(line: &str) -> Vec<&str> {
    let (head, rest) = line.trim_start_matches('@').split_once(':').unwrap_or_default();
    let mut words = shlex::Shlex::new(head).skip(1);
    let is_callable = !rest.starts_with('=')
        && words.all(|parameter| parameter.starts_with('*') || parameter.contains('='));
    head.split_whitespace().take(is_callable.into()).collect()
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
