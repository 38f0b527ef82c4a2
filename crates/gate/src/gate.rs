//! The gate for one action. Each method asks policy, records the decision, and only then acts.

use std::path::Path;
use std::sync::Arc;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::text;
use skillbridge_policy::{Action, Decision, Handover, Launch, Placement, Read, Ruling, RunPlan, TestUse};
use skillbridge_sandbox::Tier;
use skillbridge_skill::{File, SkillPath, Snapshot, changed, is_sensitive};

use crate::action::{ActionRequest, RuledRun};
use crate::audit::Record;
use crate::recorder::{RecordSource, Recorder};
use crate::{Error, Job, Permit, Resource, RunRequest, RunningJob, Start, WorkerLaunch, permit, stage};

/// Stands for one action of one caller.
pub struct Gate<'a> {
    request: ActionRequest<'a>,
    /// The same request under the candidate policies.
    shadow: Option<ActionRequest<'a>>,
    recorder: Arc<Recorder>,
    /// The decisions of the last ruling, without its denial.
    decisions: Vec<Decision>,
    events: Vec<Event>,
}

/// What the gate reports for a request's trace.
pub enum Event {
    Decided(Decision),
    /// This decision allowed or denied the action as a whole.
    Settled(Decision),
}

/// A file of a skill that a test wants to use, with the bytes that the test found there.
pub struct TestFile<'a> {
    /// Relative to the skill's folder.
    pub path: String,
    pub bytes: &'a [u8],
    pub purpose: TestUse,
}

impl<'a> Gate<'a> {
    /// The gate adds the caller's groups, redacts `request.target`, and writes to the logs that policy names.
    pub fn new(mut request: ActionRequest<'a>, source: &RecordSource) -> Self {
        let shadow = request.shadow();
        request.caller = request.engine().with_groups(&request.caller);
        let recorder = Arc::new(Recorder::new(&request, shadow.as_ref(), source));
        request.target = ActionRequest::shown_target(&request.target, recorder.redactor());
        Self { request, shadow, recorder, decisions: Vec::new(), events: Vec::new() }
    }

