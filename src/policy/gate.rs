//! The questions that each action needs answered, and the only maker of permits. It does no I/O.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cedar_policy::Entity;
use skillbridge_sandbox::{Access, Limits, Resolved, Tier};

use super::authorize::{EVALUATION_ERROR, NOT_PERMITTED, Policies, Question};
use super::checks;
use super::explain::{self, Unlisted};
use super::facts::{self, Caller, Circumstances, Fault};
use super::layer::Layer;
use super::settings::Settings;
use super::{Action, Audience, Decision, Grants, Origin, Permit, Read, Run, Standing};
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
    pub(super) fn unwaived(&self, audience: Audience) -> impl Iterator<Item = &Finding> {
        self.inspection.findings.iter().filter(move |finding| {
            self.standing.waiver(&finding.rule, &finding.fingerprint, audience).is_none()
        })
    }
}

/// A run, as it is asked for.
pub(crate) struct Launch {
    pub(crate) script: File,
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
        let is_skill_md = file.path.as_str() == subject.skill.folder.file_name;
        let action = if is_skill_md { Action::Activate } else { Action::ReadResource };
        let mut allowed = Vec::new();
        let outcome = require(
            self.ask_about_file(caller, subject, &file, action, Circumstances::default()),
            &mut allowed,
        );
        Ruling {
            allowed,
            outcome: outcome
                .map(|()| Permit::new(Seal(()), subject.inspection.snapshot.digest, Read { file })),
        }
    }

    pub(crate) fn run(&self, caller: &Caller, subject: &Subject, launch: Launch) -> Ruling<Run> {
        let mut allowed = Vec::new();
        let outcome = self.decide_run(caller, subject, launch, &mut allowed);
        Ruling {
            allowed,
            outcome: outcome.map(|run| Permit::new(Seal(()), subject.inspection.snapshot.digest, run)),
        }
    }

    fn decide_run(
        &self,
        caller: &Caller,
        subject: &Subject,
        launch: Launch,
        allowed: &mut Vec<Decision>,
    ) -> Result<Run, Box<Decision>> {
        let Launch { script, args, timeout, tier, grants } = launch;
        let running = Circumstances { tier: tier.name(), args: &args, ..Circumstances::default() };
        let named = Circumstances {
            granted: self.settings.named_scripts.contains(&script.path.folded()),
            ..running.clone()
        };
        require(self.ask_about_file(caller, subject, &script, Action::RunScript, named), allowed)?;

        let mut files = Vec::new();
        for file in subject.inspection.snapshot.files() {
            let copying = Circumstances { for_script: true, ..running.clone() };
            let decision = self.ask_about_file(caller, subject, file, Action::ReadResource, copying);
            if decision.allowed {
                files.push(file.clone());
            } else if file.path == script.path || decision.code == EVALUATION_ERROR {
                return Err(decision.into());
            }
        }
        let paths = self.decide_paths(subject, &grants, &running, allowed)?;

        let mut variables = Vec::new();
        for (name, origin) in &grants.variables {
            let decision = self.ask_about_grant(
                subject,
                Action::UseEnv,
                name,
                &|| facts::variable(name),
                origin.as_ref(),
                &running,
            );
            if decision.allowed || origin.is_some() || decision.code == EVALUATION_ERROR {
                require(decision, allowed)?;
                variables.push(name.clone());
            }
        }

        let mut limits = Limits::default();
        limits.timeout =
            Duration::from_millis(self.settings.timeout_ms.value).min(timeout.unwrap_or(Duration::MAX));
        limits.output_bytes = self.settings.max_output_bytes.value;
        limits.memory_bytes = self.settings.memory_mb.value << 20;
        Ok(Run { script, args, files, paths, variables, limits })
    }

    /// A flag or an entry gets what it asks for, or the run is denied. A path that only a Cedar
    /// policy names gets what Cedar says, which is how a `forbid` cuts a hole in a wider grant.
    fn decide_paths(
        &self,
        subject: &Subject,
        grants: &Grants,
        running: &Circumstances,
        allowed: &mut Vec<Decision>,
    ) -> Result<Vec<(Resolved, Access)>, Box<Decision>> {
        let mut decided = BTreeMap::<&Path, Access>::new();
        let mut paths = Vec::new();
        for candidate in &grants.paths {
            let path = &candidate.resolved.canonical;
            let above = || grants.paths.iter().filter(|other| path.starts_with(&other.resolved.canonical));
            let widest = above().filter_map(|other| other.wanted.as_ref()).max_by_key(|wanted| wanted.value);
            let entity = || facts::path(path, above().map(|other| &*other.spelling), candidate.protected);
            let ask = |action, origin| {
                self.ask_about_grant(subject, action, &path.to_string_lossy(), &entity, origin, running)
            };
            let write = ask(
                Action::WritePath,
                widest.filter(|wanted| wanted.value == Access::Write).map(|wanted| &wanted.origin),
            );
            // The right to write includes the right to read, unless that is forbidden.
            let read = ask(
                Action::ReadPath,
                widest.map(|wanted| &wanted.origin).or(write.origin.as_ref().filter(|_| write.allowed)),
            );

            let access = match (read.allowed, write.allowed) {
                (true, true) => Access::Write,
                (true, false) => Access::Read,
                (false, _) => Access::None,
            };
            let wanted = candidate.wanted.as_ref().map_or(Access::None, |wanted| wanted.value);
            let forbidden = read.code != NOT_PERMITTED;
            for (decision, level) in [(write, Access::Write), (read, Access::Read)] {
                if wanted >= level || access >= level || decision.code == EVALUATION_ERROR {
                    require(decision, allowed)?;
                }
            }
            if forbidden || path.ancestors().any(|above| decided.contains_key(above)) {
                decided.insert(path, access);
                paths.push((candidate.resolved.clone(), access));
            }
        }
        Ok(paths)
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

    /// `granted_by` is the flag or the entry that grants the resource, if one does.
    fn ask_about_grant(
        &self,
        subject: &Subject,
        action: Action,
        target: &str,
        resource: &dyn Fn() -> Result<Entity, Fault>,
        granted_by: Option<&Origin>,
        running: &Circumstances,
    ) -> Decision {
        let mut decision = self.decide(&Question {
            action,
            target,
            entities: &|| Ok(vec![facts::skill(subject)?, resource()?]),
            circumstances: Circumstances { granted: granted_by.is_some(), ..running.clone() },
            checks: Vec::new(),
            explain: &|_| explain::protected_path(target),
        });
        if decision.allowed && granted_by.is_some() {
            decision.origin = granted_by.cloned();
        }
        decision
    }
}

/// Keeps an allowing decision, and stops at a denying one.
fn require(decision: Decision, allowed: &mut Vec<Decision>) -> Result<(), Box<Decision>> {
    if !decision.allowed {
        return Err(decision.into());
    }
    allowed.push(decision);
    Ok(())
}
