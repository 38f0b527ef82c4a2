//! Phrases: patterns over words. docs/reference/rules.md gives their syntax.
//!
//! The matcher tracks all positions that a match could have reached, as the bits of one integer. It therefore
//! never backtracks, and a phrase costs the same at every word of a text.

use std::sync::Arc;

use super::words::{Pause, Token, Word};

/// The most words that a match can span.
pub(super) const REACH: usize = 127;

const MAX_FORMS: usize = 4;

/// Bit `n` is set if `n` words can have been matched so far.
type Ends = u128;

#[derive(Clone, Debug)]
pub(super) enum Part {
    Word(Word),
    Choice(Arc<Choice>),
    Optional(Box<Part>),
    /// Skips up to this many words, but not past a pause as strong as the one given.
    Gap(usize, Option<Pause>),
    /// A position with punctuation of at least this strength, or the end of the text.
    Pause(Pause),
    Not(Box<Part>),
}

/// A set of words with false positives, like a Bloom filter. It rules out most matches cheaply.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WordFilter([u64; 32]);

impl WordFilter {
    const ALL: Self = Self([u64::MAX; 32]);

    pub(super) fn len(&self) -> u32 {
        self.0.iter().map(|bits| bits.count_ones()).sum()
    }

    #[inline]
    pub(super) fn intersects(&self, other: &Self) -> bool {
        (0..32).fold(0, |common, at| common | self.0.get(at).unwrap_or(&0) & other.0.get(at).unwrap_or(&0))
            != 0
    }

    #[inline]
    pub(super) fn add(&mut self, word: Word) {
        if let Some(bits) = self.0.get_mut(word.index() / 64 % 32) {
            *bits |= 1 << (word.index() % 64);
        }
    }

    fn merge(&mut self, other: &Self) {
        for (bits, more) in self.0.iter_mut().zip(other.0) {
            *bits |= more;
        }
    }

    fn may_contain(&self, word: Word) -> bool {
        self.0.get(word.index() / 64 % 32).is_some_and(|bits| bits >> (word.index() % 64) & 1 == 1)
    }
}

/// Alternatives. Those that start with a word are sorted by it, so that a long list costs little.
#[derive(Debug, Default)]
pub(crate) struct Choice {
    by_word: Vec<(Word, Vec<Part>)>,
    others: Vec<Vec<Part>>,
    /// Contains every word that a match can start with.
    starts: WordFilter,
    /// Whether a match can have no words at all.
    may_be_empty: bool,
    /// The number of parts after its terms are expanded.
    pub(super) weight: usize,
}

impl Part {
    fn weight(&self) -> usize {
        match self {
            Self::Choice(choice) => choice.weight,
            Self::Optional(part) | Self::Not(part) => part.weight(),
            _ => 1,
        }
    }

    /// Adds the words that this part can start with. Returns whether it can also match no words.
    fn add_first_words(&self, starts: &mut WordFilter) -> bool {
        match self {
            Self::Word(word) => starts.add(*word),
            Self::Choice(choice) => starts.merge(&choice.starts),
            Self::Optional(part) => return part.add_first_words(starts) | true,
            Self::Gap(..) => *starts = WordFilter::ALL,
            Self::Pause(_) | Self::Not(_) => {}
        }
        !matches!(self, Self::Word(_)) && !matches!(self, Self::Choice(choice) if !choice.may_be_empty)
    }
}

impl Choice {
    pub(super) fn new(alternatives: Vec<Vec<Part>>) -> Self {
        let mut choice =
            Self { weight: alternatives.iter().flatten().map(Part::weight).sum(), ..Self::default() };
        for parts in alternatives {
            choice.may_be_empty |= parts.iter().all(|part| part.add_first_words(&mut choice.starts));
            match parts.split_first() {
                Some((&Part::Word(word), rest)) => choice.by_word.push((word, rest.to_vec())),
                // The forms of one word are looked up with the other words, and need no choice of their own.
                Some((Part::Choice(forms), rest))
                    if forms.others.is_empty() && forms.by_word.len() <= MAX_FORMS && rest.len() <= 2 =>
                {
                    choice
                        .by_word
                        .extend(forms.by_word.iter().map(|(word, own)| (*word, [own, rest].concat())));
                }
                _ => choice.others.push(parts),
            }
        }
        choice.by_word.sort_by_key(|(word, _)| *word);
        choice
    }

    /// If the phrase is one sequence, returns for each required part after the first the words that it can start with.
    pub(super) fn needs(&self) -> Vec<WordFilter> {
        let later = match (self.by_word.as_slice(), self.others.as_slice()) {
            ([(_, rest)], []) => rest.as_slice(),
            ([], [parts]) => parts.get(1..).unwrap_or_default(),
            _ => &[],
        };
        let first_words_of = |part: &Part| {
            let mut starts = WordFilter::default();
            (!part.add_first_words(&mut starts)).then_some(starts)
        };
        later.iter().filter_map(first_words_of).collect()
    }

    /// The first words, if every match has one.
    pub(super) fn starts(&self) -> Option<WordFilter> {
        (!self.may_be_empty).then_some(self.starts)
    }

