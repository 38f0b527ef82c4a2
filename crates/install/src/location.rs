//! Finds a store and its lock. A project's files are untrusted, so they need approval to put the store outside the
//! project.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillbridge_base::agents::{self, AGENTS, SHARED_SKILLS, SkillFolder};
use skillbridge_base::files::{self, real, slashed};
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, fold, shell_word};
use skillbridge_policy::FOLDER;
use skillbridge_skill::ledger::LOCK;
pub use skillbridge_skill::ledger::project::project_of;
use skillbridge_skill::ledger::project::{KEY, SETTINGS, configured, named, settings};
use skillbridge_skill::{Root, SKIPPED};

use super::scratch::{state_file, unwritable};

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

/// What the operator has asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoreSelection {
    pub(crate) folder: Option<PathBuf>,
    pub(crate) agent: Option<String>,
    pub(crate) is_global: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) store: Root,
    pub(crate) lock: PathBuf,
    /// What the lock's keys are relative to: the project, or else the home folder.
    base: PathBuf,
    is_global: bool,
    /// Whether the `agent-skills` package manager would use this store too.
    pub(crate) wants_registry: bool,
    /// With `--agent`, the store that would be used without that flag. One lock holds the skills of both.
    usual: Option<Result<Box<Self>, Problem>>,
}

impl Location {
    pub(crate) fn find(selection: &StoreSelection, cwd: &Path) -> Result<Self, Problem> {
        let no_home = || Problem::new("store.invalid", "there is no home folder", "set HOME");
        let (base, lock) = if selection.is_global {
            (places::home().ok_or_else(no_home)?, real(&places::user().ok_or_else(no_home)?).join(LOCK))
        } else {
            let project = project_of(cwd);
            (project.clone(), project.join(LOCK))
        };
        let is_agents = selection.is_global || selection.agent.is_some();
        let named = selection.folder.clone().or_else(|| named().filter(|_| !is_agents));
        let found = if is_agents || named.is_some() { None } else { configured(&base)? };
        let wants_registry = named.is_some() || found.is_some();
        let own = || {
            agent_store(selection.agent.as_deref()).map(|folder| base.join(folder.path(selection.is_global)))
        };
        let path = named.as_ref().map(|named| cwd.join(named)).or(found).map_or_else(own, Ok)?;
        let store =
            Root { canonical: real(&path), path: files::absolute(&path).unwrap_or_else(|_| real(&path)) };
        let usual = selection
            .agent
            .as_ref()
            .map(|_| Self::find(&StoreSelection { agent: None, ..selection.clone() }, cwd).map(Box::new));
        let this = Self { store, lock, base, is_global: selection.is_global, wants_registry, usual };
        this.check(&this.store, named.is_some()).map(|()| this)
    }

    fn check(&self, Root { path, canonical }: &Root, is_named: bool) -> Result<(), Problem> {
        let is_special =
            |part: Component| [".git", FOLDER].contains(&&*fold(&part.as_os_str().to_string_lossy()));
        if canonical.components().any(is_special)
            || places::protected().iter().any(|place| canonical.starts_with(real(place)))
        {
            let message = format!(
                "skills cannot be kept in {}, where git or policy keeps its own files",
                canonical.display()
            );
            return Err(Problem::new("store.invalid", message, "choose another folder"));
        }
        if is_named
            || self.is_global
            || canonical.starts_with(&self.base)
            || approved(&self.base)?.contains(canonical)
        {
            return Ok(());
        }
        let message = format!("the project would keep skills outside itself, in {}", canonical.display());
        let remedy = format!(
            "if you want that, run `skillbridge policy approve`; or set SKILL_HOME={}",
            shell_word(&path.to_string_lossy())
        );
        Err(Problem::new("store.unapproved", message, remedy))
    }

    /// Whether the store belongs to this lock: it is inside the project, or the lock is the user's. Any other store
    /// may serve many projects.
    pub(crate) fn owns(&self, store: &Root) -> bool {
        self.is_global || store.canonical.starts_with(&self.base)
    }

    /// Whether `--agent` chose the store.
    pub(crate) fn is_chosen_by_agent(&self) -> bool {
        self.usual.is_some()
    }

    pub(crate) fn lock_folder(&self) -> &Path {
        self.lock.parent().unwrap_or(&self.lock)
    }

    /// A lock's key for a skill of the store.
    pub(crate) fn key(&self, name: &str) -> String {
        match self.store.path.join(name).strip_prefix(&self.base) {
            Ok(relative) => format!("{}{}", if self.is_global { "~/" } else { "" }, slashed(relative)),
            Err(_) => format!("$STORE/{name}"),
        }
    }

    /// Like [`Self::place_of`] for a read-only command, which may safely look at any folder of the project.
    pub(crate) fn place_to_read(&self, key: &str) -> Result<(Root, String), Problem> {
        let in_project = || {
            let (folder, name) = key
                .rsplit_once('/')
                .filter(|(_, name)| is_valid_folder_name(name) && !key.starts_with(['$', '~']))?;
            let store = Root { path: self.base.join(folder), canonical: real(&self.base.join(folder)) };
            store.canonical.starts_with(&self.base).then(|| (store, name.into()))
        };
        self.place_of(key).or_else(|problem| in_project().ok_or(problem))
    }

