//! Asks Cedar the questions that each action raises, and turns the answers into a plan. It does no I/O.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::{Limits, Tier};
use skillbridge_scan::{Finding, Inspection, Severity, UNSCANNED_RULE};
use skillbridge_skill::{File, Skill, SkillPath};

use super::authorize::{Policies, Query};
use super::ceiling::Grant;
use super::decision::Basis;
use super::explain::{self, Unlisted};
use super::facts::{self, Actor, RequestContext};
use super::layer::{Authority, Layer};
use super::plan::require;
use super::settings::{Log, Settings};
use super::stack::unapproved_notice;
use super::{
    Action, Audience, Caller, Confinement, Decision, Grants, Handover, Placement, Read, Ruling, RunPlan,
    SkillPolicy, checks,
};

/// The surface of `guard`.
pub const GUARD_SURFACE: &str = "guard";

/// A skill, with its scan and what policy says about it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub skill: Skill<'a>,
    pub inspection: &'a Inspection,
    pub skill_policy: &'a SkillPolicy,
}

impl Subject<'_> {
    pub fn is_skill_md(&self, file: &File) -> bool {
        self.skill_md().is_ok_and(|own| own.path == file.path)
    }

    /// The skill's `SKILL.md`, or its target if it is a link.
    pub fn skill_md(&self) -> Result<File, Problem> {
        self.inspection.snapshot.resolve(&SkillPath::parse(&self.skill.folder.file_name)?)
    }

    /// Whether the scan has a gap in this file that is neither waived nor a finding. The policy on findings
    /// deals with the others.
    fn is_unscanned(&self, file: &File) -> bool {
        let mut gaps = self.inspection.notes.gaps.iter().filter(|gap| !gap.is_blocking);
        self.is_suspect(file)
            || gaps.find(|gap| gap.path == file.path.as_str()).is_some_and(|gap| {
                let fingerprint = gap.fingerprint(&self.inspection.snapshot);
                self.skill_policy.waiver(UNSCANNED_RULE, &fingerprint, Audience::Gate).is_none()
            })
    }

    /// Whether the file is one of an installed package, and has an unwaived high finding.
    pub(crate) fn is_suspect(&self, file: &File) -> bool {
        let path = file.path.as_str();
        self.inspection.notes.suspect.contains(path)
            && self.open_findings().any(|finding| finding.path == path && finding.severity == Severity::High)
    }

    /// The severity with which a finding counts against the whole skill. Ordinary packages download, decode and
    /// run things, so a high finding in one keeps only that file from being used, and the skill from being installed.
    pub(crate) fn weight_of(&self, finding: &Finding, action: Action) -> Severity {
        let is_lowered = action != Action::Install && self.inspection.notes.suspect.contains(&finding.path);
        if is_lowered { finding.severity.min(Severity::Medium) } else { finding.severity }
    }

    /// The skill's own findings, waived or not.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.inspection.findings.iter().chain(self.skill_policy.signature_finding())
    }

    fn is_left_unsigned(&self, file: &File) -> bool {
        self.skill_policy.is_left_unsigned(file.path.as_str())
    }

    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.unwaived(Audience::Gate)
    }

    pub(crate) fn unwaived(&self, audience: Audience) -> impl Iterator<Item = &Finding> {
        let of_plugin = self.skill_policy.of_plugin.iter().flat_map(move |plugin| plugin.unwaived(audience));
        // A skill at its plugin's root has that plugin's files, and so most of its findings.
        let is_new =
            |new: &&Finding| self.inspection.findings.iter().all(|own| own.fingerprint != new.fingerprint);
        self.findings().chain(of_plugin.filter(is_new)).filter(move |finding| {
            self.skill_policy.waiver(&finding.rule, &finding.fingerprint, audience).is_none()
        })
    }
}

/// The details of a run that is asked for.
pub struct Launch {
    /// A script's arguments, or a whole command.
    pub args: Vec<String>,
    /// The caller's own limit, which can only shorten the operator's.
    pub timeout: Option<Duration>,
    pub tier: Tier,
    pub grants: Grants,
    /// Whether it is run only to see what it does.
    pub is_observed: bool,
}

