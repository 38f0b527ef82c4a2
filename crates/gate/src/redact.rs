//! Takes secrets out of what a script prints. This stops accidents: a script that means to leak
//! can always invent an encoding.

use std::ffi::OsStr;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};

/// Encodings of anything shorter turn up by chance.
const MIN_ENCODED_BYTES: usize = 6;
/// A line that happens to end like the start of a secret must not be held back from whoever waits for it.
const MIN_HELD_PAST_A_LINE: usize = 4;
const MAX_BREAK_BYTES: usize = 256;

/// One way of writing one secret, in lower case and without line breaks.
struct Form {
    bytes: Vec<u8>,
    replacement: String,
}

pub struct Redactor {
    /// The longest first, so that a secret that starts with another is taken whole.
    forms: Vec<Form>,
    /// For each byte, the `likeness` of those that can follow it at the start of a secret.
    follows: [u32; 256],
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Redactor")
    }
}

enum Match {
    /// A secret was found, with this length in the text.
    Whole(usize),
    /// The text ends while it still matches.
    Unfinished,
    No,
}

impl Redactor {
    pub(crate) fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, impl AsRef<OsStr>)>) -> Self {
        let mut forms = Vec::new();
        for (name, value) in secrets {
            let value = value.as_ref().as_encoded_bytes().trim_ascii();
            let encoded = if value.len() < MIN_ENCODED_BYTES { Vec::new() } else { encodings(value) };
            for form in encoded.iter().map(String::as_bytes).chain([value]) {
                let bytes: Vec<u8> =
                    form.iter().filter(|byte| !b"\r\n".contains(byte)).map(u8::to_ascii_lowercase).collect();
                forms.extend(
                    (!bytes.is_empty()).then(|| Form { bytes, replacement: format!("[REDACTED:{name}]") }),
                );
            }
        }
        forms.sort_by_key(|form| std::cmp::Reverse(form.bytes.len()));
        let follows = |byte: u8| {
            let after = |form: &Form| match form.bytes.as_slice() {
                _ if b"%\\".contains(&byte) => u32::MAX,
                [first, rest @ ..] if *first == byte.to_ascii_lowercase() => likeness(rest.first()),
                _ => 0,
            };
            forms.iter().map(after).fold(0, |all, own| all | own)
        };
        Self { follows: std::array::from_fn(|byte| follows(byte as u8)), forms }
    }

    /// A quick test of whether a secret may start here. It is never false where `match_at` would find one.
    fn can_start(&self, text: &[u8]) -> bool {
        let follows = text.first().and_then(|first| self.follows.get(usize::from(*first)));
        follows.is_some_and(|follows| *follows != 0 && follows & likeness(text.get(1)) != 0)
    }

    /// The length of the secret that the text starts with, and its replacement. `Err` if it is too early to tell.
    fn find(&self, text: &[u8], is_end: bool) -> Option<Result<(usize, &str), ()>> {
        self.forms.iter().take_while(|_| self.can_start(text)).find_map(|form| {
            match match_at(&form.bytes, text) {
                Match::Whole(length) => Some(Ok((length, &*form.replacement))),
                Match::Unfinished if !is_end => Some(Err(())),
                _ => None,
            }
        })
    }

    pub fn text(&self, text: &mut String) {
        let Some(room) = self.forms.last().and_then(|shortest| text.len().checked_sub(shortest.bytes.len()))
        else {
            return;
        };
        if (0..=room).filter_map(|at| text.as_bytes().get(at..)).any(|rest| self.find(rest, true).is_some()) {
            *text = String::from_utf8_lossy(&self.redact(text.as_bytes(), true).0).into_owned();
        }
    }

    /// The redacted bytes, and the end that was held back as it may be the start of a secret.
    /// With `is_end`, nothing is.
    pub fn redact<'a>(&self, mut rest: &'a [u8], is_end: bool) -> (Vec<u8>, &'a [u8]) {
        if self.forms.is_empty() {
            return (rest.to_vec(), &[]);
        }
        let mut clean = Vec::with_capacity(rest.len());
        while let Some((&byte, after)) = rest.split_first() {
            match self.find(rest, is_end) {
                Some(Ok((length, replacement))) => {
                    clean.extend(replacement.as_bytes());
                    rest = rest.get(length..).unwrap_or_default();
                }
                Some(Err(())) => break,
                None => {
                    clean.push(byte);
                    rest = after;
                }
            }
        }
        (clean, rest)
    }
}

