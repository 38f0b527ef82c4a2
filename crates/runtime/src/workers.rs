//! Starts an agent program under the gate, and tells what policy says about workers.

use std::path::Path;

use skillbridge_base::digest::Digest;
use skillbridge_gate::{Error, Start, Streams};
use skillbridge_policy::Action;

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

impl Runtime {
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
