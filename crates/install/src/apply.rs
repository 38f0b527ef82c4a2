//! Applies a plan to a store: installs and removes skills, each with a permit.

use std::sync::Arc;

use skillbridge_base::problem::Problem;
use skillbridge_base::words::shell_word;
use skillbridge_policy::{Action, Placement};
use skillbridge_runtime::{Error, Permit, StoreCandidate};
use skillbridge_scan::Inspection;
use skillbridge_skill::ledger::{Ledger, Lock, Record};
use skillbridge_skill::{Entry, Folder, is_skill_folder};

use super::dependencies::Built;
use super::inventory::{self, key_in};
use super::plan::{Planned, Preview, Purpose};
use super::registry::{self, Registry};
use super::scratch::Scratch;
use super::transaction::{ChangeOptions, IncomingSkill, Transaction};
use super::{Package, Removed, Session, dependencies, into_error};

impl Session<'_> {
    pub(crate) fn place(&mut self, preview: Preview) -> Result<Vec<Package>, Error> {
        let Preview { planned, errors, ambiguity, index_hosts, lock, scratch, .. } = preview;
        if lock != self.store.location.lock {
            return Err(Error::usage(
                "the preview is of another store", "install it with the store that made it",
            ));
        }
        match ambiguity.map(into_error).or(errors.into_iter().next().map(Error::Skill)) {
            Some(error) => Err(error),
            None => self.place_all(planned, &index_hosts, &scratch),
        }
    }

    pub(crate) fn place_all(
        &mut self,
        mut planned: Vec<Planned>,
        index_hosts: &[String],
        scratch: &Scratch,
    ) -> Result<Vec<Package>, Error> {
        // Check early, so that nothing is built or recorded in vain. `commit_all` checks again under the lock.
        drop(self.begin_for(&planned).map_err(into_error)?);
        // Ask about denied skills first. Nothing is installed after a denial, so the log must show no permits.
        planned.sort_by_key(|one| one.package.decision.allowed);
        let (mut permits, mut outcomes, mut environments) = (Vec::new(), Vec::new(), Vec::new());
        let mut place = || {
            for one in &planned {
                let (permit, outcome) = self.request.admit(Action::Install, &one.store_candidate)?;
                permits.push(permit);
                outcomes.push(outcome);
            }
            for one in &mut planned {
                if one.with_dependencies && !one.package.dependencies.is_empty() {
                    let skill = (&*one.package.name, &*one.store_candidate.entry.folder.canonical);
                    let built = dependencies::build(
                        self.request, &self.store.installers, skill, index_hosts, scratch,
                    )?;
                    one.installation.environment = Some(built.environment.clone());
                    environments.push(built);
                }
            }
            self.commit_all(&mut planned, std::mem::take(&mut permits), &environments).map_err(into_error)
        };
        let result = place();
        for outcome in outcomes {
            outcome.record(&result);
        }
        if result.is_err() {
            for environment in environments {
                environment.discard();
            }
        }
        result.map(|()| planned.into_iter().map(|one| one.package).collect())
    }

    fn commit_all(
        &self,
        planned: &mut [Planned],
        permits: Vec<Permit<Placement>>,
        environments: &[Built],
    ) -> Result<(), Problem> {
        let location = &self.store.location;
        let mut transaction = self.begin_for(planned)?;
        for (one, permit) in planned.iter_mut().zip(permits) {
            let StoreCandidate { store, inspection, .. } = &one.store_candidate;
            let incoming = IncomingSkill {
                locked: one.locked.clone(),
                installation: one.installation.clone(),
                registered: registry::entry(&one.package, &one.installation.installed_at),
            };
            let wants_registry = location.wants_registry && store.canonical == location.store.canonical;
            let change_options = ChangeOptions { wants_registry, moves_folder: true };
            one.package.kept = transaction.add(
                permit,
                &inspection.snapshot,
                one.key.clone(),
                Some(incoming),
                change_options,
            )?;
        }
        environments.iter().try_for_each(Built::keep)?;
        transaction.commit()
    }

    /// Begins a transaction and checks each destination, which another process may have changed since the preview.
    fn begin_for(&self, planned: &[Planned]) -> Result<Transaction, Problem> {
        let transaction = Transaction::begin(&self.store.location.lock)?;
        let lock = Lock::read(&self.store.location.lock)?;
        planned.iter().try_for_each(|one| self.check_destination(one, &lock))?;
        Ok(transaction)
    }

    /// Fails if installing would replace something that it must not.
    fn check_destination(&self, planned: &Planned, lock: &Lock) -> Result<(), Problem> {
        let Planned {
            store_candidate: StoreCandidate { store, name, .. },
            key,
            locked,
            installation,
            purpose,
            ..
        } = planned;
        Registry::read(&store.canonical)?;
        let folder = store.canonical.join(name);
        let record = Record::read(&folder)?;
        let is_ours = self.store.location.owns(store)
            || record.as_ref().is_some_and(|record| record.lock == self.store.location.lock);
        let record = record.and_then(|record| record.current);
        let is_in_place = || super::tree::is_as_locked(&folder, locked);
        let protected = |why: &str| {
            let message = format!("{} would be replaced, but {why}", folder.display());
            Problem::new(
                "store.exists",
                message,
                format!("move it away, or run `skillbridge uninstall {}`", shell_word(name)),
            )
        };
        let is_same = record
            .as_ref()
            .is_some_and(|own| own.source == installation.source && own.digest == installation.digest);
        let is_free = match purpose {
            Purpose::Replace(seen) if ![Some(&**seen), Some(locked)].contains(&lock.skills.get(key)) => {
                return Err(Problem::new(
                    "store.changed",
                    format!("`{name}` has changed in the lock meanwhile"),
                    "run the command again",
                ));
            }
            _ if folder.symlink_metadata().is_err() => true,
            Purpose::Import if lock.skills.contains_key(key) => false,
            Purpose::Replace(_) | Purpose::Import if is_in_place() => true,
            Purpose::Replace(_) | Purpose::Import if !is_ours => {
                return Err(protected("this project did not install it"));
            }
            Purpose::Replace(_) | Purpose::Import if folder.join(".git").exists() => {
                return Err(protected("it holds a git repository"));
            }
            // A lock may name any folder of the store.
            Purpose::Replace(_) | Purpose::Import => {
                record.is_some()
                    || is_skill_folder(&folder)
                    || folder.read_dir().is_ok_and(|mut all| all.next().is_none())
            }
            Purpose::New { may_be_there } => {
                *may_be_there
                    && is_same
                    && lock.skills.get(key).is_none_or(|own| own.digest == locked.digest)
                    && is_in_place()
            }
        };
        if is_free {
            return Ok(());
        }
        let word = shell_word(name);
        let remedy = if record.is_some() || is_skill_folder(&folder) {
            format!("run `skillbridge update {word}`, or `skillbridge uninstall {word}` first")
        } else {
            "it is no skill, so move it away yourself".into()
        };
        Err(Problem::new(
            "store.exists",
            format!("`{name}` already exists in {}", store.path.display()),
            remedy,
        ))
    }

    pub(crate) fn uninstall(&mut self, name: &str) -> Result<Removed, Error> {
        let location = &self.store.location;
        let scratch = Scratch::new().map_err(into_error)?;
        drop(Transaction::begin(&location.lock).map_err(into_error)?);
        let name = inventory::folder_name(self.request, location, name)?;
        let place = location.store.canonical.join(&name);
        // In a store that several projects share, the entry is removed from whichever lock pinned the skill.
        let record = Record::read(&place).map_err(into_error)?;
        let elsewhere = record.as_ref().filter(|record| record.lock != location.lock && record.lock.exists());
        let mut transaction = Transaction::begin(elsewhere.map_or(&location.lock, |record| &record.lock))
            .map_err(into_error)?;
        let own_key = key_in(&Lock::read(&location.lock).map_err(into_error)?, location, &name);
        let key = elsewhere.map_or(own_key, |record| record.key.clone());

        // A lock or a registry may name any folder of the store. A folder that is no skill only loses its entries.
        let is_skill = is_skill_folder(&place) || record.is_some();
        let store_candidate = self.candidate_for_removal(&name, &scratch).map_err(into_error)?;
        let (permit, outcome) = self.request.admit(Action::Uninstall, &store_candidate)?;
        let added = transaction.add(
            permit,
            &store_candidate.inspection.snapshot,
            key,
            None,
            ChangeOptions { wants_registry: false, moves_folder: is_skill },
        );
        let result = added.and_then(|kept| transaction.commit().map(|()| kept)).map_err(into_error);
        outcome.record(&result);
        result.map(|kept| Removed { name, kept })
    }

    /// What the gate is asked about. A skill that is broken or gone gets a placeholder, so that it can be removed too.
    fn candidate_for_removal(&self, name: &str, scratch: &Scratch) -> Result<StoreCandidate, Problem> {
        let store = self.store.location.store.clone();
        let (rules, folder) = (self.request.runtime().rules(), Folder::at(&store.path.join(name)));
        let empty = || Inspection::take(&Folder::at(&scratch.folder()?), &rules);
        let inspection = Arc::new(Inspection::take(&folder, &rules).or_else(|_| empty())?);
        let provenance = Ledger::default().provenance(&folder, &inspection.snapshot)?;
        let mut entry = Entry::load(folder.clone(), None);
        if entry.skill().is_err() || inspection.snapshot.files().next().is_none() {
            entry = Entry::placeholder(folder);
        }
        Ok(StoreCandidate { entry, inspection, provenance, store, name: name.into() })
    }
}