    /// Adds the words that a match can start with. Returns whether a match can also start with any other
    /// word.
    pub(super) fn first_words(&self, words: &mut Vec<Word>) -> bool {
        fn of_part(part: &Part, words: &mut Vec<Word>) -> bool {
            match part {
                Part::Word(word) => {
                    words.push(*word);
                    false
                }
                Part::Choice(choice) => choice.first_words(words),
                Part::Optional(part) => of_part(part, words) | true,
                Part::Gap(..) | Part::Pause(_) | Part::Not(_) => true,
            }
        }
        words.extend(self.by_word.iter().map(|(word, _)| *word));
        let mut open = false;
        for parts in &self.others {
            let mut solid = parts.iter().take_while(|part| !matches!(part, Part::Gap(..)));
            open |= solid.all(|part| of_part(part, words));
        }
        open
    }

    /// How many of `tokens` the longest match at their start covers.
    #[inline]
    pub(super) fn longest(&self, tokens: &[Token], barriers: &[Word]) -> Option<usize> {
        if !self.may_be_empty && !self.starts.may_contain(tokens.first()?.word) {
            return None;
        }
        let ends = Matcher { tokens, barriers }.choice(self, 1) & !1;
        ends.checked_ilog2().map(|length| length as usize)
    }

    /// Each match within `tokens`, as the index of its first word and the index after its last.
    pub(super) fn within<'a>(
        &'a self,
        tokens: &'a [Token],
    ) -> impl DoubleEndedIterator<Item = (usize, usize)> + 'a {
        (0..tokens.len()).filter_map(|start| Some((start, start + self.longest(tokens.get(start..)?, &[])?)))
    }

    pub(super) fn occurs_in(&self, tokens: &[Token]) -> bool {
        self.within(tokens).next().is_some()
    }
}

struct Matcher<'a> {
    tokens: &'a [Token],
    /// Negations, which a gap must not skip.
    barriers: &'a [Word],
}

fn each(mut ends: Ends) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (ends != 0).then(|| ends.trailing_zeros() as usize)?;
        ends &= ends - 1;
        Some(at)
    })
}

fn bit(at: usize) -> Ends {
    if at <= REACH { 1 << at } else { 0 }
}

#[derive(Clone, Copy)]
struct State {
    ends: Ends,
    /// The strongest pause that the next word may follow.
    allowed: Pause,
}

impl Matcher<'_> {
    fn choice(&self, choice: &Choice, ends: Ends) -> Ends {
        self.alternatives(choice, State { ends, allowed: Pause::Sentence })
    }

    fn word_at(&self, at: usize, allowed: Pause) -> Option<Word> {
        self.tokens.get(at).filter(|token| token.pause <= allowed).map(|token| token.word)
    }

    fn alternatives(&self, choice: &Choice, mut state: State) -> Ends {
        if !choice.may_be_empty {
            let may_start =
                |at: &usize| self.tokens.get(*at).is_some_and(|token| choice.starts.may_contain(token.word));
            state.ends = each(state.ends).filter(may_start).fold(0, |ends, at| ends | bit(at));
            if state.ends == 0 {
                return 0;
            }
        }
        let mut ends = 0;
        for at in each(state.ends) {
            let Some(word) = self.word_at(at, state.allowed) else { continue };
            let from = choice.by_word.partition_point(|(first, _)| *first < word);
            for (_, rest) in choice.by_word.iter().skip(from).take_while(|(first, _)| *first == word) {
                ends |= self.sequence(rest, State { ends: bit(at + 1), allowed: Pause::Block });
            }
        }
        choice.others.iter().fold(ends, |ends, parts| ends | self.sequence(parts, state))
    }

    fn sequence(&self, parts: &[Part], mut state: State) -> Ends {
        for part in parts {
            if state.ends == 0 {
                break;
            }
            let ends = self.part(part, state);
            let allowed = match part {
                Part::Gap(_, None) => Pause::Sentence,
                Part::Gap(_, Some(_)) => Pause::Colon,
                // `(^ | please)` may have matched no word, and then the next word is still the first.
                Part::Choice(choice) if choice.may_be_empty && ends & !state.ends == 0 => state.allowed,
                Part::Word(_) | Part::Choice(_) => Pause::Block,
                Part::Optional(_) if ends != state.ends => Pause::Block,
                _ => state.allowed,
            };
            state = State { ends, allowed };
        }
        state.ends
    }

    fn part(&self, part: &Part, state: State) -> Ends {
        let kept = |keep: &dyn Fn(usize) -> bool| {
            each(state.ends).filter(|&at| keep(at)).fold(0, |ends, at| ends | bit(at))
        };
        match part {
            Part::Word(word) => kept(&|at| self.word_at(at, state.allowed) == Some(*word)) << 1,
            Part::Choice(choice) => self.alternatives(choice, state),
            Part::Optional(part) => state.ends | self.part(part, state),
            Part::Pause(least) => kept(&|at| self.tokens.get(at).is_none_or(|token| token.pause >= *least)),
            Part::Not(part) => {
                kept(&|at| self.part(part, State { ends: bit(at), allowed: Pause::None }) == 0)
            }
            Part::Gap(most, stop) => {
                let passes = |token: &&Token| {
                    stop.is_none_or(|stop| token.pause < stop && !self.barriers.contains(&token.word))
                };
                each(state.ends).fold(state.ends, |ends, at| {
                    let passed = self.tokens.iter().skip(at).take(*most).take_while(passes).count();
                    (at..=at + passed).fold(ends, |ends, at| ends | bit(at))
                })
            }
        }
    }
}
