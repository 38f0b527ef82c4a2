//! The questions that each action needs answered, and the only maker of permits. It does no I/O.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cedar_policy::Entity;
use skillbridge_sandbox::{Limits, Tier};

use super::authorize::{EVALUATION_ERROR, Policies, Question};
use super::checks;
use super::explain::{self, Unlisted};
use super::facts::{self, Caller, Circumstances, Fault};
use super::layer::Layer;
use super::settings::Settings;
use super::{Action, Audience, Confinement, Decision, Grants, Permit, Read, Run, Standing};
use crate::base::problem::Problem;
use crate::scan::{Finding, Inspection};
use crate::skill::{File, Skill};

/// What [`Permit::new`] asks for, and only this module can make.
pub(super) struct Seal(());

/// A skill with all that is known about it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) skill: Skill<'a>,
    pub(crate) inspection: &'a Inspection,
    pub(crate) standing: &'a Standing,
}

impl Subject<'_> {
    pub(crate) fn is_skill_md(&self, file: &File) -> bool {
        file.path.as_str() == self.skill.folder.file_name
    }

    pub(super) fn unwaived(&self, audience: Audience) -> impl Iterator<Item = &Finding> {
        self.inspection.findings.iter().filter(move |finding| {
            self.standing.waiver(&finding.rule, &finding.fingerprint, audience).is_none()
        })
    }
}

/// A run, as it is asked for.
pub(crate) struct Launch {
    /// A script's arguments, or a whole command.
    pub(crate) args: Vec<String>,
    /// The caller's own limit, which can only shorten the operator's.
    pub(crate) timeout: Option<Duration>,
    pub(crate) tier: Tier,
    pub(crate) grants: Grants,
}

/// Every decision that an action took, in order, and its permit or the denial.
pub(crate) struct Ruling<T> {
    pub(crate) allowed: Vec<Decision>,
    pub(crate) outcome: Result<Permit<T>, Box<Decision>>,
}

impl<T> Ruling<T> {
    /// Seals what `decide` allows into a permit, for the skill if there is one.
    pub(super) fn of(
        subject: Option<&Subject>,
        decide: impl FnOnce(&mut Vec<Decision>) -> Result<T, Box<Decision>>,
    ) -> Self {
        let mut allowed = Vec::new();
        let digest = subject.map(|subject| subject.inspection.snapshot.digest);
        Self { outcome: decide(&mut allowed).map(|action| Permit::new(Seal(()), digest, action)), allowed }
    }
}

#[derive(Debug)]
pub(crate) struct Gate {
    /// Each with whether it governs every root.
    pub(super) layers: Vec<(Arc<Layer>, bool)>,
    pub(super) settings: Settings,
    /// Put together at the first decision, which `scan` and `lint` never reach.
    pub(super) policies: OnceLock<Result<Policies, Problem>>,
}

impl Gate {
    pub(super) fn new(layers: Vec<(Arc<Layer>, bool)>, settings: Settings) -> Self {
        Self { layers, settings, policies: OnceLock::new() }
    }

    /// Reading `SKILL.md` is activating the skill, so no list of readable files stands in its way.
    pub(crate) fn read(&self, caller: &Caller, subject: &Subject, file: File) -> Ruling<Read> {
        let action = if subject.is_skill_md(&file) { Action::Activate } else { Action::ReadResource };
        Ruling::of(Some(subject), |allowed| {
            require(self.ask_about_file(caller, subject, &file, action, Circumstances::default()), allowed)?;
            Ok(Read { file })
        })
    }

    /// `scripts` are all that the run is known to start. `SKILL.md` stands for a command that
    /// comes from the skill's instructions.
    pub(crate) fn run(
        self: &Arc<Self>,
        caller: &Caller,
        subject: &Subject,
        scripts: Vec<File>,
        launch: Launch,
    ) -> Ruling<Run> {
        Ruling::of(Some(subject), |allowed| {
            let running =
                Circumstances { tier: launch.tier.name(), args: &launch.args, ..Circumstances::default() };
            for script in &scripts {
                let granted = subject.is_skill_md(script)
                    || self.settings.named_scripts.contains(&script.path.folded());
                require(
                    self.ask_about_file(
                        caller,
                        subject,
                        script,
                        Action::RunScript,
                        Circumstances { granted, ..running.clone() },
                    ),
                    allowed,
                )?;
            }
            let is_free_command = scripts.iter().any(|script| subject.is_skill_md(script));
            let mut files = Vec::new();
            for file in subject.inspection.snapshot.files() {
                let copying = Circumstances { for_script: true, ..running.clone() };
                let decision = self.ask_about_file(caller, subject, file, Action::ReadResource, copying);
                // A free command can start a script in ways that no reading of its words would find.
                let is_forbidden_script = || {
                    let as_script = Circumstances { granted: true, ..running.clone() };
                    let decision = self.ask_about_file(caller, subject, file, Action::RunScript, as_script);
                    !decision.allowed && decision.code != "script.not_allowed"
                };
                if decision.allowed {
                    files.extend((!(is_free_command && is_forbidden_script())).then(|| file.clone()));
                } else if scripts.iter().any(|script| script.path == file.path)
                    || decision.code == EVALUATION_ERROR
                {
                    return Err(decision.into());
                }
            }
            let run = self.confine(facts::skill(subject), launch, allowed)?;
            Ok(Run { script: scripts.into_iter().next(), files, ..run })
        })
    }

