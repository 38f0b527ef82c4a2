//! One action of a request. It opens the gate for that action, and copies the gate's decisions into the trace.

use std::sync::atomic::Ordering;

use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_gate::{ActionRequest, Error, Event, Gate, RecordSource};
use skillbridge_policy::{Action, Bearer, Caller, Decision, Subject};
use skillbridge_skill::Trust;

use crate::config::Config;
use crate::reload::Current;
use crate::request::Request;
use crate::route::context::Instructions;
use crate::state::{SkillCard, State};
use crate::trace::Trace;

pub(crate) struct Step<'a> {
    pub(crate) gate: Gate<'a>,
    pub(crate) trace: &'a mut Trace,
    pub(crate) config: &'a Config,
    pub(crate) state: &'a State,
    pub(crate) bearer: Option<Bearer>,
}

impl Request {
    /// Takes one action with the current skills and policy. `target` is the file, script or program that was named.
    pub(crate) fn step<T>(
        &mut self,
        skill: Option<&str>,
        action: Action,
        target: &str,
        act: impl FnOnce(&mut Step) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let mut step = Step::begin(self, &config, &current, skill, action, target)?;
        let result = act(&mut step);
        step.end(result)
    }

    /// Records that the hook stopped an agent from doing something itself.
    #[doc(hidden)]
    pub fn record_denial(&mut self, skill: Option<&str>, denial: Decision) -> Error {
        let target = denial.target.clone();
        let Err(error) = self.step::<std::convert::Infallible>(skill, denial.action, &target, |step| {
            Err(step.ask(|gate| gate.deny(denial)))
        });
        error
    }

    /// Opens the gate for the request's next action.
    pub(crate) fn open_gate<'a>(&mut self, request: ActionRequest<'a>, state: &State) -> Gate<'a> {
        let session = self.runtime.config.session.as_ref();
        self.steps = 1 + session.map_or(self.steps, |session| session.steps.fetch_add(1, Ordering::Relaxed));
        let source = RecordSource {
            trace_id: &self.trace.run_id,
            step: self.steps,
            span: &self.span,
            supplied: &self.supplied.0,
            rules: &state.rules,
            on_unrecorded: self.runtime.config.on_unrecorded,
        };
        Gate::new(request, &source)
    }

    /// The caller of one action. Once a user has asked for a skill that is for users only, their model may
    /// use it too, unless the skill is untrusted.
    fn caller_for(&self, subject: Option<Subject>, action: Action, target: &str) -> Caller {
        let mut caller = self.caller.clone();
        if let Some(subject) = subject.filter(|subject| subject.skill.header.rights.not_for_models.is_some())
        {
            let mut chosen = lock(&self.runtime.chosen);
            let choice = (caller.name.clone(), subject.skill.ids.alias.clone());
            if !caller.by_model && (action == Action::Activate || target.eq_ignore_ascii_case("SKILL.md")) {
                chosen.insert(choice.clone());
            }
            caller.by_model &= !chosen.contains(&choice) || subject.skill_policy.trust() == Trust::Untrusted;
        }
        caller
    }
}

impl<'a> Step<'a> {
    /// Fails if the policy does not load, the caller's token is withdrawn, or the skill is not found.
    pub(crate) fn begin(
        request: &'a mut Request,
        config: &'a Config,
        Current { state, fault }: &'a Current,
        skill: Option<&str>,
        action: Action,
        target: &str,
    ) -> Result<Self, Error> {
        // While the policy is invalid, the last valid one still says where to record the denial.
        let found = skill.map(|skill| state.find(skill)).transpose();
        let subject = found.as_ref().ok().copied().flatten().map(|(subject, _)| subject);
        let action_request = ActionRequest {
            context: config.for_gate(&state.catalog, &state.stack),
            caller: request.caller_for(subject, action, target),
            target: target.into(),
            subject,
            action,
        };
        let (gate, bearer) = (request.open_gate(action_request, state), request.bearer.clone());
        let mut step = Self { gate, trace: &mut request.trace, config, state, bearer };
        if let Some(name) = step.skill_name() {
            step.trace.selected_skill = Some(name.into());
        }
        match step.check_usable(fault.as_ref()).and(found) {
            Ok(_) => Ok(step),
            Err(error) => step.end(Err(error)),
        }
    }

    fn check_usable(&mut self, fault: Option<&Error>) -> Result<(), Error> {
        if let Some((fault, Ok(problem))) = fault.map(|fault| (fault, fault.cause())) {
            self.deny("reload", problem.clone());
            return Err(fault.clone());
        }
        // A caller without an entry would be in no group, and so escape every `forbid` that names one.
        if self.bearer.as_ref().is_some_and(|bearer| !self.state.engine_for_callers().knows(bearer)) {
            let (message, remedy) =
                ("the caller's token has been withdrawn", "use one that the policy's `callers` has");
            return Err(self.deny("callers", Problem::new("access.bad_token", message, remedy)));
        }
        Ok(())
    }

    fn deny(&mut self, policy: &str, problem: Problem) -> Error {
        let denial = Decision::denial(self.gate.request().action, self.target(), policy, problem);
        self.ask(|gate| gate.deny(denial))
    }

    /// Calls the gate, and adds what it decided to the trace.
    pub(crate) fn ask<T>(&mut self, call: impl FnOnce(&mut Gate<'a>) -> T) -> T {
        let result = call(&mut self.gate);
        for event in self.gate.take_events() {
            let ActionRequest { action, target, .. } = self.gate.request();
            match event {
                Event::Decided(decision) => self.trace.decision(self.skill_name(), &decision),
                Event::Settled(decision) => self.trace.attempt(*action, target, &decision),
            }
        }
        result
    }

    /// The file, script or program that the caller named, without secrets.
    pub(crate) fn target(&self) -> &str {
        &self.gate.request().target
    }

    pub(crate) fn subject(&self) -> Result<Subject<'a>, Error> {
        self.gate.request().subject()
    }

    pub(crate) fn skill_name(&self) -> Option<&'a str> {
        self.gate.request().subject.map(|subject| subject.skill.header.manifest.name.as_str())
    }

    /// The skill's instructions, which its card keeps after the first activation.
    pub(crate) fn activate<'c>(&mut self, card: &'c SkillCard) -> Result<&'c Instructions, Error> {
        let text = self.ask(|gate| gate.activate(card.instructions.get().is_some()))?;
        let budget = self.config.routing.budget;
        Ok(card
            .instructions
            .get_or_init(|| Instructions::of(&skillbridge_skill::body(&text.unwrap_or_default()), budget)))
    }

    /// Records a failure, and removes secrets from the trace and the error.
    pub(crate) fn end<T>(self, mut result: Result<T, Error>) -> Result<T, Error> {
        let recorder = self.gate.recorder();
        if let Err(error) = &mut result {
            recorder.failed(error);
            let request = self.gate.request();
            if let (Error::Denied(denial), Some(subject), None) =
                (&*error, &request.subject, request.context.test_home)
            {
                crate::wants::remember(subject, &crate::wants::of_denial(denial, subject, request.engine()));
            }
            error.texts().into_iter().for_each(|text| recorder.redactor().text(text));
        }
        self.trace.redact(&|text| recorder.redactor().text(text));
        result
    }
}
