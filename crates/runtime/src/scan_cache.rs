//! Keeps each skill's scan in the user's cache, so that an unchanged skill costs a look at its files' metadata.
//!
//! An entry starts with a seal over itself, this program, the rules and that metadata. The seal's key is in the
//! state folder, so whoever can write only the cache can cost time, and cannot forge a scan.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::{files, places};
use skillbridge_scan::{Inspection, RuleSet};
use skillbridge_skill::Folder;

use crate::stamps;

const SCANS: &str = "scans";
const MAX_BYTES: u64 = 256 << 20;
const SEAL_BYTES: usize = 64;

#[derive(Debug)]
pub(crate) struct ScanCache {
    rules: u64,
    /// The folder, and the key together with all that every seal covers.
    opened: OnceLock<Option<(PathBuf, Digest)>>,
    fault: OnceLock<String>,
}

impl ScanCache {
    /// `rules` must have been taken before the rules were read.
    pub(crate) fn new(rules: u64) -> Self {
        Self { rules, opened: OnceLock::new(), fault: OnceLock::new() }
    }

    /// Why a scan could not be kept, if one could not.
    pub(crate) fn fault(&self) -> Option<&str> {
        self.fault.get().map(String::as_str)
    }

    pub(crate) fn inspect(&self, folder: &Folder, rules: &RuleSet) -> Result<Inspection, Problem> {
        let opened = self.opened.get_or_init(|| self.open().inspect_err(|error| self.note(error)).ok());
        let Some(((all, key), stamp)) =
            opened.as_ref().and_then(|opened| Some((opened, stamps::of_skill(folder)?)))
        else {
            return Inspection::take(folder, rules);
        };
        let file = entry_in(
            all,
            &if folder.plugin.is_some() { folder.canonical.join(&folder.file_name) } else { folder.place() },
        );
        let about = format!("{stamp} {:?} {}", folder.path, folder.file_name);
        let seal =
            |body: &[u8]| Digest::of_named([(&*about, Digest::of(body)), ("key", *key)]).hex(SEAL_BYTES / 2);
        let entry = files::read_state_or_config(&file, MAX_BYTES).ok().flatten().unwrap_or_default();
        let sealed = entry.split_at_checked(SEAL_BYTES).filter(|(own, body)| *own == seal(body).as_bytes());
        if let Some(inspection) = sealed.and_then(|(_, body)| serde_json::from_slice(body).ok()) {
            return Ok(inspection);
        }
        let inspection = Inspection::take(folder, rules)?;
        // A file that could not be read, for want of descriptors or memory, may be readable next time.
        let is_lasting = inspection.snapshot.refused().all(|problem| problem.code != "resource.unreadable");
        if let Some(body) = serde_json::to_vec(&inspection).ok().filter(|_| is_lasting) {
            let write = || {
                files::create_private_folders(all)?;
                let mut new = tempfile::NamedTempFile::new_in(all)?;
                new.write_all(&[seal(&body).as_bytes(), &body].concat())?;
                new.persist(&file).map(drop).map_err(|failed| failed.error)
            };
            write().unwrap_or_else(|error| self.note(&error));
        }
        Ok(inspection)
    }

    fn note(&self, error: &io::Error) {
        self.fault.get_or_init(|| error.to_string());
    }

    fn open(&self) -> io::Result<(PathBuf, Digest)> {
        let (cache, states) =
            places::cache().zip(places::skill_states()).ok_or(io::Error::other("HOME is not set"))?;
        let file = states.join("cache-key");
        let read =
            || files::read_state_or_config(&file, 1 << 10).ok().flatten().filter(|key| !key.is_empty());
        if read().is_none() {
            files::create_private_folders(&states)?;
            let mut new = tempfile::NamedTempFile::new_in(&states)?;
            write!(new, "{}{}", uuid::Uuid::new_v4(), uuid::Uuid::new_v4())?;
            // Another process may be quicker. If both win, a few scans are made again.
            if read().is_none() {
                new.persist(&file).map_err(|failed| failed.error)?;
            }
        }
        let key = Digest::of(read().ok_or(io::ErrorKind::InvalidData)?);
        let scanner = format!("{} {} {}", env!("CARGO_PKG_VERSION"), stamps::of_this_program()?, self.rules);
        Ok((cache.join(SCANS), Digest::of_named([(&*scanner, key)])))
    }
}

fn entry_in(all: &Path, skill: &Path) -> PathBuf {
    all.join(Digest::of(skill.as_os_str().as_encoded_bytes()).hex(16))
}

/// Removes the cached scan of the skill at this canonical place, or of every skill.
pub fn forget_scans(skill: Option<&Path>) -> io::Result<()> {
    let Some(all) = places::cache().map(|cache| cache.join(SCANS)) else { return Ok(()) };
    let removed = skill
        .map_or_else(|| std::fs::remove_dir_all(&all), |skill| std::fs::remove_file(entry_in(&all, skill)));
    removed.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
