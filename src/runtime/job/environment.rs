//! A run's variables, its home and its dependencies.

use std::ffi::OsString;
use std::path::PathBuf;

use skillbridge_sandbox::{Access, PROXY, RunDir, Tier, resolve};

use super::Builder;
use crate::base::files;
use crate::base::problem::Problem;
use crate::runtime::interpreter::Interpreter;
use crate::runtime::{Error, Variables, workshop};

impl Builder<'_> {
    /// A worker's, and the program by which it reaches its skills.
    pub(super) fn add_home(&mut self) -> Result<Option<PathBuf>, Error> {
        let Some((assignment, caller)) = self.setting.assignment else { return Ok(None) };
        if self.run.post.as_ref().is_some_and(|post| post.has_skills) {
            self.provide(&Interpreter::of_gateway().map_err(Error::Start)?).map_err(Error::Denied)?;
        }
        let home = workshop::open(&assignment.home(caller, &self.run.config)?, &mut self.profile)?;
        self.profile.env.insert("HOME".into(), home.clone().into());
        Ok(Some(home))
    }

    /// It gives the names of the variables that were requested, and are not allowed.
    pub(super) fn add_environment(&mut self, dir: &RunDir) -> Vec<String> {
        let is_bypassing = self.run.post.as_ref().is_some_and(|post| post.is_bypassing);
        let asked = self
            .setting
            .assignment
            .map(|(asked, _)| if is_bypassing { &asked.bypassing_env } else { &asked.env });
        let Variables { own, mut requested } = asked.cloned().unwrap_or_default();
        // Where an agent reaches a server of its own.
        let own_server = own.get("NO_PROXY").cloned().unwrap_or_default();
        let env = &mut self.profile.env;
        let scratch = dir.scratch().into_os_string();
        let defaults = [
            ("HOME", scratch.clone()),
            ("TMPDIR", scratch),
            ("USER", "sandbox".into()),
            ("LANG", "C.UTF-8".into()),
        ];
        env.extend(defaults.map(|(name, value)| (name.to_owned(), value)));
        let granted = self.run.variables.iter().filter_map(|name| {
            Some((name.clone(), requested.remove(name).map(Into::into).or_else(|| std::env::var_os(name))?))
        });
        env.extend(
            granted.filter(|(_, value)| !self.setting.config.concealed.iter().any(|own| own.is_in(value))),
        );
        env.extend(self.skill_dir.clone().map(|folder| ("SKILL_DIR".into(), folder.into())));
        env.extend(own.into_iter().map(|(name, value)| (name, value.into())));
        if self.run.tier != Tier::Wasi {
            self.add_proxy(&own_server);
        }
        requested.into_keys().collect()
    }

    fn add_proxy(&mut self, own_server: &str) {
        let env = &mut self.profile.env;
        // Even with no host granted: the proxy is how a refused host gets its name in the result.
        let proxy = OsString::from(format!("http://{PROXY}"));
        env.extend(
            ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
                .map(|name| (name.to_owned(), proxy.clone())),
        );
        // `localhost` is the script's own, unless policy means the machine's by it.
        let own = match self.run.tier {
            Tier::Namespaces if self.run.confinement.names_loopback() => own_server,
            Tier::Namespaces => "localhost,127.0.0.1,::1",
            _ => "",
        };
        for name in ["NO_PROXY", "no_proxy"] {
            env.remove(name);
            env.extend((!own.is_empty()).then(|| (name.to_owned(), own.into())));
        }
        env.extend(self.run.confinement.names_a_host().then(|| ("NODE_USE_ENV_PROXY".into(), "1".into())));
    }

    /// What `install --deps` made for these very bytes.
    pub(super) fn add_dependencies(&mut self) -> Result<(), Error> {
        let standing =
            self.setting.skill.filter(|_| self.run.tier != Tier::Wasi).map(|skill| skill.subject.standing);
        let Some(environment) = standing.and_then(|standing| standing.provenance.environment.as_ref()) else {
            return Ok(());
        };
        let folder = environment.folder().and_then(|folder| resolve(&folder).ok()).ok_or_else(|| {
            Error::Start(Problem::new(
                "dependencies.missing",
                "the skill's dependencies are gone",
                "run `skillbridge install --deps`",
            ))
        })?;
        self.run.confinement.provide(&folder.canonical).map_err(Error::Denied)?;
        for (name, path) in &environment.paths {
            let own = self.profile.env.get(name).into_iter().flat_map(std::env::split_paths);
            let joined = std::env::join_paths([folder.canonical.join(path)].into_iter().chain(own));
            self.profile.env.extend(joined.map(|joined| (name.clone(), joined)));
        }
        for ((name, path), (_, copy)) in
            environment.links.iter().flat_map(|link| Some(link).zip(self.background.skill.as_ref()))
        {
            // If the skill has something of that name, that stays.
            let _ = files::link(&folder.canonical.join(path), &copy.join(name));
        }
        self.profile.grant(folder, Access::Read);
        Ok(())
    }
}
