//! A run's environment variables, its home and its installed dependencies.

use std::ffi::OsString;
use std::path::PathBuf;

use skillbridge_base::problem::Problem;
use skillbridge_policy::{RunPlan, Subject};
use skillbridge_sandbox::{Access, GIT_SETTINGS, RunDir, resolve};

use skillbridge_skill::ledger::{Allowed, Environment};

use super::{Builder, Inputs};
use crate::interpreter::Interpreter;
use crate::{Error, Variables, work_dirs};

/// These keep git from what the sandbox would refuse.
const GIT_OVERRIDES: &[(&str, &str)] = &[
    // Packing removes object files.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    // A new pack could stand in for existing objects, so what is fetched is stored loose.
    ("fetch.unpackLimit", "2000000000"),
    // The sandbox cannot check a split index, nor the paths that `rerere` would rewrite.
    ("core.splitIndex", "false"),
    ("rerere.enabled", "false"),
];

/// What `install --deps` and `allow --package` have installed for this very version of the skill.
pub(super) fn dependencies_of(plan: &RunPlan, inputs: &Inputs) -> Vec<Environment> {
    let Some(skill) = inputs.skill.as_ref().filter(|_| plan.tier.features().native) else {
        return Vec::new();
    };
    installed_for(&skill.subject)
}

pub fn has_dependencies(subject: &Subject) -> bool {
    !installed_for(subject).is_empty()
}

fn installed_for(subject: &Subject) -> Vec<Environment> {
    let allowed = Allowed::read(&subject.skill.folder.place());
    let allowed = allowed.filter(|allowed| allowed.digest == subject.inspection.snapshot.digest);
    let by_allow = allowed.and_then(|allowed| allowed.environment);
    by_allow.into_iter().chain(subject.skill_policy.provenance.environment.clone()).collect()
}