/// Maps a byte to one of 32 bits, the same for upper and lower case. The end of the text, and a byte that may
/// begin an escape, get all bits.
fn likeness(byte: Option<&u8>) -> u32 {
    match byte {
        None | Some(b'%' | b'\\' | b'\r' | b'\n' | b'+') => u32::MAX,
        Some(byte) => 1 << (byte & 31),
    }
}

/// Hexadecimal, and base64 as it is alone and at each place that it can have within longer data.
pub(crate) fn encodings(value: &[u8]) -> Vec<String> {
    let mut forms = vec![value.iter().map(|byte| format!("{byte:02x}")).collect()];
    for engine in [&BASE64_STANDARD_NO_PAD, &BASE64_URL_SAFE_NO_PAD] {
        forms.push(engine.encode(value));
        for before in 0..3 {
            // The characters at either end also depend on the neighbouring bytes.
            let encoded = engine.encode([vec![0; before].as_slice(), value].concat());
            forms.extend(
                encoded.get((before * 8).div_ceil(6)..(before + value.len()) * 8 / 6).map(str::to_owned),
            );
        }
    }
    // As JSON writes what is not ASCII.
    let unit = |unit: u16| {
        char::from_u32(unit.into())
            .filter(char::is_ascii)
            .map_or_else(|| format!("\\u{unit:04x}"), String::from)
    };
    forms.extend(str::from_utf8(value).map(|text| text.encode_utf16().map(unit).collect()));
    forms.sort();
    forms.dedup();
    forms
}

