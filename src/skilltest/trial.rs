//! One case with one agent, in a workspace of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::agents::{Ended, Hands};
use super::cassette::{Cassette, Key};
use super::checks::{self, Evidence};
use super::episode::Episode;
use super::manifest::{Action, Case, KEEP_FAKES, Manifest, is_private};
use super::report::{CaseResult, Fault, Status};
use super::tree::{Entry, Tree};
use super::{Agent, Settings, Verdict};
use crate::audit::Attempt;
use crate::base::digest::Digest;
use crate::base::disposable::Disposable;
use crate::base::problem::Problem;
use crate::base::{files, places};
use crate::policy::Purpose;
use crate::runtime::{Error, Runtime};

const WORKSPACE: &str = "workspace";
const HOME: &str = "home";

pub(super) struct Trial<'a> {
    pub(super) settings: &'a Settings,
    pub(super) manifest: &'a Manifest,
    pub(super) case: &'a Case,
    /// `None` for a case that asks the gate itself.
    pub(super) agent: Option<Agent>,
}

/// Where a trial takes place.
pub(super) struct Stage {
    pub(super) runtime: Runtime,
    /// The skill's alias.
    pub(super) skill: String,
    pub(super) workspace: PathBuf,
    pub(super) home: PathBuf,
}

/// What a trial left behind.
#[derive(Default)]
pub(super) struct Record {
    pub(super) episode: Episode,
    pub(super) files: Tree,
    pub(super) decision: Option<Attempt>,
    /// Why it did not come to its end.
    pub(super) fault: Option<Error>,
    /// The parts from which a cassette lacks a secret.
    pub(super) masked: BTreeSet<String>,
    /// Whether the mock had nothing to do but to route the prompt.
    pub(super) is_unscripted: bool,
    is_replayed: bool,
}

