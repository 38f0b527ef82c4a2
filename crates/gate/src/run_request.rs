//! What a caller asks to have run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use skillbridge_policy::TaskRequest;

use skillbridge_sandbox::Link;

use crate::WorkDirs;

/// What a run starts.
#[derive(Clone, Copy, Debug)]
pub enum Start<'a> {
    /// The script at this path of the skill.
    Script(&'a str),
    /// A script that the skill declares as a tool. It starts in the skill's folder, and not in its own.
    Tool(&'a str),
    /// A script that gets no grant, and is run only to see what it does.
    Observed(&'a str),
    /// The command that the arguments make up.
    Command,
    /// A command that may also read the installed package managers and compilers.
    RepositoryCommand,
    /// The command of the agent program that policy knows by this name.
    Worker(&'a str),
}

#[derive(Clone)]
pub struct RunRequest<'a> {
    pub start: Start<'a>,
    pub args: &'a [String],
    /// It can only shorten the operator's limit.
    pub timeout: Option<Duration>,
    /// Where the program starts. That grants nothing there.
    pub folder: Option<&'a std::path::Path>,
    pub work_dirs: Option<&'a WorkDirs>,
    pub worker: Option<&'a WorkerLaunch>,
}

impl<'a> RunRequest<'a> {
    pub fn new(start: Start<'a>, args: &'a [String]) -> Self {
        Self { start, args, timeout: None, folder: None, work_dirs: None, worker: None }
    }

    pub(crate) fn guard(&self) -> Option<&'a GuardLaunch> {
        self.worker?.guard.as_deref()
    }
}

/// What a worker needs beyond its command, since it lives on between tasks.
#[derive(Clone)]
pub struct WorkerLaunch {
    /// `None` if the worker is only asked about itself, and gets no folder of the user's.
    pub task_request: Option<TaskRequest>,
    /// The task's id, for the audit log.
    pub task: Option<String>,
    /// The folder that holds the worker's homes.
    pub homes: PathBuf,
    pub env: Variables,
    /// Replaces `env` if policy allows the worker's bypass mode.
    pub bypassing_env: Variables,
    /// Set for an agent that the user works with.
    pub guard: Option<Arc<GuardLaunch>>,
}

/// What a guarded agent finds in place of the user's skills. All paths are canonical.
#[derive(Default)]
pub struct GuardLaunch {
    /// Each folder of skills, with a copy that holds only what the gate has handed over.
    pub shown: Vec<(PathBuf, PathBuf)>,
    /// The links that lead to those folders.
    pub links: Vec<Link>,
    /// The links in the agent's home that it may not replace, relative to that home.
    pub home_links: Vec<Link>,
    /// The executable files in those folders.
    pub startable: BTreeSet<PathBuf>,
    /// The user's real settings, which stay as they are even if they lie in the workspace.
    pub unchanged: Vec<PathBuf>,
    /// Those of them that hold a secret, and cannot be read either.
    pub hidden: Vec<PathBuf>,
    /// Texts to look for in the requests to inspected hosts.
    pub phrases: Vec<String>,
}

/// The environment variables that are set for a worker.
#[derive(Clone, Default, PartialEq)]
pub struct Variables {
    /// Set by the gateway itself, so they need no grant.
    pub own: BTreeMap<String, String>,
    /// From the worker's configuration. Each is set only if policy grants it.
    pub requested: BTreeMap<String, String>,
}
