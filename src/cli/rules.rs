//! `rules`: lists the scanner's rules, or explains one.

use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{count, did_you_mean, excerpt};
use skillbridge_runtime::Error;
use skillbridge_scan::{Contents, Example, Rule, RuleSet};

use super::args::Global;
use super::exit::{Outcome, SUCCESS};
use super::output::{BOLD, Output, Stream};

pub(super) fn run(id: Option<&str>, global: &Global, out: &mut Output) -> Outcome {
    let set = RuleSet::load(&global.rules).map_err(Error::Policy)?;
    let Some(id) = id else {
        list(&set.rules, out);
        return Ok(SUCCESS);
    };
    let rule = set.get(id).ok_or_else(|| {
        let near = did_you_mean(id, set.rules.iter().map(|rule| rule.id.as_str()));
        let remedy = near.unwrap_or("list them with `skillbridge rules`".into());
        Error::NotFound(Problem::new(
            "rules.not_found",
            format!("there is no rule `{}`", excerpt(id)),
            remedy,
        ))
    })?;
    if out.is_json() {
        out.json(rule)
    } else {
        explain(rule, out)
    }
    Ok(SUCCESS)
}

fn list(rules: &[Rule], out: &mut Output) {
    if out.is_json() {
        return out.json(&json!({ "count": rules.len(), "rules": rules }));
    }
    let mut sorted: Vec<_> = rules.iter().collect();
    sorted.sort_by_key(|rule| (&rule.category, std::cmp::Reverse(rule.severity), &rule.id));
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
    for category in sorted.chunk_by(|a, b| a.category == b.category) {
        out.print(Stream::Out, BOLD, category.first().map_or("", |rule| &rule.category), "");
        for rule in category {
            out.line(format_args!("  {:width$}  {:6}  {}", rule.id, rule.severity.name(), rule.message));
        }
    }
    out.line(format_args!("{}. `skillbridge rules ID` explains one.", count(rules.len(), "rule")));
}

fn explain(rule: &Rule, out: &mut Output) {
    let lower = rule
        .in_documents
        .map(|severity| format!(", and {} in a document", severity.name()))
        .unwrap_or_default();
    out.print(Stream::Out, BOLD, &rule.id, format_args!(": {}", rule.message));
    out.line(format_args!("security.{}; {}{lower}", rule.category, rule.severity.name()));
    out.line("");
    out.lines(rule.explanation.lines());
    out.line("");
    out.print(Stream::Out, BOLD, "Remedy", format_args!(": {}", rule.remedy));
    for (title, examples) in [("Flagged", &rule.examples.flagged), ("Passed", &rule.examples.passed)] {
        if !examples.is_empty() {
            out.line("");
            out.print(Stream::Out, BOLD, title, ":");
        }
        for example in examples {
            let lines: Vec<String> = match example {
                Example::Text(text) => text.trim_end().lines().map(Into::into).collect(),
                Example::Files(files) => {
                    files.iter().flat_map(|(name, contents)| file_lines(name, contents)).collect()
                }
            };
            for (index, line) in lines.iter().enumerate() {
                out.line(format_args!("  {} {line}", if index == 0 { '-' } else { ' ' }));
            }
        }
    }
}

fn file_lines(name: &str, contents: &Contents) -> Vec<String> {
    match contents {
        Contents::Text(text) => {
            [format!("{name}:")].into_iter().chain(text.lines().map(|line| format!("  {line}"))).collect()
        }
        Contents::Bytes { hex } => vec![format!("{name}: the bytes {}", excerpt(hex))],
    }
}
