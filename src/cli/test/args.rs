//! The flags of `test` and its commands.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Args, Subcommand, ValueEnum};
use skillbridge_skilltest::{Agent, Mode};

use crate::cli::args::Roots;
use crate::cli::models;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(in crate::cli) struct Test {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    /// The form of the report; give it more than once for several [default: tty]
    #[arg(long, value_enum, value_delimiter = ',')]
    pub(super) reporter: Vec<Reporter>,
    /// Write the last report other than `tty` here, and not to stdout
    #[arg(long, value_name = "FILE")]
    pub(super) out: Option<PathBuf>,
    /// Compare with the JSON report of an earlier run
    #[arg(long, value_name = "FILE")]
    pub(super) baseline: Option<PathBuf>,
    /// Print only the failures and the summary
    #[arg(long, short, conflicts_with = "verbose")]
    pub(super) quiet: bool,
    /// Also print each check that passed, each call and the output
    #[arg(long, short)]
    pub(super) verbose: bool,
    #[command(flatten)]
    pub(super) running: Running,
}

#[derive(Args)]
pub(super) struct Running {
    /// Folders with skills or tests in them, or manifests
    #[arg(value_name = "PATH", default_value = ".")]
    pub(super) paths: Vec<PathBuf>,
    /// mock, obedient, gateway, claude-code, codex, gemini or opencode [default: the manifest's; else those that are set up; else mock]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(super) agents: Vec<Agent>,
    /// How cassettes are used
    #[arg(long, value_enum, default_value_t)]
    pub(super) mode: Mode,
    /// Where cassettes are kept [default: .skillproof/cassettes]
    #[arg(long, value_name = "DIR")]
    pub(super) cassettes: Option<PathBuf>,
    /// Run only the cases that have this in their name, or in their skill's
    #[arg(long, value_name = "TEXT")]
    pub(super) filter: Option<String>,
    /// How many cases run at a time
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=64))]
    pub(super) concurrency: u8,
    /// Start no case after one has failed
    #[arg(long)]
    pub(super) bail: bool,
    /// Have a model judge each `rubric`
    #[arg(long)]
    pub(super) judge: bool,
    /// Keep each case's workspace, and say where
    #[arg(long)]
    pub(super) keep_sandbox: bool,
    /// Let scripts run; they are off unless this, a case or the policy turns them on
    #[arg(long, env = "SKILLBRIDGE_ENABLE_SCRIPTS", value_parser = BoolishValueParser::new())]
    pub(super) enable_scripts: bool,
    #[command(flatten)]
    pub(super) gateway: models::Gateway,
    #[command(flatten)]
    pub(super) judge_at: models::Judge,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Reporter {
    /// For a terminal
    Tty,
    /// The same as --json; baselines, badges and matrices are made from it
    Json,
    /// For a job's summary or a comment
    Markdown,
    /// JUnit XML
    Junit,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a skill's first tests: a manifest, a fixture and a mock agent
    Init {
        /// The skill's folder
        #[arg(default_value = ".")]
        skill: PathBuf,
    },
    /// List the skills, with how many cases each has
    List(Roots),
    /// Run the tests, and print a Markdown table of how each skill fares with each agent
    Matrix {
        /// Take the results from this JSON report, and run nothing
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
        /// Write the table here
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        running: Box<Running>,
    },
    /// Make a shields.io endpoint badge from a JSON report
    Badge {
        /// The report
        #[arg(long, value_name = "FILE")]
        from: PathBuf,
        /// Write the badge here
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Compare two JSON reports; exits 1 on a regression
    Compare {
        /// The earlier one
        #[arg(long, value_name = "FILE")]
        base: PathBuf,
        /// The later one
        #[arg(long, value_name = "FILE")]
        head: PathBuf,
        /// Print the later one's whole report, with the changes, as Markdown
        #[arg(long)]
        markdown: bool,
    },
}
