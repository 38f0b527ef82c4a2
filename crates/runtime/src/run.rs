//! One run from beginning to end: choose the tier, have the gate prepare and start it, and report the result.

use std::sync::Arc;

use serde_json::{Value, json};
use skillbridge_base::sandbox::{Exit, Tier};
use skillbridge_gate::{ActiveRun, Error, Finished, JobIo, RunningJob, Start, Streams};
use skillbridge_policy::{Action, Subject};

use crate::monitor::RunMonitor;
use crate::options::RunOptions;
use crate::request::Request;
use crate::result::{Hint, RunResult};
use crate::step::Step;
use crate::{ChangeReport, denials, hints, leftovers, wants};

impl Request {
    /// Runs a script of the skill with this id or name in the sandbox, if the gate allows it.
    /// It blocks until the script and all that the script started have ended.
    pub fn run(&mut self, skill: &str, script: &str, options: RunOptions) -> Result<RunResult, Error> {
        self.stream_script(skill, script, options, None)
    }

    #[doc(hidden)]
    pub fn stream_script(
        &mut self,
        skill: &str,
        script: &str,
        options: RunOptions,
        streams: Option<Streams>,
    ) -> Result<RunResult, Error> {
        let start = if options.is_tool { Start::Tool(script) } else { Start::Script(script) };
        self.step(Some(skill), Action::RunScript, script, |step| step.run(start, options, streams))
    }

    /// Runs any program in the sandbox, if the gate allows it. With a skill, every check of
    /// [`Self::run`] applies, the skill's grants hold, and its paths lead to its scanned copy.
    pub fn run_command(
        &mut self,
        skill: Option<&str>,
        program: &str,
        options: RunOptions,
    ) -> Result<RunResult, Error> {
        self.stream_command(skill, program, options, None)
    }

    #[doc(hidden)]
    pub fn stream_command(
        &mut self,
        skill: Option<&str>,
        program: &str,
        mut options: RunOptions,
        streams: Option<Streams>,
    ) -> Result<RunResult, Error> {
        let action = if skill.is_some() { Action::RunScript } else { Action::RunCommand };
        let start = if options.has_toolchains { Start::RepositoryCommand } else { Start::Command };
        options.args.insert(0, program.to_owned());
        self.step(skill, action, program, |step| step.run(start, options, streams))
    }
}

