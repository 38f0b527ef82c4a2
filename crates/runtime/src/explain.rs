//! Tells what the gate would decide. It asks policy as the real action would, but never opens a `Gate`,
//! so nothing is recorded and no permit is made.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;

use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::{
    Access, Tier, is_public_path, is_shared_device, is_system_path, resolve_so_far,
};
use skillbridge_base::words::excerpt;
use skillbridge_gate::{ActionRequest, Error, Start, resolve_host};
use skillbridge_policy::{
    Action, Caller, Decision, Endpoint, Grants, HttpRequest, Launch, Ruling, RunPlan, Subject, TaskRequest,
    ToolUse, worker_name,
};

use crate::options::RunOptions;
use crate::runtime::Runtime;
use crate::{denials, hints};

/// An action that is only asked about.
pub struct ExplainRequest<'a> {
    /// Not looked at for `run_command` and `dispatch`. For `use_tool` it is the worker.
    pub skill: &'a str,
    pub action: Action,
    pub target: &'a str,
    pub args: &'a [String],
    /// Whether the target of `run_script` is a program that is run for the skill.
    pub is_command: bool,
    /// Replaces the runtime's own caller.
    pub caller: Option<Caller>,
    /// Replaces this machine's tier.
    pub tier: Option<Tier>,
    /// Where the skill is taken to have been installed from.
    pub source: Option<&'a str>,
    /// What a host's name is taken to resolve to. With `None`, it is looked up.
    pub addresses: Option<&'a [IpAddr]>,
}

impl<'a> ExplainRequest<'a> {
    pub fn new(skill: &'a str, action: Action, target: &'a str) -> Self {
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

pub struct Explanation {
    pub decision: Decision,
    /// For a run, the decisions on what it is granted.
    pub grants: Vec<Decision>,
    /// What else bears on it.
    pub notes: Vec<String>,
}

impl Runtime {
    /// What the gate would decide, without acting or writing to the audit log. `target` is the
    /// file, script, program, path, host or variable, and is ignored for [`Action::Activate`].
    pub fn explain(&self, skill: &str, action: Action, target: &str) -> Result<Decision, Error> {
        Ok(self.explain_fully(&ExplainRequest::new(skill, action, target))?.decision)
    }

    #[doc(hidden)]
    pub fn explain_fully(&self, asked: &ExplainRequest) -> Result<Explanation, Error> {
        let &ExplainRequest { skill, action, target, .. } = asked;
        let state = self.current().usable()?;
        let needs_skill = !matches!(action, Action::RunCommand | Action::Dispatch | Action::UseTool);
        let (subject, engine) = needs_skill.then(|| state.find(skill)).transpose()?.unzip();
        let engine = engine.unwrap_or(state.stack.engine_for_commands());
        let source = asked.source.filter(|_| needs_skill);
        let by_source = source.map(|source| state.skill_policy_from(skill, source)).transpose()?;
        let subject = subject.map(|subject| Subject {
            skill_policy: by_source.as_ref().unwrap_or(subject.skill_policy),
            ..subject
        });
        let mut request = ActionRequest {
            context: self.config.for_gate(&state.catalog, &state.stack),
            caller: asked.caller.as_ref().unwrap_or(&self.config.caller).clone(),
            target: ActionRequest::shown_target(target, &self.config.redactor(engine)),
            subject,
            action,
        };

        let shadow = request.shadow();
        request.caller = engine.with_groups(&request.caller);

        let Explanation { decision, mut grants, mut notes } = Explainer::explain(request, asked)?;
        let candidates = shadow.and_then(|shadow| Explainer::explain(shadow, asked).ok());
        if let Some(Explanation { decision: other, .. }) =
            candidates.filter(|other| other.decision.allowed != decision.allowed)
        {
            let verb = if other.allowed { "allow" } else { "deny" };
            notes.push(format!("the candidate policy would {verb} this: {}", other.reason));
        }
        if decision.allowed {
            notes.extend(hints::withheld(subject, &grants).into_iter().map(|hint| hint.hint));
        }
        let is_run = matches!(action, Action::RunScript | Action::RunCommand | Action::Dispatch);
        grants.retain(|grant| is_run && grant.action != action);
        Ok(Explanation { decision, grants, notes })
    }
}

struct Explainer<'a> {
    request: ActionRequest<'a>,
    asked: &'a ExplainRequest<'a>,
    /// The decisions that the action would take before its outcome.
    decisions: Vec<Decision>,
    notes: Vec<String>,
}

impl<'a> Explainer<'a> {
    fn explain(request: ActionRequest<'a>, asked: &'a ExplainRequest<'a>) -> Result<Explanation, Error> {
        let mut explainer = Self { request, asked, decisions: Vec::new(), notes: Vec::new() };
        let decision = match explainer.decide() {
            Ok(decision) => decision,
            Err(Error::Denied(denial)) => *denial,
            Err(error) => return Err(error),
        };
        Ok(Explanation { decision, grants: explainer.decisions, notes: explainer.notes })
    }

