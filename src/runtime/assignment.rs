//! What a worker is given that lives on between tasks, beyond what any agent program gets.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::{fs, io};

use skillbridge_sandbox::{Access, Profile};

use super::denials::Background;
use super::step::Step;
use super::{Error, Runtime, RuntimeBuilder, Warden, workshop};
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::policy::{Configuration, Decision, Errand, Post};

/// Answers MCP on a connection until that ends.
pub(crate) type SkillServer = fn(Runtime, TcpStream);

#[derive(Clone)]
pub(crate) struct Assignment {
    /// `None` if it is only asked about itself, and gets no folder of the user's.
    pub(crate) errand: Option<Errand>,
    /// For the audit log.
    pub(crate) task: Option<String>,
    /// Its homes lie in this folder.
    pub(crate) homes: PathBuf,
    pub(crate) env: Variables,
    /// In place of those, if a bypass mode is allowed.
    pub(crate) bypassing_env: Variables,
    pub(crate) skills: SkillServer,
    /// Is told once the gate has allowed the run, and it is about to start.
    pub(crate) started: Sender<Arc<Warden>>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Variables {
    /// Our own, which need no grant.
    pub(crate) own: BTreeMap<String, String>,
    /// Each counts only if the gate allows the variable.
    pub(crate) requested: BTreeMap<String, String>,
}

/// A variable may be a secret.
impl std::fmt::Debug for Assignment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.errand.fmt(f)
    }
}

impl Assignment {
    /// There is one for each caller and each `config`, so that nothing outlasts its grant.
    /// It is filled only while it is new: later, the worker may have put links in it.
    pub(super) fn home(&self, caller: &str, config: &[Configuration]) -> Result<PathBuf, Error> {
        let home = self.homes.join(Digest::of(format!("{caller:?}{config:?}")).hex(8));
        let failed = |error: io::Error| {
            let message = format!("cannot make the worker's home in {}: {error}", self.homes.display());
            Error::Start(Problem::new(
                "worker.state",
                message,
                "make that folder writable, or set XDG_STATE_HOME",
            ))
        };
        if !home.is_dir() {
            let new = fs::create_dir_all(&self.homes)
                .and_then(|()| tempfile::tempdir_in(&self.homes))
                .map_err(failed)?;
            workshop::fill(new.path(), config)?;
            // Another task may have been quicker.
            fs::rename(new.path(), &home)
                .or_else(|error| if home.is_dir() { Ok(()) } else { Err(error) })
                .map_err(failed)?;
        }
        Ok(home)
    }
}

/// What a worker has of its task's folder.
#[derive(Debug)]
pub(super) struct TaskFolder {
    /// Canonical, so that a link in its place shows.
    pub(super) folder: PathBuf,
    /// Where it has less than all, and why.
    pub(super) limits: Vec<(PathBuf, Access, Decision)>,
}

impl TaskFolder {
    pub(super) fn of(post: &Post, profile: &Profile, background: &Background) -> Self {
        let within = background.limited.iter().filter(|(path, _)| path.starts_with(&post.folder));
        let limits = within.map(|(path, why)| (path.clone(), profile.access(path), why.clone())).collect();
        Self { folder: post.folder.clone(), limits }
    }
}

impl RuntimeBuilder {
    /// For serving skills to a worker. It acts as the caller who dispatched it, so that no `forbid`
    /// of that caller's is escaped, and its scripts get the task's folder and none of the flags' grants.
    pub(super) fn deputy(&self, step: &Step, task: TaskFolder) -> Self {
        let mut this = self.clone().surface("mcp");
        this.caller.name.clone_from(&step.caller.name);
        this.caller.groups.push("workers".into());
        this.bearer.clone_from(&step.bearer);
        let flags = &mut this.sources.flags;
        *flags = crate::policy::Flags {
            enable_scripts: flags.enable_scripts,
            timeout: flags.timeout,
            workspace: Some(task.folder.clone()),
            ..Default::default()
        };
        this.task = Some(task.into());
        this
    }
}
