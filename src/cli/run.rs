//! `run` and `sandbox`.

use std::io::{self, IsTerminal, PipeReader};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};

use clap::Args;
use serde_json::{Map, Value};
use skillbridge_base::problem::Problem;
use skillbridge_base::words::count;
use skillbridge_policy::Action;
use skillbridge_runtime::{Error, RunOptions, RunResult, Runtime, Streams};
use skillbridge_skill::ledger::Want;

use super::args::{Global, Grants, ScriptArgs, Target, skill_at};
use super::exit::{FAILURE, Outcome, TIMED_OUT, exit_code};
use super::output::{BOLD, Output, Stream, WARNING, members};
use super::{allow, trace};

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    pub(super) target: Target,
    #[command(flatten)]
    pub(super) args: ScriptArgs,
    #[command(flatten)]
    pub(super) grants: Grants,
}

#[derive(Args)]
pub(super) struct Sandbox {
    /// Run it for the skill or plugin in this folder: with its checks, its grants and its scanned files
    #[arg(long, value_name = "DIR")]
    skill: Option<PathBuf>,
    /// Look for policy above this folder, and start in the working directory if the command may see it
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Print the request's trace: on stderr, or as `trace` in the JSON
    #[arg(long)]
    trace: bool,
    /// The program and its arguments. No shell sees them; for one, use `sh -c '…'`
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    grants: Grants,
}

pub(super) fn run(args: &Run, global: &Global, out: &mut Output) -> Outcome {
    let runtime = args.grants.apply(args.target.builder(global)).build()?;
    out.warn_all(&runtime.notices());
    let (skill, script) = args.target.resolve(&runtime)?;
    let mut request = runtime.request();
    let result = with_stdio(Input::UnlessTerminal, out, |streams| {
        request.stream_script(&skill, script, args.args.options(), Some(streams))
    });
    let lacks = Lacks::of(&result, &runtime, &skill, args.args.words());
    lacks.report(result, trace::attach(args.target.trace, request.trace(), out), out)
}

pub(super) fn sandbox(args: &Sandbox, global: &Global, out: &mut Output) -> Outcome {
    // With `--project` the hook wrote the command, for a skill that the agent has loaded.
    let builder = args.project.iter().fold(global.builder(&args.skill), |builder, project| {
        builder.project(project).forgiving_frontmatter()
    });
    let runtime = args.grants.apply(builder.acting_on_plugins()).build()?;
    out.warn_all(&runtime.notices());
    let skill = args.skill.as_ref().map(|folder| skill_at(folder, &runtime)).transpose()?;
    let (program, rest) = args
        .command
        .split_first()
        .ok_or_else(|| Error::usage("there is no command", "put one after `--`"))?;

    let mut request = runtime.request();
    let result = with_stdio(Input::Always, out, |streams| {
        request.stream_command(skill.as_deref(), program, RunOptions::new().args(rest), Some(streams))
    });
    let lacks = skill.map(|skill| Lacks::of(&result, &runtime, &skill, [].into_iter())).unwrap_or_default();
    lacks.report(result, trace::attach(args.trace, request.trace(), out), out)
}

/// What a run lacked, and the one command that supplies it.
#[derive(Default)]
struct Lacks {
    /// What would have stopped a denied run later on.
    foreseen: Vec<Want>,
    command: Option<String>,
}

impl Lacks {
    fn of<'a>(
        result: &Result<RunResult, Error>,
        runtime: &Runtime,
        skill: &str,
        args: impl Iterator<Item = &'a String>,
    ) -> Self {
        let mut wants = match result {
            Ok(result) => result.wants.clone(),
            Err(Error::Denied(denial)) => runtime.wants_of(skill, denial),
            Err(_) => Vec::new(),
        };
        let mut foreseen = Vec::new();
        let lacks_package = wants.iter().any(|want| matches!(want, Want::Package(_)));
        if lacks_package || (result.is_err() && !wants.is_empty()) {
            foreseen = runtime.request().missing_packages(skill);
        }
        if !wants.is_empty() && (lacks_package || result.is_err()) {
            foreseen.extend(workspace_for(args, runtime, skill));
        }
        foreseen.retain(|want| !wants.contains(want));
        runtime.remember(skill, &foreseen);
        wants.extend(foreseen.iter().cloned());
        let state = runtime.state();
        let subject = state.find(skill).ok().filter(|_| !wants.is_empty()).map(|(subject, _)| subject.skill);
        Self {
            foreseen,
            command: subject.map(|skill| allow::command(&skill.folder.place(), &skill.ids.declared, &wants)),
        }
    }

    fn report(
        self,
        result: Result<RunResult, Error>,
        mut extra: Map<String, Value>,
        out: &mut Output,
    ) -> Outcome {
        extra.extend(self.command.clone().map(|command| ("allow".into(), command.into())));
        let code = report(result, extra, members, out)?;
        if let Some(command) = self.command.filter(|_| !out.is_json()) {
            for want in &self.foreseen {
                out.print(Stream::Err, WARNING, "also[missing]", format_args!(": it may need to {want}"));
            }
            out.print(Stream::Err, BOLD, "to allow", format_args!(": the user can run `{command}`"));
        }
        Ok(code)
    }
}

