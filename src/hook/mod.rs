//! The hook for agents that load skills themselves. It works out what a tool call means, and the
//! gate decides. docs/hooks.md says what it cannot see.

mod agent;
mod command;
#[cfg(any(fuzzing, test))]
pub(crate) mod fuzz;
mod grants;
mod programs;
mod shell;
mod skills;
mod word;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) use self::agent::Agent;
use self::agent::{Event, Intent, Verdict};
use self::command::{Judge, Run};
pub(crate) use self::grants::Flag;
use self::shell::Scope;
use self::skills::Skills;
use crate::base::files::absolute;
use crate::base::problem::Problem;
use crate::policy::{Action, Decision, Origin};
use crate::runtime::{Error, Hypothesis, Runtime, RuntimeBuilder};

const MAX_COMMAND_BYTES: usize = 1 << 20;

pub(crate) struct Hook {
    pub(crate) agent: Agent,
    /// With the operator's flags, and no root.
    pub(crate) builder: RuntimeBuilder,
    /// The same flags, for the commands that it writes.
    pub(crate) flags: Vec<Flag>,
    pub(crate) skill_dirs: Vec<PathBuf>,
}

impl Hook {
    /// What to print, if anything. It changes the working directory to the agent's project.
    pub(crate) fn answer(&self, input: &[u8]) -> Result<Option<Value>, String> {
        let event = Event::parse(self.agent, input)?;
        if matches!(event.intent, Intent::Other) {
            return Ok(event.answer(Verdict::Silence));
        }
        let project = &event.project;
        std::env::set_current_dir(project)
            .map_err(|error| format!("cannot enter {}: {error}", project.display()))?;
        let named: Vec<_> = self.skill_dirs.iter().filter_map(|folder| absolute(folder).ok()).collect();
        let skills = Skills::new(project, &named);
        let verdict = match &event.intent {
            Intent::Shell(text) => self.shell(text, &event.cwd, &skills),
            Intent::Activate { skill, by_model } => {
                self.activate(skills.called(skill, &event.cwd), *by_model)
            }
            Intent::Read(path) => {
                let path = event.cwd.join(path);
                self.activate(is_skill_md(&path).then(|| skills.holding(&path)).flatten(), false)
            }
            Intent::Other => Ok(Verdict::Silence),
        };
        let verdict = verdict.unwrap_or_else(|error| Verdict::Deny(in_words(&error)));
        Ok(event.answer(verdict))
    }

    fn activate(&self, folders: impl IntoIterator<Item = PathBuf>, by_model: bool) -> Result<Verdict, Error> {
        for folder in folders {
            let (runtime, skill) = self.open(&folder)?;
            let mut request = runtime.request();
            if by_model {
                request.by_model(|request| request.activate(&skill))
            } else {
                request.activate(&skill)
            }?;
        }
        Ok(Verdict::Silence)
    }

    fn shell(&self, text: &str, cwd: &Path, skills: &Skills) -> Result<Verdict, Error> {
        let binary = std::env::current_exe().and_then(|path| path.canonicalize()).map_err(|error| {
            Error::Start(Problem::new(
                "hook.failed",
                format!("cannot find this program: {error}"),
                "install it again",
            ))
        })?;
        if text.len() > MAX_COMMAND_BYTES {
            return Err(Error::usage("the command is longer than 1 MiB", "write its data to a file"));
        }
        let project = Flag { name: "--project", value: Some(".".into()) };
        let flags: Vec<_> =
            self.flags.iter().cloned().chain([project]).map(|flag| flag.within(skills.project)).collect();
        let judge = Judge { skills, flags: &flags, binary: &binary };
        let mut findings =
            judge.examine(text, Scope::starting_in(cwd), 0).map_err(|objection| self.object(objection))?;
        findings.activated.dedup();
        self.activate(findings.activated, false)?;
        findings.runs.iter().try_for_each(|run| self.foresee(run))?;
        Ok(if findings.runs.is_empty() {
            Verdict::Silence
        } else {
            Verdict::Rewrite(judge.sandboxed(text, &findings.runs))
        })
    }

    /// Only to say no at once. `sandbox` asks again, and records what it is allowed.
    fn foresee(&self, Run { skill, words, .. }: &Run) -> Result<(), Error> {
        let (runtime, skill) = self.open(skill)?;
        let (program, args) =
            words.split_first().ok_or_else(|| Error::usage("there is no command", "write one"))?;
        let asked =
            Hypothesis { args, is_command: true, ..Hypothesis::new(&skill, Action::RunScript, program) };
        let decision = runtime.foresee(&asked)?.decision;
        if decision.allowed { Ok(()) } else { Err(runtime.request().record_denial(Some(&skill), decision)) }
    }

    fn object(&self, objection: String) -> Error {
        let problem = Problem::new("hook.refused", objection, "");
        let denial = Decision::denial(Action::RunCommand, "shell", "hook", problem);
        match self.builder.clone().build() {
            Ok(runtime) => runtime.request().record_denial(None, denial),
            Err(_) => Error::Denied(denial.into()),
        }
    }

    fn open(&self, folder: &Path) -> Result<(Runtime, String), Error> {
        let runtime = self.builder.clone().root(folder).build()?;
        let skill =
            runtime.root_skill().ok_or_else(|| Error::usage("the skill has just been moved", "try again"))?;
        Ok((runtime, skill))
    }
}

fn is_skill_md(path: &Path) -> bool {
    let is_named = |path: &Path| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
    is_named(path) || path.canonicalize().is_ok_and(|real| is_named(&real))
}

fn in_words(error: &Error) -> String {
    let place = match error.cause() {
        Err(Decision { policy, origin: Some(origin @ Origin::File(_)), .. }) => {
            format!(" (`{policy}`, at {origin})")
        }
        _ => String::new(),
    };
    let remedy =
        if error.remedy().is_empty() { String::new() } else { format!(" For the user: {}.", error.remedy()) };
    format!("{error}{place} [{}].{remedy}", error.code())
}
