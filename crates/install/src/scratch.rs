//! A private folder in which a source is unpacked and scanned.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use skillbridge_base::places;
use skillbridge_base::problem::Problem;

/// The folder is inside the state folder, which no script may write and no agent reads skills from.
#[derive(Debug)]
pub(crate) struct Scratch {
    path: PathBuf,
    _in_use: File,
}

pub(crate) fn state() -> Result<PathBuf, Problem> {
    places::state().ok_or_else(no_state_folder)
}

pub(crate) fn state_file(folder: &str, path: &Path) -> Result<PathBuf, Problem> {
    places::state_file(folder, path).ok_or_else(no_state_folder)
}

fn no_state_folder() -> Problem {
    Problem::new("store.state", "there is no state folder", "set HOME or XDG_STATE_HOME")
}

pub(crate) fn unwritable(path: &Path) -> impl Fn(io::Error) -> Problem {
    move |error| {
        let remedy = "free some space there, or make it writable";
        Problem::new("store.unwritable", format!("cannot write {}: {error}", path.display()), remedy)
    }
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
fn lock_file(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

/// Waits for a lock that all the user's processes share. The system releases it if the process dies.
pub(crate) fn acquire_lock(name: &str) -> Result<File, Problem> {
    let state = state()?;
    let take = || {
        fs::create_dir_all(&state)?;
        let file = lock_file(&state.join(format!("{name}.mutex")))?;
        file.lock().map(|()| file)
    };
    take().map_err(unwritable(&state))
}

impl Scratch {
    /// Also removes the scratch folders that killed processes have left.
    pub(crate) fn new() -> Result<Self, Problem> {
        let (_lock, all) = (acquire_lock("staging")?, state()?.join("staging"));
        for other in fs::read_dir(&all).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if lock_file(&other.join("in-use")).is_ok_and(|file| file.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(other);
            }
        }
        let make = || {
            fs::create_dir_all(&all)?;
            #[cfg(unix)]
            fs::set_permissions(&all, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            let path = new_folder_in(&all.canonicalize()?)?;
            let file = lock_file(&path.join("in-use"))?;
            file.lock().map(|()| Self { path, _in_use: file })
        };
        make().map_err(unwritable(&all))
    }

    /// Creates an empty subfolder.
    pub(crate) fn folder(&self) -> Result<PathBuf, Problem> {
        new_folder_in(&self.path).map_err(unwritable(&self.path))
    }
}

pub(crate) fn new_folder_in(parent: &Path) -> io::Result<PathBuf> {
    let path = parent.join(uuid::Uuid::new_v4().simple().to_string());
    fs::create_dir(&path).map(|()| path)
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
