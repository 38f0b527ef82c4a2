//! The folders in which an installer, a test or a worker does its work. The gateway creates these
//! folders itself, so policy does not need to grant them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use skillbridge_base::digest::Digest;
use skillbridge_base::files::{PendingFolder, copy_tree};
use skillbridge_base::problem::Problem;
use skillbridge_base::temp_folder::OwnFolder;
use skillbridge_policy::Configuration;
use skillbridge_sandbox::{Access, Profile, resolve};

use crate::Error;

const MAX_CONFIG_ENTRIES: usize = 10_000;
const MAX_CONFIG_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub struct WorkDirs {
    /// The folder in which the program starts.
    pub folder: OwnFolder,
    /// The program's `HOME`, if that is not its scratch folder.
    pub home: Option<OwnFolder>,
    pub env: Vec<(String, OsString)>,
}

/// Leaves out the variables, since the URL of a package index may hold a password.
impl std::fmt::Debug for WorkDirs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder.fmt(f)
    }
}

impl WorkDirs {
    pub fn new(folder: OwnFolder, home: Option<OwnFolder>) -> Self {
        Self { folder, home, env: Vec::new() }
    }
    pub(crate) fn add_to(&self, profile: &mut Profile, config: &[Configuration]) -> Result<(), Error> {
        let (home, folder) = (
            self.home.as_deref().map(|home| make_writable(home, profile)).transpose()?,
            make_writable(&self.folder, profile)?,
        );
        profile.cwd = folder;
        profile.env.extend(self.env.iter().cloned());
        let Some(home) = home else { return Ok(()) };
        fill(&home, config)?;
        profile.env.insert("HOME".into(), home.into());
        Ok(())
    }
}

/// Lets the program write there, and gives the canonical path.
pub(crate) fn make_writable(folder: &Path, profile: &mut Profile) -> Result<PathBuf, Error> {
    let found = resolve(folder)
        .map_err(|error| Error::usage(format!("cannot use {}: {error}", folder.display()), "try again"))?;
    let canonical = found.canonical.clone();
    profile.provide(found, Access::Write);
    Ok(canonical)
}

/// A worker's home beneath `homes`. There is one for each caller and each `config`, so that no copied
/// file outlasts its grant. It is filled only while it is new, since the worker may later put links in it.
pub(crate) fn worker_home(homes: &Path, caller: &str, config: &[Configuration]) -> Result<PathBuf, Error> {
    let home = homes.join(Digest::of(format!("{caller:?}{config:?}")).hex(8));
    if home.is_dir() {
        return Ok(home);
    }
    let failed = |error: io::Error| {
        let message = format!("cannot make the worker's home in {}: {error}", homes.display());
        Error::Start(Problem::new(
            "worker.state", message, "make that folder writable, or set XDG_STATE_HOME",
        ))
    };
    let new = PendingFolder::new(&home).map_err(failed)?;
    fill(new.path(), config)?;
    match new.commit() {
        // Another task may have been quicker.
        Err(error) if !home.is_dir() => Err(failed(error)),
        _ => Ok(home),
    }
}

/// Copies the user's configuration into a home in which no program has run yet.
pub(crate) fn fill(home: &Path, config: &[Configuration]) -> Result<(), Error> {
    config.iter().try_for_each(|part| {
        copy(part, home).map_err(|error| {
            let message = format!("cannot copy {} to the worker's home: {error}", part.source.display());
            Error::Start(Problem::new("worker.config", message, "name only its settings files in `config`"))
        })
    })
}

/// Links within a folder are left out, since the gate was not asked about where they lead.
fn copy(Configuration { place, source, holes }: &Configuration, home: &Path) -> io::Result<()> {
    let (to, mut entries, mut bytes) = (home.join(place), 0, 0);
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    copy_tree(source, &to, |path, found| {
        (entries, bytes) = (entries + 1, bytes + found.len());
        if entries > MAX_CONFIG_ENTRIES || bytes > MAX_CONFIG_BYTES {
            return Err(io::Error::other("it has more than 10,000 entries or 256 MiB"));
        }
        Ok(!found.is_symlink() && !holes.iter().any(|hole| hole == path))
    })
}
