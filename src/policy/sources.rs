//! The places that a stack of layers is loaded from.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::layer::Flags;
use super::listing::{Listing, found_above};
use super::{CasePolicy, approval};
use crate::base::places;
use crate::skill::Root;

#[derive(Clone, Debug, Default)]
pub(crate) struct Sources {
    /// Further folders of the organisation's, beneath those of this machine.
    pub(crate) organisation: Vec<PathBuf>,
    /// The user's folder, which need not exist.
    pub(crate) user: Option<PathBuf>,
    /// What `--policy` names.
    pub(crate) named: Vec<PathBuf>,
    /// Where the search for project policy starts. `None` for no search.
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) flags: Flags,
    /// With the workspace that its paths start in.
    pub(crate) case: Option<(CasePolicy, PathBuf)>,
}

impl Sources {
    /// From the top down. One that is named must be there.
    pub(super) fn organisation_folders(&self) -> impl Iterator<Item = PathBuf> {
        let standard = Some(places::ORGANISATION.into()).filter(|folder: &PathBuf| !is_absent(folder));
        standard.into_iter().chain(places::named_organisation()).chain(self.organisation.iter().cloned())
    }

    pub(super) fn user_folder(&self) -> Option<&Path> {
        self.user.as_deref().filter(|folder| !is_absent(folder))
    }

    /// Every file that bears on the policy, whether or not it loads. While this list and its
    /// files stay as they are, so does the policy.
    pub(crate) fn files(&self, roots: &[Root]) -> Vec<PathBuf> {
        let above_roots = roots.iter().flat_map(|root| [&root.path, &root.canonical]);
        let starts = self.cwd.iter().chain(above_roots.filter(|_| self.cwd.is_some()));
        let found: Vec<_> = starts.flat_map(|start| found_above(start)).collect();
        let named =
            self.named.iter().filter_map(|path| if path.is_dir() { Some(&**path) } else { path.parent() });
        let others = self.user_folder().into_iter().chain(named).map(PathBuf::from);

        let mut files: Vec<_> = found.iter().filter_map(|folder| approval::file_for(folder)).collect();
        files.extend(self.named.iter().filter(|path| !path.is_dir()).cloned());
        for folder in self.organisation_folders().chain(others).chain(found) {
            match Listing::lenient(&folder) {
                Ok(Listing { yaml, cedar, misnamed, .. }) => {
                    files.extend(yaml.into_iter().chain(cedar).chain(misnamed))
                }
                Err(_) => files.push(folder),
            }
        }
        files
    }
}

/// A broken link is not absent, and nor is a folder that we may not look at.
fn is_absent(path: &Path) -> bool {
    let is_missing =
        |error: io::Error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
    fs::symlink_metadata(path).is_err_and(is_missing)
}
