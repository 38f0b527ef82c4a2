//! The supervisor's side of a journal. Each method is called before the change that it is about, and if it
//! fails the change must not be made.
//!
//! The supervisors that share a journal take turns, and the first record of a path or of a file's bytes counts.

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

use nix::fcntl::{AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{Mode, fstatat, futimens, mkdirat};
use nix::sys::time::TimeSpec;
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::{
    END, FORMAT_VERSION, Header, Held, JOINED, RECORDS, RawPath, Record, State, inode_of, line_of,
    nanoseconds, open_folder,
};
use crate::{Journal, Profile};

/// Enough for about a million paths.
const MAX_RECORD_BYTES: u64 = 256 << 20;
/// What a saved file is taken to cost beside its bytes.
const BLOCK_BYTES: u64 = 4096;
/// The name of a copy until it is whole.
const SAVING: &str = "saving";

pub(crate) struct Writer<'a> {
    journal: &'a Journal,
    header: Header,
    /// The folder of all journals, opened while it could still be reached.
    folder: OwnedFd,
    parts: u32,
    part: Option<OpenPart>,
    /// Paths and inodes are remembered by a keyed hash, which is smaller.
    hasher: RandomState,
}

struct OpenPart {
    folder: OwnedFd,
    records: File,
    length: u64,
    is_full: bool,
    noted: HashSet<u64>,
    /// The inodes that need no saving: they are saved, lost, or the run's own.
    settled: HashSet<u64>,
    saved_bytes: u64,
}

impl<'a> Writer<'a> {
    pub(crate) fn open(journal: &'a Journal, profile: &Profile) -> io::Result<Self> {
        let inode = |path: &Path| path.metadata().ok().filter(Metadata::is_dir).map(|found| inode_of(&found));
        let header = Header {
            version: FORMAT_VERSION,
            label: journal.label.clone(),
            started: 0,
            started_in: RawPath(journal.started_in.clone()),
            grants: profile.workspaces().map(|path| (RawPath(path.into()), inode(path))).collect(),
        };
        let folder = open_folder(&journal.folder)?;
        Ok(Self { journal, header, folder, parts: 0, part: None, hasher: RandomState::new() })
    }

    /// Starts a new part if the caller has sealed the last one. Call it once for each operation.
    pub(crate) fn begin(&mut self) -> io::Result<()> {
        self.part.take_if(|part| fstatat(&part.folder, END, AtFlags::empty()).is_ok());
        if let Some(part) = &mut self.part {
            if self.journal.is_shared {
                part.length = part.records.metadata()?.len();
            }
            return Ok(());
        }
        let is_sealed =
            |name: String| fstatat(&self.folder, &*format!("{name}/{END}"), AtFlags::empty()).is_ok();
        while is_sealed(self.journal.part_name(self.parts + 1)) {
            self.parts += 1;
        }
        let name = self.journal.part_name(self.parts + 1);
        match mkdirat(&self.folder, &*name, Mode::S_IRWXU) {
            // An earlier try may have failed halfway.
            Ok(()) | Err(nix::Error::EEXIST) => {}
            Err(error) => return Err(error.into()),
        }
        let folder = openat(
            &self.folder,
            &*name,
            OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?;
        self.header.started = nanoseconds(SystemTime::now());
        let (records, header) = (create(&folder, RECORDS, OFlag::empty())?, line_of(&self.header)?);
        records.lock_shared()?;
        if records.metadata()?.len() > 0 {
            create(&folder, JOINED, OFlag::O_APPEND)?.write_all(&header)?;
        } else if let Err(error) = records.write_all_at(&header, 0) {
            let _ = unlinkat(&folder, RECORDS, UnlinkatFlags::NoRemoveDir);
            return Err(error);
        }
        let (noted, settled) = Default::default();
        self.part = Some(OpenPart {
            folder,
            length: records.metadata()?.len(),
            records,
            is_full: false,
            noted,
            settled,
            saved_bytes: 0,
        });
        self.parts += 1;
        Ok(())
    }

    /// Records what a path is, unless that has been done.
    pub(crate) fn note(
        &mut self,
        path: &Path,
        state: impl FnOnce() -> io::Result<Option<State>>,
    ) -> io::Result<()> {
        let key = self.hasher.hash_one(path.as_os_str());
        let Some(part) = self.part.as_mut().filter(|part| !part.is_full && !part.noted.contains(&key)) else {
            return Ok(());
        };
        if part.length > MAX_RECORD_BYTES {
            return part.append(&Record::Full).map(|()| part.is_full = true);
        }
        part.append(&Record::Before(RawPath(path.into()), state()?))?;
        part.noted.insert(key);
        Ok(())
    }

    /// Saves the bytes of a file that is about to be written, or to lose a name. Installed packages can be had
    /// again, so they may not use up more than half of the room.
    pub(crate) fn save(&mut self, held: &Held, is_in_packages: bool) -> io::Result<()> {
        let inode = inode_of(&held.found);
        let key = self.hasher.hash_one(&inode);
        let Some(part) =
            self.part.as_mut().filter(|part| held.found.is_file() && !part.settled.contains(&key))
        else {
            return Ok(());
        };
        if self.journal.is_shared && fstatat(&part.folder, &*inode, AtFlags::empty()).is_ok() {
            return Ok(());
        }
        let room = self.journal.max_bytes / if is_in_packages { 2 } else { 1 };
        let cost = held.found.len().saturating_add(BLOCK_BYTES);
        let source = match (part.saved_bytes.saturating_add(cost) <= room).then(|| held.read()) {
            Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => None,
            source => source.transpose()?,
        };
        if let Some(source) = source {
            // A supervisor that is killed halfway must not leave what another takes for a whole copy.
            let copied = create(&part.folder, SAVING, OFlag::O_TRUNC)
                .and_then(|copy| super::copy_bytes(&source, &copy))
                .and_then(|()| part.append(&Record::Saved(inode.clone())))
                .and_then(|()| Ok(renameat(&part.folder, SAVING, &part.folder, &*inode)?));
            if let Err(error) = copied {
                let _ = unlinkat(&part.folder, SAVING, UnlinkatFlags::NoRemoveDir);
                return Err(error);
            }
            part.saved_bytes += cost;
        } else {
            part.append(&Record::Lost(inode))?;
        }
        part.settled.insert(key);
        Ok(())
    }

    /// Notes a file that the run has made, and that so has no old bytes.
    pub(crate) fn made(&mut self, found: &Metadata) {
        if let Some(part) = &mut self.part {
            part.settled.insert(self.hasher.hash_one(inode_of(found)));
        }
    }

    /// Shows that the run is alive. If all of it is killed, that time tells its changes from later ones.
    pub(crate) fn beat(&self) -> bool {
        self.part
            .as_ref()
            .map(|part| futimens(&part.records, &TimeSpec::UTIME_OMIT, &TimeSpec::UTIME_NOW))
            .is_some()
    }
}

impl OpenPart {
    fn append(&mut self, record: &Record) -> io::Result<()> {
        let line = line_of(record)?;
        if let Err(error) = self.records.write_all_at(&line, self.length) {
            let _ = self.records.set_len(self.length);
            return Err(error);
        }
        self.length += line.len() as u64;
        Ok(())
    }
}

fn create(folder: &OwnedFd, name: &str, more: OFlag) -> io::Result<File> {
    let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC | more;
    Ok(openat(folder, name, flags, Mode::S_IRUSR | Mode::S_IWUSR)?.into())
}
