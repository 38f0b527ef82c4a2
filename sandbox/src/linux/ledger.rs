//! Counts the bytes that a run adds to files.
//!
//! The supervisor does not see a `write`. It sees each file that is opened for writing, and measures that file
//! again and again until the program no longer has it open.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::errno::Errno;
use nix::sys::statfs::{TMPFS_MAGIC, fstatfs};

use super::sys;
use crate::journal::Held;

/// What a name is taken to cost.
const ENTRY_BYTES: u64 = 1024;
/// A folder also has a block of its own.
const FOLDER_BYTES: u64 = ENTRY_BYTES + 4096;
/// How many files are taken on before the closed ones are let go.
const BATCH: usize = 256;
/// A removed file takes its space for as long as it is open. A smaller one is counted as gone at once.
const SMALL_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    /// In all files.
    pub(super) on_disk: u64,
    /// In those that the kernel keeps in memory.
    pub(super) in_memory: u64,
}

#[derive(Default)]
pub(super) struct Ledger(Mutex<Books>);

#[derive(Default)]
struct Books {
    totals: Totals,
    /// By device and inode.
    files: HashMap<(u64, u64), Watched>,
    /// A file that the supervisor is about to open, and that must not be taken for a closed one.
    opening: Option<(u64, u64)>,
    taken_on: usize,
}

struct Watched {
    held: Held,
    bytes: u64,
    is_in_memory: bool,
}

impl Ledger {
    /// Starts measuring a file, before it is opened for writing. Call [`Self::opened`] once it is.
    pub(super) fn watch(&self, held: &Held) -> Result<(), Errno> {
        let mut books = self.books();
        books.opening = Some(key(&held.found));
        books.take_on(held)
    }

    pub(super) fn opened(&self) {
        self.books().opening = None;
    }

    pub(super) fn add_folder(&self) {
        self.books().totals.on_disk += FOLDER_BYTES;
    }

    pub(super) fn add_entry(&self) {
        self.books().totals.on_disk += ENTRY_BYTES;
    }

    /// `held` is what the name was before it was removed.
    pub(super) fn remove_entry(&self, held: &Held) {
        let mut books = self.books();
        let freed = if held.found.is_dir() { FOLDER_BYTES } else { ENTRY_BYTES };
        books.totals.on_disk = books.totals.on_disk.saturating_sub(freed);
        if !held.found.is_file() || held.found.nlink() > 1 || books.files.contains_key(&key(&held.found)) {
            return;
        }
        if bytes_of(&held.found) < SMALL_BYTES {
            books.totals.change(bytes_of(&held.found), 0, is_in_memory(held));
        } else {
            // If this fails, its bytes stay counted.
            let _ = books.take_on(held);
        }
    }

    /// Measures every file that may still grow.
    pub(super) fn count(&self) -> Totals {
        let mut books = self.books();
        books.count();
        books.totals
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Books {
    fn take_on(&mut self, held: &Held) -> Result<(), Errno> {
        if self.files.contains_key(&key(&held.found)) {
            return Ok(());
        }
        if self.taken_on >= BATCH {
            self.count();
        }
        let own = Held::new(held.file.try_clone().map_err(|_| Errno::ENFILE)?.into())?;
        let watched = Watched { bytes: bytes_of(&own.found), is_in_memory: is_in_memory(held), held: own };
        self.files.insert(key(&held.found), watched);
        self.taken_on += 1;
        Ok(())
    }

    fn count(&mut self) {
        let Self { totals, files, opening, taken_on } = self;
        *taken_on = 0;
        files.retain(|key, file| {
            // It is measured after it is known to be closed, so that no write is missed.
            let is_removed = file.held.file.metadata().is_ok_and(|found| found.nlink() == 0);
            let is_open = *opening == Some(*key) || is_open(&file.held, is_removed);
            let bytes = file.held.file.metadata().map_or(file.bytes, |found| bytes_of(&found));
            let bytes = if is_removed && !is_open { 0 } else { bytes };
            totals.change(std::mem::replace(&mut file.bytes, bytes), bytes, file.is_in_memory);
            is_open
        });
    }
}

impl Totals {
    /// Removing what was there before the run earns no credit beyond zero.
    fn change(&mut self, from: u64, to: u64, is_in_memory: bool) {
        self.on_disk = self.on_disk.saturating_add(to).saturating_sub(from);
        if is_in_memory {
            self.in_memory = self.in_memory.saturating_add(to).saturating_sub(from);
        }
    }
}

/// The kernel grants a lease to read only while nobody can write to the file, not even through a mapping, and a
/// lease to write only while nobody has it open at all. A file system without leases is measured a last time.
fn is_open(held: &Held, is_removed: bool) -> bool {
    let Ok(file) = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(held.proc_path()) else {
        return true;
    };
    sys::try_lease(file.as_fd(), if is_removed { libc::F_WRLCK } else { libc::F_RDLCK }) == Err(Errno::EAGAIN)
}

fn is_in_memory(held: &Held) -> bool {
    libc::major(held.found.dev()) == 0
        && fstatfs(&held.file).is_ok_and(|found| found.filesystem_type() == TMPFS_MAGIC)
}

fn bytes_of(found: &Metadata) -> u64 {
    found.blocks().saturating_mul(512)
}

fn key(found: &Metadata) -> (u64, u64) {
    (found.dev(), found.ino())
}