impl Trial<'_> {
    pub(super) fn run(&self) -> CaseResult {
        if self.case.agents.as_ref().zip(self.agent).is_some_and(|(own, agent)| !own.contains(&agent)) {
            return CaseResult { assertions: Vec::new(), ..self.skipped("the case is for other agents") };
        }
        let folder = match Disposable::new(&[WORKSPACE, HOME]) {
            Ok(folder) => folder,
            Err(problem) => return self.stopped(&Error::Start(problem)),
        };
        let mut result = match self.stage(folder.path()) {
            Err(error) => self.stopped(&error),
            Ok(stage) => {
                let mut result = self
                    .play(&stage)
                    .map_or_else(|error| self.stopped(&error), |record| self.judge(&stage, record));
                result.rewrite(&|text| stage.runtime.without_secrets(text));
                result
            }
        };
        if self.settings.keeps_workspaces {
            // It may hold a copy of the agent's keys.
            let _ = skillbridge_sandbox::remove_folder(&folder.path().join(HOME));
            result.workspace = Some(files::slashed(&folder.keep().join(WORKSPACE)));
        }
        result
    }

    pub(super) fn skipped(&self, why: &str) -> CaseResult {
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

    fn stage(&self, folder: &Path) -> Result<Stage, Error> {
        let workspace = folder.join(WORKSPACE);
        let mut builder = self.settings.builder.clone().root(&self.manifest.skill.folder);
        builder = self
            .case
            .policy
            .iter()
            .fold(builder, |builder, policy| builder.case_policy(policy.clone(), &workspace));
        // An agent program has the workspace as its own, and runs the scripts itself.
        if matches!(self.agent, Some(Agent::Mock | Agent::Gateway)) {
            builder = builder.workspace(&workspace);
        }
        let runtime = builder.build()?;
        let skill = runtime.root_skill().unwrap_or_else(|| self.manifest.skill.name.clone());
        Ok(Stage { runtime, skill, workspace, home: folder.join(HOME) })
    }

    #[expect(clippy::disallowed_methods, reason = "permit: it is used only once `admit` has had one")]
    fn fixture(&self, stage: &Stage) -> Result<Tree, Error> {
        let Some(folder) = &self.case.fixture else { return Ok(Tree::default()) };
        let skips = |path: &str| folder.join(path) == self.settings.cassettes.folder || path == ".skillproof";
        let unusable = |why: String, remedy: &str| {
            let problem = Problem::new("test.invalid", format!("the fixture cannot be used: {why}"), remedy);
            Error::Usage(problem.at(self.case.location.clone()))
        };
        let mut tree = Tree::of_fixture(folder, &skips)
            .map_err(|why| unusable(why, "keep only the files that the case needs in it"))?;
        let from_manifest = folder.strip_prefix(&self.manifest.folder).unwrap_or(folder);
        match tree.0.keys().find(|path| is_private(&from_manifest.join(path))) {
            Some(path) => Err(unusable(format!("`{path}` may hold secrets"), KEEP_FAKES)),
            None => self.admit(stage, (folder, &mut tree), &|_| Purpose::Data).map(|()| tree),
        }
    }

    fn play(&self, stage: &Stage) -> Result<Record, Error> {
        let (fixture, cassettes, skill) =
            (self.fixture(stage)?, &self.settings.cassettes, &self.manifest.skill.name);
        let unwritable = |error| Error::Start(Disposable::unwritable(&error));
        let Some((prompt, key)) = self.key(stage, &fixture)? else { return self.perform(stage, &fixture) };
        if let Some(cassette) = cassettes.replay(skill, &key).map_err(Error::Store)? {
            let files = cassette.restore(fixture);
            files.write(&stage.workspace).map_err(unwritable)?;
            return Ok(Record {
                episode: cassette.trace,
                files,
                masked: cassette.masked,
                is_replayed: true,
                ..Record::default()
            });
        }
        let mut record = self.perform(stage, &fixture)?;
        // A run that failed for want of a key must not be replayed for ever.
        if cassettes.records()
            && record.fault.is_none()
            && record.episode.exit_code == self.case.expect.exit_code
        {
            let cassette =
                Cassette::new(key, prompt, &record.episode, (&fixture, &record.files), &stage.runtime);
            record.fault = cassettes.record(skill, &cassette).err().map(Error::Store);
        }
        Ok(record)
    }

    /// `None` for a trial that is never recorded.
    fn key(&self, stage: &Stage, fixture: &Tree) -> Result<Option<(&str, Key)>, Error> {
        let (Action::Prompt(prompt), Some(agent @ (Agent::Gateway | Agent::Program(_)))) =
            (&self.case.action, self.agent)
        else {
            return Ok(None);
        };
        let skill = stage.runtime.digest_of(&stage.skill, &|path| {
            self.manifest.is_hashed(path, &self.settings.cassettes.folder)
        })?;
        let key = Key {
            agent: agent.name().into(),
            adapter_version: Agent::VERSION,
            skill,
            prompt: Digest::of(prompt),
            fixture: fixture.digest(),
        };
        Ok(Some((prompt, key)))
    }

    pub(super) fn is_shown(&self, path: &str) -> bool {
        self.manifest.is_shown(path, &self.settings.cassettes.folder)
    }

    /// Fills the workspace, and gives the paths that it adds to the fixture: a grant must exist, and so
    /// must the folder that a script starts in.
    fn lay_out(&self, stage: &Stage, fixture: &Tree) -> Result<BTreeSet<String>, Error> {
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
        laid.write(&stage.workspace).map_err(|error| Error::Start(Disposable::unwritable(&error)))?;
        Ok(laid.0.into_keys().filter(|path| !fixture.0.contains_key(path)).collect())
    }

    #[expect(clippy::disallowed_methods, reason = "no skill's file: a disposable workspace")]
    fn perform(&self, stage: &Stage, fixture: &Tree) -> Result<Record, Error> {
        let made = self.lay_out(stage, fixture)?;
        let started = Instant::now();
        let mut hands = Hands::new(self, stage, started + self.case.timeout);
        let Ended { decision, fault, wall_ms, is_unscripted } = hands.act()?;
        let mut episode = Episode {
            wall_ms: wall_ms.unwrap_or(started.elapsed().as_millis().try_into().unwrap_or(u64::MAX)),
            ..hands.episode
        };
        episode.rewrite(&|text| self.portable(stage, text));
        let own = self.agent.and_then(Agent::folder);
        let is_agents = |path: &str| own.is_some_and(|own| path == own) && !fixture.0.contains_key(path);
        let is_skills = |path: &str| {
            own.is_some_and(|own| Path::new(path) == Hands::place(own, &self.manifest.skill.name))
        };
        let mut files =
            Tree::read(&stage.workspace, &|path| is_agents(path) || is_skills(path)).map_err(|why| {
                Error::Store(Problem::new(
                    "test.workspace",
                    format!("the workspace cannot be checked: {why}"),
                    "have the case leave less behind",
                ))
            })?;
        // What was made for the script is no artifact of its own, until it has put something there.
        for path in made.iter().rev() {
            let is_empty = match files.0.get(path) {
                Some(Entry::File { bytes, .. }) => bytes.is_empty(),
                _ => !files.0.keys().any(|other| other != path && Path::new(other).starts_with(path)),
            };
            if is_empty {
                files.0.remove(path);
            }
        }
        Ok(Record { episode, files, decision, fault, is_unscripted, ..Record::default() })
    }

    /// With the paths that differ from run to run and from machine to machine made short.
    fn portable(&self, stage: &Stage, text: &str) -> String {
        let home = places::home().filter(|home| home.parent().is_some()).unwrap_or(stage.home.clone());
        let mut text = text.replace(&format!("{}/", stage.workspace.display()), "./");
        let places =
            [(&stage.workspace, "."), (&stage.home, "~"), (&self.manifest.skill.canonical, "$SKILL_DIR")];
        for (place, name) in places {
            text = text.replace(&*place.to_string_lossy(), name);
        }
        text.strip_prefix(&format!("{}/", home.display()))
            .filter(|_| !text.contains('\n'))
            .map_or(text.clone(), |rest| format!("~/{rest}"))
    }

    fn judge(&self, stage: &Stage, record: Record) -> CaseResult {
        let assertions = checks::run(&Evidence { trial: self, stage, record: &record });
        let status = match &record.fault {
            Some(_) => Status::Error,
            None if assertions.iter().any(|check| check.status == Verdict::Failed) => Status::Failed,
            None => Status::Passed,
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
