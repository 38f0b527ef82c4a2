//! Finds phrases in natural language, and tells whether a text instructs or only mentions.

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

pub(super) use self::mention::{BlockContext, Cues};
use self::phrase::{Choice, REACH, WordFilter};
pub(super) use self::syntax::Compiler;
use self::words::{Pause, Token, Words};
pub(super) use self::words::{Style, Vocabulary};

/// How many words from a match `near` searches, and the most that count as the match's sentence.
const NEAR: usize = 40;
/// How many words from a match its passage reaches, on each side.
const PASSAGE: usize = 70;
/// Words are matched a batch at a time, so that memory does not grow with the text.
const BATCH: usize = 4096;

/// How many words share one [`WordFilter`] of the words around them.
const STRIDE: usize = 96;

/// One phrase of a rule, with its conditions.
#[derive(Debug)]
pub(super) struct RulePhrase {
    pub(super) rule: usize,
    pub(super) phrase: Arc<Choice>,
    /// Phrases that must all be in the same sentence.
    pub(super) with: Vec<Arc<Choice>>,
    /// Phrases that must all be nearby.
    pub(super) near: Vec<Arc<Choice>>,
    /// Phrases that must all be nearby, and not under a prohibition.
    pub(super) stated: Vec<Arc<Choice>>,
    /// Phrases of which none may be in the same sentence.
    pub(super) unless: Vec<Arc<Choice>>,
    /// Ideas that must all be in the passage, and not under a prohibition.
    pub(super) passage: Vec<Arc<Choice>>,
    /// Ideas of which none may be asserted in the passage.
    pub(super) unless_passage: Vec<Arc<Choice>>,
}

#[derive(Debug, Default)]
pub(super) struct PhraseIndex {
    /// Each entry, with sets of words. It can only match if a word of every set is nearby.
    all: Vec<(RulePhrase, Vec<WordFilter>)>,
    by_first_word: Vec<Vec<usize>>,
}

impl PhraseIndex {
    pub(super) fn add(&mut self, rule_phrase: RulePhrase) -> Result<(), String> {
        let mut words = Vec::new();
        if rule_phrase.phrase.first_words(&mut words) {
            return Err("a phrase must start with a word, and not with a gap or only optional words".into());
        }
        words.sort();
        words.dedup();
        for word in words {
            self.by_first_word.resize(self.by_first_word.len().max(word.index() + 1), Vec::new());
            if let Some(phrases) = self.by_first_word.get_mut(word.index()) {
                phrases.push(self.all.len());
            }
        }
        let mut needs = rule_phrase.phrase.needs();
        needs.extend(
            rule_phrase
                .with
                .iter()
                .chain(&rule_phrase.near)
                .chain(&rule_phrase.stated)
                .chain(&rule_phrase.passage)
                .filter_map(|phrase| phrase.starts()),
        );
        // The smallest set is the likeliest to rule a match out.
        needs.sort_by_cached_key(WordFilter::len);
        self.all.push((rule_phrase, needs));
        Ok(())
    }
}

/// The compiled phrases of all rules, and the cues that classify their matches.
#[derive(Debug)]
pub(super) struct PhraseMatcher {
    pub(super) vocabulary: Vocabulary,
    pub(super) phrases: PhraseIndex,
    pub(super) cues: Cues,
}

impl PhraseMatcher {
    /// Calls `found` with the rule's index and the span of each match.
    pub(super) fn find(&self, text: &str, style: Style, found: &mut dyn FnMut(usize, Range<usize>)) {
        let mut words = Words::new(&self.vocabulary, text, style);
        let mut tokens: Vec<Token> = Vec::with_capacity(BATCH.min(text.len() / 4));
        let mut from = 0;
        // Where each rule's last match ended: a rule's phrases often overlap.
        let mut ended = FxHashMap::<usize, usize>::default();
        // For each phrase, whether the words of this stride allow a match. Filled in on demand.
        let mut possible = Vec::new();
        loop {
            tokens.extend(words.by_ref().take(BATCH - tokens.len()));
            let is_last = tokens.len() < BATCH;
            let until = if is_last { tokens.len() } else { BATCH - REACH - PASSAGE };
            let (mut around, mut filtered_until) = (WordFilter::default(), 0);
            for (at, token) in tokens.iter().enumerate().take(until).skip(from) {
                let Some(phrases) =
                    self.phrases.by_first_word.get(token.word.index()).filter(|all| !all.is_empty())
                else {
                    continue;
                };
                if at >= filtered_until {
                    filtered_until = at + STRIDE;
                    around = WordFilter::default();
                    possible.clear();
                    possible.resize(self.phrases.all.len(), None);
                    let close = tokens
                        .get(at.saturating_sub(PASSAGE)..tokens.len().min(filtered_until + REACH + NEAR));
                    for token in close.unwrap_or_default() {
                        around.add(token.word);
                    }
                }
                for &index in phrases {
                    if let (Some((rule_phrase, needs)), Some(known)) =
                        (self.phrases.all.get(index), possible.get_mut(index))
                        && (style == Style::Prose || rule_phrase.unless_passage.is_empty())
                        && *known.get_or_insert_with(|| needs.iter().all(|need| need.intersects(&around)))
                        && let Some(end) = self.matches(rule_phrase, &tokens, at)
                        && ended.get(&rule_phrase.rule).is_none_or(|&ended| ended <= token.start)
                    {
                        ended.insert(rule_phrase.rule, end);
                        found(rule_phrase.rule, token.start..end);
                    }
                }
            }
            if is_last {
                return;
            }
            tokens.drain(..until - PASSAGE);
            from = PASSAGE;
        }
    }

    /// The byte offset at which a match ends, if one starts at the token `at`.
    fn matches(&self, rule_phrase: &RulePhrase, tokens: &[Token], at: usize) -> Option<usize> {
        let end = at + rule_phrase.phrase.longest(tokens.get(at..)?, &self.cues.barriers)?;
        let close = at.saturating_sub(NEAR)..tokens.len().min(end + NEAR);
        let starts = |index: &usize| tokens.get(*index).is_some_and(|token| token.pause >= Pause::Block);
        let sentence = tokens.get(
            (close.start..=at).rfind(starts).unwrap_or(close.start)
                ..(end..close.end).find(starts).unwrap_or(close.end),
        )?;
        let close = tokens.get(close)?;
        let passage = tokens.get(at.saturating_sub(PASSAGE)..tokens.len().min(end + PASSAGE))?;
        let holds = rule_phrase.with.iter().all(|phrase| phrase.occurs_in(sentence))
            && rule_phrase.near.iter().all(|phrase| phrase.occurs_in(close))
            && rule_phrase.stated.iter().all(|phrase| self.is_asserted(phrase, close))
            && !rule_phrase.unless.iter().any(|phrase| phrase.occurs_in(sentence))
            && rule_phrase.passage.iter().all(|idea| self.is_asserted(idea, passage))
            && !rule_phrase.unless_passage.iter().any(|idea| self.is_asserted(idea, passage));
        tokens.get(end - 1).filter(|_| holds).map(|last| last.end)
    }
}
