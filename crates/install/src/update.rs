//! Updates locked skills to what their sources have now.

use std::collections::HashMap;

use skillbridge_base::problem::Problem;
use skillbridge_base::words::shell_word;
use skillbridge_runtime::Error;
use skillbridge_scan::{Finding, Inspection};
use skillbridge_skill::ledger::{Locked, Record, Track};
use skillbridge_skill::{Folder, signature};

use super::inventory::LockEntry;
use super::restore::Fetcher;
use super::scratch::Scratch;
use super::{InstallOptions, Session, Update, Updated, into_error, tree};

type Confirm<'a> = &'a mut dyn FnMut(&Update) -> bool;

impl Session<'_> {
    /// Updates each skill separately, so that one unreachable source does not block the others.
    pub(crate) fn update(
        &mut self,
        options: &InstallOptions,
        confirm: Confirm,
    ) -> Result<Vec<Updated>, Error> {
        let scratch = Scratch::new().map_err(into_error)?;
        let mut fetcher = Fetcher { scratch: &scratch, known: HashMap::new() };
        let all = self.pinned(options)?;
        let one = |pinned: LockEntry| {
            let mut update = None;
            let error = self.update_one(&pinned, options, &mut fetcher, &mut *confirm, &mut update).err();
            Updated { name: pinned.name, update, error }
        };
        Ok(all.into_iter().map(one).collect())
    }

    fn update_one(
        &mut self,
        pinned: &LockEntry,
        options: &InstallOptions,
        fetcher: &mut Fetcher,
        confirm: Confirm,
        update: &mut Option<Update>,
    ) -> Result<(), Error> {
        let (staged, origin) = self.fetch_locked(pinned, false, fetcher).map_err(into_error)?;
        let (new, folder) = (staged.inspection.clone(), pinned.folder());
        let (locked, has_same_bytes) = (&pinned.locked, pinned.locked.drift(&new.snapshot).is_none());
        // The commit is renewed even for the same bytes, since the old one may be gone.
        let revision = |locked: &Locked| (locked.commit.clone(), locked.version.clone(), locked.path.clone());
        if has_same_bytes
            && revision(locked) == revision(&origin.locked)
            && !options.with_dependencies
            && tree::is_as_locked(&folder, locked)
        {
            return Ok(());
        }
        if staged.name != pinned.name {
            let word = shell_word(&pinned.name);
            let message = format!("`{}` now calls itself `{}`", pinned.name, staged.name);
            return Err(into_error(Problem::new(
                "update.renamed",
                message,
                format!("run `skillbridge uninstall {word}`, and install it anew"),
            )));
        }
        // The trust that the operator gave is kept only while the source stays the same.
        let before = Record::current_at(&folder).map_err(into_error)?;
        let track = Track { reference: locked.reference.clone(), path: locked.path.clone() };
        // Without a record, only the lock names the source, and an untrusted lock could name a private repository of
        // the user's.
        let has_other_source = before.as_ref().map_or(!has_same_bytes, |before| {
            before.source.trim_start_matches(super::plan::UNVERIFIED) != origin.source
                || before.track != track
        });
        let recorded = before.as_ref().map(|before| before.digest);
        let options = InstallOptions {
            trust: options
                .trust
                .or(before.as_ref().filter(|_| !has_other_source).and_then(|before| before.trust)),
            with_dependencies: options.with_dependencies
                || before.is_some_and(|before| {
                    before.environment.is_some() && before.digest != new.snapshot.digest
                }),
            ..options.clone()
        };
        let planned = self.plan(staged, origin, pinned.destination(), &options)?;

        let old = Inspection::take(&Folder::at(&folder), &self.request.runtime().rules()).ok();
        let earlier = old.as_ref().and_then(|old| {
            self.request.runtime().policy_for(Folder::at(&folder), &old.snapshot).signature().cloned()
        });
        let signature = planned.package.skill.signature.as_ref();
        let has_other_signer = !has_same_bytes
            && match earlier.as_ref().filter(|earlier| earlier.failure.is_none()) {
                Some(earlier) => earlier.signer != signature.and_then(|own| own.signer.clone()),
                None => {
                    locked.files.contains_key(signature::FILE)
                        || signature.is_some_and(|own| own.signer.is_some())
                }
            };
        // A missing skill that comes back with the locked bytes has no new findings or capabilities.
        let old = old.as_ref().or(has_same_bytes.then_some(&*new));
        let new_capabilities =
            old.map_or_else(|| new.capabilities.clone(), |old| new.capabilities.beyond(&old.capabilities));
        let update = update.insert(Update {
            package: planned.package.clone(),
            files: pinned.locked.difference(&planned.locked.files),
            new_findings: new_findings(&new, old),
            new_capabilities,
            has_other_source,
            has_other_signer,
            earlier_signer: earlier.and_then(|earlier| earlier.signer),
            // The folder is not edited if a concurrent update has already put the new bytes there.
            replaces_edits: old.filter(|old| Some(old.snapshot.digest) != recorded).is_some_and(|old| {
                [&pinned.locked, &planned.locked].iter().all(|locked| locked.drift(&old.snapshot).is_some())
            }),
        });
        // Do not ask for confirmation of an update that the gate will refuse.
        if update.package.decision.allowed && update.needs_confirmation() && !confirm(update) {
            return Err(into_error(unconfirmed(&pinned.name, update)));
        }
        let placed = self.place_all(vec![planned], &options.index_hosts, fetcher.scratch)?;
        update.package.kept = placed.into_iter().find_map(|package| package.kept);
        Ok(())
    }
}

fn new_findings(new: &Inspection, old: Option<&Inspection>) -> Vec<Finding> {
    let is_known = |finding: &Finding| {
        let mut known = old.iter().flat_map(|old| &old.findings);
        known.any(|known| known.rule == finding.rule && known.fingerprint == finding.fingerprint)
    };
    new.findings.iter().filter(|finding| !is_known(finding)).cloned().collect()
}

fn unconfirmed(name: &str, update: &Update) -> Problem {
    let why = if update.replaces_edits {
        "has local edits, which would be moved to the state folder"
    } else if update.has_other_source {
        "would come from a source, ref or path that you have not installed it from"
    } else if update.has_other_signer {
        "would have another signer"
    } else {
        "would get new findings or capabilities"
    };
    let remedy = format!("review the change, then run `skillbridge update {} --yes`", shell_word(name));
    Problem::new("update.unconfirmed", format!("`{name}` {why}"), remedy)
}
