//! Invisible and look-alike characters.

use unicode_normalization::UnicodeNormalization;

/// Whether a character has no width, and so does not separate two letters for a reader or a model.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
        | '\u{e0000}'..='\u{e01ef}')
}

/// Whether a character counts as a word by itself, because its script (Chinese, Japanese, Korean) does not
/// separate words or their endings by spaces.
pub(super) fn is_single_character_word(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}')
}

/// The small ASCII letter or digit that a character looks like.
pub(crate) fn latin(c: char) -> Option<char> {
    const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ";
    let plain = |c: char| Some(c.to_ascii_lowercase()).filter(char::is_ascii_alphanumeric);
    let alike = |c: char| {
        let mut buffer = [0; 4];
        match unicode_security::skeleton(c.encode_utf8(&mut buffer)).next()? {
            // Unicode's table of confusables maps a capital I to a small L.
            'l' if c.is_uppercase() => Some('i'),
            c => plain(c),
        }
    };
    plain(c)
        .or_else(|| plain(c.nfkd().next()?))
        .or_else(|| SMALL_CAPITALS.chars().zip('a'..='z').find(|(small, _)| *small == c).map(|(_, c)| c))
        .or_else(|| alike(c))
        .or_else(|| alike(c.to_lowercase().next()?))
}

/// The letter that a digit stands for within a word.
pub(super) fn unleet(c: char) -> char {
    match c {
        '0' => 'o',
        '1' => 'i',
        '3' => 'e',
        '4' => 'a',
        '5' => 's',
        '7' => 't',
        c => c,
    }
}
