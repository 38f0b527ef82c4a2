//! Reports for a CI system: GitHub's annotations, and Markdown for a summary or a comment.

use std::path::{Path, PathBuf};

use super::{Issue, Level, Report, SkillReport};
use crate::base::files::slashed;

/// GitHub refuses a job summary above 1 MiB.
const MAX_ROWS: usize = 1000;

/// An issue, with its file as a repository knows it.
pub(crate) struct Placed<'a> {
    pub(crate) issue: &'a Issue,
    pub(crate) file: String,
}

impl Report {
    /// The issues from this level up, the most severe first. `cwd` is where relative paths start.
    pub(crate) fn placed(&self, from: Level, cwd: &Path) -> Vec<Placed<'_>> {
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

/// A skill's folder, from the top of the repository that is being worked in. One that lies
/// elsewhere is placed in its own repository, or else in the root that it was found under.
fn in_repository(skill: &SkillReport, cwd: &Path) -> PathBuf {
    let folder = crate::base::files::absolute(&cwd.join(&skill.path)).unwrap_or_default();
    let repository =
        |from: &Path| from.ancestors().find(|above| above.join(".git").exists()).map(Path::to_owned);
    let tops = [repository(cwd), Some(cwd.into()), repository(&folder), Some(skill.root.clone())];
    let relative = tops.iter().flatten().find_map(|top| folder.strip_prefix(top).ok());
    relative.map_or_else(|| folder.file_name().unwrap_or_default().into(), Path::to_owned)
}

/// A workflow command, which GitHub shows beside the line.
pub(crate) fn annotation(Placed { issue, file }: &Placed) -> String {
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
pub(crate) fn markdown(report: &Report, placed: &[Placed]) -> Vec<String> {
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

/// Text that stays text in a table's cell: no mark, tag, link or mention.
pub(crate) fn literal(text: &str) -> String {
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
