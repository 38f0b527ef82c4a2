//! Finds phrases in human language, and tells whether a text says a thing or only mentions it.

mod classes;
pub(super) mod letters;
mod mention;
mod phrase;
mod syntax;
mod verdict;
mod words;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(super) use self::mention::{Cues, Frame};
use self::phrase::{Choice, REACH, Sieve};
pub(super) use self::syntax::Compiler;
use self::words::{Pause, Token, Words};
pub(super) use self::words::{Style, Vocabulary};

/// How many words from a match `near` looks, and the most that count as its sentence.
const NEAR: usize = 40;
/// Words are matched a batch at a time, so that memory does not grow with the text.
const BATCH: usize = 4096;

/// How many words share one look at the words around them.
const STRIDE: usize = 96;

/// One way of saying what a rule looks for.
#[derive(Debug)]
pub(super) struct Saying {
    pub(super) rule: usize,
    pub(super) phrase: Arc<Choice>,
    /// All must be in the same sentence.
    pub(super) with: Vec<Arc<Choice>>,
    /// All must be close by.
    pub(super) near: Vec<Arc<Choice>>,
    /// All must be close by, where nothing forbids them.
    pub(super) stated: Vec<Arc<Choice>>,
    /// None may be in the same sentence.
    pub(super) unless: Vec<Arc<Choice>>,
}

#[derive(Debug, Default)]
pub(super) struct Sayings {
    /// Each with the sets of words of which some must be around for it to match.
    all: Vec<(Saying, Vec<Sieve>)>,
    by_first_word: Vec<Vec<usize>>,
}

impl Sayings {
    pub(super) fn add(&mut self, saying: Saying) -> Result<(), String> {
        let mut words = Vec::new();
        if saying.phrase.first_words(&mut words) {
            return Err("a phrase must start with a word, and not with a gap or only optional words".into());
        }
        words.sort();
        words.dedup();
        for word in words {
            self.by_first_word.resize(self.by_first_word.len().max(word.index() + 1), Vec::new());
            self.by_first_word
                .iter_mut()
                .skip(word.index())
                .take(1)
                .for_each(|sayings| sayings.push(self.all.len()));
        }
        let mut needs = saying.phrase.needs();
        needs.extend(
            saying.with.iter().chain(&saying.near).chain(&saying.stated).filter_map(|phrase| phrase.starts()),
        );
        // The smallest set is the likeliest to rule a match out.
        needs.sort_by_cached_key(Sieve::len);
        self.all.push((saying, needs));
        Ok(())
    }
}

/// All that the rules know of human language.
#[derive(Debug)]
pub(super) struct Language {
    pub(super) vocabulary: Vocabulary,
    pub(super) sayings: Sayings,
    pub(super) cues: Cues,
}

impl Language {
    /// Shows `found` each match, with its rule.
    pub(super) fn find(&self, text: &str, style: Style, found: &mut dyn FnMut(usize, Range<usize>)) {
        let mut words = Words::new(&self.vocabulary, text, style);
        let mut tokens: Vec<Token> = Vec::with_capacity(BATCH.min(text.len() / 4));
        let mut from = 0;
        // Where each rule's last match ended: a rule's phrases often overlap.
        let mut ended = FxHashMap::<usize, usize>::default();
        // Whether the words of this stride allow each saying, once that has been asked.
        let mut possible = Vec::new();
        loop {
            tokens.extend(words.by_ref().take(BATCH - tokens.len()));
            let is_last = tokens.len() < BATCH;
            let until = if is_last { tokens.len() } else { BATCH - REACH - NEAR };
            let (mut around, mut sifted) = (Sieve::default(), 0);
            for (at, token) in tokens.iter().enumerate().take(until).skip(from) {
                let Some(sayings) =
                    self.sayings.by_first_word.get(token.word.index()).filter(|all| !all.is_empty())
                else {
                    continue;
                };
                if at >= sifted {
                    sifted = at + STRIDE;
                    around = Sieve::default();
                    possible.clear();
                    possible.resize(self.sayings.all.len(), None);
                    let close = tokens.get(at.saturating_sub(NEAR)..tokens.len().min(sifted + REACH + NEAR));
                    close.unwrap_or_default().iter().for_each(|token| around.add(token.word));
                }
                for &index in sayings {
                    if let (Some((saying, needs)), Some(known)) =
                        (self.sayings.all.get(index), possible.get_mut(index))
                        && *known.get_or_insert_with(|| needs.iter().all(|need| need.meets(&around)))
                        && let Some(end) = self.matches(saying, &tokens, at)
                        && ended.get(&saying.rule).is_none_or(|&ended| ended <= token.start)
                    {
                        ended.insert(saying.rule, end);
                        found(saying.rule, token.start..end);
                    }
                }
            }
            if is_last {
                return;
            }
            tokens.drain(..until - NEAR);
            from = NEAR;
        }
    }

    /// The offset at which a match that starts at this word ends.
    fn matches(&self, saying: &Saying, tokens: &[Token], at: usize) -> Option<usize> {
        let end = at + saying.phrase.longest(tokens.get(at..)?, &self.cues.barriers)?;
        let close = at.saturating_sub(NEAR)..tokens.len().min(end + NEAR);
        let starts = |index: &usize| tokens.get(*index).is_some_and(|token| token.pause >= Pause::Block);
        let sentence = tokens.get(
            (close.start..=at).rfind(starts).unwrap_or(close.start)
                ..(end..close.end).find(starts).unwrap_or(close.end),
        )?;
        let close = tokens.get(close)?;
        let holds = saying.with.iter().all(|phrase| phrase.occurs_in(sentence))
            && saying.near.iter().all(|phrase| phrase.occurs_in(close))
            && saying.stated.iter().all(|phrase| self.holds(phrase, close))
            && !saying.unless.iter().any(|phrase| phrase.occurs_in(sentence));
        tokens.get(end - 1).filter(|_| holds).map(|last| last.end)
    }
}
