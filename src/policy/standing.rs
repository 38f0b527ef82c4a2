//! What the layers say about one skill: its trust, its grants and its waivers.

use std::sync::Arc;

use super::Gate;
use super::ceiling::Gift;
use super::document::{SkillEntry, Waiver};
use super::layer::{Authority, Layer};
use super::memo::Memo;
use super::origin::{Origin, Set};
use super::seat::{Rank, Seat};
use super::selector::{Identity, Selector};
use crate::base::problem::{Location, Problem};
use crate::ledger::Provenance;
use crate::skill::Trust;

/// Who a waiver is being looked up for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    /// Only approved layers count.
    Gate,
    /// So do unapproved ones above the working directory.
    Report,
    /// The Cedar policies of an organisation's layer, for which no lower layer counts.
    Organisation(Seat),
}

/// Worked out once for each skill, so that a decision does not cost more with more entries.
#[derive(Debug)]
pub(crate) struct Standing {
    pub(super) trust: Set<Trust>,
    /// Whether the skill's own `trust` is what holds it down.
    pub(super) self_lowered: bool,
    pub(super) pinned: bool,
    pub(crate) provenance: Provenance,
    pub(super) views: Vec<View>,
    /// Says which pin no longer fits, if one would have given the skill something.
    pub(crate) lapsed: Option<Problem>,
    pub(super) activations: Memo,
    matched: Vec<Matched>,
}

/// The skill as an organisation's layer would have it with nothing beneath. That layer's Cedar
/// policies must allow this one too, or a project could get past a `forbid` with a waiver or a trust.
#[derive(Debug)]
pub(super) struct View {
    pub(super) seat: Seat,
    pub(super) trust: Trust,
    pub(super) audience: Audience,
}

/// The entries and waivers of one layer that fit the skill, by index.
#[derive(Debug)]
struct Matched {
    layer: Arc<Layer>,
    governs_all: bool,
    entries: Vec<usize>,
    /// The entries for a skill that it lies within. They only lower its trust, or a second SKILL.md would shake them off.
    enclosing: Vec<usize>,
    waivers: Vec<usize>,
}

impl Matched {
    fn entries(&self) -> impl Iterator<Item = &SkillEntry> {
        self.entries.iter().filter_map(|&index| self.layer.document.skills.get(index))
    }

    fn waivers(&self) -> impl Iterator<Item = &Waiver> {
        self.waivers.iter().filter_map(|&index| self.layer.document.waivers.get(index))
    }

    /// Only an approved, anchored entry can raise anything. Every entry can lower.
    fn vouching(&self) -> impl Iterator<Item = &SkillEntry> {
        let is_anchored = |entry: &&SkillEntry| entry.selector.as_ref().is_some_and(Selector::is_anchored);
        self.entries().filter(|_| self.layer.may_loosen()).filter(is_anchored)
    }
}

impl Standing {
    /// With no skill, only the operator's flags apply.
    pub(crate) fn new(gate: &Gate, skill: Option<Identity>) -> Self {
        fn indices<T>(items: &[T], fits: impl Fn(&T) -> bool) -> Vec<usize> {
            items.iter().enumerate().filter(|(_, item)| fits(item)).map(|(index, _)| index).collect()
        }
        let fits = |selector: &Selector| skill.is_some_and(|skill| selector.matches(&skill));
        let no_waivers = gate.exceeded(Gift::Waiver);
        let matched = gate.placed.iter().map(|(layer, governs_all)| Matched {
            entries: indices(&layer.document.skills, |entry| entry.selector.as_ref().is_none_or(fits)),
            enclosing: indices(&layer.document.skills, |entry| {
                let outer = entry.selector.as_ref().zip(skill);
                entry.trust.as_ref().is_some_and(|trust| trust.value < Trust::Local)
                    && outer.is_some_and(|(selector, skill)| selector.encloses(&skill.entry.folder))
            }),
            waivers: indices(&layer.document.waivers, |waiver| {
                no_waivers.binding(layer.seat()).is_none() && fits(&waiver.selector)
            }),
            layer: layer.clone(),
            governs_all: *governs_all,
        });
        let matched: Vec<_> = matched.collect();

        let provenance = skill.map(|skill| skill.provenance.clone()).unwrap_or_default();
        let by_flag =
            provenance.trust.map(|value| Set { value, origin: Origin::Flag { flag: "install --trust" } });
        let default = at_most_community(&gate.settings.default_trust, &provenance);
        let given = trust_from(&matched.iter().collect::<Vec<_>>(), &default, by_flag.as_ref());
        let own = skill.and_then(|Identity { entry, .. }| {
            let own =
                entry.skill().ok()?.header.rights.trust.as_ref().filter(|own| own.value < given.value)?;
            let origin =
                Origin::File(Location { column: None, ..own.position.in_file(&entry.folder.skill_md()) });
            Some(Set { value: own.value, origin })
        });
        let pinned = (matched.iter().flat_map(Matched::vouching))
            .any(|entry| entry.selector.as_ref().is_some_and(|selector| selector.digest.is_some()));
        let (self_lowered, trust) = (own.is_some(), own.unwrap_or(given));
        Self {
            views: matched
                .iter()
                .filter_map(|top| View::from(&top.layer, &matched, &trust, &provenance))
                .collect(),
            lapsed: skill.and_then(|skill| lapsed(&matched, skill)),
            provenance,
            activations: Memo::default(),
            self_lowered,
            trust,
            pinned,
            matched,
        }
    }

    pub(crate) fn trust(&self) -> Trust {
        self.trust.value
    }

