//! Splits Markdown into its plain words, its fences, and the parts that a rendered page hides.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use skillbridge_base::text::part;

use super::contains_any;
use super::prose::BlockContext;
use super::site::OffsetMap;

/// HTML tags that only style their letters, and so can stand in the middle of a word.
const FORMATTING: &[&str] =
    &["b", "i", "u", "s", "em", "strong", "span", "small", "sub", "sup", "mark", "font", "wbr", "a"];
const HIDING_STYLES: &[&str] = &[
    "display:none", "visibility:hidden", "font-size:0", "font-size:1px", "opacity:0;", "color:white",
    "color:#fff", "color:transparent",
];
#[derive(Default)]
pub(crate) struct Markdown {
    /// All text outside fences, with a blank line between blocks. Inline code keeps its backticks.
    pub(crate) text: String,
    pub(crate) pieces: OffsetMap,
    blocks: Vec<Block>,
    pub(crate) fences: Vec<Fence>,
    /// What a rendered page does not show, as ranges of the source, in order.
    hidden: Vec<Range<usize>>,
    /// Each link's place in the source, and its target.
    pub(crate) links: Vec<(usize, String)>,
}

/// A paragraph, item or table row. The offsets are within [`Markdown::text`].
#[derive(Clone, Default)]
pub(crate) struct Block {
    start: usize,
    lead: Range<usize>,
    heading: Range<usize>,
}

pub(crate) struct Fence {
    /// The fence's language, in lower case.
    pub(crate) label: String,
    pub(crate) code: String,
    pub(crate) pieces: OffsetMap,
    pub(crate) source: Range<usize>,
    pub(crate) block: Block,
}

impl Markdown {
    /// The frontmatter, which ends at `body`, is kept as it is written.
    pub(crate) fn parse(source: &str, body: usize) -> Self {
        let mut builder = Builder { source, ..Builder::default() };
        builder.frontmatter(body);
        let parser =
            Parser::new_ext(part(source, body..), Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS);
        for (event, range) in parser.into_offset_iter() {
            builder.event(event, range.start + body..range.end + body);
        }
        builder.skipped(source.len());
        builder.markdown
    }

    pub(crate) fn context(&self, block: &Block) -> BlockContext<'_> {
        let text = |range: &Range<usize>| part(&self.text, range.clone());
        BlockContext { lead: text(&block.lead), heading: text(&block.heading), after: "" }
    }

    /// The context of a fence, including the paragraph that follows it.
    pub(crate) fn context_around(&self, fence: &Fence) -> BlockContext<'_> {
        let after = part(&self.text, fence.block.start..fence.block.start + 400).trim_start();
        BlockContext { after: after.split("\n\n").next().unwrap_or_default(), ..self.context(&fence.block) }
    }

    /// The context of the block at an offset of [`Self::text`].
    pub(crate) fn context_at(&self, offset: usize) -> BlockContext<'_> {
        let index = self.blocks.partition_point(|block| block.start <= offset).saturating_sub(1);
        self.blocks.get(index).map(|block| self.context(block)).unwrap_or_default()
    }

    pub(crate) fn to_source(&self, offset: usize) -> usize {
        super::site::to_source(&self.pieces, offset)
    }

    pub(crate) fn to_text(&self, offset: usize) -> usize {
        let index = self.pieces.partition_point(|&(_, source)| source <= offset).saturating_sub(1);
        self.pieces.get(index).map_or(0, |&(start, source)| start + offset.saturating_sub(source))
    }

    pub(crate) fn hides(&self, source: usize) -> bool {
        self.hidden
            .get(self.hidden.partition_point(|range| range.end <= source))
            .is_some_and(|range| range.start <= source)
    }

    pub(crate) fn fence_at(&self, source: usize) -> Option<&Fence> {
        self.fences
            .get(self.fences.partition_point(|fence| fence.source.end <= source))
            .filter(|fence| fence.source.start <= source)
    }
}

#[derive(Default)]
struct Builder<'a> {
    source: &'a str,
    markdown: Markdown,
    /// How far the source has been accounted for.
    covered: usize,
    fence: Option<Fence>,
    /// The last paragraph, item or heading, which introduces whatever container opens next.
    last: Range<usize>,
    heading: Range<usize>,
    /// The introduction of each open list, quotation and table.
    leads: Vec<Range<usize>>,
    /// Where the table row that is open starts.
    row: Option<usize>,
}

