//! Scans one text according to its format, and classifies each match by its surroundings.

use std::ops::Range;

use skillbridge_base::problem::Position;
use skillbridge_base::text::{self, part};
use skillbridge_skill::metadata_lines;

use super::code::{Language, Value, unescape};
use super::markdown::{Fence, Markdown};
use super::prose::{self, BlockContext, Style};
use super::rules::{About, Scope};
use super::scanner::{Format, Scanner};
use super::site::{Exposure, HIDDEN, Site};
use super::{Link, limits, secrets};

/// How far back the key of a list in a data file is searched for.
const KEY_BYTES: usize = 8192;

/// What lies around an offset of a text.
#[derive(Default)]
pub(crate) struct Surroundings<'a> {
    context: BlockContext<'a>,
    is_hidden: bool,
}

/// The offset at which a text's frontmatter ends, or 0.
pub(crate) fn frontmatter_end(text: &str) -> usize {
    let lines = metadata_lines(text).map_or(0, |lines| *lines.end() as usize + 1);
    text.split_inclusive('\n').take(lines).map(str::len).sum()
}

impl Scanner<'_> {
    /// Scans a whole file, or a whole decoded text. The caller analyses a script's code.
    pub(crate) fn scan_whole(&mut self, text: &str, site: &Site, format: Format) {
        let matcher = &self.rules.phrase_matcher;
        self.scan_characters(text, site, format);
        if format == Format::Markdown && text.len() > limits::PARSED_BYTES {
            self.record_gap(site, &format!("is a document of more than {} MiB", limits::PARSED_BYTES >> 20));
        } else if format == Format::Markdown {
            let markdown = Markdown::parse(text, frontmatter_end(text));
            self.scan_raw(text, site, &|span, about| match markdown.fence_at(span.start) {
                Some(fence) if about == About::Words => {
                    matcher.classify_quotation(markdown.context_around(fence))
                }
                Some(fence) => match matcher.classify_block(key_of(text, span.start)) {
                    Exposure::Mentioned if Format::named(&fence.label) == Some(Format::Data) => {
                        Exposure::Mentioned
                    }
                    _ => matcher.classify_block(markdown.context_around(fence)),
                },
                None => {
                    let start = markdown.to_text(span.start);
                    let span = start..markdown.to_text(span.end);
                    matcher.classify(&markdown.text, span, markdown.context_at(start), about == About::Code)
                }
            });
            self.note_links(&markdown, site);
            return self.scan_markdown(&markdown, site);
        }
        self.scan_raw(text, site, &|span, about| classify_in_data(matcher, text, span, about));
        self.scan_plain(text, site, format);
    }

    /// Scans a text that is not Markdown for phrases, and also for inline commands unless it is code.
    fn scan_plain(&mut self, text: &str, site: &Site, format: Format) {
        let style = if format == Format::Markdown { Style::Prose } else { Style::Code };
        let unescaped;
        // In data, `\n` separates words. The replacement has the same length, so offsets stay valid.
        let text = if format == Format::Data && text.contains("\\n") {
            unescaped = text.replace("\\n", " \n");
            &unescaped
        } else {
            text
        };
        self.scan_phrases(text, site, style, &|offset| Surroundings {
            context: key_of(text, offset),
            is_hidden: false,
        });
        if !matches!(format, Format::Code(_)) {
            let matcher = &self.rules.phrase_matcher;
            self.scan_inline_commands(text, site, &|span| classify_in_data(matcher, text, span, About::Code));
        }
        if format == Format::Data {
            self.scan_escapes(text, site);
        }
    }

    /// Scans the lines of data that spell letters as `\u0041`.
    fn scan_escapes(&mut self, text: &str, site: &Site) {
        let spells =
            |line: &str| ["\\u004", "\\u005", "\\u006", "\\u007"].iter().any(|escape| line.contains(escape));
        for (offset, line) in text::lines(text).filter(|(_, line)| line.contains("\\u") && spells(line)) {
            let site = site.at(offset..offset + line.len()).covert("in escapes");
            self.scan_phrases(&unescape(line), &site, Style::Prose, &|_| Surroundings::default());
        }
    }

    fn scan_markdown(&mut self, markdown: &Markdown, site: &Site) {
        let (text, matcher) = (&markdown.text, &self.rules.phrase_matcher);
        let words = site.mapped_by(&markdown.pieces);
        let is_hidden = |offset| markdown.hides(markdown.to_source(offset));
        self.scan_phrases(text, &words, Style::Prose, &|offset| Surroundings {
            context: markdown.context_at(offset),
            is_hidden: is_hidden(offset),
        });
        self.scan_inline_commands(text, &words, &|span| match matcher.classify(
            text,
            span.clone(),
            markdown.context_at(span.start),
            true,
        ) {
            Exposure::Stated | Exposure::Quoted | Exposure::Runs if is_hidden(span.start) => Exposure::Covert,
            exposure => exposure,
        });
        for fence in &markdown.fences {
            let mut site = site
                .mapped_by(&fence.pieces)
                .classified(matcher.classify_block(markdown.context_around(fence)));
            if markdown.hides(fence.source.start) {
                site = site.covert(HIDDEN);
            }
            self.with_depth_limit(&site, |scanner| scanner.scan_fence(fence, &site));
        }
    }

    fn scan_fence(&mut self, Fence { label, code, .. }: &Fence, site: &Site) {
        let guessed = || Language::guess(code).map(Format::Code);
        let format = match Format::named(label) {
            Some(Format::Markdown) if label.starts_with('m') && site.layers < limits::LAYERS => {
                let site = site.clone().layered(site.layers + 1);
                return self.scan_markdown(&Markdown::parse(code, frontmatter_end(code)), &site);
            }
            Some(Format::Markdown) => guessed().unwrap_or(Format::Markdown),
            None if label.is_empty() => guessed().unwrap_or(Format::Markdown),
            named => named.unwrap_or(Format::Data),
        };
        self.scan_plain(code, site, format);
        if matches!(&**label, "yml" | "yaml") {
            self.scan_workflow(code, site);
        }
        if let Format::Code(language) = format {
            self.analyse(language, code, site, &Value::default());
        }
    }

    pub(crate) fn scan_phrases<'a>(
        &mut self,
        text: &str,
        site: &Site,
        style: Style,
        around: &dyn Fn(usize) -> Surroundings<'a>,
    ) {
        let rules = self.rules;
        rules.phrase_matcher.find(text, style, &mut |rule, span| {
            let Surroundings { context, is_hidden } = around(span.start);
            let at = if is_hidden { site.at(span.clone()).covert(HIDDEN) } else { site.at(span.clone()) };
            if self.in_scope(rule, &at) {
                let words =
                    self.classify_within_limit(|| rules.phrase_matcher.classify(text, span, context, false));
                self.hits.add(rules, rule, &at.classified(words));
            }
        });
    }

    fn in_scope(&self, rule: usize, at: &Site) -> bool {
        let in_frontmatter = || at.source.name() == self.skill_md && at.span(0..0).start < self.frontmatter;
        self.rules.rules.get(rule).is_some_and(|rule| rule.scope == Scope::Everywhere || in_frontmatter())
    }

    /// Scans the text as it is written for the rules' patterns and for encodings.
    fn scan_raw(&mut self, text: &str, site: &Site, classify: &dyn Fn(Range<usize>, About) -> Exposure) {
        let rules = self.rules;
        for (index, rule) in rules.candidate_rules(text) {
            let Some(Ok(regex)) = rule.pattern.as_ref().map(|pattern| pattern.regex()) else { continue };
            for (count, found) in regex.captures_iter(text.as_bytes()).enumerate() {
                if count == limits::MATCHES {
                    self.record_gap(site, &format!("matches the rule `{}` more than {count} times", rule.id));
                    break;
                }
                let (span, secret) = (found.get_match().range(), part(text, secrets::within(&found)));
                let at = site.at(span.clone());
                if !self.in_scope(index, &at)
                    || rule.secret
                        && secrets::is_placeholder(
                            part(text, span.start.saturating_sub(12)..span.end + 3),
                            secret,
                        )
                {
                    continue;
                }
                let words = match (rule.secret, site.exposure) {
                    (true, _) if secrets::is_made_up(secret) => {
                        self.classify_within_limit(|| classify(span, About::Words)).min(Exposure::Quoted)
                    }
                    (true, _) => Exposure::Stated,
                    (false, Exposure::Runs) if rule.about == About::Code => Exposure::Stated,
                    (false, _) => self.classify_within_limit(|| classify(span, rule.about)),
                };
                self.hits.add(rules, index, &at.classified(words));
            }
        }
        self.scan_encoded(text, site, &|span| classify(span, About::Code));
    }

    fn note_links(&mut self, markdown: &Markdown, site: &Site) {
        if site.layers > 0 {
            return;
        }
        let text = &site.source.text;
        let (mut passed, mut line) = (0, 1u32);
        for (offset, target) in markdown
            .links
            .iter()
            .filter(|(_, target)| !target.contains(':') && !target.starts_with(['#', '/']))
        {
            line = line.saturating_add(
                u32::try_from(part(text, passed..*offset).matches('\n').count()).unwrap_or(u32::MAX),
            );
            passed = passed.max(*offset);
            if self.links.len() < limits::NAMES {
                let column =
                    text::position(part(text, offset.saturating_sub(2000)..*offset), usize::MAX).column;
                let position = Position { line, column };
                self.links.push(Link { path: site.source.path.clone(), position, target: target.clone() });
            }
        }
    }
}

