//! The built-in retriever: an inverted index, scored in the manner of BM25. docs/routing.md has the reasons.

use std::hint::select_unpredictable;

use super::message::Message;
use super::profile::FIELDS;
use super::shelf::{Found, STEP, Shelf, WIDTH};
use super::terms::Term;
use super::{Document, Hit};

/// The collection is taken together with this many imagined skills, of which a share has each word.
const IMAGINED: f32 = 60.0;
const SHARE_WITH_COMMON_WORD: f32 = 0.2;
const SHARE_WITH_OTHER_WORD: f32 = 0.005;
/// The evidence that scores one half.
const HALF: f32 = 0.88;
/// What is left of it when only the body matches, and nothing that the skill says it is for.
const BODY_ALONE: f32 = 0.75;
/// And when one word of several matches, and is neither in the name nor a keyword: "vanilla extract".
const LONE_WORD: f32 = 0.55;
/// What naming a skill adds to its evidence.
const NAMED: f32 = 1.2;
const WORDS_IN_REASON: usize = 6;

#[derive(Debug)]
pub(crate) struct Index {
    shelves: Vec<Shelf>,
    ids: Vec<String>,
}

#[derive(Clone, Copy, Default)]
struct Evidence {
    sum: f32,
    terms: u16,
    fields: u8,
}

impl Evidence {
    fn credit(self, has_more_to_say: bool) -> f32 {
        let has = |field: u8| self.fields & (1 << field) != 0;
        // This is asked of every skill, and no branch would be predicted.
        let described = select_unpredictable(has(2), 1.0, BODY_ALONE);
        let unnamed = select_unpredictable((self.terms == 1) & has_more_to_say, LONE_WORD, described);
        select_unpredictable(has(0) | has(1), 1.0, unnamed)
    }
}

impl Index {
    pub(super) fn of(documents: &[Document]) -> Self {
        let ids = documents.iter().map(|document| document.id().into()).collect();
        Self { shelves: Shelf::all_of(documents), ids }
    }

    pub(super) fn search(&self, message: &str, limit: usize) -> Vec<Hit> {
        let message = Message::read(message);
        let mut evidence = vec![Evidence::default(); self.ids.len()];
        let mut found = Vec::with_capacity(self.shelves.len());
        let mut add = |found: &[Found], head: f32, file: f32| {
            for (found, evidence) in found.iter().zip(evidence.chunks_mut(WIDTH)) {
                for posting in found.postings {
                    if let Some(own) = evidence.get_mut(posting.place()) {
                        own.sum += head * f32::from(posting.head) + file * f32::from(posting.file);
                        own.fields |= posting.fields();
                        own.terms = own.terms.saturating_add(1);
                    }
                }
            }
        };
        let room = message.words.len();
        let (mut weights, mut words) = (Vec::with_capacity(room), Vec::with_capacity(room));
        for word in &message.words {
            let ((skills, heads), is_common) = (self.look_up(word.term, &mut found), word.term.is_common());
            let in_files = self.rarity(skills, is_common);
            let in_heads = self.rarity(heads, is_common);
            let weight = word.weight * in_files.midpoint(in_heads);
            add(&found, weight, word.weight * in_files);
            weights.push(weight);
            words.push((word.text, word.term, weight));
        }
        for &(first, second) in &message.pairs {
            let at = |index: usize| message.words.get(index).zip(weights.get(index));
            if let Some(((first, one), (second, other))) = at(first).zip(at(second)) {
                let (skills, _) = self.look_up(first.term.pair(second.term), &mut found);
                add(&found, self.rarity(skills, false) * one.min(*other).sqrt(), 0.0);
            }
        }

        // What chance alone would give the best skill grows with the message, and with the collection.
        let has_more_to_say = message.words.iter().filter(|word| !word.term.is_common()).count() > 1;
        let mass: f32 = weights.iter().sum();
        let crowd = 1.0 + 0.08 * (self.ids.len().max(5) as f32 / 5.0).ln();
        let chance = (10.0 + mass).sqrt() * (1.0 + mass / 25.0) * crowd;
        let mut evidence: Vec<_> =
            evidence.into_iter().map(|own| own.sum * own.credit(has_more_to_say) * (STEP / chance)).collect();
        let mut named = Vec::new();
        for (name, gain) in message.names.iter().map(|name| (*name, NAMED)).chain([(message.whole, 1e3)]) {
            for (shelf, first) in self.shelves.iter().zip((0..).step_by(WIDTH)) {
                for skill in shelf.with(name).postings.iter().map(|posting| first + posting.place()) {
                    evidence.get_mut(skill).into_iter().for_each(|sum| *sum += gain);
                    named.push(skill);
                }
            }
        }

        // Once twice enough have been seen, most skills fail one comparison.
        let (mut best, mut bar) = (Vec::new(), 0.0);
        let prune = |best: &mut Vec<(f32, usize)>| {
            best.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            best.truncate(limit);
            best.last().map_or(0.0, |(sum, _)| *sum)
        };
        for (sum, skill) in evidence.into_iter().zip(0..) {
            if sum > bar {
                best.push((sum, skill));
                bar = if best.len() > limit.saturating_mul(2) { prune(&mut best) } else { bar };
            }
        }
        prune(&mut best);
        words.sort_by(|a, b| b.2.total_cmp(&a.2));
        let hit = |(sum, skill): (f32, usize)| {
            let score = f64::from(sum * sum / (sum * sum + HALF * HALF));
            let mut reasons = reasons(self.shelves.get(skill / WIDTH)?, skill % WIDTH, &words);
            reasons.splice(..0, named.contains(&skill).then(|| "the message names it".to_owned()));
            Some(Hit { id: self.ids.get(skill)?.clone(), score, reasons })
        };
        best.into_iter().filter_map(hit).collect()
    }

    /// Fills `found` from each shelf. Counts the skills that have the term, and those that have it in their head.
    fn look_up<'a>(&'a self, term: Term, found: &mut Vec<Found<'a>>) -> (usize, usize) {
        found.clear();
        found.extend(self.shelves.iter().map(|shelf| shelf.with(term)));
        found.iter().fold((0, 0), |(skills, heads), own| (skills + own.postings.len(), heads + own.heads))
    }

    /// From 0 to 1, which is that of an uncommon word that one skill has.
    fn rarity(&self, skills: usize, is_common: bool) -> f32 {
        let all = self.ids.len() as f32 + IMAGINED;
        let of = |skills: usize, share: f32| (all / (skills as f32 + IMAGINED * share)).ln();
        let share = if is_common { SHARE_WITH_COMMON_WORD } else { SHARE_WITH_OTHER_WORD };
        (of(skills, share) / of(1, SHARE_WITH_OTHER_WORD)).clamp(0.02, 1.0)
    }
}

/// The message's weightiest words, each under the first field that has it.
fn reasons(shelf: &Shelf, place: usize, words: &[(&str, Term, f32)]) -> Vec<String> {
    let field_of = |term: Term| Some(shelf.posting(term, place)?.fields().trailing_zeros());
    let mut found = Vec::with_capacity(words.len());
    found.extend(words.iter().filter_map(|(text, term, _)| Some((field_of(*term)?, *text))));
    let reason = |(name, field): (&&str, u32)| {
        let mut texts =
            found.iter().filter(|(own, _)| *own == field).take(WORDS_IN_REASON).map(|(_, text)| *text);
        let (first, mut reason) = (texts.next()?, String::with_capacity(80));
        reason.extend([name, ": ", first].into_iter().chain(texts.flat_map(|text| [", ", text])));
        Some(reason)
    };
    FIELDS.iter().zip(0..).filter_map(reason).collect()
}
