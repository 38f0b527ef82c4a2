//! What the layers say about one skill: its trust, its grants and its waivers.

use std::sync::Arc;

use skillbridge_base::problem::Problem;
use skillbridge_scan::{Finding, Inspection, Severity};
use skillbridge_skill::ledger::Provenance;
use skillbridge_skill::{Entry, Folder, Signature, Trust};

use super::PolicyEngine;
use super::activation_cache::ActivationCache;
use super::ceiling::Grant;
use super::document::{SkillEntry, Waiver};
use super::layer::{Authority, Layer};
use super::origin::{Origin, Sourced};
use super::rank::{LayerKind, LayerRank};
use super::revoked::Revocation;
use super::selector::{Identity, Selector};
use super::signers::Signed;

/// Who a waiver is being looked up for. This decides which layers' waivers count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Only approved layers count.
    Gate,
    /// Unapproved layers above the working directory count too.
    Report,
    /// The Cedar policies of an organisation's layer, for which no lower layer counts.
    Organisation(LayerRank),
}

/// Worked out once for each skill, so that a decision does not cost more with more entries.
#[derive(Debug)]
pub struct SkillPolicy {
    pub(crate) trust: Sourced<Trust>,
    /// Whether the `trust` in the skill's own frontmatter is lower than what policy gives it.
    pub(crate) self_lowered: bool,
    pub(crate) pinned: bool,
    /// Set if a Cedar policy names the skill by the digest that it has with its cached bytecode.
    pub(crate) digest_for_cedar: Option<skillbridge_base::digest::Digest>,
    pub provenance: Provenance,
    pub(crate) views: Vec<View>,
    /// Set if an entry would have granted the skill something, but pins another digest.
    pub lapsed: Option<Problem>,
    pub(crate) activations: ActivationCache,
    matched: Vec<Matched>,
    pub(crate) of_plugin: Option<OfPlugin>,
    pub(crate) signed: Signed,
    /// Where a layer requires a signature that the skill does not have.
    pub(crate) lacks_signature: Option<Origin>,
    /// The revocation of the skill, or of the plugin that brings it.
    pub revocation: Option<Revocation>,
    /// The same skill under the candidate policies, if there are any.
    pub shadow: Option<Examined>,
}

/// A skill's scan, with what policy says about it.
#[derive(Clone, Debug)]
pub struct Examined {
    pub inspection: Arc<Inspection>,
    pub skill_policy: Arc<SkillPolicy>,
}

/// The high findings of a skill's plugin, which count against the skill.
#[derive(Debug)]
pub(crate) struct OfPlugin {
    /// Their paths start at the skill.
    findings: Vec<Finding>,
    /// A waiver for the plugin holds for all of its skills.
    policy: Option<Arc<SkillPolicy>>,
}

impl OfPlugin {
    pub(crate) fn unwaived(&self, audience: Audience) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| {
            self.policy
                .as_ref()
                .is_none_or(|own| own.waiver(&finding.rule, &finding.fingerprint, audience).is_none())
        })
    }
}

/// The skill as an organisation's layer sees it, without the layers beneath. That layer's Cedar policies must
/// allow this view too. Otherwise a project could get past a `forbid` with a waiver or a raised trust.
#[derive(Debug)]
pub(crate) struct View {
    pub(crate) rank: LayerRank,
    pub(crate) trust: Trust,
    pub(crate) audience: Audience,
    pub(crate) signer: Option<String>,
}

/// The entries and waivers of one layer that fit the skill, by index.
#[derive(Debug)]
struct Matched {
    layer: Arc<Layer>,
    governs_all: bool,
    entries: Vec<usize>,
    /// The entries for a skill in whose folder this one lies. They count only to lower trust, so that a
    /// nested SKILL.md cannot escape them.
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

    /// The entries that can raise trust, which must be approved and anchored. Any entry can lower it.
    fn vouching(&self) -> impl Iterator<Item = &SkillEntry> {
        let is_anchored = |entry: &&SkillEntry| entry.selector.as_ref().is_some_and(Selector::is_anchored);
        self.entries().filter(|_| self.layer.may_loosen()).filter(is_anchored)
    }
}

