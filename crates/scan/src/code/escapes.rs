//! Escapes and small ciphers that all the languages share.

/// Resolves backslashes as C, Python, JavaScript and `printf` do. An unknown escape stays.
pub(crate) fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let number = |skip: usize, most: usize, radix: u32| {
            let digits = after.get(skip..)?.chars().take(most).take_while(|c| c.is_digit(radix)).count();
            let value = u32::from_str_radix(after.get(skip..skip + digits)?, radix).ok()?;
            Some((Some(char::from_u32(value)?), skip + digits))
        };
        let escape = match after.as_bytes() {
            [b'n', ..] => Some((Some('\n'), 1)),
            [b't', ..] => Some((Some('\t'), 1)),
            [b'r', ..] => Some((Some('\r'), 1)),
            [b'\n', ..] => Some((None, 1)),
            [c @ (b'\\' | b'\'' | b'"' | b'`' | b'/' | b'$'), ..] => Some((Some(char::from(*c)), 1)),
            [b'x', ..] => number(1, 2, 16),
            [b'u', b'{', ..] => number(2, 6, 16).map(|(c, length)| (c, length + 1)),
            [b'u', ..] => number(1, 4, 16),
            [b'U', b'0', ..] => number(1, 8, 16),
            _ => number(0, 3, 8),
        };
        let (c, length) = escape.unwrap_or((Some('\\'), 0));
        plain.extend(c);
        rest = after.get(length..).unwrap_or(after);
    }
    plain + rest
}

/// Whether a literal is mostly numeric escapes of printable characters, which only serves to hide it.
pub(super) fn is_obfuscated(written: &str, plain: &str) -> bool {
    plain.len() >= 6
        && written.len() >= plain.len() * 3
        && plain.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n'))
}

pub(super) fn rot13(text: &str) -> String {
    let turn = |byte: u8, base: u8| char::from(base + (byte - base + 13) % 26);
    let each = |c: char| match u8::try_from(c) {
        Ok(byte @ b'a'..=b'z') => turn(byte, b'a'),
        Ok(byte @ b'A'..=b'Z') => turn(byte, b'A'),
        _ => c,
    };
    text.chars().map(each).collect()
}
