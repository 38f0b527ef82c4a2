//! A private temporary folder in which a stranger's program may have written.

use std::io;
use std::path::{Path, PathBuf};

use super::problem::Problem;

#[derive(Debug)]
pub(crate) struct Disposable(Option<PathBuf>);

impl Disposable {
    /// With these folders in it.
    pub(crate) fn new(folders: &[&str]) -> Result<Self, Problem> {
        let make = || {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let this = Self(Some(
                builder.prefix("skillbridge-case-").tempdir_in(std::env::temp_dir().canonicalize()?)?.keep(),
            ));
            folders.iter().try_for_each(|folder| std::fs::create_dir_all(this.path().join(folder)))?;
            Ok(this)
        };
        make().map_err(|error| Self::unwritable(&error))
    }

    pub(crate) fn unwritable(error: &io::Error) -> Problem {
        let message = format!("cannot fill a temporary folder: {error}");
        Problem::new("sandbox.unavailable", message, "free some space there, or set TMPDIR")
    }

    /// Canonical.
    pub(crate) fn path(&self) -> &Path {
        self.0.as_deref().unwrap_or("".as_ref())
    }

    pub(crate) fn keep(mut self) -> PathBuf {
        self.0.take().unwrap_or_default()
    }
}

impl Drop for Disposable {
    fn drop(&mut self) {
        // What is left is in a private temporary folder.
        self.0.iter().for_each(|folder| drop(skillbridge_sandbox::remove_folder(folder)));
    }
}
