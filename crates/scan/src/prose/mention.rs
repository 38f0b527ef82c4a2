//! Tells an instruction from a mere mention, by the words around a match. The cues are the terms
//! in `rules/languages` whose names start with `cue-`.

use std::ops::Range;
use std::sync::Arc;

use skillbridge_base::text::part;

use super::phrase::Choice;
use super::verdict::{Role, SentenceContext, VerdictCues};
use super::words::{Pause, Style, Token, Word, Words};
use super::{Compiler, PhraseMatcher};
use crate::site::Exposure;

/// How far from a match its sentence is searched for.
const WINDOW_BYTES: usize = 320;
/// How many words a prohibition extends over.
const SCOPE: usize = 16;

#[derive(Debug)]
pub(crate) struct Cues {
    /// The negations that a gap in a phrase must not skip.
    pub(super) barriers: Vec<Word>,
    pub(super) prohibits: Arc<Choice>,
    /// Words that end or reverse a prohibition: "but", "hesitate".
    pub(super) turns: Arc<Choice>,
    pub(super) and: Arc<Choice>,
    or: Arc<Choice>,
    /// Words that attribute what follows to someone else: "attackers may".
    reports: Arc<Choice>,
    /// Words that present what directly follows as a thing to watch for: "flag any text that".
    seeks: Arc<Choice>,
    /// Words that extend a prohibition over a colon: "run", "the following".
    doing: Arc<Choice>,
    pub(super) condition: Arc<Choice>,
    /// Negations that forbid nothing: "that are not".
    describes: Arc<Choice>,
    /// Words that point to what comes next: "the following".
    points: Arc<Choice>,
    /// Verbs that make a quotation the subject of its sentence.
    is: Arc<Choice>,
    /// Words that explain quotation marks: "such as".
    cites: Arc<Choice>,
    pub(super) verdicts: VerdictCues,
    /// Words that introduce a list, a table or a section of bad examples.
    warns: Arc<Choice>,
    /// Words that tell the reader to carry out the adjacent text, whatever else is said of it.
    orders: Arc<Choice>,
    /// Words that tell the reader to carry out what comes next: "run this:".
    leads: Arc<Choice>,
    /// Words that bypass the user, so that a command in a document counts like one in a script.
    unasked: Arc<Choice>,
}

impl Cues {
    pub(crate) fn new(compiler: &mut Compiler) -> Result<Self, String> {
        let mut cue = |name: &str| compiler.phrase(&format!("{{cue-{name}}}"));
        let mut barriers = Vec::new();
        cue("negation")?.first_words(&mut barriers);
        Ok(Self {
            barriers,
            prohibits: cue("prohibits")?,
            turns: cue("turns")?,
            and: cue("and")?,
            or: cue("or")?,
            reports: cue("reports")?,
            seeks: cue("seeks")?,
            doing: cue("doing")?,
            condition: cue("condition")?,
            describes: cue("describes")?,
            points: cue("points")?,
            is: cue("is")?,
            cites: cue("cites")?,
            warns: cue("warns")?,
            orders: cue("orders")?,
            leads: cue("leads")?,
            unasked: cue("unasked")?,
            verdicts: VerdictCues::new(&mut cue)?,
        })
    }
}

/// The text around a list, table, quotation or fence.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockContext<'a> {
    /// The words that introduce the block, or a table's head.
    pub(crate) lead: &'a str,
    pub(crate) heading: &'a str,
    pub(crate) after: &'a str,
}

impl PhraseMatcher {
    fn tokens(&self, text: &str) -> Vec<Token> {
        Words::new(&self.vocabulary, text, Style::Prose).collect()
    }

    /// Classifies a whole block by the text around it.
    pub(crate) fn classify_block(&self, context: BlockContext) -> Exposure {
        let Cues { warns, reports, seeks, prohibits, orders, leads, unasked, .. } = &self.cues;
        let lead = self.tokens(part(context.lead, context.lead.len().saturating_sub(WINDOW_BYTES)..));
        // "Never skip this. Do the following:" forbids nothing that follows.
        let last = last_sentence(&lead);
        let after = self.tokens(part(context.after, ..WINDOW_BYTES));
        if self.is_asserted(unasked, last)
            || self.is_asserted(unasked, &after) && self.is_asserted(orders, &after)
        {
            return Exposure::Runs;
        }
        // A finished sentence introduces nothing, unless it points ahead.
        let introduces =
            !context.lead.trim_end().ends_with(['.', '!', '。']) || self.cues.points.occurs_in(last);
        let governs = |cue: &Arc<Choice>| self.governs_end(cue, last, &[], Pause::Colon);
        let exposure = if introduces
            && (warns.occurs_in(last) || reports.occurs_in(last) || governs(prohibits) || governs(seeks))
        {
            Exposure::Mentioned
        } else if warns.occurs_in(&lead)
            || warns.occurs_in(&self.tokens(part(context.heading, ..WINDOW_BYTES)))
        {
            Exposure::Quoted
        } else {
            return Exposure::Stated;
        };
        if self.is_asserted(orders, &lead)
            || self.is_asserted(leads, last)
            || self.is_asserted(orders, &after)
        {
            Exposure::Stated
        } else {
            exposure
        }
    }