    fn decide(&mut self) -> Result<Decision, Error> {
        let &ExplainRequest { skill, action, target, args, is_command, .. } = self.asked;
        let (engine, caller) = (self.request.engine(), &self.request.caller);
        match action {
            Action::Activate => self.read(&self.request.subject()?.skill.folder.file_name),
            Action::ReadResource => self.read(target),
            Action::RunScript if !is_command => {
                self.run(Start::Script(target), &RunOptions::new().args(args))
            }
            Action::RunScript | Action::RunCommand => {
                self.run(Start::Command, &RunOptions::new().args([target]).args(args))
            }
            Action::Install | Action::Uninstall => {
                self.verdict(engine.place(action, caller, &self.request.subject()?))
            }
            Action::Dispatch => {
                let task = args.first().map(|folder| TaskRequest::in_folder(folder.as_ref())).transpose();
                let launch = |grants| self.launch(&[], grants);
                self.verdict(self.request.rule_on_worker(target, task.map_err(Error::Usage)?, launch)?)
            }
            Action::UseTool => {
                let tool = ToolUse { kind: target.into(), command: args.into(), ..ToolUse::default() };
                self.verdict(engine.use_tool(&worker_name(skill), self.tier(), &tool, None))
            }
            Action::Connect => {
                let endpoint = Endpoint::of_address(target).map_err(|why| {
                    Error::usage(
                        format!("`{}` is not a host: {why}", excerpt(target)),
                        "write `api.example.com:443`, or a URL",
                    )
                })?;
                let plan = self.plan_for_any_script()?;
                self.connect(&plan, &endpoint)
            }
            Action::HttpRequest => {
                // The method and the URL may come as one word or as two.
                let request = HttpRequest::parse(&format!("{target} {}", args.join(" "))).map_err(|why| {
                    let message = format!("`{}` is not a request: {why}", excerpt(target));
                    Error::usage(message, "write `GET https://api.example.com/path`")
                })?;
                let plan = self.plan_for_any_script()?;
                self.connect(&plan, &request.endpoint)?;
                self.verdict(plan.confinement.request(&request))
            }
            Action::Listen => {
                let invalid = || {
                    Error::usage(
                        format!("`{}` is not a port", excerpt(target)),
                        "write a number from 1 to 65535",
                    )
                };
                let port = target.trim().parse().ok().filter(|port| *port > 0).ok_or_else(invalid)?;
                Ok(self.plan_for_any_script()?.confinement.about_port(port))
            }
            Action::UseEnv => Ok(self.plan_for_any_script()?.confinement.about_variable(target)),
            Action::ReadPath | Action::WritePath => self.path(action == Action::WritePath),
            _ => {
                Err(Error::usage(format!("`{}` cannot be explained", action.name()), "report this as a bug"))
            }
        }
    }

    fn verdict<T>(&mut self, Ruling { decisions, outcome }: Ruling<T>) -> Result<Decision, Error> {
        self.decisions = decisions;
        outcome.map_err(Error::Denied)?;
        self.first_decision()
    }

    fn first_decision(&self) -> Result<Decision, Error> {
        self.decisions
            .first()
            .cloned()
            .ok_or_else(|| Error::usage("the gate was not asked", "report this as a bug"))
    }

    fn read(&mut self, path: &str) -> Result<Decision, Error> {
        let (subject, file) = (self.request.subject()?, self.request.resolve(path)?);
        self.verdict(self.request.engine().read(&self.request.caller, &subject, file))
    }

