//! The folders that are the program's alone: what it may not change there, and what it leaves there.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use super::{Files, lossy};
use crate::Refusal;
use crate::linux::layout::Node;
use crate::linux::wire::Event;
use crate::workspace::folded_name;

const MAX_NOTED: usize = 10_000;
const MAX_REPORTED: usize = 50;
/// A folder with more new files than this is reported in their place.
const MAX_IN_FOLDER: usize = 3;

impl Files<'_> {
    pub(super) fn require_unfixed(&self, path: &Path) -> Result<(), Errno> {
        if self.is_fixed(path) { Err(self.refuse_write(path)) } else { Ok(()) }
    }

    /// Whether this is a fixed file of the private copy, or a folder that holds one.
    pub(super) fn is_fixed(&self, path: &Path) -> bool {
        let Some(private) = &self.plan.profile.private else { return false };
        let within = match self.plan.layout.governing(path) {
            Some((at, Node::Private(source))) if private.copy.as_ref() == Some(source) => {
                path.strip_prefix(at).ok()
            }
            _ => None,
        };
        let holds_fixed = |within: &Path| {
            let mut from = private.fixed.range::<Path, _>((Bound::Included(within), Bound::Unbounded));
            from.next().is_some_and(|fixed| fixed.starts_with(within))
        };
        within.is_some_and(holds_fixed)
    }

    /// The path of the host's temporary folders that the program may have meant by a path of its own.
    pub(super) fn of_the_host(&self, path: &Path) -> Option<PathBuf> {
        let seen = self.plan.layout.as_seen(path).unwrap_or_else(|| path.into());
        let (at, _) = self.plan.layout.governing(&seen)?;
        crate::TEMPORARY.iter().any(|temporary| at == Path::new(temporary)).then_some(seen)
    }

    /// Notes a path that is about to change, if a user could want what is put there.
    pub(super) fn note_if_private(&mut self, path: &Path) {
        let Some((at, Node::Scratch | Node::Private(_))) = self.plan.layout.governing(path) else { return };
        self.of_the_host(path).into_iter().for_each(|seen| self.caller.withdraw(Refusal::Read(lossy(&seen))));
        let is_for_programs = |name: &std::ffi::OsStr| {
            let name = folded_name(name.as_ref());
            name.starts_with('.')
                || name.contains("cache")
                || name == "node_modules"
                || name == "site-packages"
        };
        let is_memory = at.ends_with("shm") || at.ends_with("_dev_shm");
        if !is_memory
            && self.written.len() < MAX_NOTED
            && !path.iter().skip(at.iter().count()).any(is_for_programs)
        {
            self.written.insert(path.into());
        }
    }

    /// Tells the caller of the noted files that are still there. Those nearest to the top come first.
    pub(in crate::linux) fn report_left(&self) {
        let is_left = |path: &&PathBuf| match path.symlink_metadata() {
            // A folder that was moved here has files that were never noted under this name.
            Ok(found) if found.is_dir() => {
                let mut later =
                    self.written.range::<Path, _>((Bound::Excluded(path.as_path()), Bound::Unbounded));
                self.moved_folders.contains(*path) && !later.next().is_some_and(|next| next.starts_with(path))
            }
            found => found.is_ok_and(|found| found.is_file() && found.len() > 0),
        };
        let mut by_folder = BTreeMap::<&Path, Vec<&Path>>::new();
        for path in self.written.iter().filter(is_left) {
            let depth = self.plan.layout.governing(path).map_or(0, |(at, _)| at.iter().count());
            let top = path.ancestors().find(|above| above.iter().count() <= depth + 1);
            by_folder.entry(top.unwrap_or(path)).or_default().push(path);
        }
        let shown =
            |(folder, files): (_, Vec<_>)| if files.len() > MAX_IN_FOLDER { vec![folder] } else { files };
        let mut left: Vec<_> = by_folder.into_iter().flat_map(shown).collect();
        left.sort_by_key(|path| path.iter().count());
        left.into_iter().take(MAX_REPORTED).for_each(|path| self.caller.tell(Event::Left(lossy(path))));
    }
}