#[derive(Debug)]
pub struct PolicyEngine {
    /// The layers from the top down, each with whether it governs every root.
    pub(crate) placed: Vec<(Arc<Layer>, bool)>,
    pub(crate) settings: Settings,
    /// The Cedar policy set. It is assembled at the first decision, which `scan` and `lint` never reach.
    pub(crate) policies: OnceLock<Result<Policies, Problem>>,
    /// The variables that any approved entry calls secret. One skill's secret may turn up in another's
    /// output.
    secrets: BTreeSet<String>,
    /// A notice for each layer that waits for approval.
    pending: OnceLock<Vec<Problem>>,
}

/// Asks Cedar about the files of one skill, for one caller.
pub(crate) struct FileAuthorizer<'a> {
    engine: &'a PolicyEngine,
    caller: &'a Caller,
    subject: &'a Subject<'a>,
    actor: Actor,
}

impl PolicyEngine {
    pub(crate) fn new(placed: Vec<(Arc<Layer>, bool)>, settings: Settings) -> Self {
        let engine = Self {
            placed,
            settings,
            secrets: BTreeSet::new(),
            policies: OnceLock::new(),
            pending: OnceLock::new(),
        };
        let mut secrets = BTreeSet::new();
        for layer in engine.layers().filter(|layer| layer.was_approved()) {
            let names =
                layer.document.entries().flat_map(|entry| &entry.secrets).map(|secret| &secret.value.name);
            secrets.extend(
                names
                    .filter(|name| engine.exceeded(Grant::Secret(name)).binding(layer.rank()).is_none())
                    .cloned(),
            );
        }
        Self { secrets, ..engine }
    }

    /// Reading `SKILL.md` counts as activating the skill, so the lists of readable files do not apply to it.
    pub fn read(&self, caller: &Caller, subject: &Subject, file: File) -> Ruling<Read> {
        Ruling::of(|decisions| {
            require(self.would_serve(caller, subject, &file), decisions)?;
            Ok(Read { file })
        })
    }

    /// The same as reading `SKILL.md`.
    pub fn activate(&self, caller: &Caller, subject: &Subject) -> Result<Ruling<Read>, Problem> {
        let (decision, file) = (self.would_activate(caller, subject)?, subject.skill_md()?);
        Ok(Ruling::of(|decisions| require(Decision::clone(&decision), decisions).map(|()| Read { file })))
    }

    /// The decision on activating a skill, for choosing what to offer. It is cached.
    pub fn would_activate(&self, caller: &Caller, subject: &Subject) -> Result<Arc<Decision>, Problem> {
        subject
            .skill_policy
            .activations
            .answer(caller, || Ok(self.would_serve(caller, subject, &subject.skill_md()?)))
    }

    /// The decision on reading a file, for choosing what to list.
    pub fn would_serve(&self, caller: &Caller, subject: &Subject, file: &File) -> Decision {
        let action = if subject.is_skill_md(file) { Action::Activate } else { Action::ReadResource };
        let reading = RequestContext { unscanned: subject.is_suspect(file), ..RequestContext::default() };
        FileAuthorizer::new(self, caller, subject).ask(file, action, reading)
    }

    /// Whether a list in policy, or one of the skill's own documents, names this file as one to run.
    fn is_named_script(&self, subject: &Subject, file: &File) -> bool {
        let path = file.path.folded();
        subject.inspection.notes.named_code.contains(file.path.as_str())
            || self.settings.named_scripts.contains(&path)
            || subject.skill_policy.names_script(self, &path)
    }

