//! Tells a secret from a placeholder, and keeps secrets out of reports.

use std::ops::Range;

use skillbridge_base::text::part;

use super::contains_any;
use super::rules::RuleSet;

/// How far outside a shown text a secret may begin or end.
const MARGIN_BYTES: usize = 400;
const PLACEHOLDER_WORDS: &[&str] = &[
    "example", "xxxxx", "your", "placeholder", "redacted", "changeme", "change-me", "change_me", "replace",
    "_here", "-here", "password", "${", "{{", "***",
];
/// The span of the secret in a match: the first group that took part, or else the whole match.
pub(crate) fn within(captures: &regex::bytes::Captures) -> Range<usize> {
    captures.iter().skip(1).flatten().next().unwrap_or(captures.get_match()).range()
}

/// Whether a secret is meant to be replaced, like `sk-xxxxxxxx` or `YOUR_KEY_HERE`, or the text `around` it
/// calls it public.
pub(crate) fn is_placeholder(around: &str, secret: &str) -> bool {
    let lower = part(secret, ..400).to_lowercase();
    let mut tail: Vec<u8> = lower.bytes().rev().take(14).collect();
    tail.sort_unstable();
    tail.dedup();
    tail.len() <= 2 && lower.len() < 30
        || around.ends_with("...")
        || around.ends_with('…')
        || part(around, ..40).to_lowercase().contains("public")
        || contains_any(&lower, PLACEHOLDER_WORDS)
}

/// Whether a secret counts up or runs along the keyboard, as the keys in manuals do.
pub(crate) fn is_made_up(secret: &str) -> bool {
    let lower = part(secret, ..400).to_lowercase();
    let counts_up = |every: usize| {
        let windows = lower.as_bytes().windows(3 * every + every);
        windows.into_iter().any(|run| {
            run.iter()
                .zip(run.iter().skip(every))
                .all(|(one, next)| one.is_ascii_alphanumeric() && one + 1 == *next)
        })
    };
    counts_up(2) || contains_any(&lower, &["12345", "abcdef", "qwerty", "abc123"])
}

pub(crate) struct Redactor<'a>(&'a RuleSet);

impl<'a> Redactor<'a> {
    pub(crate) fn new(rules: &'a RuleSet) -> Self {
        Self(rules)
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.mask_within(text, 0..text.len())
    }

    /// Returns `range` of `text` at the same length, with stars for all but the start of each secret.
    pub(crate) fn mask_within(&self, text: &str, range: Range<usize>) -> String {
        let from = text.floor_char_boundary(range.start.saturating_sub(MARGIN_BYTES));
        let around = part(text, from..range.end + MARGIN_BYTES);
        let mut masked = around.to_owned();
        let patterns = self
            .0
            .candidate_rules(around)
            .filter(|(_, rule)| rule.secret)
            .filter_map(|(_, rule)| rule.pattern.as_ref()?.regex().ok());
        let passwords = around.match_indices("://").filter_map(|(scheme, _)| {
            let authority = part(around, scheme + 3..scheme + 200).split(['/', ' ', '\n']).next()?;
            Some(scheme + 4 + authority.find(':')?..scheme + 3 + authority.rfind('@')?)
                .filter(|range| !range.is_empty())
        });
        for secret in patterns
            .flat_map(|regex| regex.captures_iter(around.as_bytes()))
            .map(|captures| within(&captures))
            .chain(passwords)
        {
            let hidden = masked.floor_char_boundary(secret.start + (secret.len() / 4).min(4))
                ..masked.ceil_char_boundary(secret.end);
            masked.replace_range(hidden.clone(), &"*".repeat(hidden.len()));
        }
        part(&masked, range.start.saturating_sub(from)..range.end.saturating_sub(from)).to_owned()
    }
}
