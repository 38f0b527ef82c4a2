//! One request: any number of actions, in one trace.

use std::sync::Arc;

use serde_json::json;

use super::run::{Running, Start};
use super::state::State;
use super::{Error, Listing, Resource, RunOptions, RunResult, RuntimeBuilder, Streams};
use crate::audit::Trace;
use crate::base::problem::Problem;
use crate::base::words::{count, excerpt};
use crate::policy::{Action, Decision, Permit, Ruling, Subject};
use crate::skill::{File, SkillPath};

/// One request of a user or a model. It owns its trace, so requests cannot mix theirs.
#[derive(Debug)]
pub struct Request {
    config: Arc<RuntimeBuilder>,
    state: Arc<State>,
    trace: Trace,
}

impl Request {
    pub(super) fn new(config: Arc<RuntimeBuilder>, state: Arc<State>) -> Self {
        Self { config, state, trace: Trace::new() }
    }

    /// What this request has done so far.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Every skill, and what kept any from loading.
    pub fn list(&mut self) -> Listing {
        let roots: Vec<_> = self.state.catalog.roots.iter().map(|root| root.path.to_string_lossy()).collect();
        self.trace.event(
            "scan_start",
            format!("Scanning {}", count(roots.len(), "skill root")),
            json!({ "skillDirs": roots }),
        );
        let listing = Listing::of(&self.state);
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

    /// Reads a file of the skill with this id or name, if the gate allows it.
    pub fn read(&mut self, skill: &str, path: &str) -> Result<Resource, Error> {
        let (subject, gate) = self.state.find(skill)?;
        let mut step = Step::begin(&mut self.trace, Some(&subject), Action::ReadResource, path);
        let file = step.resolve(&subject, path)?;
        let permit = step.record(gate.read(&self.config.caller, &subject, file))?;
        let resource = Resource::read(permit, &subject).map_err(|problem| step.refuse(problem))?;

        self.trace.count_resource(resource.text().unwrap_or_default());
        let folder = subject.skill.folder.path.to_string_lossy();
        let metadata =
            json!({ "skillPath": folder, "resourcePath": resource.path(), "type": resource.kind() });
        self.trace.event("resource_read", format!("Read {}", resource.path()), metadata);
        Ok(resource)
    }

    /// Runs a script of the skill with this id or name in the sandbox, if the gate allows it.
    /// It blocks until the script and all that the script started have ended.
    pub fn run(&mut self, skill: &str, script: &str, options: RunOptions) -> Result<RunResult, Error> {
        let (subject, gate) = self.state.find(skill)?;
        let mut step = Step::begin(&mut self.trace, Some(&subject), Action::RunScript, script);
        let start = Start::Script(step.resolve(&subject, script)?);
        Running { config: &self.config, state: &self.state, gate, subject: Some(subject), step }
            .run(start, options, None)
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
        let (subject, gate) = skill.map(|skill| self.state.find(skill)).transpose()?.unzip();
        let action = if subject.is_some() { Action::RunScript } else { Action::RunCommand };
        let step = Step::begin(&mut self.trace, subject.as_ref(), action, program);
        let gate = gate.unwrap_or(self.state.stack.gate_for_commands());
        options.args.insert(0, program.to_owned());
        Running { config: &self.config, state: &self.state, gate, subject, step }.run(
            Start::Command,
            options,
            streams,
        )
    }
}

/// What reading and running share: finding the file, and recording what the gate said.
pub(super) struct Step<'a> {
    pub(super) trace: &'a mut Trace,
    /// The skill's name.
    pub(super) skill: Option<String>,
    action: Action,
    pub(super) asked: String,
}

impl<'a> Step<'a> {
    fn begin(trace: &'a mut Trace, subject: Option<&Subject>, action: Action, asked: &str) -> Self {
        let skill = subject.map(|subject| subject.skill.header.manifest.name.clone());
        trace.selected_skill = skill.clone().or(trace.selected_skill.take());
        Self { trace, skill, action, asked: excerpt(asked) }
    }

    pub(super) fn resolve(&mut self, subject: &Subject, path: &str) -> Result<File, Error> {
        let file = SkillPath::parse(path).and_then(|path| subject.inspection.snapshot.resolve(&path));
        file.map_err(|problem| {
            if problem.code == "resource.not_found" { Error::NotFound(problem) } else { self.refuse(problem) }
        })
    }

    pub(super) fn record<T>(&mut self, ruling: Ruling<T>) -> Result<Permit<T>, Error> {
        for decision in &ruling.allowed {
            self.trace.decision(self.skill.as_deref(), decision);
        }
        let permit = ruling.outcome.map_err(|denial| self.deny(*denial))?;
        if let Some(decision) = ruling.allowed.first() {
            self.trace.attempt(self.action, &self.asked, decision);
        }
        Ok(permit)
    }

    pub(super) fn refuse(&mut self, problem: Problem) -> Error {
        self.deny(Decision::uncontained(self.action, &self.asked, problem))
    }

    pub(super) fn deny(&mut self, denial: Decision) -> Error {
        self.trace.decision(self.skill.as_deref(), &denial);
        self.trace.attempt(self.action, &self.asked, &denial);
        Error::Denied(denial.into())
    }
}
