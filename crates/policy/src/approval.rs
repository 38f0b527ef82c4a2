//! The operator's approvals of project policies. Each is one file in the state folder, so that two processes never
//! have to merge a shared one.
//!
//! A copy of the approved files is kept too. If the layer is later edited, the copy keeps its restrictions, its
//! callers and its audit log in force.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::shell_word;
use skillbridge_base::{files, places};

use super::layer::{Authority, Layer, MAX_FILE_BYTES, key_in_copy};
use super::{Stack, loosening};

const FORMAT_VERSION: u32 = 1;
const MAX_RECORD_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub path: String,
    pub digest: String,
}

impl Record {
    pub fn of(layer: &Layer) -> Self {
        Self {
            version: FORMAT_VERSION,
            path: layer.folder.to_string_lossy().into(),
            digest: layer.digest.to_string(),
        }
    }

    fn read(folder: &Path) -> Result<Option<Self>, Problem> {
        let Some(file) = file_for(folder) else { return Ok(None) };
        // An unreadable approval is an error, since ignoring it could drop the layer's restrictions.
        let damaged = |why: &dyn std::fmt::Display| {
            let message = format!("cannot read the approval of {}: {why}", folder.display());
            Problem::new("policy.unreadable", message, "remove this file, and approve the policy again")
                .at(&*file)
        };
        let bytes = files::read_state_or_config(&file, MAX_RECORD_BYTES).map_err(|error| damaged(&error))?;
        bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(|error| damaged(&error))
    }

    /// The layer that was approved in this folder, if its copy is intact.
    fn layer(&self, folder: &Path) -> Option<Layer> {
        let copy = copy_of(folder, Digest::parse(&self.digest)?)?;
        Layer::from_copy(folder, &copy).ok().filter(|layer| layer.digest.to_string() == self.digest)
    }
}

pub(crate) fn file_for(folder: &Path) -> Option<PathBuf> {
    places::state_file("approvals", folder)
}

pub fn exists_for(folder: &Path) -> bool {
    file_for(folder).is_some_and(|file| file.exists())
}

/// The folder of all copies of one layer. There are two only while a new approval is being stored.
fn copies_of(folder: &Path) -> Option<PathBuf> {
    Some(places::state_file("approved", folder)?.with_extension(""))
}

fn copy_of(folder: &Path, digest: Digest) -> Option<PathBuf> {
    Some(copies_of(folder)?.join(digest.hex(8)))
}

/// Whether a `.skillbridge` folder is approved.
pub(crate) enum Status {
    NeverApproved,
    Approved,
    /// The files have changed since approval. Holds the layer as it was approved.
    Changed(Box<Layer>),
}

/// `layer` is what the folder holds now.
pub(crate) fn status(folder: &Path, layer: Option<&Layer>) -> Result<Status, Problem> {
    let Some(record) = Record::read(folder)? else { return Ok(Status::NeverApproved) };
    if let Some(layer) = layer.filter(|layer| Record::of(layer) == record) {
        // An approval from release 0.1.0 has no copy yet. If none can be made, an edit is refused below.
        if copy_of(folder, layer.digest).is_some_and(|copy| !copy.exists()) {
            let _ = keep_copy(layer);
        }
        return Ok(Status::Approved);
    }
    record.layer(folder).map(|layer| Status::Changed(layer.into())).ok_or_else(|| {
        let message =
            "this policy has changed since it was approved, and there is no copy of what it restricted then";
        Problem::new("policy.changed", message, how_to_settle(folder, layer.is_some())).at(folder)
    })
}

/// What the operator can do about a layer that is not approved as it is.
pub(crate) fn how_to_settle(folder: &Path, holds_policy: bool) -> String {
    let project = shell_word(&folder.parent().unwrap_or(folder).to_string_lossy());
    if holds_policy {
        format!("review it with `skillbridge policy approve {project}`")
    } else {
        format!("put it back, or run `skillbridge policy revoke {project}`")
    }
}

#[expect(clippy::disallowed_methods, reason = "no permit: policy is what the gate is made of")]
fn keep_copy(layer: &Layer) -> io::Result<PathBuf> {
    let copy = copy_of(&layer.folder, layer.digest).ok_or(io::ErrorKind::NotFound)?;
    let is_whole =
        |copy: &Path| Layer::from_copy(&layer.folder, copy).is_ok_and(|own| own.digest == layer.digest);
    if is_whole(&copy) {
        return Ok(copy);
    }
    let new = files::PendingFolder::new(&copy)?;
    let own = layer.files.iter().map(|file| (file, new.path().join(file.file_name().unwrap_or_default())));
    let keys = layer.keys.iter().enumerate().map(|(number, file)| (file, key_in_copy(new.path(), number)));
    for (file, copy) in own.chain(keys) {
        files::replace(&copy, &files::read(file, MAX_FILE_BYTES).map_err(io::Error::other)?)?;
    }
    if !is_whole(new.path()) {
        return Err(io::Error::other("the policy changed meanwhile"));
    }
    if !is_whole(&copy) {
        let _ = fs::remove_dir_all(&copy);
        new.commit()?;
    }
    Ok(copy)
}

/// A layer that has been validated as if it were approved.
pub struct Candidate(Arc<Layer>);

impl Candidate {
    pub fn new(layer: Layer) -> Result<Self, Problem> {
        let layer = Arc::new(Layer { authority: Authority::Approved, ..layer });
        Stack::engine_of(layer.clone())?;
        Ok(Self(layer))
    }

    pub fn layer(&self) -> &Layer {
        &self.0
    }

    /// What approval would grant, one line for each grant.
    pub fn grants(&self) -> Vec<String> {
        loosening::grants(&self.0)
    }

    /// The layer's last approved version, if there is one, and the new one.
    pub fn versions(&self) -> (Option<Arc<Layer>>, Arc<Layer>) {
        let folder = &self.0.folder;
        let old = Record::read(folder).ok().flatten().and_then(|record| record.layer(folder));
        (old.map(|old| Layer { authority: Authority::Approved, ..old }.into()), self.0.clone())
    }

    pub fn store(&self) -> Result<(), Problem> {
        let failed = |why: &dyn std::fmt::Display| {
            Problem::new(
                "policy.state",
                format!("cannot store the approval: {why}"),
                "set XDG_STATE_HOME to a folder that you can write",
            )
        };
        let file = file_for(&self.0.folder).ok_or_else(|| failed(&"HOME is not set"))?;
        let store = || {
            let copy = keep_copy(&self.0)?;
            files::replace_with_json(&file, &Record::of(&self.0)).map(|()| copy)
        };
        let copy = store().map_err(|error| failed(&error).at(&*file))?;
        let all = copy.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        for older in all.map(|entry| entry.path()).filter(|other| *other != copy) {
            let _ = fs::remove_dir_all(older);
        }
        Ok(())
    }
}

/// Withdraws the approval of the layer in this `.skillbridge` folder. Returns whether it had one.
pub fn revoke(folder: &Path) -> Result<bool, Problem> {
    let Some(file) = file_for(folder) else { return Ok(false) };
    match fs::remove_file(&file) {
        Ok(()) => {
            if let Some(copies) = copies_of(folder) {
                let _ = fs::remove_dir_all(copies);
            }
            Ok(true)
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => {
            let message = format!("cannot remove the approval: {error}");
            Err(Problem::new("policy.state", message, "make its folder writable").at(&*file))
        }
    }
}
