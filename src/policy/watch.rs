//! A layer that `--policy` names counts as approved whatever it says. If it lies where a script may
//! write, the script could add a Cedar file beside it and so grant itself more in the next run. No
//! tier can keep a name from being made, so its digest is noted before such a run, out of the
//! script's reach, and a layer that no longer has that digest is refused.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Layer;
use crate::base::digest::Digest;
use crate::base::places;
use crate::base::problem::Problem;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Note {
    version: u32,
    /// What `--policy` said.
    path: PathBuf,
    digest: String,
}

impl Note {
    fn holds(&self) -> bool {
        Layer::named(&self.path).is_ok_and(|layer| layer.digest.to_string() == self.digest)
    }
}

/// Lasts as long as the run. Its note stays behind if the layer has changed, or the gateway dies.
pub(crate) struct Watch {
    note: Note,
    path: PathBuf,
    _locked: fs::File,
}

/// By the layer's folder, as its Cedar files belong to every file named there.
fn notes_of(layer: &Layer) -> Option<PathBuf> {
    Some(
        places::state()?
            .join("watched")
            .join(Digest::of(layer.folder.as_os_str().as_encoded_bytes()).hex(32)),
    )
}

impl Watch {
    pub(crate) fn begin(layer: &Layer) -> Result<Self, Problem> {
        let named = layer.named.as_deref().unwrap_or(&layer.folder);
        let note = Note { version: FORMAT_VERSION, path: named.into(), digest: layer.digest.to_string() };
        let write = || {
            let notes = notes_of(layer).ok_or(io::ErrorKind::NotFound)?;
            fs::create_dir_all(&notes)?;
            let mut file = tempfile::NamedTempFile::new_in(notes.parent().unwrap_or(&notes))?;
            file.write_all(&serde_json::to_vec(&note)?)?;
            file.as_file().lock()?;
            let path = notes.join(format!("{}.json", uuid::Uuid::new_v4()));
            io::Result::Ok((file.persist(&path)?, path))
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
        Ok(Self { note, path, _locked: file })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.note.holds() {
            // The next check removes it otherwise.
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
pub(super) fn check(layer: &Layer) -> Result<(), Problem> {
    for entry in notes_of(layer).and_then(|notes| fs::read_dir(notes).ok()).into_iter().flatten().flatten() {
        // Its run may just have ended.
        let Ok(file) = fs::File::open(entry.path()) else { continue };
        if !serde_json::from_reader(io::BufReader::new(&file)).is_ok_and(|note: Note| note.holds()) {
            let message = "the policy in this folder changed while a script could write there";
            let remedy = format!("review its files, then delete {}", entry.path().display());
            return Err(Problem::new("policy.tampered", message, remedy).at(&*layer.folder));
        }
        if file.try_lock().is_ok() {
            // Its run is over. Another process may be removing it too.
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