    pub fn request(&self) -> &ActionRequest<'a> {
        &self.request
    }

    /// For recording how the action ended.
    pub fn recorder(&self) -> &Arc<Recorder> {
        &self.recorder
    }

    pub fn decisions(&self) -> &[Decision] {
        &self.decisions
    }

    /// What has been decided since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// Serves one file of the skill.
    pub fn read(&mut self, path: &str) -> Result<Resource, Error> {
        let subject = self.request.subject()?;
        let file = self.request.resolve(path).map_err(|error| self.record_if_denied(error))?;
        let ruling =
            self.rule(|asked| Ok(asked.engine().read(&asked.caller, &asked.subject()?, file.clone())))?;
        let permit = self.permit(ruling, &Record::new())?;
        let resource = Resource::read(permit, &subject).map_err(|problem| self.refuse(problem))?;
        self.record_serving(&resource.file)?;
        Ok(resource)
    }

    /// Serves the text of the skill's `SKILL.md`. A caller that `has_text` from an earlier activation gets
    /// `None`, and the activation is decided and recorded all the same.
    pub fn activate(&mut self, has_text: bool) -> Result<Option<String>, Error> {
        let subject = self.request.subject()?;
        let ruling = self.rule(|asked| {
            asked
                .engine()
                .activate(&asked.caller, &asked.subject()?)
                .map_err(|problem| asked.outside_snapshot(problem))
        });
        let ruling = ruling.map_err(|error| self.record_if_denied(error))?;
        let (permit, snapshot) = (self.permit(ruling, &Record::new())?, &subject.inspection.snapshot);
        let Read { file } = permit.redeem(Some(snapshot)).map_err(|problem| self.refuse(problem))?;
        let bytes = (!has_text).then(|| snapshot.reader()?.read(&file)).transpose();
        let bytes = bytes.map_err(|problem| self.refuse(problem))?;
        self.record_serving(&file)?;
        Ok(bytes.map(|bytes| text::decode(&bytes).text.into_owned()))
    }

    /// Asks about a run, records the answer, and lays out its sandbox. The job has not started yet.
    pub fn prepare_run(&mut self, run: &RunRequest, native: Tier) -> Result<Job, Error> {
        let RuledRun { mut ruling, program, tier, args } =
            self.request.rule_on_run(run, native).map_err(|error| self.record_if_denied(error))?;
        self.compare_run(&mut ruling, |asked| Ok(asked.rule_on_run(run, native)?.ruling));

        let (name, args) = args.split_at(usize::from(!program.is_script()).min(args.len()));
        let mut details = self.recorder.launch_details(tier, name.first(), args);
        if matches!(run.start, Start::Observed(_)) {
            details.insert("observing".into(), true.into());
        }
        details.extend(run.worker.map(Recorder::task_details).unwrap_or_default());
        let permit = self.permit(ruling, &details)?;

        let ready = self.request.context.sandbox_starter.ready(&permit);
        let plan = permit.redeem(self.request.snapshot()).map_err(|problem| self.refuse(problem))?;
        let built =
            self.request.lay_out(plan, program, run, true).map_err(|error| self.record_if_denied(error))?;
        // Laying out found the interpreter and the dependencies, and policy was asked about each.
        self.events.extend(built.implied_grants.iter().cloned().map(Event::Decided));
        let recorded = self.recorder.record_decisions(&built.implied_grants);
        recorded.map_err(|problem| self.deny_unrecorded(problem))?;
        Job::new(
            built,
            ready,
            &self.request,
            self.recorder.clone(),
            run.worker.is_some() && run.guard().is_none(),
        )
    }

    /// Decides on a further task for a worker that is already running.
    pub fn authorize_task(&mut self, name: &str, worker: &WorkerLaunch) -> Result<(), Error> {
        self.permit_worker(name, worker, Vec::new()).map(drop)
    }

    /// Decides afresh on a guarded agent that is running, and gives it the hosts and files of the new plan.
    pub fn renew(
        &mut self,
        name: &str,
        worker: &WorkerLaunch,
        command: Vec<String>,
        job: &RunningJob,
    ) -> Result<(), Error> {
        let plan = self.permit_worker(name, worker, command)?.redeem(None).map_err(Error::Policy)?;
        job.adopt(plan).map_err(Error::Policy)
    }

    fn permit_worker(
        &mut self,
        name: &str,
        worker: &WorkerLaunch,
        args: Vec<String>,
    ) -> Result<Permit<RunPlan>, Error> {
        let tier = self.request.context.sandbox_starter.native_tier();
        let launch = |grants| Launch { args: args.clone(), timeout: None, tier, grants, is_observed: false };
        let rule = |asked: &ActionRequest| asked.rule_on_worker(name, worker.task_request.clone(), launch);
        let mut ruling = rule(&self.request)?;
        self.compare_run(&mut ruling, rule);
        self.permit(ruling, &Recorder::task_details(worker))
    }

    /// Decides on installing or uninstalling the skill. The installer redeems the permit.
    pub fn place(&mut self) -> Result<Permit<Placement>, Error> {
        if !matches!(self.request.action, Action::Install | Action::Uninstall) {
            return Err(Error::bug("only `install` and `uninstall` change a store"));
        }
        let ruling =
            self.rule(|asked| Ok(asked.engine().place(asked.action, &asked.caller, &asked.subject()?)))?;
        self.permit(ruling, &Record::new())
    }

    /// Fills the new folder `to` with the skill's files that `wanted` picks and an agent program may have.
    /// Returns the denial of each script that is left out.
    pub fn hand_over(&mut self, to: &Path, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Decision>, Error> {
        let (subject, tier) = (self.request.subject()?, self.request.context.sandbox_starter.native_tier());
        let ruling = self.rule(|asked| {
            asked.engine().hand_over(&asked.caller, &asked.subject()?, tier).map_err(Error::Skill)
        })?;
        let (permit, snapshot) = (self.permit(ruling, &Record::new())?, &subject.inspection.snapshot);
        let Handover { files, withheld } = permit.redeem(Some(snapshot)).map_err(Error::Skill)?;
        let files: Vec<_> = files.iter().filter(|file| wanted(file.path.as_str())).collect();
        stage::copy(snapshot, &files, to)?;
        Ok(withheld)
    }

    /// Returns the paths of the files that a test may use. Only an import may be left out without a denial.
    pub fn authorize_test_files(&mut self, wanted: &[TestFile]) -> Result<Vec<String>, Error> {
        let (subject, tier) = (self.request.subject()?, self.request.context.sandbox_starter.native_tier());
        let (snapshot, mut files) = (&subject.inspection.snapshot, Vec::new());
        for test_file in wanted {
            match test_file.in_snapshot(snapshot) {
                Ok(file) => files.push((file, test_file.purpose)),
                Err(_) if test_file.purpose == TestUse::Import => {}
                Err(problem) => return Err(self.refuse(problem)),
            }
        }
        let ruling = self.request.engine().authorize_test_files(&self.request.caller, &subject, files, tier);
        let allowed = self.permit(ruling, &Record::new())?.redeem(Some(snapshot)).map_err(Error::Skill)?;
        Ok(allowed.files.iter().map(|file| file.path.to_string()).collect())
    }

    /// Records a denial that did not come from a ruling, and returns it as an error.
    pub fn deny(&mut self, mut denial: Decision) -> Error {
        denial.allowed = false;
        let denial = self.recorder.record_denial(denial);
        self.report_denial(denial)
    }

    /// The ruling of the policy in force, with a note of where a candidate's differs.
    fn rule<T>(&self, rule: impl Fn(&ActionRequest) -> Result<Ruling<T>, Error>) -> Result<Ruling<T>, Error> {
        let mut ruling = rule(&self.request)?;
        if let Some(shadow) = &self.shadow {
            ruling.compare(&rule(shadow).unwrap_or_else(|error| shadow.refusal(&error)));
        }
        Ok(ruling)
    }

    fn compare_run(
        &self,
        ruling: &mut Ruling<RunPlan>,
        rule: impl FnOnce(&ActionRequest) -> Result<Ruling<RunPlan>, Error>,
    ) {
        if let Some(shadow) = &self.shadow {
            ruling.compare_run(rule(shadow).unwrap_or_else(|error| shadow.refusal(&error)));
        }
    }

    fn permit<T>(&mut self, ruling: Ruling<T>, details: &Record) -> Result<Permit<T>, Error> {
        let Ruling { decisions, outcome } =
            permit::issue(&self.recorder, ruling, self.request.snapshot(), details);
        self.events.extend(decisions.iter().cloned().map(Event::Decided));
        self.decisions = decisions;
        let permit = outcome.map_err(|denial| self.report_denial(*denial))?;
        self.events.extend(self.decisions.first().cloned().map(Event::Settled));
        Ok(permit)
    }

    /// The caller has not been given the bytes yet, so a read that cannot be recorded is still denied.
    fn record_serving(&mut self, file: &File) -> Result<(), Error> {
        let action = self.decisions.first().map_or(self.request.action, |decision| decision.action);
        self.recorder.served(action, file).map_err(|problem| self.deny_unrecorded(problem))
    }

    fn deny_unrecorded(&mut self, problem: Problem) -> Error {
        self.deny(Decision::denial(self.request.action, &self.request.target, "audit", problem))
    }

    fn refuse(&mut self, problem: Problem) -> Error {
        self.record_if_denied(self.request.outside_snapshot(problem))
    }

    fn record_if_denied(&mut self, error: Error) -> Error {
        if let Error::Denied(denial) = error { self.deny(*denial) } else { error }
    }

    fn report_denial(&mut self, denial: Decision) -> Error {
        self.events.extend([Event::Decided(denial.clone()), Event::Settled(denial.clone())]);
        Error::Denied(denial.into())
    }
}

impl TestFile<'_> {
    /// Code must have the bytes that were scanned. Data may also lie in a folder that the scan skips.
    fn in_snapshot(&self, snapshot: &Snapshot) -> Result<File, Problem> {
        let (path, digest) = (SkillPath::parse(&self.path)?, Digest::of(self.bytes));
        match snapshot.file(&path) {
            Some(file) if file.digest == digest => Ok(file.clone()),
            None if self.purpose == TestUse::Data => Ok(File {
                digest,
                size: self.bytes.len() as u64,
                binary: text::as_text(self.bytes).is_none(),
                damage: None,
                sensitive: is_sensitive(&self.path),
                executable: false,
                modified: None,
                path,
            }),
            _ => Err(changed(&format!("`{path}`"), &"these bytes were not scanned")),
        }
    }
}
