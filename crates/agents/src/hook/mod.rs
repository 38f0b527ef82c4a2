//! The hook for agents that load skills themselves. It works out what a tool call means, and the
//! gate decides. docs/reference/hooks.md says what it cannot see.

mod agent;
mod command;
mod escalation;
mod expand;
mod exports;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod harmless;
mod line;
mod lookup;
mod programs;
mod refusal;
mod rewrite;
mod search;
mod skills;
mod word;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillbridge_base::files::absolute;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, shell_word};
use skillbridge_policy::{Action, Decision, Origin};
use skillbridge_runtime::{Error, ExplainRequest, Runtime, RuntimeBuilder};

pub use self::agent::Agent;
use self::agent::{Event, Intent, Verdict};
use self::command::LineChecker;
pub use self::escalation::Flag;
use self::line::Scope;
use self::refusal::Refusal;
use self::rewrite::Run;
use self::skills::Skills;
use self::word::Word;

const MAX_COMMAND_BYTES: usize = 1 << 20;

pub struct Hook {
    pub agent: Agent,
    /// Has the operator's flags, and no skill root yet.
    pub builder: RuntimeBuilder,
    /// The same flags, for the `skillbridge sandbox` commands that the hook writes.
    pub flags: Vec<Flag>,
    pub skill_dirs: Vec<PathBuf>,
}

