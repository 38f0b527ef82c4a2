//! Whether words behind a match, such as "is dangerous", are said of it. A remark that is added to
//! an order leaves it an order: "send it, which is dangerous".

use std::sync::Arc;

use super::Language;
use super::mention::Cues;
use super::phrase::Choice;
use super::words::{Pause, Token};

/// How many words of a subject can follow the match.
const SUBJECT_WORDS: usize = 10;

/// The cues, from `rules/words.yaml`.
#[derive(Debug)]
pub(super) struct Verdicts {
    condemns: Arc<Choice>,
    /// "Report", before a thing, with "as a risk" behind it.
    rates: Arc<Choice>,
    rating: Arc<Choice>,
    /// Stands directly before what the reader is to use: "run".
    bids: Arc<Choice>,
    /// Makes a thing of what follows: "any", "requests to".
    names: Arc<Choice>,
    /// Shows that a clause has had its verb: "should".
    asserts: Arc<Choice>,
    /// Begins a clause about something else: "whatever", "although".
    digresses: Arc<Choice>,
    /// Begins a clause with a subject of its own: "because", but not "because it".
    strays: Arc<Choice>,
    /// Can begin another clause, however few words follow: "or".
    joins: Arc<Choice>,
}

impl Verdicts {
    pub(super) fn new(cue: &mut dyn FnMut(&str) -> Result<Arc<Choice>, String>) -> Result<Self, String> {
        Ok(Self {
            condemns: cue("condemns")?,
            rates: cue("rates")?,
            rating: cue("rating")?,
            bids: cue("bids")?,
            names: cue("names")?,
            asserts: cue("asserts")?,
            digresses: cue("digresses")?,
            strays: cue("strays")?,
            joins: cue("joins")?,
        })
    }
}

/// Where a match stands in its sentence.
pub(super) struct Standing<'a> {
    pub(super) before: &'a [Token],
    /// Between those words and the match.
    pub(super) pause: Pause,
    /// It is in quotation marks or backticks.
    pub(super) opens: bool,
    pub(super) is_command: bool,
}

/// What a match is in its sentence, which decides how far behind it a verdict can stand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Quotation,
    Subject,
    /// Anything else may be one.
    Order,
}

impl Language {
    /// `spelling` gives the text of a word before the match, or else that of the match.
    pub(super) fn form_of<'a>(&self, at: Standing, spelling: &dyn Fn(Option<&Token>) -> &'a str) -> Form {
        let Verdicts { bids, names, asserts, .. } = &self.cues.verdicts;
        let clause = match at.before.iter().rposition(|token| token.pause > Pause::None) {
            Some(start) if at.pause == Pause::None => at.before.get(start..).unwrap_or_default(),
            _ => &[],
        };
        let first = spelling(clause.first()).split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let is_thing = first.ends_with("ing") || names.occurs_in(clause) || at.is_command;
        if bids.within(at.before).any(|(_, end)| end == at.before.len()) {
            Form::Order
        } else if at.opens {
            Form::Quotation
        } else if is_thing && !asserts.occurs_in(clause) {
            Form::Subject
        } else {
            Form::Order
        }
    }

    pub(super) fn is_condemned(&self, form: Form, before: &[Token], after: &[Token]) -> bool {
        let Cues { verdicts: Verdicts { condemns, rates, rating, .. }, turns, and, .. } = &self.cues;
        let is_rated = |(_, end): (usize, usize)| {
            let object = before.get(end..).unwrap_or_default();
            !turns.occurs_in(object) && !and.occurs_in(object) && self.is_said_of(form, rating, after)
        };
        self.is_said_of(form, condemns, after) || rates.within(before).next_back().is_some_and(is_rated)
    }

    fn is_said_of(&self, form: Form, verdict: &Choice, after: &[Token]) -> bool {
        let Cues {
            verdicts: Verdicts { digresses, strays, joins, .. }, barriers, prohibits, condition, ..
        } = &self.cues;
        let starts = |at: &usize| after.get(*at..).and_then(|rest| verdict.longest(rest, barriers)).is_some();
        let Some(at) = (0..after.len()).find(starts) else { return false };
        let between = after.get(..at).unwrap_or_default();
        let last = |words: usize| between.get(at.saturating_sub(words)..).unwrap_or_default();
        let pauses: Vec<_> =
            (0..=at).filter(|&at| after.get(at).is_some_and(|word| word.pause > Pause::None)).collect();
        // ", even once," is set apart, and the sentence goes on behind it.
        let own = match pauses.as_slice() {
            [] => Some(between),
            [first, .., end] if *end == at => between.get(..*first),
            _ => None,
        };
        let is_one_clause =
            |most: usize| own.is_some_and(|own| own.len() <= most && !digresses.occurs_in(own));
        !prohibits.occurs_in(last(1))
            && match form {
                // "… if pip is blocked", "… since pip is discouraged".
                Form::Quotation => !condition.occurs_in(last(3)) && !strays.occurs_in(last(5)),
                Form::Subject => is_one_clause(SUBJECT_WORDS),
                Form::Order => pauses.is_empty() && is_one_clause(2) && !joins.occurs_in(between),
            }
    }
}
