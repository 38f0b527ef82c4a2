//! An action that a caller asks for, and what policy rules on it. Nothing in this file records or
//! starts anything, so `explain` uses it too.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_policy::{
    Action, Caller, Decision, Examined, Grants, Launch, PolicyEngine, Ruling, RunPlan, SkillPolicy, Stack,
    Subject, TaskRequest,
};
use skillbridge_sandbox::Tier;
use skillbridge_skill::{Catalog, File, SkillPath, Snapshot};

use crate::layout::{self, Inputs, Program, RunLayout, TaskFolder, TestHome};
use crate::skill_command::SkillCommand;
use crate::{Error, Redactor, RunRequest, SandboxStarter, Secrets, Start, audit};

/// What the gate needs to know of the runtime that it serves.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub catalog: &'a Catalog,
    pub stack: &'a Stack,
    pub sandbox_starter: &'a SandboxStarter,
    pub secrets: &'a Secrets,
    /// The folder of `--workspace`.
    pub workspace: Option<&'a Path>,
    /// Whether a command starts in the caller's working directory, as one that the hook wrapped does.
    pub keeps_cwd: bool,
    /// Set if the runtime serves skills to a worker.
    pub task_folder: Option<&'a TaskFolder>,
    /// Set if the runtime serves a guard. `undo` takes the runs of one session together.
    pub session: Option<&'a str>,
    /// Set if the runtime runs a test case.
    pub test_home: Option<TestHome<'a>>,
}

/// Who asks for what.
pub struct ActionRequest<'a> {
    pub context: Context<'a>,
    /// The skill that the action is about, if there is one.
    pub subject: Option<Subject<'a>>,
    pub caller: Caller,
    pub action: Action,
    /// The file, script or program as the caller named it, for messages. See [`Self::shown_target`].
    pub target: String,
}

/// A run as policy has ruled on it.
pub(crate) struct RuledRun {
    pub(crate) ruling: Ruling<RunPlan>,
    pub(crate) program: Program,
    pub(crate) tier: Tier,
    /// The arguments that policy was asked about. They begin with the program, unless that is a script.
    pub(crate) args: Vec<String>,
}

impl<'a> ActionRequest<'a> {
    /// A caller's text without secrets, and then cut to length. The other order could cut a secret in two.
    pub fn shown_target(target: &str, redactor: &Redactor) -> String {
        let mut target = target.to_owned();
        redactor.text(&mut target);
        excerpt(&target)
    }

