//! The private folder of one run.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Step};

/// A folder that lives as long as one run. It holds the scratch folder, and the caller may put
/// files for the run beside that.
#[derive(Debug)]
pub struct RunDir(tempfile::TempDir);

impl RunDir {
    /// Makes the folder beneath this user's folder of runs, in the system's temporary folder.
    pub fn create() -> Result<Self, Error> {
        let runs = runs_folder()?;
        let making = format!("make a folder in {}", runs.display());
        let dir = Self(tempfile::Builder::new().prefix("run-").tempdir_in(&runs).step(&making)?);
        fs::create_dir(dir.scratch()).step(&making)?;
        Ok(dir)
    }

    /// The folder's canonical path.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The folder that the program may always write to.
    pub fn scratch(&self) -> PathBuf {
        self.path().join("scratch")
    }
}

/// All of a user's runs share one parent, so that hiding it hides each from the others even when
/// the whole temporary folder is granted.
#[cfg(target_os = "linux")]
fn runs_folder() -> Result<PathBuf, Error> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    let user = nix::unistd::geteuid().as_raw();
    let temp = std::env::temp_dir();
    let temp = temp.canonicalize().step(format_args!("use the temporary folder {}", temp.display()))?;
    let runs = temp.join(format!("skillbridge-{user}"));
    let using = format!("use {}", runs.display());
    match fs::DirBuilder::new().mode(0o700).create(&runs) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error).step(using),
        _ => {}
    }
    // The name is predictable, so another user may have been there first.
    let found = fs::symlink_metadata(&runs).step(&using)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(Error::setup(using, "it is not this user's private folder; remove it or set TMPDIR"));
    }
    Ok(runs)
}

#[cfg(not(target_os = "linux"))]
fn runs_folder() -> Result<PathBuf, Error> {
    std::env::temp_dir().canonicalize().step("use the temporary folder")
}
