//! One action of a request: finding its file, and recording what the gate said before anything is done.

use std::sync::Arc;

use serde_json::json;

use super::recorder::{About, Recorder};
use super::reload::Current;
use super::state::{Card, State};
use super::{Error, Hint, Request, Resource, RuntimeBuilder};
use crate::audit::{self, Record, Trace};
use crate::base::problem::Problem;
use crate::base::sync::lock;
use crate::base::text;
use crate::base::words::excerpt;
use crate::policy::{
    Action, Bearer, Caller, Decision, Gate, Grants, Permit, Read, Ruling, Standing, Subject,
};
use crate::route::context::Instructions;
use crate::skill::{self, File, SkillPath, Trust};

pub(super) struct Step<'a> {
    pub(super) trace: &'a mut Trace,
    pub(super) config: &'a RuntimeBuilder,
    pub(super) state: &'a State,
    pub(super) gate: &'a Arc<Gate>,
    pub(super) subject: Option<Subject<'a>>,
    pub(super) caller: Caller,
    pub(super) bearer: Option<Bearer>,
    pub(super) recorder: Arc<Recorder>,
    action: Action,
    pub(super) asked: String,
    /// What the gate has decided so far, short of a denial.
    pub(super) taken: Vec<Decision>,
}

impl<'a> Step<'a> {
    pub(super) fn begin(
        request: &'a mut Request,
        config: &'a RuntimeBuilder,
        Current { state, fault }: &'a Current,
        skill: Option<&str>,
        action: Action,
        asked: &str,
    ) -> Result<Self, Error> {
        // The last policy that loaded still says where to record that nothing is allowed.
        let found = skill.map(|skill| state.find(skill)).transpose();
        let (subject, gate) = found.as_ref().ok().copied().flatten().unzip();
        let gate = gate.unwrap_or(state.stack.gate_for_commands());
        let mut caller = gate.enrol(&request.caller);
        // Once a user has asked for such a skill, the model may use it. The gate still judges the skill itself.
        if let Some(Subject { skill, .. }) =
            subject.filter(|subject| subject.skill.header.rights.not_for_models.is_some())
        {
            let mut chosen = lock(&request.runtime.chosen);
            let choice = (caller.name.clone(), skill.ids.alias.clone());
            let is_choosing = action == Action::Activate || asked.eq_ignore_ascii_case("SKILL.md");
            chosen.extend((is_choosing && !caller.by_model).then(|| choice.clone()));
            caller.by_model &= !chosen.contains(&choice)
                || subject.is_some_and(|subject| subject.standing.trust() == Trust::Untrusted);
        }
        request.steps += 1;
        let about = About {
            config,
            trace_id: &request.trace.run_id,
            step: request.steps,
            caller: &caller,
            supplied: &request.supplied.0,
            subject,
            action,
            asked,
        };
        let recorder = Recorder::new(&about, gate, state.rules.clone(), &request.span);
        // Without its entry it would be in no group, and so escape every `forbid` that names one.
        let is_revoked =
            request.bearer.as_ref().is_some_and(|bearer| !state.gate_for_callers().knows(bearer));
        let mut step =
            Self::new(&mut request.trace, config, state, (subject, gate), caller, recorder, (action, asked));
        step.bearer.clone_from(&request.bearer);
        match fault.as_ref().map(|fault| (fault, fault.cause())) {
            Some((fault, Ok(problem))) => {
                step.deny(Decision::denial(action, &step.asked, "reload", problem.clone()));
                step.end(Err(fault.clone()))
            }
            _ if is_revoked => {
                let problem = Problem::new(
                    "access.bad_token",
                    "the caller's token has been withdrawn",
                    "use one that the policy's `callers` has",
                );
                let error = step.deny(Decision::denial(action, &step.asked, "callers", problem));
                step.end(Err(error))
            }
            _ => match found {
                Ok(_) => Ok(step),
                Err(error) => step.end(Err(error)),
            },
        }
    }

    pub(super) fn new(
        trace: &'a mut Trace,
        config: &'a RuntimeBuilder,
        state: &'a State,
        (subject, gate): (Option<Subject<'a>>, &'a Arc<Gate>),
        caller: Caller,
        recorder: Recorder,
        (action, asked): (Action, &str),
    ) -> Self {
        // Before it is cut, or the cut could fall within a secret.
        let mut asked = asked.to_owned();
        recorder.redactor().text(&mut asked);
        let (asked, recorder) = (excerpt(&asked), Arc::new(recorder));
        let step = Self {
            trace,
            config,
            state,
            gate,
            subject,
            caller,
            bearer: None,
            recorder,
            action,
            asked,
            taken: Vec::new(),
        };
        step.trace.selected_skill = step.skill_name().map(Into::into).or(step.trace.selected_skill.take());
        step
    }

