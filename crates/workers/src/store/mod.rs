//! One caller's sessions, tasks, results and transcripts on disk. Several gateways may share them.
//!
//! A session has a process while its transcript is locked, and a task is running while its result is locked. The
//! kernel releases both locks however a gateway ends.

mod pages;
mod records;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_base::{files, json, places};
use skillbridge_runtime::{Error, Request};

pub(super) use self::pages::{MAX_EVENTS, MAX_RESULT_CHARS};
pub(crate) use self::records::Session;
pub use self::records::{Effort, Status, Task, word};
pub(super) use self::records::{
    Failure, FailureKind, INTERRUPTED, ProcState, ProtectedChange, TaskDenial, now, seconds,
};
use super::coordinator::Preferences;

const VERSION: u32 = 1;
const MAX_RECORD_BYTES: u64 = 16 << 20;
const CODE: &str = "worker.state";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Session,
    Task,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct SessionStore {
    folder: PathBuf,
}

impl Kind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Session => "sess_",
            Self::Task => "task_",
        }
    }

    pub(super) fn new_id(self) -> String {
        format!("{}{}", self.prefix(), Digest::of(uuid::Uuid::new_v4()).hex(8))
    }

    fn unknown(self, id: &str) -> Error {
        let (code, noun, remedy) = match self {
            Self::Session => ("worker.unknown_session", "session", "list_sessions gives the ids"),
            Self::Task => ("worker.unknown_task", "task", "use the id that dispatch_task gave"),
        };
        Error::NotFound(Problem::new(code, format!("there is no {noun} `{}`", excerpt(id)), remedy))
    }
}

/// The folder of all workers' state. It is created if need be, and only the user can enter it.
fn top() -> Result<PathBuf, Error> {
    let no_home =
        || Error::Store(Problem::new(CODE, "there is no state folder", "set HOME or XDG_STATE_HOME"));
    let top = places::workers().ok_or_else(no_home)?;
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&top).map_err(|error| unusable(&top, &error))?;
    Ok(top)
}

/// Where a worker's homes are kept.
pub(super) fn homes(worker: &str) -> Result<PathBuf, Error> {
    Ok(top()?.join("homes").join(worker))
}

pub(super) fn unusable(path: &Path, error: &dyn std::fmt::Display) -> Error {
    let remedy = "make room there and let it be written, or set XDG_STATE_HOME";
    Error::Store(Problem::new(CODE, format!("cannot use it: {error}"), remedy).at(path))
}

impl SessionStore {
    pub(super) fn of(request: &Request) -> Result<Self, Error> {
        Ok(Self { folder: top()?.join(Digest::of(request.caller_name()).hex(8)) })
    }

    /// The stores of all callers.
    pub(super) fn all() -> Result<Vec<Self>, Error> {
        let top = top()?;
        let entries = fs::read_dir(&top).map_err(|error| unusable(&top, &error))?;
        Ok(entries.flatten().map(|entry| Self { folder: entry.path() }).collect())
    }

    fn path(&self, folder: &str, id: &str, extension: &str) -> PathBuf {
        self.folder.join(folder).join(format!("{id}.{extension}"))
    }

    fn transcript_path(&self, session: &str) -> PathBuf {
        self.path("transcripts", session, "jsonl")
    }

    fn result_path(&self, task: &str) -> PathBuf {
        self.path("results", task, "txt")
    }

    /// Loads a record. Every id from a caller is validated here before it becomes part of a path.
    fn record<T: DeserializeOwned>(&self, kind: Kind, folder: &str, id: &str) -> Result<T, Error> {
        let digits = id.strip_prefix(kind.prefix()).filter(|digits| digits.len() <= 32);
        let is_id = digits.is_some_and(|digits| digits.chars().all(|c| c.is_ascii_hexdigit()));
        let found = if is_id { load(&self.path(folder, id, "json"))? } else { None };
        found.ok_or_else(|| kind.unknown(id))
    }

    pub(super) fn task(&self, id: &str) -> Result<Task, Error> {
        let mut task: Task = self.record(Kind::Task, "tasks", id)?;
        if task.status.is_final() {
            return Ok(task);
        }
        if is_locked(&self.result_path(id)) {
            task.update_elapsed();
            return Ok(task);
        }
        // Read it again, since the task may have ended between the first read and the check of the lock.
        let task: Task = self.record(Kind::Task, "tasks", id)?;
        Ok(if task.status.is_final() { task } else { task.interrupted() })
    }

    pub(super) fn session(&self, id: &str) -> Result<Session, Error> {
        let mut session: Session = self.record(Kind::Session, "sessions", id)?;
        if session.has_process() && !is_locked(&self.transcript_path(id)) {
            session.unload();
        }
        Ok(session)
    }

    /// The sessions, most recently active first. Unreadable ones are skipped.
    pub(super) fn sessions(&self) -> Vec<Session> {
        let entries = fs::read_dir(self.folder.join("sessions")).into_iter().flatten().flatten();
        let mut sessions: Vec<_> =
            entries.filter_map(|entry| self.session(entry.path().file_stem()?.to_str()?).ok()).collect();
        sessions.sort_by(|a, b| b.last_active_at.cmp(&a.last_active_at));
        sessions
    }

    pub(super) fn save_task(&self, task: &Task) -> Result<(), Error> {
        save(&self.path("tasks", &task.task_id, "json"), task)
    }

    pub(super) fn save_session(&self, session: &Session) -> Result<(), Error> {
        save(&self.path("sessions", &session.session_id, "json"), session)
    }

    pub(super) fn preferences(&self) -> Result<Preferences, Error> {
        load(&self.folder.join("preferences.json")).map(Option::unwrap_or_default)
    }

    pub(super) fn save_preferences(&self, preferences: &Preferences) -> Result<(), Error> {
        save(&self.folder.join("preferences.json"), preferences)
    }

    /// Opens and locks the session's transcript for appending. `None` if another process or request holds it.
    pub(super) fn claim_session(&self, id: &str) -> Result<Option<File>, Error> {
        let path = self.transcript_path(id);
        let begin = |mut file: File| {
            // A gateway that was killed may have left half a line.
            let start = if file.metadata()?.len() == 0 {
                json!({ "version": VERSION }).to_string()
            } else {
                String::new()
            };
            writeln!(file, "{start}").map(|()| file)
        };
        claim(&path).and_then(|file| file.map(begin).transpose()).map_err(|error| unusable(&path, &error))
    }

    /// Opens and locks the file for the task's result.
    pub(super) fn claim_task(&self, id: &str) -> Result<File, Error> {
        let path = self.result_path(id);
        claim(&path)
            .and_then(|file| file.ok_or(io::ErrorKind::ResourceBusy.into()))
            .map_err(|error| unusable(&path, &error))
    }
}

fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let bytes =
        files::read_state_or_config(path, MAX_RECORD_BYTES).map_err(|error| unusable(path, &error))?;
    let parse =
        |bytes: Vec<u8>| json::versioned::<Versioned<T>>(&bytes, path, VERSION, CODE, "remove the file");
    Ok(bytes.map(parse).transpose().map_err(Error::Store)?.map(|record| record.content))
}

fn save(path: &Path, content: &impl Serialize) -> Result<(), Error> {
    files::replace_with_json(path, &Versioned { version: VERSION, content })
        .map_err(|error| unusable(path, &error))
}

/// Retries for a moment, since a reader holds the lock briefly, and so does a child process between fork and exec.
#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
fn claim(path: &Path) -> io::Result<Option<File>> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    let file = File::options().read(true).append(true).create(true).open(path)?;
    for _ in 0..25 {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(None)
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
