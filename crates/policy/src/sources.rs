//! The places that a stack of layers is loaded from.

use std::path::{Path, PathBuf};

use skillbridge_base::places;
use skillbridge_skill::Root;

use super::layer::Flags;
use super::listing::{Listing, found_above, holds_policy, is_absent};
use super::stray::{self, Extent};
use super::{CasePolicy, approval, shadow};

#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// Further organisation folders, which rank beneath those of this machine.
    pub organisation: Vec<PathBuf>,
    /// The user's folder, which need not exist.
    pub user: Option<PathBuf>,
    /// What `--policy` names.
    pub named: Vec<PathBuf>,
    /// Where the search for project policy starts. `None` for no search.
    pub cwd: Option<PathBuf>,
    pub flags: Flags,
    /// A test case's policy, and the workspace in which its paths start.
    pub case: Option<(CasePolicy, PathBuf)>,
    /// The audit log that is kept where no layer names one.
    pub default_log: Option<PathBuf>,
}

impl Sources {
    /// The organisation's folders, from the top down. A folder that was named must exist.
    pub(crate) fn organisation_folders(&self) -> impl Iterator<Item = PathBuf> {
        let standard = Some(places::ORGANISATION.into()).filter(|folder: &PathBuf| !is_absent(folder));
        standard.into_iter().chain(places::named_organisation()).chain(self.organisation.iter().cloned())
    }

    pub(crate) fn user_folder(&self) -> Option<&Path> {
        self.user.as_deref().filter(|folder| !is_absent(folder))
    }

    /// Every file that bears on the policy, whether or not it loads. While this list and its
    /// files stay as they are, so does the policy.
    pub fn files(&self, roots: &[Root]) -> Vec<PathBuf> {
        let above_roots = roots.iter().flat_map(|root| [&root.path, &root.canonical]);
        let starts = self.cwd.iter().chain(above_roots.filter(|_| self.cwd.is_some()));
        let found: Vec<_> = starts.flat_map(|start| found_above(start)).collect();
        let named = self.named.iter().filter_map(|path| {
            let folder = if path.is_dir() { path } else { path.parent()? };
            Some((folder.to_owned(), if path.is_dir() { Extent::Files } else { Extent::Cedar }))
        });

        let mut files: Vec<_> = found.iter().filter_map(|folder| approval::file_for(folder)).collect();
        files.extend(self.named.iter().filter(|path| !path.is_dir()).cloned());
        let whole = self.organisation_folders().chain(self.user_folder().map(PathBuf::from)).chain(found);
        let with_shadow = |(folder, extent): (PathBuf, Extent)| {
            let shadow =
                Some((shadow::folder_in(&folder), Extent::Candidate)).filter(|(own, _)| own.is_dir());
            shadow.into_iter().chain([(folder, extent)])
        };
        for (folder, extent) in
            whole.map(|folder| (folder, Extent::Everything)).chain(named).flat_map(with_shadow)
        {
            files.extend(stray::candidates(&folder, extent));
            match Listing::of(&folder) {
                Ok(Listing { yaml, cedar }) => files.extend(yaml.into_iter().chain(cedar)),
                Err(_) => files.push(folder),
            }
        }
        files
    }

    /// The folders of scanner rules in the organisation's layers. With `of_candidates`, a layer's candidate stands
    /// in for that layer.
    pub fn rule_folders(&self, of_candidates: bool) -> Vec<PathBuf> {
        let rules = self.organisation_folders().map(|layer| {
            let candidate = Some(shadow::folder_in(&layer)).filter(|own| of_candidates && holds_policy(own));
            candidate.unwrap_or(layer).join("rules")
        });
        // A folder that cannot be read is kept, so that loading it fails.
        let is_empty = |folder: &PathBuf| folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        rules.filter(|folder| !is_absent(folder) && !is_empty(folder)).collect()
    }

    /// The files and folders that are read as layers although another layer's folder may hold them.
    pub(crate) fn named_layers(&self) -> Vec<PathBuf> {
        self.organisation_folders().chain(self.named.iter().cloned()).collect()
    }
}
