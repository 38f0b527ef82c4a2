//! `trace`, and the `--trace` flag of other commands.

use clap::Args;
use serde_json::{Map, Value, json};
use skillbridge_base::words::count;
use skillbridge_runtime::Listing;
use skillbridge_runtime::trace::{Event, Ranked, Routing, Stage, Trace, WITHHELD, WORDS_ALONE};
use skillbridge_scan::Severity;

use super::args::{Global, Ranking, Roots};
use super::exit::{Outcome, SUCCESS};
use super::output::{BOLD, Output, Stream, WARNING, members};

#[derive(Args)]
pub(super) struct TraceArgs {
    #[command(flatten)]
    roots: Roots,
    /// Route this message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    query: Option<String>,
    #[command(flatten)]
    ranking: Ranking,
    /// The same as --json
    #[arg(long)]
    last: bool,
    /// Explain the trace in prose, even with --json
    #[arg(long)]
    explain: bool,
}

pub(super) fn run(args: &TraceArgs, global: &Global, out: &mut Output) -> Outcome {
    let runtime = args.ranking.apply(global.builder(&args.roots.paths))?.build()?;
    out.warn_all(&runtime.notices());
    let mut request = runtime.request();
    let listing = request.list();
    if let Some(query) = &args.query {
        request.prepare(query)?;
    }
    if args.explain {
        explain(request.trace(), &listing, out);
        if args.query.is_some() {
            explain_routing(request.trace(), out);
        }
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
            &format!("{} {}", event.timestamp(), event.kind),
            format_args!(": {}", event.message),
        );
    }
}

fn explain(trace: &Trace, listing: &Listing, out: &mut Output) {
    out.line(format_args!(
        "Request {} loaded {}, and ran nothing.",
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

fn explain_routing(trace: &Trace, out: &mut Output) {
    let Routing { retrieved: Stage(retrieved), candidates: Stage(candidates), .. } = &trace.routing;
    if let Some(event) = trace.events.iter().find(|event| event.kind == WORDS_ALONE) {
        out.line(format_args!("{}.", event.message));
    }
    out.line(format_args!("For the message, the router retrieved {}.", count(retrieved.len(), "skill")));
    for Ranked { skill_id, score, reason, .. } in retrieved.iter().map(|ranked| &**ranked) {
        let is_it = |event: &&Event| event.metadata("skillId").is_some_and(|id| id == skill_id);
        let fate = match candidates.iter().position(|candidate| candidate.skill_id == *skill_id) {
            Some(0) => "It is selected",
            Some(_) => "It is listed in the catalog",
            None => trace.events.iter().find(is_it).map_or("It is no candidate", |event| &event.message),
        };
        out.line(format_args!("`{skill_id}` scores {score:.2} ({reason}). {fate}."));
    }
    if candidates.is_empty() {
        out.line("No skill is selected: none that policy allows reaches --min-score.");
    }
    let (catalog, skill) = (trace.context.catalog_tokens, trace.context.skill_tokens);
    out.line(format_args!(
        "The context takes about {catalog} tokens for the catalog, and {skill} for instructions."
    ));
}

/// Tells the operator of skills that fit the message and that policy denied, and of an endpoint that failed.
pub(super) fn warn_of_withheld(trace: &Trace, out: &mut Output) {
    if out.is_json() {
        return;
    }
    for event in trace.events.iter().filter(|event| [WITHHELD, WORDS_ALONE].contains(&event.kind)) {
        out.print(Stream::Err, WARNING, "note", format_args!(": {}", event.message));
    }
}
