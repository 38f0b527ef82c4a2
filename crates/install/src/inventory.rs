//! What a store holds, and how that compares with its lock.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{did_you_mean, excerpt};
use skillbridge_runtime::{Error, Request, Runtime, SkillInfo};
use skillbridge_skill::ledger::{Ledger, Lock, Locked, Record, digests_of};
use skillbridge_skill::{Entry, Folder, Root, body, declared_tools, is_skill_folder, slug};

use super::location::{Location, is_valid_folder_name};
use super::plan::{Destination, Purpose};
use super::registry::Registry;
use super::transaction::Transaction;
use super::{Installed, Session, Status, Verified, into_error, tree};

/// An entry of the lock, with the store and folder that its key names.
pub(crate) struct LockEntry {
    pub(crate) store: Root,
    pub(crate) name: String,
    key: String,
    pub(crate) locked: Locked,
}

impl LockEntry {
    pub(crate) fn folder(&self) -> PathBuf {
        self.store.canonical.join(&self.name)
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.key == name || self.name == name || self.name == slug(name)
    }

    pub(crate) fn destination(&self) -> Destination {
        let Self { store, name, key, locked } = self;
        Destination {
            store: store.clone(),
            name: name.clone(),
            key: key.clone(),
            purpose: Purpose::Replace(locked.clone().into()),
        }
    }
}

pub(crate) fn pinned(location: &Location, only_reads: bool) -> Result<Vec<LockEntry>, Problem> {
    if location.lock.symlink_metadata().is_err() {
        let remedy = match location.lock.with_file_name(super::import::FILE).exists() {
            true => "import the skills of `npx skills` with `skillbridge install skills-lock.json`",
            false => {
                "install a skill with `skillbridge install SOURCE`; for the user's own lock, add --global"
            }
        };
        return Err(Problem::new(
            "lock.not_found",
            format!("there is no {}", location.lock.display()),
            remedy,
        ));
    }
    let mut all: Vec<LockEntry> = Vec::new();
    for (key, locked) in Lock::read(&location.lock)?.skills {
        let (store, name) = if only_reads { location.place_to_read(&key) } else { location.place_of(&key) }?;
        if all.iter().any(|other| other.name == name && other.store.canonical == store.canonical) {
            let message = format!("the lock has two entries for {}", store.canonical.join(name).display());
            return Err(Problem::new("lock.corrupt", message, "remove one of them").at(&*location.lock));
        }
        all.push(LockEntry { store, name, key, locked });
    }
    Ok(all)
}

/// The key that the lock already has for this skill of the store, or else the one that it would get.
pub(crate) fn key_in(lock: &Lock, location: &Location, name: &str) -> String {
    let is_own = |key: &&String| {
        key.rsplit('/').next() == Some(name)
            && location.place_of(key).is_ok_and(|(store, _)| store.canonical == location.store.canonical)
    };
    lock.skills.keys().find(is_own).cloned().unwrap_or_else(|| location.key(name))
}

pub(crate) fn verify(location: &Location, runtime: &Runtime) -> Result<Vec<Verified>, Problem> {
    let _lock = Transaction::to_read(&location.lock)?;
    let check = |LockEntry { store, name, locked, .. }| {
        let path = store.path.join(&name);
        let snapshot = tree::snapshot(&path);
        let difference = locked.difference(&snapshot.as_ref().map(digests_of).unwrap_or_default());
        let has_bytecode = snapshot.as_ref().is_ok_and(|snapshot| snapshot.digest_with_bytecode.is_some());
        let skill_policy =
            snapshot.as_ref().ok().map(|snapshot| runtime.policy_for(Folder::at(&path), snapshot));
        let signature = skill_policy.as_ref().and_then(|own| own.signature().cloned());
        let problem = snapshot.map_or_else(Some, |snapshot| locked.drift(&snapshot));
        let is_as_locked = problem.is_none();
        let revoked = || Some(skill_policy.as_ref()?.revocation.as_ref()?.problem());
        let problem = problem.or_else(revoked).or_else(|| signature.as_ref()?.failure.clone());
        let ok = problem.is_none();
        let is_explained = difference.files().next().is_some()
            && problem.as_ref().is_some_and(|problem| problem.code == "lock.drifted" || !path.exists());
        let unchecked = has_bytecode.then(|| {
            let message = "it has bytecode in `__pycache__`, which is not checked, and which Python uses outside the sandbox";
            Problem::new("lock.bytecode", message, "remove those folders if you did not run the skill yourself")
        });
        Verified {
            name,
            path,
            ok,
            is_as_locked,
            difference,
            signature,
            problem: problem.filter(|_| !is_explained).or(unchecked),
        }
    };
    Ok(pinned(location, true)?.into_iter().map(check).chain(unlocked(location)?).collect())
}

