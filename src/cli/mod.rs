//! The command line. It translates arguments and results, and decides nothing.

mod allow;
mod args;
mod audit;
mod audit_summary;
mod by_name;
mod clean;
mod commands;
mod diagnostics;
mod doctor;
mod escape;
mod eval;
mod exit;
mod guarantees;
mod guard;

mod hook;
mod install;
mod inventory;
mod lint;
mod mcp;
mod models;
mod output;
mod policy;
mod proxy;
mod quickstart;
mod read;
mod repo;
mod route;
mod rules;
mod run;
mod scan;
mod served;
mod setup;
mod sign;
mod signals;
mod skill_program;
mod telemetry;
mod test;
mod trace;
mod undo;
mod usage;
mod workers;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use skillbridge_runtime::{RELAY_FLAG, relay};

use self::commands::{Command, dispatch};
use self::exit::{FAILURE, SUCCESS, exit_code};
use self::output::Output;
use self::signals::Shutdown;
use self::telemetry::Telemetry;

/// Runs the command that the process's arguments name.
pub(crate) fn main() -> ExitCode {
    let arguments = arguments();
    if arguments.get(1).is_some_and(|first| first == RELAY_FLAG) {
        return relay().map_or(FAILURE, |()| SUCCESS).into();
    }
    if let Some(code) = guard::inside::as_stand_in(&arguments) {
        return code.into();
    }
    let is_skill = program(&arguments) == Some("skill");
    let parsed = if is_skill { skill_program::parse(arguments) } else { usage::parse(&arguments) };
    let cli = match parsed {
        Ok(cli) => cli,
        Err(code) => return code.into(),
    };
    let asks_for_json =
        matches!(&cli.command, Command::Lint(args) | Command::Validate(args) if args.asks_for_json());
    let mut out = Output::new(cli.global.json || asks_for_json, cli.global.debug);
    out.is_skill = is_skill;
    let is_run = cli.command.runs_a_program();
    if let Some(code) = guard::inside::take_over(&cli.command, &mut out) {
        return out.finish(code).into();
    }
    if cli.command.decides_at_once() {
        skillbridge_policy::parse_ahead();
    }
    match &cli.command {
        Command::Hook(_) => {}
        Command::Guard(_)
        | Command::Mcp(_)
        | Command::Proxy(_)
        | Command::Workers(workers::Workers::Run(_)) => {
            signals::watch(Shutdown::Graceful);
        }
        _ => signals::watch(Shutdown::Immediate),
    }
    let telemetry = cli.command.makes_requests().then(|| Telemetry::start(cli.command.is_server(), &mut out));
    let code = dispatch(cli, &mut out).unwrap_or_else(|error| {
        out.error(&error, serde_json::Map::new());
        if is_skill { FAILURE } else { exit_code(&error, is_run) }
    });
    if let Some(telemetry) = telemetry {
        telemetry.finish();
    }
    signals::wait_if_signalled();
    out.finish(code).into()
}

fn program(arguments: &[OsString]) -> Option<&str> {
    Path::new(arguments.first()?).file_stem()?.to_str()
}

/// The process's arguments. A link named after one of SkillBridge's servers starts that server.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let command = match program(&arguments) {
        _ if arguments.get(1).is_some_and(|first| first == RELAY_FLAG) => return arguments,
        Some("skillbridge-mcp-server") => "mcp",
        Some("skillbridge-openai-proxy") => "proxy",
        _ => return arguments,
    };
    arguments.splice(..1, ["skillbridge", command].map(Into::into));
    arguments
}
