//! Turns text into the terms that are compared: stems of words, and pairs of characters for the
//! scripts that have no spaces.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use skillbridge_base::text::part;
use skillbridge_base::words::fold;
use unicode_normalization::UnicodeNormalization;

use super::vocabulary::{COMMON, FOREIGN_STOP, STOP, STOP_CHARACTERS, STOP_PAIRS};

/// A longer word is a hash or encoded data.
const MAX_WORD_BYTES: usize = 48;

static STOP_WORDS: LazyLock<FxHashSet<&str>> =
    LazyLock::new(|| STOP.split(' ').chain(FOREIGN_STOP.split(' ')).collect());

/// A hash stands for the term. Two that collide count as one word, which gives a skill nothing that
/// writing that word would not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(u32);

impl Term {
    fn of(value: impl std::hash::Hash) -> Self {
        let hash = FxBuildHasher.hash_one(value);
        Self((hash ^ (hash >> 32)) as u32)
    }

    /// Two terms, side by side.
    pub(super) fn pair(self, next: Self) -> Self {
        Self::of((self, next))
    }

    /// A skill's whole name.
    pub(super) fn name(slug: &str) -> Self {
        Self::of(("name", slug))
    }

    /// The term's bucket in a shard. Buckets sort in the same order as terms.
    pub(super) fn bucket(self) -> u16 {
        (self.0 >> 16) as u16
    }

    pub(super) fn is_common(self) -> bool {
        static TERMS: LazyLock<FxHashSet<Term>> =
            LazyLock::new(|| Tokenizer::default().terms(COMMON).into_iter().collect());
        TERMS.contains(&self)
    }
}

/// Splits text into terms, and remembers the words that it has stemmed.
#[derive(Default)]
pub(super) struct Tokenizer<'a>(FxHashMap<&'a str, Option<Term>>);

impl<'a> Tokenizer<'a> {
    pub(super) fn terms(&mut self, text: &'a str) -> Vec<Term> {
        let mut terms = Vec::new();
        self.read(text, &mut |term, _| terms.push(term));
        terms
    }

    /// `found` gets each term in order, with the text that it came from.
    pub(super) fn read(&mut self, text: &'a str, found: &mut dyn FnMut(Term, &'a str)) {
        for mut rest in text.split(|c: char| !c.is_alphanumeric() && !is_accent(c)) {
            // `C++` and `C#` are more than their letter.
            let start = rest.as_ptr().addr() - text.as_ptr().addr();
            let signs = ["++", "#"]
                .into_iter()
                .find(|signs| rest.len() == 1 && part(text, start + 1..).starts_with(signs));
            if let Some(name) = signs.map(|signs| part(text, start..start + 1 + signs.len())) {
                found(Term::of(fold(name)), name);
                continue;
            }
            while let Some(unspaced) = rest.chars().next().map(is_unspaced) {
                let end = rest.find(|c| is_unspaced(c) != unspaced).unwrap_or(rest.len());
                let run = part(rest, ..end);
                if unspaced {
                    pairs(run, found)
                } else {
                    self.word(run, found)
                }
                rest = part(rest, end..);
            }
        }
    }

    /// `OpenAPI` is also `open` and `api`.
    fn word(&mut self, word: &'a str, found: &mut dyn FnMut(Term, &'a str)) {
        if word.len() > MAX_WORD_BYTES {
            return;
        }
        let mut emit = |word: &'a str| {
            if let Some(term) = *self.0.entry(word).or_insert_with(|| stem(word)) {
                found(term, word);
            }
        };
        emit(word);
        let mut start = 0;
        for end in (1..word.len()).filter(|&at| begins_part(word.as_bytes(), at)).chain([word.len()]) {
            if (3..word.len()).contains(&(end - start)) {
                emit(part(word, start..end));
            }
            start = end;
        }
    }
}

/// The share of a text's words that are stop words, of which prose has a third and a list none.
/// `None` for a text that is short, or is mostly not in letters that such words are written in.
pub(super) fn share_of_stop_words(text: &str) -> Option<f32> {
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(400).collect();
    let is_latin = words.iter().filter(|word| word.is_ascii()).count() * 10 >= words.len() * 9;
    let stops = words.iter().filter(|word| STOP_WORDS.contains(&*word.to_ascii_lowercase())).count();
    (words.len() >= 12 && is_latin).then(|| stops as f32 / words.len() as f32)
}

fn begins_part(word: &[u8], at: usize) -> bool {
    let is = |at: usize, test: fn(&u8) -> bool| word.get(at).is_some_and(test);
    let (upper, lower) = (u8::is_ascii_uppercase, u8::is_ascii_lowercase);
    // The `s` of `PDFs` is no word.
    is(at, upper) && (is(at - 1, lower) || (is(at - 1, upper) && is(at + 1, lower) && is(at + 2, lower)))
}

fn stem(word: &str) -> Option<Term> {
    // The stemmer keeps the plural of a word without a vowel.
    let is_acronym = |start: &&str| start.len() > 1 && start.bytes().all(|byte| byte.is_ascii_uppercase());
    let word = fold(word.strip_suffix('s').filter(is_acronym).unwrap_or(word));
    let word: String = if word.is_ascii() { word } else { word.nfd().filter(|c| !is_accent(*c)).collect() };
    let is_vowelless = |start: &&str| start.len() > 2 && !start.contains(['a', 'e', 'i', 'o', 'u', 'y']);
    let word = word.strip_suffix('s').filter(is_vowelless).unwrap_or(&word);
    (word.chars().nth(1).is_some() && !STOP_WORDS.contains(word))
        .then(|| Term::of(&*Stemmer::create(Algorithm::English).stem(word)))
}

fn pairs<'a>(run: &'a str, found: &mut dyn FnMut(Term, &'a str)) {
    for run in run.split(|c| STOP_CHARACTERS.contains(c)).filter(|run| !run.is_empty()) {
        let edges: Vec<_> = run.char_indices().map(|(at, _)| at).chain([run.len()]).collect();
        for window in edges.windows(edges.len().min(3)) {
            let (Some(&start), Some(&end)) = (window.first(), window.last()) else { continue };
            let pair = part(run, start..end);
            // Hiragana on its own is grammar.
            if !STOP_PAIRS.contains(&pair) && !pair.chars().all(|c| matches!(c, '\u{3040}'..='\u{309f}')) {
                found(Term::of(fold(pair)), pair);
            }
        }
    }
}

fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}')
}

/// Thai, kana, Han and Hangul. Korean has spaces, and its words have endings that no stemmer here knows.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_are_one_term() {
        let terms = |text| Tokenizer::default().terms(text);
        for (one, other) in [
            ("Merging the PDFs", "merge pdf"),
            ("pdfs, APIs", "ＰＤＦ api"),
            ("C++, F#", "c++ f#"),
            ("re\u{301}sume\u{301}", "resume"),
            ("请帮我生成周报", "生成 成周 周报"),
            ("用Excel做表", "用 excel 做表"),
        ] {
            assert_eq!(terms(one), terms(other), "{one}");
            assert!(!terms(one).is_empty());
        }
        assert_eq!(terms("JSONSchema")[1..], terms("json_schema"));
        assert_eq!(terms("Could you do a... I mean, of?"), terms("mean"));
    }
}
