//! The commands and their flags.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::audit::Audit;
use super::eval::Eval;
use super::hook::Hook;
use super::install;
use super::mcp::Mcp;
use super::models;
use super::policy::Policy;
use super::proxy::Proxy;
use super::repo::Repo;
use super::route::{Activate, Exec, Ranking, Search};
use super::setup::Setup;
use super::test::Test;
use super::workers::Workers;
use crate::hook::Flag;
use crate::lint::Profile;
use crate::runtime::{Error, RunOptions, Runtime, RuntimeBuilder};

/// A security gateway for agent skills: scan them, decide by policy, run them in a sandbox
#[derive(Parser)]
#[command(name = "skillbridge", version, propagate_version = true, max_term_width = 100)]
pub(super) struct Cli {
    #[command(flatten)]
    pub(super) global: Global,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Global {
    /// Print exactly one JSON value on stdout, for errors too
    #[arg(long, global = true)]
    pub(super) json: bool,
    /// Show absolute paths
    #[arg(long, global = true)]
    pub(super) debug: bool,
    /// Add a policy file, with the Cedar files beside it; it counts as approved
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) policy: Vec<PathBuf>,
    /// Add the scanner rules in this folder's YAML files
    #[arg(long, global = true, value_name = "DIR")]
    pub(super) rules: Vec<PathBuf>,
    /// The most characters of context that a model is given [default: 8000]
    #[arg(long, global = true, value_name = "N")]
    budget: Option<NonZeroUsize>,
}

fn valued<'a, T: AsRef<OsStr> + 'a>(
    name: &'static str,
    values: impl IntoIterator<Item = &'a T>,
) -> Vec<Flag> {
    values
        .into_iter()
        .map(|value| Flag { name, value: Some(value.as_ref().to_string_lossy().into_owned()) })
        .collect()
}

impl Global {
    /// Those that bear on a decision, to be passed on to another command.
    pub(super) fn flags(&self) -> Vec<Flag> {
        [valued("--policy", &self.policy), valued("--rules", &self.rules)].concat()
    }

    pub(super) fn builder<'a>(&self, roots: impl IntoIterator<Item = &'a PathBuf>) -> RuntimeBuilder {
        let builder = roots.into_iter().fold(Runtime::builder().surface("cli"), RuntimeBuilder::root);
        let builder = self
            .budget
            .map(NonZeroUsize::get)
            .into_iter()
            .fold(builder.debug(self.debug), RuntimeBuilder::budget);
        let builder = std::env::current_dir()
            .into_iter()
            .fold(builder, |builder, cwd| builder.briefing(cwd, crate::repo::briefing));
        let builder = self.rules.iter().fold(builder, RuntimeBuilder::rules);
        self.policy.iter().fold(builder, RuntimeBuilder::policy)
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    /// See the gate at work on built-in examples; needs no network or set-up
    Quickstart,
    /// Check skills for hostile content and for faults; exits 1 on errors
    Lint(Lint),
    /// The same as `lint`
    Validate(Lint),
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
        override_usage = "skillbridge read [OPTIONS] <ROOT> <SKILL> <FILE>\n       skillbridge read [OPTIONS] <SKILL_DIR> <FILE>"
    )]
    Read(Target),
    /// Run a script of a skill in the sandbox, if policy allows it
    #[command(
        override_usage = "skillbridge run [OPTIONS] <ROOT> <SKILL> <FILE> [-- <ARGS>...]\n       skillbridge run [OPTIONS] <SKILL_DIR> <FILE> [-- <ARGS>...]"
    )]
    Run(Run),
    /// Run any command in the sandbox, under the same gate
    Sandbox(Sandbox),
    /// Test what skills do, and that hostile ones stay contained; exits 1 on a failure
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
    /// Compare the installed skills with skillbridge.lock; exits 1 if any differs
    Verify(install::Place),
    /// Run a tool of an installed skill's manifest.json in the sandbox
    Tool(install::Tool),
    /// Scan skills, route a message if there is one, and print the trace
    Trace(Trace),
    /// Serve skills to agents over the Model Context Protocol
    Mcp(Mcp),
    /// Give skills to any program that calls an OpenAI-compatible API
    Proxy(Proxy),
    /// Judge an agent's tool call, given on standard input
    Hook(Hook),
    /// Print an agent's MCP and hook configuration, or write it
    Setup(Setup),
    /// Write, approve, check, explain and test policy
    #[command(subcommand)]
    Policy(Policy),
    /// Read and verify the audit log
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

