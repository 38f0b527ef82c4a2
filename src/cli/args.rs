//! The flags that several commands share.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use skillbridge_agents::hook::Flag;
use skillbridge_base::problem::Problem;
use skillbridge_runtime::{Error, RunOptions, Runtime, RuntimeBuilder};

use super::output::Output;

#[derive(Args, Clone)]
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
    pub(super) budget: Option<NonZeroUsize>,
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

/// Warns that the audit log cannot be written. An action has several records, and one warning is enough.
fn warn_once(problem: &Problem) {
    static WARNED: std::sync::Once = std::sync::Once::new();
    WARNED.call_once(|| Output::new(false, false).warn(problem));
}

impl Global {
    /// The flags that affect a decision, to be passed on to another command.
    pub(super) fn flags(&self) -> Vec<Flag> {
        [valued("--policy", &self.policy), valued("--rules", &self.rules)].concat()
    }

    pub(super) fn builder<'a>(&self, roots: impl IntoIterator<Item = &'a PathBuf>) -> RuntimeBuilder {
        let mut builder = Runtime::builder().surface("cli").default_log(warn_once).debug(self.debug);
        if let Some(budget) = self.budget {
            builder = builder.budget(budget.get());
        }
        if let Ok(cwd) = std::env::current_dir() {
            builder = builder.briefing(cwd, skillbridge_repo::briefing);
        }
        let builder = roots.into_iter().fold(builder, RuntimeBuilder::root);
        let builder = self.rules.iter().fold(builder, RuntimeBuilder::rules);
        self.policy.iter().fold(builder, RuntimeBuilder::policy)
    }
}

#[derive(Args)]
pub(super) struct Roots {
    /// Folders that are skills or hold skills
    #[arg(value_name = "PATH", default_value = ".")]
    pub(super) paths: Vec<PathBuf>,
}

// A file of a skill. As a doc comment, this would replace the help of the commands that have it.
#[derive(Args)]
pub(super) struct Target {
    /// A folder that holds skills, the skill's own folder, or an installed skill's name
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
        let is_name =
            self.file.is_none() && !skillbridge_skill::is_skill_folder(&self.root) && !self.root.is_file();
        let installed = is_name.then(|| super::by_name::find(self.root.to_str()?)).flatten();
        let builder =
            global.builder([installed.as_ref().unwrap_or(&self.root)].into_iter().chain(&self.skill_dir));
        // Whoever names a skill and not its folder means their own folder by a relative path.
        if installed.is_some() { builder.project(".") } else { builder }
    }

    /// The skill's name and the file in it, or no name and the file's whole path.
    #[cfg(target_os = "linux")]
    pub(super) fn words(&self) -> (Option<String>, PathBuf) {
        match (
            &self.file,
            self.root.canonicalize().ok().filter(|root| skillbridge_skill::is_skill_folder(root)),
        ) {
            (Some(file), _) => (Some(self.skill.clone()), file.into()),
            (None, Some(folder)) => (None, folder.join(&self.skill)),
            (None, None) => (Some(self.root.to_string_lossy().into()), self.skill.clone().into()),
        }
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
        Error::NotFound(Problem::new("skill.not_found", message, remedy))
    })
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
        RunOptions::new().args(self.words())
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &String> {
        self.args.iter().chain(&self.trailing)
    }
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
    /// Serve this machine on this port of its loopback, and last until the last process has ended
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    allow_listen: Vec<u16>,
    /// Receive this variable of your environment
    #[arg(long, value_name = "NAME")]
    allow_env: Vec<String>,
}

impl Grants {
    /// These flags, to be passed on to another command.
    pub(super) fn flags(&self) -> Vec<Flag> {
        [
            Vec::from_iter(self.enable_scripts.then_some(Flag { name: "--enable-scripts", value: None })),
            valued("--timeout-ms", &self.timeout_ms.map(|ms| ms.to_string())),
            valued("--workspace", &self.workspace),
            valued("--allow-read", &self.allow_read),
            valued("--allow-write", &self.allow_write),
            valued("--allow-host", &self.allow_host),
            valued("--allow-listen", &Vec::from_iter(self.allow_listen.iter().map(u16::to_string))),
            valued("--allow-env", &self.allow_env),
        ]
        .concat()
    }

    pub(super) fn apply(&self, mut builder: RuntimeBuilder) -> RuntimeBuilder {
        if self.enable_scripts {
            builder = builder.enable_scripts(true);
        }
        if let Some(ms) = self.timeout_ms {
            builder = builder.timeout(Duration::from_millis(ms));
        }
        if let Some(folder) = &self.workspace {
            builder = builder.workspace(folder);
        }
        builder = self.allow_read.iter().fold(builder, RuntimeBuilder::allow_read);
        builder = self.allow_write.iter().fold(builder, RuntimeBuilder::allow_write);
        builder = self.allow_host.iter().fold(builder, RuntimeBuilder::allow_host);
        builder = self.allow_listen.iter().copied().fold(builder, RuntimeBuilder::allow_listen);
        self.allow_env.iter().fold(builder, RuntimeBuilder::allow_env)
    }
}

#[derive(Args)]
pub(super) struct Ranking {
    /// The most candidates for a message [default: 5]
    #[arg(long, value_name = "N")]
    top_k: Option<NonZeroUsize>,
    /// The score, from 0 to 1, below which a skill is no candidate [default: 0.15]
    #[arg(long, value_name = "R", value_parser = ratio)]
    min_score: Option<f64>,
    #[command(flatten)]
    embedder: super::models::Embedder,
}

impl Ranking {
    pub(super) fn apply(
        &self,
        mut builder: RuntimeBuilder,
    ) -> Result<RuntimeBuilder, skillbridge_runtime::Error> {
        if let Some(top_k) = self.top_k {
            builder = builder.top_k(top_k.get());
        }
        if let Some(score) = self.min_score {
            builder = builder.min_score(score);
        }
        self.embedder.apply(builder)
    }
}

pub(super) fn ratio(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|ratio| (0.0..=1.0).contains(ratio))
        .ok_or("it must be a number from 0 to 1")
}

#[derive(Args)]
pub(super) struct Doctor {
    /// Skill roots whose policy is loaded too
    #[arg(value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
}
