//! Retrieves by meaning as well as by words. docs/reference/routing.md has the reasons.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::sync::lock;
use skillbridge_base::text::part;

use super::vectors::{Store, Vector};
use super::{Corpus, DEFAULT_MIN_SCORE, Document, Hit, Retriever, RouteError};
use crate::Error;
use crate::model::Model;

/// The most of a text that is sent. Small models take 256 or 512 tokens, and some servers refuse more, so a request
/// that fails is sent again with shorter texts.
const TEXT_BYTES: usize = 1000;
const SHORT_TEXT_BYTES: usize = 250;
const BATCH: usize = 32;
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(10);
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);
/// After a failure the endpoint is left alone for this long, so that a dead one does not slow every message.
const PAUSE: Duration = Duration::from_secs(5);
const BODY_WEIGHT: f64 = 0.5;
const WORDS_WEIGHT: f64 = 1.3;
/// The weighted sum of the three scores that maps to the default `min_score`.
const ENOUGH: f64 = 0.42;
/// Models differ in how similar they find unrelated texts. The mean similarity among these is taken for zero.
const UNRELATED: [&str; 8] = [
    "Draws up a seating plan for a wedding.",
    "My bicycle chain keeps slipping when I ride uphill.",
    "Renames the columns of a database table.",
    "Which planets have rings?",
    "Translates a rental contract into Portuguese.",
    "The soup needs more salt, I think.",
    "Finds the cause of a slow network connection.",
    "Tell me about the fall of the Roman empire.",
];

/// A [`Retriever`] that adds a message's similarity to each skill to the score of the built-in one. It sends the
/// start of every message, and of every skill that loaded, to an OpenAI-compatible embeddings endpoint.
///
/// If the endpoint fails, the runtime lets words decide, and says so in the trace.
pub struct Embeddings {
    model: Model,
    store: Store,
    known: Mutex<Known>,
    failure: Mutex<Option<(Instant, Problem)>>,
    /// Held while skills are being embedded.
    filling: Mutex<()>,
}

#[derive(Default)]
struct Known {
    /// The similarity of unrelated texts, and the length of every vector.
    scale: Option<(f64, usize)>,
    /// The description's vector and the body's, by the digest of `SKILL.md`.
    skills: Arc<HashMap<Digest, [Vector; 2]>>,
}

/// The error after which words decide.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unavailable(String);

impl Embeddings {
    /// `url` is a base URL such as `http://localhost:11434`. Nothing is sent before the first message.
    pub fn new(url: &str, model: &str, key: Option<String>) -> Result<Self, Error> {
        let model = Model::at(url, "embeddings", model, key).map_err(Error::Usage)?;
        let (known, failure, filling) = Default::default();
        Ok(Self { store: Store::of(&model.identity()), model, known, failure, filling })
    }

    fn check_pause(&self) -> Result<(), Problem> {
        let failure = lock(&self.failure);
        failure
            .as_ref()
            .filter(|(at, _)| at.elapsed() < PAUSE)
            .map_or(Ok(()), |(_, cause)| Err(cause.clone()))
    }

    fn pause(&self, cause: &Problem) {
        *lock(&self.failure) = Some((Instant::now(), cause.clone()));
    }

    fn embed(&self, texts: &[String], timeout: Duration) -> Result<Vec<Vector>, Problem> {
        let deadline = Instant::now() + timeout;
        let ask = |bytes: usize| {
            self.model
                .embed(&texts.iter().map(|text| part(text.trim(), ..bytes)).collect::<Vec<_>>(), deadline)
        };
        let is_long = texts.iter().any(|text| text.len() > SHORT_TEXT_BYTES);
        let vectors =
            ask(TEXT_BYTES).or_else(|problem| if is_long { ask(SHORT_TEXT_BYTES) } else { Err(problem) });
        let vectors = vectors?.into_iter().map(Vector::of);
        vectors.collect::<Option<_>>().ok_or_else(|| unusable("an embedding that is empty or all zeros"))
    }

    /// The vectors of these texts, of which only those that are not stored are sent.
    fn stored_or_embedded(&self, texts: &[String], length: usize) -> Result<Vec<Vector>, Problem> {
        let stored: Vec<_> = texts.iter().map(|text| self.store.get(text, length)).collect();
        let missing = texts.iter().zip(&stored).filter(|(_, stored)| stored.is_none());
        let (missing, mut fresh) = (missing.map(|(text, _)| text.clone()).collect::<Vec<_>>(), Vec::new());
        for batch in missing.chunks(BATCH) {
            for (text, vector) in batch.iter().zip(self.embed(batch, BATCH_TIMEOUT)?) {
                if vector.len() != length {
                    return Err(unusable("embeddings of different sizes"));
                }
                self.store.put(text, &vector);
                fresh.push(vector);
            }
        }
        let mut fresh = fresh.into_iter();
        Ok(stored.into_iter().filter_map(|stored| stored.or_else(|| fresh.next())).collect())
    }