    pub(super) fn skill_name(&self) -> Option<&'a str> {
        self.subject.map(|subject| subject.skill.header.manifest.name.as_str())
    }

    pub(super) fn subject(&self) -> Result<Subject<'a>, Error> {
        self.subject.ok_or_else(|| Error::usage("this action needs a skill", "name one"))
    }

    pub(super) fn resolve(&mut self, path: &str) -> Result<File, Error> {
        let snapshot = &self.subject()?.inspection.snapshot;
        SkillPath::parse(path).and_then(|path| snapshot.resolve(&path)).map_err(|problem| {
            if problem.code == "resource.not_found" { Error::NotFound(problem) } else { self.refuse(problem) }
        })
    }

    /// The audit logs, and their archives.
    pub(super) fn logs(&self) -> Vec<std::path::PathBuf> {
        self.state.stack.logs().into_iter().flat_map(|log| audit::parts_of(&log.path)).collect()
    }

    pub(super) fn grants(&self) -> Result<Grants, Error> {
        let logs = self.logs();
        match &self.subject {
            Some(subject) => Grants::resolve(self.gate, subject.standing, logs),
            None => Grants::resolve(self.gate, &Standing::new(self.gate, None), logs),
        }
        .map_err(Error::Usage)
    }

    /// The card's instructions, once the gate has allowed them and that is on record.
    #[expect(clippy::disallowed_methods, reason = "permit: it redeems the activation's")]
    pub(super) fn activate<'c>(&mut self, card: &'c Card) -> Result<&'c Instructions, Error> {
        let subject = self.subject()?;
        let ruling = self.gate.activate(&self.caller, &subject).map_err(|problem| self.refuse(problem))?;
        let (permit, snapshot) = (self.admit(ruling, Record::new())?, &subject.inspection.snapshot);
        let Read { file } = permit.redeem(Some(snapshot)).map_err(|problem| self.refuse(problem))?;
        let instructions = match card.instructions.get() {
            Some(known) => known,
            None => {
                let bytes = snapshot
                    .reader()
                    .and_then(|reader| reader.read(&file))
                    .map_err(|problem| self.refuse(problem))?;
                card.instructions.get_or_init(|| {
                    Instructions::of(&skill::body(&text::decode(&bytes).text), self.config.routing.budget)
                })
            }
        };
        self.record_serving(&file).map(|()| instructions)
    }

    /// The caller has nothing yet, so a read that is not on record can still be withheld.
    fn record_serving(&mut self, file: &File) -> Result<(), Error> {
        let action = self.taken.first().map_or(self.action, |decision| decision.action);
        self.recorder
            .served(action, file)
            .map_err(|problem| self.deny(Decision::denial(self.action, &self.asked, "audit", problem)))
    }

    pub(super) fn read(&mut self, path: &str) -> Result<Resource, Error> {
        let (subject, file) = (self.subject()?, self.resolve(path)?);
        let permit = self.admit(self.gate.read(&self.caller, &subject, file), Record::new())?;
        let resource = Resource::read(permit, &subject).map_err(|problem| self.refuse(problem))?;
        self.record_serving(&resource.file)?;

        self.trace.count_resource(resource.text().unwrap_or_default());
        let folder = subject.skill.folder.path.to_string_lossy();
        let metadata =
            json!({ "skillPath": folder, "resourcePath": resource.path(), "type": resource.kind() });
        self.trace.event("resource_read", format!("Read {}", resource.path()), metadata);
        Ok(resource)
    }

    /// Gives out the permit once its decisions are in every audit log. `details` go into each record.
    pub(super) fn admit<T>(&mut self, ruling: Ruling<T>, details: Record) -> Result<Permit<T>, Error> {
        let Ruling { taken, outcome } = self.recorder.admit(ruling, details);
        for decision in &taken {
            self.trace.decision(self.skill_name(), decision);
        }
        self.taken = taken;
        let permit = outcome.map_err(|denial| self.trace_denial(*denial))?;
        if let Some(decision) = self.taken.first() {
            self.trace.attempt(self.action, &self.asked, decision);
        }
        Ok(permit)
    }

    /// What policy would have given the script, and why it went without.
    pub(super) fn withheld(&self) -> impl Iterator<Item = Hint> {
        let lapsed = self.subject.and_then(|subject| subject.standing.lapsed.as_ref());
        let lapsed = lapsed.map(|problem| ("digest".into(), format!("{problem}; {}", problem.remedy)));
        let cancelled = self.taken.iter().filter(|decision| !decision.allowed).map(|decision| {
            let hint = format!(
                "{} was cancelled, as {}; {}",
                decision.action.name(),
                decision.reason,
                decision.remedy.as_deref().unwrap_or_default()
            );
            (decision.target.clone(), hint)
        });
        lapsed.into_iter().chain(cancelled).map(|(target, hint)| Hint { kind: "withheld", target, hint })
    }

    pub(super) fn refuse(&mut self, problem: Problem) -> Error {
        self.deny(Decision::uncontained(self.action, &self.asked, problem))
    }

    pub(super) fn deny(&mut self, denial: Decision) -> Error {
        let ruling = Ruling::<()> { taken: Vec::new(), outcome: Err(denial.clone().into()) };
        self.trace_denial(
            self.recorder.admit(ruling, Record::new()).outcome.err().map_or(denial, |noted| *noted),
        )
    }

    fn trace_denial(&mut self, denial: Decision) -> Error {
        self.trace.decision(self.skill_name(), &denial);
        self.trace.attempt(self.action, &self.asked, &denial);
        Error::Denied(denial.into())
    }

    /// Records a failure, and takes the secrets out of the trace and the error.
    pub(super) fn end<T>(self, mut result: Result<T, Error>) -> Result<T, Error> {
        let redactor = self.recorder.redactor();
        if let Err(error) = &mut result {
            error.texts().into_iter().for_each(|text| redactor.text(text));
            self.recorder.failed(error);
        }
        self.trace.redact(&|text| redactor.text(text));
        result
    }
}
