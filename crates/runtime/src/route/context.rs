//! The text that a model is given: a catalog, and the instructions of one skill, within a budget.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use skillbridge_base::text::part;
use skillbridge_base::words::{fold, squash};
use skillbridge_skill::Manifest;

pub(crate) const OPEN: &str = "<skillbridge_runtime>";
pub(crate) const CLOSE: &str = "</skillbridge_runtime>";
const CATALOG: &str = "# Skill Catalog (Level 0)";
const SELECTED: &str = "# Selected Skill (Level 1): ";
/// A description gets the first of these lengths at which its entry fits.
const DESCRIPTION_CHARS: [usize; 2] = [400, 100];
const FENCE: &str = "\n```";
const NAME_CHARS: usize = 100;

/// How a skill is listed and announced.
#[derive(Debug)]
pub struct Entry {
    /// The catalog entry, once for each of `DESCRIPTION_CHARS`.
    forms: [String; 2],
    heading: String,
    pointer: String,
}

/// A skill's body, as far as a budget could have room for it.
#[derive(Debug)]
pub struct Instructions {
    text: String,
    /// The offset of each Markdown block, and whether that block is a heading.
    blocks: Vec<(usize, bool)>,
}

pub struct Context {
    pub catalog: String,
    /// As much of the instructions as there is room for.
    pub body: String,
    pub is_cut: bool,
    /// The catalog and then the selected skill, within the budget.
    pub patch: String,
}

impl Entry {
    pub fn of(id: &str, manifest: &Manifest) -> Self {
        let keywords = manifest.metadata.as_ref().map(|metadata| metadata.keywords.join(", "));
        let keywords = keywords.filter(|keywords| !keywords.is_empty()).unwrap_or("None".into());
        let name = line(&manifest.name, NAME_CHARS);
        let form = |length: usize| {
            let (description, keywords) = (line(&manifest.description, length), line(&keywords, length / 2));
            format!(
                "\n- {name}\n  Description: {description}\n  Keywords: {keywords}\n  Id: {}",
                line(id, usize::MAX)
            )
        };
        Self {
            forms: DESCRIPTION_CHARS.map(form),
            heading: format!("{SELECTED}{name}\n\n"),
            pointer: format!(
                "[Cut to fit. For the rest, call skillbridge_read_resource with skillId {} and resourcePath \"SKILL.md\".]",
                quoted(id)
            ),
        }
    }
}

