//! Reports for a CI system: GitHub's annotations, and Markdown for a summary or a comment.

use std::path::{Path, PathBuf};

use skillbridge_base::files::slashed;

use crate::report::{Issue, Level, Report, SkillReport};

/// GitHub refuses a job summary above 1 MiB.
const MAX_ROWS: usize = 1000;

/// An issue, with its file's path from the top of the repository.
pub struct Placed<'a> {
    pub issue: &'a Issue,
    pub file: String,
}

impl Report {
    /// The issues from this level up, the most severe first. `cwd` is where relative paths start.
    pub fn placed(&self, from: Level, cwd: &Path) -> Vec<Placed<'_>> {
        let mut placed = Vec::new();
        for skill in
            self.skills.iter().filter(|skill| skill.issues.iter().any(|issue| issue.severity >= from))
        {
            let folder = in_repository(skill, cwd);
            let place = |issue| Placed { file: slashed(&folder.join(skill.file_of(issue))), issue };
            placed.extend(skill.issues.iter().filter(|issue| issue.severity >= from).map(place));
        }
        placed.sort_by_key(|placed| std::cmp::Reverse(placed.issue.severity));
        placed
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
    placed.iter().map(annotation).chain([summary]).collect()
}

/// A workflow command, which GitHub shows beside the line.
fn annotation(Placed { issue, file }: &Placed) -> String {
    // The runner also obeys `##[…]`, anywhere in a line.
    let data = |text: &str| {
        text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A").replace("##[", "## [")
    };
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let level = if issue.severity == Level::Info { "notice" } else { issue.severity.name() };
    format!(
        "::{level} file={},line={},col={},title={}::{}",
        property(file),
        issue.line.unwrap_or(1),
        issue.column.unwrap_or(1),
        property(&issue.rule),
        data(&format!("{}\nRemedy: {}", issue.message, issue.remedy))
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
        let cells = [issue.severity.name(), &place, &issue.rule, &issue.message, &issue.remedy].map(literal);
        lines.push(format!("| {} |", cells.join(" | ")));
    }
    if placed.len() > MAX_ROWS {
        lines.extend([
            String::new(),
            format!("{} more are not shown. `--format json` has them all.", placed.len() - MAX_ROWS),
        ]);
    }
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
