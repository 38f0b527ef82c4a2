//! `audit verify`, `audit show` and `audit summary`.

use std::collections::VecDeque;
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use skillbridge_authoring::fleet;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{count, fold};
use skillbridge_base::{files, places};
use skillbridge_gate::audit::{self, Expected, Start, Summary};
use skillbridge_policy::{Action, LogOwner};
use skillbridge_runtime::Error;

use super::args::Global;
use super::audit_summary;
use super::exit::{FAILURE, Outcome, SUCCESS, success_if};
use super::output::{BAD, BOLD, GOOD, Output, PLAIN, Stream, members, with_ok};

#[derive(Subcommand)]
pub(super) enum Audit {
    /// Check the hash chain, and print its head; exits 1 at the first bad record
    Verify {
        /// The log [default: that of the highest layer that has one]
        file: Option<PathBuf>,
        /// A head that an earlier check printed; the log must still hold that record
        #[arg(long, value_name = "HASH", value_parser = hash)]
        head: Option<Digest>,
        /// The head of older files that have been archived; the log must begin right after it
        #[arg(long, value_name = "HASH", value_parser = hash)]
        after: Option<Digest>,
    },
    /// Print records, oldest first
    Show(Show),
    /// Verify many logs, and count use, denials and a candidate policy's differences; exits 1 if one is broken
    Summary {
        /// Logs, or folders of them [default: that of the highest layer that has one]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        period: Period,
    },
}

#[derive(Args)]
pub(super) struct Show {
    /// The log [default: that of the highest layer that has one]
    file: Option<PathBuf>,
    /// Only those of the skill with this id, name or digest
    #[arg(long)]
    skill: Option<String>,
    /// Only decisions, and only these
    #[arg(long, value_enum)]
    decision: Option<Verdict>,
    /// Only this action, such as run_script or connect
    #[arg(long, value_parser = |text: &str| Action::parse(text).map_err(|choices| format!("it must be {choices}")))]
    action: Option<Action>,
    /// Only those of the request with this trace id
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
    #[command(flatten)]
    period: Period,
    /// Only the last N that match; the log is then read, and checked, only as far back as the first of them
    #[arg(long, value_name = "N")]
    last: Option<usize>,
}

#[derive(Args)]
pub(super) struct Period {
    /// From this time on: 2027-06-30T12:00:00Z, a day in UTC, or an age such as 2h or 7d
    #[arg(long, value_name = "TIME", value_parser = |text: &str| time(text, civil::Time::MIN))]
    since: Option<Timestamp>,
    /// Up to this time, or to the end of this day
    #[arg(long, value_name = "TIME", value_parser = |text: &str| time(text, civil::Time::MAX))]
    until: Option<Timestamp>,
}

impl Period {
    fn has(&self, time: Option<Timestamp>) -> bool {
        self.since.is_none_or(|since| time.is_some_and(|time| time >= since))
            && self.until.is_none_or(|until| time.is_some_and(|time| time <= until))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Verdict {
    Allow,

    Deny,
}

fn hash(text: &str) -> Result<Digest, &'static str> {
    Digest::parse(&format!("sha256:{}", text.trim().trim_start_matches("sha256:")))
        .ok_or("it must be `sha256:` and 64 hexadecimal digits")
}

/// Parses a time, a day or an age. A day without a time is taken at the time `within`.
fn time(text: &str, within: civil::Time) -> Result<Timestamp, &'static str> {
    let in_utc = |time: civil::DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let day = || {
        text.parse::<civil::Date>().ok().filter(|_| !text.contains(':')).map(|day| day.to_datetime(within))
    };
    let age = || {
        Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(text.parse::<Span>().ok()?.abs()).ok()
    };
    let time = text
        .parse()
        .ok()
        .or_else(|| in_utc(day().or(text.parse().ok())?))
        .or_else(|| Some(age()?.timestamp()));
    time.ok_or("write a time such as 2027-06-30T12:00:00Z, a day such as 2027-06-30, or an age such as 2h")
}

