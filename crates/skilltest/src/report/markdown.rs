//! A run as Markdown: for a job's summary or a comment, and as a matrix for a README.

use serde::Serialize;
use skillbridge_base::text::part;
use skillbridge_base::words::{count, one_line};
use skillbridge_lint::literal;

use super::{CaseResult, Run, Status};

/// The GitHub action finds its own earlier comment by this marker.
const MARKER: &str = "<!-- skillproof-report -->";
/// The limit on each of a report's three parts. GitHub takes 65,536 characters in a comment.
const PART_BYTES: usize = 20_000;

fn cell(text: &str) -> String {
    literal(&one_line(part(text, ..1000))).replace(char::is_control, " ")
}

fn row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |", cells.into_iter().collect::<Vec<_>>().join(" | "))
}

fn bounded(lines: impl Iterator<Item = String>) -> Vec<String> {
    let (mut kept, mut bytes) = (Vec::new(), 0);
    for line in lines {
        bytes += line.len() + 1;
        if bytes > PART_BYTES {
            kept.extend(["", "More is left out; the JSON report has it all."].map(String::from));
            break;
        }
        kept.push(line);
    }
    kept
}

pub fn markdown(run: &Run) -> String {
    let mut lines = vec![
        MARKER.into(),
        format!("### Skill tests: {}/{} passed", run.passed, run.total),
        String::new(),
        "```text".into(),
    ];
    lines.extend(run.summary().iter().map(|(mark, text)| mark.before(text)));
    lines.extend(
        ["```", "", "| Skill | Case | Agent | Result | Tokens |", "| --- | --- | --- | --- | --- |"]
            .map(String::from),
    );
    let mut cases: Vec<_> = run.cases.iter().collect();
    cases.sort_by_key(|case| !case.has_failed());
    let rows = cases.iter().map(|case| {
        let result = match case.status {
            Status::Passed if case.unverified() > 0 => "pass, in part not verified",
            Status::Passed => "pass",
            Status::Failed => "fail",
            Status::Error => "error",
            Status::Skipped => "skipped",
        };
        row([
            &case.skill,
            &case.name,
            &case.agent,
            result,
            &case.tokens().map(|tokens| tokens.to_string()).unwrap_or_default(),
        ]
        .map(cell))
    });
    let untested =
        run.untested.iter().map(|skill| row([&skill.skill, "no tests", "", "skipped", ""].map(cell)));
    lines.extend(bounded(rows.chain(untested)));

    let problems = run
        .problems
        .iter()
        .map(|problem| format!("- ✗ {}", cell(&format!("{}; {}", problem.message, problem.remedy))));
    let remarks = cases.iter().flat_map(|case| details(case));
    section(&mut lines, "What failed or was not verified", bounded(problems.chain(remarks)));
    let changes = run.baseline.iter().flat_map(|baseline| baseline.lines());
    section(
        &mut lines,
        "Changes from the baseline",
        bounded(changes.map(|line| format!("- {}", cell(&line)))),
    );

    let mode = format!("{:?}", run.mode).to_lowercase();
    let mut facts = vec![
        format!("{} in {:.1}s", count(run.total, "case"), run.duration_ms as f64 / 1000.0),
        format!("mode: {mode}"),
        format!("agents: {}", run.agents.join(", ")),
    ];
    facts.extend(
        run.branch
            .iter()
            .map(|branch| format!("branch: {branch}"))
            .chain([format!("skillbridge v{}", run.skillbridge_version)]),
    );
    lines.extend([String::new(), format!("_{}_", cell(&facts.join(" · "))), String::new()]);
    lines.join("\n")
}

fn details(case: &CaseResult) -> Vec<String> {
    let remarks: Vec<_> =
        case.remarks().iter().map(|(mark, text)| format!("- {}", mark.before(&cell(text)))).collect();
    let title = format!("**{} › {}** ({})", cell(&case.skill), cell(&case.name), cell(&case.agent));
    if remarks.is_empty() { remarks } else { [vec![String::new(), title, String::new()], remarks].concat() }
}

fn section(lines: &mut Vec<String>, title: &str, body: Vec<String>) {
    if !body.is_empty() {
        lines.extend([String::new(), format!("<details><summary>{title}</summary>"), String::new()]);
        lines.extend(
            body.into_iter().skip_while(String::is_empty).chain([String::new(), "</details>".into()]),
        );
    }
}

/// How each skill fares with each agent.
#[derive(Serialize)]
pub struct Matrix<'a> {
    ok: bool,
    agents: &'a [String],
    skills: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    skill: &'a str,
    /// In the order of the agents.
    results: Vec<Cell>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Cell {
    All,
    Some,
    None,
    NotRun,
}

impl<'a> Matrix<'a> {
    pub fn of(run: &'a Run) -> Self {
        let mut names: Vec<&str> = run
            .cases
            .iter()
            .map(|case| &*case.skill)
            .chain(run.untested.iter().map(|skill| &*skill.skill))
            .collect();
        names.sort_unstable();
        names.dedup();
        let has_run = |case: &CaseResult| {
            case.status != Status::Skipped
                && case.error.as_ref().is_none_or(|error| error.code != "agent.not_installed")
        };
        let cell = |skill: &str, agent: &String| {
            let cases: Vec<_> = run
                .cases
                .iter()
                .filter(|case| case.skill == skill && case.agent == *agent && has_run(case))
                .collect();
            match cases.iter().filter(|case| case.status == Status::Passed).count() {
                _ if cases.is_empty() => Cell::NotRun,
                0 => Cell::None,
                passed if passed == cases.len() => Cell::All,
                _ => Cell::Some,
            }
        };
        let skills = names.into_iter().map(|skill| Line {
            skill,
            results: run.agents.iter().map(|agent| cell(skill, agent)).collect(),
        });
        Self { ok: run.problems.is_empty(), agents: &run.agents, skills: skills.collect() }
    }

    pub fn markdown(&self) -> String {
        let sign = |result: &Cell| match result {
            Cell::All => "✅",
            Cell::Some => "⚠️",
            Cell::None => "❌",
            Cell::NotRun => "–",
        };
        let head = ["Skill"].into_iter().chain(self.agents.iter().map(String::as_str));
        let mut lines = vec![row(head.clone().map(cell)), row(head.map(|_| "---".into()))];
        lines.extend(self.skills.iter().map(|line| {
            row([cell(line.skill)].into_iter().chain(line.results.iter().map(sign).map(Into::into)))
        }));
        lines.extend(
            ["", "✅ every case passes · ⚠️ some do · ❌ none does · – not run", ""].map(String::from),
        );
        lines.join("\n")
    }
}
