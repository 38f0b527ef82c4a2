//! `workers`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::json;
use skillbridge_base::words::count;
use skillbridge_runtime::{Cancel, Error, Request};
use skillbridge_servers::{mcp, serve};
use skillbridge_workers::{self as workers, Dispatch, Effort, Status, Task, WorkerList, word};

use super::args::Global;
use super::exit::{CANCELLED, FAILURE, Outcome, SUCCESS, TIMED_OUT};
use super::output::{BAD, BOLD, GOOD, Output, PLAIN, Stream, WARNING, members, with_ok};
use super::served::Served;

#[derive(Subcommand)]
pub(super) enum Workers {
    /// Show which workers are installed and granted, and their quota
    List,
    /// Give a worker one task, and print its answer; exits 1 if the task fails
    Run(Box<Run>),
    /// Remove a worker's kept home and conversations, so that it starts from its `config` again
    Reset {
        /// The worker
        agent: String,
    },
}

#[derive(Args)]
pub(super) struct Run {
    /// The worker
    agent: String,
    /// The task, or - to read it from standard input
    message: String,
    /// The folder to work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// Go on with this session's conversation
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// One of the models that the worker offers
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// How hard the model is to think
    #[arg(long, value_enum)]
    effort: Option<Effort>,
    /// A folder of skills for a worker that is handed skills [default: the agents' skill folders]
    #[arg(long, value_name = "DIR")]
    skill_dir: Vec<PathBuf>,
}

pub(super) fn run(command: &Workers, global: &Global, out: &mut Output) -> Outcome {
    let workers = workers::Workers::new(mcp::serve_worker);
    let roots =
        if let Workers::Run(args) = command { Served::roots(&args.skill_dir, &out.base) } else { Vec::new() };
    let runtime = global.builder(&roots).build()?;
    let mut request = runtime.request();
    match command {
        Workers::List => {
            out.warn_all(&runtime.notices());
            list(&workers.roster(&request)?, out);
        }
        Workers::Run(args) => return run_task(args, &workers, &mut request, out),
        Workers::Reset { agent } => {
            let was_there = workers::Workers::reset(agent)?;
            match was_there {
                _ if out.is_json() => out.json(&json!({ "ok": true, "removed": was_there })),
                true => out.print(Stream::Out, GOOD, "removed", format_args!(" the home of {agent}")),
                false => out.line(format_args!("{agent} has no home yet")),
            }
        }
    }
    Ok(SUCCESS)
}

fn list(roster: &WorkerList, out: &mut Output) {
    if out.is_json() {
        return out.json(&with_ok(true, roster));
    }
    out.warn_all(&roster.warnings);
    let width = roster.agents.iter().map(|probe| probe.agent.len()).max().unwrap_or(0);
    for probe in &roster.agents {
        let (style, state) = match (probe.available, probe.granted) {
            (true, true) => (GOOD, "ready"),
            (true, false) => (WARNING, "not granted"),
            (false, _) => (PLAIN, "missing"),
        };
        let version = probe.version.as_ref().map(|version| format!("{version}; ")).unwrap_or_default();
        out.print(
            Stream::Out,
            style,
            &format!("{:width$}  {state:11}", probe.agent),
            format_args!("  {version}{}", probe.detail),
        );
        if probe.available && probe.granted {
            let windows = probe.quota.windows.iter().map(|window| {
                let until =
                    window.resets_at.as_ref().map(|reset| format!(" until {reset}")).unwrap_or_default();
                format!("; {}% left{until}", window.remaining_percent)
            });
            let details: String =
                windows.chain(probe.quota.reason.iter().map(|reason| format!(": {reason}"))).collect();
            out.line(format_args!("{:width$}  {:11}  quota {}{details}", "", "", probe.quota.status));
        }
    }
    let coordinator = &roster.coordinator;
    out.print(
        Stream::Out,
        BOLD,
        "mode",
        format_args!(": {} ({})", word(coordinator.mode), coordinator.mode_source),
    );
    if !coordinator.instructions.is_empty() {
        out.print(Stream::Out, BOLD, "preferences", format_args!(": {}", coordinator.instructions));
    }
}

