//! The built-in retriever: an inverted index, scored in the manner of BM25. docs/reference/routing.md has the reasons.

use std::hint::select_unpredictable;

use super::message::Message;
use super::profile::FIELDS;
use super::shard::{Found, SHARD_SIZE, STRENGTH_STEP, Shard};
use super::terms::Term;
use super::{Document, Hit};

/// Word frequencies are smoothed as if the collection had this many more skills, of which a fixed share has each word.
const PRIOR_SKILLS: f32 = 60.0;
const SHARE_WITH_COMMON_WORD: f32 = 0.2;
const SHARE_WITH_OTHER_WORD: f32 = 0.005;
/// The amount of evidence that gives a score of one half.
const HALF_SCORE_EVIDENCE: f32 = 0.88;
/// The factor on evidence when only the body matches, and nothing that says what the skill is for.
const BODY_ALONE: f32 = 0.75;
/// With less evidence than this beside its strongest word, a skill shares only that word with the message.
const SUPPORT: f32 = 0.18;
/// The most evidence that a single shared word gives, which is a little less than the default threshold needs.
const LONE_WORD: f32 = 0.36;
/// What naming a skill adds to its evidence.
const NAMED: f32 = 1.2;
const WORDS_IN_REASON: usize = 6;

/// A word of the message: its text, its term and its weight.
type WeightedWord<'a> = (&'a str, Term, f32);

#[derive(Debug)]
pub(super) struct Index {
    shards: Vec<Shard>,
    ids: Vec<String>,
}

#[derive(Clone, Copy, Default)]
struct Evidence {
    sum: f32,
    strongest: f32,
    fields: u8,
}

impl Evidence {
    fn total(self, scale: f32, support: f32) -> f32 {
        // This runs for every skill, and a branch here could not be predicted.
        let sum = self.sum * scale * select_unpredictable(self.fields & 0b111 != 0, 1.0, BODY_ALONE);
        // The cap is soft, so that near misses keep their order.
        let capped = sum * LONE_WORD / (sum * sum + LONE_WORD * LONE_WORD).sqrt();
        select_unpredictable((self.sum - self.strongest) * scale < support, capped, sum)
    }
}

impl Index {
    pub(super) fn of(documents: &[Document]) -> Self {
        let ids = documents.iter().map(|document| document.id().into()).collect();
        Self { shards: Shard::all_of(documents), ids }
    }

    pub(super) fn search(&self, message: &str, limit: usize) -> Vec<Hit> {
        let message = Message::read(message);
        let (mut evidence, mut words) = self.weigh(&message);
        let named = self.add_names(&message, &mut evidence);
        words.sort_by(|a, b| b.2.total_cmp(&a.2));
        let hit = |(sum, skill): (f32, usize)| {
            let score = f64::from(sum * sum / (sum * sum + HALF_SCORE_EVIDENCE * HALF_SCORE_EVIDENCE));
            let mut reasons = reasons(self.shards.get(skill / SHARD_SIZE)?, skill % SHARD_SIZE, &words);
            if named.contains(&skill) {
                reasons.insert(0, "the message names it".into());
            }
            Some(Hit { id: self.ids.get(skill)?.clone(), score, reasons })
        };
        best(evidence, limit).into_iter().filter_map(hit).collect()
    }

    /// The evidence for each skill from the message's words and pairs of words, and the weight of each word.
    fn weigh<'m>(&self, message: &Message<'m>) -> (Vec<f32>, Vec<WeightedWord<'m>>) {
        let mut evidence = vec![Evidence::default(); self.ids.len()];
        let mut found = Vec::with_capacity(self.shards.len());
        let mut add = |found: &[Found], head: f32, file: f32| {
            for (found, evidence) in found.iter().zip(evidence.chunks_mut(SHARD_SIZE)) {
                for posting in found.postings {
                    if let Some(own) = evidence.get_mut(posting.place()) {
                        let strength = head * f32::from(posting.head) + file * f32::from(posting.file);
                        own.sum += strength;
                        own.strongest = own.strongest.max(strength);
                        own.fields |= posting.fields();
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

        // A message of one word is a search for it, and has nothing else to share.
        let support = if message.words.len() > 1 { SUPPORT } else { -1.0 };
        // What chance alone would give the best skill grows with the message, and with the collection.
        let mass: f32 = weights.iter().sum();
        let crowd = 1.0 + 0.08 * (self.ids.len().max(5) as f32 / 5.0).ln();
        let chance = (10.0 + mass).sqrt() * (1.0 + mass / 25.0) * crowd;
        (evidence.into_iter().map(|own| own.total(STRENGTH_STEP / chance, support)).collect(), words)
    }

    /// Adds to the evidence of each skill that the message names, and returns those skills.
    fn add_names(&self, message: &Message, evidence: &mut [f32]) -> Vec<usize> {
        let mut named = Vec::new();
        for (name, gain) in message.names.iter().map(|name| (*name, NAMED)).chain([(message.whole, 1e3)]) {
            for (shard, first) in self.shards.iter().zip((0..).step_by(SHARD_SIZE)) {
                for skill in shard.postings_of(name).postings.iter().map(|posting| first + posting.place()) {
                    if let Some(sum) = evidence.get_mut(skill) {
                        *sum += gain;
                    }
                    named.push(skill);
                }
            }
        }

        named
    }

    /// Fills `found` from each shard. Counts the skills that have the term, and those that have it in their head.
    fn look_up<'a>(&'a self, term: Term, found: &mut Vec<Found<'a>>) -> (usize, usize) {
        found.clear();
        found.extend(self.shards.iter().map(|shard| shard.postings_of(term)));
        found.iter().fold((0, 0), |(skills, heads), own| (skills + own.postings.len(), heads + own.heads))
    }

    /// How rare a term is, from 0 to 1. An uncommon word that only one skill has gets 1.
    fn rarity(&self, skills: usize, is_common: bool) -> f32 {
        let all = self.ids.len() as f32 + PRIOR_SKILLS;
        let of = |skills: usize, share: f32| (all / (skills as f32 + PRIOR_SKILLS * share)).ln();
        let share = if is_common { SHARE_WITH_COMMON_WORD } else { SHARE_WITH_OTHER_WORD };
        (of(skills, share) / of(1, SHARE_WITH_OTHER_WORD)).clamp(0.02, 1.0)
    }
}

/// The `limit` highest sums above zero, each with its skill's index, highest first.
fn best(evidence: Vec<f32>, limit: usize) -> Vec<(f32, usize)> {
    let prune = |best: &mut Vec<(f32, usize)>| {
        best.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        best.truncate(limit);
        best.last().map_or(0.0, |(sum, _)| *sum)
    };
    // Pruning raises the bar, so that most skills cost a single comparison.
    let (mut best, mut bar) = (Vec::new(), 0.0);
    for (sum, skill) in evidence.into_iter().zip(0..) {
        if sum > bar {
            best.push((sum, skill));
            if best.len() > limit.saturating_mul(2) {
                bar = prune(&mut best);
            }
        }
    }
    prune(&mut best);
    best
}

/// The reasons for a hit: the message's weightiest words, each under the first field that has it.
fn reasons(shard: &Shard, place: usize, words: &[WeightedWord]) -> Vec<String> {
    let field_of = |term: Term| Some(shard.posting(term, place)?.fields().trailing_zeros());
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
