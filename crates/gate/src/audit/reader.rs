//! Reads an audit log from its first file to its last, and checks the chain on the way.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::{Location, Problem};
use skillbridge_base::words::count;

use super::archive::{Archive, first_link};
use super::aside::MovedAside;
use super::chain::{self, Head, Link, MAX_LINE_BYTES};
use super::files::{self, Purpose};

/// Hashes that were kept apart from the log. A chain alone cannot show what is missing at its ends.
#[derive(Clone, Copy, Default)]
pub struct Expected {
    /// The head of the files that have been archived.
    pub after: Option<Digest>,
    /// A head that the log once had.
    pub head: Option<Digest>,
    pub start: Start,
}

/// What it means if a log does not begin with its first record.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Start {
    /// It is a fault.
    #[default]
    Required,
    /// It gets a warning.
    Wanted,
    /// It is expected, since the default log deletes its oldest files.
    Deleted,
}

pub struct Summary {
    pub files: Vec<PathBuf>,
    pub records: u64,
    /// The last record that was read.
    pub head: Head,
    /// The first fault, with its file and line.
    pub fault: Option<Problem>,
    pub warnings: Vec<Problem>,
}

/// `visit` gets each line that is a record, after a fault too. It returns whether to go on.
pub fn read(
    log: &Path,
    expected: Expected,
    visit: &mut dyn FnMut(&[u8]) -> bool,
) -> Result<Summary, Problem> {
    let unreadable = |file: &Path, error: io::Error| {
        let remedy = "name a log's file, or act once under a policy that has `audit.path`";
        Problem::new("audit.unreadable", format!("cannot read the audit log: {error}"), remedy).at(file)
    };
    // Under the lock no write and no rotation is half done. Writers must not wait for whoever reads
    // our output, so what is read is a copy, if there is room for one.
    let (archive, locked) = (Archive::of(log), files::open_locked(log, Purpose::Read));
    let older = archive.outgrown(locked.as_ref().ok()).map_err(|error| unreadable(log, error))?;
    let noted = archive.head().unwrap_or(Head::START);
    let is_known = !older.is_empty() || noted != Head::START;
    let live = match locked {
        Err(error) if error.kind() == io::ErrorKind::NotFound && is_known => None,
        Err(error) => return Err(unreadable(log, error)),
        Ok(file) => Some(copy_of(&file).unwrap_or(file)),
    };

    let summary =
        Summary { files: Vec::new(), records: 0, head: Head::START, fault: None, warnings: Vec::new() };
    let mut walk = Walk {
        expected,
        has_met_head: expected.head == Some(expected.after.unwrap_or(Head::START.hash)),
        summary,
        visit,
        is_stopped: false,
        moved_aside: MovedAside::beside(log),
    };
    let older = older.iter().map(|path| (&**path, files::open(path, Purpose::Read)));
    for (path, file) in older.chain(live.map(|copy| (log, Ok(copy)))) {
        let mut read = |file: File| {
            first_link(&file).map_or(Ok(()), |first| walk.fill_gap_up_to(first.prev))?;
            walk.file(path, &file, path == log)
        };
        file.and_then(&mut read).map_err(|error| unreadable(path, error))?;
    }
    if noted.seq > walk.summary.head.seq && !walk.is_stopped {
        walk.fill_gap_up_to(noted.hash).map_err(|error| unreadable(log, error))?;
        if walk.head() != noted.hash && !walk.is_stopped {
            let message = format!("the log's archive says that it went on to record {}", noted.seq);
            walk.summary.warnings.push(Problem::new("audit.end_missing", message, RESTORE).at(log));
        }
    }
    if let Some(head) = expected.head.filter(|_| !walk.has_met_head && !walk.is_stopped) {
        let message = format!("no record has the hash {head}, so the log's end was cut off or rewritten");
        walk.blame(Problem::new("audit.head_missing", message, RESTORE).at(log));
    }
    Ok(walk.summary)
}

fn copy_of(mut file: &File) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    file.rewind()?;
    io::copy(&mut file, &mut copy)?;
    Ok(copy)
}