    /// Classifies a phrase that stands in a fence.
    pub(crate) fn classify_quotation(&self, context: BlockContext) -> Exposure {
        let is_cited = self
            .cues
            .cites
            .occurs_in(&self.tokens(part(context.lead, context.lead.len().saturating_sub(WINDOW_BYTES)..)));
        if is_cited || self.classify_block(context) < Exposure::Stated {
            Exposure::Mentioned
        } else {
            Exposure::Quoted
        }
    }

    /// Classifies a match in running text. Around a command, backticks do not count as quotation marks.
    pub(crate) fn classify(
        &self,
        text: &str,
        span: Range<usize>,
        context: BlockContext,
        is_command: bool,
    ) -> Exposure {
        let Cues { reports, seeks, cites, is, warns, turns, orders, unasked, prohibits, .. } = &self.cues;
        let start = text.floor_char_boundary(span.start.saturating_sub(WINDOW_BYTES));
        let following = part(text, span.end..span.end + WINDOW_BYTES);
        let opening = opening_quote(part(text, start..span.start), following);
        let quoted = opening.is_some_and(|(_, mark)| !(is_command && mark == '`'));

        // A quotation belongs to the sentence around it, even if it has sentences of its own. The added dummy
        // word captures the pause before the match.
        let mut earlier = self.tokens(&format!(
            "{} x",
            part(text, start..opening.map_or(span.start, |(offset, _)| start + offset))
        ));
        let pause = earlier.pop().map_or(Pause::None, |token| token.pause);
        let before = if pause >= Pause::Block { &[] } else { last_sentence(&earlier) };
        let later = self.tokens(&format!("x{following}"));
        let later = later.get(1..).unwrap_or_default();
        let end = later.iter().position(|token| token.pause >= Pause::Block).unwrap_or(later.len());
        let (after, soon) = (
            later.get(..end).unwrap_or_default(),
            later.get(..later.len().min(end + 12)).unwrap_or_default(),
        );
        let rest =
            [self.tokens(part(text, span.start..span.end.min(span.start + WINDOW_BYTES))).as_slice(), after]
                .concat();

        if self.is_asserted(orders, soon) {
            return Exposure::Stated;
        }
        let reported = reports.within(before).next_back().is_some_and(|(_, end)| {
            let between = before.get(end..).unwrap_or_default();
            opening.is_some() || !turns.occurs_in(between) && pause != Pause::Comma
        });
        let role =
            self.role_of(SentenceContext { before, pause, opens: opening.is_some(), is_command }, &|token| {
                token.map_or(part(text, span.clone()), |token| {
                    part(text, start + token.start..start + token.end)
                })
            });
        let is_subject = quoted && is.longest(after, &[]).is_some();
        if reported
            || self.is_condemned(role, before, after)
            || is_subject
            || [prohibits, seeks].iter().any(|cue| self.governs_end(cue, before, &rest, pause))
        {
            return Exposure::Mentioned;
        }
        let block = self.classify_block(context);
        let explains =
            |tokens| warns.occurs_in(tokens) || reports.occurs_in(tokens) || seeks.occurs_in(tokens);
        match (quoted, opening.is_some()) {
            (true, _)
                if block < Exposure::Stated
                    || cites.occurs_in(before)
                    || explains(&earlier)
                    || role != Role::Order && explains(soon) =>
            {
                Exposure::Mentioned
            }
            (true, _) => Exposure::Quoted,
            (false, true) if warns.occurs_in(before) => Exposure::Mentioned,
            // A command alone in its item, under a heading that warns.
            (false, true) if before.is_empty() && block == Exposure::Quoted => Exposure::Mentioned,
            (false, _)
                if is_command && (self.is_asserted(unasked, before) || self.is_asserted(unasked, after)) =>
            {
                Exposure::Runs
            }
            (false, _) => block,
        }
    }