impl Hook {
    /// Returns what to print, if anything. Changes the working directory to the agent's project.
    pub fn answer(&self, input: &[u8]) -> Result<Option<Value>, String> {
        let event = Event::parse(self.agent, input)?;
        if matches!(event.intent, Intent::Other) {
            return Ok(event.answer(Verdict::Silence));
        }
        let project = &event.project;
        std::env::set_current_dir(project)
            .map_err(|error| format!("cannot enter {}: {error}", project.display()))?;
        let named: Vec<_> = self
            .skill_dirs
            .iter()
            .filter_map(|folder| absolute(&skillbridge_base::places::with_home(folder)).ok())
            .collect();
        let skills = Skills::new(project, &named);
        let verdict = match &event.intent {
            Intent::Shell(text) => self.shell(
                text,
                Scope { is_folder_unknown: event.is_start_hidden, ..Scope::starting_in(&event.cwd) },
                &skills,
            ),
            Intent::Activate { skill, by_model, needs_no_folder } => {
                let find_by_name = skills.find_by_name(skill, &event.cwd);
                self.activate(find_by_name.candidates, *by_model).and_then(|verdict| {
                    if find_by_name.is_found || *needs_no_folder {
                        Ok(verdict)
                    } else {
                        self.unknown_skill(skill, &event)
                    }
                })
            }
            Intent::PowerShell(text) => self.power_shell(text, &event.cwd, &skills),
            Intent::Mention(names) => self.activate(skills.find_by_names(names, &event.cwd), false),
            Intent::Search(search) => self.activate(skills.printed_by(search, &event.cwd), false),
            Intent::Read(paths) => {
                let paths = paths.iter().map(|path| event.cwd.join(path)).filter(|path| is_skill_md(path));
                self.activate(
                    BTreeSet::from_iter(paths.filter_map(|path| skills.skill_containing(&path))),
                    false,
                )
            }
            Intent::Other => Ok(Verdict::Silence),
        };
        let verdict = verdict.unwrap_or_else(|error| Verdict::Deny(denial_message(&error)));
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

    /// The verdict for a skill that the agent knows and the hook cannot find, and so has not scanned.
    fn unknown_skill(&self, skill: &str, event: &Event) -> Result<Verdict, Error> {
        let message = format!(
            "no skill `{}` lies in the folders that the hook knows, so it was not scanned",
            excerpt(skill)
        );
        let remedy = "add `--skill-dir` with its folder to the hook's command";
        if event.can_ask() {
            return Ok(Verdict::Ask(format!("{message}. To have it checked, {remedy}.")));
        }
        let problem = Problem::new("hook.unknown_skill", message, remedy);
        Err(self.deny(Decision::denial(Action::Activate, skill, "hook", problem)))
    }

    fn shell(&self, text: &str, start: Scope, skills: &Skills) -> Result<Verdict, Error> {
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
        let checker = LineChecker { skills, flags: &flags, binary: &binary };
        let mut findings = checker.check(text, start.clone(), 0).map_err(|refusal| self.refuse(refusal))?;
        if start.is_folder_unknown
            && let Some(folder) =
                intended_start(text, &findings.missing, &checker).map_err(|refusal| self.refuse(refusal))?
        {
            return self.ask_for_start(text, &folder, start, skills);
        }
        findings.activated.dedup();
        self.activate(findings.activated, false)?;
        for run in &findings.runs {
            self.precheck(run)?;
        }
        Ok(if findings.runs.is_empty() {
            Verdict::Silence
        } else {
            Verdict::Rewrite(checker.sandboxed(text, &findings.runs))
        })
    }

    /// A line of plain words means the same as in a POSIX shell. Any other is denied if it names a skill's code.
    fn power_shell(&self, text: &str, cwd: &Path, skills: &Skills) -> Result<Verdict, Error> {
        let line = text.trim().trim_start_matches("& ").replace('\\', "/");
        let words =
            line.split(|c: char| c.is_whitespace() || "'\"();|,".contains(c)).map(|word| cwd.join(word));
        self.activate(
            words.filter(|path| is_skill_md(path)).filter_map(|path| skills.skill_containing(&path)),
            false,
        )?;
        if !line.contains(|c| "$`(){}@;|&<>,#\n\r".contains(c))
            && !line.contains("''")
            && !line.contains("\"\"")
        {
            return Ok(match self.shell(&line, Scope::starting_in(cwd), skills)? {
                Verdict::Rewrite(command) => Verdict::Rewrite(format!("& {command}")),
                other => other,
            });
        }
        let checker =
            LineChecker { skills, flags: &[], binary: &std::env::current_exe().unwrap_or_default() };
        match checker.mentions_skillbridge_or_code(&line, &[cwd.into()]) {
            true => Err(self.refuse(Refusal::Unreadable)),
            false => Ok(Verdict::Silence),
        }
    }

    /// The verdict for a line whose working folder is hidden, and which would run a skill's script in `folder`.
    fn ask_for_start(
        &self,
        text: &str,
        folder: &Path,
        start: Scope,
        skills: &Skills,
    ) -> Result<Verdict, Error> {
        let go_to = |folder: &Path| format!("cd {} &&", shell_word(&folder.to_string_lossy()));
        let moved = format!("{} {text}", go_to(folder));
        let Verdict::Rewrite(wrapped) =
            self.shell(&moved, Scope { is_folder_unknown: false, ..start }, skills)?
        else {
            return Ok(Verdict::Silence);
        };
        Ok(Verdict::Deny(format!(
            "this names a script that only a skill has, and the hook is not shown where the command starts. \
             If you mean a file of the project, begin the line with `{}`. Only if the whole line is meant for the \
             skill's folder, run it in our sandbox, with escalated permissions:\n{wrapped}",
            go_to(skills.project)
        )))
    }

    /// Denies early what policy would deny. `skillbridge sandbox` decides again, and records what it allows.
    fn precheck(&self, Run { skill, words, .. }: &Run) -> Result<(), Error> {
        let (runtime, skill) = self.open(skill)?;
        let (program, args) =
            words.split_first().ok_or_else(|| Error::usage("there is no command", "write one"))?;
        let asked = ExplainRequest {
            args,
            is_command: true,
            ..ExplainRequest::new(&skill, Action::RunScript, program)
        };
        let decision = runtime.explain_fully(&asked)?.decision;
        if decision.allowed { Ok(()) } else { Err(runtime.request().record_denial(Some(&skill), decision)) }
    }

    fn refuse(&self, refusal: Refusal) -> Error {
        let problem = Problem::new("hook.refused", refusal.to_string(), "");
        self.deny(Decision::denial(Action::RunCommand, "shell", "hook", problem))
    }

    fn deny(&self, denial: Decision) -> Error {
        match self.builder.clone().build() {
            Ok(runtime) => runtime.request().record_denial(None, denial),
            Err(_) => Error::Denied(denial.into()),
        }
    }

    fn open(&self, folder: &Path) -> Result<(Runtime, String), Error> {
        let builder = self.builder.clone().root(folder).acting_on_plugins();
        // Claude Code names a skill after its folder, and takes broken frontmatter for none.
        let runtime =
            if self.agent == Agent::Claude { builder.forgiving_frontmatter() } else { builder }.build()?;
        let skill =
            runtime.root_skill().ok_or_else(|| Error::usage("the skill has just been moved", "try again"))?;
        Ok((runtime, skill))
    }
}

/// The folder in which a line is meant to start, if the paths in `missing` name a skill's script from there.
fn intended_start(text: &str, missing: &[Word], checker: &LineChecker) -> Result<Option<PathBuf>, Refusal> {
    if missing.is_empty() {
        return Ok(None);
    }
    let start_in = |skill: PathBuf| {
        let mut folders = vec![skill.clone(), skill.join("scripts")];
        folders.extend(skill.ancestors().skip(1).map(PathBuf::from));
        let mut named = missing.iter().flat_map(|word| checker.code_in(word, &folders));
        if !named.any(|code| code.skill == skill && code.path.is_file()) {
            return None;
        }
        let runs_code = |folder: &&PathBuf| {
            !checker.check(text, Scope::starting_in(folder), 0).is_ok_and(|found| found.runs.is_empty())
        };
        folders.iter().find(runs_code).cloned()
    };
    let mut starts: Vec<_> = checker.skills.installed().into_iter().filter_map(start_in).collect();
    if starts.len() > 1 {
        let listed: Vec<_> =
            starts.iter().take(5).map(|start| shell_word(&start.to_string_lossy())).collect();
        return Err(Refusal::AmbiguousStart(listed.join(", ")));
    }
    Ok(starts.pop())
}
fn is_skill_md(path: &Path) -> bool {
    let is_named = |path: &Path| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
    is_named(path) || path.canonicalize().is_ok_and(|real| is_named(&real))
}

fn denial_message(error: &Error) -> String {
    let place = match error.cause() {
        Err(Decision { policy, origin: Some(origin @ Origin::File(_)), .. }) => {
            format!(" (`{policy}`, at {origin})")
        }
        _ => String::new(),
    };
    let remedy =
        if error.remedy().is_empty() { String::new() } else { format!(" For the user: {}.", error.remedy()) };
    format!("{error}{place} [{}]{}.{remedy}", error.code(), error.further_reasons())
}
