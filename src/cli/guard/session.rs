//! Runs a guard, and prints its start and its summary.

use std::io::{self, IsTerminal};
use std::path::Path;

use skillbridge_base::words::count;
use skillbridge_guard::{Options, Start, Summary};
use skillbridge_servers::{mcp, serve};

use super::Guard;
use crate::cli::args::Global;
use crate::cli::exit::{CANCELLED, FAILURE, Outcome, exit_code};
use crate::cli::output::{BOLD, GOOD, Output, PLAIN, Stream, WARNING, error_members, members};
use crate::cli::run::{Input, with_stdio};

/// The most items of one list that are shown. `--json` has all.
const MAX_SHOWN: usize = 10;

pub(in crate::cli) fn run(args: &Guard, global: &Global, out: &mut Output) -> Outcome {
    let cancel = serve::cancel_at_signal();
    let options = Options {
        builder: args.grants.apply(global.builder([])),
        command: args.command.clone(),
        workspace: args.grants.workspace.clone().unwrap_or(out.base.clone()),
        skill_dirs: args.skill_dir.iter().map(|folder| out.base.join(folder)).collect(),
        has_terminal: io::stdin().is_terminal() && io::stdout().is_terminal() && !out.is_json(),
        cancel: cancel.clone(),
        serve_mcp: mcp::serve_worker,
        trial: None,
    };
    let debug = global.debug;
    let guard =
        skillbridge_guard::Guard::new(options, move |start| announce(start, &mut Output::new(false, debug)))?;
    let summary = with_stdio(Input::UnlessTerminal, out, |streams| guard.run(streams))?;
    if out.is_json() {
        let mut json = members(&summary.result);
        json.retain(|key, _| {
            matches!(&**key, "stdout" | "stderr" | "exitCode" | "signal" | "truncated" | "sandbox")
        });
        json.extend(members(&summary).into_iter().chain(summary.stopped_by.iter().flat_map(error_members)));
        out.json(&json);
    } else {
        summarise(&summary, out);
    }
    Ok(match (&summary.stopped_by, summary.result.shell_status()) {
        (Some(error), _) => exit_code(error, true),
        _ if cancel.is_cancelled() => CANCELLED,
        (None, Some(0)) if summary.result.truncated => FAILURE,
        (None, status) => status.and_then(|status| u8::try_from(status).ok()).unwrap_or(FAILURE),
    })
}

fn announce(Start { id, name, workspace, tier, skills, withheld, notes, notices }: &Start, out: &mut Output) {
    let skills = count(*skills, "skill");
    out.print(
        Stream::Err,
        GOOD,
        &format!("guard {id}"),
        format_args!(": {name} in {}, with {skills} ({tier})", workspace.display()),
    );
    for one in *withheld {
        let path = out.path(Path::new(&one.path));
        out.print(
            Stream::Err,
            WARNING,
            &format!("withheld[{}]", one.code),
            format_args!(": {}: {}", path.display(), one.reason),
        );
    }
    out.warn_all(notices);
    notes.iter().for_each(|note| out.print(Stream::Err, BOLD, "note", format_args!(": {note}")));
}

fn list(label: &str, items: Vec<String>, out: &mut Output) {
    let more =
        items.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    let shown: Vec<_> = items.into_iter().take(MAX_SHOWN).chain(more).collect();
    out.print(
        Stream::Err,
        BOLD,
        &format!("  {label}"),
        format_args!(": {}", if shown.is_empty() { "none".into() } else { shown.join(", ") }),
    );
}

fn summarise(summary: &Summary, out: &mut Output) {
    let Summary { id, trace_id, skills_used, hosts, refused, changes, hints, result, .. } = summary;
    out.print(Stream::Err, GOOD, &format!("guard {id}"), format_args!(": the agent {}", result.ending()));
    list("skills used", skills_used.iter().cloned().collect(), out);
    list("hosts reached", hosts.iter().cloned().collect(), out);
    let mut refused: Vec<_> = refused.iter().collect();
    refused.sort_by_key(|one| one.kind == "read");
    let refused = refused.into_iter().map(|one| super::allow::describe(one, out)).collect();
    list("refused", refused, out);
    let (in_git, files): (Vec<_>, Vec<_>) = changes.iter().partition(|(path, _)| path.contains("/.git/"));
    let files =
        files.into_iter().map(|(path, change)| format!("{} ({change})", out.path(path.as_ref()).display()));
    let in_git = (!in_git.is_empty()).then(|| format!("{} in .git", count(in_git.len(), "path")));
    list("changed", in_git.into_iter().chain(files).collect(), out);
    if summary.can_undo {
        out.print(Stream::Err, BOLD, "  to undo", format_args!(": skillbridge undo {id}"));
    }
    out.print(Stream::Err, BOLD, "  in the log", format_args!(": {trace_id}"));
    hints.iter().for_each(|hint| {
        out.print(
            Stream::Err,
            PLAIN,
            &format!("note[{}]", hint.kind),
            format_args!(": {}: {}", hint.target, hint.hint),
        )
    });
    if let Some(error) = &summary.stopped_by {
        out.print(Stream::Err, WARNING, "stopped", ": the guard ended the agent, since the policy changed");
        out.describe(Stream::Err, error);
    }
}
