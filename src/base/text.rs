//! Turning bytes into text, whatever editor saved them.

use std::borrow::Cow;
use std::ops::{Bound, RangeBounds};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::problem::Position;

/// Formats that can look like text at their start.
const BINARY_MAGIC: &[&[u8]] =
    &[b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"PK\x03\x04", b"\x1f\x8b"];
const SAMPLE_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct Decoded<'a> {
    /// Without its byte order mark.
    pub(crate) text: Cow<'a, str>,
    /// How the file departs from plain UTF-8, if it does.
    pub(crate) oddity: Option<String>,
}

/// Decodes any bytes as well as can be done. [`as_text`] also asks whether they are text at all.
pub(crate) fn decode(bytes: &[u8]) -> Decoded<'_> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
    let (text, damaged) = encoding.decode_without_bom_handling(bytes.get(mark..).unwrap_or_default());
    let oddity = match (encoding == UTF_8, mark > 0) {
        (true, _) if damaged => Some("contains bytes that are not valid UTF-8".to_owned()),
        (true, true) => Some("starts with a byte order mark".to_owned()),
        (true, false) => None,
        (false, _) => Some(format!("is encoded as {}", encoding.name())),
    };
    Decoded { text, oddity }
}

/// The content decides, not the name.
pub(crate) fn as_text(bytes: &[u8]) -> Option<Decoded<'_>> {
    if BINARY_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
        return None;
    }
    let wide = Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
        || bare_utf16(bytes).is_some();
    if !wide && bytes.contains(&0) {
        return None;
    }
    let decoded = decode(bytes);
    let clean = decoded.oddity.is_none()
        || (!decoded.text.contains('\0') && is_mostly_printable(decoded.text.as_bytes()));
    clean.then_some(decoded)
}

/// Random or compressed data has about one control character in ten; text has next to none.
pub(crate) fn is_mostly_printable(bytes: &[u8]) -> bool {
    let controls = bytes.iter().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count();
    controls * 50 <= bytes.len()
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    if let Some(encoding) = bare_utf16(bytes) {
        return encoding;
    }
    if std::str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    // A stray byte must not turn the rest of a UTF-8 file into nonsense that no rule matches.
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    if good > bad * 2 {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(16);
    let sample = bytes.get(start..bytes.len().min(start + SAMPLE_BYTES)).unwrap_or_default();
    detector.feed(sample, start + sample.len() == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

/// UTF-16 without a mark, told by ASCII characters at its start.
fn bare_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let printable = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let units = bytes.first_chunk::<16>().filter(|_| bytes.len().is_multiple_of(2))?.as_chunks::<2>().0;
    if units.iter().all(|&[low, high]| printable(low) && high == 0) {
        Some(UTF_16LE)
    } else {
        units.iter().all(|&[high, low]| printable(low) && high == 0).then_some(UTF_16BE)
    }
}

/// Turns CRLF and lone CR into LF.
pub(crate) fn unix_lines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

/// A part of a text, cut to whole characters and to the text's length.
#[inline]
pub(crate) fn part(text: &str, range: impl RangeBounds<usize>) -> &str {
    let offset = |bound: Bound<&usize>, open| match bound {
        Bound::Included(&offset) | Bound::Excluded(&offset) => text.floor_char_boundary(offset),
        Bound::Unbounded => open,
    };
    text.get(offset(range.start_bound(), 0)..offset(range.end_bound(), text.len())).unwrap_or_default()
}

/// A short word as one number.
#[inline]
pub(crate) fn packed(word: &[u8]) -> Option<u128> {
    (word.len() <= 16).then(|| word.iter().rev().fold(0, |packed, byte| packed << 8 | u128::from(*byte)))
}

/// Each line, with the offset at which it starts.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.scan(0, |next, end| {
        let start = std::mem::replace(next, end + 1);
        Some((start, text.get(start..end)?))
    })
}

/// The position of a byte offset.
pub(crate) fn position(text: &str, offset: usize) -> Position {
    let before = text.get(..text.floor_char_boundary(offset)).unwrap_or_default();
    let from_one = |count: usize| u32::try_from(count + 1).unwrap_or(u32::MAX);
    let on_line = before.rsplit('\n').next().unwrap_or_default();
    Position { line: from_one(before.matches('\n').count()), column: from_one(on_line.chars().count()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn legacy_encodings_are_recognised() {
        for (encoding, text) in [
            (encoding_rs::WINDOWS_1252, "description: Résumé für Käufer – déjà vu"),
            (encoding_rs::GBK, "description: 把收据按照日期或者商店分类，并且生成一份报告"),
            (encoding_rs::SHIFT_JIS, "description: 領収書を日付や店ごとに整理して、報告書を作ります"),
            (encoding_rs::WINDOWS_1251, "description: Сортирует чеки по дате или по магазину"),
        ] {
            assert_eq!(as_text(&encoding.encode(text).0).unwrap().text, text);
        }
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
