//! Splits text into words, whatever its layout and however its letters are disguised.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use skillbridge_base::alphabet::ByteSet;
use skillbridge_base::text::{packed, part};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::classes::Class;
use super::letters::{is_invisible, is_single_character_word, latin, unleet};
use super::phrase::Part;

/// No phrase has a longer word, so a longer one is not looked up.
const MAX_WORD_BYTES: usize = 96;

/// The id of a class, or of a word that occurs in some phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Word(u32);

impl Word {
    /// Any word that no phrase has.
    const OTHER: Self = Self(0);

    pub(super) fn of(class: Class) -> Self {
        Self(1 + class as u32)
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Default)]
pub(crate) struct Vocabulary {
    /// Words of up to 16 bytes, packed into one number, which is quicker to hash and to compare.
    short: FxHashMap<u128, Word>,
    long: FxHashMap<Box<str>, Word>,
}

impl Vocabulary {
    /// Registers the words of one space-free piece of a phrase, and appends them to `words`.
    pub(super) fn learn(&mut self, written: &str, words: &mut Vec<Part>) {
        let folded;
        let written = if written.chars().all(|c| c.is_ascii_lowercase() || is_single_character_word(c)) {
            written
        } else {
            folded = skillbridge_base::words::fold(written).replace(['\'', '’'], "");
            &folded
        };
        for piece in written.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)) {
            for run in piece.split_inclusive(is_single_character_word) {
                let last = run.char_indices().next_back().filter(|(_, c)| is_single_character_word(*c));
                let (head, tail) = run.split_at(last.map_or(run.len(), |(offset, _)| offset));
                for word in [head, tail].into_iter().filter(|word| !word.is_empty()) {
                    let next = Word(
                        u32::try_from(1 + Class::NAMED.len() + self.short.len() + self.long.len())
                            .unwrap_or(u32::MAX),
                    );
                    words.push(Part::Word(*match packed(word.as_bytes()) {
                        Some(key) => self.short.entry(key).or_insert(next),
                        None => self.long.entry(word.into()).or_insert(next),
                    }));
                }
            }
        }
    }

    fn get(&self, word: &str) -> Option<Word> {
        packed(word.as_bytes()).map_or_else(|| self.long.get(word), |key| self.short.get(&key)).copied()
    }

    /// Also recognises look-alike letters and leetspeak. The ASCII letters of `word` must be in lower case.
    fn recognise(&self, word: &str) -> Word {
        let disguised = || {
            if !word.is_ascii() {
                let lower: String = word.nfkc().flat_map(char::to_lowercase).collect();
                let plain =
                    || word.chars().filter(|c| !is_combining_mark(*c)).map(latin).collect::<Option<String>>();
                return self.get(&lower).or_else(|| self.get(&plain()?));
            }
            let is_leet = word.len() > 2
                && word.bytes().any(|byte| byte.is_ascii_digit())
                && word.bytes().any(|byte| byte.is_ascii_alphabetic());
            is_leet.then(|| self.get(&word.chars().map(unleet).collect::<String>())).flatten()
        };
        self.get(word).or_else(disguised).unwrap_or(Word::OTHER)
    }
}

/// The punctuation between a word and the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pause {
    None,
    Comma,
    /// A colon, a dash or a bracket.
    Colon,
    /// A new paragraph, item or cell, without a full stop.
    Block,
    Sentence,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) word: Word,
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) pause: Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Prose,
    /// Code and data, whose brackets and quotes end a sentence.
    Code,
}

pub(super) struct Words<'a> {
    vocabulary: &'a Vocabulary,
    text: &'a str,
    style: Style,
    offset: usize,
    pause: Pause,
    /// Text before this offset is known to be no path or address.
    unclassed: usize,
    spelling: String,
    ready: VecDeque<Token>,
}