pub(super) fn run(command: &Audit, global: &Global, out: &mut Output) -> Outcome {
    let mut log = |file: &Option<PathBuf>| match file {
        Some(file) => Ok(file.canonicalize().or_else(|_| files::absolute(file)).unwrap_or(file.clone())),
        None => log_in_force(global, out),
    };
    match command {
        Audit::Summary { files, period } => {
            let files = if files.is_empty() { vec![log(&None)?] } else { files.clone() };
            let summary = fleet::Summary::of(&files, &|time| period.has(time));
            if out.is_json() {
                out.json(&with_ok(summary.is_verified(), &summary));
            } else {
                audit_summary::print(&summary, out);
            }
            Ok(success_if(summary.is_verified()))
        }
        &Audit::Verify { ref file, head, after } => {
            let log = log(file)?;
            let start = if after.is_none() && is_default(&log) { Start::Deleted } else { Start::Required };
            let summary =
                audit::read(&log, Expected { head, after, start }, &mut |_| true).map_err(Error::NotFound)?;
            Ok(report(&summary, out))
        }
        Audit::Show(args) => args.run(&log(&args.file)?, out),
    }
}

fn is_default(log: &std::path::Path) -> bool {
    places::default_log().is_some_and(|default| files::real(&default) == files::real(log))
}

fn log_in_force(global: &Global, out: &mut Output) -> Result<PathBuf, Error> {
    let logs = global.builder([]).build()?.logs();
    for other in logs.iter().skip(1) {
        let message = format!("the log {} is in force too, and is not read here", other.path.display());
        out.warn(&other.origin.blame(Problem::new("audit.other_log", message, "name it to read it")));
    }
    let in_force = logs.first().filter(|log| log.owner != LogOwner::Nobody).map(|log| log.path.clone());
    let usual = [places::default_log(), places::audit_log()].into_iter().flatten().find(|log| log.exists());
    in_force.or(usual).ok_or_else(|| {
        let remedy = "read or run a skill first, or name the log's file";
        Error::NotFound(Problem::new("audit.not_found", "nothing has been recorded here", remedy))
    })
}

fn report(Summary { files, records, head, fault, warnings }: &Summary, out: &mut Output) -> u8 {
    let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    let mut json = members(&json!({ "records": records, "files": files, "warnings": warnings }));
    out.warn_all(warnings);
    if let Some(fault) = fault {
        out.error(&Error::NotFound(fault.clone()), json);
        return FAILURE;
    }
    if out.is_json() {
        json.extend(members(&json!({ "ok": true, "head": head.hash.to_string() })));
        out.json(&json);
    } else {
        let records = count(usize::try_from(*records).unwrap_or(usize::MAX), "record");
        out.print(
            Stream::Out,
            GOOD,
            "verified",
            format_args!(": {records} in {}", count(files.len(), "file")),
        );
        out.print(Stream::Out, BOLD, "head", format_args!(": {}", head.hash));
        out.line("Keep the head elsewhere. `audit verify --head HASH` then shows that nothing up to it was cut off or rewritten.");
    }
    SUCCESS
}

impl Show {
    fn run(&self, log: &std::path::Path, out: &mut Output) -> Outcome {
        let is_wanted = |line: &[u8]| self.matches(&serde_json::from_slice(line).unwrap_or_default());
        if let Some(lines) = self.last.and_then(|last| audit::last_records(log, last, &is_wanted)) {
            Lines(lines.into()).print(true, Vec::new(), out);
            return Ok(SUCCESS);
        }
        let (is_streamed, mut kept) = (!out.is_json() && self.last.is_none(), Lines::default());
        let mut visit = |line: &[u8]| {
            let record: Value = serde_json::from_slice(line).unwrap_or_default();
            match self.matches(&record) {
                true if is_streamed => print(&record, out),
                true => kept.0.push_back(line.into()),
                false => {}
            }
            if self.last.is_some_and(|last| kept.0.len() > last) {
                kept.0.pop_front();
            }
            out.is_open(Stream::Out)
        };
        let start = if is_default(log) { Start::Deleted } else { Start::Wanted };
        let expected = Expected { start, ..Expected::default() };
        let summary = audit::read(log, expected, &mut visit).map_err(Error::NotFound)?;
        kept.print(summary.fault.is_none(), summary.fault.iter().chain(&summary.warnings).collect(), out);
        Ok(success_if(summary.fault.is_none()))
    }

