//! How `allow` talks to a running guard. Each guard listens on a socket in the state folder, which no sandbox
//! can reach. A connection carries one line of JSON each way.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skillbridge_base::{files, places};

pub use crate::summary::Refused;

const MAX_LINE_BYTES: u64 = 4 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);
/// A folder that is younger may be about to be locked.
const SETTLED: Duration = Duration::from_secs(60);

/// What to grant for the rest of a run. An empty one only asks for the status.
#[derive(Default, Serialize, Deserialize)]
pub struct Grant {
    pub hosts: Vec<String>,
    /// Canonical.
    pub files: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub id: String,
    pub name: String,
    pub workspace: PathBuf,
    /// What it was refused, and has not been granted since.
    pub refused: Vec<Refused>,
    /// Why nothing of the grant was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// A running guard's folder, which goes when this is dropped.
pub(crate) struct RunningFolder {
    pub(crate) path: PathBuf,
    /// It is locked for as long as the guard lives.
    handle: File,
}

/// A socket's path must be short, so it goes through a handle of its folder.
fn socket_in(folder: &File) -> String {
    format!("/proc/self/fd/{}/socket", folder.as_raw_fd())
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
fn open(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

fn folders() -> impl Iterator<Item = PathBuf> {
    let all = places::guards().and_then(|guards| guards.join("running").read_dir().ok());
    all.into_iter().flatten().flatten().map(|entry| entry.path())
}

impl RunningFolder {
    /// Also removes the folders of guards that were killed.
    pub(crate) fn create(guards: &Path, id: &str) -> io::Result<Self> {
        for folder in folders() {
            let is_old = folder
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > SETTLED));
            if is_old && open(&folder).is_ok_and(|handle| handle.try_lock().is_ok()) {
                let _ = files::remove_folder(&folder);
            }
        }
        let path = guards.join("running").join(id);
        files::create_private_folders(&path)?;
        let handle = open(&path)?;
        handle.lock().map(|()| Self { path, handle })
    }

    /// Answers on a thread that ends with the process.
    pub(crate) fn listen(&self, answer: impl Fn(Grant) -> Option<Status> + Send + 'static) -> io::Result<()> {
        let listener = UnixListener::bind(socket_in(&self.handle))?;
        let serve = move || {
            for client in listener.incoming().flatten() {
                if let Some(status) = receive(&client).ok().and_then(&answer) {
                    // The user sees that no answer came.
                    let _ = send(&client, &status);
                }
            }
        };
        std::thread::Builder::new().spawn(serve).map(drop)
    }
}

impl Drop for RunningFolder {
    fn drop(&mut self) {
        // The next guard removes what is left.
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// The user's guards that are running.
pub fn running() -> Vec<Status> {
    let mut all: Vec<_> = folders().filter_map(|folder| ask_at(&folder, &Grant::default()).ok()).collect();
    all.sort_by(|one, other| (&one.workspace, &one.id).cmp(&(&other.workspace, &other.id)));
    all
}

pub fn ask(id: &str, grant: &Grant) -> io::Result<Status> {
    ask_at(&folders().find(|folder| folder.ends_with(id)).ok_or(io::ErrorKind::NotFound)?, grant)
}

#[expect(clippy::disallowed_methods, reason = "no permit: the user's own guard")]
fn ask_at(folder: &Path, grant: &Grant) -> io::Result<Status> {
    let guard = UnixStream::connect(socket_in(&open(folder)?))?;
    send(&guard, grant)?;
    receive(&guard)
}

fn send(mut to: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    to.set_write_timeout(Some(TIMEOUT))?;
    to.write_all((serde_json::to_string(value)? + "\n").as_bytes())
}

fn receive<T: DeserializeOwned>(from: &UnixStream) -> io::Result<T> {
    let mut line = String::new();
    from.set_read_timeout(Some(TIMEOUT))?;
    BufReader::new(from.take(MAX_LINE_BYTES)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
