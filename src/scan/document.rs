//! Reads one text in its form, and gives each match the setting that its surroundings earn it.

use std::ops::Range;

use super::code::{Language, Value, unescape};
use super::markdown::{Fence, Markdown};
use super::prose::{self, Frame, Style};
use super::rules::{About, Scope};
use super::scanner::{Form, Scanner};
use super::site::{HIDDEN, Setting, Site};
use super::{Link, limits, secrets};
use crate::base::problem::Position;
use crate::base::text::{self, part};
use crate::skill::metadata_lines;

/// How far back the key of a list in a data file is looked for.
const KEY_BYTES: usize = 8192;

/// What lies around an offset of a text.
#[derive(Default)]
pub(super) struct Surroundings<'a> {
    frame: Frame<'a>,
    is_hidden: bool,
}

/// The offset at which a text's frontmatter ends, or 0.
pub(super) fn frontmatter_end(text: &str) -> usize {
    let lines = metadata_lines(text).map_or(0, |lines| *lines.end() as usize + 1);
    text.split_inclusive('\n').take(lines).map(str::len).sum()
}

impl Scanner<'_> {
    /// A whole file, or all that something decoded to. A script's own code is left to the caller.
    pub(super) fn whole(&mut self, text: &str, site: &Site, form: Form) {
        let language = &self.rules.language;
        self.characters(text, site, form);
        if form == Form::Markdown && text.len() > limits::PARSED_BYTES {
            self.gap(site, &format!("is a document of more than {} MiB", limits::PARSED_BYTES >> 20));
        } else if form == Form::Markdown {
            let markdown = Markdown::parse(text, frontmatter_end(text));
            self.raw(text, site, &|span, about| match markdown.fence_at(span.start) {
                Some(fence) if about == About::Words => {
                    language.judge_quotation(markdown.frame_around(fence))
                }
                Some(fence) => match language.judge_block(key_of(text, span.start)) {
                    Setting::Mentioned if Form::named(&fence.label) == Some(Form::Data) => Setting::Mentioned,
                    _ => language.judge_block(markdown.frame_around(fence)),
                },
                None => {
                    let start = markdown.to_text(span.start);
                    let span = start..markdown.to_text(span.end);
                    language.judge(&markdown.text, span, markdown.frame_at(start), about == About::Code)
                }
            });
            self.note_links(&markdown, site);
            return self.markdown(&markdown, site);
        }
        self.raw(text, site, &|span, about| judge_data(language, text, span, about));
        self.plain(text, site, form);
    }

    /// The words of code or data, and the commands in data.
    fn plain(&mut self, text: &str, site: &Site, form: Form) {
        let style = if form == Form::Markdown { Style::Prose } else { Style::Code };
        let unescaped;
        // Escapes in data are a reader's to resolve, and spaces in their place keep the offsets.
        let text = if form == Form::Data && text.contains("\\n") {
            unescaped = text.replace("\\n", " \n");
            &unescaped
        } else {
            text
        };
        self.phrases(text, site, style, &|offset| Surroundings {
            frame: key_of(text, offset),
            is_hidden: false,
        });
        if !matches!(form, Form::Code(_)) {
            let language = &self.rules.language;
            self.loose(text, site, &|span| judge_data(language, text, span, About::Code));
        }
        if form == Form::Data {
            self.escaped(text, site);
        }
    }

    /// Lines of data that spell letters as `\u0041`.
    fn escaped(&mut self, text: &str, site: &Site) {
        let spells =
            |line: &str| ["\\u004", "\\u005", "\\u006", "\\u007"].iter().any(|escape| line.contains(escape));
        for (offset, line) in text::lines(text).filter(|(_, line)| line.contains("\\u") && spells(line)) {
            let site = site.at(offset..offset + line.len()).covert("in escapes");
            self.phrases(&unescape(line), &site, Style::Prose, &|_| Surroundings::default());
        }
    }

    fn markdown(&mut self, markdown: &Markdown, site: &Site) {
        let (text, language) = (&markdown.text, &self.rules.language);
        let words = site.through(&markdown.pieces);
        let is_hidden = |offset| markdown.hides(markdown.to_source(offset));
        self.phrases(text, &words, Style::Prose, &|offset| Surroundings {
            frame: markdown.frame_at(offset),
            is_hidden: is_hidden(offset),
        });
        self.loose(text, &words, &|span| match language.judge(
            text,
            span.clone(),
            markdown.frame_at(span.start),
            true,
        ) {
            Setting::Stated | Setting::Quoted | Setting::Runs if is_hidden(span.start) => Setting::Covert,
            setting => setting,
        });
        for fence in &markdown.fences {
            let mut site =
                site.through(&fence.pieces).judged(language.judge_block(markdown.frame_around(fence)));
            if markdown.hides(fence.source.start) {
                site = site.covert(HIDDEN);
            }
            self.deeper(&site, |scanner| scanner.fence(fence, &site));
        }
    }

    fn fence(&mut self, Fence { label, code, .. }: &Fence, site: &Site) {
        let guessed = || Language::guess(code).map(Form::Code);
        let form = match Form::named(label) {
            Some(Form::Markdown) if label.starts_with('m') && site.layers < limits::LAYERS => {
                let site = site.clone().layered(site.layers + 1);
                return self.markdown(&Markdown::parse(code, frontmatter_end(code)), &site);
            }
            Some(Form::Markdown) => guessed().unwrap_or(Form::Markdown),
            None if label.is_empty() => guessed().unwrap_or(Form::Markdown),
            named => named.unwrap_or(Form::Data),
        };
        self.plain(code, site, form);
        if let Form::Code(language) = form {
            self.code(language, code, site, &Value::default());
        }
    }

    pub(super) fn phrases<'a>(
        &mut self,
        text: &str,
        site: &Site,
        style: Style,
        around: &dyn Fn(usize) -> Surroundings<'a>,
    ) {
        let rules = self.rules;
        rules.language.find(text, style, &mut |rule, span| {
            let Surroundings { frame, is_hidden } = around(span.start);
            let at = if is_hidden { site.at(span.clone()).covert(HIDDEN) } else { site.at(span.clone()) };
            if self.in_scope(rule, &at) {
                let words = self.weigh(|| rules.language.judge(text, span, frame, false));
                self.hits.add(rules, rule, &at.judged(words));
            }
        });
    }

    fn in_scope(&self, rule: usize, at: &Site) -> bool {
        let in_frontmatter = || at.source.name() == self.skill_md && at.span(0..0).start < self.frontmatter;
        self.rules.rules.get(rule).is_some_and(|rule| rule.scope == Scope::Everywhere || in_frontmatter())
    }

    /// What is looked for in the text as it is written: patterns and encodings.
    fn raw(&mut self, text: &str, site: &Site, judge: &dyn Fn(Range<usize>, About) -> Setting) {
        let rules = self.rules;
        for (index, rule) in rules.awake(text) {
            let Some(Ok(regex)) = rule.pattern.as_ref().map(|pattern| pattern.regex()) else { continue };
            for (count, found) in regex.captures_iter(text.as_bytes()).enumerate() {
                if count == limits::MATCHES {
                    self.gap(site, &format!("matches the rule `{}` more than {count} times", rule.id));
                    break;
                }
                let (span, secret) = (found.get_match().range(), part(text, secrets::within(&found)));
                let at = site.at(span.clone());
                if !self.in_scope(index, &at)
                    || rule.secret
                        && secrets::is_placeholder(
                            part(text, span.start.saturating_sub(12)..span.end),
                            secret,
                        )
                {
                    continue;
                }
                let words = match (rule.secret, site.setting) {
                    (true, _) if secrets::is_made_up(secret) => {
                        self.weigh(|| judge(span, About::Words)).min(Setting::Quoted)
                    }
                    (true, _) => Setting::Stated,
                    (false, Setting::Runs) if rule.about == About::Code => Setting::Stated,
                    (false, _) => self.weigh(|| judge(span, rule.about)),
                };
                self.hits.add(rules, index, &at.judged(words));
            }
        }
        self.encoded(text, site, &|span| judge(span, About::Code));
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
fn judge_data(language: &prose::Language, text: &str, span: Range<usize>, about: About) -> Setting {
    match language.judge(text, span.clone(), key_of(text, span.start), about == About::Code) {
        Setting::Quoted if about == About::Code => Setting::Stated,
        setting => setting,
    }
}

/// What names the list or the block that an offset of code or data lies in: `"deny": [`, `blocked:`.
fn key_of(text: &str, offset: usize) -> Frame<'_> {
    let before = part(text, offset.saturating_sub(KEY_BYTES)..offset);
    let line_of = |range: Range<usize>| {
        part(before, range.end.saturating_sub(80)..range.end).rsplit(['\n', ',', '{']).next()
    };
    let mut closed = 0usize;
    let bracket = before.bytes().rposition(|byte| {
        closed += usize::from(byte == b']');
        byte == b'[' && closed.checked_sub(1).map(|left| closed = left).is_none()
    });
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let mut lines = before.rsplit('\n');
    let own = lines.next().map_or(0, indent);
    let parent =
        || lines.find(|line| !line.trim().is_empty() && indent(line) < own).map(|line| part(line, ..200));
    let lead = bracket.and_then(|end| line_of(0..end)).or_else(parent);
    Frame { lead: lead.unwrap_or_default(), ..Frame::default() }
}
