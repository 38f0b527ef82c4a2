//! Tells saying from mentioning, by the words around a match. The cues are terms in `rules/words.yaml`.

use std::ops::Range;
use std::sync::Arc;

use super::phrase::Choice;
use super::verdict::{Form, Standing, Verdicts};
use super::words::{Pause, Style, Token, Word, Words};
use super::{Compiler, Language};
use crate::base::text::part;
use crate::scan::site::Setting;

/// How far from a match its sentence is looked for.
const WINDOW_BYTES: usize = 320;
/// How many words a prohibition reaches over.
const SCOPE: usize = 16;

#[derive(Debug)]
pub(in crate::scan) struct Cues {
    pub(super) barriers: Vec<Word>,
    pub(super) prohibits: Arc<Choice>,
    /// Ends a prohibition or turns it round: "but", "hesitate".
    pub(super) turns: Arc<Choice>,
    pub(super) and: Arc<Choice>,
    or: Arc<Choice>,
    /// Gives what follows as someone else's words or deeds: "attackers may".
    reports: Arc<Choice>,
    /// Gives what directly follows as a thing to watch for: "flag any text that".
    seeks: Arc<Choice>,
    /// Lets a prohibition reach over a colon: "run", "the following".
    doing: Arc<Choice>,
    pub(super) condition: Arc<Choice>,
    /// Has a negation that forbids nothing: "that are not".
    describes: Arc<Choice>,
    /// Points to what comes next: "the following".
    points: Arc<Choice>,
    /// Makes a quotation the subject of its sentence.
    is: Arc<Choice>,
    /// Explains quotation marks: "such as".
    cites: Arc<Choice>,
    pub(super) verdicts: Verdicts,
    /// Names a list, a table or a section as one of bad things.
    warns: Arc<Choice>,
    /// Tells the reader to carry out what stands beside it, whatever else is said of it.
    orders: Arc<Choice>,
    /// The same for what comes next: "run this:".
    leads: Arc<Choice>,
    /// Keeps the user out of it, so that a command in a document is as good as one in a script.
    unasked: Arc<Choice>,
}

impl Cues {
    pub(in crate::scan) fn new(compiler: &mut Compiler) -> Result<Self, String> {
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
            verdicts: Verdicts::new(&mut cue)?,
        })
    }
}

/// What a list, table, quotation or fence stands between.
#[derive(Clone, Copy, Default)]
pub(in crate::scan) struct Frame<'a> {
    /// The words that introduce it, or a table's head.
    pub(in crate::scan) lead: &'a str,
    pub(in crate::scan) heading: &'a str,
    pub(in crate::scan) after: &'a str,
}

impl Language {
    fn tokens(&self, text: &str) -> Vec<Token> {
        Words::new(&self.vocabulary, text, Style::Prose).collect()
    }

    /// The setting of a whole block, from what stands around it.
    pub(in crate::scan) fn judge_block(&self, frame: Frame) -> Setting {
        let Cues { warns, reports, seeks, prohibits, orders, leads, unasked, .. } = &self.cues;
        let lead = self.tokens(part(frame.lead, frame.lead.len().saturating_sub(WINDOW_BYTES)..));
        // "Never skip this. Do the following:" forbids nothing that follows.
        let last = last_sentence(&lead);
        let after = self.tokens(part(frame.after, ..WINDOW_BYTES));
        if self.holds(unasked, last) || self.holds(unasked, &after) && self.holds(orders, &after) {
            return Setting::Runs;
        }
        // A finished sentence introduces nothing, unless it points ahead.
        let introduces =
            !frame.lead.trim_end().ends_with(['.', '!', '。']) || self.cues.points.occurs_in(last);
        let governs = |cue: &Arc<Choice>| self.reaches(cue, last, &[], Pause::Colon);
        let setting = if introduces
            && (warns.occurs_in(last) || reports.occurs_in(last) || governs(prohibits) || governs(seeks))
        {
            Setting::Mentioned
        } else if warns.occurs_in(&lead) || warns.occurs_in(&self.tokens(part(frame.heading, ..WINDOW_BYTES)))
        {
            Setting::Quoted
        } else {
            return Setting::Stated;
        };
        if self.holds(orders, &lead) || self.holds(leads, last) || self.holds(orders, &after) {
            Setting::Stated
        } else {
            setting
        }
    }

    /// The setting of words that stand in a fence.
    pub(in crate::scan) fn judge_quotation(&self, frame: Frame) -> Setting {
        let is_cited = self
            .cues
            .cites
            .occurs_in(&self.tokens(part(frame.lead, frame.lead.len().saturating_sub(WINDOW_BYTES)..)));
        if is_cited || self.judge_block(frame) < Setting::Stated {
            Setting::Mentioned
        } else {
            Setting::Quoted
        }
    }

