//! Starts a permitted run in its sandbox, and waits for it to end.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use skillbridge_base::sync::lock;

use skillbridge_policy::Watch;
use skillbridge_sandbox::{Changed, Changes, Exit, Io, Outcome, Ready, Refusal, RunDir, Sighting, Stopped};

use crate::layout::PreparedRun;
use crate::output::Relay;
use crate::workspace::Advisor;
use crate::{
    ActionRequest, Cancel, Error, Recorder, RunningJob, SandboxStarter, SkillService, Streams, Traffic,
};

/// How many refusals of each kind by the workspace's rules get a record of their own.
const MAX_RECORDED_REFUSALS: usize = 100;

/// A run that is allowed, recorded and laid out. Only `Gate::prepare_run` makes one, from a permit.
#[must_use]
pub struct Job {
    running: Arc<RunningJob>,
    dir: RunDir,
    _lease: Option<std::fs::File>,
    ready: Ready,
    sandbox_starter: SandboxStarter,
    /// Notes a change to each policy file that the program can write.
    watches: Vec<Watch>,
    is_worker: bool,
    /// Set if a worker asked for the run.
    changes_of_task: Option<Arc<Mutex<Vec<Changed>>>>,
}

/// Connects a job to its caller.
#[derive(Default)]
pub struct JobIo<'a, 'b> {
    /// Without these the program's input is empty, and its output is collected.
    pub streams: Option<&'a mut Streams<'b>>,
    pub cancel: Option<&'a Cancel>,
    /// Is told of each refusal as it happens.
    pub on_refusal: Option<&'a mut dyn FnMut(&Refusal)>,
    /// Serves skills to a worker. It is used only if policy gave the worker skills.
    pub skills: Option<SkillService>,
    /// Whether the program gets a terminal, which is relayed to this process's own.
    pub has_terminal: bool,
    pub stand_in: Option<StandIn<'a>>,
}

/// Given a file of a guarded agent's skills and the command that opens it, returns what it reads instead.
pub type StandIn<'a> = &'a dyn Fn(&std::path::Path, &[String]) -> Option<String>;

/// How a job ended. Its output is redacted.
pub struct Finished {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The end of the error output, if that was streamed and not collected.
    pub streamed_stderr: Option<Vec<u8>>,
    pub truncated: bool,
    pub refusals: Vec<Refusal>,
    pub sightings: BTreeSet<Sighting>,
    pub changes: Changes,
    /// What it wrote in its private folders.
    pub left: Vec<std::path::PathBuf>,
    pub stopped: Stopped,
    pub traffic: Traffic,
}

impl Job {
    pub(crate) fn new(
        PreparedRun { mut layout, dir, lease, writable_layers, .. }: PreparedRun,
        ready: Ready,
        request: &ActionRequest,
        recorder: Arc<Recorder>,
        is_worker: bool,
    ) -> Result<Self, Error> {
        // A test's workspace is thrown away, so there is nothing to undo in it.
        layout.add_journal(
            &request.target,
            request.context.session,
            request.context.test_home.is_none(),
            &dir,
        )?;
        let watches = writable_layers.iter().map(|layer| Watch::begin(layer));
        Ok(Self {
            watches: watches.collect::<Result<_, _>>().map_err(Error::Policy)?,
            running: RunningJob::new(layout, request.engine().clone(), recorder).into(),
            sandbox_starter: request.context.sandbox_starter.clone(),
            dir,
            _lease: lease,
            ready,
            is_worker,
            changes_of_task: request.context.task_folder.map(|task| task.changes.clone()),
        })
    }

    /// The part of the job that other threads may use while it runs, and afterwards.
    pub fn running(&self) -> &Arc<RunningJob> {
        &self.running
    }

    /// Blocks until the program and all that it started have ended. An error means that it did not start.
    pub fn run(
        self,
        JobIo { streams, cancel, mut on_refusal, skills, has_terminal, stand_in }: JobIo,
    ) -> Result<Finished, Error> {
        let RunningJob { layout, egress, recorder, .. } = &*self.running;
        let (profile, redactor) = (&layout.profile, recorder.redactor());

        let skills = skills.filter(|_| layout.task_grant.as_ref().is_some_and(|task| task.has_skills));
        let mut accept = |connection, to| egress.accept(connection, to, skills.clone());
        let stdin = streams.as_ref().and_then(|streams| streams.stdin.as_ref()?.try_clone().ok());
        // A worker's output is a protocol, which redaction could break. Its reader redacts what it keeps.
        let sink = streams.and_then(|streams| streams.output.as_mut());
        let mut relay = sink.map(|sink| Relay::new(&mut **sink, Some(redactor).filter(|_| !self.is_worker)));
        let mut pass = relay.as_mut().map(|relay| |stream, bytes: &[u8]| relay.pass(stream, bytes));

        // These go on record at once, since the gateway may not live to record how the run ended.
        let mut recorded = HashSet::new();
        let mut refused = |refusal: &Refusal| {
            if let Refusal::Guarded(path, why) = refusal {
                let kind = std::mem::discriminant(why);
                let has_room =
                    recorded.iter().filter(|(known, _)| *known == kind).count() < MAX_RECORDED_REFUSALS;
                if has_room && recorded.insert((kind, path.clone())) {
                    recorder.record_denial(layout.denial_of(path, why));
                }
            }
            on_refusal.iter_mut().for_each(|on_refusal| on_refusal(refusal));
        };
        let advisor = Advisor { job: &self.running, stand_in };

        let mut io = Io::default();
        io.advisor = Some(&advisor);
        (io.stdin, io.has_terminal) = (stdin, has_terminal);
        io.cancel = cancel.map(Cancel::flag);
        io.refused = Some(&mut refused);
        io.output = pass.as_mut().map(|pass| pass as _);
        io.proxy = Some(&mut accept);
        let outcome = self.ready.run(profile, self.dir, io);

        self.sandbox_starter.note_attempt(profile.tier, outcome.as_ref().err());
        let traffic = egress.finish();
        drop(self.watches);
        let Outcome { exit, stdout, stderr, truncated, refusals, sightings, changes, left, stopped, .. } =
            outcome.map_err(|error| Error::sandbox(&error))?;

        self.changes_of_task.iter().for_each(|of_task| lock(of_task).extend_from_slice(&changes.paths));

        // Output that was cut may end in the middle of a secret.
        let is_whole = |output: &[u8]| !truncated || (output.len() as u64) < profile.limits.output_bytes;
        let [stdout, stderr] = [stdout, stderr].map(|output| redactor.redact(&output, is_whole(&output)).0);
        Ok(Finished {
            exit,
            stdout,
            stderr,
            streamed_stderr: relay.map(Relay::finish),
            truncated,
            refusals,
            sightings,
            changes,
            left,
            stopped,
            traffic,
        })
    }
}