    /// Embeds what is not known yet, and forgets the skills that are gone.
    fn fill(&self, skills: &Corpus, length: usize) -> Result<(), Problem> {
        let _turn = lock(&self.filling);
        // Those who waited for an attempt that failed do not each make their own.
        self.check_pause()?;
        let (scale, old) = {
            let known = lock(&self.known);
            (known.scale.filter(|(_, own)| *own == length), known.skills.clone())
        };
        let vectors_of =
            |texts: &[String]| self.stored_or_embedded(texts, length).inspect_err(|cause| self.pause(cause));
        let zero = match scale {
            Some((zero, _)) => zero,
            None => mean_similarity(&vectors_of(&UNRELATED.map(String::from))?),
        };
        let (mut all, mut missing) = (HashMap::new(), Vec::new());
        for skill in skills.documents() {
            match old.get(&skill.0.header_digest).filter(|_| scale.is_some()) {
                Some(vectors) => _ = all.insert(skill.0.header_digest, vectors.clone()),
                None => missing.push(skill),
            }
        }
        let texts: Vec<_> = missing.iter().flat_map(texts_of).collect();
        let vectors = vectors_of(&texts)?;
        all.extend(
            missing.iter().map(|skill| skill.0.header_digest).zip(vectors.as_chunks().0.iter().cloned()),
        );
        *lock(&self.known) = Known { scale: Some((zero, length)), skills: all.into() };
        Ok(())
    }

    fn search(&self, message: &str, skills: &Corpus, limit: usize) -> Result<Vec<Hit>, Problem> {
        self.check_pause()?;
        let asked = self.embed(&[message.into()], MESSAGE_TIMEOUT).inspect_err(|cause| self.pause(cause));
        let asked = asked?.pop().ok_or_else(|| unusable("nothing"))?;
        let ready = || {
            let known = lock(&self.known);
            let (zero, _) = known.scale.filter(|(_, length)| *length == asked.len())?;
            let has_all = skills.documents().all(|skill| known.skills.contains_key(&skill.0.header_digest));
            has_all.then(|| (zero, known.skills.clone()))
        };
        let (zero, vectors) = match ready() {
            Some(known) => known,
            None => {
                self.fill(skills, asked.len())?;
                ready().ok_or_else(|| unusable("embeddings of different sizes"))?
            }
        };

        let by_words = skills.search(message, limit.max(100));
        let mut by_words: HashMap<_, _> = by_words.into_iter().map(|hit| (hit.id.clone(), hit)).collect();
        let mut hits = Vec::new();
        for skill in skills.documents() {
            let Some(vectors) = vectors.get(&skill.0.header_digest) else { continue };
            let [description, body] =
                vectors.each_ref().map(|own| (asked.similarity(own) - zero) / (1.0 - zero));
            let (words, mut reasons) =
                by_words.remove(skill.id()).map_or((0.0, Vec::new()), |hit| (hit.score, hit.reasons));
            reasons.push(format!("meaning: {description:.2}"));
            let score = score_of(words, description + BODY_WEIGHT * body);
            hits.push(Hit { id: skill.id().into(), score, reasons });
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        hits.truncate(limit);
        Ok(hits)
    }
}

impl Retriever for Embeddings {
    fn retrieve(&self, message: &str, skills: &Corpus, limit: usize) -> Result<Vec<Hit>, RouteError> {
        self.search(message, skills, limit).map_err(|problem| Unavailable(problem.to_string()).into())
    }
}

impl std::fmt::Debug for Embeddings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Embeddings").finish_non_exhaustive()
    }
}

fn score_of(words: f64, meaning: f64) -> f64 {
    let odds = ((WORDS_WEIGHT * words + meaning).max(0.0) / ENOUGH).powi(2) * DEFAULT_MIN_SCORE
        / (1.0 - DEFAULT_MIN_SCORE);
    odds / (1.0 + odds)
}

/// What a skill is for, and how its instructions begin.
fn texts_of(skill: &Document) -> [String; 2] {
    let manifest = skill.manifest();
    let description = format!("{}: {}", manifest.name.replace('-', " "), manifest.description);
    let body = skill.body().filter(|body| !body.trim().is_empty());
    let body = body.map_or(description.clone(), |body| part(body.trim(), ..TEXT_BYTES).into());
    [description, body]
}

fn mean_similarity(vectors: &[Vector]) -> f64 {
    let pairs = vectors
        .iter()
        .enumerate()
        .flat_map(|(at, one)| vectors.iter().take(at).map(|other| one.similarity(other)));
    let pairs: Vec<_> = pairs.collect();
    // A model that finds everything alike must not make the scale divide by zero.
    (pairs.iter().sum::<f64>() / pairs.len() as f64).min(0.99)
}

fn unusable(what: &str) -> Problem {
    Problem::new("model.failed", format!("the model sent {what}"), "check the model's URL and name")
}
