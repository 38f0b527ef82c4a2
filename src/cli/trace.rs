//! `trace`, and the `--trace` flag of other commands.

use serde_json::{Map, Value, json};

use super::args::{self, Global};
use super::output::{BOLD, Output, Stream, members};
use super::{Outcome, SUCCESS};
use crate::audit::Trace;
use crate::base::words::count;
use crate::runtime::Listing;
use crate::scan::Severity;

pub(super) fn run(args: &args::Trace, global: &Global, out: &mut Output) -> Outcome {
    let runtime = global.builder(&args.roots.paths).build()?;
    runtime.notices().iter().for_each(|notice| out.warn(notice));
    let mut request = runtime.request();
    let listing = request.list();
    if args.explain {
        explain(request.trace(), &listing, out);
    } else if args.last || out.is_json() {
        out.json(request.trace());
    } else {
        print(request.trace(), Stream::Out, out);
    }
    Ok(SUCCESS)
}

/// Prints a trace that was asked for, or returns it as a member for the command's JSON.
pub(super) fn attach(wanted: bool, trace: &Trace, out: &mut Output) -> Map<String, Value> {
    if wanted && out.is_json() {
        return members(&json!({ "trace": trace }));
    }
    if wanted {
        print(trace, Stream::Err, out);
    }
    Map::new()
}

pub(super) fn print(trace: &Trace, stream: Stream, out: &mut Output) {
    for event in &trace.events {
        out.print(
            stream,
            BOLD,
            &format!("{} {}", event.timestamp, event.kind),
            format_args!(": {}", event.message),
        );
    }
}

fn explain(trace: &Trace, listing: &Listing, out: &mut Output) {
    out.line(format_args!(
        "Request {} loaded {}, and read and ran nothing.",
        trace.run_id,
        count(listing.skills.len(), "skill")
    ));
    for error in &listing.errors {
        out.line(format_args!("A skill did not load: {error}."));
    }
    for skill in listing.skills.iter().filter(|skill| !skill.findings.is_empty()) {
        let high = skill.findings.iter().filter(|finding| finding.severity == Severity::High).count();
        let effect = if high == 0 {
            "none is high".into()
        } else {
            format!("it is blocked unless policy waives {}", count(high, "high one"))
        };
        out.line(format_args!("`{}` has {}; {effect}.", skill.id, count(skill.findings.len(), "finding")));
    }
}