impl Step<'_> {
    pub(crate) fn run(
        &mut self,
        start: Start,
        mut options: RunOptions,
        mut streams: Option<Streams>,
    ) -> Result<RunResult, Error> {
        let _active = ActiveRun::begin(self.gate.recorder(), options.cancel.get_or_insert_default());
        // Streamed output has no limit, so a script's output is collected if policy sets one.
        if let Some(streams) = &mut streams
            && matches!(start, Start::Script(_) | Start::Tool(_))
            && self.gate.request().engine().limits_output()
        {
            streams.output = None;
        }
        let mut result = self.run_in_best_tier(start, &options, streams.as_mut());
        match &mut result {
            Ok(result) => {
                result.hints.extend(hints::withheld(self.gate.request().subject, self.gate.decisions()));
                if let Some(why) = self.state.scans.as_ref().and_then(|scans| scans.fault()) {
                    let hint = format!(
                        "the skill is scanned for each run, as its scan cannot be kept: {why}; free some space, or set XDG_CACHE_HOME"
                    );
                    result.hints.push(Hint { kind: "unsaved", target: "cache".into(), hint });
                }
                self.record_result(result);
            }
            Err(error) => {
                let details = json!({ "error": error.to_string(), "code": error.code() });
                self.run_event("script_run_failed", "did not start", details);
            }
        }
        result
    }

    /// The first run is itself the probe of the strongest tier, which saves starting two sandboxes. If the
    /// kernel refuses that tier, nothing has run yet, and the run is asked for again in the weaker one.
    fn run_in_best_tier(
        &mut self,
        start: Start,
        options: &RunOptions,
        mut streams: Option<&mut Streams>,
    ) -> Result<RunResult, Error> {
        let (sandbox_starter, engine) = (&self.config.sandbox_starter, self.gate.request().engine());
        // A team's own policies may test the tier, and an audit log cannot take a decision back.
        let must_know = (engine.has_own_policies() || !engine.logs().is_empty())
            && !sandbox_starter.remembers_strongest();
        if must_know || options.worker_setup.is_some() {
            sandbox_starter.native_tier();
        }
        if let Some(tier) = sandbox_starter.known_tier() {
            return self.run_in(tier, start, options, streams);
        }
        let trace_before = self.trace.clone();
        let result = self.run_in(Tier::STRONGEST, start, options, streams.as_deref_mut());
        if matches!(result, Err(Error::Start(_))) && sandbox_starter.known_tier() == Some(Tier::WEAKEST) {
            *self.trace = trace_before;
            return self.run_in(Tier::WEAKEST, start, options, streams);
        }
        result
    }

    fn run_in(
        &mut self,
        tier: Tier,
        start: Start,
        options: &RunOptions,
        streams: Option<&mut Streams>,
    ) -> Result<RunResult, Error> {
        let request = options.request(start)?;
        let job = self.ask(|gate| gate.prepare_run(&request, tier))?;
        let running = job.running().clone();

        let (tier, program) =
            (running.layout.profile.tier.name(), running.layout.profile.program.to_string_lossy());
        let details = json!({ "executor": tier, "interpreter": program });
        self.run_event("script_run_start", &format!("starts in the {tier} sandbox"), details);

        let io = JobIo { streams, cancel: options.cancel.as_ref(), ..JobIo::default() };
        let mut finished = match &options.worker_setup {
            None => job.run(io)?,
            Some(setup) => {
                let monitor = Arc::new(self.monitor(running.clone()));
                // If nobody waits for the monitor any more, the run has been cancelled.
                let _ = setup.started.send(monitor.clone());
                let skills = setup.skill_service(self, &running.layout, &monitor)?;
                let attendant = setup.attendant.as_deref();
                job.run(JobIo {
                    on_refusal: Some(&mut |refusal| monitor.note_refusal(refusal)),
                    skills,
                    has_terminal: attendant.is_some_and(|attendant| attendant.has_terminal()),
                    stand_in: Some(&|file, command| attendant?.stand_in(file, command)),
                    ..io
                })?
            }
        };
        for decision in &finished.traffic.decisions {
            self.trace.decision(self.skill_name(), decision);
        }
        let is_observed = matches!(start, Start::Observed(_));
        let is_guarded = options.worker_setup.as_ref().is_some_and(|setup| setup.attendant.is_some());
        if is_guarded || (finished.exit == Exit::Code(0) && !is_observed) {
            finished.refusals.retain(|refusal| !denials::is_routine(refusal, &running.layout));
        }
        let request = self.gate.request();
        let subject = request.subject.filter(|_| !is_observed && request.context.test_home.is_none());
        let wants =
            subject.map(|subject| wants::of_run(&finished, &running.layout, &subject, request.engine()));
        let mut wants = wants.unwrap_or_default();
        // A script can put a secret in the name of a host or a file.
        wants.retain(|want| {
            let mut text = want.to_string();
            running.recorder.redactor().text(&mut text);
            text == want.to_string()
        });
        subject.iter().for_each(|subject| wants::remember(subject, &wants));
        Ok(RunResult { wants, ..describe(finished, &running, request.subject) })
    }

    fn monitor(&self, job: Arc<RunningJob>) -> RunMonitor {
        let withheld = hints::withheld(self.gate.request().subject, self.gate.decisions());
        let withheld = withheld.into_iter().map(|hint| hint.hint);
        let ungranted = job.layout.ungranted_variables.iter().map(|name| {
            let worker = self.target();
            match job.layout.settings {
                Some(_) => format!("your settings for {worker} give {name}, which policy keeps from it"),
                None => format!("agents.toml sets {name}, which is left out; add it to `workers.{worker}.env`, or to `secrets`"),
            }
        });
        let withheld = withheld.chain(ungranted).collect();
        RunMonitor::new(job, self.state.rules.clone(), withheld)
    }

    fn record_result(&mut self, result: &mut RunResult) {
        // The script has run, so a log that cannot be written denies nothing any more.
        if let Err(problem) = result.record(self.gate.recorder()) {
            let hint =
                format!("how this run ended is not on record: {}; {}", problem.message, problem.remedy);
            result.hints.push(Hint { kind: "unrecorded", target: "audit.path".into(), hint });
        }
        result.texts().for_each(|text| self.gate.recorder().redactor().text(text));
        for denial in &result.denials {
            self.run_event(
                "sandbox_denial",
                &format!("was refused: {} {}", denial.kind, denial.target),
                json!(denial),
            );
        }
        for change in &result.protected_changes {
            self.run_event(
                "protected_change",
                &format!("left {} {}", change.path, change.change),
                json!(change),
            );
        }
        let RunResult { tier, exit_code, timed_out, truncated, hints, .. } = &*result;
        let metadata = json!({ "executor": tier, "exitCode": exit_code, "timedOut": timed_out, "truncated": truncated, "hints": hints });
        self.run_event("script_run_complete", &result.ending(), metadata);
    }

    fn run_event(&mut self, kind: &'static str, what: &str, details: Value) {
        let mut metadata = json!({ "skillName": self.skill_name(), "scriptPath": self.target() });
        if let (Value::Object(metadata), Value::Object(details)) = (&mut metadata, details) {
            metadata.extend(details);
        }
        let message = format!("{} {what}", self.target());
        self.trace.event(kind, message, metadata);
    }
}

/// Adds to a finished job what it was refused, and the likely causes of its failure.
fn describe(mut finished: Finished, job: &RunningJob, subject: Option<Subject>) -> RunResult {
    let changes = ChangeReport::new(std::mem::take(&mut finished.changes), &job.layout);
    let hints =
        [hints::explain(&finished, job, subject), leftovers::explain(&finished, &job.layout), changes.hints]
            .concat();
    let Finished { exit, stdout, stderr, truncated, refusals, sightings, traffic, .. } = finished;
    RunResult {
        sightings: sightings
            .into_iter()
            .filter(|sighting| denials::is_beyond_grants(sighting, &job.layout))
            .collect(),
        denials: denials::explain(&refusals, &traffic.decisions, &job.layout),
        exit_code: if let Exit::Code(code) = exit { Some(code) } else { None },
        signal: if let Exit::Signal(signal) = exit { Some(signal) } else { None },
        timed_out: exit == Exit::TimedOut,
        tier: job.layout.profile.tier.name(),
        lists_denials: job.layout.profile.tier.features().reports_refusals,
        hints,
        wants: Vec::new(),
        reached: (traffic.decisions.iter())
            .filter(|decision| decision.allowed && decision.action == Action::Connect)
            .map(|decision| decision.target.clone())
            .collect(),
        phrases: traffic.phrases,
        changes: changes.listed,
        changes_omitted: changes.omitted,
        undo_id: changes.undo_id,
        protected_changes: changes.protected,
        stdout,
        stderr,
        truncated,
    }
}