#[derive(Args)]
pub(super) struct Roots {
    /// Folders that are skills or hold skills
    #[arg(value_name = "PATH", default_value = ".")]
    pub(super) paths: Vec<PathBuf>,
}

#[derive(Args)]
pub(super) struct Lint {
    #[command(flatten)]
    pub(super) roots: Roots,
    /// How severely issues are rated
    #[arg(long, value_enum, default_value_t)]
    pub(super) profile: Profile,
    /// The lowest severity that makes the command exit 1
    #[arg(long, value_enum, default_value = "error")]
    pub(super) fail_on: FailOn,
    /// Also print the issues of severity `info`
    #[arg(long)]
    pub(super) show_info: bool,
    /// The form of the report [default: text]
    #[arg(long, value_enum)]
    pub(super) format: Option<Format>,
    /// Also run each script briefly, among decoys and with no network, and report what it goes for
    #[arg(long)]
    pub(super) observe: bool,
    /// Also have a model compare each skill's stated purpose with its files, which are sent to it
    #[arg(long)]
    pub(super) judge: bool,
    /// Accept today's errors and warnings, each with a waiver of its own, in the project's policy or in FILE
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    pub(super) write_waivers: Option<Option<PathBuf>>,
    /// The reason to write in each waiver
    #[arg(
        long,
        value_name = "TEXT",
        requires = "write_waivers",
        default_value = "Present when lint was adopted"
    )]
    pub(super) reason: String,
    /// The last day on which the written waivers hold, such as 2027-06-30
    #[arg(long, value_name = "DATE", requires = "write_waivers")]
    pub(super) expires: Option<jiff::civil::Date>,
    #[command(flatten)]
    pub(super) judge_at: models::Judge,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// As a compiler prints it, with the line and the remedy
    Text,
    /// The same as --json
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    /// A table, for a job's summary or a comment
    Markdown,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum FailOn {
    Error,
    Warning,
    Info,
    Never,
}

// A file of a skill. As a doc comment, this would replace the help of the commands that have it.
#[derive(Args)]
pub(super) struct Target {
    /// A folder that holds skills, or the skill's own folder
    root: PathBuf,
    /// The skill's id or name; or the file, if ROOT is the skill's own folder
    #[arg(value_name = "SKILL|FILE")]
    skill: String,
    /// The file, relative to the skill's folder
    file: Option<String>,
    /// Look for the skill in this folder too
    #[arg(long, value_name = "DIR")]
    skill_dir: Vec<PathBuf>,
    /// Print the request's trace: on stderr, or as `trace` in the JSON
    #[arg(long)]
    pub(super) trace: bool,
}

impl Target {
    pub(super) fn builder(&self, global: &Global) -> RuntimeBuilder {
        global.builder([&self.root].into_iter().chain(&self.skill_dir))
    }

    /// The skill and the file.
    pub(super) fn resolve(&self, runtime: &Runtime) -> Result<(String, &str), Error> {
        if let Some(file) = &self.file {
            return Ok((self.skill.clone(), file));
        }
        Ok((skill_at(&self.root, runtime)?, &self.skill))
    }
}

/// The skill that the runtime's first root itself is.
pub(super) fn skill_at(root: &Path, runtime: &Runtime) -> Result<String, Error> {
    runtime.root_skill().ok_or_else(|| {
        let message = format!("{} has no SKILL.md", root.display());
        let remedy =
            "name the skill's own folder; `read` and `run` also take a root, a skill's name and a file";
        Error::NotFound(crate::Problem::new("skill.not_found", message, remedy))
    })
}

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
pub(super) struct ScriptArgs {
    /// An argument for the script, passed on literally
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true)]
    args: Vec<String>,
    /// More arguments for the script
    #[arg(last = true, value_name = "ARGS")]
    trailing: Vec<String>,
}

