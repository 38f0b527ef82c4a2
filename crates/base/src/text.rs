//! Decodes bytes as text: UTF-8, unless a byte order mark says otherwise.

use std::borrow::Cow;
use std::char::REPLACEMENT_CHARACTER;
use std::ops::{Bound, RangeBounds};
use std::path::Path;

use encoding_rs::UTF_8;

use super::problem::{Position, Problem};

/// Formats that can look like text at their start.
const BINARY_MAGIC: &[&[u8]] =
    &[b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"PK\x03\x04", b"\x1f\x8b"];
/// The remedy for a file that does not decode.
pub const SAVE_AS_UTF8: &str = "save the file as UTF-8";

#[derive(Debug)]
pub struct Decoded<'a> {
    /// The text without its byte order mark, and with U+FFFD for invalid bytes.
    pub text: Cow<'a, str>,
    /// The position of the first invalid byte.
    pub damage: Option<Position>,
}

/// Decodes lossily. [`as_text`] also checks whether the bytes are text at all.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let (text, _, is_damaged) = UTF_8.decode(bytes);
    let offset = is_damaged.then(|| text.find(REPLACEMENT_CHARACTER)).flatten();
    Decoded { damage: offset.map(|offset| position(&text, offset)), text }
}

/// The place of bytes that do not decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this line has bytes that are not UTF-8 text")]
pub struct Undecodable(pub Position);

impl Undecodable {
    pub fn problem(self, code: &'static str, file: &Path) -> Problem {
        Problem::new(code, self, SAVE_AS_UTF8).at(self.0.in_file(file))
    }
}

/// Decodes a file in which every character counts, such as a policy, and turns its line ends into line feeds.
///
/// Only a comment may hold invalid bytes. `without_comments` parses a text and returns all its keys and values in
/// any notation, or `None` if the text does not parse.
pub fn decode_strictly(
    bytes: &[u8],
    without_comments: impl FnOnce(&str) -> Option<String>,
) -> Result<String, Undecodable> {
    let Decoded { text, damage } = decode(bytes);
    let text = unix_lines(&text).into_owned();
    // UTF-16 without a mark is full of NULs, and ISO-2022 of escapes. Both would pass for UTF-8.
    if let Some(offset) = text.find(['\0', '\x1b']) {
        return Err(Undecodable(position(&text, offset)));
    }
    let Some(first) = damage else { return Ok(text) };
    // Each invalid byte is tagged with its line number, so the parser's result shows which line has one outside a
    // comment.
    let numbered = text.split_inclusive('\n').zip(1u32..).map(|(line, number)| {
        line.replace(
            REPLACEMENT_CHARACTER,
            &format!("{REPLACEMENT_CHARACTER}{number}{REPLACEMENT_CHARACTER}"),
        )
    });
    let said = without_comments(&numbered.collect::<String>()).ok_or(Undecodable(first))?;
    match said.split(REPLACEMENT_CHARACTER).nth(1) {
        Some(number) => Err(Undecodable(number.parse().map_or(first, Position::line))),
        None => Ok(text),
    }
}

/// Decodes the bytes, or returns `None` if they look binary.
pub fn as_text(bytes: &[u8]) -> Option<Decoded<'_>> {
    if BINARY_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
        return None;
    }
    let decoded = decode(bytes);
    let is_plain_utf8 = matches!(decoded.text, Cow::Borrowed(_));
    let is_text =
        !decoded.text.contains('\0') && (is_plain_utf8 || is_mostly_printable(decoded.text.as_bytes()));
    is_text.then_some(decoded)
}

/// Random or compressed data has about one control character in ten; text has next to none.
pub fn is_mostly_printable(bytes: &[u8]) -> bool {
    let controls = bytes.iter().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count();
    controls * 50 <= bytes.len()
}

/// Turns CRLF and lone CR into LF.
pub fn unix_lines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

/// Slices a text without panicking. The range is clamped to the text and to character boundaries.
#[inline]
pub fn part(text: &str, range: impl RangeBounds<usize>) -> &str {
    let offset = |bound: Bound<&usize>, open| match bound {
        Bound::Included(&offset) | Bound::Excluded(&offset) => text.floor_char_boundary(offset),
        Bound::Unbounded => open,
    };
    text.get(offset(range.start_bound(), 0)..offset(range.end_bound(), text.len())).unwrap_or_default()
}

/// Packs a word of up to 16 bytes into one number.
#[inline]
pub fn packed(word: &[u8]) -> Option<u128> {
    (word.len() <= 16).then(|| word.iter().rev().fold(0, |packed, byte| packed << 8 | u128::from(*byte)))
}

/// Each line, with the offset at which it starts.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.scan(0, |next, end| {
        let start = std::mem::replace(next, end + 1);
        Some((start, text.get(start..end)?))
    })
}

/// The position of a byte offset.
pub fn position(text: &str, offset: usize) -> Position {
    let before = text.get(..text.floor_char_boundary(offset)).unwrap_or_default();
    let from_one = |count: usize| u32::try_from(count + 1).unwrap_or(u32::MAX);
    let on_line = before.rsplit('\n').next().unwrap_or_default();
    Position { line: from_one(before.matches('\n').count()), column: from_one(on_line.chars().count()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comment_may_hold_bytes_that_do_not_decode() {
        let code = |text: &str| Some(text.lines().filter(|line| !line.starts_with('#')).collect());
        assert_eq!(decode_strictly(b"# caf\xe9\r\na", code).unwrap(), "# caf\u{fffd}\na");
        assert_eq!(decode_strictly(b"# caf\xe9\na\nb\xe9", code), Err(Undecodable(Position::line(3))));
        assert!(decode_strictly(b"#\0\n\0", code).is_err());
    }

    #[test]
    fn a_stray_byte_spoils_only_itself() {
        let bytes = ["把收据分类".as_bytes(), b"\xff"].concat();
        assert_eq!(decode(&bytes).text, "把收据分类\u{fffd}");
    }

    #[test]
    fn binary_is_told_by_content() {
        let noise: Vec<u8> = (0..4096u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 13) as u8 | 1).collect();
        for bytes in [b"%PDF-1.4\nplain words".as_slice(), b"abc\0def", &noise] {
            assert!(as_text(bytes).is_none());
        }
        for bytes in [b"".as_slice(), b"<xs:schema/>", b"\x1b[1mbold", b"\xff\xfeh\0i\0"] {
            assert!(as_text(bytes).is_some());
        }
    }

    #[test]
    fn columns_count_characters() {
        assert_eq!(position("a\néé x", 7), Position { line: 2, column: 4 });
    }
}
