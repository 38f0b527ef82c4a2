//! Where a store and its lock lie. A project's files may be a stranger's, so they cannot send skills out of it unasked.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::scratch::{state_file, unwritable};
use crate::base::files::{self, real, slashed};
use crate::base::places::{self, AGENT_FOLDERS};
use crate::base::problem::Problem;
use crate::base::words::{excerpt, fold, shell_word};
use crate::ledger::LOCK;
pub(crate) use crate::ledger::project::project_of;
use crate::ledger::project::{KEY, SETTINGS, configured, named, settings};
use crate::policy::FOLDER;
use crate::skill::{Root, SKIPPED};

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

/// What the operator has asked for.
#[derive(Clone, Debug, Default)]
pub(super) struct Choice {
    pub(super) folder: Option<PathBuf>,
    pub(super) agent: Option<String>,
    pub(super) is_global: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Location {
    pub(super) store: Root,
    pub(super) lock: PathBuf,
    /// What the lock's keys are relative to: the project, or else the home folder.
    base: PathBuf,
    is_global: bool,
    /// Whether it is where the `agent-skills` package manager would look too.
    pub(super) wants_registry: bool,
    /// With `--agent`, the store that there would be without it. One lock holds the skills of both.
    usual: Option<Result<Box<Self>, Problem>>,
}

impl Location {
    pub(super) fn find(choice: &Choice, cwd: &Path) -> Result<Self, Problem> {
        let homeless = || Problem::new("store.invalid", "there is no home folder", "set HOME");
        let (base, lock) = if choice.is_global {
            (places::home().ok_or_else(homeless)?, real(&places::user().ok_or_else(homeless)?).join(LOCK))
        } else {
            let project = project_of(cwd);
            (project.clone(), project.join(LOCK))
        };
        let is_agents = choice.is_global || choice.agent.is_some();
        let named = choice.folder.clone().or_else(|| named().filter(|_| !is_agents));
        let found = if is_agents || named.is_some() { None } else { configured(&base)? };
        let wants_registry = named.is_some() || found.is_some();
        let own = || agents_folder(choice.agent.as_deref(), choice.is_global).map(|folder| base.join(folder));
        let path = named.as_ref().map(|named| cwd.join(named)).or(found).map_or_else(own, Ok)?;
        let store =
            Root { canonical: real(&path), path: files::absolute(&path).unwrap_or_else(|_| real(&path)) };
        let usual = choice
            .agent
            .as_ref()
            .map(|_| Self::find(&Choice { agent: None, ..choice.clone() }, cwd).map(Box::new));
        let this = Self { store, lock, base, is_global: choice.is_global, wants_registry, usual };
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

    /// Whether a store is the project's own, or else the user's lock is the one in use. Any other may serve many projects.
    pub(super) fn owns(&self, store: &Root) -> bool {
        self.is_global || store.canonical.starts_with(&self.base)
    }

    /// Whether `--agent` chose it.
    pub(super) fn is_an_agents(&self) -> bool {
        self.usual.is_some()
    }

    pub(super) fn lock_folder(&self) -> &Path {
        self.lock.parent().unwrap_or(&self.lock)
    }

    /// A lock's key for a skill of the store.
    pub(super) fn key(&self, name: &str) -> String {
        match self.store.path.join(name).strip_prefix(&self.base) {
            Ok(relative) => format!("{}{}", if self.is_global { "~/" } else { "" }, slashed(relative)),
            Err(_) => format!("$STORE/{name}"),
        }
    }

    /// The same for a command that only reads, to which any folder of the project is safe.
    pub(super) fn place_to_read(&self, key: &str) -> Result<(Root, String), Problem> {
        let in_project = || {
            let (folder, name) =
                key.rsplit_once('/').filter(|(_, name)| is_name(name) && !key.starts_with(['$', '~']))?;
            let store = Root { path: self.base.join(folder), canonical: real(&self.base.join(folder)) };
            store.canonical.starts_with(&self.base).then(|| (store, name.into()))
        };
        self.place_of(key).or_else(|problem| in_project().ok_or(problem))
    }

    /// The store and the name that a key stands for. A lock can name only this store, and those of the agents.
    pub(super) fn place_of(&self, key: &str) -> Result<(Root, String), Problem> {
        let refused = || {
            let message = format!(
                "the lock has `{}`, which lies neither in the store nor in an agent's folder",
                excerpt(key)
            );
            Problem::new("lock.corrupt", message, "set SKILL_HOME to its folder, or remove the entry")
                .at(&*self.lock)
        };
        let (folder, name) = key.rsplit_once('/').unwrap_or(("", key));
        if !is_name(name) {
            return Err(refused());
        }
        if self.key(name) == key || (folder == "$STORE" && self.usual.is_none()) {
            return Ok((self.store.clone(), name.into()));
        }
        if let Some(usual) = &self.usual {
            return usual.as_ref().map_err(Problem::clone)?.place_of(key);
        }
        let folder = if self.is_global { folder.strip_prefix("~/").ok_or_else(refused)? } else { folder };
        if !AGENT_FOLDERS
            .iter()
            .any(|&(in_project, in_home, _)| folder == if self.is_global { in_home } else { in_project })
        {
            return Err(refused());
        }
        let store = Root { path: self.base.join(folder), canonical: real(&self.base.join(folder)) };
        self.check(&store, false).map(|()| (store, name.into()))
    }
}

/// The store that `SKILL_HOME` or an approved `.skillrc` names, if it exists.
pub(crate) fn configured_store(cwd: &Path) -> Option<PathBuf> {
    let location = Location::find(&Choice::default(), cwd).ok().filter(|location| location.wants_registry)?;
    Some(location.store.path).filter(|store| store.is_dir())
}

/// Whether a skill's folder may have this name: one part of a path, and one in which skills are looked for.
pub(super) fn is_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && !name.starts_with('.')
        && !name.contains(|c: char| c.is_control() || "/\\:".contains(c))
        && !SKIPPED.iter().chain(&[super::registry::REGISTRY, LOCK]).any(|taken| *taken == fold(name))
}

fn agents_folder(agent: Option<&str>, is_global: bool) -> Result<&'static str, Problem> {
    let name = places::agent_name(agent.unwrap_or("agents"));
    // Codex reads its own folder only for the sake of older versions.
    let name = if name == "codex" { "agents" } else { &name };
    let found = AGENT_FOLDERS.iter().find(|(folder, ..)| *folder == format!(".{name}/skills"));
    found.map(|&(in_project, in_home, _)| if is_global { in_home } else { in_project }).ok_or_else(|| {
        let message = format!("the agent `{}` is not known", excerpt(agent.unwrap_or_default()));
        Problem::new("usage", message, "name claude, codex, cursor, gemini or opencode, or set SKILL_HOME")
    })
}