/// Skills that are still installed although the lock has dropped them, as when a teammate removed one.
pub(crate) fn unlocked(location: &Location) -> Result<Vec<Verified>, Problem> {
    let lock = Lock::read(&location.lock)?;
    let describe = |Record { path, key, .. }| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let remedy = format!(
            "run `skillbridge uninstall {}`, with its --agent or --global",
            skillbridge_base::words::shell_word(&name)
        );
        let problem =
            Problem::new("lock.dropped", format!("`{key}` is installed, and no longer in the lock"), remedy);
        Verified {
            name,
            path,
            ok: false,
            is_as_locked: false,
            difference: Default::default(),
            signature: None,
            problem: Some(problem),
        }
    };
    Ok(Record::all_of(&location.lock)
        .into_iter()
        .filter(|record| !lock.skills.contains_key(&record.key))
        .map(describe)
        .collect())
}

/// The folder names of the store's skills: those in the registry first, then those in the lock or on disk.
fn names(location: &Location, registry: &Registry) -> Result<Vec<String>, Problem> {
    let store = &location.store.canonical;
    let lock = Lock::read(&location.lock)?;
    let locked = lock.skills.keys().filter_map(|key| location.place_of(key).ok());
    let locked = locked.filter(|(other, _)| other.canonical == *store).map(|(_, name)| name);
    let present = std::fs::read_dir(store).into_iter().flatten().flatten();
    let present = present
        .filter(|entry| is_skill_folder(&entry.path()))
        .filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = locked.chain(present.filter(|name| is_valid_folder_name(name))).collect();
    names.sort();
    let mut seen = std::collections::HashSet::new();
    Ok(registry
        .names()
        .map(Into::into)
        .chain(names)
        .filter(|name: &String| seen.insert(name.clone()))
        .collect())
}

/// The folder name of the skill that has this folder name, id or name.
pub(crate) fn folder_name(request: &mut Request, location: &Location, wanted: &str) -> Result<String, Error> {
    let names = Registry::read(&location.store.canonical)
        .and_then(|registry| names(location, &registry))
        .map_err(into_error)?;
    let names: Vec<_> = names.into_iter().filter(|name| is_valid_folder_name(name)).collect();
    if names.iter().any(|name| name == wanted) {
        return Ok(wanted.into());
    }
    let by_id = request.over(&location.store.path, |request| {
        let runtime = request.runtime();
        let alias = runtime.id_of(wanted).ok();
        Ok(names.iter().find(|name| {
            alias.is_some()
                && runtime.alias_at(&location.store.path.join(name)).and_then(|own| runtime.id_of(&own).ok())
                    == alias
        }))
    })?;
    by_id.cloned().ok_or_else(|| {
        let remedy = did_you_mean(wanted, names.iter().map(String::as_str));
        let remedy = remedy
            .unwrap_or_else(|| "see `skillbridge list`; another store needs its --agent or --global".into());
        Error::NotFound(Problem::new(
            "skill.not_found",
            format!("the skill `{}` is not installed", excerpt(wanted)),
            remedy,
        ))
    })
}

