//! What the gate would say. It goes the way of the real action, and stops short of acting.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;

use skillbridge_sandbox::{Access, Tier, is_shared_device, is_system_path, resolve_so_far};

use super::command::Command;
use super::job::{Job, Program, Setting};
use super::recorder::Recorder;
use super::run::{Running, Start};
use super::step::Step;
use super::{Error, RunOptions, Runtime, egress};
use crate::audit::{Record, Trace};
use crate::base::problem::Problem;
use crate::base::words::excerpt;
use crate::policy::{Action, Caller, Decision, Endpoint, Errand, Launch, Run, Subject, ToolUse, worker_name};

/// An action that is only asked about.
pub(crate) struct Hypothesis<'a> {
    /// Not looked at for `run_command` and `dispatch`. For `use_tool` it is the worker.
    pub(crate) skill: &'a str,
    pub(crate) action: Action,
    pub(crate) target: &'a str,
    pub(crate) args: &'a [String],
    /// Whether the target of `run_script` is a program that is run for the skill.
    pub(crate) is_command: bool,
    /// In place of the runtime's own.
    pub(crate) caller: Option<Caller>,
    /// In place of this machine's.
    pub(crate) tier: Option<Tier>,
    /// Where the skill is taken to have been installed from.
    pub(crate) source: Option<&'a str>,
    /// What a host's name is taken to resolve to. With `None`, it is looked up.
    pub(crate) addresses: Option<&'a [IpAddr]>,
}

impl<'a> Hypothesis<'a> {
    pub(crate) fn new(skill: &'a str, action: Action, target: &'a str) -> Self {
        Self {
            skill,
            action,
            target,
            args: &[],
            is_command: false,
            caller: None,
            tier: None,
            source: None,
            addresses: None,
        }
    }
}

pub(crate) struct Foresight {
    pub(crate) decision: Decision,
    /// For a run, the decisions on what it is granted.
    pub(crate) grants: Vec<Decision>,
    /// What else bears on it.
    pub(crate) notes: Vec<String>,
}

impl Runtime {
    pub(crate) fn foresee(&self, hypothesis: &Hypothesis) -> Result<Foresight, Error> {
        let &Hypothesis { skill, action, target, .. } = hypothesis;
        let state = self.current().usable()?;
        let found = (!matches!(action, Action::RunCommand | Action::Dispatch | Action::UseTool))
            .then(|| state.find(skill))
            .transpose()?;
        let source = hypothesis.source.filter(|_| found.is_some());
        let standing = source.map(|source| state.standing_from(skill, source)).transpose()?;
        let (subject, gate) = found.unzip();
        let subject = subject
            .map(|subject| Subject { standing: standing.as_ref().unwrap_or(subject.standing), ..subject });
        let gate = gate.unwrap_or(state.stack.gate_for_commands());

        let caller = gate.enrol(hypothesis.caller.as_ref().unwrap_or(&self.config.caller));
        let mut trace = Trace::new();
        let step = Step::new(
            &mut trace,
            &self.config,
            &state,
            (subject, gate),
            caller,
            Recorder::silent(self.config.redactor(gate)),
            (action, target),
        );
        let mut asking = Asking { running: Running { step }, hypothesis, notes: Vec::new() };
        let answer = asking.answer();
        let Asking { running: Running { step }, mut notes, .. } = asking;
        let decision = match answer {
            Ok(decision) => decision,
            Err(Error::Denied(denial)) => *denial,
            Err(error) => return Err(error),
        };
        if decision.allowed {
            notes.extend(step.withheld().map(|hint| hint.hint));
        }
        let is_run = matches!(action, Action::RunScript | Action::RunCommand | Action::Dispatch);
        let grants = step.taken.into_iter().filter(|taken| is_run && taken.action != action).collect();
        Ok(Foresight { decision, grants, notes })
    }
}

struct Asking<'a> {
    running: Running<'a>,
    hypothesis: &'a Hypothesis<'a>,
    notes: Vec<String>,
}