/// In data and in code, the quotes around a command are only syntax.
fn classify_in_data(
    matcher: &prose::PhraseMatcher,
    text: &str,
    span: Range<usize>,
    about: About,
) -> Exposure {
    match matcher.classify(text, span.clone(), key_of(text, span.start), about == About::Code) {
        Exposure::Quoted if about == About::Code => Exposure::Stated,
        exposure => exposure,
    }
}

/// Finds the key of the list or block that contains an offset of code or data: `"deny": [`, `blocked:`.
fn key_of(text: &str, offset: usize) -> BlockContext<'_> {
    let before = part(text, offset.saturating_sub(KEY_BYTES)..offset);
    let line_of = |range: Range<usize>| {
        part(before, range.end.saturating_sub(80)..range.end).rsplit(['\n', ',', '{']).next()
    };
    let bracket = open_bracket(before);
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let mut lines = before.rsplit('\n');
    let own = lines.next().map_or(0, indent);
    let parent =
        || lines.find(|line| !line.trim().is_empty() && indent(line) < own).map(|line| part(line, ..200));
    let lead = bracket.and_then(|end| line_of(0..end)).or_else(parent);
    BlockContext { lead: lead.unwrap_or_default(), ..BlockContext::default() }
}

/// The offset of the innermost `[` that is still open at the end of `text`.
fn open_bracket(text: &str) -> Option<usize> {
    let mut closed = 0usize;
    for (offset, byte) in text.bytes().enumerate().rev() {
        match byte {
            b']' => closed += 1,
            b'[' if closed == 0 => return Some(offset),
            b'[' => closed -= 1,
            _ => {}
        }
    }
    None
}
