//! The flags of `repo` and its commands.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use skillbridge_repo::{Capability, Environment, Schema, Target};

use crate::cli::args::Grants;

#[derive(Args)]
pub(in crate::cli) struct Repo {
    /// The repository's top [default: the nearest folder above with a lock or a .git]
    #[arg(long, global = true, value_name = "DIR")]
    pub(super) root: Option<PathBuf>,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write the first lock, in .skillbridge/repo
    Init,
    /// Show every component's commands, and write nothing
    Inspect,
    /// Accept today's answers into the lock and the exports
    Refresh,
    /// List the components
    Components,
    /// Give the command for a capability; exits 1 unless there is exactly one
    Resolve(Asked),
    /// Show the evidence for a command, and why each other candidate lost
    Explain(Asked),
    /// Choose a command by hand
    #[command(subcommand)]
    Override(Override),
    /// Run a command in the sandbox, and record whether it works
    Verify(Verify),
    /// Compare the repository with its lock, and run nothing; exits 1 on drift
    Check {
        /// If nothing has drifted, also verify each command
        #[arg(long)]
        verify: bool,
        #[command(flatten)]
        running: Running,
    },
    /// Print the commands for an agent's standing instructions, or write them there
    Export {
        /// Whose file
        #[arg(long, value_enum)]
        target: Target,
        /// Put the block in that file
        #[arg(long)]
        write: bool,
    },
    /// Tie skills to the capabilities that they need
    #[command(subcommand)]
    Profile(Profile),
    /// List or show the JSON Schemas
    #[command(subcommand)]
    Schema(Schemas),
    /// Check a file against one of the schemas
    Validate {
        /// Which
        #[arg(value_enum)]
        schema: Schema,
        /// The file
        file: PathBuf,
    },
    /// Measure the resolver on labelled repositories
    Benchmark(Benchmark),
}

#[derive(Args)]
pub(super) struct Asked {
    /// What is to be done
    #[arg(value_enum)]
    pub(super) capability: Capability,
    /// Its id or its folder [default: the one that you are in]
    #[arg(long, value_name = "ID")]
    pub(super) component: Option<String>,
    /// Where it is done
    #[arg(long, value_enum, default_value_t)]
    pub(super) environment: Environment,
}

#[derive(Args)]
pub(super) struct Verify {
    #[command(flatten)]
    pub(super) asked: Asked,
    /// For test.focused, the test's name or file
    #[arg(last = true, value_name = "TEST")]
    pub(super) targets: Vec<String>,
    #[command(flatten)]
    pub(super) running: Running,
}

#[derive(Args)]
#[command(
    mut_arg("timeout_ms", |arg| arg.help("End the command after this long [default: 600000]")),
    mut_arg("workspace", |arg| arg.hide(true)),
    mut_arg("enable_scripts", |arg| arg.hide(true))
)]
pub(super) struct Running {
    /// Let deps.install run; it also needs --allow-host for the registry
    #[arg(long)]
    pub(super) allow_install: bool,
    /// Let a command of CI run here, without the runner's services and earlier steps
    #[arg(long)]
    pub(super) allow_ci_context: bool,
    /// Do not ask
    #[arg(long, short)]
    pub(super) yes: bool,
    #[command(flatten)]
    pub(super) grants: Grants,
}

#[derive(Subcommand)]
pub(super) enum Override {
    /// Set the command for a capability
    Set {
        #[command(flatten)]
        asked: Asked,
        /// The folder that it runs in, from the repository's top [default: the component's]
        #[arg(long, value_name = "DIR")]
        cwd: Option<String>,
        /// The program and its arguments
        #[arg(last = true, required = true, value_name = "COMMAND")]
        command: Vec<String>,
    },
    /// List the overrides
    List,
    /// Show one
    Show(Asked),
    /// Remove one
    Remove(Asked),
    /// Verify one
    Verify(Verify),
}

#[derive(Subcommand)]
pub(super) enum Profile {
    /// Enable the built-in profiles of addyosmani/agent-skills, one of them, or one of your own
    Enable {
        /// The pack, or a skill's name
        name: String,
        /// The capabilities of a profile of your own
        #[arg(long, value_enum, value_delimiter = ',', value_name = "A,B")]
        needs: Vec<Capability>,
        /// Its environment
        #[arg(long, value_enum, default_value_t, requires = "needs")]
        environment: Environment,
        #[command(flatten)]
        skills: Skills,
    },
    /// Check that each profile's skill is installed and unchanged; exits 1 if not
    Validate(Skills),
    /// List the profiles that are enabled or built in
    List,
    /// Show one, or those of a pack
    Show {
        /// The pack, or a skill's name
        name: String,
    },
    /// Disable one, or those of a pack
    Disable {
        /// The pack, or a skill's name
        name: String,
    },
}

#[derive(Args)]
pub(super) struct Skills {
    /// A folder that holds the skills [default: the agents' skill folders, here and in your home]
    #[arg(long, value_name = "DIR")]
    pub(super) skill_dir: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub(super) enum Schemas {
    /// List their names
    List,
    /// Print one
    Show {
        /// Which
        #[arg(value_enum)]
        name: Schema,
    },
}

#[derive(Args)]
pub(super) struct Benchmark {
    /// The repositories, with their commits and the right answers
    #[arg(long, value_name = "FILE")]
    pub(super) manifest: PathBuf,
    /// The folder of their checkouts
    #[arg(long, value_name = "DIR")]
    pub(super) repos_dir: PathBuf,
    /// Fetch each with git first; none may be there yet
    #[arg(long)]
    pub(super) prepare: bool,
    /// Also verify each right command in the sandbox
    #[arg(long, requires = "yes")]
    pub(super) execute: bool,
    /// Write the JSON report here
    #[arg(long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    #[command(flatten)]
    pub(super) running: Running,
}
