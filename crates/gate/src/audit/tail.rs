//! Reads an audit log backwards, so that its last records cost the same however long it is.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::archive::Archive;
use super::chain::{Link, MAX_LINE_BYTES};
use super::files::{self, Purpose};

const BLOCK_BYTES: u64 = 64 << 10;

/// The last `count` lines that are wanted, oldest first, if an unbroken chain leads from them to the log's end.
/// After `None`, reading the whole log gives the records that there are and names any fault.
pub fn last_records(log: &Path, count: usize, is_wanted: &dyn Fn(&[u8]) -> bool) -> Option<Vec<Box<[u8]>>> {
    let (archive, live) = (Archive::of(log), files::open_locked(log, Purpose::Read).ok()?);
    let (older, noted) = (archive.outgrown(Some(&live)).ok()?, archive.head().ok()?);
    let (mut found, mut next) = (Vec::new(), None::<Link>);
    // Each file is closed before the next is read, so writers wait for the live one only.
    for file in [Ok(live)].into_iter().chain(older.iter().rev().map(|path| files::open(path, Purpose::Read)))
    {
        let mut lines = Backwards::of(file.ok()?)?;
        while found.len() < count
            && let Some(line) = lines.previous()?
        {
            let link = Link::of(&line).ok().filter(|link| link.is_intact)?;
            let is_linked = next.as_ref().map_or(link.head.seq >= noted.seq, |next| {
                next.prev == link.head.hash && link.head.seq.checked_add(1) == Some(next.head.seq)
            });
            next = Some(is_linked.then_some(link)?);
            if is_wanted(&line) {
                found.push(line.into());
            }
        }
        if found.len() == count {
            found.reverse();
            return Some(found);
        }
    }
    None
}

struct Backwards {
    file: File,
    /// How many bytes lie before `buffer`.
    unread: u64,
    buffer: Vec<u8>,
}

impl Backwards {
    fn of(file: File) -> Option<Self> {
        Some(Self { unread: file.metadata().ok()?.len(), file, buffer: Vec::new() })
    }

    /// `Some(None)` at the file's start, and `None` if there is no whole line.
    fn previous(&mut self) -> Option<Option<Vec<u8>>> {
        loop {
            let before_end = self.buffer.split_last().map_or([].as_slice(), |(_, before)| before);
            let start =
                memchr::memrchr(b'\n', before_end).map(|at| at + 1).or((self.unread == 0).then_some(0));
            if let Some(start) = start {
                let mut line = self.buffer.split_off(start);
                return line.pop().map_or(Some(None), |last| (last == b'\n').then_some(Some(line)));
            } else if self.buffer.len() > MAX_LINE_BYTES {
                return None;
            }
            let mut block = vec![0; usize::try_from(self.unread.min(BLOCK_BYTES)).ok()?];
            self.unread -= block.len() as u64;
            self.file
                .seek(SeekFrom::Start(self.unread))
                .and_then(|_| self.file.read_exact(&mut block))
                .ok()?;
            block.append(&mut self.buffer);
            self.buffer = block;
        }
    }
}