const RESTORE: &str = "compare it with a copy; what comes before this point is whole";

struct Walk<'a> {
    expected: Expected,
    has_met_head: bool,
    summary: Summary,
    visit: &'a mut dyn FnMut(&[u8]) -> bool,
    is_stopped: bool,
    moved_aside: MovedAside<'a>,
}

impl Walk<'_> {
    fn head(&self) -> Digest {
        self.expected.after.filter(|_| self.summary.records == 0).unwrap_or(self.summary.head.hash)
    }

    fn fill_gap_up_to(&mut self, hash: Digest) -> io::Result<()> {
        for path in self.moved_aside.between(self.head(), hash) {
            self.file(&path, &files::open(&path, Purpose::Read)?, true)?;
        }
        Ok(())
    }

    fn file(&mut self, path: &Path, mut file: &File, may_be_torn: bool) -> io::Result<()> {
        self.summary.files.push(path.into());
        file.rewind()?;
        let (mut file, mut line) = (BufReader::new(file), Vec::new());
        let mut number: u32 = 0;
        while !self.is_stopped {
            line.clear();
            if file.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            number = number.saturating_add(1);
            let at = || Location::new(path, Some(number), None);
            let checked = if line.len() > MAX_LINE_BYTES {
                if !line.ends_with(b"\n") {
                    file.skip_until(b'\n')?;
                }
                Err(broken("it is longer than any record"))
            } else if may_be_torn && !line.ends_with(b"\n") && chain::is_torn(&line, number > 1) {
                let message =
                    format!("the last line is a write that was cut short, of {}", count(line.len(), "byte"));
                let remedy =
                    "none is needed: its action never began, and in the live file the next one records that";
                self.summary.warnings.push(Problem::new("audit.torn", message, remedy).at(at()));
                Ok(())
            } else {
                self.record(line.strip_suffix(b"\n").unwrap_or(&line))
            };
            if let Err(problem) = checked {
                self.blame(problem.at(at()));
            }
        }
        Ok(())
    }

    fn record(&mut self, line: &[u8]) -> Result<(), Problem> {
        let link = Link::of(line).map_err(|why| broken(&why))?;
        self.is_stopped = !(self.visit)(line);
        let is_first = self.summary.records == 0;
        let (before, seq) = (self.summary.head, link.head.seq);
        let follows = match self.expected.after.filter(|_| is_first) {
            Some(after) => link.prev == after,
            None if is_first && self.expected.start == Start::Deleted => true,
            None => link.prev == before.hash && Some(seq) == before.seq.checked_add(1),
        };
        let fault = if line.ends_with(b"\r") {
            Some(broken("its line end was changed to CRLF"))
        } else if !link.is_intact {
            Some(broken(&format!("record {seq} was edited, as it no longer has its hash")))
        } else if follows {
            None
        } else if is_first {
            let message = format!("the log begins at record {seq}, and what that follows is missing");
            let remedy = "put the older files back; or, if they were archived, pass their head with --after";
            Some(Problem::new("audit.start_missing", message, remedy))
        } else if Some(seq) == before.seq.checked_add(1) {
            Some(broken(&format!(
                "record {seq} does not follow the one before it, so one of the two was replaced"
            )))
        } else {
            Some(broken(&format!(
                "record {seq} follows record {}, so records were removed, added or reordered",
                before.seq
            )))
        };
        self.has_met_head |= self.expected.head == Some(link.head.hash);
        self.summary.records += 1;
        self.summary.head = link.head;
        fault.map_or(Ok(()), Err)
    }

    fn blame(&mut self, problem: Problem) {
        if self.expected.start == Start::Wanted && problem.code == "audit.start_missing" {
            self.summary.warnings.push(problem);
        } else {
            self.summary.fault.get_or_insert(problem);
        }
    }
}

fn broken(why: &str) -> Problem {
    Problem::new("audit.broken", format!("the chain breaks at this line: {why}"), RESTORE)
}