    /// The store and the name that a key stands for. A lock can name only this store, and those of the agents.
    pub(crate) fn place_of(&self, key: &str) -> Result<(Root, String), Problem> {
        let refused = || {
            let message = format!(
                "the lock has `{}`, which lies neither in the store nor in an agent's folder",
                excerpt(key)
            );
            Problem::new("lock.corrupt", message, "set SKILL_HOME to its folder, or remove the entry")
                .at(&*self.lock)
        };
        let (folder, name) = key.rsplit_once('/').unwrap_or(("", key));
        if !is_valid_folder_name(name) {
            return Err(refused());
        }
        if self.key(name) == key || (folder == "$STORE" && self.usual.is_none()) {
            return Ok((self.store.clone(), name.into()));
        }
        if let Some(usual) = &self.usual {
            return usual.as_ref().map_err(Problem::clone)?.place_of(key);
        }
        let folder = if self.is_global { folder.strip_prefix("~/").ok_or_else(refused)? } else { folder };
        if !agents::skill_folders().any(|(known, _)| known.path(self.is_global) == folder) {
            return Err(refused());
        }
        let store = Root { path: self.base.join(folder), canonical: real(&self.base.join(folder)) };
        self.check(&store, false).map(|()| (store, name.into()))
    }
}

/// The store that `SKILL_HOME` or an approved `.skillrc` names, if it exists.
pub fn configured_store(cwd: &Path) -> Option<PathBuf> {
    let location =
        Location::find(&StoreSelection::default(), cwd).ok().filter(|location| location.wants_registry)?;
    Some(location.store.path).filter(|store| store.is_dir())
}

/// Whether a skill's folder may have this name: a single path segment that the search for skills does not skip.
pub(crate) fn is_valid_folder_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && !name.starts_with('.')
        && !name.contains(|c: char| c.is_control() || "/\\:".contains(c))
        && !SKIPPED.iter().chain(&[super::registry::REGISTRY, LOCK]).any(|taken| *taken == fold(name))
}

fn agent_store(agent: Option<&str>) -> Result<SkillFolder, Problem> {
    let Some(name) = agent else { return Ok(SHARED_SKILLS) };
    agents::find(name).and_then(|agent| agent.skills.folders.first().copied()).ok_or_else(|| {
        let mut names: Vec<_> =
            AGENTS.iter().filter(|agent| !agent.skills.folders.is_empty()).map(|agent| agent.name).collect();
        let last = names.pop().unwrap_or_default();
        let remedy = format!("name {} or {last}, or set SKILL_HOME", names.join(", "));
        Problem::new("usage", format!("the agent `{}` is not known", excerpt(name)), remedy)
    })
}

/// Saves the store's folder in the `.skillrc` of `cwd`, and approves it. Returns the folder's absolute path.
pub fn set_skills_dir(cwd: &Path, folder: &Path) -> Result<PathBuf, Problem> {
    let (project, mut settings) = (real(cwd), settings(cwd)?);
    let selection = StoreSelection { folder: Some(folder.into()), ..StoreSelection::default() };
    let Root { path, canonical } = Location::find(&selection, cwd)?.store;
    approve(
        &project,
        approved(&project)?
            .into_iter()
            .filter(|other| *other != canonical)
            .chain([canonical.clone()])
            .collect(),
    )?;
    settings.insert(KEY.into(), path.to_string_lossy().into());
    let file = project.join(SETTINGS);
    files::replace_with_json(&file, &settings).map_err(unwritable(&file)).map(|()| path)
}

#[derive(Serialize, Deserialize)]
struct Approval {
    version: u32,
    project: PathBuf,
    folders: Vec<PathBuf>,
}

fn approval_file(project: &Path) -> Result<PathBuf, Problem> {
    state_file("stores", project)
}

fn approved(project: &Path) -> Result<Vec<PathBuf>, Problem> {
    let file = approval_file(project)?;
    let damaged = || Problem::new("store.state", "cannot read the approval", "remove this file").at(&*file);
    let Some(bytes) = files::read_state_or_config(&file, MAX_BYTES).map_err(|_| damaged())? else {
        return Ok(Vec::new());
    };
    let approval =
        serde_json::from_slice::<Approval>(&bytes).ok().filter(|own| own.version == FORMAT_VERSION);
    approval.map(|approval| approval.folders).ok_or_else(damaged)
}

/// The folders outside the project that its `.skillrc`, or a linked agent folder, would put skills in.
pub fn outside(project: &Path) -> Result<Vec<PathBuf>, Problem> {
    let folders = agents::skill_folders()
        .map(|(folder, _)| project.join(folder.in_project))
        .chain(configured(project)?);
    let outside = folders.map(|folder| real(&folder)).filter(|folder| !folder.starts_with(project));
    Ok(Vec::from_iter(outside.collect::<std::collections::BTreeSet<_>>()))
}

pub fn approve(project: &Path, folders: Vec<PathBuf>) -> Result<(), Problem> {
    let (file, approval) =
        (approval_file(project)?, Approval { version: FORMAT_VERSION, project: project.into(), folders });
    files::replace_with_json(&file, &approval).map_err(unwritable(&file))
}

/// Returns whether there was an approval.
pub fn revoke(project: &Path) -> Result<bool, Problem> {
    let Some(file) = approval_file(project).ok().filter(|file| file.exists()) else { return Ok(false) };
    std::fs::remove_file(&file).map_err(unwritable(&file)).map(|()| true)
}
