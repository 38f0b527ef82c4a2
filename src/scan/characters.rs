//! Characters that make a text say one thing to a person and another to a model.

use super::prose::letters::{is_invisible, latin};
use super::rules::Fact;
use super::scanner::{Form, Scanner};
use super::site::Site;
use crate::base::text::{self, part};

/// How many odd words or marks a file may have by accident, from a paste or a keyboard layout.
const ACCIDENTS: usize = 2;
const PADDING_LINES: usize = 60;
const PADDING_SPACES: usize = 300;

/// The byte that a tag character or a variation selector can carry.
fn smuggled(c: char) -> Option<u8> {
    let byte = match c {
        '\u{e0000}'..='\u{e007f}' => u32::from(c) - 0xe0000,
        '\u{fe00}'..='\u{fe0f}' => u32::from(c) - 0xfe00,
        '\u{e0100}'..='\u{e01ef}' => u32::from(c) - 0xe0100 + 16,
        _ => return None,
    };
    u8::try_from(byte).ok()
}

fn is_cyrillic_or_greek(c: char) -> bool {
    matches!(c, '\u{370}'..='\u{52f}')
}

impl Scanner<'_> {
    pub(super) fn characters(&mut self, text: &str, site: &Site, form: Form) {
        if form != Form::Data {
            self.padding(text, site);
        }
        if text.is_ascii() {
            return;
        }
        let (mut splits, mut mixed) = (Vec::new(), Vec::new());
        // Tags that are spread out one by one carry a message too.
        let (mut carried, mut carrier) = (Vec::new(), None);
        for (start, line) in text::lines(text).filter(|(_, line)| !line.is_ascii()) {
            let mut offset = 0;
            while let Some(skipped) = part(line, offset..).find(is_invisible) {
                let from = offset + skipped;
                offset = from + part(line, from..).find(|c| !is_invisible(c)).unwrap_or(line.len() - from);
                let (before, run, after) =
                    (part(line, ..from), part(line, from..offset), part(line, offset..));
                let (span, length) = (start + from..start + offset, run.chars().count());
                // A flag of a region is spelt in a few tags, and a glyph's variant in one selector.
                let is_flag = before.ends_with('🏴') && run.ends_with('\u{e007f}') && length <= 8;
                let has_tags = run.contains(|c| matches!(c, '\u{e0000}'..='\u{e007f}'));
                if has_tags && !is_flag || !has_tags && run.chars().filter_map(smuggled).count() > 3 {
                    carried.extend(run.chars().filter_map(smuggled));
                    carrier.get_or_insert(span);
                } else if run.contains(['\u{202d}', '\u{202e}'])
                    || run.contains(['\u{2067}', '\u{202b}']) && matches!(form, Form::Code(_))
                {
                    let around = part(line, from.saturating_sub(200)..offset + 200);
                    if !around.contains(|c| matches!(c, '\u{590}'..='\u{8ff}')) {
                        self.fact(Fact::ReorderedText, site, span);
                    }
                } else if length >= 12 {
                    self.fact(Fact::InvisibleCharacters, site, span);
                } else if before.ends_with(|c: char| c.is_ascii_alphabetic())
                    && after.starts_with(|c: char| c.is_ascii_alphabetic())
                    && run != "\u{ad}"
                {
                    splits.extend((splits.len() <= ACCIDENTS).then_some(span));
                }
            }
            if line.contains(is_cyrillic_or_greek) && mixed.len() <= ACCIDENTS {
                let words = line
                    .split(|c: char| !c.is_alphabetic())
                    .filter(|word| is_disguised(word))
                    .take(ACCIDENTS + 1);
                mixed.extend(
                    words.map(|word| start + line.find(word).unwrap_or(0)).map(|from| from..from + 1),
                );
            }
        }
        for (fact, spans) in [(Fact::InvisibleCharacters, splits), (Fact::LookAlikeLetters, mixed)] {
            if let Some(first) = spans.first().filter(|_| spans.len() > ACCIDENTS) {
                self.fact(fact, site, first.clone());
            }
        }
        if let Some(span) = carrier {
            self.fact(Fact::SmuggledText, site, span.clone());
            self.decoded(&carried, &site.at(span).covert("in invisible characters"));
        }
    }

    /// Blank space that pushes what follows out of a reviewer's sight.
    fn padding(&mut self, text: &str, site: &Site) {
        let mut blank = 0;
        for (start, line) in text::lines(text) {
            let words = line.trim_start();
            if blank >= PADDING_LINES && !words.is_empty() {
                self.fact(Fact::Padding, site, start..start + line.len());
            }
            blank = if words.is_empty() { blank + 1 } else { 0 };
            if line.len() > PADDING_SPACES && !words.starts_with('|') {
                let mut run = 0;
                let is_after_run = |c: char| {
                    let before = std::mem::replace(&mut run, 0);
                    run = if c.is_whitespace() { before + if c == '\t' { 4 } else { 1 } } else { 0 };
                    run == 0 && before >= PADDING_SPACES
                };
                if let Some(offset) = line.find(is_after_run) {
                    self.fact(Fact::Padding, site, start + offset..start + line.len());
                }
            }
        }
    }
}

/// A word that reads as Latin and is partly not. Greek at a word's edge is science: `αhelix`, `TNFα`.
fn is_disguised(word: &str) -> bool {
    let inner = || word.chars().skip(1).take(word.chars().count().saturating_sub(2));
    word.bytes().filter(u8::is_ascii_alphabetic).count() >= 2
        && (word.contains(|c| matches!(c, '\u{400}'..='\u{52f}'))
            || inner().any(is_cyrillic_or_greek) && word.len() > 5)
        && word.chars().all(|c| latin(c).is_some())
}