    fn matches(&self, record: &Value) -> bool {
        let is_skill = |wanted: &String| {
            ["/skill/id", "/skill/name", "/skill/digest"]
                .iter()
                .any(|key| fold(text(record, key)) == fold(wanted))
        };
        self.skill.as_ref().is_none_or(is_skill)
            && self.decision.is_none_or(|verdict| {
                text(record, "/decision") == if verdict == Verdict::Allow { "allow" } else { "deny" }
            })
            && self.action.is_none_or(|action| text(record, "/action") == action.name())
            && self.trace.as_ref().is_none_or(|id| text(record, "/traceId") == id)
            && self.period.has(text(record, "/time").parse().ok())
    }
}

#[derive(Serialize)]
struct Shown<'a> {
    ok: bool,
    count: usize,
    records: &'a Lines,
    warnings: Vec<&'a Problem>,
}

/// Records as unparsed lines, which take a fraction of the memory of parsed ones.
#[derive(Default)]
struct Lines(VecDeque<Box<[u8]>>);

impl Lines {
    fn print(&self, ok: bool, warnings: Vec<&Problem>, out: &mut Output) {
        if out.is_json() {
            out.json(&Shown { ok, count: self.0.len(), records: self, warnings });
        } else {
            self.records().for_each(|record| print(&record, out));
            out.warn_all(warnings);
        }
    }

    fn records(&self) -> impl Iterator<Item = Value> {
        self.0.iter().filter_map(|line| serde_json::from_slice(line).ok())
    }
}

impl Serialize for Lines {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.records())
    }
}

fn text<'a>(record: &'a Value, pointer: &str) -> &'a str {
    record.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn print(record: &Value, out: &mut Output) {
    let text = |pointer| text(record, pointer);
    let number = |key| record.get(key).map(ToString::to_string).unwrap_or_default();
    let (style, what, detail) = match (text("/kind"), text("/decision"), text("/outcome")) {
        ("decision", "allow", _) => (GOOD, "allow", format!("by {}", text("/policy"))),
        ("decision", ..) => (BAD, "deny", format!("{}, by {}", text("/code"), text("/policy"))),
        ("outcome", _, outcome) => {
            let refused =
                record.get("denials").and_then(Value::as_array).filter(|denials| !denials.is_empty());
            let refused =
                refused.map(|denials| format!(", {}", count(denials.len(), "refusal"))).unwrap_or_default();
            (
                PLAIN,
                outcome,
                [
                    number("exitCode"),
                    number("signal"),
                    text("/code").into(),
                    text("/address").into(),
                    refused,
                ]
                .concat(),
            )
        }
        (kind, ..) => (BOLD, kind, format!("{} bytes of a write that was cut short", number("tornBytes"))),
    };
    let words = [text("/caller/name"), text("/skill/id"), text("/action"), text("/target")];
    let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
    let detail = if detail.is_empty() { detail } else { format!(" ({detail})") };
    let shadow = match text("/shadow/decision") {
        "" => String::new(),
        other => format!("; the candidate would {other} ({})", text("/shadow/code")),
    };
    out.print(
        Stream::Out,
        style,
        &format!("{} {what:<9}", text("/time")),
        format_args!(" {}{detail}{shadow}", words.join(" ")),
    );
}
