//! The list of commands, and the function that runs each.

use clap::{CommandFactory, Parser, Subcommand};
use serde_json::json;

use super::args::{Doctor, Global, Roots, Target};
use super::audit::Audit;
use super::eval::Eval;
use super::exit::{Outcome, SUCCESS};
use super::hook::Hook;
use super::lint::Lint;
use super::mcp::Mcp;
use super::output::Output;
use super::policy::Policy;
use super::proxy::Proxy;
use super::repo::Repo;
use super::route::{Activate, Exec, Search};
use super::run::{Run, Sandbox};
use super::setup::Setup;
use super::test::Test;
use super::trace::TraceArgs;
use super::workers::Workers;
use super::{
    allow, audit, clean, doctor, eval, guard, hook, install, inventory, lint, mcp, policy, proxy, quickstart,
    read, repo, route, rules, run, scan, setup, sign, test, trace, undo, workers,
};

/// A security gateway for agent skills: scan them, decide by policy, run them in a sandbox
#[derive(Parser)]
#[command(name = "skillbridge", version, propagate_version = true, max_term_width = 100)]
pub(super) struct Cli {
    #[command(flatten)]
    pub(super) global: Global,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    /// See the gate at work on built-in examples; needs no network or set-up
    Quickstart,
    /// Run an agent, and all that it starts, in the sandbox, with only the skills that policy admits
    Guard(guard::Guard),
    /// Check skills and plugins for malicious content and for faults; exits 1 on errors
    Lint(Lint),
    /// The same as `lint`
    Validate(Lint),
    /// List the skills and plugins that each agent would load here; exits 1 on errors
    Inventory(inventory::Flags),
    /// List the scanner's rules, or explain one
    Rules {
        /// The rule to explain
        id: Option<String>,
    },
    /// List skills, with the hosts, variables, programs and paths that they use
    Scan(Roots),
    /// Find the skills that fit a message
    Search(Search),
    /// Print the context that a model would be given for a message
    Activate(Activate),
    /// Find the skill that fits a message, and run its script in the sandbox
    Exec(Exec),
    /// Measure the router on labelled messages
    Eval(Eval),
    /// Print a file of a skill, if policy allows it
    #[command(
        override_usage = "skillbridge read [OPTIONS] <ROOT> <SKILL> <FILE>\n       skillbridge read [OPTIONS] <SKILL_DIR|NAME> <FILE>"
    )]
    Read(Target),
    /// Run a script of a skill in the sandbox, if policy allows it
    #[command(
        override_usage = "skillbridge run [OPTIONS] <ROOT> <SKILL> <FILE> [-- <ARGS>...]\n       skillbridge run [OPTIONS] <SKILL_DIR|NAME> <FILE> [-- <ARGS>...]"
    )]
    Run(Run),
    /// Grant a skill or a running guard what it was refused
    Allow(allow::Allow),
    /// Show and free the space in which skills keep their homes and temporary files
    Clean(clean::Clean),
    /// Run any command in the sandbox, under the same gate
    Sandbox(Sandbox),
    /// Put back what the last run in this folder changed; exits 1 if some of it must stay
    Undo(undo::Undo),
    /// Test what skills do, and that malicious ones stay contained; exits 1 on a failure
    Test(Box<Test>),
    /// Tell how this repository is built and tested, and verify that in the sandbox
    Repo(Box<Repo>),
    /// List the coding agents that can be given tasks, or give one a task in the sandbox
    #[command(subcommand)]
    Workers(Workers),
    /// Search GitHub and ClawHub for skills
    Find(install::Find),
    /// Fetch and scan a source's skills, and install nothing
    Preview(install::Preview),
    /// Install skills, if policy admits them; with no source, restore the locked ones
    Install(install::Install),
    /// Remove an installed skill
    Uninstall(install::Named),
    /// List the installed skills
    List(install::Place),
    /// Print an installed skill
    Show(install::Named),
    /// Bring locked skills up to what their sources have now
    Update(install::Update),
    /// Compare the installed skills with skillbridge.lock, or check a folder's signatures; exits 1 if any fails
    Verify(install::Verify),
    /// Sign skills, so that policy can know them by their signer
    Sign(sign::Sign),
    /// Run a tool of an installed skill's manifest.json in the sandbox
    Tool(install::Tool),
    /// Scan skills, route a message if there is one, and print the trace
    Trace(TraceArgs),
    /// Serve skills to agents over the Model Context Protocol
    Mcp(Mcp),
    /// Give skills to any program that calls OpenAI's or Anthropic's API
    Proxy(Proxy),
    /// Judge an agent's tool call, given on standard input
    Hook(Hook),
    /// Print an agent's MCP and hook configuration, or write it
    Setup(Setup),
    /// Write, approve, check, explain and test policy
    #[command(subcommand)]
    Policy(Policy),
    /// Read, verify and summarise audit logs
    #[command(subcommand)]
    Audit(Audit),
    /// Try the sandbox, load the policy, and list the agents and their skill folders
    Doctor(Doctor),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Whether its exit code is that of a script or another program.
    pub(super) fn runs_a_program(&self) -> bool {
        matches!(
            self,
            Self::Guard(_)
                | Self::Run(_)
                | Self::Exec(_)
                | Self::Sandbox(_)
                | Self::Tool(_)
                | Self::Workers(Workers::Run(_))
        )
    }

    pub(super) fn is_server(&self) -> bool {
        matches!(self, Self::Mcp(_) | Self::Proxy(_))
    }

    /// Whether the first thing that it does is to ask the gate.
    pub(super) fn decides_at_once(&self) -> bool {
        self.runs_a_program()
            || matches!(self, Self::Read(_) | Self::Search(_) | Self::Activate(_) | Self::Trace(_))
    }

    /// Whether it makes requests, whose traces can be exported.
    pub(super) fn makes_requests(&self) -> bool {
        self.decides_at_once()
            || self.is_server()
            || matches!(self, Self::Install(_) | Self::Workers(_) | Self::Update(_) | Self::Uninstall(_))
    }
}