    fn run(&mut self, start: Start, options: &RunOptions) -> Result<Decision, Error> {
        let (decisions, obstacle) = self.request.explain_run(&options.request(start)?, self.tier())?;
        self.decisions = decisions;
        match obstacle {
            None => {}
            Some(error @ Error::Start(_)) => {
                self.notes.push(format!("it would not start here: {error}; {}", error.remedy()))
            }
            Some(error) => return Err(error),
        }
        self.first_decision()
    }

    /// Finding out the machine's tier takes a probe, so that is done only if policy could depend on it.
    fn tier(&self) -> Tier {
        let (engine, sandbox_starter) = (self.request.engine(), self.request.context.sandbox_starter);
        match self.asked.tier.or(sandbox_starter.known_tier()) {
            Some(tier) => tier,
            None if engine.has_own_policies() || !engine.accepts(Tier::WEAKEST) => {
                sandbox_starter.native_tier()
            }
            None => Tier::STRONGEST,
        }
    }

    fn launch(&self, args: &[String], grants: Grants) -> Launch {
        Launch { args: args.into(), timeout: None, tier: self.tier(), grants, is_observed: false }
    }

    /// What any script of the skill would be given. If none may run at present, a note says why.
    fn plan_for_any_script(&mut self) -> Result<RunPlan, Error> {
        let (engine, caller, subject) =
            (self.request.engine(), &self.request.caller, self.request.subject()?);
        let launch = || Ok::<_, Error>(self.launch(self.asked.args, self.request.grants()?));
        let plan = engine.plan_any_script(caller, &subject, launch()?).map_err(Error::Denied)?;

        let mut first_denial = None;
        for script in subject.inspection.snapshot.files().filter(|file| file.path.is_in("scripts")) {
            match engine.run(caller, &subject, vec![script.clone()], launch()?).outcome {
                Ok(_) => return Ok(plan),
                Err(denial) => first_denial = first_denial.or(Some(denial)),
            }
        }
        if let Some(denial) = first_denial {
            self.notes.push(format!("no script of this skill may run at present: {}", denial.reason));
        }
        Ok(plan)
    }

    #[expect(clippy::disallowed_methods, reason = "no permit: it looks up only a name that policy allows")]
    fn connect(&mut self, plan: &RunPlan, endpoint: &Endpoint) -> Result<Decision, Error> {
        let addresses = self.asked.addresses;
        let resolve = |_: &Decision| -> io::Result<_> {
            match addresses {
                None => resolve_host(&endpoint.host),
                Some([]) if endpoint.host == "localhost" => Ok(vec![Ipv4Addr::LOCALHOST.into()]),
                Some(addresses) => Ok(addresses.into()),
            }
        };
        self.verdict(plan.confinement.connect(endpoint, &resolve))
    }

    /// The answer comes from the profile that the kernel would enforce, and its words from Cedar's decision on the path.
    fn path(&mut self, is_write: bool) -> Result<Decision, Error> {
        let &ExplainRequest { action, target, .. } = self.asked;
        let path = resolve_so_far(Path::new(target)).map_err(|error| {
            Error::usage(format!("cannot resolve `{}`: {error}", excerpt(target)), "correct the path")
        })?;
        let (path, plan, subject) = (path.canonical, self.plan_for_any_script()?, self.request.subject()?);
        let layout = self.request.explain_layout(plan)?;
        let (profile, confinement) = (&layout.profile, &layout.confinement);

        let grant = layout.grant_above(&path);
        let is_withheld = layout.notes.withheld.contains(&path);
        let has = match profile.access(&path) {
            _ if is_withheld => Access::None,
            _ if is_shared_device(&path) => Access::Write,
            Access::None if grant.is_none() && (is_system_path(&path) || is_public_path(&path)) => {
                Access::Read
            }
            access => access,
        };
        let needed = if is_write { Access::Write } else { Access::Read };
        let is_allowed = has >= needed;
        if let Some(why) = layout.guard_of(&path, needed).filter(|_| is_allowed) {
            return Ok(layout.denial_of(&path, &why));
        }
        let limited = layout.notes.forbid_above(&path).filter(|_| !is_allowed);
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
                "every script has its own skill, the system's programs and public settings, and a few devices",
            ),
            None => {
                let hint = denials::about_path(&path, is_write, &layout).hint;
                let problem =
                    Problem::new("grant.missing", format!("the sandbox would not give it {target}"), hint);
                Decision::denial(action, &target, "sandbox", problem)
            }
        })
    }
}
