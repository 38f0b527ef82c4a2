//! `run` and `sandbox`.

use std::io::{self, PipeReader};

use serde_json::{Map, Value};

use super::args::{Global, Run, Sandbox, skill_at};
use super::output::{BAD, BOLD, Output, Stream, WARNING, members};
use super::{FAILURE, Outcome, TIMED_OUT, exit_code, trace};
use crate::runtime::{Error, RunOptions, RunResult, RuntimeBuilder, Streams};

pub(super) fn run(args: &Run, global: &Global, out: &mut Output) -> Outcome {
    let runtime = args.grants.apply(args.target.builder(global)).build()?;
    runtime.notices().iter().for_each(|notice| out.warn(notice));
    let (skill, script) = args.target.resolve(&runtime)?;
    let mut request = runtime.request();
    let result = request.run(&skill, script, args.args.options());
    report(result, trace::attach(args.target.trace, request.trace(), out), members, out)
}

pub(super) fn sandbox(args: &Sandbox, global: &Global, out: &mut Output) -> Outcome {
    let builder = args.project.iter().fold(global.builder(&args.skill), RuntimeBuilder::project);
    let runtime = args.grants.apply(builder).build()?;
    runtime.notices().iter().for_each(|notice| out.warn(notice));
    let skill = args.skill.as_ref().map(|folder| skill_at(folder, &runtime)).transpose()?;
    let (program, rest) = args
        .command
        .split_first()
        .ok_or_else(|| Error::usage("there is no command", "put one after `--`"))?;

    let is_json = out.is_json();
    let mut relay = |stream, bytes: &[u8]| {
        out.relay(stream, bytes);
        out.is_read(stream)
    };
    let streams = Streams { stdin: piped_stdin(), output: (!is_json).then_some(&mut relay) };
    let mut request = runtime.request();
    let result =
        request.stream_command(skill.as_deref(), program, RunOptions::new().args(rest), Some(streams));
    report(result, trace::attach(args.trace, request.trace(), out), members, out)
}

/// Our own input, through a pipe. The thread that fills it ends with this process.
fn piped_stdin() -> Option<PipeReader> {
    let (reader, mut writer) = io::pipe().ok()?;
    std::thread::Builder::new().spawn(move || io::copy(&mut io::stdin().lock(), &mut writer)).ok()?;
    Some(reader)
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
    Ok(result.shell_status().map_or(TIMED_OUT, |code| u8::try_from(code).unwrap_or(FAILURE)))
}

pub(super) fn print_result(result: &RunResult, out: &mut Output) {
    out.relay(Stream::Out, &result.stdout);
    out.relay(Stream::Err, &result.stderr);
    explain(result, Stream::Err, out);
}

/// What the sandbox has to add to a script's own output.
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
    for change in &result.protected_changes {
        out.print(
            stream,
            BAD,
            "warning[workspace.protected]",
            format_args!(": {} was {} during the run", change.path, change.change),
        );
        out.print(stream, BOLD, "  remedy", ": review it before you or an agent next work in that folder");
    }
}