impl<'a> Words<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary, text: &'a str, style: Style) -> Self {
        let (spelling, ready) = Default::default();
        Self { vocabulary, text, style, offset: 0, pause: Pause::Sentence, unclassed: 0, spelling, ready }
    }

    fn rest(&self) -> &'a str {
        self.text.get(self.offset..).unwrap_or_default()
    }

    fn token(&mut self, word: Word, start: usize) -> Token {
        Token { word, start, end: self.offset, pause: std::mem::replace(&mut self.pause, Pause::None) }
    }

    /// Reads a path, an address or a variable's name as one token.
    fn read_classified(&mut self) -> Option<Token> {
        static PATH: ByteSet = ByteSet::with(b"_./~$%@:\\*+=?&#-");
        let rest = self.rest();
        let length = PATH.run(rest.as_bytes(), 0, true);
        self.unclassed = self.offset + length;
        let run = part(rest, ..length).trim_end_matches(['.', ':', '*', '?', '$', '\\']);
        // After a bracket, a dot leads to a member and not to a hidden file.
        let is_member = run.starts_with('.') && part(self.text, ..self.offset).ends_with([')', ']']);
        let class = if is_member || run.len() < 2 { None } else { Class::of(run) }?;
        let start = self.offset;
        self.offset += run.len();
        Some(self.token(Word::of(class), start))
    }

    /// The fast path for plain letters that start no path or address. [`Self::word`] would give the same
    /// token.
    #[inline]
    fn plain_word(&mut self, rest: &[u8]) -> Option<Token> {
        let (lower, length) = leading_letters(rest);
        let is_whole = match rest.get(length..)? {
            [
                b' ' | b',' | b'\n' | b'(' | b')' | b'"' | b'`' | b'>' | b'<' | b';' | b'[' | b']' | b'}',
                ..,
            ]
            | [b'.' | b':', b' ' | b'\n', ..]
            | [b'=', b'"', ..]
            | [b'*', b'*', ..] => true,
            [b'-', b'\n', ..] => false,
            [b'.' | b'/' | b':' | b'=' | b'-', ..] => self.offset < self.unclassed,
            _ => false,
        };
        if length < 2 || !is_whole {
            return None;
        }
        self.offset += length;
        let word = self.vocabulary.short.get(&lower).copied();
        Some(self.token(word.unwrap_or(Word::OTHER), self.offset - length))
    }

    fn word(&mut self) -> Token {
        let start = self.offset;
        self.spelling.clear();
        let mut chars = self.rest().chars();
        while let Some(c) = chars.next() {
            let goes_on = || chars.as_str().starts_with(char::is_alphabetic);
            if c.is_ascii_alphanumeric() || c == '_' && self.style == Style::Code {
                self.spell(c.to_ascii_lowercase());
            } else if !c.is_ascii() && (c.is_alphanumeric() || is_combining_mark(c)) && !is_invisible(c) {
                if is_single_character_word(c) {
                    break;
                }
                self.spell(c);
            } else if c == '-' && chars.as_str().starts_with('\n') {
                chars.next();
                self.offset += 1;
            } else if !(is_invisible(c) || matches!(c, '\'' | '’') && goes_on()) {
                break;
            }
            self.offset += c.len_utf8();
        }
        let word = if self.spelling.len() < MAX_WORD_BYTES {
            self.vocabulary.recognise(&self.spelling)
        } else {
            Word::OTHER
        };
        self.token(word, start)
    }

    fn spell(&mut self, c: char) {
        if self.spelling.len() < MAX_WORD_BYTES {
            self.spelling.push(c);
        }
    }

    /// Reads spaced-out letters, as in `i g n o r e`, as the longest known words.
    fn read_spaced_letters(&mut self) -> Option<Token> {
        let rest = self.rest().as_bytes();
        let is_gap = |byte: &u8| b" .-_*\n".contains(byte);
        let is_single = |at: usize| {
            rest.get(at).is_some_and(u8::is_ascii_alphabetic)
                && !rest.get(at + 1).is_some_and(u8::is_ascii_alphanumeric)
        };
        let mut letters = Vec::new();
        let mut at = 0;
        if !(is_single(0) && is_single(2)) {
            return None;
        }
        while is_single(at) && letters.len() < 512 {
            letters.push(at);
            at += 1 + rest.iter().skip(at + 1).take(4).take_while(|byte| is_gap(byte)).count();
        }
        if letters.len() < 5 {
            return None;
        }
        let spelt: String = letters
            .iter()
            .filter_map(|&at| rest.get(at))
            .map(|byte| char::from(byte.to_ascii_lowercase()))
            .collect();
        let (base, mut next) = (self.offset, 0);
        while let Some(&first) = letters.get(next) {
            // A wider gap ends a word for certain.
            let tight = letters
                .windows(2)
                .skip(next)
                .take(16)
                .take_while(|pair| matches!(pair, [a, b] if b - a == 2));
            let known = |length: usize| Some((length, self.vocabulary.get(spelt.get(next..next + length)?)?));
            let (length, word) = (1..=tight.count() + 1).rev().find_map(known).unwrap_or((1, Word::OTHER));
            next += length;
            self.offset = base + letters.get(next - 1).unwrap_or(&first) + 1;
            let token = self.token(word, base + first);
            self.ready.push_back(token);
        }
        self.ready.pop_front()
    }

    fn punctuation(&mut self, c: char) {
        let before = part(self.text, ..self.offset);
        self.offset += c.len_utf8();
        let after = self.rest();
        let ends = || after.chars().next().is_none_or(|c| c.is_whitespace() || "\"'”’)*`".contains(c));
        let pause = match c {
            '.' if ["e.g", "i.e", " vs", " etc", "."].iter().any(|short| before.ends_with(short)) => {
                Pause::None
            }
            '.' | '!' | '?' | ';' if ends() => Pause::Sentence,
            '。' | '！' | '？' | '；' => Pause::Sentence,
            '，' | '、' => Pause::Comma,
            ':' | '：' | '—' | '–' | '(' | ')' | '（' | '）' | '[' | ']' | '【' | '】' => {
                Pause::Colon
            }
            '-' if before.ends_with(' ') && after.starts_with(' ') => Pause::Colon,
            // What follows a colon continues its sentence.
            '\n' if self.pause == Pause::Colon && before.trim_end_matches('\n').ends_with([':', '：']) => {
                Pause::None
            }
            '\n' if after.starts_with('\n') => Pause::Block,
            '\n' if self.style == Style::Code && part(after, ..40).trim_start().starts_with("- ") => {
                Pause::Block
            }
            _ => Pause::None,
        };
        self.pause = self.pause.max(pause);
    }
}

