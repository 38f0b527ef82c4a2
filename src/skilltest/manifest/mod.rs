//! A manifest: one skill, and the cases that test it.

mod expect;
mod javascript;
mod named;
mod shape;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) use self::expect::{Artifact, Budget, Expect, Refusal, Tools, Wanted};
pub(super) use self::named::{KEEP_FAKES, is_private};
use self::named::{Kind, Named};
use super::Agent;
use super::discover::is_manifest;
use crate::base::files;
use crate::base::problem::{Location, Problem};
use crate::base::words::among;
use crate::policy::CasePolicy;
use crate::policy::nodes::{self, Field, Parsed, Section};
use crate::skill::Entry;

pub(super) const MOCK: &str = "mock.agent.json";
pub(super) const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_CASES: usize = 10_000;
/// Of `defaults.expect`, of which each case has a copy.
const MAX_INHERITED_BYTES: usize = 16 << 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) struct Manifest {
    /// Canonical.
    pub(super) folder: PathBuf,
    pub(crate) skill: Tested,
    pub(super) agents: Option<Vec<Agent>>,
    /// Canonical.
    pub(super) evaluators: Vec<PathBuf>,
    pub(crate) cases: Vec<Case>,
    /// The files and folders that it names, apart from its skill and its schemas.
    material: Vec<PathBuf>,
}

/// A skill, whether or not it loads.
pub(crate) struct Tested {
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) canonical: PathBuf,
    pub(crate) has_allowed_tools: bool,
    pub(crate) has_license: bool,
}

pub(crate) struct Case {
    pub(super) name: String,
    pub(super) location: Location,
    pub(super) action: Action,
    /// Its own, and then it is for no others.
    pub(super) agents: Option<Vec<Agent>>,
    /// Canonical.
    pub(super) fixture: Option<PathBuf>,
    pub(super) timeout: Duration,
    pub(super) policy: Option<CasePolicy>,
    pub(super) expect: Expect,
}

pub(super) enum Action {
    Prompt(String),
    Read(String),
    /// It starts in `cwd`, beneath the workspace.
    Run {
        script: String,
        args: Vec<String>,
        cwd: PathBuf,
    },
}

impl Tested {
    pub(super) fn of(entry: &Entry) -> Self {
        let manifest = entry.skill().ok().map(|skill| &skill.header.manifest);
        Self {
            name: entry.name(),
            folder: entry.folder.path.clone(),
            canonical: entry.folder.canonical.clone(),
            has_allowed_tools: manifest.is_some_and(|manifest| manifest.allowed_tools.is_some()),
            has_license: manifest.is_some_and(|manifest| manifest.license.is_some()),
        }
    }
}

impl Manifest {
    pub(super) fn load(file: &Path) -> Result<Self, Problem> {
        Self::parse(file).map_err(|problem| Problem { code: "test.invalid", ..problem })
    }

    fn parse(file: &Path) -> Parsed<Self> {
        let mut named = Named::beside(file)?;
        let node = nodes::read(&named.own_bytes()?, file)?;
        let top = Field::top(file, false, &node, shape::MANIFEST)?;
        let (skill, defaults) = (named.skill(&top)?, top.section("defaults")?);
        let evaluators = top.get("evaluators").map_or(Ok(Vec::new()), |list| list.items())?;
        let evaluators: Vec<_> =
            evaluators.iter().map(|item| named.material(item, Kind::File)).collect::<Parsed<_>>()?;
        let has_evaluators = !evaluators.is_empty();
        let inherited = Setup::parse(&defaults, &mut named)?;
        // A default is checked even if every case replaces it.
        Expect::parse(&defaults, &defaults, None, &mut named, has_evaluators)?;

        let listed = top.required("cases")?;
        let (items, mut cases, mut names) = (listed.items()?, Vec::new(), BTreeSet::new());
        let shared_bytes = defaults.get("expect").map_or(0, |expect| expect.node.to_json().to_string().len());
        let most = MAX_CASES.min(MAX_INHERITED_BYTES / shared_bytes.max(1));
        if items.len() > most {
            return Err(listed.invalid(&format!("has more than {most} items"), "split the file"));
        }
        for item in &items {
            let own = item.section()?;
            let (name, action) = (own.required("name")?, Action::parse(&own)?);
            if !names.insert(name.text()?) {
                return Err(
                    name.invalid("is also that of an earlier case", "give each case a name of its own")
                );
            }
            let setup = Setup::parse(&own, &mut named)?;
            cases.push(Case {
                name: name.text()?,
                location: item.location(),
                agents: setup.agents,
                fixture: setup.fixture.or(inherited.fixture.clone()),
                timeout: setup.timeout.or(inherited.timeout).unwrap_or(DEFAULT_TIMEOUT),
                policy: setup.policy.or(inherited.policy.clone()),
                expect: Expect::parse(&own, &defaults, Some(&action), &mut named, has_evaluators)?,
                action,
            });
        }
        let (folder, material) = named.finish();
        Ok(Self { folder, skill, agents: inherited.agents, evaluators, cases, material })
    }

