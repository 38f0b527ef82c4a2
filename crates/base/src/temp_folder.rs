//! A private temporary folder that untrusted programs may write in. It is removed on drop.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::files::{private_folder, remove_folder};
use super::problem::Problem;

#[derive(Debug)]
pub struct TempFolder(Option<PathBuf>);

impl TempFolder {
    /// Creates the folder, with these subfolders.
    pub fn new(folders: &[&str]) -> Result<Self, Problem> {
        let make = || {
            let folder = private_folder(&std::env::temp_dir().canonicalize()?, "skillbridge-case-")?;
            let this = Self(Some(folder.keep()));
            folders.iter().try_for_each(|folder| std::fs::create_dir_all(this.path().join(folder)))?;
            Ok(this)
        };
        make().map_err(|error| Self::unwritable(&error))
    }

    pub fn unwritable(error: &io::Error) -> Problem {
        let message = format!("cannot fill a temporary folder: {error}");
        Problem::new("sandbox.unavailable", message, "free some space there, or set TMPDIR")
    }

    /// The canonical path.
    pub fn path(&self) -> &Path {
        self.0.as_deref().unwrap_or("".as_ref())
    }

    /// A subfolder that was named to [`Self::new`], or with `""` the folder itself.
    pub fn own(&self, name: &'static str) -> OwnFolder {
        let parts = Path::new(name).components().filter(|part| matches!(part, Component::Normal(_)));
        OwnFolder(self.path().components().chain(parts).collect())
    }

    pub fn keep(mut self) -> PathBuf {
        self.0.take().unwrap_or_default()
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if let Some(folder) = &self.0 {
            // Anything that cannot be removed stays in a folder that only the user can enter.
            let _ = remove_folder(folder);
        }
    }
}

/// A folder that skillbridge itself has created, so that nothing of the user's is in it. This is the only
/// kind of folder that the gate lets a program write without a grant.
#[derive(Clone, Debug)]
pub struct OwnFolder(PathBuf);

impl OwnFolder {
    /// Fails if anything exists at this path.
    pub fn create(path: PathBuf) -> io::Result<Self> {
        std::fs::create_dir(&path).map(|()| Self(path))
    }
}

impl std::ops::Deref for OwnFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_was_there_before_cannot_become_our_own() {
        let top = TempFolder::new(&["old"]).unwrap();
        assert!(OwnFolder::create(top.path().join("new")).is_ok());
        assert!(OwnFolder::create(top.path().join("old")).is_err());
        assert_eq!(&*top.own("/../old"), top.path().join("old"));
    }
}
