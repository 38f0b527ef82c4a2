//! Brings locked skills up to what their sources have now.

use std::collections::{BTreeSet, HashMap};

use super::inventory::Pinned;
use super::restore::Fetcher;
use super::scratch::Scratch;
use super::{InstallOptions, Session, Update, Updated, failure, tree};
use crate::base::problem::Problem;
use crate::base::words::shell_word;
use crate::ledger::{Locked, Record, Track};
use crate::runtime::Error;
use crate::scan::{Capabilities, Finding, Inspection};
use crate::skill::Folder;

type Confirm<'a> = &'a mut dyn FnMut(&Update) -> bool;

impl Session<'_> {
    /// Each skill for itself, so that one source that is down holds no other back.
    pub(super) fn update(
        &mut self,
        options: &InstallOptions,
        confirm: Confirm,
    ) -> Result<Vec<Updated>, Error> {
        let scratch = Scratch::new().map_err(failure)?;
        let mut fetcher = Fetcher { scratch: &scratch, known: HashMap::new() };
        let all = self.pinned(options)?;
        let one = |pinned: Pinned| {
            let mut update = None;
            let error = self.update_one(&pinned, options, (&mut fetcher, &mut *confirm), &mut update).err();
            Updated { name: pinned.name, update, error }
        };
        Ok(all.into_iter().map(one).collect())
    }

    fn update_one(
        &mut self,
        pinned: &Pinned,
        options: &InstallOptions,
        (fetcher, confirm): (&mut Fetcher, Confirm),
        update: &mut Option<Update>,
    ) -> Result<(), Error> {
        let (staged, origin) = self.obtain(pinned, false, fetcher).map_err(failure)?;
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
        let word = shell_word(&pinned.name);
        if staged.name != pinned.name {
            let message = format!("`{}` now calls itself `{}`", pinned.name, staged.name);
            return Err(failure(Problem::new(
                "update.renamed",
                message,
                format!("run `skillbridge uninstall {word}`, and install it anew"),
            )));
        }
        // What the operator gave holds as long as the source is the one that it was given for.
        let before = Record::current_at(&folder).map_err(failure)?;
        let track = Track { reference: locked.reference.clone(), path: locked.path.clone() };
        // With no record, only the lock names the source. A stranger's could name a private one of the user's.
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
        let planned = self.plan(staged, origin, pinned.slot(), &options)?;

        let old = Inspection::take(&Folder::at(&folder), &self.request.runtime().rules()).ok();
        // What is missing has not grown if it comes back as it was.
        let old = old.as_ref().or(has_same_bytes.then_some(&*new));
        let is_new = |finding: &&Finding| {
            !old.iter()
                .flat_map(|old| &old.findings)
                .any(|old| old.rule == finding.rule && old.fingerprint == finding.fingerprint)
        };
        let grown = |part: fn(&Capabilities) -> &BTreeSet<String>| {
            let is_new =
                |name: &&String| old.as_ref().is_none_or(|old| !part(&old.capabilities).contains(*name));
            part(&new.capabilities).iter().filter(is_new).cloned().collect()
        };
        let update = update.insert(Update {
            package: planned.package.clone(),
            files: pinned.locked.difference(&planned.locked.files),
            new_findings: new.findings.iter().filter(is_new).cloned().collect(),
            new_capabilities: Capabilities {
                hosts: grown(|all| &all.hosts),
                env: grown(|all| &all.env),
                programs: grown(|all| &all.programs),
                paths: grown(|all| &all.paths),
            },
            has_other_source,
            // Another update may have got there first.
            replaces_edits: old.filter(|old| Some(old.snapshot.digest) != recorded).is_some_and(|old| {
                [&pinned.locked, &planned.locked].iter().all(|locked| locked.drift(&old.snapshot).is_some())
            }),
        });
        // There is nothing to confirm about what the gate will refuse.
        if update.package.decision.allowed && update.needs_confirmation() && !confirm(update) {
            let why = if update.replaces_edits {
                "would lose its local edits"
            } else if has_other_source {
                "would come from a source, ref or path that you have not installed it from"
            } else {
                "would get new findings or capabilities"
            };
            let remedy = format!("review the change, then run `skillbridge update {word} --yes`");
            return Err(failure(Problem::new(
                "update.unconfirmed",
                format!("`{}` {why}", pinned.name),
                remedy,
            )));
        }
        self.place_all(vec![planned], &options.index_hosts, fetcher.scratch).map(drop)
    }
}