impl ScriptArgs {
    pub(super) fn options(&self) -> RunOptions {
        RunOptions::new().args(&self.args).args(&self.trailing)
    }
}

#[derive(Args)]
pub(super) struct Sandbox {
    /// Run it for the skill in this folder: with its checks, its grants and its scanned files
    #[arg(long, value_name = "DIR")]
    pub(super) skill: Option<PathBuf>,
    /// Look for policy above this folder, and start in the working directory if the command may see it
    #[arg(long, value_name = "DIR")]
    pub(super) project: Option<PathBuf>,
    /// Print the request's trace: on stderr, or as `trace` in the JSON
    #[arg(long)]
    pub(super) trace: bool,
    /// The program and its arguments. No shell sees them; for one, use `sh -c '…'`
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub(super) command: Vec<String>,
    #[command(flatten)]
    pub(super) grants: Grants,
}

#[derive(Args)]
#[command(next_help_heading = "What it may do")]
pub(super) struct Grants {
    /// Let scripts run; they are off unless this or the policy turns them on
    #[arg(long, env = "SKILLBRIDGE_ENABLE_SCRIPTS", value_parser = BoolishValueParser::new())]
    pub(super) enable_scripts: bool,
    /// End the script, and all that it started, after this long [default: the policy's, or 30000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    timeout_ms: Option<u64>,
    /// Read and write this folder, and start in it
    #[arg(long, value_name = "DIR")]
    pub(super) workspace: Option<PathBuf>,
    /// Read this file or folder
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,
    /// Read and write this file or folder
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<PathBuf>,
    /// Reach this host by HTTP or HTTPS: api.example.com, '*.example.org:443', localhost:8080
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// Receive this variable of your environment
    #[arg(long, value_name = "NAME")]
    allow_env: Vec<String>,
}

impl Grants {
    /// To be passed on to another command.
    pub(super) fn flags(&self) -> Vec<Flag> {
        [
            Vec::from_iter(self.enable_scripts.then_some(Flag { name: "--enable-scripts", value: None })),
            valued("--timeout-ms", &self.timeout_ms.map(|ms| ms.to_string())),
            valued("--workspace", &self.workspace),
            valued("--allow-read", &self.allow_read),
            valued("--allow-write", &self.allow_write),
            valued("--allow-host", &self.allow_host),
            valued("--allow-env", &self.allow_env),
        ]
        .concat()
    }

    pub(super) fn apply(&self, mut builder: RuntimeBuilder) -> RuntimeBuilder {
        if self.enable_scripts {
            builder = builder.enable_scripts(true);
        }
        builder =
            self.timeout_ms.map(Duration::from_millis).into_iter().fold(builder, RuntimeBuilder::timeout);
        builder = self.workspace.iter().fold(builder, RuntimeBuilder::workspace);
        builder = self.allow_read.iter().fold(builder, RuntimeBuilder::allow_read);
        builder = self.allow_write.iter().fold(builder, RuntimeBuilder::allow_write);
        builder = self.allow_host.iter().fold(builder, RuntimeBuilder::allow_host);
        self.allow_env.iter().fold(builder, RuntimeBuilder::allow_env)
    }
}

#[derive(Args)]
pub(super) struct Trace {
    #[command(flatten)]
    pub(super) roots: Roots,
    /// Route this message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(super) query: Option<String>,
    #[command(flatten)]
    pub(super) ranking: Ranking,
    /// The same as --json
    #[arg(long)]
    pub(super) last: bool,
    /// Explain the trace in prose, even with --json
    #[arg(long)]
    pub(super) explain: bool,
}

#[derive(Args)]
pub(super) struct Doctor {
    /// Skill roots whose policy is loaded too
    #[arg(value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
}
