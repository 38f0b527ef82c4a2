//! Sets of bytes, and their runs in a text.

use std::ops::Range;

/// A set of the ASCII letters and digits plus some other bytes. It is a table, since the scanner looks up every byte
/// of a skill in several sets.
pub struct ByteSet([bool; 256]);

impl ByteSet {
    #[expect(clippy::indexing_slicing, reason = "it runs at compile time, where a fault fails the build")]
    pub const fn with(others: &[u8]) -> Self {
        let (mut table, mut at) = ([false; 256], 0);
        while at < 256 {
            table[at] |= (at as u8).is_ascii_alphanumeric();
            if at < others.len() {
                table[others[at] as usize] = true;
            }
            at += 1;
        }
        Self(table)
    }

    #[inline]
    pub fn has(&self, byte: u8) -> bool {
        self.0.get(usize::from(byte)).is_some_and(|has| *has)
    }

    /// Counts the consecutive bytes from `start` that are in the set, or that are not if `belong` is false.
    #[inline]
    pub fn run(&self, bytes: &[u8], start: usize, belong: bool) -> usize {
        let rest = bytes.get(start..).unwrap_or_default();
        rest.iter().position(|byte| self.has(*byte) != belong).unwrap_or(rest.len())
    }

    pub fn runs<'a>(&'a self, bytes: &'a [u8]) -> Runs<'a> {
        Runs { alphabet: self, bytes, block: usize::MAX, members: 0 }
    }
}

/// Finds the runs of a set in a text. It tests 64 bytes at a time, since a simple loop mispredicts the end of each
/// run.
pub struct Runs<'a> {
    alphabet: &'a ByteSet,
    bytes: &'a [u8],
    /// The index of the 64-byte block that `members` describes, one bit for each byte.
    block: usize,
    members: u64,
}

impl Runs<'_> {
    /// The first run at or after `from`.
    #[inline]
    pub fn after(&mut self, from: usize) -> Option<Range<usize>> {
        let start = self.first(from, true)?;
        Some(start..self.first(start, false).unwrap_or(self.bytes.len()))
    }

    #[inline]
    fn first(&mut self, mut at: usize, belongs: bool) -> Option<usize> {
        while at < self.bytes.len() {
            if self.block != at / 64 {
                self.block = at / 64;
                let block = self.bytes.chunks(64).nth(self.block)?.iter().rev();
                self.members =
                    block.fold(0, |members, byte| members << 1 | u64::from(self.alphabet.has(*byte)));
            }
            let wanted = if belongs { self.members } else { !self.members } >> (at % 64);
            if wanted != 0 {
                return Some(at + wanted.trailing_zeros() as usize);
            }
            at = (self.block + 1) * 64;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_finds_the_runs_that_counting_does() {
        let alphabet = ByteSet::with(b"-");
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..300 {
            let longest = random.usize(1..150);
            let pieces =
                std::iter::repeat_with(|| vec![b"a- \xff"[random.usize(..4)]; random.usize(1..=longest)]);
            let bytes: Vec<u8> = pieces.flatten().take(length).collect();
            let mut runs = alphabet.runs(&bytes);
            for from in (0..length + 2).chain((0..length).rev()) {
                let start = from + alphabet.run(&bytes, from, false);
                let counted = (start < length).then(|| start..start + alphabet.run(&bytes, start, true));
                assert_eq!(runs.after(from), counted, "{from} in {bytes:?}");
            }
        }
    }
}
