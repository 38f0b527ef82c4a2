//! The journal of a run: what each changed path was before, its old bytes, and what the run left there.
//!
//! A journal is a folder. The supervisor appends to [`RECORDS`] before each change, and copies old bytes to a
//! file named after their inode. A file that is only moved is not copied. When the run is over the journal is
//! sealed, which adds [`AFTER`]. A long run gets a new journal, a *part*, whenever its caller seals one.

mod prune;
mod seal;
mod state;
pub(crate) mod writer;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::prune::{parts_in, prune};
pub use self::state::{Held, Kind, RawPath, State, copy_bytes, inode_of, open_folder};
use crate::{ChangeKind, Journal};

const FORMAT_VERSION: u32 = 1;
/// A [`Header`] and then records, each a line of JSON. The supervisor holds a lock on it, and keeps its time current.
pub const RECORDS: &str = "records.jsonl";
/// An empty file that tells the supervisor to go on in a new part.
const END: &str = "end";
/// An [`Ending`] and then one [`Item`] for each path, each a line of JSON.
pub const AFTER: &str = "after.jsonl";

/// A folder in which `undo` keeps the files that it has overwritten or removed.
pub const REPLACED: &str = "replaced";

/// What a journal is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    version: u32,
    /// What ran.
    pub label: String,
    /// When it first changed something, in nanoseconds since 1970.
    pub started: i64,
    /// The caller's working directory.
    #[serde(rename = "startedIn")]
    pub started_in: RawPath,
    /// The outermost writable grants, each with its inode if it is a folder.
    pub grants: Vec<(RawPath, Option<String>)>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Record {
    /// What a path was when the run first touched it.
    Before(RawPath, Option<State>),
    /// The bytes of this inode are in the file of that name.
    Saved(String),
    /// The bytes of this inode were about to change, and were not saved.
    Lost(String),
    /// There was no room for further records.
    Full,
}

/// How a journal ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    /// When the run was last known to be alive, in nanoseconds since 1970.
    pub ended: i64,
    /// How many paths it changed.
    pub changes: usize,
    /// The size of the journal.
    pub bytes: u64,
    /// Whether it changed further paths, which are not on record.
    pub partial: bool,
}

/// What a run left at a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Left {
    /// No entry.
    Nothing,
    /// This entry.
    Entry(State),
    /// It could not be looked at in time.
    Unknown,
}

/// One path that a run touched.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    /// Its canonical path.
    pub path: RawPath,
    /// What was there before.
    pub before: Option<State>,
    /// What the run left there.
    pub left: Left,
    /// `None` if that comes to the same.
    pub change: Option<ChangeKind>,
    /// Whether the old bytes were changed or removed without being saved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
}

/// One journal on disk.
#[derive(Clone, Debug)]
pub struct Part(pub PathBuf);

/// What the supervisor recorded.
#[derive(Default)]
struct Records {
    before: BTreeMap<PathBuf, Option<State>>,
    saved: BTreeSet<String>,
    lost: BTreeSet<String>,
    is_full: bool,
}

/// The header of each further run that wrote to a shared journal.
const JOINED: &str = "joined.jsonl";

impl Journal {
    /// The parts count from 1.
    fn part_name(&self, number: u32) -> String {
        if number == 1 { self.id.clone() } else { format!("{}-{number}", self.id) }
    }

    /// Ends the part with this number, if the run has changed anything in it. The run goes on in the next.
    pub fn seal_part(&self, number: u32) -> Option<crate::Changes> {
        self.part(number).map(|part| part.seal())
    }

    fn part(&self, number: u32) -> Option<Part> {
        Some(Part(self.folder.join(self.part_name(number)))).filter(|part| part.0.join(RECORDS).exists())
    }

    /// The part that the end of a run seals. It holds all the changes of a run that was not divided.
    pub(crate) fn last_part(&self) -> Option<Part> {
        (1..).map_while(|number| self.part(number)).last().filter(|_| !self.is_shared)
    }
}

impl Part {
    /// The name under which it is kept.
    pub fn id(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Fails if a newer release wrote the journal.
    pub fn header(&self) -> io::Result<Header> {
        let first: serde_json::Value = first_line(&mut self.lines(RECORDS)?)?;
        if first.get("version") != Some(&FORMAT_VERSION.into()) {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "a newer skillbridge wrote it"));
        }
        let mut header: Header = serde_json::from_value(first)?;
        let joined = self.lines(JOINED).into_iter().flatten().flatten();
        for grant in
            joined.filter_map(|line| serde_json::from_slice::<Header>(&line).ok()).flat_map(|own| own.grants)
        {
            if header.grants.iter().all(|(known, _)| known.0 != grant.0.0) {
                header.grants.push(grant);
            }
        }
        Ok(header)
    }

    /// `None` until it is sealed.
    pub fn ending(&self) -> Option<Ending> {
        first_line(&mut self.lines(AFTER).ok()?).ok()
    }

    /// Whether a supervisor may still use it.
    pub fn is_held(&self) -> bool {
        File::open(self.0.join(RECORDS))
            .is_ok_and(|file| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)))
    }

    /// Where the old bytes of a file are, if they were saved.
    pub fn saved(&self, before: &State) -> Option<PathBuf> {
        Some(self.0.join(&before.inode)).filter(|path| path.parent() == Some(&self.0) && path.is_file())
    }

    fn lines(&self, name: &str) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<>> {
        Ok(BufReader::new(File::open(self.0.join(name))?).split(b'\n'))
    }

    fn read_sealed(&self) -> io::Result<(Ending, Vec<Item>)> {
        let mut lines = self.lines(AFTER)?;
        let ending = first_line(&mut lines)?;
        Ok((ending, lines.map(|line| Ok(serde_json::from_slice(&line?)?)).collect::<io::Result<_>>()?))
    }

    fn read_records(&self) -> io::Result<Records> {
        let (mut records, mut first_seen) = (Records::default(), HashMap::<String, State>::new());
        for line in self.lines(RECORDS)?.skip(1) {
            // A kill can cut the last line short. Its change was then never made.
            let Ok(record) = serde_json::from_slice(&line?) else { break };
            match record {
                Record::Before(path, mut state) => {
                    // By the time that its second name is touched, a file may have been changed through its first.
                    if let Some(state) = state.as_mut().filter(|state| state.kind != Kind::Folder) {
                        *state = first_seen.entry(state.inode.clone()).or_insert(state.clone()).clone();
                    }
                    records.before.entry(path.0).or_insert(state);
                }
                Record::Saved(inode) => _ = records.saved.insert(inode),
                Record::Lost(inode) => _ = records.lost.insert(inode),
                Record::Full => records.is_full = true,
            }
        }
        Ok(records)
    }
}

impl Header {
    /// The first granted folder that is no longer the one that the run had.
    pub fn moved_grant(&self) -> Option<&Path> {
        let has_moved = |(path, inode): &&(RawPath, Option<String>)| {
            inode.is_some() && *inode != path.0.symlink_metadata().ok().map(|found| inode_of(&found))
        };
        self.grants.iter().find(has_moved).map(|(path, _)| &*path.0)
    }
}

fn first_line<T: DeserializeOwned>(lines: &mut impl Iterator<Item = io::Result<Vec<u8>>>) -> io::Result<T> {
    Ok(serde_json::from_slice(&lines.next().ok_or(io::ErrorKind::UnexpectedEof)??)?)
}

fn line_of(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

fn nanoseconds(time: std::time::SystemTime) -> i64 {
    time.duration_since(std::time::UNIX_EPOCH)
        .map_or(0, |since| since.as_nanos().try_into().unwrap_or(i64::MAX))
}
