//! What the layers say about one skill: its trust, its grants and its waivers.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Gate;
use super::document::{SkillEntry, Waiver};
use super::layer::{Authority, Layer};
use super::origin::{Origin, Set};
use super::selector::Selector;
use crate::base::digest::Digest;
use crate::base::problem::Location;
use crate::skill::{Entry, Trust};

/// Who a waiver is being looked up for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    /// Only approved layers count.
    Gate,
    /// So do unapproved ones above the working directory.
    Report,
}

/// Worked out once for each skill, so that a decision does not cost more with more entries.
#[derive(Debug)]
pub(crate) struct Standing {
    pub(super) trust: Set<Trust>,
    /// Whether the skill's own `trust` is what holds it down.
    pub(super) self_lowered: bool,
    pub(super) pinned: bool,
    matched: Vec<Matched>,
}

/// The entries and waivers of one layer that fit the skill, by index.
#[derive(Debug)]
struct Matched {
    layer: Arc<Layer>,
    governs_all: bool,
    entries: Vec<usize>,
    waivers: Vec<usize>,
}

impl Matched {
    fn entries(&self) -> impl Iterator<Item = &SkillEntry> {
        self.entries.iter().filter_map(|&index| self.layer.document.skills.get(index))
    }

    fn waivers(&self) -> impl Iterator<Item = &Waiver> {
        self.waivers.iter().filter_map(|&index| self.layer.document.waivers.get(index))
    }
}

impl Standing {
    /// With no skill, only the operator's flags apply.
    pub(crate) fn new(gate: &Gate, skill: Option<(&Entry, Digest)>) -> Self {
        fn indices<T>(items: &[T], fits: impl Fn(&T) -> bool) -> Vec<usize> {
            items.iter().enumerate().filter(|(_, item)| fits(item)).map(|(index, _)| index).collect()
        }
        let fits = |selector: &Selector| skill.is_some_and(|(skill, digest)| selector.matches(skill, digest));
        let matched = gate.layers.iter().map(|(layer, governs_all)| Matched {
            entries: indices(&layer.document.skills, |entry| entry.selector.as_ref().is_none_or(fits)),
            waivers: indices(&layer.document.waivers, |waiver| fits(&waiver.selector)),
            layer: layer.clone(),
            governs_all: *governs_all,
        });
        let matched: Vec<_> = matched.collect();

        let entries = || {
            matched
                .iter()
                .flat_map(|matched| matched.entries().map(|entry| (entry, matched.layer.may_loosen())))
        };
        let vouching = || {
            entries().filter(|(entry, approved)| {
                *approved && entry.selector.as_ref().is_some_and(|selector| selector.is_anchored())
            })
        };
        // Only an approved, anchored entry sets the default aside. Every entry can lower.
        let default =
            vouching().all(|(entry, _)| entry.trust.is_none()).then_some(&gate.settings.default_trust);
        let given = entries().filter_map(|(entry, _)| entry.trust.as_ref()).chain(default);
        let given = given.min_by_key(|trust| trust.value).unwrap_or(&gate.settings.default_trust).clone();
        let own = skill.and_then(|(entry, _)| {
            let own =
                entry.skill().ok()?.header.rights.trust.as_ref().filter(|own| own.value < given.value)?;
            let origin =
                Origin::File(Location { column: None, ..own.position.in_file(&entry.folder.skill_md()) });
            Some(Set { value: own.value, origin })
        });
        let pinned = vouching()
            .any(|(entry, _)| entry.selector.as_ref().is_some_and(|selector| selector.digest.is_some()));
        Self { self_lowered: own.is_some(), trust: own.unwrap_or(given), pinned, matched }
    }

    pub(crate) fn trust(&self) -> Trust {
        self.trust.value
    }

    pub(super) fn granting_entries(&self) -> impl Iterator<Item = &SkillEntry> {
        self.matched.iter().filter(|matched| matched.layer.may_loosen()).flat_map(Matched::entries)
    }

    /// The reason given by a waiver that covers this finding today, if one does.
    pub(crate) fn waiver(&self, rule: &str, fingerprint: &str, audience: Audience) -> Option<&str> {
        let counts = |matched: &&Matched| {
            matched.layer.may_loosen()
                || (audience == Audience::Report
                    && matched.governs_all
                    && matched.layer.authority == Authority::Unapproved)
        };
        let covers = |waiver: &&Waiver| {
            waiver.rule == rule
                && waiver.fingerprint.as_ref().is_none_or(|own| own == fingerprint)
                && waiver
                    .expires
                    .is_none_or(|last_day| TimeZone::UTC.to_datetime(Timestamp::now()).date() <= last_day)
        };
        self.matched
            .iter()
            .filter(counts)
            .flat_map(Matched::waivers)
            .find(covers)
            .map(|waiver| waiver.reason.as_str())
    }
}
