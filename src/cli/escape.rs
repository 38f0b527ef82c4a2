//! Escaping of text that a skill may have written, before it reaches a terminal.

use std::borrow::Cow;
use std::fmt::Write;

/// Escapes text so that it can neither break its line nor control the terminal.
pub(super) fn escaped(text: &str) -> String {
    escape(text, "").into_owned()
}

/// Control characters, and those that reorder or hide text.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

pub(super) fn escape<'a>(text: &'a str, keep: &str) -> Cow<'a, str> {
    let must_escape = |c: char| is_unsafe(c) && !keep.contains(c);
    if !text.contains(must_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if must_escape(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// Escapes the unsafe characters that serde_json leaves as they are. They can occur only within strings.
pub(super) fn escape_in_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c == '\n' || !is_unsafe(c) {
            escaped.push(c);
            continue;
        }
        for unit in c.encode_utf16(&mut [0; 2]) {
            // Writing to a string cannot fail.
            let _ = write!(escaped, "\\u{unit:04x}");
        }
    }
    escaped
}
