//! Runs a whole agent behind the gate. To the gate it is a worker, whose task is the user's session.
//!
//! `profile` says what an agent needs, `skills` what it is shown, and `home` what it finds and keeps. While it
//! runs, `scripts` answers requests from inside, and `control` those of the user. Nothing here can allow an action.

#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

pub mod control;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod home;
pub mod inside;
mod profile;
mod protocol;
mod scripts;
mod session;
mod settings;
mod skills;
mod stand_in;
mod summary;

use std::io;
use std::path::{Path, PathBuf};

use skillbridge_base::problem::Problem;
use skillbridge_base::{files, places};
use skillbridge_runtime::{Cancel, Error, RuntimeBuilder, SkillServer};

pub use self::session::{Guard, Start};
pub use self::skills::Withheld;
pub use self::summary::Summary;

/// What the user asks for.
pub struct Options {
    /// It has the user's flags, and no roots.
    pub builder: RuntimeBuilder,
    /// The program and its arguments.
    pub command: Vec<String>,
    pub workspace: PathBuf,
    /// Further folders of skills.
    pub skill_dirs: Vec<PathBuf>,
    pub has_terminal: bool,
    pub cancel: Cancel,
    pub serve_mcp: SkillServer,
    pub trial: Option<Trial>,
}

/// A guard in a skill's test. It shows only the skills of `skill_dirs`, and keeps nothing.
pub struct Trial {
    /// Stands in for the state folder.
    pub folder: PathBuf,
    pub timeout: std::time::Duration,
}

/// The canonical workspace, unless the folder holds too much to be one.
fn workspace(folder: &Path) -> Result<PathBuf, Error> {
    let refuse = |why: &str| {
        let message = format!("{} cannot be an agent's workspace: {why}", folder.display());
        Error::Usage(Problem::new(
            "guard.workspace",
            message,
            "change to a project's folder, or name one with --workspace",
        ))
    };
    let found = folder.canonicalize().ok().filter(|found| found.is_dir() && found.to_str().is_some());
    let found = found.ok_or_else(|| refuse("it is not a folder with a name in UTF-8"))?;
    let holds_home = places::home().is_some_and(|home| files::real(&home).starts_with(&found));
    let is_home = found == Path::new("/root")
        || [&*found].into_iter().chain(found.parent()).any(|path| path == Path::new("/home"));
    if holds_home || is_home || found.parent().is_none() {
        Err(refuse("it is a home folder, or holds one"))
    } else if places::protected().iter().any(|own| found.starts_with(files::real(own))) {
        Err(refuse("it is a folder of skillbridge's own"))
    } else if found.ancestors().any(places::is_agent_skill_folder) {
        Err(refuse("agents load skills from it"))
    } else {
        Ok(found)
    }
}

fn state_folder() -> Result<PathBuf, Error> {
    places::guards()
        .map(|folder| files::real(&folder))
        .ok_or_else(|| unwritable(&io::Error::other("there is no home folder")))
}

fn unwritable(error: &io::Error) -> Error {
    let message = format!("cannot write the guard's folders: {error}");
    Error::Start(Problem::new(
        "guard.state",
        message,
        "free some space, or set XDG_STATE_HOME to a folder that you can write",
    ))
}
