//! The built-in retriever: an inverted index, scored in the manner of BM25. docs/routing.md has the reasons.

use std::hint::select_unpredictable;
use std::sync::Mutex;
use std::thread;

use super::message::Message;
use super::profile::{FIELDS, Strength, profile};
use super::terms::Term;
use super::{Document, Hit};
use crate::base::sync::lock;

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
/// Strengths are stored in steps of this size.
const STEP: f32 = 0.01;
const WORDS_IN_REASON: usize = 6;

#[derive(Debug)]
pub(crate) struct Index {
    /// By term, and then by skill.
    postings: Vec<Posting>,
    /// Sorted.
    terms: Vec<Span>,
    /// Where the terms of each bucket begin. A binary search would miss the cache at every step.
    buckets: Vec<u32>,
    ids: Vec<String>,
}

/// The postings of one term.
#[derive(Debug)]
struct Span {
    term: Term,
    start: u32,
    count: u32,
    heads: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Posting {
    skill: u32,
    steps: Steps,
}

/// A [`Strength`], as it is stored.
#[derive(Clone, Copy, Debug, Default)]
struct Steps {
    head: u8,
    file: u8,
    fields: u8,
}

impl From<Strength> for Steps {
    fn from(Strength { head, file, fields }: Strength) -> Self {
        let [head, file] = [head, file].map(|strength| (strength / STEP).round() as u8);
        Self { head, file, fields }
    }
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
    /// Every list is made at its final size, since a server's peak of memory is here.
    pub(super) fn of(documents: &[Document]) -> Self {
        let profiles = profiles(documents);
        let mut all = Vec::with_capacity(profiles.iter().map(|own| own.len()).sum());
        all.extend(profiles.iter().flatten().map(|(term, _)| *term));
        all.sort_unstable();
        let runs = || all.chunk_by(Term::eq);
        let (mut terms, mut buckets, mut start) = (Vec::with_capacity(runs().count()), Vec::new(), 0);
        for run in runs() {
            let Some(&term) = run.first() else { continue };
            buckets.resize(usize::from(term.bucket()) + 1, terms.len() as u32);
            terms.push(Span { term, start, count: 0, heads: 0 });
            start += run.len() as u32;
        }
        drop(all);

        let ids = documents.iter().map(|document| document.id().into()).collect();
        let mut index = Self { postings: vec![Posting::default(); start as usize], terms, buckets, ids };
        for (own, skill) in profiles.into_iter().zip(0..) {
            for (term, steps) in own {
                index.post(term, Posting { skill, steps });
            }
        }
        index
    }

    fn post(&mut self, term: Term, posting: Posting) {
        let Some(span) = self.position(term).and_then(|at| self.terms.get_mut(at)) else { return };
        let Some(place) = self.postings.get_mut((span.start + span.count) as usize) else { return };
        *place = posting;
        span.count += 1;
        span.heads += u32::from(posting.steps.head > 0);
    }