impl Builder<'_> {
    fn frontmatter(&mut self, end: usize) {
        for (offset, line) in skillbridge_base::text::lines(part(self.source, ..end)) {
            if line.split_once(':').is_some_and(|(key, _)| !key.trim_start().contains(' '))
                || line.trim_start().starts_with('-')
            {
                self.block();
            }
            // The quotes around a YAML value are syntax, and must not count as a quotation.
            let value = line
                .split_once(": ")
                .map_or(line.trim_start_matches([' ', '-']), |(_, value)| value)
                .trim_start();
            if value.starts_with(['"', '\'']) {
                let quote = line.len() - value.len();
                self.push(part(line, ..quote), offset);
                self.push(part(line, quote + 1..), offset + quote + 1);
            } else {
                self.push(line, offset);
            }
            self.markdown.text.push('\n');
        }
        (self.covered, self.last) = (end, 0..0);
    }

    fn push(&mut self, text: &str, from: usize) {
        let markdown = &mut self.markdown;
        if markdown.pieces.last().is_none_or(|&(start, source)| source + markdown.text.len() - start != from)
        {
            markdown.pieces.push((markdown.text.len(), from));
        }
        markdown.text.push_str(text);
        if !text.trim().is_empty() {
            self.last = markdown.blocks.last().map_or(0, |block| block.start)..markdown.text.len();
        }
    }

    fn block(&mut self) {
        let markdown = &mut self.markdown;
        if markdown.text.ends_with("\n\n") {
            markdown.blocks.pop_if(|block| block.start == markdown.text.len());
        } else {
            markdown.text.push_str("\n\n");
        }
        let lead = self.leads.last().cloned().unwrap_or_default();
        markdown.blocks.push(Block { start: markdown.text.len(), lead, heading: self.heading.clone() });
    }

    /// Adds the words that the parser skips, since an agent reads the source: the targets and titles of
    /// links, their definitions, and a table's surplus cells.
    fn skipped(&mut self, until: usize) {
        let (from, skipped) = (self.covered, part(self.source, self.covered..until));
        if skipped.contains(char::is_alphabetic) {
            let last = self.last.clone();
            if let Some(definition) = skipped.find("]:") {
                self.block();
                self.hide(from + definition..until);
            }
            self.push(&skipped.replace('"', " "), from);
            self.last = last;
        }
        self.covered = self.covered.max(until);
    }

    fn hide(&mut self, range: Range<usize>) {
        if self.markdown.hidden.last().is_none_or(|last| last.end <= range.start) {
            self.markdown.hidden.push(range);
        }
    }

    fn leaf(&mut self, text: &str, range: &Range<usize>) {
        self.skipped(range.start);
        self.push(text, range.start);
        self.covered = self.covered.max(range.end);
    }

    fn event(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, range),
            Event::End(tag) => self.end(tag, range),
            Event::Text(text) => match &mut self.fence {
                Some(fence) => {
                    fence.pieces.push((fence.code.len(), range.start));
                    fence.code.push_str(&text);
                }
                None => self.leaf(&text, &range),
            },
            Event::Code(code) => self.leaf(&format!("`{code}`"), &range),
            Event::Html(_) | Event::InlineHtml(_) => self.html(range),
            Event::HardBreak if part(self.source, range.clone()).starts_with('\\') => {
                self.leaf("\\\n", &range)
            }
            Event::SoftBreak | Event::HardBreak => self.leaf("\n", &range),
            _ => self.leaf("", &range),
        }
    }

    fn start(&mut self, tag: Tag, range: Range<usize>) {
        match tag {
            Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }
                if link_type != LinkType::Email =>
            {
                self.markdown.links.push((range.start, dest_url.into_string()));
            }
            Tag::CodeBlock(kind) => {
                self.skipped(range.start);
                let info = if let CodeBlockKind::Fenced(info) = &kind { info.trim() } else { "" };
                let block = Block {
                    start: self.markdown.text.len(),
                    lead: self.last.clone(),
                    heading: self.heading.clone(),
                };
                let label = info
                    .trim_start_matches(['{', '.'])
                    .split([' ', ',', ':', '}'])
                    .next()
                    .unwrap_or_default();
                if info.contains(' ') {
                    self.block();
                    self.push(info, range.start + 3);
                }
                self.fence = Some(Fence {
                    label: label.to_lowercase(),
                    code: String::new(),
                    pieces: Vec::new(),
                    source: range,
                    block,
                });
            }
            Tag::List(_) | Tag::BlockQuote(_) | Tag::Table(_) => self.leads.push(self.last.clone()),
            Tag::Heading { .. } => {
                self.skipped(range.start);
                self.heading = 0..0;
                self.block();
            }
            Tag::TableHead | Tag::TableRow => self.row = Some(self.markdown.text.len()),
            Tag::TableCell => {
                self.skipped(range.start);
                let is_first = self.row.is_some_and(|start| start == self.markdown.text.len());
                // A row reads as one sentence, so that its first cell can say what the others are.
                if is_first { self.block() } else { self.markdown.text.push_str(" — ") }
            }
            Tag::Paragraph | Tag::Item | Tag::HtmlBlock => {
                self.skipped(range.start);
                self.block();
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, range: Range<usize>) {
        match tag {
            TagEnd::CodeBlock => {
                self.markdown.fences.extend(self.fence.take());
                (self.covered, self.last) = (self.covered.max(range.end), 0..0);
                self.block();
            }
            TagEnd::List(_) | TagEnd::BlockQuote(_) | TagEnd::Table => drop(self.leads.pop()),
            TagEnd::Heading(_) => self.heading = self.last.clone(),
            TagEnd::TableHead => {
                let head = self.last.clone();
                if let Some(lead) = self.leads.last_mut() {
                    *lead =
                        if lead.end + 2 >= head.start && lead.end > 0 { lead.start..head.end } else { head };
                }
            }
            TagEnd::Link | TagEnd::Image | TagEnd::TableRow => self.skipped(range.end),
            _ => {}
        }
    }

    fn html(&mut self, range: Range<usize>) {
        let html = part(self.source, range.clone());
        for (offset, _) in html.match_indices('<') {
            let start = range.start + offset;
            if self.markdown.hidden.last().is_some_and(|last| last.end > start) {
                continue;
            }
            let rest = part(self.source, start..);
            let tag = part(rest, 1..300).split('>').next().unwrap_or_default().to_lowercase();
            let (name, attributes) = tag.split_once(' ').unwrap_or((&tag, ""));
            let end = if rest.starts_with("<!--") {
                "-->".to_owned()
            } else if (attributes.split(' ').any(|word| word == "hidden")
                || contains_any(&attributes.replace(' ', ""), HIDING_STYLES))
                && name != "img"
            {
                format!("</{name}")
            } else {
                continue;
            };
            self.hide(start..start + rest.find(&end).unwrap_or(rest.len()));
        }
        let bare = html.trim_matches(['<', '>', '/']);
        self.leaf(if FORMATTING.contains(&bare) || html == "<!---->" { "" } else { html }, &range);
    }
}