pub(super) fn dispatch(Cli { global, command }: Cli, out: &mut Output) -> Outcome {
    match command {
        Command::Quickstart => quickstart::run(out),
        Command::Lint(args) | Command::Validate(args) => lint::run(&args, &global, out),
        Command::Inventory(args) => inventory::run(&args, &global, out),
        Command::Rules { id } => rules::run(id.as_deref(), &global, out),
        Command::Scan(args) => scan::run(&args, &global, out),
        Command::Search(args) => route::search(&args, &global, out),
        Command::Activate(args) => route::activate(&args, &global, out),
        Command::Exec(args) => route::exec(&args, &global, out),
        Command::Eval(args) => eval::run(&args, &global, out),
        Command::Read(args) => read::run(&args, &global, out),
        Command::Guard(args) => guard::run(&args, &global, out),
        Command::Run(args) => run::run(&args, &global, out),
        Command::Sandbox(args) => run::sandbox(&args, &global, out),
        Command::Allow(args) => allow::run(&args, &global, out),
        Command::Clean(args) => clean::run(&args, out),
        Command::Undo(args) => undo::run(&args, out),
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
        Command::Verify(args) if args.folders.is_empty() => install::verify(&args.place, &global, out),
        Command::Verify(args) => sign::verify(&args.folders, &global, out),
        Command::Sign(args) => sign::sign(&args, out),
        Command::Tool(args) => install::tool(&args, &global, out),
        Command::Trace(args) => trace::run(&args, &global, out),
        Command::Mcp(args) => mcp::run(&args, &global, out),
        Command::Proxy(args) => proxy::run(&args, &global, out),
        Command::Hook(args) => hook::run(&args, &global, out),
        Command::Setup(args) => setup::run(&args, &global, out),
        Command::Policy(command) => policy::run(&command, &global, out),
        Command::Audit(command) => audit::run(&command, &global, out),
        Command::Doctor(args) => {
            let names: Vec<_> =
                Cli::command().get_subcommands().map(|one| one.get_name().to_owned()).collect();
            doctor::run(&args, &names, &global, out)
        }
        Command::Completions { shell } => completions(shell, out),
    }
}

fn completions(shell: clap_complete::Shell, out: &mut Output) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "skillbridge", &mut script);
    if out.is_json() {
        out.json(&json!({ "shell": shell.to_string(), "script": String::from_utf8_lossy(&script) }));
    } else {
        out.content(&script);
    }
    Ok(SUCCESS)
}
