//! A repository's commands, for a terminal.

use serde_json::json;

use crate::base::text::part;
use crate::cli::output::{BAD, BOLD, GOOD, Output, Stream, WARNING};
use crate::repo::{Answer, Command, Component, Drift, Environment, Resolution};

pub(super) fn answer(answer: &Answer, explains: bool, out: &mut Output) {
    let style = if answer.resolution == Resolution::Resolved { GOOD } else { WARNING };
    out.print(
        Stream::Out,
        style,
        &answer.resolution.to_string().to_uppercase(),
        format_args!(" — {}", answer.verification),
    );
    out.line("");
    let facts = [
        ("Capability", Some(answer.capability.to_string())),
        ("Component", Some(answer.component.clone())),
        ("Environment", Some(answer.environment.to_string())),
        ("Working directory", answer.working_directory.clone()),
        ("Command", answer.command.as_ref().map(|command| json!(command.words()).to_string())),
        ("Authority", answer.authority.map(|authority| authority.to_string())),
        ("Reason", (explains || answer.command.is_none()).then(|| answer.reason.clone())),
    ];
    facts
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .for_each(|(name, value)| out.line(format_args!("{name}: {value}")));
    if explains && !answer.evidence.is_empty() {
        ["", "Evidence:"].iter().for_each(|line| out.line(line));
        answer.evidence.iter().for_each(|evidence| {
            out.line(format_args!("  {}:{}  {}", evidence.file, evidence.line, part(&evidence.hash, ..19)))
        });
    }
    ["", "Candidates:"].iter().filter(|_| !answer.candidates.is_empty()).for_each(|line| out.line(line));
    for candidate in &answer.candidates {
        let what = candidate.command.as_ref().map_or_else(
            || format!("shell {}", json!(candidate.shell)),
            |command| json!(command.words()).to_string(),
        );
        let status = json!(candidate.status).as_str().unwrap_or_default().to_owned();
        out.line(format_args!("  {:10} {what} @ {}", format!("[{status}]"), candidate.working_directory));
        if status != "selected" {
            out.line(format_args!("             {}", candidate.reason));
        }
    }
}

/// CI is shown only where it differs.
pub(super) fn overview(answers: &[Answer], out: &mut Output) {
    for answers in answers.chunk_by(|a, b| a.component == b.component) {
        answers.iter().take(1).for_each(|first| out.print(Stream::Out, BOLD, &first.component, ""));
        let is_as_local = |ci: &Answer| {
            answers.iter().any(|local| {
                (local.capability, local.environment, &local.command)
                    == (ci.capability, Environment::Local, &ci.command)
            })
        };
        for answer in
            answers.iter().filter(|answer| answer.environment == Environment::Local || !is_as_local(answer))
        {
            let Answer { capability, environment, verification, .. } = answer;
            let (what, authority) = (
                answer.command.as_ref().map_or("ambiguous".into(), Command::line),
                answer.authority.map(|authority| authority.to_string()),
            );
            out.line(format_args!(
                "  {capability:12}  {environment:5}  {what}  ({}, {verification})",
                authority.unwrap_or_default()
            ));
        }
        out.line("");
    }
    if answers.is_empty() {
        out.line("No command was found. `skillbridge repo override set` gives one by hand.");
    }
}

pub(super) fn components(components: &[Component], out: &mut Output) {
    let width = |text: fn(&Component) -> &String| {
        components.iter().map(|component| text(component).chars().count()).max().unwrap_or(0).min(60)
    };
    let (ids, paths) = (width(|component| &component.id), width(|component| &component.path));
    for Component { id, path, ecosystems } in components {
        out.line(format!("{id:ids$}  {path:paths$}  {}", ecosystems.join(", ")).trim_end());
    }
}

pub(super) fn drift(label: &str, drift: &[Drift], out: &mut Output) {
    let indent = " ".repeat(label.len() + 2);
    for Drift { subject, reason, old, new } in drift {
        out.print(Stream::Out, BAD, label, format_args!("  {subject}"));
        out.line(format_args!(
            "{indent}{reason}{}",
            old.iter().map(|old| format!(": {}", json!(old))).collect::<String>()
        ));
        new.iter()
            .for_each(|new| out.line(format_args!("{indent}{:>1$} {2}", "->", reason.len() + 1, json!(new))));
    }
    drift.iter().take(1).for_each(|_| out.line(""));
}