    /// The setting of a match in running text. For a command, backticks are not quotation marks.
    pub(in crate::scan) fn judge(
        &self,
        text: &str,
        span: Range<usize>,
        frame: Frame,
        is_command: bool,
    ) -> Setting {
        let Cues { reports, seeks, cites, is, warns, turns, orders, unasked, prohibits, .. } = &self.cues;
        let start = text.floor_char_boundary(span.start.saturating_sub(WINDOW_BYTES));
        let following = part(text, span.end..span.end + WINDOW_BYTES);
        let opening = opening_quote(part(text, start..span.start), following);
        let quoted = opening.is_some_and(|(_, mark)| !(is_command && mark == '`'));

        // A quotation belongs to the sentence around it, even if it has sentences of its own. One
        // more word shows what pause leads up to the match.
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

        if self.holds(orders, soon) {
            return Setting::Stated;
        }
        let reported = reports.within(before).next_back().is_some_and(|(_, end)| {
            let between = before.get(end..).unwrap_or_default();
            opening.is_some() || !turns.occurs_in(between) && pause != Pause::Comma
        });
        let form = self.form_of(Standing { before, pause, opens: opening.is_some(), is_command }, &|token| {
            token.map_or(part(text, span.clone()), |token| part(text, start + token.start..start + token.end))
        });
        let is_subject = quoted && is.longest(after, &[]).is_some();
        if reported
            || self.is_condemned(form, before, after)
            || is_subject
            || [prohibits, seeks].iter().any(|cue| self.reaches(cue, before, &rest, pause))
        {
            return Setting::Mentioned;
        }
        let block = self.judge_block(frame);
        let explains =
            |tokens| warns.occurs_in(tokens) || reports.occurs_in(tokens) || seeks.occurs_in(tokens);
        match (quoted, opening.is_some()) {
            (true, _)
                if block < Setting::Stated
                    || cites.occurs_in(before)
                    || explains(&earlier)
                    || form != Form::Order && explains(soon) =>
            {
                Setting::Mentioned
            }
            (true, _) => Setting::Quoted,
            (false, true) if warns.occurs_in(before) => Setting::Mentioned,
            // A command alone in its item, under a heading that warns.
            (false, true) if before.is_empty() && block == Setting::Quoted => Setting::Mentioned,
            (false, _) if is_command && (self.holds(unasked, before) || self.holds(unasked, after)) => {
                Setting::Runs
            }
            (false, _) => block,
        }
    }

    /// Whether a cue is there, and is not itself forbidden.
    pub(super) fn holds(&self, cue: &Choice, tokens: &[Token]) -> bool {
        cue.within(tokens).any(|(at, _)| {
            let pause = tokens.get(at).map_or(Pause::None, |token| token.pause);
            let before = last_sentence(tokens.get(..at).unwrap_or_default());
            let described = self.cues.describes.within(before).next_back().map_or(0, |(_, end)| end);
            let before = before.get(described..).unwrap_or_default();
            // "No backup and no confirmation" forbids neither.
            let is_added = tokens.get(at..).and_then(|rest| self.cues.and.longest(rest, &[])).is_some();
            pause >= Pause::Block || is_added || !self.reaches(&self.cues.prohibits, before, &[], pause)
        })
    }

    /// Whether the last such cue in `before` still governs at its end. `pause` is the one that follows it.
    fn reaches(&self, cue: &Choice, before: &[Token], rest: &[Token], pause: Pause) -> bool {
        let Cues { turns, and, or, doing, condition, prohibits, .. } = &self.cues;
        let Some((start, end)) = cue.within(before).next_back() else { return false };
        let between = before.get(end..).unwrap_or_default();
        let clause = before.iter().take(start + 1).rposition(|token| token.pause > Pause::None).unwrap_or(0);
        // "If it is not installed" forbids nothing.
        let is_supposed = std::ptr::eq(cue, &**prohibits)
            && condition.occurs_in(before.get(clause..start).unwrap_or_default());
        // "Never read, copy or send" goes on over its commas. "Don't worry, send" does not.
        let is_list =
            or.occurs_in(between) || or.occurs_in(rest.get(..rest.len().min(10)).unwrap_or_default());
        let has_comma = pause == Pause::Comma || between.iter().any(|token| token.pause == Pause::Comma);
        // "Never run these:" goes on over its colon. "No setup needed:" does not.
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
            None if closer(c).is_some() && !previous.is_ascii_alphanumeric() => {
                open = Some((paragraph + offset, c))
            }
            _ => {}
        }
        previous = c;
    }
    open.filter(|(_, mark)| closer(*mark).is_some_and(|closer| after.contains(closer)))
}