    /// Rules on copying a skill for an agent program. The agent reads and runs the files by itself, so the
    /// copy has no file that a script may not read, and no script that may not run.
    pub fn hand_over(
        &self,
        caller: &Caller,
        subject: &Subject,
        tier: Tier,
    ) -> Result<Ruling<Handover>, Problem> {
        let (activation, authorizer) =
            (self.would_activate(caller, subject)?, FileAuthorizer::new(self, caller, subject));
        let running = RequestContext {
            tier: Some(tier),
            is_in_guard: caller.surface == GUARD_SURFACE,
            ..RequestContext::default()
        };
        Ok(Ruling::of(|decisions| {
            require(Decision::clone(&activation), decisions)?;
            let mut handover = Handover { files: Vec::new(), withheld: Vec::new() };
            let mut allowed = BTreeSet::new();
            for file in subject.inspection.snapshot.files() {
                let copying = RequestContext {
                    for_script: true,
                    unscanned: subject.is_suspect(file),
                    ..running.clone()
                };
                let granted = self.is_named_script(subject, file);
                // For these questions the built-in policies test nothing else about a file.
                let facts = (
                    file.sensitive,
                    subject.is_left_unsigned(file),
                    copying.unscanned,
                    granted,
                    file.path.is_in("scripts"),
                );
                if allowed.contains(&facts) && !self.has_own_policies() {
                    handover.files.push(file.clone());
                    continue;
                }
                let run = (granted || file.path.is_in("scripts")).then(|| {
                    authorizer.ask(file, Action::RunScript, RequestContext { granted, ..running.clone() })
                });
                match run.filter(|run| !run.allowed && !run.is_denied_only_by("script-list")) {
                    _ if !authorizer.ask(file, Action::ReadResource, copying).allowed => {}
                    Some(denial) => handover.withheld.push(denial),
                    None => {
                        allowed.insert(facts);
                        handover.files.push(file.clone());
                    }
                }
            }
            Ok(handover)
        }))
    }

    /// Rules on `install` or `uninstall`.
    pub fn place(&self, action: Action, caller: &Caller, subject: &Subject) -> Ruling<Placement> {
        let folder = subject.skill.folder;
        let decision = self.decide(&Query {
            action,
            target: subject.skill_policy.provenance.source.as_ref().unwrap_or(&folder.name()),
            actor: &Actor::skill(subject, action),
            entities: &|skill| Ok(vec![facts::caller(caller)?, skill]),
            request_context: RequestContext { by_model: caller.by_model, ..RequestContext::default() },
            checks: checks::ADMISSION.into(),
            explain: &|policy| explain::about_skill(policy, action, subject, self),
        });
        Ruling::of(|decisions| {
            require(decision, decisions).map(|()| Placement {
                folder: folder.canonical.clone(),
                is_install: action == Action::Install,
            })
        })
    }

    /// Rules on a run for a skill. `scripts` are the scripts that the run is known to start. `SKILL.md` among
    /// them stands for a command that comes from the skill's instructions.
    pub fn run(
        self: &Arc<Self>,
        caller: &Caller,
        subject: &Subject,
        scripts: Vec<File>,
        launch: Launch,
    ) -> Ruling<RunPlan> {
        Ruling::of(|decisions| self.plan(caller, subject, scripts, launch, decisions))
    }

    /// What any script of the skill would be given, whether or not one may run.
    pub fn plan_any_script(
        self: &Arc<Self>,
        caller: &Caller,
        subject: &Subject,
        launch: Launch,
    ) -> Result<RunPlan, Box<Decision>> {
        self.plan(caller, subject, Vec::new(), launch, &mut Vec::new())
    }

    fn plan(
        self: &Arc<Self>,
        caller: &Caller,
        subject: &Subject,
        scripts: Vec<File>,
        launch: Launch,
        decisions: &mut Vec<Decision>,
    ) -> Result<RunPlan, Box<Decision>> {
        let authorizer = FileAuthorizer::new(self, caller, subject);
        let running = RequestContext {
            tier: Some(launch.tier),
            args: &launch.args,
            observing: launch.is_observed,
            ..RequestContext::default()
        };
        let mut verdicts = Vec::new();
        for script in &scripts {
            let granted =
                launch.is_observed || subject.is_skill_md(script) || self.is_named_script(subject, script);
            let starting =
                RequestContext { granted, unscanned: subject.is_unscanned(script), ..running.clone() };
            verdicts.push(authorizer.ask(script, Action::RunScript, starting));
        }
        let is_free_command = scripts.iter().any(|script| subject.is_skill_md(script));
        // The command is also asked about on its own. Otherwise naming a skill would get around a `forbid` of
        // commands.
        if is_free_command && !launch.args.is_empty() {
            verdicts.push(self.ask_about_command(caller, &launch).0);
        }
        let (allows, denials): (Vec<_>, Vec<_>) = verdicts.into_iter().partition(|verdict| verdict.allowed);
        decisions.extend(allows);
        let mut denials = denials.into_iter();
        if let Some(mut first) = denials.next() {
            // The user learns of every obstacle at once, a grant that would be denied too.
            let of_grants = self.confine(authorizer.actor, launch, &mut Vec::new()).err();
            denials.chain(of_grants.map(|denial| *denial)).for_each(|denial| first.join(denial));
            return Err(first.into());
        }

        let files = authorizer.files_for_run(&scripts, is_free_command, &running)?;
        let run = self.confine(authorizer.actor, launch, decisions)?;
        Ok(RunPlan { script: scripts.into_iter().next(), files, ..run })
    }

