//! Detects a script's tampering with a policy that `--policy` names.
//!
//! Such a layer counts as approved whatever it says. The sandbox protects its files, unless a grant names one of
//! them or a protected folder above them. A script could then grant itself more in the next run. So the layer's
//! digest is recorded out of the script's reach before the run, and a layer that no longer matches is refused.

use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use skillbridge_base::problem::Problem;
use skillbridge_base::{files, places};

use super::Layer;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct DigestRecord {
    version: u32,
    /// The path that `--policy` gave.
    path: PathBuf,
    digest: String,
}

impl DigestRecord {
    fn is_unchanged(&self) -> bool {
        Layer::named(&self.path, &[]).is_ok_and(|layer| layer.digest.to_string() == self.digest)
    }
}

/// Lives as long as the run. The record stays behind if the layer has changed or the gateway dies.
pub struct Watch {
    record: DigestRecord,
    path: PathBuf,
    _locked: fs::File,
}

/// Records are grouped by the layer's folder, since its Cedar files apply to every policy file in it.
fn records_folder(layer: &Layer) -> Option<PathBuf> {
    Some(places::state_file("watched", &layer.folder)?.with_extension(""))
}

impl Watch {
    pub fn begin(layer: &Layer) -> Result<Self, Problem> {
        let named = layer.named.as_deref().unwrap_or(&layer.folder);
        let record =
            DigestRecord { version: FORMAT_VERSION, path: named.into(), digest: layer.digest.to_string() };
        let write = || {
            let folder = records_folder(layer).ok_or(io::ErrorKind::NotFound)?;
            let path = folder.join(format!("{}.json", uuid::Uuid::new_v4()));
            io::Result::Ok((files::write_locked(&path, &serde_json::to_vec(&record)?)?, path))
        };
        let (file, path) = write().map_err(|error| {
            let message = format!(
                "the script could change this policy, and the state folder cannot record that: {error}"
            );
            Problem::new(
                "policy.state",
                message,
                "keep the policy outside what is granted, or set XDG_STATE_HOME",
            )
            .at(named)
        })?;
        Ok(Self { record, path, _locked: file })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.record.is_unchanged() {
            // If this fails, the next check removes the record.
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
pub(crate) fn check(layer: &Layer) -> Result<(), Problem> {
    for entry in
        records_folder(layer).and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten()
    {
        if files::is_temporary(&entry.file_name()) {
            continue;
        }
        // The run that wrote the record may just have ended and removed it.
        let Ok(file) = fs::File::open(entry.path()) else { continue };
        if !serde_json::from_reader(io::BufReader::new(&file))
            .is_ok_and(|record: DigestRecord| record.is_unchanged())
        {
            let message = "the policy in this folder changed while a script could write there";
            let remedy = format!("review its files, then delete {}", entry.path().display());
            return Err(Problem::new("policy.tampered", message, remedy).at(&*layer.folder));
        }
        if file.try_lock().is_ok() {
            // The lock is free, so the run has ended. Another process may be removing the record too.
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