    pub(super) fn search(&self, message: &str, limit: usize) -> Vec<Hit> {
        let message = Message::read(message);
        let mut evidence = vec![Evidence::default(); self.ids.len()];
        let mut add = |postings: &[Posting], head: f32, file: f32| {
            for Posting { skill, steps } in postings {
                if let Some(own) = evidence.get_mut(*skill as usize) {
                    own.sum += head * f32::from(steps.head) + file * f32::from(steps.file);
                    own.fields |= steps.fields;
                    own.terms = own.terms.saturating_add(1);
                }
            }
        };
        let room = message.words.len();
        let (mut weights, mut words) = (Vec::with_capacity(room), Vec::with_capacity(room));
        for word in &message.words {
            let ((postings, heads), is_common) = (self.with(word.term), word.term.is_common());
            let in_files = self.rarity(postings.len(), is_common);
            let in_heads = self.rarity(heads, is_common);
            let weight = word.weight * in_files.midpoint(in_heads);
            add(postings, weight, word.weight * in_files);
            weights.push(weight);
            words.push((word.text, postings, weight));
        }
        for &(first, second) in &message.pairs {
            let at = |index: usize| message.words.get(index).zip(weights.get(index));
            if let Some(((first, one), (second, other))) = at(first).zip(at(second)) {
                let (postings, _) = self.with(first.term.pair(second.term));
                add(postings, self.rarity(postings.len(), false) * one.min(*other).sqrt(), 0.0);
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
            for posting in self.with(name).0 {
                evidence.get_mut(posting.skill as usize).into_iter().for_each(|sum| *sum += gain);
                named.push(posting.skill);
            }
        }

        // Once twice enough have been seen, most skills fail one comparison.
        let (mut best, mut bar) = (Vec::new(), 0.0);
        let prune = |best: &mut Vec<(f32, u32)>| {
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
        let hit = |(sum, skill): (f32, u32)| {
            let score = f64::from(sum * sum / (sum * sum + HALF * HALF));
            let mut reasons = reasons(skill, &words);
            reasons.splice(..0, named.contains(&skill).then(|| "the message names it".to_owned()));
            Some(Hit { id: self.ids.get(skill as usize)?.clone(), score, reasons })
        };
        best.into_iter().filter_map(hit).collect()
    }

    fn position(&self, term: Term) -> Option<usize> {
        let first = *self.buckets.get(usize::from(term.bucket()))? as usize;
        let (span, at) = self.terms.get(first..)?.iter().zip(first..).find(|(span, _)| span.term >= term)?;
        (span.term == term).then_some(at)
    }

    /// Its postings, and how many of those are in a head.
    fn with(&self, term: Term) -> (&[Posting], usize) {
        let found = self.position(term).and_then(|at| self.terms.get(at));
        let postings = |span: &Span| {
            Some((self.postings.get(span.start as usize..)?.get(..span.count as usize)?, span.heads as usize))
        };
        found.and_then(postings).unwrap_or_default()
    }

    /// From 0 to 1, which is that of an uncommon word that one skill has.
    fn rarity(&self, skills: usize, is_common: bool) -> f32 {
        let all = self.ids.len() as f32 + IMAGINED;
        let of = |skills: usize, share: f32| (all / (skills as f32 + IMAGINED * share)).ln();
        let share = if is_common { SHARE_WITH_COMMON_WORD } else { SHARE_WITH_OTHER_WORD };
        (of(skills, share) / of(1, SHARE_WITH_OTHER_WORD)).clamp(0.02, 1.0)
    }
}

/// The terms of each document, in the documents' order.
fn profiles(documents: &[Document]) -> Vec<Box<[(Term, Steps)]>> {
    let mut profiles = vec![Box::default(); documents.len()];
    let queue = Mutex::new(documents.iter().zip(&mut profiles));
    let next = || lock(&queue).next();
    let work = || {
        while let Some((document, own)) = next() {
            let strengths = profile(document.id(), document.manifest(), &document.body().unwrap_or_default());
            *own = strengths.into_iter().map(|(term, strength)| (term, strength.into())).collect();
        }
    };
    // Plain threads: a caller on rayon's pool that waits for this index must not be needed to build it.
    thread::scope(|scope| {
        let helpers = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        // If a helper cannot start, the rest do its share.
        (0..helpers.min(documents.len() / 32))
            .for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
    profiles
}

/// The message's weightiest words, each under the first field that has it.
fn reasons(skill: u32, words: &[(&str, &[Posting], f32)]) -> Vec<String> {
    let field_of = |postings: &[Posting]| {
        let at = postings.binary_search_by_key(&skill, |posting| posting.skill).ok()?;
        Some(postings.get(at)?.steps.fields.trailing_zeros())
    };
    let mut found = Vec::with_capacity(words.len());
    found.extend(words.iter().filter_map(|(text, postings, _)| Some((field_of(postings)?, *text))));
    let reason = |(name, field): (&&str, u32)| {
        let mut texts =
            found.iter().filter(|(own, _)| *own == field).take(WORDS_IN_REASON).map(|(_, text)| *text);
        let (first, mut reason) = (texts.next()?, String::with_capacity(80));
        reason.extend([name, ": ", first].into_iter().chain(texts.flat_map(|text| [", ", text])));
        Some(reason)
    };
    FIELDS.iter().zip(0..).filter_map(reason).collect()
}