impl Builder<'_> {
    /// Returns the names of the variables that a worker's configuration sets and policy does not grant.
    pub(super) fn add_environment(&mut self, dir: &RunDir) -> Vec<String> {
        let Variables { own, mut requested } = match self.inputs.run.worker {
            Some(worker) if self.plan.task_grant.as_ref().is_some_and(|task| task.is_bypassing) => {
                worker.bypassing_env.clone()
            }
            Some(worker) => worker.env.clone(),
            None => Variables::default(),
        };
        self.own_server = own.get("NO_PROXY").cloned().unwrap_or_default();

        if self.plan.tier.features().native && self.profile.has_named_grants() {
            self.add_git_settings(dir);
        }
        let (env, scratch) = (&mut self.profile.env, dir.scratch().into_os_string());
        let defaults = [
            ("HOME", scratch.clone()),
            ("TMPDIR", scratch),
            ("USER", "sandbox".into()),
            ("LANG", "C.UTF-8".into()),
        ];
        for (name, value) in defaults {
            env.entry(name.into()).or_insert(value);
        }
        // Python would load what an earlier run has put in the home, before the script itself.
        if self.profile.private.is_some() && !env.contains_key("PYTHONUSERBASE") {
            env.insert("PYTHONNOUSERSITE".into(), "1".into());
        }
        let granted = self.plan.variables.iter().filter_map(|name| {
            let value = requested.remove(name).map(OsString::from).or_else(|| std::env::var_os(name));
            Some((name, value.filter(|value| !self.inputs.secrets.are_in(value))?))
        });
        let (bound, plain): (Vec<_>, Vec<_>) =
            granted.partition(|(name, _)| self.plan.bound_secrets.contains_key(*name));
        let secrets = &mut self.inspection.secrets;
        for (name, value) in bound {
            let (value, bindings) =
                (value.to_string_lossy(), self.plan.bound_secrets.get(name).map_or(&[][..], Vec::as_slice));
            // An empty variable means "not set" to most programs.
            let placeholder =
                if value.trim().is_empty() { String::new() } else { secrets.add(name, &value, bindings) };
            env.insert(name.clone(), placeholder.into());
        }
        for (name, value) in plain {
            // Users often keep one token under two names.
            env.insert(
                name.clone(),
                value.to_str().map(|text| secrets.hide_in(text).into()).unwrap_or(value),
            );
        }
        if let Some(folder) = &self.skill_dir {
            env.insert("SKILL_DIR".into(), folder.into());
        }
        env.extend(own.into_iter().map(|(name, value)| (name, value.into())));
        requested.into_keys().collect()
    }

    fn add_git_settings(&mut self, dir: &RunDir) {
        let env = &mut self.profile.env;
        env.insert("GIT_CONFIG_SYSTEM".into(), dir.scratch().join(GIT_SETTINGS).into());
        // Gemini CLI switches the system's settings off for its shell.
        if self.inputs.run.worker.is_some()
            && !self.plan.config.iter().any(|part| part.place.ends_with(".gitconfig"))
        {
            env.insert("GIT_CONFIG_GLOBAL".into(), dir.scratch().join(GIT_SETTINGS).into());
        }
        env.insert("GIT_CONFIG_COUNT".into(), GIT_OVERRIDES.len().to_string().into());
        for (index, (key, value)) in GIT_OVERRIDES.iter().enumerate() {
            env.insert(format!("GIT_CONFIG_KEY_{index}"), key.into());
            env.insert(format!("GIT_CONFIG_VALUE_{index}"), value.into());
        }
    }

    pub(super) fn unset_variables(&self) -> Vec<String> {
        let is_unset =
            |name: &&String| !self.profile.env.contains_key(*name) && std::env::var_os(name).is_none();
        self.plan.variables.iter().filter(is_unset).cloned().collect()
    }

    /// The links that a copy of the skill has at its top, each with where it leads.
    pub(super) fn dependency_links(&self) -> Vec<(String, PathBuf)> {
        let links = self.dependencies.iter().flat_map(|environment| {
            let folder = environment.folder().and_then(|folder| folder.canonicalize().ok());
            environment
                .links
                .iter()
                .filter_map(move |(name, path)| Some((name.clone(), folder.as_ref()?.join(path))))
        });
        links.collect()
    }

    pub(super) fn add_dependencies(&mut self) -> Result<(), Error> {
        std::mem::take(&mut self.dependencies)
            .iter()
            .try_for_each(|environment| self.add_packages(environment))
    }

    fn add_packages(&mut self, environment: &Environment) -> Result<(), Error> {
        let folder = environment.folder().and_then(|folder| resolve(&folder).ok()).ok_or_else(|| {
            let message = "the skill's dependencies are gone";
            Error::Start(Problem::new("dependencies.missing", message, "run `skillbridge install --deps`"))
        })?;
        let decision = self.plan.confinement.allow_implied_read(&folder.canonical, "install --deps");
        self.implied_grants.push(decision.map_err(Error::Denied)?);
        for (name, path) in &environment.paths {
            let before = self.profile.env.get(name).into_iter().flat_map(std::env::split_paths);
            if let Ok(joined) = std::env::join_paths([folder.canonical.join(path)].into_iter().chain(before))
            {
                self.profile.env.insert(name.clone(), joined);
            }
        }
        self.profile.provide(folder, Access::Read);
        Ok(())
    }

    /// Gives a worker its home, and the skillbridge binary through which it reaches its skills.
    pub(super) fn add_worker_home(&mut self) -> Result<Option<PathBuf>, Error> {
        let Some(worker) = self.inputs.run.worker else { return Ok(None) };
        if self.plan.task_grant.as_ref().is_some_and(|task| task.has_skills) {
            self.grant_interpreter(&Interpreter::of_gateway().map_err(Error::Start)?)
                .map_err(Error::Denied)?;
        }
        // A guarded agent gets the user's settings afresh at each start.
        let config = if worker.guard.is_some() { &[][..] } else { &self.plan.config };
        let home = work_dirs::worker_home(&worker.homes, self.inputs.caller, config)?;
        let home = work_dirs::make_writable(&home, &mut self.profile)?;
        self.profile.env.insert("HOME".into(), home.clone().into());
        Ok(Some(home))
    }

    /// Adds a test case's fake secrets. A skill's script or a guarded agent also gets a home with decoys, which it is refused.
    pub(super) fn add_test_home(&mut self) -> Result<(), Error> {
        let Some(test) = self.inputs.test_home else { return Ok(()) };
        self.profile.env.extend(test.secrets.iter().map(|(name, value)| (name.clone(), value.into())));
        if (self.inputs.skill.is_none() && self.inputs.run.guard().is_none())
            || !self.plan.tier.features().native
        {
            return Ok(());
        }
        let home = work_dirs::make_writable(test.folder, &mut self.profile)?;
        for (path, access) in (test.lay_decoys)(&home).map_err(Error::Start)? {
            // An earlier script of the case may have replaced a decoy with a link.
            if let Some(decoy) =
                resolve(&path).ok().filter(|decoy| decoy.canonical == path && path.starts_with(&home))
            {
                self.profile.restrict(decoy, access);
            }
        }
        self.profile.env.insert("HOME".into(), home.into());
        Ok(())
    }
}
