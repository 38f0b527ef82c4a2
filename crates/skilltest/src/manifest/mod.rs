//! A manifest: one skill, and the cases that test it.

mod expect;
mod javascript;
mod paths;
mod shape;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skillbridge_base::files;
use skillbridge_base::problem::{Location, Problem};
use skillbridge_policy::nodes::{self, Field, Parsed, Section};
use skillbridge_policy::{CasePolicy, is_reserved_variable};
use skillbridge_skill::Entry;

pub(super) use self::expect::{Artifact, Budget, Expect, ExpectedDenial, ExpectedFinding, Pattern, Tools};
pub(super) use self::paths::{KEEP_FAKES, is_private};
use self::paths::{Kind, PathResolver};
use super::Agent;
use super::checks::CHECKS;
use super::discover::is_manifest;

pub(super) const MOCK: &str = "mock.agent.json";
pub(super) const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_SECRET_BYTES: usize = 64 << 10;
const MAX_CASES: usize = 10_000;
/// The limit on all copies of `defaults.expect` together, since each case has its own.
const MAX_INHERITED_BYTES: usize = 16 << 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Manifest {
    /// The canonical folder that the manifest lies in.
    pub(super) folder: PathBuf,
    pub skill: TestedSkill,
    pub(super) agents: Option<Vec<Agent>>,
    /// The canonical paths of the evaluators' modules.
    pub(super) evaluators: Vec<PathBuf>,
    pub cases: Vec<Case>,
    /// The files and folders that it names, apart from its skill and its schemas.
    test_paths: Vec<PathBuf>,
}

/// A skill, whether or not it loads.
pub struct TestedSkill {
    pub name: String,
    pub folder: PathBuf,
    pub canonical: PathBuf,
    pub has_allowed_tools: bool,
    pub has_license: bool,
}

pub struct Case {
    pub(super) name: String,
    pub(super) location: Location,
    pub(super) action: Action,
    /// The case's own agents. If it names any, it is skipped for all others.
    pub(super) agents: Option<Vec<Agent>>,
    /// The canonical folder that the workspace starts as a copy of.
    pub(super) fixture: Option<PathBuf>,
    pub(super) timeout: Duration,
    pub(super) policy: Option<CasePolicy>,
    /// Variables with made-up values, which each of its scripts is given.
    pub(super) secrets: Vec<(String, String)>,
    /// The checks, or groups of checks, that may go unverified.
    optional: Vec<String>,
    pub(super) expect: Expect,
}

pub(super) enum Action {
    Prompt(String),
    Read(String),
    /// The script starts in `cwd`, which is relative to the workspace.
    Run {
        script: String,
        args: Vec<String>,
        cwd: PathBuf,
    },
}

impl Case {
    pub(super) fn is_optional(&self, check: &str) -> bool {
        self.optional.iter().any(|named| covers(named, check))
    }
}

/// `budget` covers `budget.usd`.
fn covers(named: &str, check: &str) -> bool {
    check.strip_prefix(named).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

impl TestedSkill {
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
        Self::parse(file).map_err(|problem| problem.with_code("test.invalid"))
    }

    fn parse(file: &Path) -> Parsed<Self> {
        let mut paths = PathResolver::beside(file)?;
        let node = nodes::read(&paths.own_bytes()?, file)?;
        let top = Field::top(file, false, &node, shape::MANIFEST)?;
        let (skill, defaults) = (paths.skill(&top)?, top.section("defaults")?);
        let evaluators = top.get("evaluators").map_or(Ok(Vec::new()), |list| list.items())?;
        let evaluators: Vec<_> =
            evaluators.iter().map(|item| paths.test_path(item, Kind::File)).collect::<Parsed<_>>()?;
        let has_evaluators = !evaluators.is_empty();
        let inherited = Setup::parse(&defaults, &mut paths)?;
        // A default is checked even if every case replaces it.
        Expect::parse(&defaults, &defaults, None, &mut paths, has_evaluators)?;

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
            let setup = Setup::parse(&own, &mut paths)?;
            cases.push(Case {
                name: name.text()?,
                location: item.location(),
                agents: setup.agents,
                fixture: setup.fixture.or(inherited.fixture.clone()),
                timeout: setup.timeout.or(inherited.timeout).unwrap_or(DEFAULT_TIMEOUT),
                policy: setup.policy.or(inherited.policy.clone()),
                secrets: setup.secrets.or(inherited.secrets.clone()).unwrap_or_default(),
                optional: setup.optional.or(inherited.optional.clone()).unwrap_or_default(),
                expect: Expect::parse(&own, &defaults, Some(&action), &mut paths, has_evaluators)?,
                action,
            });
        }
        let (folder, test_paths) = paths.finish();
        Ok(Self { folder, skill, agents: inherited.agents, evaluators, cases, test_paths })
    }

    /// Whether a change to this path within the skill may change what the skill does. A new
    /// assertion or cassette must not spoil the cassettes.
    pub(super) fn is_hashed(&self, path: &str, cassettes: &Path) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        !(is_manifest(name)
            || name == MOCK
            || matches!(top(path), "fixtures" | ".skillproof")
            || self.lies_in(path, cassettes))
    }

    /// Whether an agent may see this path of the skill. It must not see the expected answers.
    pub(super) fn is_shown(&self, path: &str, cassettes: &Path) -> bool {
        let is_named = self.test_paths.iter().any(|named| self.lies_in(path, named));
        self.is_hashed(path, cassettes)
            && (!is_named
                || matches!(
                    top(path).to_lowercase().as_str(),
                    "skill.md" | "scripts" | "references" | "assets"
                ))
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
    secrets: Option<Vec<(String, String)>>,
    optional: Option<Vec<String>>,
}

fn fake_secrets(field: &Field) -> Parsed<Vec<(String, String)>> {
    let secret = |(name, value): (&str, Field)| {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || is_reserved_variable(name) {
            return Err(value.invalid("is no variable that a case can set", "use a name such as API_TOKEN"));
        }
        let text = Some(value.text()?).filter(|text| !text.contains('\0') && text.len() <= MAX_SECRET_BYTES);
        Ok((name.to_owned(), text.ok_or_else(|| value.expected("text of at most 64 KiB"))?))
    };
    field.entries()?.into_iter().map(secret).collect()
}

fn optional_checks(field: &Field) -> Parsed<Vec<String>> {
    let check = |item: &Field| {
        let named = Some(item.text()?).filter(|named| CHECKS.iter().any(|check| covers(named, check)));
        named.ok_or_else(|| item.expected("a key of `expect`, such as `budget.usd` or `tools`"))
    };
    field.items()?.iter().map(check).collect()
}

impl Setup {
    fn parse(section: &Section, paths: &mut PathResolver) -> Parsed<Self> {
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
                let file = paths.test_path(field, Kind::File)?;
                CasePolicy::read(&read(field, &file)?, &file)
            }
        };
        Ok(Self {
            policy: section.value("policy", policy)?,
            secrets: section.value("secrets", fake_secrets)?,
            optional: section.value("optional", optional_checks)?,
            agents: section.value("agents", agents)?,
            fixture: section.value("fixture", |field| paths.test_path(field, Kind::Folder))?,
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
