//! `run`.

use super::args::{Global, Run};
use super::output::{Output, Stream, members};
use super::{FAILURE, Outcome, TIMED_OUT, exit_code, trace};
use crate::base::problem::Problem;
use crate::runtime::{RunOptions, RunResult};

pub(super) fn run(args: &Run, global: &Global, out: &mut Output) -> Outcome {
    let runtime = args.grants.apply(args.target.builder(global)).build()?;
    runtime.notices().iter().for_each(|notice| out.warn(notice));
    let (skill, script) = args.target.resolve(&runtime)?;
    let mut request = runtime.request();
    let result = request.run(&skill, script, RunOptions::new().args(&args.args).args(&args.trailing));
    let extra = trace::attach(args.target.trace, request.trace(), out);
    let result = match result {
        Ok(result) => result,
        Err(error) => {
            out.error(&error, extra);
            return Ok(exit_code(&error, true));
        }
    };
    if out.is_json() {
        let mut json = members(&result);
        json.extend(extra);
        out.json(&json);
    } else {
        print(&result, out);
    }
    let code = result.exit_code.or(result.signal.map(|signal| 128 + signal));
    Ok(code.map_or(TIMED_OUT, |code| u8::try_from(code).unwrap_or(FAILURE)))
}

fn print(result: &RunResult, out: &mut Output) {
    out.relay(Stream::Out, &result.stdout);
    out.relay(Stream::Err, &result.stderr);
    if result.truncated {
        out.warn(&Problem::new(
            "script.truncated",
            "the script's output was cut",
            "raise `scripts.maxOutputBytes`, or have it write to the workspace",
        ));
    }
    if result.timed_out {
        out.warn(&Problem::new(
            "script.timed_out",
            "the script was killed at its timeout",
            "raise --timeout-ms or `scripts.timeoutMs`",
        ));
    }
}
