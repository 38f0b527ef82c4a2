//! Folders of the gateway's own that a program works in. Like the scratch folder, they are no grant.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use skillbridge_sandbox::{Access, Profile, resolve};

use super::Error;
use crate::base::problem::Problem;
use crate::policy::Configuration;

const MAX_CONFIG_ENTRIES: usize = 10_000;
const MAX_CONFIG_BYTES: u64 = 256 << 20;

#[derive(Clone, Default)]
pub(crate) struct Workshop {
    /// Where it starts.
    pub(crate) folder: PathBuf,
    /// In place of the scratch folder.
    pub(crate) home: Option<PathBuf>,
    pub(crate) env: Vec<(String, OsString)>,
}

/// An index's URL may hold a password.
impl std::fmt::Debug for Workshop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder.fmt(f)
    }
}

impl Workshop {
    pub(super) fn add_to(&self, profile: &mut Profile, config: &[Configuration]) -> Result<(), Error> {
        let (home, folder) =
            (self.home.as_deref().map(|home| open(home, profile)).transpose()?, open(&self.folder, profile)?);
        profile.cwd = folder;
        profile.env.extend(self.env.iter().cloned());
        let Some(home) = home else { return Ok(()) };
        fill(&home, config)?;
        profile.env.insert("HOME".into(), home.into());
        Ok(())
    }
}

/// Lets the program write there, and gives the canonical path.
pub(super) fn open(folder: &Path, profile: &mut Profile) -> Result<PathBuf, Error> {
    let found = resolve(folder)
        .map_err(|error| Error::usage(format!("cannot use {}: {error}", folder.display()), "try again"))?;
    let canonical = found.canonical.clone();
    profile.grant(found, Access::Write);
    Ok(canonical)
}

/// The home must be one in which no program has run yet.
pub(super) fn fill(home: &Path, config: &[Configuration]) -> Result<(), Error> {
    config.iter().try_for_each(|part| {
        copy(part, home).map_err(|error| {
            let message = format!("cannot copy {} to the worker's home: {error}", part.source.display());
            Error::Start(Problem::new("worker.config", message, "name only its settings files in `config`"))
        })
    })
}

/// Links within a folder are left out, since the gate was not asked about where they lead.
#[expect(clippy::disallowed_methods, reason = "permit: the dispatch's names the configuration")]
fn copy(Configuration { place, source, holes }: &Configuration, home: &Path) -> io::Result<()> {
    let (mut pending, mut entries, mut bytes) = (vec![(source.clone(), home.join(place))], 0, 0);
    while let Some((from, to)) = pending.pop() {
        let found = from.symlink_metadata()?;
        (entries, bytes) = (entries + 1, bytes + found.len());
        if entries > MAX_CONFIG_ENTRIES || bytes > MAX_CONFIG_BYTES {
            return Err(io::Error::other("it has more than 10,000 entries or 256 MiB"));
        }
        if holes.contains(&from) {
            continue;
        }
        if found.is_dir() {
            for entry in fs::read_dir(&from)? {
                let entry = entry?;
                pending.push((entry.path(), to.join(entry.file_name())));
            }
        } else if found.is_file() {
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(&from, &to)?;
        }
    }
    Ok(())
}
