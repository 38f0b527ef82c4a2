//! The command line. It translates arguments and results, and decides nothing.

mod args;
mod audit;
mod diagnostics;
mod doctor;
mod eval;
mod guarantees;
mod help;
mod hook;
mod install;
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
mod setup;
mod telemetry;
mod test;
mod trace;
mod workers;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command, Format};
use self::output::Output;
use self::telemetry::Telemetry;
use crate::base::words::one_line;
use crate::runtime::{Error, RELAY_FLAG, relay};

const SUCCESS: u8 = 0;
/// Findings, a failed check, a denied read, or something not found.
const FAILURE: u8 = 1;
/// Bad usage or bad policy.
const USAGE: u8 = 2;
const TIMED_OUT: u8 = 124;
/// A script was denied, or could not be started.
const NOT_RUN: u8 = 126;

/// A command's exit code, or the error that it leaves to be reported.
type Outcome = Result<u8, Error>;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let arguments = arguments();
    if arguments.get(1).is_some_and(|first| first == RELAY_FLAG) {
        return relay().map_or(FAILURE, |()| SUCCESS).into();
    }
    let is_skill = program(&arguments) == Some("skill");
    let parsed = if is_skill {
        install::as_skill(arguments)
    } else {
        Cli::try_parse_from(&arguments).map_err(|error| {
            usage_error(&help::grouped().try_get_matches_from(&arguments).err().unwrap_or(error))
        })
    };
    let cli = match parsed {
        Ok(cli) => cli,
        Err(code) => return code.into(),
    };
    let asks_for_json = matches!(&cli.command, Command::Lint(args) | Command::Validate(args) if args.format == Some(Format::Json));
    let mut out = Output::new(cli.global.json || asks_for_json, cli.global.debug);
    out.is_skill = is_skill;
    let is_run = matches!(
        cli.command,
        Command::Run(_)
            | Command::Exec(_)
            | Command::Sandbox(_)
            | Command::Tool(_)
            | Command::Workers(workers::Workers::Run(_))
    );
    let is_server = matches!(cli.command, Command::Mcp(_) | Command::Proxy(_));
    let decides_at_once = is_run
        || matches!(
            cli.command,
            Command::Read(_) | Command::Search(_) | Command::Activate(_) | Command::Trace(_)
        );
    let has_requests = decides_at_once
        || is_server
        || matches!(
            cli.command,
            Command::Install(_) | Command::Workers(_) | Command::Update(_) | Command::Uninstall(_)
        );
    if decides_at_once {
        crate::policy::parse_ahead();
    }
    let telemetry = has_requests.then(|| Telemetry::start(is_server, &mut out));
    let code = dispatch(cli, &mut out).unwrap_or_else(|error| {
        out.error(&error, serde_json::Map::new());
        if is_skill { FAILURE } else { exit_code(&error, is_run) }
    });
    telemetry.into_iter().for_each(Telemetry::finish);
    out.finish(code).into()
}

fn program(arguments: &[OsString]) -> Option<&str> {
    Path::new(arguments.first()?).file_stem()?.to_str()
}

/// Under the name of one of SkillBridge's programs, it is that program.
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

fn dispatch(Cli { global, command }: Cli, out: &mut Output) -> Outcome {
    match command {
        Command::Quickstart => quickstart::run(out),
        Command::Lint(args) | Command::Validate(args) => lint::run(&args, &global, out),
        Command::Rules { id } => rules::run(id.as_deref(), &global, out),
        Command::Scan(args) => scan::run(&args, &global, out),
        Command::Search(args) => route::search(&args, &global, out),
        Command::Activate(args) => route::activate(&args, &global, out),
        Command::Exec(args) => route::exec(&args, &global, out),
        Command::Eval(args) => eval::run(&args, &global, out),
        Command::Read(args) => read::run(&args, &global, out),
        Command::Run(args) => run::run(&args, &global, out),
        Command::Sandbox(args) => run::sandbox(&args, &global, out),
        Command::Test(args) => test::run(&args, &global, out),
        Command::Repo(args) => repo::run(&args, &global, out),
        Command::Workers(command) => workers::run(&command, &global, out),
        Command::Find(args) => install::find(&args, &global, out),
        Command::Preview(args) => install::preview(&args, &global, out),
        Command::Install(args) => install::install(&args, &global, out),
        Command::Uninstall(args) => install::uninstall(&args, &global, out),
        Command::List(args) => install::list(&args, &global, out),
        Command::Show(args) => install::show(&args, &global, out),
        Command::Update(args) => install::update(&args, &global, out),
        Command::Verify(args) => install::verify(&args, &global, out),
        Command::Tool(args) => install::tool(&args, &global, out),
        Command::Trace(args) => trace::run(&args, &global, out),
        Command::Mcp(args) => mcp::run(&args, &global, out),
        Command::Proxy(args) => proxy::run(&args, &global, out),
        Command::Hook(args) => hook::run(&args, &global, out),
        Command::Setup(args) => setup::run(&args, &global, out),
        Command::Policy(command) => policy::run(&command, &global, out),
        Command::Audit(command) => audit::run(&command, &global, out),
        Command::Doctor(args) => doctor::run(&args, &global, out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "skillbridge", &mut script);
            if out.is_json() {
                out.json(&serde_json::json!({ "shell": shell.to_string(), "script": String::from_utf8_lossy(&script) }));
            } else {
                out.content(&script);
            }
            Ok(SUCCESS)
        }
    }
}

fn exit_code(error: &Error, is_run: bool) -> u8 {
    match error {
        Error::Usage(_) | Error::Policy(_) => USAGE,
        Error::Denied(_) | Error::Start(_) if is_run => NOT_RUN,
        _ => FAILURE,
    }
}

fn usage_error(error: &clap::Error) -> u8 {
    let wants_json = std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json");
    if !(wants_json && error.use_stderr()) {
        // Help and the version come this way too. If they cannot be printed, nor can that fact.
        let _ = error.print();
        return if error.use_stderr() { USAGE } else { SUCCESS };
    }
    let mut out = Output::new(true, false);
    out.error(&Error::usage(cause(error), "see `skillbridge --help`"), serde_json::Map::new());
    out.finish(USAGE)
}

/// On one line, and without the usage.
fn cause(error: &clap::Error) -> String {
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    one_line(cause)
}
