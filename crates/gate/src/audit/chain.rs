//! One line of the audit log, and the hash that links it to the line before. docs/reference/formats.md has
//! the format.

use serde::Deserialize;
use serde_json::{Map, Value};
use skillbridge_base::digest::Digest;

pub(super) const FORMAT_VERSION: u64 = 1;
pub(super) const MAX_LINE_BYTES: usize = 4 << 20;
/// How every line begins.
const OPENING: &[u8] = b"{\"version\":";
/// The last member of a line. It is the hash of all the bytes before it.
const HASH_KEY: &str = ",\"hash\":\"";

/// The last record so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub seq: u64,
    pub hash: Digest,
}

impl Head {
    /// The head of a log that has no record yet.
    pub(super) const START: Self = Self { seq: 0, hash: Digest::ZERO };

    /// The line of the next record, which becomes the head.
    pub(super) fn seal(&mut self, members: &Map<String, Value>) -> String {
        self.seq = self.seq.saturating_add(1);
        let time = jiff::Timestamp::now();
        let mut line = format!("{{\"version\":{FORMAT_VERSION},\"seq\":{},\"time\":\"{time:.3}\"", self.seq);
        for (key, value) in members.iter().filter(|(_, value)| !value.is_null()) {
            line += &format!(",{}:{value}", Value::from(key.as_str()));
        }
        line += &format!(",\"prev\":\"{}\"", self.hash);
        self.hash = Digest::of(&line);
        format!("{line}{HASH_KEY}{}\"}}\n", self.hash)
    }
}

/// What a line says of its place in the chain.
pub(super) struct Link {
    pub(super) head: Head,
    pub(super) prev: Digest,
    /// Whether its bytes have the hash that it states.
    pub(super) is_intact: bool,
}

impl Link {
    /// `line` lacks its line feed.
    pub(super) fn of(line: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Frame {
            version: u64,
            seq: u64,
            prev: String,
            hash: String,
        }
        let not_a_record = || "it is not an audit record".to_owned();
        let frame: Frame = serde_json::from_slice(line).map_err(|_| not_a_record())?;
        if frame.version != FORMAT_VERSION {
            return Err(format!(
                "it has version {}, and this skillbridge reads version {FORMAT_VERSION}",
                frame.version
            ));
        }
        let (prev, hash) =
            Digest::parse(&frame.prev).zip(Digest::parse(&frame.hash)).ok_or_else(not_a_record)?;
        let hashed = line.strip_suffix(format!("{HASH_KEY}{hash}\"}}").as_bytes());
        let is_intact = hashed.is_some_and(|bytes| Digest::of(bytes) == hash);
        Ok(Self { head: Head { seq: frame.seq, hash }, prev, is_intact })
    }
}

/// Whether what follows the last line feed is a write that was cut short. A whole record there has
/// merely lost its line feed. In a file with no record, it must look like the start of one, or
/// like the zeros that a power cut leaves: the file may be no log at all.
pub(super) fn is_torn(tail: &[u8], follows_a_record: bool) -> bool {
    let is_ours =
        tail.starts_with(OPENING) || OPENING.starts_with(tail) || tail.iter().all(|byte| *byte == 0);
    // Records whose line feeds were lost or replaced are not to be written over.
    let is_several = tail.contains(&b'\r') || memchr::memmem::find_iter(tail, HASH_KEY).count() > 1;
    !tail.is_empty()
        && !is_several
        && (follows_a_record || is_ours)
        && serde_json::from_slice::<Map<_, _>>(tail).is_err()
}