impl SkillPolicy {
    /// With no skill, only the operator's flags apply.
    pub fn new(engine: &PolicyEngine, skill: Option<Identity>) -> Self {
        fn indices<T>(items: &[T], fits: impl Fn(&T) -> bool) -> Vec<usize> {
            items.iter().enumerate().filter(|(_, item)| fits(item)).map(|(index, _)| index).collect()
        }
        let signed = skill.map(|skill| Signed::of(engine, skill)).unwrap_or_default();
        let no_waivers = engine.exceeded(Grant::Waiver);
        let matched = engine.placed.iter().map(|(layer, governs_all)| {
            let signers = signed.known_to(layer);
            let fits = |selector: &Selector| skill.is_some_and(|skill| selector.matches(&skill, &signers));
            Matched {
                entries: indices(&layer.document.skills, |entry| entry.selector.as_ref().is_none_or(fits)),
                enclosing: indices(&layer.document.skills, |entry| {
                    let outer = entry.selector.as_ref().zip(skill);
                    entry.trust.as_ref().is_some_and(|trust| trust.value < Trust::Local)
                        && outer.is_some_and(|(selector, skill)| selector.encloses(&skill.entry.folder))
                }),
                waivers: indices(&layer.document.waivers, |waiver| {
                    no_waivers.binding(layer.rank()).is_none() && fits(&waiver.selector)
                }),
                layer: layer.clone(),
                governs_all: *governs_all,
            }
        });
        let matched: Vec<_> = matched.collect();

        let provenance = skill.map(|skill| skill.provenance.clone()).unwrap_or_default();
        let by_flag =
            provenance.trust.map(|value| Sourced { value, origin: Origin::Flag { flag: "install --trust" } });
        let default = at_most_community(&engine.settings.default_trust, &provenance);
        let given = trust_from(&matched.iter().collect::<Vec<_>>(), &default, by_flag.as_ref());
        let own = skill.and_then(|Identity { entry, .. }| {
            let own =
                entry.skill().ok()?.header.rights.trust.as_ref().filter(|own| own.value < given.value)?;
            let origin = Origin::File(own.position.line_in(&entry.folder.skill_md()));
            Some(Sourced { value: own.value, origin })
        });
        let pinned = (matched.iter().flat_map(Matched::vouching))
            .any(|entry| entry.selector.as_ref().is_some_and(|selector| selector.digest.is_some()));
        let (self_lowered, trust) = (own.is_some(), own.unwrap_or(given));
        let own = Self {
            views: matched
                .iter()
                .filter_map(|top| View::from(&top.layer, &matched, &trust, &provenance, &signed))
                .collect(),
            lapsed: skill.and_then(|skill| lapsed(&matched, skill, &signed)),
            lacks_signature: engine.layers().find_map(|layer| {
                let required = layer.document.require_signature.as_ref().filter(|required| required.value)?;
                signed.known_to(layer).is_empty().then(|| required.origin.clone())
            }),
            revocation: None,
            signed,
            shadow: None,
            digest_for_cedar: skill.and_then(|skill| skill.snapshot.digest_with_bytecode).filter(|digest| {
                engine.own_policies().any(|(written, _)| written.plain().contains(&digest.to_string()))
            }),
            provenance,
            activations: ActivationCache::default(),
            self_lowered,
            trust,
            pinned,
            matched,
            of_plugin: None,
        };
        Self { revocation: skill.and_then(|skill| engine.revocation_of(skill.snapshot, &own)), ..own }
    }

    /// Takes on the high findings and the revocation of the plugin that brings this skill. One that could not be
    /// scanned counts as having such a finding.
    pub fn inherit(
        &mut self,
        skill: &Folder,
        plugin: &Entry,
        examined: Result<(&Inspection, Arc<Self>), &Problem>,
    ) {
        let (mut findings, policy) = match examined {
            Ok((Inspection { findings, notes, .. }, policy)) => {
                let blocks = |finding: &&Finding| {
                    finding.severity == Severity::High && !notes.suspect.contains(&finding.path)
                };
                self.revocation = self.revocation.take().or_else(|| policy.revocation.clone());
                (
                    findings.iter().filter(blocks).chain(policy.signature_finding()).cloned().collect(),
                    Some(policy),
                )
            }
            Err(problem) => (vec![Finding::of_unscanned(problem)], None),
        };
        let up = "../"
            .repeat(skill.canonical.iter().count().saturating_sub(plugin.folder.canonical.iter().count()));
        for finding in &mut findings {
            finding.path.insert_str(0, &up);
            finding.message += &format!(" (in `{}`)", plugin.ids.declared);
        }
        // An organisation's own view must not take a lower layer's waiver for the plugin either.
        for view in policy.iter().flat_map(|own| &own.views).filter(|view| view.audience != Audience::Gate) {
            match self.views.iter_mut().find(|own| own.rank == view.rank) {
                Some(own) => own.audience = view.audience,
                None => {
                    let signer = self.signer().map(Into::into);
                    self.views.push(View { trust: self.trust.value, signer, ..*view });
                }
            }
        }
        self.of_plugin = Some(OfPlugin { findings, policy });
    }