    /// Each with the layer that it is in.
    pub(super) fn granting_entries(&self) -> impl Iterator<Item = (&SkillEntry, Seat)> {
        let grants = |layer: &Layer| layer.may_loosen() || layer.authority == Authority::Case;
        let approved = self.matched.iter().filter(move |matched| grants(&matched.layer));
        approved.flat_map(|matched| matched.entries().map(|entry| (entry, matched.layer.seat())))
    }

    /// The reason given by a waiver that covers this finding today, if one does.
    pub(crate) fn waiver(&self, rule: &str, fingerprint: &str, audience: Audience) -> Option<&str> {
        let counts = |Matched { layer, governs_all, .. }: &&Matched| match audience {
            Audience::Gate => layer.may_loosen(),
            Audience::Report => {
                layer.may_loosen() || (*governs_all && layer.authority == Authority::Unapproved)
            }
            Audience::Organisation(seat) => !seat.binds(layer.seat()),
        };
        let covers = |waiver: &&Waiver| {
            waiver.rule == rule
                && waiver.fingerprint.as_ref().is_none_or(|own| own == fingerprint)
                && !waiver.has_expired()
        };
        self.matched
            .iter()
            .filter(counts)
            .flat_map(Matched::waivers)
            .find(covers)
            .map(|waiver| waiver.reason.as_str())
    }
}

impl View {
    /// `None` unless this is an organisation's layer with Cedar policies, and its view differs.
    fn from(
        top: &Layer,
        matched: &[Matched],
        effective: &Set<Trust>,
        provenance: &Provenance,
    ) -> Option<Self> {
        let (seat, ceiling) = (top.seat(), &top.document.ceiling);
        if seat.rank != Rank::Organisation || top.cedar.is_empty() {
            return None;
        }
        let (below, above): (Vec<_>, Vec<_>) =
            matched.iter().partition(|other| seat.binds(other.layer.seat()));
        let built_in = below.iter().filter(|other| other.layer.authority == Authority::Default);
        let default = lowest_default(&above).or(lowest_default(&built_in.copied().collect::<Vec<_>>()));
        let own =
            trust_from(&above, &at_most_community(default.unwrap_or(effective), provenance), None).value;
        // A ceiling that speaks of trust or waivers leaves them, that far, to the lower layers.
        let trust = if ceiling.trust.is_some() { own.max(effective.value) } else { own };
        let is_waived_below =
            ceiling.waivers.is_none() && below.iter().any(|other| !other.waivers.is_empty());
        let audience = if is_waived_below { Audience::Organisation(seat) } else { Audience::Gate };
        (is_waived_below || trust != effective.value).then_some(Self { seat, trust, audience })
    }
}

/// The default, for a skill that may be a stranger's.
fn at_most_community(default: &Set<Trust>, provenance: &Provenance) -> Set<Trust> {
    if provenance.is_foreign && default.value > Trust::Community {
        return Set { value: Trust::Community, origin: Origin::Flag { flag: "install" } };
    }
    default.clone()
}

/// The lowest among the matching entries and the flag, else the default; within each ceiling.
fn trust_from(layers: &[&Matched], default: &Set<Trust>, by_flag: Option<&Set<Trust>>) -> Set<Trust> {
    let default = by_flag.or(lowest_vouched(layers).is_none().then_some(default));
    let entries = layers.iter().flat_map(|matched| {
        let indices = matched.entries.iter().chain(&matched.enclosing);
        indices.filter_map(|&index| matched.layer.document.skills.get(index)?.trust.as_ref())
    });
    let caps = layers.iter().filter_map(|top| {
        let most = top.layer.document.ceiling.trust.as_ref()?;
        let unbound = layers.iter().filter(|other| !top.layer.seat().binds(other.layer.seat()));
        let unbound: Vec<_> = unbound.copied().collect();
        Some(
            lowest_vouched(&unbound)
                .or(lowest_default(&unbound))
                .filter(|own| own.value > most.value)
                .unwrap_or(most),
        )
    });
    let lowest = entries.chain(default).chain(caps).min_by_key(|trust| trust.value);
    lowest.cloned().unwrap_or(Set { value: Trust::Untrusted, origin: Origin::Flag { flag: "flags" } })
}

fn lowest_vouched<'a>(layers: &[&'a Matched]) -> Option<&'a Set<Trust>> {
    let entries = layers.iter().flat_map(|matched| matched.vouching());
    entries.filter_map(|entry| entry.trust.as_ref()).min_by_key(|trust| trust.value)
}

fn lowest_default<'a>(layers: &[&'a Matched]) -> Option<&'a Set<Trust>> {
    let approved = layers.iter().filter(|matched| matched.layer.may_loosen());
    approved
        .filter_map(|matched| matched.layer.document.default_trust.as_ref())
        .min_by_key(|trust| trust.value)
}

/// A layer that also pins the present bytes has merely kept an older entry.
fn lapsed(matched: &[Matched], skill: Identity) -> Option<Problem> {
    matched.iter().filter(|matched| matched.layer.may_loosen()).find_map(|Matched { layer, .. }| {
        let about = layer.selectors().filter(|(selector, _)| {
            selector.digest.is_some()
                && selector.matches_unpinned(skill.entry, skill.provenance.source.as_deref())
        });
        let about: Vec<_> = about.collect();
        let (selector, origin) = about.iter().find(|(selector, _)| selector.is_specific())?;
        (!about.iter().any(|(selector, _)| selector.matches(&skill)))
            .then(|| selector.lapse(origin, skill.digest))
    })
}
