//! The folder beside a log. It holds the rotated files, and a note of the last record's hash.
//!
//! Rotation copies the live file here and then empties it. A sandbox can protect only what is there
//! when it starts, so neither the live file nor this folder is ever replaced.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillbridge_base::digest::Digest;

use super::chain::{FORMAT_VERSION, Head, Link, MAX_LINE_BYTES};
use super::files::{self, Purpose};

const NOTE: &str = "head";
/// The note has this length always, so that it is replaced by one write and needs no new space.
const NOTE_BYTES: usize = 128;

pub(super) struct Archive {
    log: PathBuf,
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Note {
    version: u64,
    seq: u64,
    hash: String,
}

/// The paths of a log's live file and archive folder, whether or not they exist yet.
pub fn parts_of(log: &Path) -> [PathBuf; 2] {
    [log.into(), log.with_added_extension("d")]
}

impl Archive {
    pub(super) fn of(log: &Path) -> Self {
        let [log, folder] = parts_of(log);
        Self { log, folder }
    }

    /// A log may be writable where its folder is not. It then does without an archive.
    pub(super) fn create(&self) -> io::Result<()> {
        match fs::create_dir(&self.folder) {
            Err(error)
                if error.kind() == io::ErrorKind::AlreadyExists
                    && !self.folder.symlink_metadata()?.is_dir() =>
            {
                Err(io::Error::other(format!("{} is not a real folder", self.folder.display())))
            }
            _ => Ok(()),
        }
    }

    /// Locks the archive. Unlike the live file's lock, this one stays in place when that file is moved aside.
    pub(super) fn lock(&self) -> io::Result<Option<File>> {
        match files::open_locked(&self.folder.join(NOTE), Purpose::Overwrite) {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(error),
            locked => Ok(locked.ok()),
        }
    }

    /// Whether the disk has room for a record or two, as far as that can be told.
    pub(super) fn check_room(&self) -> io::Result<()> {
        tempfile::tempfile_in(&self.folder).map_or(Ok(()), |mut probe| probe.write_all(&[0; 4096]))
    }

    /// The record from which the chain continues when the live file is empty after a rotation.
    pub(super) fn head(&self) -> io::Result<Head> {
        let mut text = Vec::new();
        match files::open(&self.folder.join(NOTE), Purpose::Read) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            file => drop(file?.take(NOTE_BYTES as u64).read_to_end(&mut text)?),
        }
        if text.iter().all(|byte| *byte == 0) {
            return Ok(Head::START);
        }
        let note = serde_json::from_slice::<Note>(&text).ok().filter(|note| note.version == FORMAT_VERSION);
        note.and_then(|note| Some(Head { seq: note.seq, hash: Digest::parse(&note.hash)? })).ok_or_else(
            || {
                io::Error::other(format!(
                    "{} is damaged; remove it to begin a new chain",
                    self.folder.join(NOTE).display()
                ))
            },
        )
    }

    pub(super) fn note(&self, head: Head) -> io::Result<File> {
        let note = serde_json::to_string(&Note {
            version: FORMAT_VERSION,
            seq: head.seq,
            hash: head.hash.to_string(),
        })?;
        let mut file = files::open(&self.folder.join(NOTE), Purpose::Overwrite)?;
        file.write_all(format!("{note:<width$}\n", width = NOTE_BYTES - 1).as_bytes())?;
        Ok(file)
    }

    /// Moves the live file's records into the archive. `live` is locked, and ends in `head`. If the process
    /// dies halfway, the live file is still whole, and its copy is ignored until the next rotation replaces
    /// it.
    pub(super) fn rotate(&self, mut live: &File, head: Head) -> io::Result<()> {
        let emptying = files::reopen(live, &self.log)?;
        let (metadata, place) = (live.metadata()?, self.place_for(live).ok_or(io::ErrorKind::InvalidData)?);
        if place.metadata().is_ok_and(|earlier| earlier.len() > metadata.len()) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        self.note(head)?.sync_data()?;
        let partial = self.folder.join("partial");
        let mut copy = || {
            let mut copy = files::open(&partial, Purpose::Overwrite)?;
            copy.set_len(0)?;
            copy.set_permissions(metadata.permissions())?;
            live.rewind()?;
            io::copy(&mut live, &mut copy)?;
            copy.sync_all()?;
            fs::rename(&partial, &place)
        };
        copy().inspect_err(|_| drop(fs::remove_file(&partial)))?;
        files::sync_folder(&self.folder)?;
        emptying.set_len(0)
    }

    /// Deletes all but the newest files.
    pub(super) fn trim(&self, kept: usize) -> io::Result<()> {
        self.outgrown(None)?.iter().rev().skip(kept).try_for_each(fs::remove_file)
    }

    /// Names an archived file by its first record. The hash keeps a file of one chain from replacing a file
    /// of another.
    fn place_for(&self, file: &File) -> Option<PathBuf> {
        let Head { seq, hash } = first_link(file)?.head;
        Some(self.folder.join(format!("{seq:012}-{}.jsonl", hash.hex(4))))
    }

    /// The archived files, oldest first. A copy of the live file that an interrupted rotation left is not
    /// among them.
    pub(super) fn outgrown(&self, live: Option<&File>) -> io::Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?,
        };
        let size = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|metadata| metadata.len());
        let copy = live.and_then(|live| {
            self.place_for(live).filter(|copy| size(copy.metadata()) <= size(live.metadata()))
        });
        let is_log = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "jsonl");
        let mut files: Vec<_> =
            entries.into_iter().filter(|file| is_log(file) && Some(file) != copy.as_ref()).collect();
        files.sort();
        Ok(files)
    }
}

/// Reads the file's first record, and rewinds the file.
pub(super) fn first_link(mut file: &File) -> Option<Link> {
    let mut line = Vec::new();
    file.rewind().ok()?;
    BufReader::new(file.take(MAX_LINE_BYTES as u64)).read_until(b'\n', &mut line).ok()?;
    file.rewind().ok()?;
    Link::of(line.trim_ascii_end()).ok()
}