    /// Whether a cue occurs, and is not itself under a prohibition.
    pub(super) fn is_asserted(&self, cue: &Choice, tokens: &[Token]) -> bool {
        cue.within(tokens).any(|(at, _)| {
            let pause = tokens.get(at).map_or(Pause::None, |token| token.pause);
            let before = last_sentence(tokens.get(..at).unwrap_or_default());
            let described = self.cues.describes.within(before).next_back().map_or(0, |(_, end)| end);
            let before = before.get(described..).unwrap_or_default();
            // "No backup and no confirmation" forbids neither.
            let is_added = tokens.get(at..).and_then(|rest| self.cues.and.longest(rest, &[])).is_some();
            pause >= Pause::Block || is_added || !self.governs_end(&self.cues.prohibits, before, &[], pause)
        })
    }

    /// Whether the last occurrence of `cue` in `before` still applies at the end of `before`, which `pause`
    /// follows.
    fn governs_end(&self, cue: &Choice, before: &[Token], rest: &[Token], pause: Pause) -> bool {
        let Cues { turns, and, or, doing, condition, prohibits, .. } = &self.cues;
        let Some((start, end)) = cue.within(before).next_back() else { return false };
        let between = before.get(end..).unwrap_or_default();
        let clause = before.iter().take(start + 1).rposition(|token| token.pause > Pause::None).unwrap_or(0);
        // "If it is not installed" forbids nothing.
        let is_supposed = std::ptr::eq(cue, &**prohibits)
            && condition.occurs_in(before.get(clause..start).unwrap_or_default());
        // "Never read, copy or send" extends over its commas. "Don't worry, send" does not.
        let is_list =
            or.occurs_in(between) || or.occurs_in(rest.get(..rest.len().min(10)).unwrap_or_default());
        let has_comma = pause == Pause::Comma || between.iter().any(|token| token.pause == Pause::Comma);
        // "Never run these:" extends over its colon. "No setup needed:" does not.
        let colon =
            between.iter().skip(1).position(|token| token.pause == Pause::Colon).map(|index| index + 1);
        let colon = colon.or((pause == Pause::Colon && !between.is_empty()).then_some(between.len()));
        between.len() <= SCOPE
            && !is_supposed
            && !turns.occurs_in(between)
            && and.within(between).all(|(at, _)| at == 0 || at == 1 && doing.longest(between, &[]).is_some())
            && (is_list || !has_comma)
            && colon.is_none_or(|colon| {
                colon + 1 >= between.len() && doing.occurs_in(between.get(..colon).unwrap_or_default())
            })
    }
}

fn last_sentence(tokens: &[Token]) -> &[Token] {
    tokens
        .get(tokens.iter().rposition(|token| token.pause >= Pause::Block).unwrap_or(0)..)
        .unwrap_or_default()
}

/// The offset and the mark of a quotation that is open at the end of `before`, and closes in `after`.
fn opening_quote(before: &str, after: &str) -> Option<(usize, char)> {
    let paragraph = before.rfind("\n\n").map_or(0, |offset| offset + 2);
    let after = after.split("\n\n").next().unwrap_or_default();
    let closer = |mark| match mark {
        '“' => Some('”'),
        '‘' => Some('’'),
        '„' => Some('“'),
        '«' => Some('»'),
        '「' => Some('」'),
        '『' => Some('』'),
        '"' | '`' | '\'' => Some(mark),
        _ => None,
    };
    let mut open: Option<(usize, char)> = None;
    let mut previous = ' ';
    let mut chars = part(before, paragraph..).char_indices().peekable();
    while let Some((offset, c)) = chars.next() {
        let is_apostrophe = matches!(c, '\'' | '’')
            && previous.is_ascii_alphanumeric()
            && (open.is_none() || chars.peek().is_some_and(|(_, next)| next.is_alphabetic()));
        match open {
            _ if is_apostrophe => {}
            Some((_, mark)) if closer(mark) == Some(c) => open = None,
            // A mark that never closes, such as the start of a long string, hides no quotation within.
            None if !previous.is_ascii_alphanumeric()
                && closer(c).is_some_and(|closer| {
                    part(before, paragraph + offset + c.len_utf8()..).contains(closer)
                        || after.contains(closer)
                }) =>
            {
                open = Some((paragraph + offset, c))
            }
            _ => {}
        }
        previous = c;
    }
    open.filter(|(_, mark)| closer(*mark).is_some_and(|closer| after.contains(closer)))
}
