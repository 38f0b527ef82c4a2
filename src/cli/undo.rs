//! `undo`.

use clap::Args;

use super::exit::Outcome;
use super::output::Output;

#[derive(Args)]
pub(super) struct Undo {
    /// The run's `undoId`, as its result or `--list` gives it [default: the last run that changed this folder]
    run: Option<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Only list what the run changed, and the earlier runs in this folder
    #[arg(long)]
    list: bool,
    /// Only show what the run changed, line by line
    #[arg(long)]
    diff: bool,
}

#[cfg(target_os = "linux")]
pub(super) use self::on_linux::run;

#[cfg(not(target_os = "linux"))]
pub(super) fn run(_: &Undo, _: &mut Output) -> Outcome {
    Err(skillbridge_runtime::Error::usage(
        "no run can change your files on this system", "use `undo` on Linux",
    ))
}

#[cfg(target_os = "linux")]
mod on_linux {
    use std::io::{self, IsTerminal};

    use serde_json::{Value, json};
    use skillbridge_base::problem::Problem;
    use skillbridge_base::words::count;
    use skillbridge_runtime::Error;
    use skillbridge_undo::{Entry, Run, Status};

    use super::{Outcome, Output, Undo};
    use crate::cli::escape::escape;
    use crate::cli::exit::{FAILURE, SUCCESS, success_if};
    use crate::cli::output::{BOLD, GOOD, PLAIN, Stream, WARNING};

    /// The most paths that are shown before the question, and the most earlier runs. `--list` shows every path.
    const MAX_SHOWN: usize = 50;
    const MAX_EARLIER: usize = 10;

    pub(in crate::cli) fn run(args: &Undo, out: &mut Output) -> Outcome {
        let (run, earlier) = Run::find(args.run.as_deref()).map_err(Error::NotFound)?;
        let earlier: Vec<_> = earlier.into_iter().take(MAX_EARLIER).collect();
        let only_shows = args.list || args.diff;
        let mut entries = run.entries().map_err(Error::Store)?;
        let stream = if only_shows { Stream::Out } else { Stream::Err };
        if !out.is_json() || !(only_shows || args.yes) {
            show(&run, &entries, if only_shows { usize::MAX } else { MAX_SHOWN }, stream, out);
        }
        let has_work = entries.iter().any(|entry| entry.status != Status::Restored);
        if !only_shows && has_work {
            if !args.yes && !confirm(out)? {
                out.print(Stream::Err, PLAIN, "", "Nothing was changed.");
                return Ok(FAILURE);
            }
            entries = run.undo().map_err(Error::Store)?;
        }
        let kept: Vec<_> = entries.iter().filter(|entry| matches!(entry.status, Status::Kept(_))).collect();
        let is_whole = only_shows || (kept.is_empty() && !run.is_partial());
        if out.is_json() {
            let changes: Vec<_> = entries.iter().map(|entry| entry_json(&run, entry, args.diff)).collect();
            let earlier: Vec<_> = earlier.iter().map(run_json).collect();
            out.json(
                &json!({ "ok": is_whole, "run": run_json(&run), "changes": changes, "earlier": earlier }),
            );
        } else if args.diff {
            for diff in entries
                .iter()
                .filter_map(|entry| run.diff(entry, &out.path(entry.path())))
                .collect::<Vec<_>>()
            {
                out.content(escape(&diff, "\n\t").as_bytes());
            }
        } else if args.list || !has_work {
            if !has_work {
                out.line("All of it has already been put back.");
            }
            for other in &earlier {
                let changes = other.changes().map(|paths| format!(" changed {}", count(paths, "path")));
                out.print(
                    Stream::Out,
                    BOLD,
                    "earlier",
                    format_args!(": {}{}", heading(other), changes.unwrap_or_default()),
                );
            }
            if let Some(next) = earlier.first().filter(|_| !has_work) {
                out.line(format_args!("To go further back, run `skillbridge undo {}`.", next.id()));
            }
        } else {
            for entry in &kept {
                let (path, why) = (out.path(entry.path()), entry.status.reason().unwrap_or_default());
                out.print(Stream::Out, WARNING, "kept", format_args!(": {}: {why}", path.display()));
            }
            out.print(
                Stream::Out,
                GOOD,
                "restored",
                format_args!(": {}", count(entries.len() - kept.len(), "path")),
            );
            if let Some(folder) = run.replaced() {
                out.line(format_args!(
                    "Copies of what this replaced are in {} for up to 7 days.",
                    folder.display()
                ));
            }
        }
        Ok(if only_shows { SUCCESS } else { success_if(is_whole) })
    }

    fn heading(run: &Run) -> String {
        format!("{} at {} ({})", run.id(), run.started(), run.label())
    }

    fn show(run: &Run, entries: &[Entry], most: usize, stream: Stream, out: &mut Output) {
        out.print(
            stream,
            BOLD,
            "run",
            format_args!(" {} changed {}:", heading(run), count(entries.len(), "path")),
        );
        for entry in entries.iter().take(most) {
            let remark = match &entry.status {
                Status::Pending => String::new(),
                Status::Restored => " (already put back)".into(),
                Status::Kept(why) => format!(" (stays: {why})"),
            };
            let path = out.path(entry.path());
            out.print(stream, PLAIN, "", format_args!("  {:8}  {}{remark}", entry.change(), path.display()));
        }
        if entries.len() > most {
            out.print(
                stream,
                PLAIN,
                "",
                format_args!("  and {} more, which --list shows", entries.len() - most),
            );
        }
        if run.is_partial() {
            out.print(stream, WARNING, "warning", ": the run changed further paths, which are not on record");
        }
    }

    fn confirm(out: &mut Output) -> Result<bool, Error> {
        if !io::stdin().is_terminal() {
            let problem =
                Problem::new("usage", "there is no terminal to ask on", "check the list, then pass --yes");
            return Err(Error::Usage(problem));
        }
        Ok(out.confirm("Put these back?"))
    }

    fn run_json(run: &Run) -> Value {
        json!({ "id": run.id(), "label": run.label(), "started": run.started(), "replaced": run.replaced().map(|folder| folder.display().to_string()) })
    }

    fn entry_json(run: &Run, entry: &Entry, with_diff: bool) -> Value {
        json!({
            "path": entry.path().to_string_lossy(),
            "change": entry.change(),
            "status": entry.status.name(),
            "reason": entry.status.reason(),
            "diff": with_diff.then(|| run.diff(entry, entry.path())).flatten(),
        })
    }
}