    /// A command that belongs to no skill is the operator's own, and needs no switch.
    pub(crate) fn run_command(self: &Arc<Self>, caller: &Caller, launch: Launch) -> Ruling<Run> {
        let (program, args) =
            launch.args.split_first().map_or(("", [].as_slice()), |(program, args)| (program, args));
        let decision = self.decide(&Question {
            action: Action::RunCommand,
            target: program,
            entities: &|| Ok(vec![facts::caller(caller)?, facts::command(program)?]),
            circumstances: Circumstances { tier: launch.tier.name(), args, ..Circumstances::default() },
            checks: Vec::new(),
            explain: &|policy| explain::about_reach(policy, program, &self.settings),
        });
        let principal = facts::command(program);
        Ruling::of(None, |allowed| {
            require(decision, allowed).and_then(|()| self.confine(principal, launch, allowed))
        })
    }

    fn confine(
        self: &Arc<Self>,
        principal: Result<Entity, Fault>,
        launch: Launch,
        allowed: &mut Vec<Decision>,
    ) -> Result<Run, Box<Decision>> {
        let Launch { args, timeout, tier, grants } = launch;
        let confinement = Confinement::new(self.clone(), principal, tier, args.clone(), grants);
        let paths = confinement.decide_paths(allowed)?;
        let variables = confinement.decide_variables(allowed)?;

        let settings = &self.settings;
        let mut limits = Limits::default();
        limits.timeout =
            Duration::from_millis(settings.timeout_ms.value).min(timeout.unwrap_or(Duration::MAX));
        limits.output_bytes = settings.max_output_bytes.value;
        limits.memory_bytes = settings.memory_mb.value << 20;
        limits.file_bytes = settings.max_file_mb.value << 20;
        limits.processes = settings.max_processes.value;
        Ok(Run {
            script: None,
            args,
            files: Vec::new(),
            paths,
            variables,
            limits,
            tier,
            confinement: confinement.into(),
        })
    }

    /// For `doctor`. A run is refused by Cedar.
    pub(crate) fn requires_namespaces(&self) -> bool {
        self.settings.require_namespaces.value
    }

    /// The variables that any approved entry calls secret. One skill's may turn up in another's output.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        let entries = self
            .layers
            .iter()
            .filter(|(layer, _)| layer.may_loosen())
            .flat_map(|(layer, _)| &layer.document.skills);
        entries.flat_map(|entry| &entry.secrets).map(|name| name.value.as_str())
    }

    fn ask_about_file(
        &self,
        caller: &Caller,
        subject: &Subject,
        file: &File,
        action: Action,
        circumstances: Circumstances,
    ) -> Decision {
        let entities = || {
            let skill = facts::skill(subject)?;
            let file = (action != Action::Activate).then(|| facts::file(file, &skill)).transpose()?;
            Ok([facts::caller(caller)?].into_iter().chain(file).chain([skill]).collect())
        };
        self.decide(&Question {
            action,
            target: file.path.as_str(),
            entities: &entities,
            circumstances: Circumstances {
                unlisted_in: Unlisted::new(subject, file, &self.settings).keys(action),
                ..circumstances
            },
            checks: checks::for_file(action, subject.skill, file, &self.settings),
            explain: &|policy| explain::about_file(policy, action, subject, file, &self.settings),
        })
    }
}

/// Keeps an allowing decision, and stops at a denying one.
pub(super) fn require(decision: Decision, allowed: &mut Vec<Decision>) -> Result<(), Box<Decision>> {
    if !decision.allowed {
        return Err(decision.into());
    }
    allowed.push(decision);
    Ok(())
}