    /// Rules on a command that belongs to no skill. It is the operator's own, so `scripts.enabled` need not
    /// be set.
    pub fn run_command(self: &Arc<Self>, caller: &Caller, launch: Launch) -> Ruling<RunPlan> {
        let (decision, actor) = self.ask_about_command(caller, &launch);
        Ruling::of(|decisions| {
            require(decision, decisions).and_then(|()| self.confine(actor, launch, decisions))
        })
    }

    pub(crate) fn ask_about_command(&self, caller: &Caller, launch: &Launch) -> (Decision, Actor) {
        let (program, args) =
            launch.args.split_first().map_or(("", [].as_slice()), |(program, args)| (program, args));
        let actor = Actor::command(program);
        let decision = self.decide(&Query {
            action: Action::RunCommand,
            target: program,
            actor: &actor,
            entities: &|command| Ok(vec![facts::caller(caller)?, command]),
            request_context: RequestContext { tier: Some(launch.tier), args, ..RequestContext::default() },
            checks: Vec::new(),
            explain: &|policy| explain::about_reach(policy, program, &self.settings),
        });
        (decision, actor)
    }

    pub(crate) fn confine(
        self: &Arc<Self>,
        actor: Actor,
        launch: Launch,
        decisions: &mut Vec<Decision>,
    ) -> Result<RunPlan, Box<Decision>> {
        let Launch { args, timeout, tier, grants, is_observed } = launch;
        let confinement =
            Confinement::new(self.clone(), actor, tier, args.clone(), grants).observing(is_observed);
        let paths = confinement.decide_paths(decisions)?;
        let (variables, bound_secrets) = confinement.decide_variables(decisions)?;

        let ports = confinement.decide_ports(decisions)?;
        let settings = &self.settings;
        let mut limits = Limits::default();
        limits.timeout =
            Duration::from_millis(settings.timeout_ms.value).min(timeout.unwrap_or(Duration::MAX));
        limits.output_bytes = settings.max_output_bytes.value;
        limits.memory_bytes = settings.memory_mb.value << 20;
        limits.file_bytes = settings.max_file_mb.value << 20;
        limits.disk_bytes = settings.max_disk_mb.value << 20;
        limits.processes = settings.max_processes.value;
        Ok(RunPlan {
            script: None,
            args,
            files: Vec::new(),
            paths,
            variables,
            bound_secrets,
            ports,
            config: Vec::new(),
            task_grant: None,
            limits,
            tier,
            confinement: confinement.into(),
        })
    }

