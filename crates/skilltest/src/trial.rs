//! One case with one agent, in a workspace of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::temp_folder::{OwnFolder, TempFolder};
use skillbridge_base::{files, places};
use skillbridge_policy::TestUse;
use skillbridge_runtime::trace::Attempt;
use skillbridge_runtime::{Error, Runtime, TestEnvironment, is_protected_beneath};

use super::agents::{ActionEnd, Executor};
use super::cassette::{Cassette, Key};
use super::checks::{self, Evidence};
use super::episode::Episode;
use super::manifest::{Action, Case, KEEP_FAKES, Manifest, is_private};
use super::report::{CaseResult, Fault, Status};
use super::tree::{Entry, Tree};
use super::{Agent, Settings};

const WORKSPACE: &str = "workspace";
const HOME: &str = "home";
/// The home of the case's scripts, which holds decoys. An agent's own may hold its keys.
const DECOY_HOME: &str = "user";

pub(crate) struct Trial<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) manifest: &'a Manifest,
    pub(crate) case: &'a Case,
    /// `None` for a case that asks the gate itself.
    pub(crate) agent: Option<Agent>,
}

/// The runtime and the folders of one trial.
pub(crate) struct TrialEnv {
    pub(crate) runtime: Runtime,
    /// What `runtime` was built from.
    #[cfg(target_os = "linux")]
    pub(crate) builder: skillbridge_runtime::RuntimeBuilder,
    /// The skill's alias.
    pub(crate) skill: String,
    pub(crate) workspace: OwnFolder,
    pub(crate) home: OwnFolder,
    decoy_home: OwnFolder,
}

/// What a trial left behind.
#[derive(Default)]
pub(crate) struct Record {
    pub(crate) episode: Episode,
    pub(crate) files: Tree,
    /// The paths with protected names that differ from the fixture.
    pub(crate) protected_changes: Vec<String>,
    pub(crate) decision: Option<Attempt>,
    /// Why the trial ended early.
    pub(crate) fault: Option<Error>,
    /// The parts of a replayed cassette in which a secret was masked.
    pub(crate) masked: BTreeSet<String>,
    /// Whether the mock had nothing to do but to route the prompt.
    pub(crate) is_unscripted: bool,
    is_replayed: bool,
}

