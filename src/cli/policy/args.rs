//! The `policy` commands and their flags.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use skillbridge_policy::Action;

use crate::cli::args::{Grants, Roots};

#[derive(Subcommand)]
pub(in crate::cli) enum Policy {
    /// Write a commented starter to .skillbridge/policy.yaml, and approve it
    Init {
        /// The project
        #[arg(default_value = ".")]
        path: PathBuf,
        /// What it allows
        #[arg(long, value_enum, default_value = "team")]
        preset: Preset,
    },
    /// Print the least grant that a skill's code asks for, pinned to its digest; applies nothing
    Suggest {
        /// A folder that holds skills, or a skill's own folder
        #[arg(required_unless_present = "worker")]
        root: Option<PathBuf>,
        /// The skill's id or name [default: each that has scripts]
        skill: Option<String>,
        /// Also run each script briefly, as `lint --observe` does, and draft what it asks for
        #[arg(long)]
        observe: bool,
        /// Draft the entry that lets this coding agent be given tasks in the working directory
        #[arg(long, value_name = "NAME", conflicts_with_all = ["root", "observe"])]
        worker: Option<String>,
    },
    /// Put the grants, waivers, trust and audit log of a project's .skillbridge folder in force, until it changes
    Approve {
        /// The project, or any folder in it
        #[arg(default_value = ".")]
        path: PathBuf,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Withdraw the approval of a project's .skillbridge folder
    Revoke {
        /// The project, or any folder in it
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Check every layer against the skills in some folders; exits 2 on errors
    Check {
        #[command(flatten)]
        roots: Roots,
        /// Exit 1 on warnings
        #[arg(long)]
        strict: bool,
    },
    /// Print the effective policy, with where each value comes from
    Show {
        /// A skill root, whose own layers then count too
        root: Option<PathBuf>,
        /// Print the Cedar policies that are evaluated
        #[arg(long)]
        cedar: bool,
        #[command(flatten)]
        grants: Grants,
    },
    /// Show what the gate would decide, and by which policies, without acting; exits 1 if it denies
    Explain(Explain),
    /// Check the policy against YAML cases with expected decisions; exits 1 if one fails
    Test {
        /// Files of cases, or folders with *.test.yaml files [default: the nearest .skillbridge]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Print the JSON Schema of policy.yaml, for editors
    Schema,
}

#[derive(Clone, Copy, ValueEnum)]
pub(in crate::cli) enum Preset {
    /// Only the skills that the file vouches for run scripts, and flags add no host or variable
    Strict,
    /// Scripts run in the sandbox, with what the file and the flags grant
    Team,
    /// The same, with longer limits and for skills of any origin
    Dev,
}

#[derive(Args)]
pub(in crate::cli) struct Explain {
    /// A folder that holds skills, or a skill's own folder
    pub(super) root: PathBuf,
    /// The skill's id or name; the worker, for use_tool; anything, for run_command and dispatch
    pub(super) skill: String,
    /// activate, install, uninstall, read_resource, run_script, run_command, connect, listen, read_path, write_path, use_env, dispatch or use_tool
    #[arg(value_parser = |text: &str| Action::parse(text).map_err(|choices| format!("it must be {choices}")))]
    pub(super) action: Action,
    /// The file, script, program, host, path or variable; none for activate, install and uninstall
    pub(super) target: Option<String>,
    /// An argument of the run
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true)]
    pub(super) args: Vec<String>,
    /// More arguments of the run
    #[arg(last = true, value_name = "ARGS")]
    pub(super) trailing: Vec<String>,
    /// Ask as this caller
    #[arg(long, value_name = "NAME", default_value = "operator")]
    pub(super) caller: String,
    /// A group of the caller's, beside those that `callers` gives it
    #[arg(long = "group", value_name = "NAME")]
    pub(super) groups: Vec<String>,
    #[command(flatten)]
    pub(super) grants: Grants,
}
