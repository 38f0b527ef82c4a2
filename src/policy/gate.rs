//! The questions that each action needs answered, and the only maker of permits. It does no I/O.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use skillbridge_sandbox::{Limits, Tier};

use super::authorize::{Policies, Question};
use super::ceiling::Gift;
use super::checks;
use super::decision::Ground;
use super::explain::{self, Unlisted};
use super::facts::{self, Actor, Circumstances};
use super::layer::{Authority, Layer};
use super::settings::{Log, Settings};
use super::stack::unapproved_notice;
use super::{
    Action, Audience, Caller, Confinement, Decision, Grants, Handover, Permit, Placement, Read, Run, Standing,
};
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::scan::{Finding, Inspection};
use crate::skill::{File, Skill, SkillPath};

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
        self.skill_md().is_ok_and(|own| own.path == file.path)
    }

    /// If that is a link, its target.
    pub(crate) fn skill_md(&self) -> Result<File, Problem> {
        self.inspection.snapshot.resolve(&SkillPath::parse(&self.skill.folder.file_name)?)
    }

    pub(crate) fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.unwaived(Audience::Gate)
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
    /// Whether it is run only to see what it does.
    pub(crate) is_observed: bool,
}

/// The gate's answer to a whole action.
pub(crate) struct Ruling<T> {
    /// The decisions before the end, in order: what was allowed, and the grants that a ceiling cancelled.
    pub(crate) taken: Vec<Decision>,
    pub(crate) outcome: Result<Permit<T>, Box<Decision>>,
}

impl<T> Ruling<T> {
    /// Seals what `decide` allows into a permit, for the skill if there is one.
    pub(super) fn of(
        subject: Option<&Subject>,
        decide: impl FnOnce(&mut Vec<Decision>) -> Result<T, Box<Decision>>,
    ) -> Self {
        let mut taken = Vec::new();
        let digest = subject.map(|subject| subject.inspection.snapshot.digest);
        Self { outcome: decide(&mut taken).map(|action| Permit::new(Seal(()), digest, action)), taken }
    }
}

#[derive(Debug)]
pub(crate) struct Gate {
    /// From the top down, each with whether it governs every root.
    pub(super) placed: Vec<(Arc<Layer>, bool)>,
    pub(super) settings: Settings,
    /// Put together at the first decision, which `scan` and `lint` never reach.
    pub(super) policies: OnceLock<Result<Policies, Problem>>,
    /// The variables that any approved entry calls secret. One skill's may turn up in another's output.
    secrets: BTreeSet<String>,
    /// A notice for each layer that waits for approval.
    pending: OnceLock<Vec<Problem>>,
}

/// Who asks about which skill.
pub(super) struct Asker<'a> {
    gate: &'a Gate,
    caller: &'a Caller,
    subject: &'a Subject<'a>,
    actor: Actor,
}

impl Gate {
    pub(super) fn new(placed: Vec<(Arc<Layer>, bool)>, settings: Settings) -> Self {
        let gate = Self {
            placed,
            settings,
            secrets: BTreeSet::new(),
            policies: OnceLock::new(),
            pending: OnceLock::new(),
        };
        let mut secrets = BTreeSet::new();
        for layer in gate.layers().filter(|layer| layer.may_loosen()) {
            let names = layer.document.entries().flat_map(|entry| &entry.secrets).map(|name| &name.value);
            secrets.extend(
                names.filter(|name| gate.cancels(Gift::Secret(name), layer.seat()).is_none()).cloned(),
            );
        }
        Self { secrets, ..gate }
    }

    /// Reading `SKILL.md` is activating the skill, so no list of readable files stands in its way.
    pub(crate) fn read(&self, caller: &Caller, subject: &Subject, file: File) -> Ruling<Read> {
        Ruling::of(Some(subject), |taken| {
            require(self.would_serve(caller, subject, &file), taken)?;
            Ok(Read { file })
        })
    }

    /// The same as reading `SKILL.md`.
    pub(crate) fn activate(&self, caller: &Caller, subject: &Subject) -> Result<Ruling<Read>, Problem> {
        let (decision, file) = (self.would_activate(caller, subject)?, subject.skill_md()?);
        Ok(Ruling::of(Some(subject), |taken| {
            require(Decision::clone(&decision), taken).map(|()| Read { file })
        }))
    }

    /// For choosing what to offer. It is no permit.
    pub(crate) fn would_activate(
        &self,
        caller: &Caller,
        subject: &Subject,
    ) -> Result<Arc<Decision>, Problem> {
        subject
            .standing
            .activations
            .answer(caller, || Ok(self.would_serve(caller, subject, &subject.skill_md()?)))
    }