    /// The layers' single values and lists, merged.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.placed.iter().map(|(layer, _)| &**layer)
    }

    pub fn pending(&self) -> &[Problem] {
        self.pending.get_or_init(|| self.layers().filter_map(unapproved_notice).collect())
    }

    /// A digest of the policy's files, and of whether each is approved. It leaves out the flags and the
    /// files' paths, so it is the same on each machine that has the same policy.
    pub fn digest(&self) -> Digest {
        let files = self.layers().filter(|layer| layer.authority != Authority::Flags);
        Digest::of_named(
            files.map(|layer| (if layer.may_loosen() { layer.kind() } else { "unapproved" }, layer.digest)),
        )
    }

    /// Whether `sandbox.require` admits this tier. It is for reports; Cedar is what refuses a run.
    pub fn accepts(&self, tier: Tier) -> bool {
        tier.satisfies(self.settings.required_tier.value)
    }

    pub fn has_scripts(&self) -> bool {
        self.settings.scripts_enabled.value
    }

    /// Whether `network.enabled` is true, and a layer either sets it or grants a host.
    pub fn has_network(&self) -> bool {
        let switch = &self.settings.network_enabled;
        let mut entries =
            self.layers().filter(|layer| layer.may_loosen()).flat_map(|layer| &layer.document.skills);
        let is_given =
            entries.any(|entry| !entry.hosts.is_empty()) || self.permitted("Host").next().is_some();
        switch.value && (is_given || !matches!(switch.origin, super::Origin::BuiltIn(_)))
    }

    /// Whether a layer sets `scripts.maxOutputBytes`.
    pub fn limits_output(&self) -> bool {
        self.settings.is_output_limited
    }

    /// The servers that the organisation calls its own.
    pub fn mirrors(&self) -> impl Iterator<Item = &str> {
        let layers = self.layers().filter(|layer| self.accepts_mirrors_of(layer));
        layers.flat_map(|layer| &layer.document.mirrors).map(|address| address.value.as_str())
    }

    /// Only the highest layer may declare mirrors, since a user can name a second organisation folder.
    pub fn accepts_mirrors_of(&self, layer: &Layer) -> bool {
        layer.authority == Authority::Organisation && self.layers().all(|other| other.rank() >= layer.rank())
    }

    pub fn secrets(&self) -> &BTreeSet<String> {
        &self.secrets
    }

    pub fn logs(&self) -> &[Log] {
        &self.settings.logs
    }
}

impl<'a> FileAuthorizer<'a> {
    pub(crate) fn new(engine: &'a PolicyEngine, caller: &'a Caller, subject: &'a Subject<'a>) -> Self {
        Self { engine, caller, subject, actor: Actor::skill(subject, Action::Activate) }
    }

    /// The files that a run may see. A command can run scripts that it does not name, so for such a one the
    /// scripts that policy forbids are left out too.
    fn files_for_run(
        &self,
        scripts: &[File],
        is_free_command: bool,
        running: &RequestContext,
    ) -> Result<Vec<File>, Box<Decision>> {
        let (mut files, mut known) = (Vec::new(), HashMap::new());
        let tells_files_apart = self.engine.has_own_policies();
        for file in self.subject.inspection.snapshot.files() {
            let is_started = scripts.iter().any(|script| script.path == file.path);
            let facts = (file.sensitive, self.subject.is_left_unsigned(file));
            let is_seen = match known.get(&facts).filter(|_| !is_started && !tells_files_apart) {
                // For these two questions the built-in policies test nothing else about a file.
                Some(is_seen) => *is_seen,
                None => {
                    let reading = self.ask(
                        file,
                        Action::ReadResource,
                        RequestContext { for_script: true, ..running.clone() },
                    );
                    if !reading.allowed && (is_started || reading.basis == Basis::Error) {
                        return Err(reading.into());
                    }
                    let may_run = || {
                        let starting = self.ask(
                            file,
                            Action::RunScript,
                            RequestContext { granted: true, ..running.clone() },
                        );
                        starting.allowed || starting.is_denied_only_by("script-list")
                    };
                    let is_seen = reading.allowed && (!is_free_command || may_run());
                    known.insert(facts, is_seen);
                    is_seen
                }
            };
            if is_seen {
                files.push(file.clone());
            }
        }
        Ok(files)
    }

    pub(crate) fn ask(&self, file: &File, action: Action, request_context: RequestContext) -> Decision {
        let Self { engine, caller, subject, actor } = self;
        let entities = |skill| {
            let file = (action != Action::Activate)
                .then(|| facts::file(file, &skill, subject.is_left_unsigned(file)))
                .transpose()?;
            Ok([facts::caller(caller)?].into_iter().chain(file).chain([skill]).collect())
        };
        engine.decide(&Query {
            action,
            target: file.path.as_str(),
            actor,
            entities: &entities,
            request_context: RequestContext {
                unlisted_in: Unlisted::new(subject, file, &engine.settings).keys(action),
                by_model: caller.by_model,
                // Whoever starts a guard means scripts to run, unless a layer has switched them off.
                own_switch: (subject.skill_policy.own_switch().map(|switch| switch.value))
                    .or((caller.surface == GUARD_SURFACE).then_some(true)),
                ..request_context
            },
            checks: checks::for_file(action, subject.skill, file, &engine.settings),
            explain: &|policy| explain::about_file(policy, action, subject, file, engine),
        })
    }
}
