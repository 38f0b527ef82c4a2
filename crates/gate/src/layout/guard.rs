//! What a guarded agent sees of skills, and what keeps an agent's code out of a script that it asks for.

use std::fs;
use std::path::{Path, PathBuf};

use skillbridge_base::agents;
use skillbridge_base::problem::Problem;
use skillbridge_sandbox::{Access, Effect, Link, NameRule, Resolved, RunDir, Secret};

use super::Builder;
use crate::workspace::names;
use crate::{Error, work_dirs};

/// What a guarded agent is told with each refusal.
pub const ASK_THE_USER: &str =
    "If that is needed, ask the user to run `skillbridge allow` in another terminal, and then try again.";

/// Programs load these from their working directory without being told to.
const LOADED_UNASKED: &[&str] = &[".Rprofile", "node_modules", "pyvenv.cfg", "site-packages"];

impl Builder<'_> {
    /// Shows the admitted skills, and copies the user's settings to a folder of the gateway's. Returns that folder.
    pub(super) fn add_guard(&mut self, dir: &RunDir, home: Option<&Path>) -> Result<Option<PathBuf>, Error> {
        let Some((guard, home)) = self.inputs.run.guard().zip(home) else { return Ok(None) };
        for (folder, copy) in &guard.shown {
            let is_forbidden = self.plan.confinement.about_path(folder, false).is_forbidden();
            if !is_forbidden {
                self.profile.substitute(Resolved::direct(folder.clone()), copy.clone());
            }
        }
        let in_home =
            guard.home_links.iter().map(|link| Link { path: home.join(&link.path), ..link.clone() });
        self.profile.links.extend(guard.links.iter().cloned().chain(in_home));
        self.profile.startable.clone_from(&guard.startable);
        self.profile.refusal_note = Some(ASK_THE_USER.into());
        if let Some(own) = std::env::current_exe().ok().as_deref().and_then(Path::parent) {
            self.append_path("PATH", own);
        }
        let settings = dir.path().join("settings");
        work_dirs::fill(&settings, &self.plan.config).map(|()| Some(settings))
    }

    /// The further names that the run may not read in its grants.
    pub(super) fn hidden_names(&self) -> Vec<NameRule> {
        let mut hidden = Vec::new();
        // A folder of skills that is not shown as a copy was not scanned.
        if self.inputs.run.guard().is_some() {
            hidden.extend(agents::project_skill_folders());
        }
        if !self.agents_folders().is_empty() {
            hidden.extend(LOADED_UNASKED);
        }
        hidden.into_iter().map(|name| names::rule(name, Effect::Hide(Secret::Always))).collect()
    }

    /// The folders that the agent who asked for the run can write, if the run has rights that the agent lacks.
    pub(super) fn agents_folders(&self) -> &[PathBuf] {
        let task = self.inputs.task_folder.filter(|task| self.plan.reaches_beyond(&task.folder));
        task.map_or(&[], |task| &task.writable)
    }

    /// Keeps a script from starting or importing what the agent has written.
    pub(super) fn keep_agents_code_out(&mut self, dir: &RunDir) -> Result<(), Error> {
        if self.agents_folders().is_empty() || !self.inputs.is_started {
            return Ok(());
        }
        let (startup, closed) = (dir.path().join("startup"), serde_json::json!(self.agents_folders()));
        let written = fs::create_dir_all(&startup)
            .and_then(|()| fs::write(startup.join("sitecustomize.py"), include_str!("sitecustomize.py")))
            .and_then(|()| fs::write(startup.join("closed.json"), closed.to_string()));
        written.map_err(|error| {
            let message = format!("cannot write the run's settings: {error}");
            Error::Start(Problem::new("sandbox.unavailable", message, "free some space, or set TMPDIR"))
        })?;
        self.append_path("PYTHONPATH", &startup);
        self.profile.distrusts_workspace = Some(startup.join("closed.json"));
        self.profile.provide(Resolved::direct(startup), Access::Read);
        Ok(())
    }

    fn append_path(&mut self, variable: &str, folder: &Path) {
        let before = self.profile.env.get(variable).into_iter().flat_map(std::env::split_paths);
        if let Ok(joined) = std::env::join_paths(before.chain([folder.into()])) {
            self.profile.env.insert(variable.into(), joined);
        }
    }
}
