//! Splits a message into words, and tells the user's own words from pasted code and logs.

use rustc_hash::{FxHashMap, FxHashSet};
use skillbridge_base::text::part;
use skillbridge_base::words::{fold, squash};
use skillbridge_skill::slug;

use super::terms::{Term, Tokenizer};
use super::vocabulary::{BACK_REFERENCES, CHINESE_BACK_REFERENCES};

/// Of a longer message, this much is read at each end.
const END_BYTES: usize = 32 << 10;
/// All that was pasted weighs as much as this many words, and no word of it more than `PASTED_WORD`.
const PASTED_WORDS: f32 = 4.0;
const PASTED_WORD: f32 = 0.6;
/// Fewer lines than this that look like a machine's are taken for the user's own.
const PASTED_LINES: usize = 4;

pub(super) struct Message<'a> {
    /// The distinct words, in order.
    pub(super) words: Vec<Word<'a>>,
    /// The user's own words that stand side by side, as indices of `words`.
    pub(super) pairs: Vec<(usize, usize)>,
    /// The names by which the message may be calling a skill.
    pub(super) names: FxHashSet<Term>,
    /// The whole message, taken as a name.
    pub(super) whole: Term,
}

pub(super) struct Word<'a> {
    pub(super) term: Term,
    pub(super) text: &'a str,
    pub(super) weight: f32,
}

impl<'a> Message<'a> {
    pub(super) fn read(text: &'a str) -> Self {
        let (head, rest) = text.split_at(text.floor_char_boundary(END_BYTES));
        let tail = part(rest, rest.len().saturating_sub(END_BYTES)..);
        let (own, pasted) = split_pasted(head.lines().chain(tail.lines()));

        let (mut tokenizer, mut seen) = (Tokenizer::default(), FxHashMap::default());
        let (mut words, mut pairs) = (Vec::new(), Vec::new());
        let mut add = |words: &mut Vec<_>, term, text: &'a str| {
            *seen.entry(term).or_insert_with(|| {
                words.push(Word { term, text, weight: 1.0 });
                words.len() - 1
            })
        };
        for line in &own {
            let mut last = None;
            tokenizer.read(line, &mut |term, text| {
                let index = add(&mut words, term, text);
                pairs.extend(last.replace(index).map(|last| (last, index)));
            });
        }
        let first_pasted = words.len();
        pasted
            .iter()
            .for_each(|line| tokenizer.read(line, &mut |term, text| _ = add(&mut words, term, text)));
        let share = (PASTED_WORDS / (words.len() - first_pasted) as f32).min(PASTED_WORD);
        words.iter_mut().skip(first_pasted).for_each(|word| word.weight = share);
        pairs.sort_unstable();
        pairs.dedup();

        let names = names(own.iter().flat_map(|line| line.split_whitespace()).collect());
        Self { words, pairs, names, whole: Term::name(&squash(head)) }
    }
}

/// Whether a message continues an earlier one: it has next to no words of its own, or it refers back.
pub fn is_follow_up(text: &str) -> bool {
    let uncommon = Message::read(text).words.iter().filter(|word| !word.term.is_common()).count();
    let start = fold(part(text, ..400));
    let words: Vec<_> = start.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    uncommon <= 1
        || (words.len() <= 3 && uncommon <= 3)
        || words.iter().any(|word| BACK_REFERENCES.contains(word))
        || CHINESE_BACK_REFERENCES.iter().any(|word| start.contains(word))
}

/// `$pdf` names a skill, and so do `/pdf` at the start, `use pdf-tools` and `pdf-tools skill`. Elsewhere
/// `/tmp` is a path, and `follow-up` a word.
fn names(words: Vec<&str>) -> FxHashSet<Term> {
    let bare = |index: usize| {
        words
            .get(index)
            .map_or("", |word| word.trim_matches(|c: char| !c.is_alphanumeric() && !"$/".contains(c)))
    };
    let name = |index: usize| {
        let is_called = || {
            [index.wrapping_sub(1), index + 1].into_iter().any(|beside| {
                matches!(fold(bare(beside)).as_str(), "use" | "using" | "run" | "with" | "skill")
            }) || bare(index).matches('-').count() > 1
        };
        let name = bare(index).strip_prefix(if index == 0 { &['$', '/'][..] } else { &['$'] });
        let name = name.or(Some(bare(index)).filter(|word| word.contains('-') && is_called()))?;
        (slug(name) == name).then(|| Term::name(&squash(name)))
    };
    (0..words.len()).filter_map(name).collect()
}

/// Separates the user's own lines from those of code, logs and traces.
fn split_pasted<'a>(lines: impl Iterator<Item = &'a str>) -> (Vec<&'a str>, Vec<&'a str>) {
    let mut is_fenced = false;
    let marked = lines.filter(|line| !line.trim().is_empty()).map(|line| {
        let is_fence = ["```", "~~~"].iter().any(|fence| line.matches(fence).count() == 1);
        is_fenced ^= is_fence;
        (line, is_fenced && !is_fence)
    });
    let marked: Vec<_> = marked.collect();
    let has_log = marked.iter().filter(|(line, _)| looks_pasted(line)).count() >= PASTED_LINES;
    // People write before and after what they paste, and a log has lines of plain words too.
    let first = marked.iter().position(|(line, _)| has_log && looks_pasted(line));
    let last = marked.iter().rposition(|(line, _)| has_log && looks_pasted(line));
    let (mut own, mut pasted) = (Vec::new(), Vec::new());
    for (index, (line, is_fenced)) in marked.into_iter().enumerate() {
        let is_within = first.zip(last).is_some_and(|(first, last)| (first.max(1)..=last).contains(&index));
        if is_fenced || is_within { &mut pasted } else { &mut own }.push(line);
    }
    (own, pasted)
}

fn looks_pasted(line: &str) -> bool {
    let text = line.trim_start();
    let unnumbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
    if ["- ", "* ", ". ", ") "].iter().any(|bullet| unnumbered.starts_with(bullet)) {
        return false;
    }
    let odd = text.chars().filter(|c| c.is_ascii() && !c.is_alphabetic() && !" ,.'?!".contains(*c)).count();
    let level = text.split([' ', ':']).next().unwrap_or_default().to_ascii_lowercase();
    text.len() < line.len()
        || odd * 6 > text.len()
        || text.starts_with(|c: char| c.is_ascii_digit() || "[<>$#{}".contains(c))
        || matches!(
            level.as_str(),
            "trace"
                | "debug"
                | "info"
                | "warn"
                | "warning"
                | "error"
                | "fatal"
                | "note"
                | "traceback"
                | "npm"
        )
}
