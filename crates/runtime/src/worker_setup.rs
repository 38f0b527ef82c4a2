//! What the runtime adds to a worker's launch: a monitor for its tasks, and a server for its skills.

use std::io;
use std::net::TcpStream;
use std::path::Path;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};

use skillbridge_gate::{Error, RunLayout, SkillService, TaskFolder, WorkerLaunch};
use skillbridge_policy::Flags;
use tokio::sync::Semaphore;

use crate::builder::RuntimeBuilder;
use crate::monitor::RunMonitor;
use crate::runtime::Runtime;
use crate::step::Step;

/// The most connections that one worker may have to its skills at a time.
const MAX_SKILL_CONNECTIONS: usize = 4;

/// Answers MCP on a connection until that ends.
pub type SkillServer = fn(Runtime, TcpStream);

#[derive(Clone)]
pub struct WorkerSetup {
    pub launch: WorkerLaunch,
    pub skills: SkillServer,
    /// Gets the monitor once the gate has allowed the run, just before the worker starts.
    pub started: Sender<Arc<RunMonitor>>,
    /// Set for a guarded agent. It then answers in place of `skills`.
    pub attendant: Option<Arc<dyn Attendant>>,
}

/// The part of `guard` that the run calls.
pub trait Attendant: Send + Sync {
    /// Called once the gate has allowed the run, and before the agent starts. `scripts` describes a runtime for
    /// the scripts that the agent asks for.
    fn prepare(&self, monitor: &Arc<RunMonitor>, scripts: RuntimeBuilder) -> Result<(), Error>;
    fn has_terminal(&self) -> bool;
    /// What a process with this command line reads in place of a file of the shown skills.
    fn stand_in(&self, file: &Path, command: &[String]) -> Option<String>;
    /// Answers one connection from inside, until it ends.
    fn serve(&self, client: TcpStream);
}

/// Leaves out the variables, since one may be a secret.
impl std::fmt::Debug for WorkerSetup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.launch.task_request.fmt(f)
    }
}

impl WorkerSetup {
    /// Serves skills from a second runtime, which is built when the worker first connects.
    pub(crate) fn skill_service(
        &self,
        step: &Step,
        layout: &RunLayout,
        monitor: &Arc<RunMonitor>,
    ) -> Result<Option<SkillService>, Error> {
        let Some(task) = layout.task_folder() else { return Ok(None) };
        let builder = runtime_for_worker(step, task);
        if let Some(attendant) = self.attendant.clone() {
            attendant.prepare(monitor, builder)?;
            return Ok(Some(Arc::new(move |client| {
                attendant.serve(client);
                Ok(())
            })));
        }
        let (serve, runtime, places) = (self.skills, OnceLock::new(), Semaphore::new(MAX_SKILL_CONNECTIONS));
        Ok(Some(Arc::new(move |client| {
            let _place = places.try_acquire().map_err(io::Error::other)?;
            let runtime = runtime.get_or_init(|| builder.clone().build()).clone();
            serve(runtime.map_err(io::Error::other)?, client);
            Ok(())
        })))
    }
}

/// The worker acts as the caller who dispatched it, so that it escapes no `forbid` of that caller's. Its
/// scripts get the task's folder, and none of the grants of the operator's flags.
fn runtime_for_worker(step: &Step, task: TaskFolder) -> RuntimeBuilder {
    let mut config = step.config.clone();
    config.caller.surface = "mcp";
    config.caller.name.clone_from(&step.gate.request().caller.name);
    config.caller.groups.push("workers".into());
    config.bearer.clone_from(&step.bearer);
    let Flags { enable_scripts, timeout, .. } = config.sources.flags;
    config.sources.flags =
        Flags { enable_scripts, timeout, workspace: Some(task.folder.clone()), ..Flags::default() };
    config.task_folder = Some(task.into());
    RuntimeBuilder { config }
}