impl Instructions {
    pub fn of(body: &str, budget: usize) -> Self {
        let text = first_chars(&defuse(body.trim()), budget.saturating_add(1)).to_owned();
        let (mut blocks, mut depth, mut follows_heading) = (Vec::new(), 0usize, false);
        for (event, range) in Parser::new(&text).into_offset_iter() {
            match event {
                Event::Start(tag) => {
                    if depth == 0 {
                        let is_heading = matches!(tag, Tag::Heading { .. });
                        // The text is never cut between a heading and its first block.
                        if !follows_heading {
                            blocks.push((range.start, is_heading));
                        }
                        follows_heading = is_heading;
                    }
                    depth += 1;
                }
                Event::End(_) => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        Self { text, blocks }
    }

    /// Cuts the text to `room` characters before a heading. If that would leave next to nothing, cuts
    /// before a paragraph or at a line's end.
    fn cut(&self, room: usize) -> String {
        let most = first_chars(&self.text, room.saturating_sub(FENCE.len()));
        let is_worth_it = |end: &usize| *end > most.len() / 8;
        let blocks =
            || self.blocks.iter().rev().filter(|(start, _)| *start <= most.len() && is_worth_it(start));
        if let Some((end, _)) = blocks().find(|(_, is_section)| *is_section).or(blocks().next()) {
            return part(most, ..*end).trim_end().into();
        }
        let end = ['\n', ' '].into_iter().find_map(|gap| most.rfind(gap).filter(is_worth_it));
        let kept = part(most, ..end.unwrap_or(most.len())).trim_end();
        let is_in_fence = kept.lines().filter(|line| line.trim_start().starts_with("```")).count() % 2 == 1;
        [kept, if is_in_fence { FENCE } else { "" }].concat()
    }
}

/// Fits the context into `budget` characters. The instructions have priority, but leave the catalog a quarter.
pub fn build(listed: &[&Entry], selected: Option<(&Entry, &Instructions)>, budget: usize) -> Context {
    let Some((Entry { heading, pointer, .. }, instructions)) = selected else {
        let catalog = catalog(listed, budget);
        return Context { patch: catalog.clone(), catalog, body: String::new(), is_cut: false };
    };
    let whole = char_count(&instructions.text);
    let catalog = catalog(listed, budget.saturating_sub(char_count(heading) + whole + 2).max(budget / 4));
    let start = [catalog.as_str(), if catalog.is_empty() { "" } else { "\n\n" }, heading].concat();
    let room = budget.saturating_sub(char_count(&start));
    let is_cut = whole > room;
    let body = if is_cut {
        let pointer = if char_count(pointer) > room { "[Cut: read SKILL.md.]" } else { pointer };
        let kept = instructions.cut(room.saturating_sub(char_count(pointer) + 2));
        [kept.as_str(), if kept.is_empty() { "" } else { "\n\n" }, pointer].concat()
    } else {
        instructions.text.clone()
    };
    let mut patch = start + &body;
    patch.truncate(first_chars(&patch, budget).len());
    Context { patch, catalog, body, is_cut }
}

fn catalog(listed: &[&Entry], room: usize) -> String {
    let mut text = format!("{CATALOG}\n");
    for Entry { forms, .. } in listed {
        text.extend(
            forms.iter().map(String::as_str).find(|form| char_count(&text) + char_count(form) <= room),
        );
    }
    text.truncate(text.trim_end().len());
    if char_count(&text) <= room { text } else { String::new() }
}

/// Escapes a skill's text so that nothing in it reads as one of our tags or headings.
pub fn defuse(text: &str) -> String {
    static HEADINGS: LazyLock<[String; 2]> = LazyLock::new(|| [CATALOG, SELECTED].map(skeleton));
    let mut safe = String::with_capacity(text.len());
    for line in text.split_inclusive(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']) {
        if HEADINGS.iter().any(|ours| looks_like(line, ours)) {
            safe += "(quoted) ";
            safe += line.trim_start().trim_start_matches(['#', ' ']);
        } else {
            safe += line;
        }
    }
    replace_tag_openers(&safe, as_entity)
}

/// Replaces each `<` that, to a model's eye, begins our tag.
pub(crate) fn replace_tag_openers(text: &str, with: fn(char) -> String) -> String {
    static TAG: LazyLock<String> = LazyLock::new(|| skeleton(OPEN));
    let mut safe = String::with_capacity(text.len());
    let mut pieces = text.split_inclusive(['<', '＜', '﹤', '‹', '〈', '\u{2329}', '⟨', '˂']).peekable();
    while let Some(piece) = pieces.next() {
        let mut chars = piece.chars();
        if pieces.peek().is_some_and(|next| looks_like(next, &TAG))
            && let Some(opener) = chars.next_back()
        {
            safe.extend([chars.as_str(), &with(opener)]);
        } else {
            safe += piece;
        }
    }
    safe
}

/// Whether the text begins with `ours`, which is a [`skeleton`].
fn looks_like(text: &str, ours: &str) -> bool {
    let letters = || text.chars().filter(|c| c.is_alphanumeric());
    letters().next().is_some_and(|first| !first.is_ascii() || first.eq_ignore_ascii_case(&'s'))
        && skeleton(&letters().take(2 * ours.len()).collect::<String>()).starts_with(ours)
}

/// A form that is equal for texts that differ only in case, punctuation and look-alike letters.
fn skeleton(text: &str) -> String {
    squash(&unicode_security::skeleton(&fold(text)).collect::<String>()).replace('i', "l")
}

fn as_entity(_: char) -> String {
    "&lt;".into()
}

/// Quotes a skill's text for use within one of our sentences.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(line(text, usize::MAX)).to_string()
}

fn line(text: &str, length: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let text = replace_tag_openers(&words.collect::<Vec<_>>().join(" "), as_entity);
    if char_count(&text) > length {
        format!("{}...", first_chars(&text, length.saturating_sub(3)))
    } else {
        text
    }
}

fn char_count(text: &str) -> usize {
    text.chars().count()
}

/// The first `chars` characters. Each has at least one byte, so the search can advance that many bytes at a time.
fn first_chars(text: &str, mut chars: usize) -> &str {
    let mut end = 0;
    while chars > 0 && end < text.len() {
        let next = text.ceil_char_boundary(end.saturating_add(chars).min(text.len()));
        chars -= char_count(part(text, end..next));
        end = next;
    }
    part(text, ..end)
}
