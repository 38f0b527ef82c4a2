//! The files that another program, such as logrotate, has moved aside.
//!
//! Anyone who may write to the log's folder can put a file there. So they are followed backwards,
//! from a hash that the log itself holds: no other bytes lead up to that hash.

use std::cell::OnceCell;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use skillbridge_base::digest::Digest;

use super::chain::{Link, MAX_LINE_BYTES};
use super::files::{self, Purpose};

pub(super) struct MovedAside<'a> {
    log: &'a Path,
    /// Read only when the chain has a gap.
    spans: OnceCell<Vec<Span>>,
}

/// A file whose records are an unbroken chain.
struct Span {
    path: PathBuf,
    follows: Digest,
    ends: Digest,
}

impl<'a> MovedAside<'a> {
    pub(super) fn beside(log: &'a Path) -> Self {
        Self { log, spans: OnceCell::new() }
    }

    /// The files that lead up to `to`, oldest first, from `from` or as far back as there are any.
    pub(super) fn between(&self, from: Digest, mut to: Digest) -> Vec<PathBuf> {
        let mut found = Vec::new();
        while to != from
            && let Some(span) = self.spans().iter().find(|span| span.ends == to)
        {
            found.insert(0, span.path.clone());
            to = span.follows;
        }
        found
    }

    fn spans(&self) -> &[Span] {
        self.spans.get_or_init(|| {
            let name = self.log.file_stem().unwrap_or_default().as_encoded_bytes();
            let entries = fs::read_dir(files::folder_of(self.log)).into_iter().flatten().flatten();
            let alike = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(name));
            alike.map(|entry| entry.path()).filter(|path| path != self.log).filter_map(Span::of).collect()
        })
    }
}

impl Span {
    /// Reads a file's chain, without a last line that was cut short.
    fn of(path: PathBuf) -> Option<Self> {
        let mut file = BufReader::new(files::open(&path, Purpose::Read).ok()?);
        let (mut line, mut ends) = (Vec::new(), None::<(Digest, Digest)>);
        while file.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).ok()? > 0 {
            match Link::of(line.strip_suffix(b"\n").unwrap_or(&line)) {
                Ok(link) if link.is_intact && ends.is_none_or(|(_, last)| link.prev == last) => {
                    ends = Some((ends.map_or(link.prev, |(first, _)| first), link.head.hash));
                }
                Err(_) if !line.ends_with(b"\n") && file.fill_buf().ok()?.is_empty() => {}
                _ => return None,
            }
            line.clear();
        }
        ends.map(|(follows, ends)| Self { path, follows, ends })
    }
}