/// Sees through case, wrapped lines, URL encoding and the backslashes of quoted strings. A secret
/// may itself hold `%25` or `\n`, so every reading of the text is followed at once.
fn match_at(form: &[u8], text: &[u8]) -> Match {
    // Text without escapes or breaks has only one reading.
    let mut plain =
        text.iter().take_while(|byte| !matches!(byte, b'%' | b'\\' | b'\r' | b'\n' | b'+')).zip(form);
    if plain.any(|(byte, wanted)| byte.to_ascii_lowercase() != *wanted) {
        return Match::No;
    }
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    let (mut readings, mut next, mut is_unfinished) = (vec![text], Vec::new(), false);
    for (index, &wanted) in form.iter().enumerate() {
        while let Some(rest) = readings.pop() {
            if let [b'\r' | b'\n', after @ ..]
            | [b'\\', b'n' | b'r', after @ ..]
            | [b'%', b'0', b'A' | b'a' | b'D' | b'd', after @ ..] = rest
            {
                readings.extend(
                    (index > 0 && text.len() - after.len() < form.len() * 3 + MAX_BREAK_BYTES)
                        .then_some(after),
                );
            }
            match rest {
                [b'%', high, low, after @ ..]
                    if hex(high).zip(hex(low)).is_some_and(|(high, low)| {
                        ((high * 16 + low) as u8).to_ascii_lowercase() == wanted
                    }) =>
                {
                    next.push(after)
                }
                [b'\\', byte, after @ ..] if *byte == wanted && wanted.is_ascii_punctuation() => {
                    next.push(after)
                }
                [] | [b'%' | b'\\'] | [b'%', _] => {
                    is_unfinished |= index >= MIN_HELD_PAST_A_LINE || !text.ends_with(b"\n")
                }
                _ => {}
            }
            if let [byte, after @ ..] = rest
                && (byte.to_ascii_lowercase() == wanted || (*byte, wanted) == (b'+', b' '))
            {
                next.push(after);
            }
        }
        if next.is_empty() {
            return if is_unfinished { Match::Unfinished } else { Match::No };
        }
        next.sort_by_key(|rest| rest.len());
        next.dedup_by_key(|rest| rest.len());
        std::mem::swap(&mut readings, &mut next);
    }
    Match::Whole(text.len() - readings.first().map_or(0, |rest| rest.len()))
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    const SECRET: &str = "fake Secret/+\"key\"?&100%sure-0123456789-0123456789-0123456789";

    #[test]
    fn the_first_two_bytes_never_hide_a_secret() {
        let alphabet = b"aAb %\\+\n\r61n\"";
        let mut rng = fastrand::Rng::with_seed(1);
        let mut some = |most| {
            (0..rng.usize(1..most))
                .map(|_| char::from(alphabet[rng.usize(..alphabet.len())]))
                .collect::<String>()
        };
        for _ in 0..3000 {
            let (secret, text) = (some(4), some(9));
            let quick = Redactor::new([("K", &secret)]);
            let plain = Redactor { follows: [u32::MAX; 256], ..Redactor::new([("K", &secret)]) };
            for is_end in [true, false] {
                assert_eq!(
                    quick.redact(text.as_bytes(), is_end),
                    plain.redact(text.as_bytes(), is_end),
                    "{secret:?} in {text:?}"
                );
            }
        }
    }

    fn redacted(text: &str) -> String {
        let mut text = text.to_owned();
        Redactor::new([("KEY", SECRET), ("EMPTY", "")]).text(&mut text);
        text
    }

    fn written_forms() -> Vec<String> {
        let url = |space: &str| {
            SECRET
                .bytes()
                .map(|b| match b {
                    b' ' => space.into(),
                    b if b.is_ascii_alphanumeric() || b == b'-' => char::from(b).to_string(),
                    b => format!("%{b:02X}"),
                })
                .collect()
        };
        let hex: String = SECRET.bytes().map(|byte| format!("{byte:02X}")).collect();
        let base64 = BASE64_STANDARD_NO_PAD.encode(SECRET);
        let wrapped = format!("{}\r\n{}", base64.split_at(76).0, base64.split_at(76).1);
        vec![
            SECRET.into(),
            SECRET.replace('"', "\\\""),
            url("%20"),
            url("+"),
            hex.to_lowercase(),
            hex,
            wrapped,
            base64,
            BASE64_URL_SAFE_NO_PAD.encode(SECRET),
        ]
    }

    #[test]
    fn each_form_is_redacted_and_nothing_else() {
        for form in written_forms() {
            assert_eq!(redacted(&format!("a {form} b")), "a [REDACTED:KEY] b", "{form}");
        }
        for prefix in ["", "u:", "us:", "user:"] {
            let clean = redacted(&BASE64_STANDARD.encode(format!("{prefix}{SECRET}\n")));
            assert!(clean.contains("[REDACTED:KEY]") && clean.len() < 32, "{clean}");
        }
        assert_eq!(redacted("fake Secret, 100% \\ fake"), "fake Secret, 100% \\ fake");
    }

    #[test]
    fn no_value_survives_whatever_it_holds() {
        let pieces = ["%", "%25", "%0A", "\\", "\\\\", "\\n", "\n", "\r\n\r\n", "+", " ", "\"", "ä", "a"];
        for (first, second) in pieces.iter().flat_map(|first| pieces.map(|second| (first, second))) {
            for value in [format!("fake{first}{second}key"), format!("{first}fake-key{second}")] {
                let mut text = format!("<{value}> <{}>", serde_json::Value::from(&*value));
                Redactor::new([("X", &value)]).text(&mut text);
                assert!(!text.contains("fake") && !text.contains("key"), "{value:?} gives {text:?}");
            }
        }
        let mut text = "p\\u00e4ssword".to_owned();
        Redactor::new([("X", "pässword")]).text(&mut text);
        assert_eq!(text, "[REDACTED:X]");
    }

    #[test]
    fn a_whole_line_is_not_held_back() {
        assert_eq!(
            Redactor::new([("X", "sk-fake-key")]).redact(b"3 files\n", false),
            (b"3 files\n".to_vec(), b"".as_slice())
        );
    }

    #[test]
    fn a_secret_is_found_wherever_a_stream_is_cut() {
        let redactor = Redactor::new([("KEY", SECRET)]);
        for text in written_forms().into_iter().map(|form| format!("a {form} b")) {
            for cut in 0..text.len() {
                let (first, second) = text.as_bytes().split_at(cut);
                let (start, held) = redactor.redact(first, false);
                assert_eq!(
                    [start, redactor.redact(&[held, second].concat(), true).0].concat(),
                    b"a [REDACTED:KEY] b",
                    "{text} at {cut}"
                );
            }
        }
    }
}