impl Asking<'_> {
    fn answer(&mut self) -> Result<Decision, Error> {
        let &Hypothesis { action, target, args, .. } = self.hypothesis;
        match action {
            Action::Activate => self.read(&self.running.step.subject()?.skill.folder.file_name),
            Action::ReadResource => self.read(target),
            Action::RunScript if !self.hypothesis.is_command => {
                self.run(Start::Script(target), RunOptions::new().args(args))
            }
            Action::RunScript | Action::RunCommand => {
                self.run(Start::Command, RunOptions::new().args([target]).args(args))
            }
            Action::Install | Action::Uninstall => {
                let step = &mut self.running.step;
                drop(step.admit(step.gate.place(action, &step.caller, &step.subject()?), Record::new())?);
                self.first_decision()
            }
            Action::Dispatch => {
                let errand = args
                    .first()
                    .map(|folder| Errand::in_folder(folder.as_ref()))
                    .transpose()
                    .map_err(Error::Usage)?;
                let tier = self.tier();
                self.running.step.admit_worker(target, errand, tier, Record::new())?;
                self.first_decision()
            }
            Action::UseTool => {
                let tool = ToolUse { kind: target.into(), command: args.into(), ..ToolUse::default() };
                let (tier, step) = (self.tier(), &mut self.running.step);
                let ruling = step.gate.use_tool(&worker_name(self.hypothesis.skill), tier, &tool, None);
                drop(step.admit(ruling, Record::new())?);
                self.first_decision()
            }
            Action::Connect => self.connect(),
            Action::UseEnv => Ok(self.any_run()?.confinement.about_variable(target)),
            Action::ReadPath | Action::WritePath => self.path(action == Action::WritePath),
        }
    }

    fn read(&mut self, path: &str) -> Result<Decision, Error> {
        let step = &mut self.running.step;
        let (subject, file) = (step.subject()?, step.resolve(path)?);
        drop(step.admit(step.gate.read(&step.caller, &subject, file), Record::new())?);
        self.first_decision()
    }

    fn run(&mut self, start: Start, options: RunOptions) -> Result<Decision, Error> {
        match self.running.prepare(start, options, self.tier(), drop) {
            Ok(_) => {}
            Err(error @ Error::Start(_)) => {
                self.notes.push(format!("it would not start here: {error}; {}", error.remedy()))
            }
            Err(error) => return Err(error),
        }
        self.first_decision()
    }

    fn first_decision(&self) -> Result<Decision, Error> {
        let first = self.running.step.taken.first().cloned();
        first.ok_or_else(|| Error::usage("the gate was not asked", "report this as a bug"))
    }

    /// Finding out the machine's tier takes a probe, so it is left out where no policy could tell.
    fn tier(&self) -> Tier {
        let Step { config, gate, .. } = self.running.step;
        let matters = gate.has_own_policies() || gate.requires_namespaces();
        let known = self.hypothesis.tier.or(config.tiers.known());
        known.or_else(|| matters.then(|| config.tiers.native(&config.sandbox))).unwrap_or(Tier::Namespaces)
    }

    /// What a script of the skill is given, whichever it is.
    fn any_run(&mut self) -> Result<Run, Error> {
        let (step, tier) = (&self.running.step, self.tier());
        let subject = step.subject()?;
        let launch = || {
            Ok(Launch {
                args: self.hypothesis.args.into(),
                timeout: None,
                tier,
                grants: step.grants()?,
                is_observed: false,
            })
        };
        let run = step.gate.foresee(&step.caller, &subject, launch()?).map_err(Error::Denied)?;

        let mut denials = Vec::new();
        for script in subject.inspection.snapshot.files().filter(|file| file.path.is_in("scripts")) {
            match step.gate.run(&step.caller, &subject, vec![script.clone()], launch()?).outcome {
                Ok(_) => return Ok(run),
                Err(denial) => denials.push(denial),
            }
        }
        self.notes.extend(
            denials
                .first()
                .map(|denial| format!("no script of this skill may run at present: {}", denial.reason)),
        );
        Ok::<_, Error>(run)
    }

    fn connect(&mut self) -> Result<Decision, Error> {
        let &Hypothesis { target, addresses, .. } = self.hypothesis;
        let endpoint = Endpoint::of_address(target).map_err(|why| {
            Error::usage(
                format!("`{}` is not a host: {why}", excerpt(target)),
                "write `api.example.com:443`, or a URL",
            )
        })?;
        let resolve = |_: &Decision| -> io::Result<_> {
            match addresses {
                None => egress::resolve(&endpoint.host),
                Some([]) if endpoint.host == "localhost" => Ok(vec![Ipv4Addr::LOCALHOST.into()]),
                Some(addresses) => Ok(addresses.into()),
            }
        };
        let ruling = self.any_run()?.confinement.connect(&endpoint, &resolve);
        drop(self.running.step.admit(ruling, Record::new())?);
        self.first_decision()
    }

    /// By the profile that the kernel would enforce. Cedar's answer about the path supplies the words.
    fn path(&mut self, is_write: bool) -> Result<Decision, Error> {
        let &Hypothesis { action, target, .. } = self.hypothesis;
        let path = resolve_so_far(Path::new(target)).map_err(|error| {
            Error::usage(format!("cannot resolve `{}`: {error}", excerpt(target)), "correct the path")
        })?;
        let (path, run) = (path.canonical, self.any_run()?);
        let Step { config, state, .. } = self.running.step;
        let subject = self.running.step.subject()?;
        let (confinement, command) = (run.confinement.clone(), Command::new(&subject, config));
        let setting = Setting {
            state,
            config,
            skill: Some(&command),
            program: Program::Command,
            assignment: None,
            folder: None,
            workshop: None,
        };
        let (profile, background) = Job::foresee(Run { args: Vec::new(), ..run }, &setting)?;

        let grant = path.ancestors().find(|above| profile.grants.contains_key(*above));
        let is_withheld = background.withheld.contains(&path);
        let has = match profile.access(&path) {
            _ if is_withheld => Access::None,
            _ if is_shared_device(&path) => Access::Write,
            Access::None if grant.is_none() && is_system_path(&path) => Access::Read,
            access => access,
        };
        let is_allowed = has >= if is_write { Access::Write } else { Access::Read };
        let limited =
            path.ancestors().find_map(|above| background.limited.get(above)).filter(|_| !is_allowed);
        let is_in_skill = path.starts_with(&subject.skill.folder.canonical);
        let by_policy = [Some(&*path), grant].into_iter().flatten().filter(|_| !is_in_skill);
        let mut by_policy =
            limited.cloned().into_iter().chain(by_policy.map(|path| confinement.about_path(path, is_write)));
        let target = path.to_string_lossy().into_owned();
        Ok(match by_policy.find(|decision| decision.allowed == is_allowed) {
            Some(decision) => decision.about(action, target),
            None if is_allowed => Decision::by_default(
                action,
                target,
                "every script has its own skill, the system's programs and a few devices",
            ),
            None => {
                let hint = background.about_path(&path, is_write, &confinement).hint;
                let problem =
                    Problem::new("grant.missing", format!("the sandbox would not give it {target}"), hint);
                Decision::denial(action, &target, "sandbox", problem)
            }
        })
    }
}
