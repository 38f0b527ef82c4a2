//! Starts an agent program under the gate, and tells what policy says about workers.

use std::path::Path;

use skillbridge_base::digest::Digest;
use skillbridge_gate::{ActionRequest, Error, Start, Streams, WorkerLaunch, has_dependencies};
use skillbridge_policy::{Action, Launch};

use crate::monitor::RunMonitor;
use crate::options::RunOptions;
use crate::request::Request;
use crate::result::RunResult;
use crate::runtime::Runtime;
use crate::worker_setup::WorkerSetup;

impl Request {
    /// `command` begins with the program. `options` must have work folders or a worker setup.
    #[doc(hidden)]
    pub fn dispatch(
        &mut self,
        worker: &str,
        command: Vec<String>,
        options: RunOptions,
        streams: Streams,
    ) -> Result<RunResult, Error> {
        let requested = options.worker_setup.iter().flat_map(|setup| &setup.launch.bypassing_env.requested);
        self.supplied.0 = requested.map(|(name, value)| (name.clone(), value.clone())).collect();
        self.step(None, Action::Dispatch, worker, |step| {
            step.run(Start::Worker(worker), options.args(command), Some(streams))
        })
    }

    /// Decides on a further task for a worker that is already running. Returns the digest of the policy that allows it.
    #[doc(hidden)]
    pub fn dispatch_again(&mut self, worker: &str, setup: &WorkerSetup) -> Result<Digest, Error> {
        self.step(None, Action::Dispatch, worker, |step| {
            step.ask(|gate| gate.authorize_task(worker, &setup.launch))?;
            Ok(step.gate.request().engine().digest())
        })
    }
}

impl Request {
    /// Decides afresh on a guarded agent that is running, and gives it the hosts and files that it may have now.
    #[doc(hidden)]
    pub fn renew(
        &mut self,
        name: &str,
        command: Vec<String>,
        launch: &WorkerLaunch,
        monitor: &RunMonitor,
    ) -> Result<(), Error> {
        self.step(None, Action::Dispatch, name, |step| {
            step.ask(|gate| gate.renew(name, launch, command, &monitor.job))
        })
    }
}

impl Runtime {
    /// Whether the skill's scripts get anything but the workspace. If that cannot be told, they count as having more.
    #[doc(hidden)]
    pub fn has_own_grants(&self, skill: &str) -> bool {
        let state = self.state();
        let Ok((subject, engine)) = state.find(skill) else { return true };
        let (context, caller) =
            (self.config.for_gate(&state.catalog, &state.stack), engine.with_groups(&self.config.caller));
        let request = ActionRequest {
            context,
            caller,
            target: String::new(),
            subject: Some(subject),
            action: Action::RunScript,
        };
        let plan = request.grants().ok().and_then(|grants| {
            let tier = self.config.sandbox_starter.native_tier();
            let launch = Launch { args: Vec::new(), timeout: None, tier, grants, is_observed: false };
            engine.plan_any_script(&request.caller, &subject, launch).ok()
        });
        has_dependencies(&subject)
            || plan.zip(context.workspace).is_none_or(|(plan, folder)| plan.reaches_beyond(folder))
    }

    #[doc(hidden)]
    pub fn workspaces_of(&self, worker: &str) -> Vec<std::path::PathBuf> {
        self.state().stack.engine_for_commands().workspaces_of(worker)
    }

    /// Whether the folder lies in one of the worker's `workspaces`. The gate still decides on the task.
    #[doc(hidden)]
    pub fn is_workspace_of(&self, worker: &str, folder: &Path) -> bool {
        self.policy_of_workers();
        self.workspaces_of(worker).iter().any(|top| folder.starts_with(skillbridge_base::files::real(top)))
    }

    /// The digest of the policy that governs workers, as it is on disk now. `None` if it cannot be loaded.
    #[doc(hidden)]
    pub fn policy_of_workers(&self) -> Option<Digest> {
        self.health().ok().map(|()| self.state().stack.engine_for_commands().digest())
    }

    /// Whether an approved layer has an entry for the worker.
    #[doc(hidden)]
    pub fn has_worker(&self, name: &str) -> bool {
        self.state().stack.engine_for_commands().has_worker(name)
    }
}
