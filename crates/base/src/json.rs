//! Lenient parsing of JSON that other programs wrote, and accessors for its values.

use std::borrow::Cow;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::problem::{Position, Problem};
use super::words::excerpt;

/// Removes a byte order mark, and replaces each lone surrogate with U+FFFD. JavaScript writes a lone surrogate when
/// a text is cut within an emoji, and no Rust string can hold one.
pub fn repaired(json: &[u8]) -> Cow<'_, [u8]> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let unit = |at: usize| {
        u16::from_str_radix(str::from_utf8(json.get(at..at + 6)?.strip_prefix(b"\\u")?).ok()?, 16).ok()
    };
    let (mut repaired, mut from) = (Cow::from(json), 0);
    while let Some(at) =
        json.get(from..).and_then(|rest| memchr::memchr(b'\\', rest)).map(|found| from + found)
    {
        from = match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at + 12,
            (Some(0xd800..0xe000), _) => {
                repaired.to_mut().splice(at..at + 6, *b"\\ufffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    repaired
}

/// Decodes a JSON file. JSON has no comments, so every byte must be valid.
pub fn decode(bytes: &[u8], file: &Path, code: &'static str) -> Result<String, Problem> {
    super::text::decode_strictly(bytes, |_| None).map_err(|error| error.problem(code, file))
}

/// Parses one of our own files that people also edit. The version is checked first, since a later version may have
/// other keys.
pub fn versioned<T: DeserializeOwned>(
    bytes: &[u8],
    file: &Path,
    version: u32,
    code: &'static str,
    remedy: &str,
) -> Result<T, Problem> {
    #[derive(serde::Deserialize)]
    struct Head {
        version: Option<u32>,
    }
    let text = decode(bytes, file, code)?;
    let json = repaired(text.as_bytes());
    let invalid = |error: serde_json::Error| {
        let (whole, narrow) =
            (error.to_string(), |number: usize| u32::try_from(number.max(1)).unwrap_or(u32::MAX));
        let message = excerpt(whole.rsplit_once(" at line ").map_or(&whole, |(message, _)| message));
        Problem::new(code, message, remedy).at(Position {
            line: narrow(error.line()),
            column: narrow(error.column()),
        }
        .in_file(file))
    };
    match serde_json::from_slice::<Head>(&json)
        .ok()
        .and_then(|head| head.version)
        .filter(|found| *found != version)
    {
        Some(found) => Err(Problem::new(
            code,
            format!("it has version {found}, and this skillbridge reads version {version}"),
            "upgrade skillbridge",
        )
        .at(file)),
        None => serde_json::from_slice(&json).map_err(invalid),
    }
}

/// The outermost JSON objects and arrays within a text, such as a model's answer.
pub fn values_in(text: &str) -> impl Iterator<Item = Value> {
    // A failed parse may read far into the text, so the number of failures is bounded.
    let (mut rest, mut false_starts) = (text, 0..1000);
    std::iter::from_fn(move || {
        loop {
            rest = rest.get(rest.find(['{', '['])?..)?;
            let mut values = serde_json::Deserializer::from_str(rest).into_iter();
            if let Some(Ok(value)) = values.next() {
                rest = rest.get(values.byte_offset()..)?;
                return Some(value);
            }
            rest = false_starts.next().and(rest.get(1..))?;
        }
    })
}

/// The value at a JSON pointer, or null.
pub fn at<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

/// The string at a JSON pointer, or an empty one.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    at(value, pointer).as_str().unwrap_or_default()
}

/// The array at a JSON pointer, or an empty one.
pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    at(value, pointer).as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_lone_surrogate_is_changed() {
        let repaired = super::repaired(br#""\ud83d \ud83d\ude00 \\ud83d \ude00""#);
        assert_eq!(serde_json::from_slice::<String>(&repaired).unwrap(), "\u{fffd} 😀 \\ud83d \u{fffd}");
    }
}
