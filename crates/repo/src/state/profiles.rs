//! Ties a skill to the capabilities that it needs, and tells it their commands when it is activated.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillbridge_base::files::slashed;
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, fold};
use skillbridge_runtime::Error;
use skillbridge_skill::{Catalog, Entry, Root, Snapshot};

use super::{Drift, FOLDER, VERSION};
use crate::export::{NOTICE, data_line};
use crate::model::Capability::{self, Build, Focused, Install, Lint, Test, Typecheck};
use crate::model::Environment::{self, Ci, Local};
use crate::{Question, Repository};

const FILE: &str = "profiles.lock.json";
const PACK: &str = "addyosmani/agent-skills";
const BUILT_IN: [(&str, Environment, &[Capability]); 3] = [
    ("test-driven-development", Local, &[Focused, Test]),
    ("debugging-and-error-recovery", Local, &[Focused, Test, Typecheck, Build]),
    ("ci-cd-and-automation", Ci, &[Install, Lint, Typecheck, Test, Build]),
];

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Profiles {
    version: u32,
    /// By the skill's name.
    profiles: BTreeMap<String, Profile>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub capabilities: BTreeSet<Capability>,
    pub environment: Environment,
    /// The skill's, when the profile was enabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    /// The skill's folder, if it lies in the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path: Option<String>,
}

type ByName = BTreeMap<String, Profile>;

impl Repository {
    pub fn profiles(&self) -> Result<ByName, Error> {
        let stored = self.load(FILE, "mend it, or remove it and enable the profiles again")?;
        Ok(stored.map(|stored: Profiles| stored.profiles).unwrap_or_default())
    }

    /// The built-in profiles: all of them for `None` or the pack's name, or else that of the named skill.
    pub fn built_in_profiles(name: Option<&str>) -> ByName {
        let wanted =
            BUILT_IN.iter().filter(|(skill, ..)| name.is_none_or(|name| name == PACK || name == *skill));
        wanted
            .map(|(skill, environment, needs)| ((*skill).into(), Profile::new(needs, *environment)))
            .collect()
    }

    /// Enables the profiles of the named skills that are installed. `own` defines a profile for any skill.
    pub fn enable_profiles(
        &self,
        name: &str,
        own: Option<(&[Capability], Environment)>,
        folders: &[PathBuf],
    ) -> Result<ByName, Error> {
        let wanted = own.map_or_else(
            || Self::built_in_profiles(Some(name)),
            |(needs, environment)| [(fold(name), Profile::new(needs, environment))].into(),
        );
        if wanted.is_empty() {
            return Err(Error::usage(
                format!("no profile is built in for `{}`", excerpt(name)),
                format!("name {PACK}, or say what the skill needs with --needs"),
            ));
        }
        let (installed, mut enabled) = (self.installed(folders)?, ByName::new());
        for (skill, profile) in wanted {
            let Some(entry) = installed.entries.iter().find(|entry| fold(&entry.name()) == skill) else {
                continue;
            };
            let path = entry.folder.canonical.strip_prefix(&self.root).ok().map(slashed);
            enabled.insert(skill, Profile { digest: digest(entry), path, ..profile });
        }
        if enabled.is_empty() {
            let message = format!("no skill of `{}` is installed", excerpt(name));
            return Err(Error::NotFound(Problem::new(
                "skill.not_found", message, "install it, or name its folder with --skill-dir",
            )));
        }
        let (_guard, mut profiles) = (self.lock_folder(), self.profiles()?);
        profiles.extend(enabled.clone());
        self.store(FILE, &Profiles { version: VERSION, profiles }).map(|()| enabled)
    }

    pub fn disable_profiles(&self, name: &str) -> Result<ByName, Error> {
        let (_guard, of_pack) = (self.lock_folder(), Self::built_in_profiles(Some(name)));
        let (disabled, profiles): (ByName, _) = self
            .profiles()?
            .into_iter()
            .partition(|(skill, _)| *skill == fold(name) || of_pack.contains_key(skill));
        if disabled.is_empty() {
            return Err(Error::NotFound(Problem::new(
                "repo.profile_not_found",
                format!("no profile is enabled for `{}`", excerpt(name)),
                "see `skillbridge repo profile list`",
            )));
        }
        self.store(FILE, &Profiles { version: VERSION, profiles }).map(|()| disabled)
    }