    pub fn trust(&self) -> Trust {
        self.trust.value
    }

    /// `None` if the skill has no signature file.
    pub fn signature(&self) -> Option<&Signature> {
        self.signed.signature.as_ref()
    }

    pub fn signer(&self) -> Option<&str> {
        self.signature()?.signer.as_deref()
    }

    /// The finding for a signature that fails. It depends on policy, so the scan does not have it.
    pub fn signature_finding(&self) -> Option<&Finding> {
        self.signed.finding.as_ref()
    }

    /// Whether some layer takes the skill as signed, and the signature leaves this file out.
    pub(crate) fn is_left_unsigned(&self, path: &str) -> bool {
        self.signed.is_accepted() && self.signature().is_some_and(|own| own.unsigned_files.contains(path))
    }

    /// The entries whose grants count, each with its layer.
    pub(crate) fn granting_entries(&self) -> impl Iterator<Item = (&SkillEntry, LayerRank)> {
        let grants = |layer: &Layer| layer.may_loosen() || layer.authority == Authority::Case;
        let approved = self.matched.iter().filter(move |matched| grants(&matched.layer));
        approved.flat_map(|matched| matched.entries().map(|entry| (entry, matched.layer.rank())))
    }

    /// The strictest `enableScripts` of the skill's entries. Only an approved one can say `true`.
    pub(crate) fn own_switch(&self) -> Option<&Sourced<bool>> {
        let switches = self.matched.iter().flat_map(|matched| {
            let switches = matched.entries().filter_map(|entry| entry.enable_scripts.as_ref());
            switches.filter(|switch| !switch.value || matched.layer.may_loosen())
        });
        switches.min_by_key(|switch| switch.value)
    }

    /// Whether an entry's `scripts` names this folded path, and no ceiling cancels that.
    pub(crate) fn names_script(&self, engine: &PolicyEngine, path: &str) -> bool {
        self.granting_entries().any(|(entry, rank)| {
            entry.scripts.iter().any(|named| named.value == path)
                && engine.exceeded(Grant::Script).binding(rank).is_none()
        })
    }

    /// The reason given by a waiver that covers this finding today, if one does.
    pub fn waiver(&self, rule: &str, fingerprint: &str, audience: Audience) -> Option<&str> {
        self.waivers(rule, fingerprint, audience).next().map(|(reason, _)| reason)
    }

    /// The reason and the place of each waiver that covers this finding today.
    pub fn waivers<'a>(
        &'a self,
        rule: &str,
        fingerprint: &str,
        audience: Audience,
    ) -> impl Iterator<Item = (&'a str, &'a Origin)> {
        let counts = move |Matched { layer, governs_all, .. }: &&Matched| match audience {
            Audience::Gate => layer.may_loosen(),
            Audience::Report => {
                layer.may_loosen() || (*governs_all && layer.authority == Authority::Unapproved)
            }
            Audience::Organisation(rank) => !rank.binds(layer.rank()),
        };
        let covers = move |waiver: &&Waiver| {
            waiver.rule == rule
                && waiver.fingerprint.as_ref().is_none_or(|own| own == fingerprint)
                && !waiver.has_expired()
        };
        self.matched
            .iter()
            .filter(counts)
            .flat_map(Matched::waivers)
            .filter(covers)
            .map(|waiver| (waiver.reason.as_str(), &waiver.origin))
    }
}

