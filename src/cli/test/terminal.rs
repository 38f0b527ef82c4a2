//! Prints test results on a terminal.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use serde_json::json;
use skillbridge_base::words::{count, excerpt};
use skillbridge_skilltest::report::{self, CaseResult, Mark, Run, Status};
use skillbridge_skilltest::{Suite, Verdict};

use crate::cli::exit::{SUCCESS, USAGE};
use crate::cli::output::{BAD, BOLD, GOOD, Output, PLAIN, Stream, WARNING};

const MAX_COLUMN: usize = 60;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Detail {
    Failures,
    Cases,
    All,
}

fn style(mark: Mark) -> Style {
    match mark {
        Mark::Good => GOOD,
        Mark::Bad => BAD,
        Mark::Warning => WARNING,
        Mark::Note => PLAIN,
    }
}

fn marked(indent: &str, mark: Mark, text: &str, out: &mut Output) {
    out.print(Stream::Out, style(mark), &format!("{indent}{}", mark.sign()), text);
}

fn width<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| text.chars().count()).max().unwrap_or(0).min(MAX_COLUMN)
}

pub(super) fn print(run: &Run, detail: Detail, out: &mut Output) {
    problems(run, out);
    let shown: Vec<_> =
        run.cases.iter().filter(|case| detail > Detail::Failures || case.has_failed()).collect();
    if detail > Detail::Failures {
        let skills =
            run.cases.iter().map(|case| &case.skill).collect::<BTreeSet<_>>().len() + run.untested.len();
        let agents = if run.agents.is_empty() {
            String::new()
        } else {
            format!(" · agents: {}", run.agents.join(", "))
        };
        out.line(format_args!("{} · {}{agents}", count(skills, "skill"), count(run.total, "case")));
        out.line("");
    }
    let widths = (width(shown.iter().map(|case| &case.name)), width(run.agents.iter()));
    for cases in shown.chunk_by(|a, b| a.skill == b.skill) {
        if let Some(first) = cases.first() {
            out.print(Stream::Out, BOLD, &first.skill, "");
        }
        for case in cases.iter() {
            print_case(case, widths, detail, out);
        }
        out.line("");
    }
    if detail > Detail::Failures && !run.untested.is_empty() {
        for skill in &run.untested {
            out.print(Stream::Out, BOLD, &skill.skill, format_args!("  skipped: no tests in {}", skill.path));
        }
        out.line("");
    }
    conclusion(run, out);
}

fn print_case(case: &CaseResult, (names, agents): (usize, usize), detail: Detail, out: &mut Output) {
    let mut facts = vec![format!("{:names$}", case.name), format!("{:agents$}", case.agent)];
    facts.extend(case.trace.as_ref().map(|trace| format!("{:.1}s", trace.wall_ms as f64 / 1000.0)));
    facts.extend(case.tokens().map(|tokens| format!("{} tok", report::tokens(tokens))));
    if case.replayed {
        facts.push("replayed".into());
    }
    let (indent, mark) = match case.status {
        Status::Passed => ("  ", Mark::Good),
        Status::Failed | Status::Error => ("  ", Mark::Bad),
        Status::Skipped => ("  - ", Mark::Note),
    };
    marked(indent, mark, facts.join("  ").trim_end(), out);

    let mut remarks = case.remarks();
    if detail == Detail::All {
        let passed = case.assertions.iter().filter(|check| check.status == Verdict::Passed);
        remarks.extend(passed.map(|check| (Mark::Good, format!("{}: {}", check.id, check.message))));
        if let Some(trace) = &case.trace {
            remarks.extend(
                trace
                    .tool_calls
                    .iter()
                    .map(|call| (Mark::Note, format!("call: {}", excerpt(&call.display())))),
            );
            remarks.extend(
                trace
                    .denials
                    .iter()
                    .flatten()
                    .map(|denial| (Mark::Note, format!("denial: {} {}", denial.kind, denial.target))),
            );
            remarks.push((Mark::Note, format!("output: {:?}", excerpt(&trace.output))));
        }
    }
    if case.has_failed() {
        remarks.push((Mark::Note, format!("at {}:{}", case.file, case.line.unwrap_or(1))));
    }
    remarks.extend(case.workspace.iter().map(|folder| (Mark::Note, format!("workspace: {folder}"))));
    for (mark, text) in remarks.iter() {
        marked("      ", *mark, text, out);
    }
}

pub(super) fn problems(run: &Run, out: &mut Output) {
    for problem in &run.problems {
        out.print(
            Stream::Err,
            BAD,
            &format!("error[{}]", problem.code),
            format_args!(": {}", problem.message),
        );
        out.print(Stream::Err, BOLD, "  remedy", format_args!(": {}", problem.remedy));
    }
}

/// The changes from a baseline, and the summary.
pub(super) fn conclusion(run: &Run, out: &mut Output) {
    for changes in run.baseline.iter().map(|baseline| baseline.lines()).filter(|lines| !lines.is_empty()) {
        out.lines(changes);
        out.line("");
    }
    for (mark, text) in run.summary().iter() {
        marked("", *mark, text, out);
    }
}

pub(super) fn list(suite: &Suite, out: &mut Output) -> u8 {
    let mut skills = BTreeMap::new();
    let tested = suite.manifests.iter().map(|manifest| (&manifest.skill, manifest.cases.len()));
    for (skill, cases) in tested.chain(suite.untested.iter().map(|skill| (skill, 0))) {
        skills.entry((&skill.name, &skill.canonical)).or_insert((skill, 0)).1 += cases;
    }
    if out.is_json() {
        let rows = skills.values().map(|(skill, cases)| {
            let path = out.path(&skill.folder);
            json!({ "skill": skill.name, "path": path.to_string_lossy(), "cases": cases, "allowedTools": skill.has_allowed_tools, "license": skill.has_license })
        });
        let list = json!({ "ok": suite.problems.is_empty(), "skills": rows.collect::<Vec<_>>(), "errors": suite.problems });
        out.json(&list);
    } else {
        for problem in &suite.problems {
            out.problem(Stream::Err, BAD, "error", problem);
        }
        let (names, word) =
            (width(skills.keys().map(|(name, _)| *name)).max(5), |has| if has { "yes" } else { "no" });
        out.print(Stream::Out, BOLD, &format!("{:names$}  cases  allowed-tools  license  path", "skill"), "");
        for (skill, cases) in skills.values() {
            let (tools, license, path) =
                (word(skill.has_allowed_tools), word(skill.has_license), out.path(&skill.folder));
            out.line(format_args!(
                "{:names$}  {cases:<5}  {tools:13}  {license:7}  {}",
                skill.name,
                path.display()
            ));
        }
    }
    if suite.problems.is_empty() { SUCCESS } else { USAGE }
}