fn run_task(args: &Run, workers: &workers::Workers, request: &mut Request, out: &mut Output) -> Outcome {
    let piped = || std::io::read_to_string(std::io::Read::take(std::io::stdin(), 2 << 20));
    let message = if args.message == "-" { piped() } else { Ok(args.message.clone()) };
    let asked = Dispatch {
        agent: args.agent.clone(),
        message: message
            .map_err(|error| Error::usage(format!("cannot read the task: {error}"), "send it as UTF-8"))?,
        cwd: out.base.join(&args.cwd).to_string_lossy().into(),
        session_id: args.session.clone(),
        model: args.model.clone(),
        effort: args.effort,
        title: None,
        user_requested: true,
    };
    let (interrupted, id) = (serve::cancel_at_signal(), workers.dispatch(request, &asked)?.task_id);
    let task = follow(workers, request, &id, &interrupted, out);
    workers.shut_down();
    let task = task?;
    let result = workers::Workers::result(request, &task)?;
    if out.is_json() {
        let head = members(&json!({ "ok": task.status == Status::Completed, "result_text": result }));
        let code = task.error.as_ref().map(|_| ("code".into(), "worker.failed".into()));
        out.json(&head.into_iter().chain(members(&task)).chain(code).collect::<serde_json::Map<_, _>>());
    } else {
        if !result.is_empty() {
            out.content(format!("{}\n", result.trim_end()).as_bytes());
        }
        report(&task, out);
    }
    Ok(match task.status {
        Status::Completed => SUCCESS,
        Status::Cancelled => CANCELLED,
        _ if task.stop_reason.as_deref() == Some("stalled") => TIMED_OUT,
        _ => FAILURE,
    })
}

/// Waits for the task to end, and prints its activity meanwhile.
fn follow(
    workers: &workers::Workers,
    request: &Request,
    id: &str,
    interrupted: &Cancel,
    out: &mut Output,
) -> Result<Task, Error> {
    let mut shown = None;
    loop {
        let task = workers.wait(request, id, Duration::from_millis(200), interrupted)?;
        if task.status.is_final() {
            return Ok(task);
        }
        if interrupted.is_cancelled() {
            return workers.cancel(request, id);
        }
        let latest =
            task.recent_activity.last().filter(|latest| shown.as_ref() != Some(*latest) && !out.is_json());
        if let Some(latest) = latest {
            out.print(Stream::Err, BOLD, "working", format_args!(": {latest}"));
            shown = Some(latest.clone());
        }
    }
}

fn report(task: &Task, out: &mut Output) {
    let mut tell =
        |style, label: &str, text: &str| out.print(Stream::Err, style, label, format_args!(": {text}"));
    for path in &task.files_changed {
        tell(BOLD, "changed", path);
    }
    if let more @ 1.. = task.files_changed_total.saturating_sub(task.files_changed.len()) {
        tell(BOLD, "changed", &count(more, "more file"));
    }
    for change in &task.protected_changes {
        tell(
            WARNING,
            "protected",
            &format!("{} was {}; look at it before you trust it", change.path, change.change),
        );
    }
    for denial in &task.denials {
        tell(WARNING, "refused", &format!("{} {}; {}", denial.kind, denial.target, denial.hint));
    }
    for warning in &task.warnings {
        tell(WARNING, "warning", warning);
    }
    if let Some(error) = &task.error {
        tell(BAD, "error", error);
    }
    let stderr_tail = task.failure.iter().flat_map(|failure| &failure.stderr_summary);
    stderr_tail.flat_map(|summary| summary.lines()).for_each(|line| tell(PLAIN, "  stderr", line));
    let reason = task.stop_reason.as_deref().unwrap_or_default();
    tell(BOLD, &word(task.status), &format!("{reason}; go on with --session {}", task.session_id));
}
