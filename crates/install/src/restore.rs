//! Fetches what a lock names. The lock is untrusted, so every field is checked.

use std::collections::HashMap;

use skillbridge_base::problem::Problem;
use skillbridge_base::words::shell_word;
use skillbridge_runtime::Error;
use skillbridge_skill::ledger::{Difference, Installation, Record, digests_of};

use super::fetch::{self, FetchRequest, Fetched};
use super::inventory::{LockEntry, pinned};
use super::package::{self, SourceSkill, Staged};
use super::plan::{Origin, Planned, Preview, UNVERIFIED};
use super::scratch::Scratch;
use super::source::{self, Source, is_commit};
use super::transaction::Transaction;
use super::{InstallOptions, Session, into_error, tree};

/// Fetches each source once.
pub(crate) struct Fetcher<'a> {
    pub(crate) scratch: &'a Scratch,
    pub(crate) known: HashMap<FetchRequest, Result<Fetched, Problem>>,
}

/// What one entry of the lock needs.
enum Restore {
    NotNeeded,
    /// The locked bytes are in place, but their source could not be checked.
    Unconfirmed(Problem),
    Planned(Box<Planned>),
}

impl Session<'_> {
    pub(crate) fn preview_restore(&mut self, options: &InstallOptions) -> Result<Preview, Error> {
        if options.trust.is_some() && options.skills.is_empty() && !options.all {
            return Err(Error::usage(
                "--trust would go to whatever the lock names", "add --skill NAME, or --all",
            ));
        }
        let mut preview = self.new_preview(options)?;
        let mut fetcher = Fetcher { scratch: &preview.scratch, known: HashMap::new() };
        for pinned in self.pinned(options)? {
            match self.plan_restore(&pinned, options, &mut fetcher)? {
                Restore::NotNeeded => {}
                Restore::Unconfirmed(warning) => preview.warnings.push(warning),
                Restore::Planned(planned) => preview.planned.push(*planned),
            }
        }
        let unlocked = super::inventory::unlocked(&self.store.location).map_err(into_error)?;
        preview.warnings.extend(unlocked.into_iter().filter_map(|skill| skill.problem));
        Ok(preview)
    }

    fn plan_restore(
        &self,
        pinned: &LockEntry,
        options: &InstallOptions,
        fetcher: &mut Fetcher,
    ) -> Result<Restore, Error> {
        let (LockEntry { name, locked, .. }, folder) = (pinned, pinned.folder());
        let present = tree::snapshot(&folder).ok();
        let is_in_place = present.as_ref().is_some_and(|snapshot| locked.drift(snapshot).is_none());
        let record = Record::current_at(&folder).map_err(into_error)?;
        let is_asked_more = options.trust.is_some() || options.with_dependencies;
        if options.trust.is_some() && record.as_ref().is_some_and(|own| own.digest != locked.digest) {
            let message = format!("the lock has other bytes for `{name}` than those that you installed");
            let remedy = "run `skillbridge install`, and review the skill before you trust it";
            return Err(into_error(Problem::new("store.changed", message, remedy)));
        }
        // After a teammate updates the lock, the bytes that were installed here are outdated, not edited.
        let edited =
            present.filter(|now| !is_in_place && record.as_ref().is_none_or(|own| own.digest != now.digest));
        let verified = record
            .filter(|own| is_in_place && own.digest == locked.digest && !own.source.starts_with(UNVERIFIED));
        let obtained = match verified {
            Some(_) if !is_asked_more => return Ok(Restore::NotNeeded),
            Some(Installation { source, track, is_foreign, .. }) => SourceSkill::at(&folder, name)
                .stage(&self.request.runtime().rules(), &self.store.location, fetcher.scratch)
                .map(|staged| (staged, Origin { source, track, is_foreign, locked: locked.clone() })),
            None => self.fetch_locked(pinned, true, fetcher),
        };
        let problem = match obtained {
            Ok((mut staged, origin)) if locked.drift(&staged.inspection.snapshot).is_none() => {
                if let Some(warning) =
                    edited.and_then(|edited| replacing(&locked.difference(&digests_of(&edited))))
                {
                    staged.warnings.push(warning);
                }
                let origin = Origin { locked: locked.clone(), ..origin };
                return Ok(Restore::Planned(
                    self.plan(staged, origin, pinned.destination(), options)?.into(),
                ));
            }
            Ok((staged, _)) => mismatch(pinned, &staged),
            Err(problem) => problem,
        };
        if is_in_place && !is_asked_more {
            let message =
                format!("`{name}` is as locked, but its source is not confirmed: {}", problem.message);
            return Ok(Restore::Unconfirmed(problem.with_message(message)));
        }
        let message = format!("cannot restore `{name}`: {}", problem.message);
        Err(into_error(problem.with_message(message)))
    }

    /// The lock's entries that the options name, or all of them if the options name none.
    pub(crate) fn pinned(&self, options: &InstallOptions) -> Result<Vec<LockEntry>, Error> {
        let _lock = Transaction::begin(&self.store.location.lock).map_err(into_error)?;
        let location = &self.store.location;
        // In a store that several projects share, another project's lock may pin the skill.
        for name in options
            .skills
            .iter()
            .filter(|name| super::location::is_valid_folder_name(name) && !location.owns(&location.store))
        {
            let record = Record::read(&location.store.canonical.join(name)).map_err(into_error)?;
            if let Some(lock) =
                record.map(|record| record.lock).filter(|lock| *lock != location.lock && lock.exists())
            {
                let message = format!("`{name}` is pinned in {}", lock.display());
                return Err(into_error(Problem::new(
                    "lock.not_found", message, "run the command in that folder",
                )));
            }
        }
        let mut all = pinned(location, false).map_err(into_error)?;
        all.retain(|one| !location.is_chosen_by_agent() || one.store.canonical == location.store.canonical);
        if let Some(name) = options.skills.iter().find(|name| !all.iter().any(|one| one.is_called(name))) {
            let message = format!("the lock has no skill `{}`", skillbridge_base::words::excerpt(name));
            return Err(into_error(Problem::new(
                "skill.not_found",
                message,
                "`skillbridge verify` lists those that it has; for the user's own, add --global",
            )));
        }
        all.retain(|one| options.skills.is_empty() || options.skills.iter().any(|name| one.is_called(name)));
        Ok(all)
    }

    /// Fetches a locked skill: the pinned revision if `is_exact`, and otherwise the latest.
    pub(crate) fn fetch_locked(
        &self,
        LockEntry { name, locked, .. }: &LockEntry,
        is_exact: bool,
        fetcher: &mut Fetcher,
    ) -> Result<(Staged, Origin), Problem> {
        let address = Source::parse(&locked.source, self.store.location.lock_folder())?.address;
        let source = Source { reference: locked.reference.clone(), ..Source::whole(address) }.checked()?;
        if let Some(commit) = locked.commit.as_ref().filter(|commit| !is_commit(commit)) {
            return Err(source::invalid(commit, "is no commit"));
        }
        let (commit, version) =
            if is_exact { (locked.commit.clone(), locked.version.clone()) } else { (None, None) };
        let keeps_card = is_exact && locked.files.contains_key(fetch::CARD);
        let skill = locked.path.split('/').next().unwrap_or_default();
        let wanted =
            FetchRequest { commit, version, keeps_card, ..self.request_for(source, &[skill.into()]) };
        self.fetch_one(&wanted, &locked.path, name, fetcher)
    }

    /// Fetches the skill at this path of a source, or else the one with this name.
    pub(crate) fn fetch_one(
        &self,
        wanted: &FetchRequest,
        path: &str,
        name: &str,
        fetcher: &mut Fetcher,
    ) -> Result<(Staged, Origin), Problem> {
        let fetch = || fetch::fetch(wanted, &self.store.network, fetcher.scratch);
        let fetched = fetcher.known.entry(wanted.clone()).or_insert_with(fetch).clone()?;

        let near = Source { path: path.into(), ..wanted.source.clone() }.checked()?;
        let is_there = |offered: &Vec<SourceSkill>| offered.iter().any(|one| one.path == near.path);
        // If the skill is not at the locked path, its author may have moved it, so look for it by name.
        let (offered, which) = match package::offered(&near, &fetched).ok().filter(is_there) {
            Some(offered) => (offered, format!("./{}", near.path)),
            None => (package::offered(&wanted.source, &fetched)?, name.into()),
        };
        let one = package::pick(&offered, &which)?;
        Ok((
            one.stage(&self.request.runtime().rules(), &self.store.location, fetcher.scratch)?,
            self.origin(wanted, &fetched, one),
        ))
    }
}

fn mismatch(LockEntry { name, locked, .. }: &LockEntry, staged: &Staged) -> Problem {
    let difference = locked.difference(&digests_of(&staged.inspection.snapshot));
    let files: Vec<_> = difference.files().map(|(_, file)| file).take(5).collect();
    let message = format!(
        "the source no longer has the locked bytes ({})",
        if files.is_empty() { "the digest differs".into() } else { files.join(", ") }
    );
    Problem::new(
        "lock.mismatch",
        message,
        format!("review the change with `skillbridge update {}`", shell_word(name)),
    )
}

fn replacing(Difference { changed, added, .. }: &Difference) -> Option<Problem> {
    let files: Vec<_> = changed.iter().chain(added).map(String::as_str).collect();
    let more = if files.len() > 10 { format!(", and {} more", files.len() - 10) } else { String::new() };
    let message = format!(
        "these are not as locked, and are replaced: {}{more}",
        files.iter().take(10).copied().collect::<Vec<_>>().join(", ")
    );
    (!files.is_empty()).then(|| {
        Problem::new(
            "lock.drifted",
            message,
            "make your edits in the skill's source, and run `skillbridge update`",
        )
    })
}
