//! A private folder in which a source is unpacked and scanned.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::places;
use crate::base::problem::Problem;

/// It lies in the state folder, which no script may write and no agent reads skills from.
#[derive(Debug)]
pub(super) struct Scratch {
    path: PathBuf,
    _in_use: File,
}

pub(super) fn state() -> Result<PathBuf, Problem> {
    places::state().ok_or_else(stateless)
}

pub(super) fn state_file(folder: &str, path: &Path) -> Result<PathBuf, Problem> {
    places::state_file(folder, path).ok_or_else(stateless)
}

fn stateless() -> Problem {
    Problem::new("store.state", "there is no state folder", "set HOME or XDG_STATE_HOME")
}

pub(super) fn unwritable(path: &Path) -> impl Fn(io::Error) -> Problem {
    move |error| {
        let remedy = "free some space there, or make it writable";
        Problem::new("store.unwritable", format!("cannot write {}: {error}", path.display()), remedy)
    }
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
fn lock_file(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

/// Waits for its turn among the user's processes. The system ends it when the process dies.
pub(super) fn take_turn(name: &str) -> Result<File, Problem> {
    let state = state()?;
    let take = || {
        fs::create_dir_all(&state)?;
        let file = lock_file(&state.join(format!("{name}.mutex")))?;
        file.lock().map(|()| file)
    };
    take().map_err(unwritable(&state))
}

impl Scratch {
    /// It also removes what killed processes have left.
    pub(super) fn new() -> Result<Self, Problem> {
        let (_turn, all) = (take_turn("staging")?, state()?.join("staging"));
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

    /// A new, empty one.
    pub(super) fn folder(&self) -> Result<PathBuf, Problem> {
        new_folder_in(&self.path).map_err(unwritable(&self.path))
    }
}

pub(super) fn new_folder_in(parent: &Path) -> io::Result<PathBuf> {
    let path = parent.join(uuid::Uuid::new_v4().simple().to_string());
    fs::create_dir(&path).map(|()| path)
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
