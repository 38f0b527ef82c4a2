//! Choosing a skill for a message, and putting it into few tokens. Nothing here asks the gate: the
//! runtime does, between retrieving and reranking.

pub mod context;
mod embeddings;
pub mod eval;
mod index;
mod message;
mod profile;
mod shard;
mod terms;
mod vectors;
mod vocabulary;

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use skillbridge_skill::{Catalog, Manifest, Skill};

pub use self::embeddings::Embeddings;
pub(crate) use self::embeddings::Unavailable;
use self::index::Index;
pub use self::message::is_follow_up;

const DEFAULT_MIN_SCORE: f64 = 0.15;

/// Why a [`Retriever`] or a [`Reranker`] gave no answer.
pub type RouteError = Box<dyn std::error::Error + Send + Sync>;

/// Finds the skills that may fit a message. It runs before the gate, so it also sees those that policy denies.
pub trait Retriever: Send + Sync {
    /// The best, and at most `limit`. It is asked again for more if policy leaves too few.
    fn retrieve(&self, message: &str, skills: &Corpus, limit: usize) -> Result<Vec<Hit>, RouteError>;
}

/// Scores anew the skills that were retrieved and that policy allows.
pub trait Reranker: Send + Sync {
    /// It may drop hits and change their scores. Any that it adds are ignored.
    fn rerank(&self, message: &str, skills: &Corpus, hits: Vec<Hit>) -> Result<Vec<Hit>, RouteError>;
}

/// A skill that may fit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hit {
    /// The [`Document::id`] of the skill.
    pub id: String,
    /// From 0 to 1.
    pub score: f64,
    /// Why it matched.
    pub reasons: Vec<String>,
}

impl Hit {
    /// A hit with one reason.
    pub fn new(id: impl Into<String>, score: f64, reason: impl Into<String>) -> Self {
        Self { id: id.into(), score, reasons: vec![reason.into()] }
    }
}

/// The skills that loaded.
#[derive(Clone, Copy)]
pub struct Corpus<'a> {
    #[doc(hidden)]
    pub catalog: &'a Catalog,
    #[doc(hidden)]
    pub cache: &'a Cache,
}

/// What is worked out once for a catalog, at its first message.
#[derive(Debug, Default)]
pub struct Cache {
    index: OnceLock<Index>,
    positions: OnceLock<FxHashMap<String, usize>>,
}

impl<'a> Corpus<'a> {
    /// All skills, ordered by root and then by path.
    pub fn documents(&self) -> impl Iterator<Item = Document<'a>> + use<'a> {
        self.catalog.entries.iter().filter_map(|entry| entry.skill().ok()).map(Document)
    }

    /// The skill with exactly this id.
    pub fn get(&self, id: &str) -> Option<Document<'a>> {
        self.catalog.entries.get(self.position(id)?)?.skill().ok().map(Document)
    }

    /// What the built-in retriever finds, best first, for one that builds on it.
    pub fn search(&self, message: &str, limit: usize) -> Vec<Hit> {
        self.cache
            .index
            .get_or_init(|| Index::of(&self.documents().collect::<Vec<_>>()))
            .search(message, limit)
    }

    /// The index of the skill with this id among the catalog's entries.
    #[doc(hidden)]
    pub fn position(&self, id: &str) -> Option<usize> {
        let list = || self.catalog.entries.iter().map(|entry| entry.ids.unique.clone()).zip(0..).collect();
        self.cache.positions.get_or_init(list).get(id).copied()
    }
}

/// One skill, as a stranger wrote it.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a>(Skill<'a>);

impl<'a> Document<'a> {
    /// The id that this skill alone has in its runtime.
    pub fn id(&self) -> &'a str {
        &self.0.ids.unique
    }

    /// Its frontmatter.
    pub fn manifest(&self) -> &'a Manifest {
        &self.0.header.manifest
    }

    /// The digest of its `SKILL.md`, under which to keep what was worked out from it.
    pub fn digest(&self) -> String {
        self.0.header_digest.to_string()
    }

    /// What follows the frontmatter, read from disk, unless the file has changed since it was loaded.
    pub fn body(&self) -> Option<String> {
        self.0.body()
    }
}

/// The operator's settings for routing.
#[derive(Clone)]
pub struct Settings {
    pub top_k: usize,
    pub min_score: f64,
    /// The most characters of context.
    pub budget: usize,
    pub(crate) retriever: Option<Arc<dyn Retriever>>,
    pub(crate) reranker: Option<Arc<dyn Reranker>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { top_k: 5, min_score: DEFAULT_MIN_SCORE, budget: 8000, retriever: None, reranker: None }
    }
}

impl Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { top_k, min_score, budget, .. } = self;
        write!(f, "top {top_k} from {min_score}, in {budget} characters")
    }
}