    /// For choosing what to list. It is no permit.
    pub(crate) fn would_serve(&self, caller: &Caller, subject: &Subject, file: &File) -> Decision {
        let action = if subject.is_skill_md(file) { Action::Activate } else { Action::ReadResource };
        Asker::new(self, caller, subject).ask(file, action, Circumstances::default())
    }

    /// An agent program reads and runs a skill's files by itself, so it gets none that the gate
    /// would keep from a script, and no script that the gate would not run.
    pub(crate) fn hand_over(
        &self,
        caller: &Caller,
        subject: &Subject,
        tier: Tier,
    ) -> Result<Ruling<Handover>, Problem> {
        let (activation, asker) = (self.would_activate(caller, subject)?, Asker::new(self, caller, subject));
        let running = Circumstances { tier: tier.name(), ..Circumstances::default() };
        Ok(Ruling::of(Some(subject), |taken| {
            require(Decision::clone(&activation), taken)?;
            let mut handover = Handover { files: Vec::new(), withheld: Vec::new() };
            for file in subject.inspection.snapshot.files() {
                let copying = Circumstances { for_script: true, ..running.clone() };
                let granted = self.settings.named_scripts.contains(&file.path.folded());
                let run = (granted || file.path.is_in("scripts")).then(|| {
                    asker.ask(file, Action::RunScript, Circumstances { granted, ..running.clone() })
                });
                match run.filter(|run| !run.allowed && !run.is_denied_only_by("script-list")) {
                    _ if !asker.ask(file, Action::ReadResource, copying).allowed => {}
                    Some(denial) => handover.withheld.push(denial),
                    None => handover.files.push(file.clone()),
                }
            }
            Ok(handover)
        }))
    }

    /// `action` is `install` or `uninstall`.
    pub(crate) fn place(&self, action: Action, caller: &Caller, subject: &Subject) -> Ruling<Placement> {
        let folder = subject.skill.folder;
        let decision = self.decide(&Question {
            action,
            target: subject.standing.provenance.source.as_ref().unwrap_or(&folder.name()),
            actor: &Actor::skill(subject),
            entities: &|skill| Ok(vec![facts::caller(caller)?, skill]),
            circumstances: Circumstances { by_model: caller.by_model, ..Circumstances::default() },
            checks: Vec::new(),
            explain: &|_| explain::high_finding(self, subject, "preview"),
        });
        Ruling::of(Some(subject), |taken| {
            require(decision, taken).map(|()| Placement { folder: folder.canonical.clone() })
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
        Ruling::of(Some(subject), |taken| self.plan(caller, subject, scripts, launch, taken))
    }

    /// What any script of the skill would be given, leaving aside whether it may run. It is no permit.
    pub(crate) fn foresee(
        self: &Arc<Self>,
        caller: &Caller,
        subject: &Subject,
        launch: Launch,
    ) -> Result<Run, Box<Decision>> {
        self.plan(caller, subject, Vec::new(), launch, &mut Vec::new())
    }

    fn plan(
        self: &Arc<Self>,
        caller: &Caller,
        subject: &Subject,
        scripts: Vec<File>,
        launch: Launch,
        taken: &mut Vec<Decision>,
    ) -> Result<Run, Box<Decision>> {
        let asker = Asker::new(self, caller, subject);
        let running = Circumstances {
            tier: launch.tier.name(),
            args: &launch.args,
            observing: launch.is_observed,
            ..Circumstances::default()
        };
        for script in &scripts {
            let granted = launch.is_observed
                || subject.is_skill_md(script)
                || self.settings.named_scripts.contains(&script.path.folded());
            require(
                asker.ask(script, Action::RunScript, Circumstances { granted, ..running.clone() }),
                taken,
            )?;
        }
        let is_free_command = scripts.iter().any(|script| subject.is_skill_md(script));
        // Or naming a skill would be a way around a `forbid` of commands.
        if is_free_command && !launch.args.is_empty() {
            require(self.ask_about_command(caller, &launch).0, taken)?;
        }
        let mut files = Vec::new();
        for file in subject.inspection.snapshot.files() {
            let decision =
                asker.ask(file, Action::ReadResource, Circumstances { for_script: true, ..running.clone() });
            // A free command can start a script in ways that no reading of its words would find.
            let is_forbidden_script = || {
                let decision =
                    asker.ask(file, Action::RunScript, Circumstances { granted: true, ..running.clone() });
                !decision.allowed && !decision.is_denied_only_by("script-list")
            };
            if decision.allowed {
                files.extend((!(is_free_command && is_forbidden_script())).then(|| file.clone()));
            } else if scripts.iter().any(|script| script.path == file.path)
                || decision.ground == Ground::Error
            {
                return Err(decision.into());
            }
        }
        let run = self.confine(asker.actor, launch, taken)?;
        Ok(Run { script: scripts.into_iter().next(), files, ..run })
    }

    /// A command that belongs to no skill is the operator's own, and needs no switch.
    pub(crate) fn run_command(self: &Arc<Self>, caller: &Caller, launch: Launch) -> Ruling<Run> {
        let (decision, actor) = self.ask_about_command(caller, &launch);
        Ruling::of(None, |taken| require(decision, taken).and_then(|()| self.confine(actor, launch, taken)))
    }

    fn ask_about_command(&self, caller: &Caller, launch: &Launch) -> (Decision, Actor) {
        let (program, args) =
            launch.args.split_first().map_or(("", [].as_slice()), |(program, args)| (program, args));
        let actor = Actor::command(program);
        let decision = self.decide(&Question {
            action: Action::RunCommand,
            target: program,
            actor: &actor,
            entities: &|command| Ok(vec![facts::caller(caller)?, command]),
            circumstances: Circumstances { tier: launch.tier.name(), args, ..Circumstances::default() },
            checks: Vec::new(),
            explain: &|policy| explain::about_reach(policy, program, &self.settings),
        });
        (decision, actor)
    }

    pub(super) fn confine(
        self: &Arc<Self>,
        actor: Actor,
        launch: Launch,
        taken: &mut Vec<Decision>,
    ) -> Result<Run, Box<Decision>> {
        let Launch { args, timeout, tier, grants, is_observed } = launch;
        let confinement =
            Confinement::new(self.clone(), actor, tier, args.clone(), grants).observing(is_observed);
        let paths = confinement.decide_paths(taken)?;
        let variables = confinement.decide_variables(taken)?;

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
            config: Vec::new(),
            post: None,
            limits,
            tier,
            confinement: confinement.into(),
        })
    }