impl Session<'_> {
    /// Calls `act` with the alias of the store's skill that has this name.
    pub(crate) fn with_skill<T>(
        &mut self,
        name: &str,
        act: impl FnOnce(&mut Request, &str) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let location = &self.store.location;
        drop(Transaction::to_read(&location.lock).map_err(into_error)?);
        let name = folder_name(self.request, location, name)?;
        self.request.over(&location.store.path, |request| {
            let alias = request.runtime().alias_at(&location.store.path.join(&name));
            act(request, &alias.ok_or_else(|| Error::NotFound(missing(&name)))?)
        })
    }

    pub(crate) fn list(&mut self) -> Result<Vec<Installed>, Error> {
        let location = &self.store.location;
        let _lock = Transaction::to_read(&location.lock).map_err(into_error)?;
        let registry = Registry::read(&location.store.canonical).map_err(into_error)?;
        let listing = self.request.over(&location.store.path, |request| Ok(request.list()))?;
        let canonical = |skill: &SkillInfo| skill.path.canonicalize().unwrap_or_default();
        let (loaded, ledger) =
            (listing.skills.into_iter().map(|skill| (canonical(&skill), skill)), Ledger::default());
        let loaded: BTreeMap<_, _> = loaded.collect();
        let describe = |name: String| {
            let skill = loaded.get(&location.store.path.join(&name).canonicalize().unwrap_or_default());
            describe(location, name, skill.cloned(), (&registry, &ledger))
        };
        Ok(names(location, &registry).map_err(into_error)?.into_iter().map(describe).collect())
    }

    pub(crate) fn show(&mut self, name: &str) -> Result<Installed, Error> {
        let location = &self.store.location;
        let _lock = Transaction::to_read(&location.lock).map_err(into_error)?;
        let name = folder_name(self.request, location, name)?;
        let (skill, text) = self.request.over(&location.store.path, |request| {
            let alias = request.runtime().alias_at(&location.store.path.join(&name));
            let skill = alias.and_then(|alias| request.runtime().info(&alias).ok());
            let text = skill.as_ref().map(|skill| request.read(&skill.id, "SKILL.md"));
            Ok((skill, text))
        })?;
        let registry = Registry::read(&location.store.canonical).map_err(into_error)?;
        let mut installed = describe(location, name, skill, (&registry, &Ledger::default()));
        match text.transpose() {
            Ok(text) => installed.body = text.map(|text| body(text.text().unwrap_or_default()).trim().into()),
            Err(Error::Denied(denial)) => {
                let message = format!("the gate withholds its content ({}): {}", denial.code, denial.reason);
                installed.problem.get_or_insert(Problem::new(
                    "skill.withheld",
                    message,
                    denial.remedy.unwrap_or_default(),
                ));
            }
            Err(error) => return Err(error),
        }
        Ok(installed)
    }
}

fn missing(name: &str) -> Problem {
    let remedy = "restore it with `skillbridge install`, or forget it with `skillbridge uninstall`";
    Problem::new(
        "skill.not_found",
        format!("the folder of `{}` is missing from the store", excerpt(name)),
        remedy,
    )
}

fn describe(
    location: &Location,
    name: String,
    skill: Option<SkillInfo>,
    (registry, ledger): (&Registry, &Ledger),
) -> Installed {
    let registered =
        |pointer: &str| registry.get(&name)?.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let root_path = if is_valid_folder_name(&name) {
        location.store.path.join(&name)
    } else {
        location.store.path.clone()
    };
    let record = Record::current_at(&location.store.canonical.join(&name)).ok().flatten();
    let mut installed = Installed {
        description: skill
            .as_ref()
            .map(|skill| skill.manifest.description.clone())
            .or_else(|| registered("/frontmatter/description"))
            .unwrap_or_default(),
        installed_at: record.map(|record| record.installed_at).or_else(|| registered("/installedAt")),
        status: Status::Missing,
        problem: Some(missing(&name)),
        source: None,
        tools: Vec::new(),
        body: None,
        skill,
        root_path,
        name,
    };
    if !is_valid_folder_name(&installed.name) || !installed.root_path.exists() {
        return Installed { skill: None, ..installed };
    }
    let folder = Folder::at(&installed.root_path);
    let mut look = || {
        let snapshot = tree::snapshot(&folder.path)?;
        let provenance = ledger.provenance(&folder, &snapshot)?;
        installed.source = provenance.source;
        if provenance.drift.is_none() {
            Entry::load(folder.clone(), None).skill().map_err(Problem::clone)?;
        }
        installed.tools = declared_tools(&snapshot)
            .or_else(|problem| if provenance.drift.is_some() { Ok(Vec::new()) } else { Err(problem) })?;
        Ok(provenance.drift)
    };
    let (status, problem) = match look() {
        Ok(None) => (Status::Installed, None),
        Ok(drift) => (Status::Drifted, drift),
        Err(problem) => (Status::Error, Some(problem)),
    };
    Installed { status, problem, ..installed }
}
