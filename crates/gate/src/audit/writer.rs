//! Appends to the audit log. The chain goes on from the file's own last line, so any number of
//! processes may append, and any of them may die at any point.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde_json::{Map, Value};
use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_policy::{Log, LogOwner};

use super::archive::Archive;
use super::chain::{self, Head, Link, MAX_LINE_BYTES};
use super::files::{self, Purpose};

/// A record's members, without those of the chain.
pub type Record = Map<String, Value>;

/// How much of a torn line its recovery keeps.
const MAX_KEPT_BYTES: usize = 4096;
/// How many rotated files the default log keeps. A log that policy names keeps all.
const DEFAULT_LOG_FILES: usize = 3;

/// When this returns `Ok`, the records are on disk. Called with no records, it checks that the log can be
/// written.
pub fn append(log: &Log, records: &[Record]) -> Result<(), Problem> {
    let write = || {
        fs::create_dir_all(files::folder_of(&log.path))?;
        let archive = Archive::of(&log.path);
        let (file, mut size, end, _archive_lock) = loop {
            let file = files::open_locked(&log.path, Purpose::Append)?;
            let size = file.metadata()?.len();
            let end = End::of(&file, size)?;
            archive.create()?;
            if log.is_personal {
                files::refuse_strangers(&log.path)?;
            }
            let lock = archive.lock()?;
            if files::is_still_at(&file, &log.path) {
                break (file, size, end, lock);
            }
        };
        let head = end.head.map_or_else(|| archive.head(), Ok)?;
        if records.is_empty() {
            return archive.check_room();
        }
        // If it cannot be rotated it goes on growing, which loses nothing.
        if size >= log.max_file_bytes.value && end.rest.is_empty() && archive.rotate(&file, head).is_ok() {
            size = 0;
            if log.owner == LogOwner::Nobody {
                // The next rotation tries again.
                let _ = archive.trim(DEFAULT_LOG_FILES);
            }
        }
        let head = write_locked(&log.path, &file, size, End { head: Some(head), ..end }, records)?;
        // Without the note, only a rotation by another program would break the chain.
        let _ = archive.note(head);
        Ok(())
    };
    write().map_err(|error: io::Error| {
        let remedy = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space there",
            // Opening the state folder to that sandbox would let the model's shell rewrite logs and approvals.
            io::ErrorKind::ReadOnlyFilesystem if std::env::var_os("SANDBOX_RUNTIME").is_some() => {
                "Claude Code's sandbox keeps skillbridge from its log and from `undo`. Run the script as a command of \
                 its own with `dangerouslyDisableSandbox`, and skillbridge still confines it; or use `skillbridge guard`"
            }
            _ if log.owner == LogOwner::Nobody => {
                "set XDG_STATE_HOME to a folder that you can write, or set `audit.enabled: false` in your policy"
            }
            io::ErrorKind::PermissionDenied if log.is_personal => {
                "have root remove what another user has put in its place, and let everyone create files in its folder"
            }
            io::ErrorKind::InvalidData => {
                "see `skillbridge audit verify`, and move the file aside; or correct `audit.path`"
            }
            _ => "make it a regular file that you can write, or correct `audit.path`",
        };
        let message = format!("cannot write the audit log {}: {error}", log.path.display());
        let problem = Problem::new("audit.write_failed", message, remedy);
        if log.owner == LogOwner::Nobody { problem } else { log.origin.blame(problem) }
    })
}

/// Returns the new head.
fn write_locked(path: &Path, file: &File, size: u64, end: End, records: &[Record]) -> io::Result<Head> {
    let (mut lines, mut head) = (String::new(), end.head.unwrap_or(Head::START));
    if end.is_whole && !end.rest.is_empty() {
        lines.push('\n');
    }
    let recovered = (!end.torn().is_empty()).then(|| recovery(end.torn()));
    for record in recovered.iter().chain(records) {
        let line = head.seal(record);
        if line.len() > MAX_LINE_BYTES {
            return Err(io::Error::other(format!("a record is larger than {} MiB", MAX_LINE_BYTES >> 20)));
        }
        lines += &line;
    }

    // The recovery goes over the torn line, so that there is no moment at which the log has neither.
    let start = size - end.torn().len() as u64;
    let overwriting = (start < size).then(|| files::reopen(file, path)).transpose()?;
    let mut file = overwriting.as_ref().unwrap_or(file);
    let mut put = |bytes: &[u8]| {
        file.seek(SeekFrom::Start(start))?;
        file.write_all(bytes)?;
        let length = start + bytes.len() as u64;
        if file.metadata()?.len() > length {
            file.set_len(length)?;
        }
        file.sync_data()
    };
    if let Err(error) = put(lines.as_bytes()) {
        // The action will not take place. If its records cannot be taken back, they stand as a torn line.
        let _ = put(end.torn());
        return Err(error);
    }
    if size == 0 {
        files::sync_folder(files::folder_of(path))?;
    }
    Ok(head)
}

fn recovery(torn: &[u8]) -> Record {
    let kept = String::from_utf8_lossy(torn.get(..MAX_KEPT_BYTES).unwrap_or(torn));
    Record::from_iter([
        ("kind".into(), "recovery".into()),
        ("tornBytes".into(), torn.len().into()),
        ("tornDigest".into(), Digest::of(torn).to_string().into()),
        ("torn".into(), kept.into()),
    ])
}

/// How a file of the log ends.
struct End {
    /// `None` if it has no record.
    head: Option<Head>,
    /// What follows the last line feed.
    rest: Vec<u8>,
    /// Whether those bytes are a whole record, which is then the head.
    is_whole: bool,
}

impl End {
    fn of(mut file: &File, size: u64) -> io::Result<Self> {
        let invalid = |why: String| {
            io::Error::new(io::ErrorKind::InvalidData, format!("its last line cannot be continued: {why}"))
        };
        let mut window = 8 << 10;
        loop {
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(size.saturating_sub(window)))?;
            file.take(window.min(size)).read_to_end(&mut bytes)?;
            let mut parts = bytes.rsplitn(3, |byte| *byte == b'\n');
            let (rest, last) = (parts.next().unwrap_or_default(), parts.next());
            if parts.next().is_some() || window >= size {
                let is_whole = !rest.is_empty() && !chain::is_torn(rest, last.is_some());
                let last = if is_whole { Some(rest) } else { last };
                let head = last.map(Link::of).transpose().map_err(invalid)?.map(|link| link.head);
                return Ok(Self { head, rest: rest.into(), is_whole });
            }
            if window > 2 * MAX_LINE_BYTES as u64 {
                return Err(invalid("it is longer than any record".into()));
            }
            window *= 4;
        }
    }

    fn torn(&self) -> &[u8] {
        if self.is_whole { &[] } else { &self.rest }
    }
}
