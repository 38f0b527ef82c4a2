//! Tells a secret from a placeholder, and keeps secrets out of reports.

use std::ops::Range;

use super::rules::RuleSet;
use crate::base::text::part;
use crate::base::words::holds_any;

/// How far outside a shown text a secret may begin or end.
const MARGIN_BYTES: usize = 400;

/// The secret in a match: its first group that took part, or else all of it.
pub(super) fn within(captures: &regex::bytes::Captures) -> Range<usize> {
    captures.iter().skip(1).flatten().next().unwrap_or(captures.get_match()).range()
}

/// Written to be replaced: `sk-xxxxxxxx`, `YOUR_KEY_HERE`, the key in a vendor's manual. Or called
/// public by the name that stands `around` it.
pub(super) fn is_placeholder(around: &str, secret: &str) -> bool {
    let lower = part(secret, ..400).to_lowercase();
    let mut tail: Vec<u8> = lower.bytes().rev().take(14).collect();
    tail.sort_unstable();
    tail.dedup();
    tail.len() <= 2 && lower.len() < 30
        || part(around, ..40).to_lowercase().contains("public")
        || holds_any(
            &lower,
            "example xxxxx your placeholder redacted changeme change-me change_me replace _here -here password ${ {{ ***",
        )
}

/// Counts up or along the keyboard, as the keys in manuals do.
pub(super) fn is_made_up(secret: &str) -> bool {
    holds_any(&part(secret, ..400).to_lowercase(), "12345 abcdef qwerty abc123")
}

pub(super) struct Redactor<'a>(&'a RuleSet);

impl<'a> Redactor<'a> {
    pub(super) fn new(rules: &'a RuleSet) -> Self {
        Self(rules)
    }

    pub(super) fn mask(&self, text: &str) -> String {
        self.mask_within(text, 0..text.len())
    }

    /// A part of a text, with stars for all but the start of each secret. Its length stays.
    pub(super) fn mask_within(&self, text: &str, range: Range<usize>) -> String {
        let from = text.floor_char_boundary(range.start.saturating_sub(MARGIN_BYTES));
        let around = part(text, from..range.end + MARGIN_BYTES);
        let mut masked = around.to_owned();
        let patterns = self
            .0
            .awake(around)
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
