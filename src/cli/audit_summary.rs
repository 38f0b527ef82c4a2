//! Prints the result of `audit summary`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use console::{Alignment, pad_str};
use skillbridge_authoring::fleet::{Cause, Causes, Counts, Summary};
use skillbridge_base::words::count;

use super::escape::escaped;
use super::output::{BAD, BOLD, GOOD, Output, Stream};

const SHOWN_ROWS: usize = 20;
const NAME_WIDTH: usize = 32;

pub(super) fn print(summary: &Summary, out: &mut Output) {
    for (title, rows) in [("SKILL", &summary.skills), ("USER", &summary.users), ("HOST", &summary.hosts)] {
        table(title, rows, out);
    }
    causes("Denied", &summary.denials, out);
    causes("The candidate policy would decide otherwise", &summary.shadow, out);
    for log in &summary.logs {
        out.warn_all(&log.warnings);
        log.fault.iter().for_each(|fault| out.problem(Stream::Out, BAD, "error", fault));
    }
    let records = summary.logs.iter().map(|log| usize::try_from(log.records).unwrap_or_default()).sum();
    let all = format!("{} in {}", count(records, "record"), count(summary.logs.len(), "log"));
    match summary.logs.iter().filter(|log| log.fault.is_some()).count() {
        0 => out.print(Stream::Out, GOOD, "verified", format_args!(": {all}")),
        broken => {
            out.print(Stream::Out, BAD, "failed", format_args!(": {all}, of which {broken} did not verify"))
        }
    }
}

fn table(title: &str, rows: &BTreeMap<String, Counts>, out: &mut Output) {
    let line = |name: &str, [uses, denials, would_deny, would_allow]: [String; 4]| {
        let name = pad_str(&escaped(name), NAME_WIDTH, Alignment::Left, Some("…")).into_owned();
        format!("{name} {uses:>9} {denials:>9} {would_deny:>11} {would_allow:>12}")
    };
    out.print(
        Stream::Out,
        BOLD,
        &line(title, ["USES", "DENIALS", "WOULD DENY", "WOULD ALLOW"].map(Into::into)),
        "",
    );
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, own)| Reverse((own.would_deny + own.would_allow, own.denials, own.uses)));
    let numbers = |own: &Counts| {
        [own.uses, own.denials, own.would_deny, own.would_allow].map(|number| number.to_string())
    };
    shown(rows.into_iter().map(|(name, counts)| line(name, numbers(counts))), out);
}

fn causes(title: &str, causes: &Causes, out: &mut Output) {
    let all = causes.sorted();
    if !all.is_empty() {
        out.print(Stream::Out, BOLD, title, ":");
        let line = |Cause { skill, action, decision, code, count, target, .. }: &Cause| {
            format!("{count:>7}  {decision} {skill} {action} {target} ({code})")
        };
        shown(all.into_iter().map(line), out);
    }
}

fn shown(lines: impl ExactSizeIterator<Item = String>, out: &mut Output) {
    let more = lines.len().saturating_sub(SHOWN_ROWS);
    out.lines(lines.take(SHOWN_ROWS));
    if more > 0 {
        out.line(format_args!("and {more} more, which --json lists"));
    }
    out.line("");
}