    pub(super) fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.placed.iter().map(|(layer, _)| &**layer)
    }

    pub(crate) fn pending(&self) -> &[Problem] {
        self.pending.get_or_init(|| self.layers().filter_map(unapproved_notice).collect())
    }

    /// Over the policy's files and how far each counts. It leaves out the flags and where the files
    /// lie, so it is the same on each machine that has the same policy.
    pub(crate) fn digest(&self) -> Digest {
        let files = self.layers().filter(|layer| layer.authority != Authority::Flags);
        Digest::of_named(
            files.map(|layer| (if layer.may_loosen() { layer.kind() } else { "unapproved" }, layer.digest)),
        )
    }

    /// For `doctor`. A run is refused by Cedar.
    pub(crate) fn requires_namespaces(&self) -> bool {
        self.settings.require_namespaces.value
    }

    pub(crate) fn has_scripts(&self) -> bool {
        self.settings.scripts_enabled.value
    }

    /// Whether the switch is on, and a layer says so or gives a host.
    pub(crate) fn has_network(&self) -> bool {
        let switch = &self.settings.network_enabled;
        let mut entries =
            self.layers().filter(|layer| layer.may_loosen()).flat_map(|layer| &layer.document.skills);
        let is_given =
            entries.any(|entry| !entry.hosts.is_empty()) || self.permitted("Host").next().is_some();
        switch.value && (is_given || !matches!(switch.origin, super::Origin::BuiltIn(_)))
    }

    pub(crate) fn secrets(&self) -> &BTreeSet<String> {
        &self.secrets
    }

    pub(crate) fn logs(&self) -> &[Log] {
        &self.settings.logs
    }
}

impl<'a> Asker<'a> {
    pub(super) fn new(gate: &'a Gate, caller: &'a Caller, subject: &'a Subject<'a>) -> Self {
        Self { gate, caller, subject, actor: Actor::skill(subject) }
    }

    pub(super) fn ask(&self, file: &File, action: Action, circumstances: Circumstances) -> Decision {
        let Self { gate, caller, subject, actor } = self;
        let entities = |skill| {
            let file = (action != Action::Activate).then(|| facts::file(file, &skill)).transpose()?;
            Ok([facts::caller(caller)?].into_iter().chain(file).chain([skill]).collect())
        };
        gate.decide(&Question {
            action,
            target: file.path.as_str(),
            actor,
            entities: &entities,
            circumstances: Circumstances {
                unlisted_in: Unlisted::new(subject, file, &gate.settings).keys(action),
                by_model: caller.by_model,
                ..circumstances
            },
            checks: checks::for_file(action, subject.skill, file, &gate.settings),
            explain: &|policy| explain::about_file(policy, action, subject, file, gate),
        })
    }
}

/// Keeps an allowing decision, and stops at a denying one.
pub(super) fn require(decision: Decision, taken: &mut Vec<Decision>) -> Result<(), Box<Decision>> {
    if !decision.allowed {
        return Err(decision.into());
    }
    taken.push(decision);
    Ok(())
}