/// Saves it in the `.skillrc` of `cwd`, and approves it. Returns its absolute path.
pub(crate) fn set_skills_dir(cwd: &Path, folder: &Path) -> Result<PathBuf, Problem> {
    let (project, mut settings) = (real(cwd), settings(cwd)?);
    let choice = Choice { folder: Some(folder.into()), ..Choice::default() };
    let Root { path, canonical } = Location::find(&choice, cwd)?.store;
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

#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
fn approved(project: &Path) -> Result<Vec<PathBuf>, Problem> {
    let file = approval_file(project)?;
    let damaged = || Problem::new("store.state", "cannot read the approval", "remove this file").at(&*file);
    let Some(bytes) = files::read_if_there(&file, MAX_BYTES).map_err(|_| damaged())? else {
        return Ok(Vec::new());
    };
    let approval =
        serde_json::from_slice::<Approval>(&bytes).ok().filter(|own| own.version == FORMAT_VERSION);
    approval.map(|approval| approval.folders).ok_or_else(damaged)
}

/// Where the project's `.skillrc`, and its links in place of agents' folders, lead out of it.
pub(crate) fn outside(project: &Path) -> Result<Vec<PathBuf>, Problem> {
    let folders = AGENT_FOLDERS.iter().map(|(folder, ..)| project.join(folder)).chain(configured(project)?);
    let outside = folders.map(|folder| real(&folder)).filter(|folder| !folder.starts_with(project));
    Ok(Vec::from_iter(outside.collect::<std::collections::BTreeSet<_>>()))
}

pub(crate) fn approve(project: &Path, folders: Vec<PathBuf>) -> Result<(), Problem> {
    let (file, approval) =
        (approval_file(project)?, Approval { version: FORMAT_VERSION, project: project.into(), folders });
    files::replace_with_json(&file, &approval).map_err(unwritable(&file))
}

/// Returns whether there was an approval.
pub(crate) fn revoke(project: &Path) -> Result<bool, Problem> {
    let Some(file) = approval_file(project).ok().filter(|file| file.exists()) else { return Ok(false) };
    std::fs::remove_file(&file).map_err(unwritable(&file)).map(|()| true)
}