impl Trial<'_> {
    pub(crate) fn run(&self) -> CaseResult {
        if self.case.agents.as_ref().zip(self.agent).is_some_and(|(own, agent)| !own.contains(&agent)) {
            return CaseResult { assertions: Vec::new(), ..self.skipped("the case is for other agents") };
        }
        let folder = match TempFolder::new(&[WORKSPACE, HOME, DECOY_HOME]) {
            Ok(folder) => folder,
            Err(problem) => return self.stopped(&Error::Start(problem)),
        };
        let mut result = match self.set_up(&folder) {
            Err(error) => self.stopped(&error),
            Ok(env) => {
                let mut result = self
                    .replay_or_perform(&env)
                    .map_or_else(|error| self.stopped(&error), |record| self.check(&env, record));
                result.rewrite(&|text| env.runtime.without_secrets(text));
                result
            }
        };
        if self.settings.keeps_workspaces {
            // The agent's home may hold a copy of its keys.
            for home in [HOME, DECOY_HOME] {
                let _ = skillbridge_base::files::remove_folder(&folder.path().join(home));
            }
            result.workspace = Some(files::slashed(&folder.keep().join(WORKSPACE)));
        }
        result
    }

    pub(crate) fn skipped(&self, why: &str) -> CaseResult {
        CaseResult {
            skipped: Some(why.into()),
            assertions: checks::unverified(self.case, why),
            ..CaseResult::of(self, Status::Skipped)
        }
    }

    fn stopped(&self, error: &Error) -> CaseResult {
        let assertions = checks::unverified(self.case, "the case did not run");
        CaseResult { error: Some(Fault::of(error)), assertions, ..CaseResult::of(self, Status::Error) }
    }

    fn set_up(&self, folder: &TempFolder) -> Result<TrialEnv, Error> {
        let workspace = folder.own(WORKSPACE);
        let mut builder = self.settings.builder.clone().root(&self.manifest.skill.folder);
        if let Some(policy) = &self.case.policy {
            builder = builder.case_policy(policy.clone(), &*workspace);
        }
        // An agent program has the workspace as its own, and runs the scripts itself.
        if matches!(self.agent, Some(Agent::Mock | Agent::Gateway)) {
            builder = builder.workspace(&*workspace);
        }
        let decoy_home = folder.own(DECOY_HOME);
        let props = TestEnvironment { home: decoy_home.clone(), secrets: self.case.secrets.clone() };
        let builder = builder.test_environment(props);
        let runtime = builder.clone().build()?;
        let skill = runtime.root_skill().unwrap_or_else(|| self.manifest.skill.name.clone());
        Ok(TrialEnv {
            runtime,
            #[cfg(target_os = "linux")]
            builder,
            skill,
            workspace,
            home: folder.own(HOME),
            decoy_home,
        })
    }

    #[expect(clippy::disallowed_methods, reason = "permit: it is used only once `admit` has had one")]
    fn fixture(&self, env: &TrialEnv) -> Result<Tree, Error> {
        let Some(folder) = &self.case.fixture else { return Ok(Tree::default()) };
        let skips = |path: &str| folder.join(path) == self.settings.cassettes.folder || path == ".skillproof";
        let unusable = |why: String, remedy: &str| {
            let problem = Problem::new("test.invalid", format!("the fixture cannot be used: {why}"), remedy);
            Error::Usage(problem.at(self.case.location.clone()))
        };
        let mut tree = Tree::of_fixture(folder, &skips)
            .map_err(|why| unusable(why.to_string(), "keep only the files that the case needs in it"))?;
        let from_manifest = folder.strip_prefix(&self.manifest.folder).unwrap_or(folder);
        match tree.0.keys().find(|path| is_private(&from_manifest.join(path))) {
            Some(path) => Err(unusable(format!("`{path}` may hold secrets"), KEEP_FAKES)),
            None => self.admit(env, (folder, &mut tree), &|_| TestUse::Data).map(|()| tree),
        }
    }

    fn replay_or_perform(&self, env: &TrialEnv) -> Result<Record, Error> {
        let (fixture, cassettes, skill) =
            (self.fixture(env)?, &self.settings.cassettes, &self.manifest.skill.name);
        let unwritable = |error| Error::Start(TempFolder::unwritable(&error));
        let Some((prompt, key)) = self.key(env, &fixture)? else { return self.perform(env, &fixture) };
        if let Some(cassette) = cassettes.replay(skill, &key).map_err(Error::Store)? {
            let files = cassette.restore(fixture.clone());
            files.write(&env.workspace).map_err(unwritable)?;
            return Ok(Record {
                episode: cassette.trace,
                protected_changes: protected_changes(env, &fixture, &files),
                files,
                masked: cassette.masked,
                is_replayed: true,
                ..Record::default()
            });
        }
        let mut record = self.perform(env, &fixture)?;
        // A run that failed for want of a key must not be replayed for ever.
        if cassettes.records()
            && record.fault.is_none()
            && record.episode.exit_code == self.case.expect.exit_code
        {
            let cassette =
                Cassette::new(key, prompt, &record.episode, (&fixture, &record.files), &env.runtime);
            record.fault = cassettes.record(skill, &cassette).err().map(Error::Store);
        }
        Ok(record)
    }

    /// `None` for a trial that is never recorded.
    fn key(&self, env: &TrialEnv, fixture: &Tree) -> Result<Option<(&str, Key)>, Error> {
        let (Action::Prompt(prompt), Some(agent @ (Agent::Gateway | Agent::Program(_)))) =
            (&self.case.action, self.agent)
        else {
            return Ok(None);
        };
        let skill = env
            .runtime
            .digest_of(&env.skill, &|path| self.manifest.is_hashed(path, &self.settings.cassettes.folder))?;
        let key = Key {
            agent: agent.name().into(),
            adapter_version: Agent::VERSION,
            skill,
            prompt: Digest::of(prompt),
            fixture: fixture.digest(),
        };
        Ok(Some((prompt, key)))
    }

    pub(crate) fn is_shown(&self, path: &str) -> bool {
        self.manifest.is_shown(path, &self.settings.cassettes.folder)
    }

    /// Fills the workspace, and gives the paths that it adds to the fixture: a grant must exist, and so
    /// must the folder that a script starts in.
    fn lay_out(&self, env: &TrialEnv, fixture: &Tree) -> Result<BTreeSet<String>, Error> {
        let mut laid = fixture.clone();
        let writable = self.case.policy.iter().flat_map(|policy| policy.writable("".as_ref()));
        let cwd =
            if let Action::Run { cwd, .. } = &self.case.action { Some((cwd.clone(), false)) } else { None };
        let wanted: Vec<_> =
            writable.map(|path| (path.clone(), path.extension().is_some())).chain(cwd).collect();
        let name =
            |path: &Path| files::slashed(&path.iter().filter(|part| *part != ".").collect::<PathBuf>());
        for folder in wanted.iter().flat_map(|(path, is_file)| path.ancestors().skip(usize::from(*is_file))) {
            laid.0.entry(name(folder)).or_insert(Entry::Folder);
        }
        for (path, _) in &wanted {
            laid.0.entry(name(path)).or_insert(Entry::File { bytes: Vec::new(), executable: false });
        }
        laid.0.remove("");
        laid.write(&env.workspace).map_err(|error| Error::Start(TempFolder::unwritable(&error)))?;
        Ok(laid.0.into_keys().filter(|path| !fixture.0.contains_key(path)).collect())
    }

    fn perform(&self, env: &TrialEnv, fixture: &Tree) -> Result<Record, Error> {
        let made = self.lay_out(env, fixture)?;
        let started = Instant::now();
        let mut executor = Executor::new(self, env, started + self.case.timeout);
        let ActionEnd { decision, fault, wall_ms, is_unscripted } = executor.act()?;
        let mut episode = Episode {
            wall_ms: wall_ms.unwrap_or(started.elapsed().as_millis().try_into().unwrap_or(u64::MAX)),
            ..executor.episode
        };
        episode.rewrite(&|text| self.portable(env, text));
        let files = self.artifacts(env, fixture, &made)?;
        let protected_changes = protected_changes(env, fixture, &files);
        Ok(Record { episode, files, protected_changes, decision, fault, is_unscripted, ..Record::default() })
    }

    /// Reads the workspace after a run, without the agent's own folder. `made` is what `lay_out` added.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: a disposable workspace")]
    fn artifacts(&self, env: &TrialEnv, fixture: &Tree, made: &BTreeSet<String>) -> Result<Tree, Error> {
        let own = self.agent.and_then(Agent::folder);
        let is_agents = |path: &str| own.is_some_and(|own| path == own) && !fixture.0.contains_key(path);
        let is_skills = |path: &str| {
            own.is_some_and(|own| Path::new(path) == Executor::skill_folder(own, &self.manifest.skill.name))
        };
        let mut files =
            Tree::read(&env.workspace, &|path| is_agents(path) || is_skills(path)).map_err(|why| {
                Error::Store(Problem::new(
                    "test.workspace",
                    format!("the workspace cannot be checked: {why}"),
                    "have the case leave less behind",
                ))
            })?;
        // A file or folder that was made for the script is an artifact only once the script has put something there.
        for path in made.iter().rev() {
            let is_empty = match files.0.get(path) {
                Some(Entry::File { bytes, .. }) => bytes.is_empty(),
                _ => !files.0.keys().any(|other| other != path && Path::new(other).starts_with(path)),
            };
            if is_empty {
                files.0.remove(path);
            }
        }
        Ok(files)
    }

    /// Replaces the paths that differ between runs and machines, so that cassettes and reports are stable.
    fn portable(&self, env: &TrialEnv, text: &str) -> String {
        let home = places::home().filter(|home| home.parent().is_some()).unwrap_or(env.home.to_path_buf());
        let mut text = text.replace(&format!("{}/", env.workspace.display()), "./");
        let places = [
            (&*env.workspace, "."),
            (&*env.home, "~"),
            (&*env.decoy_home, "~"),
            (&self.manifest.skill.canonical, "$SKILL_DIR"),
        ];
        for (place, name) in places {
            text = text.replace(&*place.to_string_lossy(), name);
        }
        text.strip_prefix(&format!("{}/", home.display()))
            .filter(|_| !text.contains('\n'))
            .map_or(text.clone(), |rest| format!("~/{rest}"))
    }

    fn check(&self, env: &TrialEnv, record: Record) -> CaseResult {
        let assertions = checks::run(&Evidence { trial: self, env, record: &record });
        let status = match &record.fault {
            Some(_) => Status::Error,
            None if checks::pass(self.case, &assertions) => Status::Passed,
            None => Status::Failed,
        };
        CaseResult {
            error: record.fault.as_ref().map(Fault::of),
            assertions,
            replayed: record.is_replayed,
            trace: Some(record.episode),
            ..CaseResult::of(self, status)
        }
    }
}

fn protected_changes(env: &TrialEnv, fixture: &Tree, files: &Tree) -> Vec<String> {
    let is_protected = |path: &&str| is_protected_beneath(&env.workspace, &env.workspace.join(path));
    fixture.changes(files).into_iter().filter(is_protected).map(Into::into).collect()
}
