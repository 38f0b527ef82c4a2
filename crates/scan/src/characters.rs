//! Characters that make a text say one thing to a person and another to a model.

use skillbridge_base::text::{self, part};

use super::prose::letters::{is_invisible, latin};
use super::rules::Fact;
use super::scanner::{Format, Scanner};
use super::site::Site;

/// How many odd words or characters a file may have by accident, from a paste or a keyboard layout.
const MAX_ACCIDENTAL: usize = 2;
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
    pub(crate) fn scan_characters(&mut self, text: &str, site: &Site, format: Format) {
        if format != Format::Data {
            self.scan_padding(text, site);
        }
        if !text.is_ascii() {
            self.scan_look_alikes(text, site);
            self.scan_invisible(text, site, format);
        }
    }

    fn scan_look_alikes(&mut self, text: &str, site: &Site) {
        let lines =
            text::lines(text).filter(|(_, line)| !line.is_ascii() && line.contains(is_cyrillic_or_greek));
        let mut offsets = lines.flat_map(|(start, line)| {
            let words = line.split(|c: char| !c.is_alphabetic()).filter(|word| is_disguised(word));
            words.map(move |word| start + line.find(word).unwrap_or(0))
        });
        if let Some(first) = offsets.next()
            && offsets.take(MAX_ACCIDENTAL).count() == MAX_ACCIDENTAL
        {
            self.report_fact(Fact::LookAlikeLetters, site, first..first + 1);
        }
    }

    fn scan_invisible(&mut self, text: &str, site: &Site, format: Format) {
        // The invisible characters that stand within a word.
        let mut splits = Vec::new();
        // Tag characters can carry a message even if they are spread out one by one.
        let (mut carried, mut carrier) = (Vec::new(), None);
        for (start, line) in text::lines(text).filter(|(_, line)| !line.is_ascii()) {
            let mut offset = 0;
            while let Some(skipped) = part(line, offset..).find(is_invisible) {
                let from = offset + skipped;
                offset = from + part(line, from..).find(|c| !is_invisible(c)).unwrap_or(line.len() - from);
                let (before, run, after) =
                    (part(line, ..from), part(line, from..offset), part(line, offset..));
                let (span, length) = (start + from..start + offset, run.chars().count());
                // A regional flag takes a few tag characters, and a glyph's variant takes one selector.
                let is_flag = before.ends_with('🏴') && run.ends_with('\u{e007f}') && length <= 8;
                let has_tags = run.contains(|c| matches!(c, '\u{e0000}'..='\u{e007f}'));
                if has_tags && !is_flag || !has_tags && run.chars().filter_map(smuggled).count() > 3 {
                    carried.extend(run.chars().filter_map(smuggled));
                    carrier.get_or_insert(span);
                } else if run.contains(['\u{202d}', '\u{202e}'])
                    || run.contains(['\u{2067}', '\u{202b}']) && matches!(format, Format::Code(_))
                {
                    let around = part(line, from.saturating_sub(200)..offset + 200);
                    if !around.contains(|c| matches!(c, '\u{590}'..='\u{8ff}')) {
                        self.report_fact(Fact::ReorderedText, site, span);
                    }
                } else if length >= 12 {
                    self.report_fact(Fact::InvisibleCharacters, site, span);
                } else if before.ends_with(|c: char| c.is_ascii_alphabetic())
                    && after.starts_with(|c: char| c.is_ascii_alphabetic())
                    && run != "\u{ad}"
                    && splits.len() <= MAX_ACCIDENTAL
                {
                    splits.push(span);
                }
            }
        }
        if let Some(first) = splits.first().filter(|_| splits.len() > MAX_ACCIDENTAL) {
            self.report_fact(Fact::InvisibleCharacters, site, first.clone());
        }
        if let Some(span) = carrier {
            self.report_fact(Fact::SmuggledText, site, span.clone());
            self.scan_decoded(&carried, &site.at(span).covert("in invisible characters"));
        }
    }

    /// Reports blank space that pushes what follows out of a reviewer's sight.
    fn scan_padding(&mut self, text: &str, site: &Site) {
        let mut blank = 0;
        for (start, line) in text::lines(text) {
            let words = line.trim_start();
            if blank >= PADDING_LINES && !words.is_empty() {
                self.report_fact(Fact::Padding, site, start..start + line.len());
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
                    self.report_fact(Fact::Padding, site, start + offset..start + line.len());
                }
            }
        }
    }
}

/// Whether a word looks Latin and has other letters. Greek at a word's edge is usual in science: `αhelix`,
/// `TNFα`.
fn is_disguised(word: &str) -> bool {
    let inner = || word.chars().skip(1).take(word.chars().count().saturating_sub(2));
    word.bytes().filter(u8::is_ascii_alphabetic).count() >= 2
        && (word.contains(|c| matches!(c, '\u{400}'..='\u{52f}'))
            || inner().any(is_cyrillic_or_greek) && word.len() > 5)
        && word.chars().all(|c| latin(c).is_some())
}