/// The working directory, if an argument names a file in it that the script could not read.
fn workspace_for<'a>(
    mut args: impl Iterator<Item = &'a String>,
    runtime: &Runtime,
    skill: &str,
) -> Option<Want> {
    let cwd = std::env::current_dir().ok()?;
    let is_out_of_reach = |arg: &String| {
        let path = std::path::Path::new(arg).canonicalize().ok().filter(|path| path.starts_with(&cwd));
        let decision =
            path.and_then(|path| runtime.explain(skill, Action::ReadPath, &path.to_string_lossy()).ok());
        decision.is_some_and(|decision| !decision.allowed)
    };
    let want = args.any(is_out_of_reach).then_some(Want::Write(cwd))?;
    runtime.why_not_allowed(skill, &want).is_ok_and(|why| why.is_none()).then_some(want)
}

/// When our own standard input is passed on.
#[derive(PartialEq, Eq)]
pub(super) enum Input {
    Always,
    /// A script that reads its input must not hang on a terminal where nobody expects to type.
    UnlessTerminal,
}

/// Runs a script with this process's input and output. With `--json` the output is collected.
pub(super) fn with_stdio<T>(
    input: Input,
    out: &mut Output,
    run: impl FnOnce(Streams) -> Result<T, Error>,
) -> Result<T, Error> {
    let has_input = input == Input::Always || !io::stdin().is_terminal();
    let no_input = |error: io::Error| {
        let message = format!("cannot pass the input on: {error}");
        Error::Start(Problem::new("script.no_input", message, "check what the input is redirected from"))
    };
    let (on_failure, failure) = mpsc::channel();
    let stdin = has_input.then(|| piped_stdin(on_failure)).transpose().map_err(no_input)?;
    let is_json = out.is_json();
    let mut relay = |stream, bytes: &[u8]| {
        out.relay(stream, bytes);
        out.is_open(stream)
    };
    let result = run(Streams { stdin, output: (!is_json).then_some(&mut relay) })?;
    // After a read error the script saw only the end of its input, so its result cannot be trusted.
    failure.try_recv().map_or(Ok(result), |error| Err(no_input(error)))
}

/// Passes this process's input through a pipe. The thread that fills it ends with this process.
fn piped_stdin(on_failure: Sender<io::Error>) -> io::Result<PipeReader> {
    let (reader, mut writer) = io::pipe()?;
    std::thread::Builder::new().spawn(move || {
        while let Err(error) = io::copy(&mut io::stdin().lock(), &mut writer) {
            match error.kind() {
                // Whoever started us has left the input in non-blocking mode.
                io::ErrorKind::WouldBlock => std::thread::sleep(std::time::Duration::from_millis(5)),
                io::ErrorKind::BrokenPipe => break,
                _ => return drop(on_failure.send(error)),
            }
        }
    })?;
    Ok(reader)
}

/// `extra` are further members for the JSON, which `to_json` makes of a result.
pub(super) fn report(
    result: Result<RunResult, Error>,
    extra: Map<String, Value>,
    to_json: fn(&RunResult) -> Map<String, Value>,
    out: &mut Output,
) -> Outcome {
    let result = match result {
        Ok(result) => result,
        Err(error) => {
            out.error(&error, extra);
            return Ok(exit_code(&error, true));
        }
    };
    if out.is_json() {
        let mut json = to_json(&result);
        json.extend(extra);
        out.json(&json);
    } else {
        print_result(&result, out);
    }
    Ok(match result.shell_status() {
        None => TIMED_OUT,
        Some(0) if result.truncated => FAILURE,
        Some(code) => u8::try_from(code).unwrap_or(FAILURE),
    })
}

pub(super) fn print_result(result: &RunResult, out: &mut Output) {
    out.relay(Stream::Out, &result.stdout);
    out.relay(Stream::Err, &result.stderr);
    explain(result, Stream::Err, out);
}

/// Prints the denials and hints.
pub(super) fn explain(result: &RunResult, stream: Stream, out: &mut Output) {
    let denials = result
        .denials
        .iter()
        .map(|denial| (format!("denied[{}]", denial.kind), &denial.target, &denial.hint));
    let hints = result.hints.iter().map(|hint| (format!("note[{}]", hint.kind), &hint.target, &hint.hint));
    for (label, target, hint) in denials.chain(hints) {
        out.print(stream, WARNING, &label, format_args!(": {target}"));
        out.print(stream, BOLD, "  hint", format_args!(": {hint}"));
    }
    // A program that reads the script's error output gets nothing here that the script did not say.
    if result.undo_id.is_some() && io::stderr().is_terminal() {
        let paths = count(result.changes.len() + result.changes_omitted, "path");
        out.print(
            stream,
            BOLD,
            "changed",
            format_args!(": {paths}; `skillbridge undo` lists them, and can put them back"),
        );
    }
}
