//! How the index is stored: which skills have a term, and how strongly.
//!
//! The index is split into shards that are built one at a time. Building takes several times the memory of
//! the result, and a server that reloads holds two indexes, so this is where its memory peaks.

use std::sync::Mutex;
use std::thread;

use skillbridge_base::sync::lock;

use super::Document;
use super::profile::{FIELDS, Strength, profile};
use super::terms::Term;

/// The most skills in one shard.
pub(super) const SHARD_SIZE: usize = 2048;
/// Strengths are stored in steps of this size.
pub(super) const STRENGTH_STEP: f32 = 0.01;

const _: () = assert!(SHARD_SIZE << FIELDS.len() <= 1 << u16::BITS, "a place and the fields share 16 bits");

#[derive(Debug)]
pub(super) struct Shard {
    /// Sorted by term, and then by skill.
    postings: Vec<Posting>,
    /// Sorted by term.
    terms: Vec<Span>,
    /// Where the terms of each bucket begin. A binary search would miss the cache at every step.
    buckets: Vec<u32>,
}

/// The postings of one term.
#[derive(Debug)]
struct Span {
    term: Term,
    start: u32,
    count: u16,
    heads: u16,
}

/// The [`Strength`] of one term in one skill.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Posting {
    place_and_fields: u16,
    pub(super) head: u8,
    pub(super) file: u8,
}

impl Posting {
    fn new(place: u16, Strength { head, file, fields }: Strength) -> Self {
        let [head, file] = [head, file].map(|strength| (strength / STRENGTH_STEP).round() as u8);
        Self { place_and_fields: place << FIELDS.len() | u16::from(fields), head, file }
    }

    /// The skill's index within its shard.
    pub(super) fn place(self) -> usize {
        usize::from(self.place_and_fields >> FIELDS.len())
    }

    pub(super) fn fields(self) -> u8 {
        self.place_and_fields as u8 & ((1 << FIELDS.len()) - 1)
    }
}

/// One shard's postings of a term.
#[derive(Clone, Copy, Default)]
pub(super) struct Found<'a> {
    pub(super) postings: &'a [Posting],
    /// How many of the postings have the term in the skill's head.
    pub(super) heads: usize,
}

impl Shard {
    pub(super) fn all_of(documents: &[Document]) -> Vec<Self> {
        documents.chunks(SHARD_SIZE).map(Self::of).collect()
    }

    /// Allocates every list at its final size, to keep the peak of memory low.
    fn of(documents: &[Document]) -> Self {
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

        let mut shard = Self { postings: vec![Posting::default(); start as usize], terms, buckets };
        profiles.into_iter().flatten().for_each(|(term, posting)| shard.post(term, posting));
        shard
    }

    fn post(&mut self, term: Term, posting: Posting) {
        let Some(span) = self.position(term).and_then(|at| self.terms.get_mut(at)) else { return };
        let Some(place) = self.postings.get_mut(span.start as usize + usize::from(span.count)) else {
            return;
        };
        *place = posting;
        span.count += 1;
        span.heads += u16::from(posting.head > 0);
    }

    fn position(&self, term: Term) -> Option<usize> {
        let first = *self.buckets.get(usize::from(term.bucket()))? as usize;
        let (span, at) = self.terms.get(first..)?.iter().zip(first..).find(|(span, _)| span.term >= term)?;
        (span.term == term).then_some(at)
    }

    pub(super) fn postings_of(&self, term: Term) -> Found<'_> {
        let found = |span: &Span| {
            let postings = self.postings.get(span.start as usize..)?.get(..usize::from(span.count))?;
            Some(Found { postings, heads: usize::from(span.heads) })
        };
        self.position(term).and_then(|at| found(self.terms.get(at)?)).unwrap_or_default()
    }

    /// The term's posting for one skill.
    pub(super) fn posting(&self, term: Term, place: usize) -> Option<Posting> {
        let postings = self.postings_of(term).postings;
        postings.get(postings.binary_search_by_key(&place, |posting| posting.place()).ok()?).copied()
    }
}

/// The terms of each document, in the documents' order.
fn profiles(documents: &[Document]) -> Vec<Box<[(Term, Posting)]>> {
    let mut profiles = vec![Box::default(); documents.len()];
    let queue = Mutex::new(documents.iter().zip(&mut profiles).zip(0..));
    let next = || lock(&queue).next();
    let work = || {
        while let Some(((document, own), place)) = next() {
            let strengths = profile(document.id(), document.manifest(), &document.body().unwrap_or_default());
            *own =
                strengths.into_iter().map(|(term, strength)| (term, Posting::new(place, strength))).collect();
        }
    };
    // Plain threads: a caller on rayon's pool that waits for this index must not be needed to build it.
    thread::scope(|scope| {
        let helpers = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        // If a helper cannot start, the rest do its share.
        for _ in 0..helpers.min(documents.len() / 32) {
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    profiles
}
