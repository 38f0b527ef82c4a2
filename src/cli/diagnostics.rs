//! Lint's report as a compiler would print it.

use annotate_snippets::{AnnotationKind, Group, Level as Title, Snippet};
use skillbridge_base::problem::Location;
use skillbridge_base::text::part;
use skillbridge_lint::{Issue, Level, Report, SkillReport};

use super::escape::escaped;
use super::output::{BAD, GOOD, Output, Stream};

pub(super) fn print(report: &Report, from: Level, with_waived: bool, out: &mut Output) {
    for skill in report.all() {
        for issue in skill.shown(from, with_waived) {
            print_issue(skill, issue, out);
        }
    }
    for (title, lines) in report.remarks() {
        out.line(format_args!("{title}{}", if lines.is_empty() { "" } else { ":" }));
        out.lines(lines.iter().map(|line| format!("  {line}")));
    }
    let counts = report.counts(from > Level::Info);
    out.print(Stream::Out, if report.ok { GOOD } else { BAD }, report.verdict(), format_args!(": {counts}"));
}

fn print_issue(skill: &SkillReport, issue: &Issue, out: &mut Output) {
    let level = match issue.severity {
        _ if issue.waiver.is_some() => Title::INFO.with_name("waived"),
        Level::Error => Title::ERROR,
        Level::Warning => Title::WARNING,
        Level::Info => Title::INFO,
    };
    let file = issue.path.as_ref().map_or(skill.path.clone(), |path| out.path(&skill.path.join(path)));
    let mut group = Group::with_title(level.primary_title(escaped(&issue.text())).id(escaped(&issue.rule)));
    if let Some((shown, line)) = issue.source_line().zip(issue.line) {
        let [before, marked, after] = [
            0..shown.marked.start,
            shown.marked.clone(),
            shown.marked.end.max(shown.marked.start)..shown.text.len(),
        ]
        .map(|range| escaped(&part(&shown.text, range).replace('\t', " ")));
        let span = before.len()..before.len() + marked.len();
        let snippet = Snippet::source([before, marked, after].concat()).line_start(line as usize);
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
    }
    // The renderer would count the column within the line as it is shown, which may be cut.
    let gutter = issue.source_line().and(issue.line).map_or(1, |line| line.to_string().len());
    let place = format!("{:gutter$}--> {}", "", Location::new(file, issue.line, issue.column));
    out.diagnostic(group.element(Title::HELP.with_name("remedy").message(escaped(&issue.remedy))), &place);
}