    /// The policy that governs the action. It follows from the skill's place, so a caller cannot pick it.
    pub fn engine(&self) -> &'a Arc<PolicyEngine> {
        match self.subject {
            Some(subject) => self.context.stack.engine(subject.skill.folder),
            None => self.context.stack.engine_for_commands(),
        }
    }

    /// The same request under the candidate policies, if there are any. Its answers must only be compared.
    pub fn shadow(&self) -> Option<Self> {
        let context = Context { stack: self.context.stack.shadow.as_deref()?, ..self.context };
        let subject = match self.subject {
            Some(Subject { skill, skill_policy, .. }) => {
                let Examined { inspection, skill_policy } = skill_policy.shadow.as_ref()?;
                Some(Subject { skill, inspection, skill_policy })
            }
            None => None,
        };
        let mut shadow =
            Self { context, subject, caller: self.caller.clone(), target: self.target.clone(), ..*self };
        shadow.caller = shadow.engine().with_groups(&self.caller);
        Some(shadow)
    }

    pub fn subject(&self) -> Result<Subject<'a>, Error> {
        self.subject.ok_or_else(|| Error::usage("this action needs a skill", "name one"))
    }

    pub(crate) fn snapshot(&self) -> Option<&'a Snapshot> {
        self.subject.map(|subject| &subject.inspection.snapshot)
    }

    /// The file of the skill's snapshot that a path leads to. Any other path is denied.
    pub fn resolve(&self, path: &str) -> Result<File, Error> {
        let snapshot = &self.subject()?.inspection.snapshot;
        SkillPath::parse(path).and_then(|path| snapshot.resolve(&path)).map_err(|problem| {
            if problem.code == "resource.not_found" {
                Error::NotFound(problem)
            } else {
                self.outside_snapshot(problem)
            }
        })
    }

    /// The denial of something that is not, or is no longer, a part of the scanned skill.
    pub(crate) fn outside_snapshot(&self, problem: Problem) -> Error {
        Error::Denied(Decision::uncontained(self.action, &self.target, problem).into())
    }

    /// An error that stops the action before any ruling, as the denial that it amounts to.
    pub(crate) fn refusal<T>(&self, error: &Error) -> Ruling<T> {
        let denial = error.cause().map_or_else(Decision::clone, |problem| {
            Decision::denial(self.action, &self.target, "grants", problem.clone())
        });
        Ruling { decisions: Vec::new(), outcome: Err(denial.into()) }
    }

    /// The audit logs and their archives, which no grant may cover.
    fn log_files(&self) -> Vec<PathBuf> {
        self.context.stack.logs().into_iter().flat_map(|log| audit::parts_of(&log.path)).collect()
    }

    /// What the flags and the policy entries grant, with their paths resolved on this machine.
    pub fn grants(&self) -> Result<Grants, Error> {
        let grants = match &self.subject {
            Some(subject) => Grants::resolve(self.engine(), subject.skill_policy, self.log_files()),
            None => Grants::resolve(self.engine(), &SkillPolicy::new(self.engine(), None), self.log_files()),
        };
        grants.map_err(Error::Usage)
    }

    pub fn rule_on_worker(
        &self,
        name: &str,
        task: Option<TaskRequest>,
        launch: impl FnOnce(Grants) -> Launch,
    ) -> Result<Ruling<RunPlan>, Error> {
        let (worker, grants) =
            self.engine().resolve_worker(name, task, self.log_files()).map_err(Error::Usage)?;
        Ok(self.engine().dispatch(&self.caller, worker, launch(grants)))
    }

    /// A WebAssembly script runs in the `wasi` tier, and anything else in `native`.
    pub(crate) fn rule_on_run(&self, run: &RunRequest, native: Tier) -> Result<RuledRun, Error> {
        let is_worker = matches!(run.start, Start::Worker(_));
        if (is_worker && self.subject.is_some()) || (!is_worker && run.worker.is_some()) {
            return Err(Error::bug("a run mixes a worker with a script or a command"));
        }
        let (program, scripts, args) = self.identify(run)?;
        let is_wasm =
            program.is_script() && scripts.first().is_some_and(|first| first.path.extension() == "wasm");
        let tier = if is_wasm { Tier::Wasi } else { native };
        // Observing lifts the denial for a high finding, so it needs a tier that can isolate the script among decoys.
        let is_observed = matches!(run.start, Start::Observed(_));
        if is_observed && !tier.features().watches {
            return Err(Error::bug("this tier cannot observe a script"));
        }
        let launch = |grants| Launch { args: args.clone(), timeout: run.timeout, tier, grants, is_observed };

        let (engine, caller) = (self.engine(), &self.caller);
        let ruling = match (run.start, &self.subject) {
            (Start::Worker(name), _) => {
                self.rule_on_worker(name, run.worker.and_then(|worker| worker.task_request.clone()), launch)?
            }
            (Start::Observed(_), Some(subject)) => {
                engine.run(caller, subject, scripts, launch(Grants::default()))
            }
            (_, Some(subject)) => engine.run(caller, subject, scripts, launch(self.grants()?)),
            (_, None) => engine.run_command(caller, launch(self.grants()?)),
        };
        Ok(RuledRun { ruling, program, tier, args })
    }

    /// The kind of program that a request starts, the skill's scripts that it may start, and its arguments.
    fn identify(&self, run: &RunRequest) -> Result<(Program, Vec<File>, Vec<String>), Error> {
        let mut args = run.args.to_vec();
        let program = match run.start {
            Start::Script(path) | Start::Observed(path) => {
                return Ok((Program::Script, vec![self.resolve(path)?], args));
            }
            Start::Tool(path) => return Ok((Program::Tool, vec![self.resolve(path)?], args)),
            Start::Worker(_) => return Ok((Program::Agent, Vec::new(), args)),
            Start::Command => Program::Command,
            Start::RepositoryCommand => Program::RepositoryCommand,
        };
        let Some(command) = self.skill_command() else { return Ok((program, Vec::new(), args)) };
        let scripts =
            command.scripts(&args).iter().map(|path| self.resolve(path)).collect::<Result<_, _>>()?;
        if args.first().is_some_and(|first| command.path_in_skill(first).is_some()) {
            args.remove(0);
            return Ok((Program::Script, scripts, args));
        }
        Ok((program, scripts, args))
    }

    fn skill_command(&self) -> Option<SkillCommand<'a>> {
        self.subject.map(|subject| SkillCommand::new(subject, self.context.workspace, self.context.keeps_cwd))
    }

    /// Writes the sandbox's profile for a plan, and copies the skill if the run `is_started`.
    pub(crate) fn lay_out(
        &self,
        plan: RunPlan,
        program: Program,
        run: &RunRequest,
        is_started: bool,
    ) -> Result<layout::PreparedRun, Error> {
        let Context { catalog, stack, secrets, workspace, keeps_cwd, task_folder, test_home, .. } =
            self.context;
        let inputs = Inputs {
            catalog,
            stack,
            secrets,
            workspace,
            keeps_cwd,
            task_folder,
            test_home,
            skill: self.skill_command(),
            program,
            run,
            caller: &self.caller.name,
            is_started,
        };
        layout::build(plan, &inputs).map_err(|error| match error {
            Error::Skill(problem) => self.outside_snapshot(problem),
            error => error,
        })
    }

    /// The decisions that a run would take, and what would then keep it from starting, if anything would.
    pub fn explain_run(
        &self,
        run: &RunRequest,
        native: Tier,
    ) -> Result<(Vec<Decision>, Option<Error>), Error> {
        // Laying out a worker or work folders would leave files behind.
        let run = &RunRequest { worker: None, work_dirs: None, ..run.clone() };
        let RuledRun { ruling: Ruling { decisions, outcome }, program, .. } =
            self.rule_on_run(run, native)?;
        let built = outcome.map_err(Error::Denied).and_then(|plan| self.lay_out(plan, program, run, false));
        Ok((decisions, built.err()))
    }

    /// What a run with this plan would see. A layout is only data, and nothing can start one.
    pub fn explain_layout(&self, plan: RunPlan) -> Result<RunLayout, Error> {
        let plan = RunPlan { args: Vec::new(), ..plan };
        Ok(self.lay_out(plan, Program::Command, &RunRequest::new(Start::Command, &[]), false)?.layout)
    }
}
