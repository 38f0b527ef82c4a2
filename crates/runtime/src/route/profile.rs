//! The weight of each term in one skill. Nothing here depends on the other skills.

use rustc_hash::{FxHashMap, FxHashSet};
use skillbridge_base::text::part;
use skillbridge_base::words::squash;
use skillbridge_skill::Manifest;

use super::terms::{Term, Tokenizer, share_of_stop_words};

const NAME: f32 = 0.6;
const KEYWORD: f32 = 0.7;
/// The weight of words in a description that say what the skill is not for.
const DISCLAIMED: f32 = 0.3;
const PHRASE: f32 = 0.5;
const WHOLE_FILE: f32 = 1.6;

/// The lengths of ordinary fields, in terms. They are fixed, so that a collection of five is scored
/// like one of thousands, and long neighbours do not excuse a stuffed skill.
const USUAL_NAME: f32 = 6.0;
const USUAL_DESCRIPTION: f32 = 35.0;
const LONG_DESCRIPTION: f32 = 70.0;
const USUAL_KEYWORDS: f32 = 14.0;
const USUAL_FILE: f32 = 900.0;
const INDEXED_BYTES: usize = 256 << 10;

const DISCLAIMERS: &[&str] =
    &["do not ", "don't ", "not for ", "not to ", "not when ", "not intended ", "never ", "skip "];

/// The fields, as bits, in the order in which reasons name them.
pub(super) const FIELDS: [&str; 4] = ["name", "keywords", "description", "body"];

#[derive(Clone, Copy, Default)]
pub(super) struct Strength {
    /// The weight in the skill's head: its name, keywords and description.
    pub(super) head: f32,
    /// The weight in the skill's whole SKILL.md.
    pub(super) file: f32,
    pub(super) fields: u8,
}

pub(super) fn profile(id: &str, manifest: &Manifest, body: &str) -> FxHashMap<Term, Strength> {
    let (described, listed) = (description(manifest), keywords(manifest));
    let mut tokenizer = Tokenizer::default();
    let (mut claimed, mut disclaimed) = (Vec::new(), Vec::new());
    for sentence in described.split_inclusive('\n').flat_map(|line| line.split_inclusive(". ")) {
        let lower = sentence.to_ascii_lowercase();
        let turn = DISCLAIMERS.iter().filter_map(|words| lower.find(words)).min().unwrap_or(sentence.len());
        claimed.extend(tokenizer.terms(part(sentence, ..turn)));
        disclaimed.extend(tokenizer.terms(part(sentence, turn..)));
    }
    let (name, keywords) = (tokenizer.terms(&manifest.name), tokenizer.terms(&listed));
    let (described_well, written_well) = (prose(&described), prose(body));
    let body = tokenizer.terms(part(body, ..INDEXED_BYTES));

    // Until the end, `file` counts occurrences.
    let mut all = FxHashMap::<Term, Strength>::default();
    let mut each = |(terms, prose): (&[Term], f32), field: u8, change: &dyn Fn(&mut Strength, f32, f32)| {
        let (counts, worth) = (counts(terms), prose * variety(terms));
        for (term, count) in &counts {
            let strength = all.entry(*term).or_default();
            strength.fields |= 1 << field;
            change(strength, *count, worth);
        }
        counts.values().sum::<f32>()
    };
    let share = |usual: f32, terms: &[Term]| (usual / terms.len() as f32).min(1.0);
    let length = 0.4 + 0.6 * (claimed.len() as f32).max(10.0) / USUAL_DESCRIPTION;
    let mut occurrences = each((&claimed, described_well), 2, &|strength, count, worth| {
        strength.head = worth * 2.0 * count.min(3.0) / (count.min(3.0) + length);
        strength.file = worth * share(LONG_DESCRIPTION, &claimed).powi(2);
    });
    each((&disclaimed, 1.0), 2, &|strength, _, _| {
        strength.head = strength.head.max(DISCLAIMED * share(LONG_DESCRIPTION, &disclaimed));
    });
    each((&keywords, 1.0), 1, &|strength, _, worth| {
        strength.head = strength.head.max(KEYWORD * worth * share(USUAL_KEYWORDS, &keywords));
        strength.file = strength.file.max(worth * share(USUAL_KEYWORDS, &keywords));
    });
    each((&name, 1.0), 0, &|strength, _, _| {
        strength.head += NAME * share(USUAL_NAME, &name);
        strength.file = strength.file.max(share(USUAL_NAME, &name));
    });
    occurrences += each((&body, written_well), 3, &|strength, count, worth| strength.file += worth * count);
    for (terms, share) in
        [(&name, share(USUAL_NAME, &name)), (&claimed, described_well * variety(&claimed) / length.max(1.0))]
    {
        for (first, second) in terms.iter().zip(terms.iter().skip(1)) {
            all.entry(first.pair(*second)).or_default().head = PHRASE * share;
        }
    }

    let length = 0.3 + 0.7 * occurrences.max(100.0) / USUAL_FILE;
    for strength in all.values_mut() {
        strength.file = WHOLE_FILE * strength.file / (strength.file + 1.2 * length);
    }
    for name in [id, &manifest.name].map(squash).iter().filter(|name| !name.is_empty()) {
        all.entry(Term::name(name)).or_default();
    }
    all
}

/// A term counts once for each different term that it follows, so repeating a phrase adds nothing.
fn counts(terms: &[Term]) -> FxHashMap<Term, f32> {
    let before = [None].into_iter().chain(terms.iter().map(Some));
    let mut counts = FxHashMap::default();
    for (_, term) in before.zip(terms).collect::<FxHashSet<_>>() {
        *counts.entry(*term).or_default() += 1.0;
    }
    counts
}

/// Below 1 for a text with far fewer different words than any real text of its length has.
fn variety(terms: &[Term]) -> f32 {
    let different = terms.iter().collect::<FxHashSet<_>>().len() as f32;
    if terms.len() < 12 { 1.0 } else { (different / (1.3 * (terms.len() as f32).powf(0.6))).min(1.0).powi(2) }
}

/// Below 1 for a list of words that stands where sentences belong.
fn prose(text: &str) -> f32 {
    share_of_stop_words(text).map_or(1.0, |share| (0.3 + 12.0 * share).min(1.0))
}

fn description(manifest: &Manifest) -> String {
    let when = manifest.frontmatter.iter().filter(|(key, _)| squash(key) == "whentouse");
    when.filter_map(|(_, text)| text.as_str())
        .fold(manifest.description.clone(), |all, text| all + "\n" + text)
}

/// A skill's keywords. Authors use several keys for them, at the top or under `metadata`.
fn keywords(manifest: &Manifest) -> String {
    let nested = manifest.frontmatter.get("metadata").and_then(|metadata| metadata.as_object());
    let is_list = |key: &str| {
        ["keywords", "tags", "triggers", "domains", "tasktypes", "tasks"].contains(&squash(key).as_str())
    };
    let lists =
        manifest.frontmatter.iter().chain(nested.into_iter().flatten()).filter(|(key, _)| is_list(key));
    let items = lists.flat_map(|(_, list)| list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice));
    items.filter_map(|item| item.as_str()).collect::<Vec<_>>().join(", ")
}
