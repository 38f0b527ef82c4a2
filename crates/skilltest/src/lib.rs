//! Skill tests: what a skill does, as manifests beside it describe. docs/reference/skill-tests.md is the manual.
//!
//! ```text
//! discover ─▶ manifest ─▶ trial ─▶ agents, or the gate alone ─▶ episode ─▶ checks ─▶ report
//!                                     └── cassette ──┘
//! ```
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

mod agents;
mod cassette;
mod checks;
mod discover;
mod episode;
mod init;
mod manifest;
pub mod report;
mod test_files;
mod tree;
mod trial;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

pub use agents::Agent;
pub use cassette::{Cassettes, Mode};
pub use checks::Verdict;
pub use discover::Suite;
pub use init::init;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, fold};
use skillbridge_runtime::model::Model;
use skillbridge_runtime::{Error, RuntimeBuilder};

use self::manifest::{Action, Case};
use self::report::{CaseResult, Run, Status};
use self::trial::Trial;

/// What the operator chose for a whole run.
pub struct Settings {
    /// A builder with the operator's policy and no skill root.
    pub builder: RuntimeBuilder,
    /// The agents to use instead of a manifest's default ones.
    pub agents: Vec<Agent>,
    pub cassettes: Cassettes,
    pub filter: Option<String>,
    pub concurrency: usize,
    pub bails: bool,
    pub keeps_workspaces: bool,
    pub model: Option<Model>,
    pub judge: Option<Model>,
}

/// `progress` is told how many trials are over, and of how many.
pub fn run(
    suite: &Suite,
    settings: &Settings,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Run, Error> {
    let (started, trials) = (Instant::now(), plan(suite, settings)?);
    let (next, done, has_failed) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    let work = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(trial) = trials.get(index) else { return results };
            let result = if settings.bails && has_failed.load(Ordering::Relaxed) {
                trial.skipped("an earlier case failed")
            } else {
                trial.run()
            };
            has_failed.fetch_or(matches!(result.status, Status::Failed | Status::Error), Ordering::Relaxed);
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, trials.len());
            results.push((index, result));
        }
    };
    let mut results: Vec<(usize, CaseResult)> = std::thread::scope(|scope| {
        let workers: Vec<_> =
            (0..settings.concurrency.min(trials.len())).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_by_key(|(index, _)| *index);
    Ok(Run::new(
        suite,
        results.into_iter().map(|(_, result)| result).collect(),
        settings.cassettes.mode,
        started.elapsed(),
    ))
}

fn plan<'a>(suite: &'a Suite, settings: &'a Settings) -> Result<Vec<Trial<'a>>, Error> {
    // Invalid policy should be reported once, and not by each case.
    let runtime = settings.builder.clone().build()?;
    let available = Agent::available(&runtime, settings);
    let filter = fold(settings.filter.as_deref().unwrap_or_default());
    let mut trials = Vec::new();
    for manifest in &suite.manifests {
        settings.builder.clone().root(&manifest.skill.folder).build()?;
        let fits =
            |case: &&Case| [&manifest.skill.name, &case.name].iter().any(|name| fold(name).contains(&filter));
        for case in manifest.cases.iter().filter(fits) {
            let agents = match (&case.action, &case.agents) {
                (Action::Read(_) | Action::Run { .. }, _) => Vec::new(),
                _ if !settings.agents.is_empty() => settings.agents.clone(),
                (_, own) => own.as_ref().or(manifest.agents.as_ref()).unwrap_or(&available).clone(),
            };
            let trial = |agent| Trial { settings, manifest, case, agent };
            if agents.is_empty() {
                trials.push(trial(None));
            }
            trials.extend(agents.into_iter().map(Some).map(trial));
        }
    }
    match &settings.filter {
        Some(filter) if trials.is_empty() && suite.problems.is_empty() => {
            let message = format!("no case or skill has `{}` in its name", excerpt(filter));
            Err(Error::NotFound(Problem::new("test.not_found", message, "correct --filter")))
        }
        _ => Ok(trials),
    }
}
