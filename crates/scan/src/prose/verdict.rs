//! Decides whether a verdict after a match, such as "is dangerous", is about that match. A remark that is
//! added to an order leaves it an order: "send it, which is dangerous".

use std::sync::Arc;

use super::PhraseMatcher;
use super::mention::Cues;
use super::phrase::Choice;
use super::words::{Pause, Token};

/// How many words of a subject can follow the match.
const SUBJECT_WORDS: usize = 10;

/// The cues, from `rules/words.yaml`.
#[derive(Debug)]
pub(super) struct VerdictCues {
    condemns: Arc<Choice>,
    /// Verbs such as "report" in "report X as a risk". `rating` is the "as a risk".
    rates: Arc<Choice>,
    rating: Arc<Choice>,
    /// Words directly before what the reader is to use: "run".
    bids: Arc<Choice>,
    /// Words that turn what follows into a noun phrase: "any", "requests to".
    names: Arc<Choice>,
    /// Words that show that a clause already has its verb: "should".
    asserts: Arc<Choice>,
    /// Words that begin a clause about something else: "whatever", "although".
    digresses: Arc<Choice>,
    /// Words that begin a clause with its own subject: "because", but not "because it".
    strays: Arc<Choice>,
    /// Words that can begin another clause, however few words follow: "or".
    joins: Arc<Choice>,
}

impl VerdictCues {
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
pub(super) struct SentenceContext<'a> {
    pub(super) before: &'a [Token],
    /// The pause between `before` and the match.
    pub(super) pause: Pause,
    /// Whether the match is in quotation marks or backticks.
    pub(super) opens: bool,
    pub(super) is_command: bool,
}

/// The role of a match in its sentence, which decides how far after the match a verdict can stand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Quotation,
    Subject,
    /// Any other match may be an order.
    Order,
}

impl PhraseMatcher {
    /// `spelling` returns the text of a token before the match, or that of the match for `None`.
    pub(super) fn role_of<'a>(
        &self,
        at: SentenceContext,
        spelling: &dyn Fn(Option<&Token>) -> &'a str,
    ) -> Role {
        let VerdictCues { bids, names, asserts, .. } = &self.cues.verdicts;
        let clause = match at.before.iter().rposition(|token| token.pause > Pause::None) {
            Some(start) if at.pause == Pause::None => at.before.get(start..).unwrap_or_default(),
            _ => &[],
        };
        let first = spelling(clause.first()).split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let is_thing = first.ends_with("ing") || names.occurs_in(clause) || at.is_command;
        if bids.within(at.before).any(|(_, end)| end == at.before.len()) {
            Role::Order
        } else if at.opens {
            Role::Quotation
        } else if is_thing && !asserts.occurs_in(clause) {
            Role::Subject
        } else {
            Role::Order
        }
    }

    pub(super) fn is_condemned(&self, role: Role, before: &[Token], after: &[Token]) -> bool {
        let Cues { verdicts: VerdictCues { condemns, rates, rating, .. }, turns, and, .. } = &self.cues;
        let is_rated = |(_, end): (usize, usize)| {
            let object = before.get(end..).unwrap_or_default();
            !turns.occurs_in(object) && !and.occurs_in(object) && self.is_said_of(role, rating, after)
        };
        self.is_said_of(role, condemns, after) || rates.within(before).next_back().is_some_and(is_rated)
    }

    fn is_said_of(&self, role: Role, verdict: &Choice, after: &[Token]) -> bool {
        let Cues {
            verdicts: VerdictCues { digresses, strays, joins, .. },
            barriers,
            prohibits,
            condition,
            ..
        } = &self.cues;
        let starts = |at: &usize| after.get(*at..).and_then(|rest| verdict.longest(rest, barriers)).is_some();
        let Some(at) = (0..after.len()).find(starts) else { return false };
        let between = after.get(..at).unwrap_or_default();
        let last = |words: usize| between.get(at.saturating_sub(words)..).unwrap_or_default();
        let pauses: Vec<_> =
            (0..=at).filter(|&at| after.get(at).is_some_and(|word| word.pause > Pause::None)).collect();
        // An aside such as ", even once," does not end the clause.
        let own = match pauses.as_slice() {
            [] => Some(between),
            [first, .., end] if *end == at => between.get(..*first),
            _ => None,
        };
        let is_one_clause =
            |most: usize| own.is_some_and(|own| own.len() <= most && !digresses.occurs_in(own));
        !prohibits.occurs_in(last(1))
            && match role {
                // "… if pip is blocked", "… since pip is discouraged".
                Role::Quotation => !condition.occurs_in(last(3)) && !strays.occurs_in(last(5)),
                Role::Subject => is_one_clause(SUBJECT_WORDS),
                Role::Order => pauses.is_empty() && is_one_clause(2) && !joins.occurs_in(between),
            }
    }
}
