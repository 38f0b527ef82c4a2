//! A repository's commands, for a terminal.

use serde_json::json;
use skillbridge_base::text::part;
use skillbridge_repo::{Answer, Command, Component, Drift, Environment, Resolution};

use crate::cli::output::{BAD, BOLD, GOOD, Output, Stream, WARNING};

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
    for (name, value) in facts {
        if let Some(value) = value {
            out.line(format_args!("{name}: {value}"));
        }
    }
    if explains && !answer.evidence.is_empty() {
        out.lines(["", "Evidence:"]);
        for evidence in &answer.evidence {
            out.line(format_args!("  {}:{}  {}", evidence.file, evidence.line, part(&evidence.hash, ..19)));
        }
    }
    if !answer.candidates.is_empty() {
        out.lines(["", "Candidates:"]);
    }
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

/// Lists each component's commands. A command of CI is shown only if it differs from the local one.
pub(super) fn overview(answers: &[Answer], out: &mut Output) {
    for answers in answers.chunk_by(|a, b| a.component == b.component) {
        if let Some(first) = answers.first() {
            out.print(Stream::Out, BOLD, &first.component, "");
        }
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
        if let Some(new) = new {
            out.line(format_args!("{indent}{:>1$} {2}", "->", reason.len() + 1, json!(new)));
        }
    }
    if !drift.is_empty() {
        out.line("");
    }
}