    /// Whether a change to this path within the skill may change what the skill does. A new
    /// assertion or cassette must not spoil the cassettes.
    pub(super) fn is_hashed(&self, path: &str, cassettes: &Path) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        !(is_manifest(name)
            || name == MOCK
            || among(top(path), "fixtures .skillproof")
            || self.lies_in(path, cassettes))
    }

    /// Whether an agent may see it. It must not see the answers.
    pub(super) fn is_shown(&self, path: &str, cassettes: &Path) -> bool {
        let is_named = self.material.iter().any(|named| self.lies_in(path, named));
        self.is_hashed(path, cassettes)
            && (!is_named || among(&top(path).to_lowercase(), "skill.md scripts references assets"))
    }

    fn lies_in(&self, path: &str, folder: &Path) -> bool {
        self.skill.canonical.join(path).starts_with(folder) && !self.skill.canonical.starts_with(folder)
    }
}

fn top(path: &str) -> &str {
    path.split('/').next().unwrap_or_default()
}

/// What a case and the defaults can both set.
struct Setup {
    agents: Option<Vec<Agent>>,
    fixture: Option<PathBuf>,
    timeout: Option<Duration>,
    policy: Option<CasePolicy>,
}

impl Setup {
    fn parse(section: &Section, named: &mut Named) -> Parsed<Self> {
        let agents = |field: &Field| {
            let agent =
                |item: &Field| item.text()?.parse().map_err(|choices: String| item.expected(&choices));
            let agents = field.items()?.iter().map(agent).collect::<Parsed<Vec<_>>>()?;
            if agents.is_empty() {
                Err(field.invalid("is empty", "name an agent, or remove the key"))
            } else {
                Ok(Agent::distinct(agents))
            }
        };
        let timeout = |field: &Field| {
            let timeout =
                Some(Duration::from_millis(field.positive()?)).filter(|timeout| *timeout <= MAX_TIMEOUT);
            timeout.ok_or_else(|| field.expected("at most 3600000, which is an hour"))
        };
        let policy = |field: &Field| match field.node.scalar() {
            None => CasePolicy::new(field.node.clone(), &field.location().file),
            Some(_) => {
                let file = named.material(field, Kind::File)?;
                CasePolicy::read(&read(field, &file)?, &file)
            }
        };
        Ok(Self {
            policy: section.value("policy", policy)?,
            agents: section.value("agents", agents)?,
            fixture: section.value("fixture", |field| named.material(field, Kind::Folder))?,
            timeout: section.value("timeoutMs", timeout)?,
        })
    }
}

impl Action {
    fn parse(case: &Section) -> Parsed<Self> {
        let unused =
            |key: &str, why: &str| case.get(key).map_or(Ok(()), |field| Err(field.invalid(why, "remove it")));
        let action = match ["prompt", "read", "run"].map(|key| case.get(key)) {
            [Some(prompt), None, None] => Self::Prompt(prompt.text()?),
            [None, Some(path), None] => Self::Read(path.text()?),
            [None, None, Some(script)] => Self::Run {
                script: script.text()?,
                args: case.list("args", exact)?,
                cwd: case.value("cwd", in_workspace)?.unwrap_or_default(),
            },
            _ => {
                return Err(case
                    .field()
                    .invalid("needs exactly one of `prompt`, `read` and `run`", "give each its own case"));
            }
        };
        if !matches!(action, Self::Run { .. }) {
            ["args", "cwd"].into_iter().try_for_each(|key| unused(key, "goes only with `run`"))?;
        }
        if !matches!(action, Self::Prompt(_)) {
            unused("agents", "goes only with `prompt`")?;
        }
        Ok(action)
    }
}

fn in_workspace(field: &Field) -> Parsed<PathBuf> {
    let path =
        Some(PathBuf::from(field.text()?)).filter(|path| files::is_beneath(path) || path == Path::new("."));
    path.ok_or_else(|| {
        field.invalid("leaves the case's workspace", "write a path that starts there and has no `..`")
    })
}

/// Text with its outer spaces, which may be empty.
fn exact(field: &Field) -> Parsed<String> {
    field.node.scalar().map(Into::into).ok_or_else(|| field.expected("text"))
}

#[expect(clippy::disallowed_methods, reason = "no permit: a test's own definition, which the operator runs")]
fn read(field: &Field, file: &Path) -> Parsed<Vec<u8>> {
    files::read(file, MAX_FILE_BYTES)
        .map_err(|error| field.invalid(&format!("cannot be read: {error}"), "correct the path"))
}