impl View {
    /// `None` unless this is an organisation's layer with Cedar policies, and its view differs.
    fn from(
        top: &Layer,
        matched: &[Matched],
        effective: &Sourced<Trust>,
        provenance: &Provenance,
        signed: &Signed,
    ) -> Option<Self> {
        let (rank, ceiling) = (top.rank(), &top.document.ceiling);
        if rank.kind != LayerKind::Organisation || top.cedar.is_empty() {
            return None;
        }
        let (below, above): (Vec<_>, Vec<_>) =
            matched.iter().partition(|other| rank.binds(other.layer.rank()));
        let built_in = below.iter().filter(|other| other.layer.authority == Authority::Default);
        let default = lowest_default(&above).or(lowest_default(&built_in.copied().collect::<Vec<_>>()));
        let own =
            trust_from(&above, &at_most_community(default.unwrap_or(effective), provenance), None).value;
        // If the ceiling has `trust` or `waivers`, the organisation has left those to the lower layers, up to
        // that bound.
        let trust = if ceiling.trust.is_some() { own.max(effective.value) } else { own };
        let is_waived_below =
            ceiling.waivers.is_none() && below.iter().any(|other| !other.waivers.is_empty());
        let audience = if is_waived_below { Audience::Organisation(rank) } else { Audience::Gate };
        let signer = signed.known_to(top).first().map(ToString::to_string);
        let has_other_signer = signed.signature.as_ref().is_some_and(|own| own.signer != signer);
        (is_waived_below || has_other_signer || trust != effective.value).then_some(Self {
            rank,
            trust,
            audience,
            signer,
        })
    }
}

/// Caps the default trust for a skill that was installed from elsewhere.
fn at_most_community(default: &Sourced<Trust>, provenance: &Provenance) -> Sourced<Trust> {
    if provenance.is_foreign && default.value > Trust::Community {
        return Sourced { value: Trust::Community, origin: Origin::Flag { flag: "install" } };
    }
    default.clone()
}

/// The lowest trust that the matching entries and the flag give, or else the default. Each ceiling caps it.
fn trust_from(
    layers: &[&Matched],
    default: &Sourced<Trust>,
    by_flag: Option<&Sourced<Trust>>,
) -> Sourced<Trust> {
    let default = by_flag.or(lowest_vouched(layers).is_none().then_some(default));
    let entries = layers.iter().flat_map(|matched| {
        let indices = matched.entries.iter().chain(&matched.enclosing);
        indices.filter_map(|&index| matched.layer.document.skills.get(index)?.trust.as_ref())
    });
    let caps = layers.iter().filter_map(|top| {
        let most = top.layer.document.ceiling.trust.as_ref()?;
        let unbound = layers.iter().filter(|other| !top.layer.rank().binds(other.layer.rank()));
        let unbound: Vec<_> = unbound.copied().collect();
        Some(
            lowest_vouched(&unbound)
                .or(lowest_default(&unbound))
                .filter(|own| own.value > most.value)
                .unwrap_or(most),
        )
    });
    let lowest = entries.chain(default).chain(caps).min_by_key(|trust| trust.value);
    lowest.cloned().unwrap_or(Sourced { value: Trust::Untrusted, origin: Origin::Flag { flag: "flags" } })
}

fn lowest_vouched<'a>(layers: &[&'a Matched]) -> Option<&'a Sourced<Trust>> {
    let entries = layers.iter().flat_map(|matched| matched.vouching());
    entries.filter_map(|entry| entry.trust.as_ref()).min_by_key(|trust| trust.value)
}

fn lowest_default<'a>(layers: &[&'a Matched]) -> Option<&'a Sourced<Trust>> {
    let approved = layers.iter().filter(|matched| matched.layer.may_loosen());
    approved
        .filter_map(|matched| matched.layer.document.default_trust.as_ref())
        .min_by_key(|trust| trust.value)
}

/// Finds an entry whose digest no longer fits. It is no problem if the same layer also pins the present
/// digest.
fn lapsed(matched: &[Matched], skill: Identity, signed: &Signed) -> Option<Problem> {
    matched.iter().filter(|matched| matched.layer.may_loosen()).find_map(|Matched { layer, .. }| {
        let about = layer.selectors().filter(|(selector, _)| {
            selector.digest.is_some()
                && selector.matches_unpinned(skill.entry, skill.provenance.source.as_deref())
        });
        let about: Vec<_> = about.collect();
        let (selector, origin) = about.iter().find(|(selector, _)| selector.is_specific())?;
        let signers = signed.known_to(layer);
        (!about.iter().any(|(selector, _)| selector.matches(&skill, &signers)))
            .then(|| selector.lapse(origin, skill.snapshot.digest))
    })
}
