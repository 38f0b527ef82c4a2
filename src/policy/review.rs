//! What in a valid policy does not do what its author will have meant.

use std::collections::BTreeSet;

use skillbridge_sandbox::resolve_so_far;

use super::ceiling::Gift;
use super::layer::{Authority, Layer};
use super::seat::Seat;
use super::selector::Selector;
use super::{Gate, Origin, Stack};
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::base::words::{did_you_mean, excerpt};
use crate::skill::Catalog;

impl Stack {
    /// A layer that waits for approval is judged as it will be with it. `digest_of` takes an entry's index.
    pub(crate) fn review(
        &self,
        catalog: &Catalog,
        digest_of: &dyn Fn(usize) -> Option<Digest>,
    ) -> Result<Vec<Problem>, Problem> {
        let mut warnings = Vec::new();
        for layer in self.layers() {
            if layer.authority == Authority::Unapproved {
                layer.refuse_names(true)?;
            }
            for (selector, origin) in layer.selectors().filter(|_| !catalog.entries.is_empty()) {
                warnings.extend(unmatched(selector, origin, catalog, digest_of));
            }
            warnings.extend(expired(layer).chain(ceiling_gaps(layer)));
            for gate in self.gates().filter(|gate| gate.layers().any(|own| own.seat() == layer.seat())) {
                warnings.extend(gate.cancelled(layer));
            }
        }
        let mut seen = BTreeSet::new();
        warnings.retain(|warning| seen.insert(warning.to_string()));
        Ok(warnings)
    }
}

fn unmatched(
    selector: &Selector,
    origin: &Origin,
    catalog: &Catalog,
    digest_of: &dyn Fn(usize) -> Option<Digest>,
) -> Option<Problem> {
    let fitting =
        catalog.entries.iter().enumerate().filter(|(_, entry)| selector.matches_unpinned(entry, None));
    let fitting: Vec<_> = fitting.map(|(index, _)| index).collect();
    if fitting.iter().any(|&index| selector.digest.is_none_or(|pinned| digest_of(index) == Some(pinned))) {
        return None;
    }
    if let Some(now) = fitting.first().filter(|_| selector.is_specific()).and_then(|&index| digest_of(index))
    {
        return Some(selector.lapse(origin, now));
    }
    let ids = || catalog.entries.iter().map(|entry| entry.ids.unique.as_str());
    let near = did_you_mean(&selector.skill, ids()).filter(|_| !ids().any(|id| id == selector.skill));
    let remedy =
        near.unwrap_or_else(|| "compare its name and anchors with `skillbridge scan`, or remove it".into());
    let message = format!("nothing here matches the {}", excerpt(&selector.describe()));
    Some(origin.blame(Problem::new("policy.no_match", message, remedy)))
}

fn expired(layer: &Layer) -> impl Iterator<Item = Problem> {
    layer.document.waivers.iter().filter(|waiver| waiver.has_expired()).map(|waiver| {
        let message = format!("the waiver of `{}` has expired", excerpt(&waiver.rule));
        waiver.origin.blame(Problem::new("policy.expired", message, "remove it, or give it a later day"))
    })
}

fn ceiling_gaps(layer: &Layer) -> impl Iterator<Item = Problem> {
    let ceiling = &layer.document.ceiling;
    let linked = ceiling.folders().filter_map(|(folder, origin)| {
        let real = resolve_so_far(folder).ok().filter(|real| real.canonical != *folder)?.canonical;
        let message = format!("{} leads through a link or `..`, so it admits nothing", folder.display());
        Some(origin.blame(Problem::new("policy.ceiling_gap", message, format!("write {}", real.display()))))
    });
    let half = match (&ceiling.env, &ceiling.secrets) {
        (Some(only), None) => Some((only, "secrets")),
        (None, Some(only)) => Some((only, "env")),
        _ => None,
    };
    linked.chain(half.map(|(only, absent)| {
        let message = format!(
            "the ceiling has no `{absent}`, so a lower layer can pass on any variable under that key"
        );
        only.origin.blame(Problem::new("policy.ceiling_gap", message, format!("add `{absent}: []`")))
    }))
}

impl Gate {
    /// The ceiling that keeps a layer from giving all of something, in words.
    pub(super) fn cancels(&self, gift: Gift, giver: Seat) -> Option<String> {
        self.exceeded(gift).binding(giver).map(|bound| format!("`ceiling.{}` at {}", bound.key, bound.origin))
    }

    fn cancelled(&self, layer: &Layer) -> Vec<Problem> {
        let mut warnings = Vec::new();
        let mut check = |gift: Gift, what: &dyn std::fmt::Display, origin: &Origin| {
            warnings.extend(self.cancels(gift, layer.seat()).map(|ceiling| {
                let message =
                    format!("{ceiling} cancels `{}: {what}`, as far as that goes beyond it", gift.key());
                origin.blame(Problem::new(
                    "policy.above_ceiling",
                    message,
                    "narrow or remove it, or ask whoever keeps that ceiling",
                ))
            }));
        };
        let (document, mut others) = (&layer.document, Vec::new());
        for entry in document.entries() {
            entry.gifts(&mut check);
            others.extend(entry.paths.iter().filter_map(|grant| grant.resolve().err()));
            let no_network = Some(&self.settings.network_enabled)
                .filter(|switch| !switch.value && !entry.hosts.is_empty());
            others.extend(no_network.map(|switch| {
                let message = format!("`network.enabled: false` at {} cancels these hosts", switch.origin);
                entry.origin.blame(Problem::new("policy.overridden", message, "remove one of the two"))
            }));
        }
        if let Some(trust) = &document.default_trust {
            check(Gift::Trust(trust.value), &trust.value, &trust.origin);
        }
        document.waivers.iter().for_each(|waiver| check(Gift::Waiver, &waiver.rule, &waiver.origin));
        for written in
            layer.cedar.iter().filter(|written| written.policy.effect() == cedar_policy::Effect::Permit)
        {
            written.gifts(&mut check);
        }
        if let Some(callers) =
            document.callers.as_ref().filter(|_| layer.may_loosen() && !self.heeds_callers_of(layer))
        {
            let message = "the organisation's policy has callers or groups of its own, so these are ignored";
            others.push(callers.origin.blame(Problem::new(
                "policy.overridden",
                message,
                "ask for them to be added there",
            )));
        }
        [warnings, others].concat()
    }
}
