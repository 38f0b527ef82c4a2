//! One request: any number of actions, in one trace.

use std::sync::Arc;

use serde_json::json;
use skillbridge_sandbox::Tier;

use super::run::Job;
use super::state::State;
use super::{Error, Listing, Resource, RunOptions, RunResult, RuntimeBuilder};
use crate::audit::Trace;
use crate::base::problem::Problem;
use crate::base::words::count;
use crate::policy::{Action, Decision, Grants, Launch, Permit, Ruling, Subject};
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
        let mut step = Step::begin(&mut self.trace, subject, Action::ReadResource, path);
        let file = step.resolve()?;
        let permit = step.record(gate.read(&self.config.caller, &subject, file))?;
        let resource = Resource::read(permit, &subject).map_err(|problem| step.refuse(problem))?;

        self.trace.count_resource(resource.text().unwrap_or_default());
        let metadata = json!({ "skillPath": subject.skill.folder.path.to_string_lossy(), "resourcePath": resource.path(), "type": resource.kind() });
        self.trace.event("resource_read", format!("Read {}", resource.path()), metadata);
        Ok(resource)
    }

    /// Runs a script of the skill with this id or name in the sandbox, if the gate allows it.
    /// It blocks until the script and all that the script started have ended.
    pub fn run(&mut self, skill: &str, script: &str, options: RunOptions) -> Result<RunResult, Error> {
        let (subject, gate) = self.state.find(skill)?;
        let mut step = Step::begin(&mut self.trace, subject, Action::RunScript, script);
        let script = step.resolve()?;
        let (name, path) = (&subject.skill.header.manifest.name, script.path.to_string());
        let tier = Tier::Namespaces;

        let run = || {
            let RunOptions { args, timeout } = options.checked()?;
            let grants = Grants::resolve(gate, subject.standing).map_err(Error::Usage)?;
            let permit = step.record(gate.run(
                &self.config.caller,
                &subject,
                Launch { script, args, timeout, tier, grants },
            ))?;
            let job =
                Job::prepare(permit, &subject, self.config.flags.workspace.as_deref()).map_err(|error| {
                    match error {
                        Error::Skill(problem) => step.refuse(problem),
                        error => error,
                    }
                })?;
            let metadata = json!({ "skillName": name, "scriptPath": path, "executor": tier.name(), "interpreter": job.interpreter() });
            step.trace.event(
                "script_run_start",
                format!("Running {path} in the {} sandbox", tier.name()),
                metadata,
            );
            job.run(&self.config.sandbox)
        };
        let result = { run }();

        match &result {
            Ok(result) => {
                let metadata = json!({
                    "skillName": name,
                    "scriptPath": path,
                    "executor": tier.name(),
                    "exitCode": result.exit_code,
                    "timedOut": result.timed_out,
                    "truncated": result.truncated,
                });
                self.trace.event("script_run_complete", format!("{path} {}", result.ending()), metadata);
            }
            Err(error) => {
                let metadata = json!({ "skillName": name, "scriptPath": path, "error": error.to_string(), "code": error.code() });
                self.trace.event("script_run_failed", format!("{path} did not start"), metadata);
            }
        }
        result
    }
}

/// What reading and running share: finding the file, and recording what the gate said.
struct Step<'a> {
    trace: &'a mut Trace,
    subject: Subject<'a>,
    action: Action,
    asked: &'a str,
}

impl<'a> Step<'a> {
    fn begin(trace: &'a mut Trace, subject: Subject<'a>, action: Action, asked: &'a str) -> Self {
        trace.selected_skill = Some(subject.skill.header.manifest.name.clone());
        Self { trace, subject, action, asked }
    }

    fn resolve(&mut self) -> Result<File, Error> {
        let file =
            SkillPath::parse(self.asked).and_then(|path| self.subject.inspection.snapshot.resolve(&path));
        file.map_err(|problem| {
            if problem.code == "resource.not_found" { Error::NotFound(problem) } else { self.refuse(problem) }
        })
    }

    fn record<T>(&mut self, ruling: Ruling<T>) -> Result<Permit<T>, Error> {
        for decision in &ruling.allowed {
            self.trace.decision(&self.subject.skill.header.manifest.name, decision);
        }
        let permit = ruling.outcome.map_err(|denial| self.deny(*denial))?;
        if let Some(decision) = ruling.allowed.first() {
            self.trace.attempt(self.action, self.asked, decision);
        }
        Ok(permit)
    }

    fn refuse(&mut self, problem: Problem) -> Error {
        self.deny(Decision::uncontained(self.action, self.asked, problem))
    }

    fn deny(&mut self, denial: Decision) -> Error {
        self.trace.decision(&self.subject.skill.header.manifest.name, &denial);
        self.trace.attempt(self.action, &crate::base::words::excerpt(self.asked), &denial);
        Error::Denied(denial.into())
    }
}
