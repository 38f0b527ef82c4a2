//! Reports for a CI system: GitHub's annotations, and Markdown for a summary or a comment.

use std::path::{Path, PathBuf};

use skillbridge_base::files::{leads_to, slashed};
use skillbridge_base::words::{excerpt, one_line};

use crate::report::{Issue, Level, Report, SkillReport};

/// GitHub refuses a job summary above 1 MiB.
const MAX_ROWS: usize = 1000;
const MAX_REMARKS: usize = 40;

/// An issue, with its file's path from the top of the repository.
pub struct Placed<'a> {
    pub issue: &'a Issue,
    pub file: String,
}

impl Report {
    /// The issues from this level up, the most severe first. `cwd` is where relative paths start.
    pub fn placed(&self, from: Level, with_waived: bool, cwd: &Path) -> Vec<Placed<'_>> {
        let mut placed = Vec::new();
        for skill in self.all().filter(|skill| skill.shown(from, with_waived).next().is_some()) {
            let folder = slashed(&in_repository(skill, cwd));
            // A plugin's entry lies above it, in its marketplace.
            let file = |file: &str| leads_to(&folder, file).unwrap_or_else(|| format!("{folder}/{file}"));
            placed.extend(
                skill
                    .shown(from, with_waived)
                    .map(|issue| Placed { file: file(skill.file_of(issue)), issue }),
            );
        }
        placed
            .sort_by_key(|placed| (placed.issue.waiver.is_some(), std::cmp::Reverse(placed.issue.severity)));
        placed
    }

    /// What a reviewer should know besides the issues: a title and its lines, for each skill, plugin or policy file.
    pub fn remarks(&self) -> Vec<(String, Vec<String>)> {
        let mut remarks: Vec<(String, Vec<String>)> = match &self.base {
            Some(base) => base.remarks(),
            None => {
                let running = self.all().filter(|own| !own.runs_unasked.is_empty());
                running
                    .map(|own| {
                        (
                            format!("{} runs unasked", own.id),
                            own.runs_unasked.iter().map(ToString::to_string).collect(),
                        )
                    })
                    .collect()
            }
        };
        for (_, lines) in &mut remarks {
            let more = lines.drain(MAX_REMARKS.min(lines.len())..).count();
            lines.iter_mut().for_each(|line| *line = excerpt(&one_line(line)));
            if more > 0 {
                lines.push(format!("and {more} more, which `--format json` has"));
            }
        }
        remarks
    }
}

/// A skill's folder, relative to the current repository. A skill outside that repository is made
/// relative to its own repository, or else to its skill root.
fn in_repository(skill: &SkillReport, cwd: &Path) -> PathBuf {
    let folder = skillbridge_base::files::absolute(&cwd.join(&skill.path)).unwrap_or_default();
    let repository =
        |from: &Path| from.ancestors().find(|above| above.join(".git").exists()).map(Path::to_owned);
    let tops = [repository(cwd), Some(cwd.into()), repository(&folder), Some(skill.root.clone())];
    let relative = tops.iter().flatten().find_map(|top| folder.strip_prefix(top).ok());
    relative.map_or_else(|| folder.file_name().unwrap_or_default().into(), Path::to_owned)
}

/// A line for each issue, and then the summary.
pub fn annotations(report: &Report, placed: &[Placed]) -> Vec<String> {
    let summary = format!("{}: {}", report.verdict(), report.counts(false));
    let remarks = report.remarks().into_iter().filter(|_| report.base.is_some());
    let remarks = remarks
        .map(|(title, lines)| format!("::notice title={}::{}", property(&title), data(&lines.join("\n"))));
    placed.iter().map(annotation).chain(remarks).chain([summary]).collect()
}

/// The runner also obeys `##[…]`, anywhere in a line.
fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A").replace("##[", "## [")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// A workflow command, which GitHub shows beside the line.
fn annotation(Placed { issue, file }: &Placed) -> String {
    let level = if issue.severity == Level::Info || issue.waiver.is_some() {
        "notice"
    } else {
        issue.severity.name()
    };
    format!(
        "::{level} file={},line={},col={},title={}::{}",
        property(file),
        issue.line.unwrap_or(1),
        issue.column.unwrap_or(1),
        property(&issue.rule),
        data(&format!("{}\nRemedy: {}", issue.text(), issue.remedy))
    )
}

/// The lines of a summary and a table.
pub fn markdown(report: &Report, placed: &[Placed]) -> Vec<String> {
    let mut lines =
        vec![format!("## skillbridge lint {}", report.verdict()), String::new(), report.counts(false)];
    if !placed.is_empty() {
        lines.extend(
            ["", "| Severity | Place | Rule | Issue | Remedy |", "|---|---|---|---|---|"].map(String::from),
        );
    }
    for Placed { issue, file } in placed.iter().take(MAX_ROWS) {
        let place = format!("{file}:{}", issue.line.unwrap_or(1));
        let severity = if issue.waiver.is_some() { "waived" } else { issue.severity.name() };
        let cells = [severity, &place, &issue.rule, &issue.text(), &issue.remedy].map(literal);
        lines.push(format!("| {} |", cells.join(" | ")));
    }
    if placed.len() > MAX_ROWS {
        lines.extend([
            String::new(),
            format!("{} more are not shown. `--format json` has them all.", placed.len() - MAX_ROWS),
        ]);
    }
    let remarks = report.remarks().into_iter().flat_map(|(title, items)| {
        let items = items.into_iter().map(|item| format!("- {}", literal(&item)));
        [String::new(), format!("### {}", literal(&title)), String::new()].into_iter().chain(items)
    });
    lines.extend(remarks.take(MAX_ROWS));
    lines
}

/// Escapes text for a table's cell, so that it cannot become markup, a link or a mention.
pub fn literal(text: &str) -> String {
    let mut plain = String::new();
    for c in text.chars() {
        match c {
            '<' => plain.push_str("&lt;"),
            // An empty comment keeps GitHub from making a mention or a link of what follows.
            '@' => plain.push_str("@<!-- -->"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '&' | '~' | '#' | '$' => plain.extend(['\\', c]),
            _ => plain.push(c),
        }
    }
    plain.replace("://", ":<!-- -->//").replace("www.", "www<!-- -->.")
}
