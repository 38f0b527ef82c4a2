//! One request: any number of actions, in one trace.

use serde_json::json;

use super::run::{Running, Start};
use super::step::Step;
use super::{Error, Listing, Resource, RunOptions, RunResult, Runtime, Streams};
use crate::audit::Trace;
use crate::base::words::count;
use crate::policy::{Action, Bearer, Caller, Decision};

/// One request of a user or a model. It owns its trace, so requests cannot mix theirs.
#[derive(Debug)]
pub struct Request {
    pub(super) runtime: Runtime,
    pub(super) caller: Caller,
    /// Whose token must still hold at each action.
    pub(super) bearer: Option<Bearer>,
    /// The variables that it brings for a worker, any of which policy may call a secret.
    pub(super) supplied: Supplied,
    pub(super) trace: Trace,
    /// How many actions it has begun.
    pub(super) steps: u64,
    pub(super) span: tracing::Span,
    /// When a server took it in. Its first routing needs no policy that is newer than that.
    pub(crate) arrived: Option<std::time::Instant>,
}

#[derive(Default)]
pub(super) struct Supplied(pub(super) Vec<(String, String)>);

impl std::fmt::Debug for Supplied {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

impl Request {
    pub(super) fn new(runtime: Runtime, caller: Caller, trace: Trace) -> Self {
        let Caller { name, surface, .. } = &caller;
        let span = tracing::info_span!(
            "request",
            skillbridge.trace_id = trace.run_id,
            skillbridge.caller = name,
            skillbridge.surface = surface
        );
        Self {
            runtime,
            caller,
            bearer: None,
            supplied: Supplied::default(),
            trace,
            steps: 0,
            span,
            arrived: None,
        }
    }

    /// What this request has done so far.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    pub(crate) fn take_trace(&mut self) -> Trace {
        std::mem::replace(&mut self.trace, Trace::with_id(uuid::Uuid::nil()))
    }

    /// Every skill, and what kept any from loading.
    pub fn list(&mut self) -> Listing {
        let current = self.runtime.current();
        let span =
            tracing::info_span!(parent: &self.span, "scan", skillbridge.skills = tracing::field::Empty);
        let roots: Vec<_> =
            current.state.catalog.roots.iter().map(|root| root.path.to_string_lossy()).collect();
        self.trace.event(
            "scan_start",
            format!("Scanning {}", count(roots.len(), "skill root")),
            json!({ "skillDirs": roots }),
        );
        let listing = span.in_scope(|| Listing::of(&current));
        span.record("skillbridge.skills", listing.skills.len());
        for (skill, finding) in
            listing.skills.iter().flat_map(|skill| skill.findings.iter().map(move |finding| (skill, finding)))
        {
            let metadata = json!({
                "skillName": skill.manifest.name,
                "resourcePath": finding.path,
                "severity": finding.severity,
                "category": finding.category,
                "match": finding.matched,
                "rule": finding.rule,
                "line": finding.line,
                "column": finding.column,
            });
            let message = format!("{}/{}:{}: {}", skill.id, finding.path, finding.line, finding.message);
            self.trace.event("policy_scan_finding", message, metadata);
        }
        let metadata = json!({ "skillCount": listing.skills.len(), "errorCount": listing.errors.len() });
        self.trace.event(
            "scan_complete",
            format!("Found {}", count(listing.skills.len(), "skill")),
            metadata,
        );
        listing
    }

    pub(crate) fn is_by_model(&self) -> bool {
        self.caller.by_model
    }

    /// Whether what follows is done on the say of a model.
    pub(crate) fn set_by_model(&mut self, by_model: bool) {
        self.caller.by_model = by_model;
    }

    /// Does something on the say of a model, or of the router.
    pub(crate) fn by_model<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.caller.by_model, true);
        let result = act(self);
        self.caller.by_model = before;
        result
    }

    /// Puts on record that an agent was stopped from doing something itself.
    pub(crate) fn record_denial(&mut self, skill: Option<&str>, denial: Decision) -> Error {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let ended = Step::begin(self, &config, &current, skill, denial.action, &denial.target.clone())
            .and_then(|mut step| {
                let error = step.deny(denial);
                step.end(Err::<std::convert::Infallible, _>(error))
            });
        let Err(error) = ended;
        error
    }

    /// Reads a file of the skill with this id or name, if the gate allows it.
    pub fn read(&mut self, skill: &str, path: &str) -> Result<Resource, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let mut step = Step::begin(self, &config, &current, Some(skill), Action::ReadResource, path)?;
        let result = step.read(path);
        step.end(result)
    }

    /// Runs a script of the skill with this id or name in the sandbox, if the gate allows it.
    /// It blocks until the script and all that the script started have ended.
    pub fn run(&mut self, skill: &str, script: &str, options: RunOptions) -> Result<RunResult, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let step = Step::begin(self, &config, &current, Some(skill), Action::RunScript, script)?;
        Running { step }.run(Start::Script(script), options, None)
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

    pub(crate) fn stream_command(
        &mut self,
        skill: Option<&str>,
        program: &str,
        mut options: RunOptions,
        streams: Option<Streams>,
    ) -> Result<RunResult, Error> {
        let (config, current) = (self.runtime.config.clone(), self.runtime.current());
        let action = if skill.is_some() { Action::RunScript } else { Action::RunCommand };
        let step = Step::begin(self, &config, &current, skill, action, program)?;
        options.args.insert(0, program.to_owned());
        Running { step }.run(Start::Command, options, streams)
    }
}