    /// Checks only the skills in the repository, since no other is on every machine.
    pub(crate) fn profile_drift(&self) -> Result<Vec<Drift>, Error> {
        self.compare_profiles(None)
    }

    /// `folders` are searched for the skills that do not lie in the repository.
    pub fn compare_profiles(&self, folders: Option<&[PathBuf]>) -> Result<Vec<Drift>, Error> {
        let (installed, mut drift) =
            (folders.map(|folders| self.installed(folders)).transpose()?, Vec::new());
        for (skill, profile) in self.profiles()? {
            let own = profile.path.as_ref().map(|path| {
                Catalog::load(
                    self.folder(path).and_then(|folder| Root::open(&folder).ok()).into_iter().collect(),
                )
            });
            let Some(catalog) = own.as_ref().or(installed.as_ref()) else { continue };
            let digests: Vec<_> =
                catalog.entries.iter().filter(|entry| fold(&entry.name()) == skill).map(digest).collect();
            let why = if digests.is_empty() {
                "its skill is not installed; install it, or name its folder with --skill-dir"
            } else {
                "its skill has changed; review it, and enable the profile again"
            };
            if !digests.contains(&profile.digest) {
                drift.push(Drift::new(format!("profile {skill}"), why));
            }
        }
        Ok(drift)
    }

    fn installed(&self, folders: &[PathBuf]) -> Result<Catalog, Error> {
        let usual = || places::agent_folders(&self.root).into_iter().map(|(folder, _)| folder).collect();
        let roots = if folders.is_empty() { usual() } else { folders.to_vec() }
            .iter()
            .map(|folder| Root::open(folder))
            .collect::<Result<_, _>>();
        roots.map(Catalog::load).map_err(Error::NotFound)
    }
}

impl Profile {
    fn new(needs: &[Capability], environment: Environment) -> Self {
        Self { capabilities: needs.iter().copied().collect(), environment, digest: None, path: None }
    }
}

#[expect(clippy::disallowed_methods, reason = "no permit: it only hashes")]
fn digest(entry: &Entry) -> Option<String> {
    Snapshot::take(&entry.folder, &mut |_| ()).ok().map(|snapshot| snapshot.digest.to_string())
}

/// The text, of at most `room` bytes, to add to the context of a skill that is activated in `folder`.
pub fn briefing(folder: &Path, skill: &str, room: usize) -> Option<String> {
    let repository = Repository::around(folder)
        .ok()
        .filter(|repository| repository.root.join(FOLDER).join(FILE).exists())?;
    let (profile, analysis) = (repository.profiles().ok()?.remove(&fold(skill))?, repository.analyse().ok()?);
    let more = "\nFor any other, run `skillbridge repo resolve CAPABILITY --component ID`.";
    let mut text = format!("\n\n# Repository commands\n\n{NOTICE}\n");
    let here = analysis.enclosing(&slashed(folder.strip_prefix(&repository.root).ok()?)).ok()?;
    let components = [here].into_iter().chain(analysis.components.iter().filter(|other| other.id != here.id));
    let questions = components.flat_map(|component| {
        profile.capabilities.iter().map(move |&capability| Question {
            capability,
            component,
            environment: profile.environment,
        })
    });
    for answer in
        questions.map(|question| analysis.resolve(question)).filter(|answer| answer.authority.is_some())
    {
        let line = data_line(
            &answer.component,
            answer.capability,
            answer.environment,
            answer.command.as_ref().zip(answer.working_directory.as_deref()),
        );
        if text.len() + line.len() + more.len() >= room {
            break;
        }
        text.extend(["\n", &line]);
    }
    Some(text + more).filter(|text| text.len() <= room)
}
