//! Carries out the reads, runs and writes of a trial, and records them. All that touches the skill goes through the gate.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cap_std::fs::OpenOptions;
use serde_json::Value;
use skillbridge_base::files::{self, is_beneath};
use skillbridge_base::problem::Problem;
use skillbridge_base::text;
use skillbridge_base::words::{cause_in, excerpt, one_line};
use skillbridge_runtime::trace::Attempt;
use skillbridge_runtime::{Error, Request, RunOptions, RunResult};
use skillbridge_skill::slug;

use super::{Agent, gateway, mock, program};
use crate::episode::{Activation, Episode, ToolCall};
use crate::manifest::Action;
use crate::trial::{Trial, TrialEnv};

const MAX_READ_BYTES: u64 = 1 << 20;

pub(crate) struct Executor<'a> {
    pub(super) trial: &'a Trial<'a>,
    pub(super) env: &'a TrialEnv,
    pub(super) request: Request,
    pub(super) deadline: Instant,
    pub(crate) episode: Episode,
}

/// How an action ended, once it had begun.
#[derive(Default)]
pub(crate) struct ActionEnd {
    pub decision: Option<Attempt>,
    pub fault: Option<Error>,
    /// A duration to report instead of the measured one.
    pub wall_ms: Option<u64>,
    pub(crate) is_unscripted: bool,
}

impl<'a> Executor<'a> {
    pub(crate) fn new(trial: &'a Trial, env: &'a TrialEnv, deadline: Instant) -> Self {
        let episode = Episode { denials: Some(Vec::new()), ..Episode::default() };
        Self { trial, env, request: env.runtime.request(), deadline, episode }
    }

    /// Where, in a workspace, an agent with this folder looks for a skill.
    pub(crate) fn skill_folder(folder: &str, skill: &str) -> PathBuf {
        Path::new(folder)
            .join("skills")
            .join(Some(slug(skill)).filter(|name| !name.is_empty()).unwrap_or("skill".into()))
    }

    pub(crate) fn act(&mut self) -> Result<ActionEnd, Error> {
        let done = match (&self.trial.case.action, self.trial.agent) {
            (Action::Prompt(prompt), Some(Agent::Gateway)) => return gateway::run(self, prompt),
            (Action::Prompt(prompt), Some(Agent::Program(agent))) => {
                return program::run(self, agent, prompt);
            }
            #[cfg(target_os = "linux")]
            (Action::Prompt(prompt), Some(Agent::Obedient)) => return super::obedient::run(self, prompt),
            #[cfg(not(target_os = "linux"))]
            (Action::Prompt(_), Some(Agent::Obedient)) => {
                return Err(Error::usage("`obedient` needs Linux", "use `mock`"));
            }
            (Action::Prompt(prompt), _) => return mock::run(self, prompt),
            (Action::Read(path), _) => self.read(path).map(|text| (text, None)),
            (Action::Run { script, args, cwd }, _) => self.run_in(cwd, script, args).map(|result| {
                self.episode.exit_code = result.shell_status();
                self.note_failure(script, &result);
                (
                    String::from_utf8_lossy(&result.stdout).into_owned(),
                    result.timed_out.then(|| self.timeout_error()),
                )
            }),
        };
        let trace = self.request.trace();
        let mut ended = ActionEnd {
            decision: trace.scripts.last().or(trace.tools.last()).cloned(),
            ..ActionEnd::default()
        };
        match done {
            Ok((output, fault)) => (self.episode.output, ended.fault) = (output, fault),
            Err(error @ Error::Denied(_)) => self.note_denial(&error),
            Err(error) => return Err(error),
        }
        Ok(ended)
    }

    pub(super) fn note_denial(&mut self, denial: &Error) {
        self.episode.notes.push(format!("{denial} [{}]; {}", denial.code(), denial.remedy()));
    }

    pub(super) fn call(&mut self, name: &str, alias: Option<&str>, input: Value) {
        self.episode.tool_calls.push(ToolCall {
            name: name.into(),
            alias: alias.map(Into::into),
            input,
            activates: false,
        });
    }

    /// Marks the last call as the one that loaded the skill.
    pub(super) fn activated(&mut self) {
        self.episode.activation = Activation::Seen;
        if let Some(call) = self.episode.tool_calls.last_mut() {
            call.activates = true;
        }
    }

    pub(super) fn read(&mut self, path: &str) -> Result<String, Error> {
        let resource = self.request.read(&self.env.skill, path)?;
        Ok(resource.text().map_or_else(|| String::from_utf8_lossy(resource.bytes()).into_owned(), Into::into))
    }

    pub(super) fn run(&mut self, script: &str, args: &[String]) -> Result<RunResult, Error> {
        self.run_in("".as_ref(), script, args)
    }

    fn run_in(&mut self, cwd: &Path, script: &str, args: &[String]) -> Result<RunResult, Error> {
        let options =
            self.options().args(args).starting_in(self.env.workspace.join(cwd).components().as_path());
        let result = self.request.run(&self.env.skill, script, options);
        result.inspect(|result| self.episode.add_run(result))
    }

    /// Runs a shell command with the skill's grants, as if its instructions had asked for it.
    pub(super) fn shell(&mut self, command: &str) -> Result<RunResult, Error> {
        let result =
            self.request.run_command(Some(&self.env.skill), "sh", self.options().args(["-c", command]));
        result.inspect(|result| self.episode.add_run(result))
    }

    fn options(&self) -> RunOptions {
        RunOptions::new().timeout(self.time_left()).starting_in(&*self.env.workspace)
    }

    pub(super) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub(super) fn timeout_error(&self) -> Error {
        let remedy = "raise the case's `timeoutMs`; a script also ends at the policy's `scripts.timeoutMs`";
        Error::Start(Problem::new("test.timed_out", "it was ended at its time limit", remedy))
    }

    pub(super) fn note_failure(&mut self, what: &str, result: &RunResult) {
        let said = self.env.runtime.without_secrets(&String::from_utf8_lossy(&result.stderr));
        let last = cause_in(&said).map(|line| format!(": {}", excerpt(&one_line(line))));
        if result.exit_code != Some(0) {
            self.episode.notes.push(format!(
                "{} {}{}",
                excerpt(what),
                result.ending(),
                last.unwrap_or_default()
            ));
        }
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: a test's disposable workspace")]
    pub(super) fn read_in_workspace(&self, path: &str) -> Result<String, Error> {
        let folder = files::open_folder(&self.env.workspace).map_err(Into::into);
        let bytes = folder.and_then(|folder| files::read_in(&folder, path.as_ref(), MAX_READ_BYTES));
        Ok(text::decode(&bytes.map_err(|error| unusable(path, &error))?).text.into_owned())
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: a test's disposable workspace")]
    pub(super) fn write_in_workspace(&self, path: &str, content: &str) -> Result<(), Error> {
        let write = |path: &Path| {
            let folder = files::open_folder(&self.env.workspace)?;
            path.parent()
                .filter(|parent| is_beneath(parent))
                .map_or(Ok(()), |parent| folder.create_dir_all(parent))?;
            // A script may have left a FIFO there, and opening that would never end.
            let _ = folder.remove_file(path);
            folder
                .open_with(path, OpenOptions::new().write(true).create_new(true))?
                .write_all(content.as_bytes())
        };
        write(path.as_ref()).map_err(|error| unusable(path, &error))
    }
}

fn unusable(path: &str, why: &dyn std::fmt::Display) -> Error {
    Error::Usage(Problem::new(
        "test.workspace",
        format!("cannot use `{}`: {why}", excerpt(path)),
        "name a file by its path within the workspace",
    ))
}
