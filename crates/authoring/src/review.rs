//! Warns of the parts of a valid policy that do not do what their author probably meant.

use std::collections::BTreeSet;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::resolve_so_far;
use skillbridge_base::words::{did_you_mean, excerpt};
use skillbridge_policy::ceiling::Grant;
use skillbridge_policy::layer::Authority;
use skillbridge_policy::selector::Selector;
use skillbridge_policy::{Layer, Origin, PolicyEngine};
use skillbridge_runtime::{Error, Examined, Runtime, State};

use crate::effective::{ONLY_THE_ORGANISATION, cancelling_ceiling};

/// A layer that waits for approval is judged as if it had it, so its mistakes can be an error here.
pub fn review(runtime: &Runtime) -> Result<Vec<Problem>, Error> {
    let (state, mut warnings) = (runtime.state(), Vec::new());
    for layer in state.stack.layers().filter(|layer| !layer.is_superseded()) {
        if layer.authority == Authority::Unapproved {
            layer.refuse_unanchored_grants(true).map_err(Error::Policy)?;
        }
        for (selector, origin) in layer.selectors().filter(|_| !state.catalog.entries.is_empty()) {
            warnings.extend(unmatched(selector, origin, &state));
        }
        warnings.extend(expired(layer).chain(ceiling_gaps(layer)));
        for engine in
            state.stack.engines().filter(|engine| engine.layers().any(|own| own.rank() == layer.rank()))
        {
            warnings.extend(above_ceiling(engine, layer));
            warnings.extend(without_effect(engine, layer));
        }
    }
    warnings.extend(weak_revocations(&state));
    let mut seen = BTreeSet::new();
    warnings.retain(|warning| seen.insert(warning.to_string()));
    Ok(warnings)
}

fn unmatched(selector: &Selector, origin: &Origin, state: &State) -> Option<Problem> {
    let catalog = &state.catalog;
    let digest_of = |index| Some(state.examined_at(index)?.inspection.snapshot.digest);
    let fitting = catalog.entries.iter().enumerate().filter(|(index, entry)| {
        let source = selector
            .has_source()
            .then(|| state.examined_at(*index)?.skill_policy.provenance.source.clone())
            .flatten();
        selector.matches_unpinned(entry, source.as_deref())
    });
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

/// A signed skill's own digest covers bytes that anyone can change without breaking its signature.
fn weak_revocations(state: &State) -> Vec<Problem> {
    if state.stack.layers().all(|layer| layer.document.revoked.all.is_empty()) {
        return Vec::new();
    }
    let weak = |examined: &Examined| {
        let revocation = examined.skill_policy.revocation.as_ref()?;
        let signed = examined.skill_policy.signature()?.digest.as_ref()?;
        let message =
            "this skill is signed, and a copy with another signature file would escape this revocation";
        (Digest::parse(&revocation.value) == Some(examined.inspection.snapshot.digest)).then(|| {
            revocation.origin.blame(Problem::new(
                "policy.weak_revocation",
                message,
                format!("write `digest: {signed}`"),
            ))
        })
    };
    [state.examine_plugins(), state.examine_all()]
        .concat()
        .into_iter()
        .filter_map(|(_, examined)| weak(examined.ok()?))
        .collect()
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

/// The layer's grants that a ceiling cancels.
fn above_ceiling(engine: &PolicyEngine, layer: &Layer) -> Vec<Problem> {
    let (document, mut warnings) = (&layer.document, Vec::new());
    let mut check = |grant: Grant, what: &dyn std::fmt::Display, origin: &Origin| {
        if let Some(ceiling) = cancelling_ceiling(engine, grant, layer) {
            let message =
                format!("{ceiling} cancels `{}: {what}`, as far as that goes beyond it", grant.key());
            let remedy = "narrow or remove it, or ask whoever keeps that ceiling";
            warnings.push(origin.blame(Problem::new("policy.above_ceiling", message, remedy)));
        }
    };
    for entry in document.entries() {
        entry.visit_grants(&mut check);
    }
    if let Some(trust) = &document.default_trust {
        check(Grant::Trust(trust.value), &trust.value, &trust.origin);
    }
    for waiver in &document.waivers {
        check(Grant::Waiver, &waiver.rule, &waiver.origin);
    }
    for written in
        layer.cedar.iter().filter(|written| written.policy.effect() == cedar_policy::Effect::Permit)
    {
        written.visit_grants(&mut check);
    }
    warnings
}

/// The layer's paths that do not resolve, and its keys that another layer overrides.
fn without_effect(engine: &PolicyEngine, layer: &Layer) -> Vec<Problem> {
    let (document, network, mut warnings) = (&layer.document, &engine.settings().network_enabled, Vec::new());
    let overridden = |origin: &Origin, message: &str, remedy: &str| {
        origin.blame(Problem::new("policy.overridden", message, remedy))
    };
    for entry in document.entries() {
        warnings.extend(entry.paths.iter().filter_map(|grant| grant.resolve_among(&entry.paths).err()));
        if !network.value && !entry.hosts.is_empty() {
            let message = format!("`network.enabled: false` at {} cancels these hosts", network.origin);
            warnings.push(overridden(&entry.origin, &message, "remove one of the two"));
        }
    }
    if let Some(callers) =
        document.callers.as_ref().filter(|_| layer.may_loosen() && !engine.accepts_callers_of(layer))
    {
        let message = "the organisation's policy has callers or groups of its own, so these are ignored";
        warnings.push(overridden(&callers.origin, message, "ask for them to be added there"));
    }
    for signer in document.signers.iter().filter(|_| layer.may_loosen()) {
        if let Some(why) = engine.why_signer_is_void(layer, signer) {
            warnings.push(overridden(
                &signer.origin,
                &format!("this signer does not count: {why}"),
                "rename or remove it",
            ));
        }
    }
    let anchors =
        layer.selectors().filter_map(|(selector, origin)| Some((selector.signer.as_ref()?, origin)));
    let revoked =
        document.revoked.all.iter().filter(|own| own.key == "signer").map(|own| (&own.value, &own.origin));
    for (name, origin) in anchors.chain(revoked).filter(|(name, _)| !engine.has_signer(name)) {
        let message = format!("no layer has a signer `{}`", excerpt(name));
        warnings.push(origin.blame(Problem::new("policy.no_match", message, "add it to `signers`")));
    }
    if let Some(required) = document.require_signature.as_ref().filter(|required| required.value)
        && engine.layers().all(|other| other.document.signers.is_empty())
    {
        let message = "a signature is required and there are no `signers`, so no skill is admitted";
        warnings.push(required.origin.blame(Problem::new("policy.no_match", message, "add a signer")));
    }
    for address in document.mirrors.iter().filter(|_| !engine.accepts_mirrors_of(layer)) {
        warnings.push(overridden(&address.origin, ONLY_THE_ORGANISATION, "ask for it to be added there"));
    }
    warnings
}
