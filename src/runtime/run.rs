//! One run from beginning to end: ask the gate, prepare, run, explain, record.

use std::sync::Arc;

use serde_json::{Value, json};
use skillbridge_sandbox::{Access, Exit, Io, Outcome, Ready, Refusal, Sighting, Stream, Tier};

use super::assignment::TaskFolder;
use super::command::Command;
use super::egress::{Egress, Skills};
use super::job::{Job, Program, Setting};
use super::options::Sink;
use super::redact::Redactor;
use super::step::Step;
use super::{Error, Hint, RunOptions, RunResult, Streams, Warden, denials, hints};
use crate::base::files;
use crate::base::sync::lock;
use crate::policy::{Grants, Launch, Watch};
use crate::skill::File;

#[derive(Clone, Copy)]
pub(super) enum Start<'a> {
    Script(&'a str),
    /// With no grant, and only to see what it does.
    Observed(&'a str),
    /// The arguments are a whole command.
    Command,
    /// The same, for the agent program of this name.
    Worker(&'a str),
}

pub(super) struct Running<'a> {
    pub(super) step: Step<'a>,
}

impl Running<'_> {
    pub(super) fn run(
        mut self,
        start: Start,
        options: RunOptions,
        mut streams: Option<Streams>,
    ) -> Result<RunResult, Error> {
        // The first run is itself the probe of the `namespaces` tier, which saves starting two
        // sandboxes. A team's own policies may test the tier, and an audit log cannot take a
        // decision back, so for them it is found out first.
        let Step { config, gate, .. } = self.step;
        let (tiers, recorder) = (&config.tiers, self.step.recorder.clone());
        let must_know = gate.has_own_policies() || !gate.logs().is_empty() || options.assignment.is_some();
        let assumed = tiers
            .known()
            .or_else(|| must_know.then(|| tiers.native(&config.sandbox)))
            .unwrap_or(Tier::Namespaces);
        let before = tiers.known().is_none().then(|| self.step.trace.clone());
        let mut attempt = |this: &mut Self, tier| {
            #[expect(clippy::disallowed_methods, reason = "permit: it is called once the gate has given one")]
            let (job, ready) =
                this.prepare(start, options.clone(), tier, |tier| config.sandbox.ready(tier))?;
            this.execute(job, ready, streams.as_mut(), recorder.redactor(), &options)
        };
        let mut result = attempt(&mut self, assumed);
        if let (Err(Error::Start(_)), Some(before), Some(Tier::Landlock)) = (&result, before, tiers.known()) {
            *self.step.trace = before;
            result = attempt(&mut self, Tier::Landlock);
        }
        match &mut result {
            Ok(result) => {
                result.hints.extend(self.step.withheld());
                result.texts().for_each(|text| recorder.redactor().text(text));
                self.record(result);
            }
            Err(error) => {
                let details = json!({ "error": error.to_string(), "code": error.code() });
                self.event("script_run_failed", "did not start", details);
            }
        }
        self.step.end(result)
    }

    /// `permitted` is told the tier as soon as the gate has agreed, before the job's files are copied.
    pub(super) fn prepare<T>(
        &mut self,
        start: Start,
        options: RunOptions,
        native: Tier,
        permitted: impl FnOnce(Tier) -> T,
    ) -> Result<(Job, T), Error> {
        let Step { config, state, gate, subject, .. } = self.step;
        let RunOptions { mut args, timeout, is_tool, folder, workshop, assignment, has_toolchains, .. } =
            options.checked()?;
        let command = subject.as_ref().map(|subject| Command::new(subject, config));
        let (scripts, is_script) = match (start, &command) {
            (Start::Worker(_), _) | (_, None) => (Vec::new(), false),
            (Start::Script(script) | Start::Observed(script), Some(_)) => {
                (vec![self.step.resolve(script)?], true)
            }
            (Start::Command, Some(command)) => {
                let first =
                    command.started(&args).unwrap_or_else(|| command.subject.skill.folder.file_name.clone());
                let others =
                    command.mentioned(&args).into_iter().filter(|other| *other != first).collect::<Vec<_>>();
                let scripts = [first].into_iter().chain(others).map(|path| self.step.resolve(&path));
                let scripts = scripts.collect::<Result<_, _>>()?;
                let is_script = args.first().is_some_and(|program| command.path_in_skill(program).is_some());
                args.drain(..usize::from(is_script));
                (scripts, is_script)
            }
        };
        let is_wasm =
            is_script && scripts.first().is_some_and(|script: &File| script.path.extension() == "wasm");
        let tier = if is_wasm { Tier::Wasi } else { native };

        let (program, rest) = args.split_at(usize::from(!is_script).min(args.len()));
        let mut details = self.step.recorder.launch(tier, program.first(), rest);
        let (caller, is_observed) = (&self.step.caller, matches!(start, Start::Observed(_)));
        details.extend(is_observed.then(|| ("observing".into(), true.into())));
        details.extend(assignment.iter().flat_map(|assignment| self.step.recorder.assignment(assignment)));
        let launch = |grants| Launch { args, timeout, tier, grants, is_observed };
        let ruling = match (start, &subject) {
            (Start::Worker(name), _) => {
                let errand = assignment.as_ref().and_then(|assignment| assignment.errand.clone());
                let (worker, grants) =
                    gate.resolve_worker(name, errand, self.step.logs()).map_err(Error::Usage)?;
                gate.dispatch(caller, worker, launch(grants))
            }
            (Start::Observed(_), Some(subject)) => {
                gate.run(caller, subject, scripts, launch(Grants::default()))
            }
            (_, Some(subject)) => gate.run(caller, subject, scripts, launch(self.step.grants()?)),
            (_, None) => gate.run_command(caller, launch(self.step.grants()?)),
        };
        let permit = self.step.admit(ruling, details)?;
        let early = permitted(tier);
        let caller = self.step.caller.name.clone();
        let setting = Setting {
            state,
            config,
            skill: command.as_ref(),
            program: match start {
                Start::Worker(_) => Program::Agent,
                _ if is_script && is_tool => Program::Tool,
                _ if is_script => Program::Script,
                _ if has_toolchains => Program::RepositoryCommand,
                _ => Program::Command,
            },
            assignment: assignment.as_ref().map(|assignment| (assignment, &*caller)),
            folder: folder.as_deref(),
            workshop: workshop.as_ref(),
        };
        let mut job = Job::prepare(permit, &setting).map_err(|error| match error {
            Error::Skill(problem) => self.step.refuse(problem),
            Error::Denied(denial) => self.step.deny(*denial),
            error => error,
        })?;
        job.profile.is_watched = is_observed;
        Ok((job, early))
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "permit: the profile is that of a `Job`, which only a permit makes"
    )]
    fn execute(
        &mut self,
        job: Job,
        ready: Ready,
        streams: Option<&mut Streams>,
        redactor: &Redactor,
        RunOptions { cancel, assignment, .. }: &RunOptions,
    ) -> Result<RunResult, Error> {
        let Job { profile, dir, confinement, survey, background, exposed, post, home, ungranted, unset } =
            job;
        let watches = exposed
            .iter()
            .map(|layer| Watch::begin(layer))
            .collect::<Result<Vec<_>, _>>()
            .map_err(Error::Policy)?;
        let tier = profile.tier.name();
        self.event(
            "script_run_start",
            &format!("starts in the {tier} sandbox"),
            json!({ "executor": tier, "interpreter": profile.program.to_string_lossy() }),
        );

        let (step, scratch) = (&self.step, dir.scratch());
        let skills = assignment.as_ref().zip(post.as_ref().filter(|post| post.has_skills));
        let skills = skills.map(|(assignment, post)| {
            Skills::new(
                step.config.deputy(step, TaskFolder::of(post, &profile, &background)),
                assignment.skills,
            )
        });
        let ungranted = ungranted.iter().map(|name| {
            format!(
                "agents.toml sets {name}, which is left out; add it to `workers.{}.env`, or to `secrets`",
                step.asked
            )
        });
        let warden = Arc::new(Warden {
            gate: step.gate.clone(),
            rules: step.state.rules.clone(),
            recorder: step.recorder.clone(),
            egress: Egress::new(confinement.clone(), step.recorder.clone(), skills),
            own: [scratch.clone()].into_iter().chain(home).collect(),
            withheld: step.withheld().map(|hint| hint.hint).chain(ungranted).collect(),
            survey: survey.into(),
            folder: files::identity(&profile.cwd),
            told: Default::default(),
            confinement,
            profile,
            background,
            post,
        });
        let Warden { egress, confinement, profile, background, .. } = &*warden;
        // If nobody waits for it any more, the run has been cancelled.
        assignment.iter().for_each(|assignment| drop(assignment.started.send(warden.clone())));
        let (unredacted, mut refused) =
            (Redactor::new(None::<(&str, &str)>), |refusal: &_| warden.refused(refusal));
        let mut accept = |connection| egress.accept(connection);
        let stdin = streams.as_ref().and_then(|streams| streams.stdin.as_ref()?.try_clone().ok());
        let sink = streams.and_then(|streams| streams.output.as_mut()).map(|sink| &mut **sink as Sink);
        let mut relay = sink.map(|sink| Relay {
            redactor: if assignment.is_some() { &unredacted } else { redactor },
            sink,
            held: Default::default(),
            tail: Vec::new(),
        });
        let mut pass = relay.as_mut().map(|relay| |stream, bytes: &[u8]| relay.pass(stream, bytes, false));
        let mut io = Io::default();
        io.stdin = stdin;
        io.cancel = cancel.as_ref().map(|cancel| cancel.flag());
        io.refused = assignment.as_ref().map(|_| &mut refused as _);
        io.output = pass.as_mut().map(|pass| pass as _);
        io.proxy = Some(&mut accept);
        let outcome = ready.run(profile, dir, io);
        if profile.tier == Tier::Namespaces {
            self.step.config.tiers.learn(outcome.as_ref().err());
        }
        let log = egress.finish();
        drop(watches);
        let Outcome { exit, stdout, stderr, truncated, mut refusals, sightings, .. } =
            outcome.map_err(|error| Error::sandbox(&error))?;

        for decision in &log.decisions {
            self.step.trace.decision(self.step.skill_name(), decision);
        }
        // Where output was cut, it may have been cut within a secret.
        let is_whole = |output: &[u8]| !truncated || (output.len() as u64) < profile.limits.output_bytes;
        let [stdout, stderr] = [stdout, stderr].map(|output| redactor.redact(&output, is_whole(&output)).0);
        // Libraries try UDP to learn the machine's own name or address, and do without.
        refusals.retain(|refusal| *refusal != Refusal::Datagram || exit != Exit::Code(0));
        let streamed = relay.map(Relay::finish);
        let mut survey = lock(&warden.survey);
        let protected_changes = survey.changes();
        let evidence = hints::Evidence {
            profile,
            exit,
            stderr: streamed.as_ref().unwrap_or(&stderr),
            refusals: &refusals,
            unset: &unset,
            truncated,
            too_many_connections: log.overflowed,
            surveyed_all: survey.is_complete,
        };
        let is_telling = |sighting: &Sighting| match sighting {
            Sighting::Read(path) | Sighting::Write(path)
                if path.starts_with(&scratch) || path.starts_with("/dev/shm") =>
            {
                false
            }
            Sighting::Read(path) => profile.access(path) != Access::Read,
            _ => true,
        };
        Ok(RunResult {
            sightings: sightings.into_iter().filter(is_telling).collect(),
            hints: hints::from(&evidence),
            denials: denials::explain(&refusals, &log.decisions, profile, background, confinement),
            protected_changes,
            exit_code: if let Exit::Code(code) = exit { Some(code) } else { None },
            signal: if let Exit::Signal(signal) = exit { Some(signal) } else { None },
            timed_out: exit == Exit::TimedOut,
            stdout,
            stderr,
            truncated,
            tier,
        })
    }

    fn record(&mut self, result: &mut RunResult) {
        // The script has run, so there is nothing left to deny.
        if let Err(problem) = self.step.recorder.ran(result) {
            let hint =
                format!("how this run ended is not on record: {}; {}", problem.message, problem.remedy);
            result.hints.push(Hint { kind: "unrecorded", target: "audit.path".into(), hint });
        }
        for denial in &result.denials {
            self.event(
                "sandbox_denial",
                &format!("was refused: {} {}", denial.kind, denial.target),
                json!(denial),
            );
        }
        for change in &result.protected_changes {
            self.event("protected_change", &format!("left {} {}", change.path, change.change), json!(change));
        }
        let RunResult { tier, exit_code, timed_out, truncated, hints, .. } = &*result;
        let metadata = json!({ "executor": tier, "exitCode": exit_code, "timedOut": timed_out, "truncated": truncated, "hints": hints });
        self.event("script_run_complete", &result.ending(), metadata);
    }

    fn event(&mut self, kind: &'static str, what: &str, details: Value) {
        let mut metadata = json!({ "skillName": self.step.skill_name(), "scriptPath": self.step.asked });
        if let (Value::Object(metadata), Value::Object(details)) = (&mut metadata, details) {
            metadata.extend(details);
        }
        self.step.trace.event(kind, format!("{} {what}", self.step.asked), metadata);
    }
}

/// Redacts output on its way to the caller.
struct Relay<'a> {
    redactor: &'a Redactor,
    sink: Sink<'a>,
    /// What may be the start of a secret, on standard output and on standard error.
    held: (Vec<u8>, Vec<u8>),
    tail: Vec<u8>,
}

impl Relay<'_> {
    fn pass(&mut self, stream: Stream, bytes: &[u8], is_end: bool) -> bool {
        let held = if stream == Stream::Out { &mut self.held.0 } else { &mut self.held.1 };
        held.extend(bytes);
        let (clean, rest) = self.redactor.redact(held, is_end);
        held.drain(..held.len() - rest.len());
        let is_read = (self.sink)(stream, &clean);
        if stream == Stream::Err {
            self.tail.extend(clean);
            self.tail.drain(..self.tail.len().saturating_sub(hints::TAIL_BYTES));
        }
        is_read
    }

    /// The end of the error output.
    fn finish(mut self) -> Vec<u8> {
        self.pass(Stream::Out, &[], true);
        self.pass(Stream::Err, &[], true);
        self.tail
    }
}