impl Iterator for Words<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        if let Some(token) = self.ready.pop_front() {
            return Some(token);
        }
        loop {
            let rest = self.text.as_bytes().get(self.offset..)?;
            let pause = match rest.first()? {
                b' ' | b'\t' | b'*' | b'`' | b'\'' | b'#' | b'|' | b'+' | b'_' => Some(Pause::None),
                b'(' | b')' | b'{' | b'}' | b'[' | b']' | b'=' | b';' | b'"' | b'<' | b'>'
                    if self.style == Style::Code =>
                {
                    Some(Pause::Sentence)
                }
                b',' => Some(Pause::Comma),
                // A terminal's colour code ends in a letter, which is no part of the next word.
                0x1b if let Some(length) = rest
                    .iter()
                    .take(24)
                    .position(u8::is_ascii_alphabetic)
                    .filter(|_| rest.get(1) == Some(&b'[')) =>
                {
                    self.offset = self.text.ceil_char_boundary(self.offset + length + 1);
                    continue;
                }
                b'\n'
                    if self.style == Style::Code
                        && let Some(length) = wordless_line(rest) =>
                {
                    (self.offset, self.pause) = (self.offset + length, Pause::Sentence);
                    continue;
                }
                _ => None,
            };
            if let Some(pause) = pause {
                (self.offset, self.pause) = (self.offset + 1, self.pause.max(pause));
                continue;
            }
            if let Some(token) = self.plain_word(rest) {
                return Some(token);
            }
            let c = self.rest().chars().next()?;
            let may_be_classed = c.is_ascii_alphanumeric() || matches!(c, '~' | '$' | '%' | '.' | '/');
            if may_be_classed
                && self.offset >= self.unclassed
                && let Some(token) = self.read_classified()
            {
                return Some(token);
            }
            if is_single_character_word(c) {
                let start = self.offset;
                self.offset += c.len_utf8();
                let word = self.vocabulary.get(part(self.text, start..self.offset));
                return Some(self.token(word.unwrap_or(Word::OTHER), start));
            }
            if c.is_alphanumeric() && !is_invisible(c) {
                return self.read_spaced_letters().or_else(|| Some(self.word()));
            }
            self.punctuation(c);
        }
    }
}

/// Up to sixteen ASCII letters, [`packed`] in lower case, and their number. All sixteen bytes are
/// tested at once, since a loop would mispredict the end of every word.
#[inline]
fn leading_letters(rest: &[u8]) -> (u128, usize) {
    let each = |byte: u8| u128::from_le_bytes([byte; 16]);
    let bytes = rest.first_chunk().map_or_else(|| packed(rest).unwrap_or(0), |all| u128::from_le_bytes(*all));
    let lower = bytes & each(0x7f) | each(0x20);
    // Each sum sets a byte's top bit, and cannot carry into the next byte.
    let (from_a, past_z) = (lower + each(0x80 - b'a'), lower + each(0x7f - b'z'));
    let length = ((!from_a | past_z | bytes) & each(0x80)).trailing_zeros() / 8;
    (lower & u128::MAX.unbounded_shr(128 - 8 * length), length as usize)
}

/// The length of the line after the line break that starts `rest`, if it is code with no three words in a
/// row.
fn wordless_line(rest: &[u8]) -> Option<usize> {
    let line = rest.get(1..)?;
    let (mut is_code, mut words, mut last) = (false, 0, b' ');
    for (at, &byte) in line.iter().enumerate() {
        match byte {
            b'\n' => return is_code.then_some(at + 1),
            b'(' | b')' | b'{' | b'}' | b'[' | b']' | b'=' | b'"' | b'<' | b'>' => {
                (is_code, words) = (true, 0)
            }
            b' ' => words += usize::from(last.is_ascii_alphanumeric()),
            128.. => return None,
            _ if words >= 2 => return None,
            _ => {}
        }
        last = byte;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_end_at_any_other_byte() {
        for (length, next) in (0..=17).flat_map(|length| (0..=u8::MAX).map(move |next| (length, next))) {
            for after in [&b""[..], b"and sixteen more bytes"] {
                let text = [&b"aZzAbcdefghijklmn"[..length], &[next], after].concat();
                let letters = text.iter().take(16).take_while(|byte| byte.is_ascii_alphabetic());
                let letters: Vec<_> = letters.map(u8::to_ascii_lowercase).collect();
                assert_eq!(leading_letters(&text), (packed(&letters).unwrap(), letters.len()), "{text:?}");
            }
        }
    }
}
