//! Finds the layers in force, and builds a gate for each set of them that governs some skill.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::SENSITIVE_FILE_RULE;
use super::layer::{Authority, Layer};
use super::listing::found_above;
use super::settings::{Log, Settings};
use super::{Gate, Origin, Sources, approval, watch};
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::base::words::{excerpt, nearest};
use crate::skill::{Catalog, Entry, Folder, is_skill_folder};

#[derive(Debug)]
struct Placed {
    layer: Arc<Layer>,
    /// The roots that it governs, or `None` for all.
    roots: Option<Vec<usize>>,
}

#[derive(Debug)]
pub(crate) struct Stack {
    placed: Vec<Placed>,
    /// By the indices of the roots that hold a skill.
    gates: BTreeMap<Vec<usize>, Arc<Gate>>,
    /// The gate for no root in particular.
    common: Arc<Gate>,
    /// What the operator should know of the layers.
    pub(crate) notices: Vec<Problem>,
}

impl Stack {
    pub(crate) fn load(catalog: &Catalog, sources: &Sources) -> Result<Self, Problem> {
        let mut notices = Vec::new();
        let mut layers = vec![(Layer::defaults()?, None), (Layer::flags(&sources.flags)?, None)];
        let is_loaded = |layers: &[(Layer, _)], layer: &Layer| {
            layers.iter().any(|(other, _)| (&other.folder, other.digest) == (&layer.folder, layer.digest))
        };
        let organisation =
            sources.organisation_folders().map(|folder| Layer::standing(&folder, Authority::Organisation));
        let user = sources.user_folder().map(|folder| Layer::standing(folder, Authority::User));
        let named = sources.named.iter().map(|path| Layer::named(path));
        for layer in organisation.chain(user).chain(named) {
            let layer = layer?;
            if layer.named.is_some() {
                watch::check(&layer)?;
            }
            notices.extend(layer.notices.iter().cloned());
            if !layer.files.is_empty() && !is_loaded(&layers, &layer) {
                layers.push((layer, None));
            }
        }
        for (folder, roots) in sources.cwd.as_ref().map(|cwd| search(catalog, cwd)).unwrap_or_default() {
            let layer = found(&folder, catalog, &mut notices, |layer| is_loaded(&layers, layer))?;
            layers.extend(layer.map(|layer| (layer, roots)));
        }
        if let Some((policy, workspace)) = &sources.case {
            layers.push((Layer::of_case(policy, workspace)?, None));
        }
        layers.sort_by_key(|(layer, _)| layer.seat());
        let place = |(order, (layer, roots))| Placed { layer: Layer { order, ..layer }.into(), roots };
        let placed: Vec<_> = layers.into_iter().enumerate().map(place).collect();

        // Roots that share their layers share a gate.
        let mut built = BTreeMap::<Vec<usize>, Arc<Gate>>::new();
        let mut gate_for = |roots: &[usize]| {
            let governs = |placed: &Placed| {
                placed.roots.as_ref().is_none_or(|own| own.iter().any(|root| roots.contains(root)))
            };
            let chosen = || placed.iter().enumerate().filter(|(_, placed)| governs(placed));
            let key: Vec<usize> = chosen().map(|(index, _)| index).collect();
            if let Some(gate) = built.get(&key) {
                return Ok(gate.clone());
            }
            let layers: Vec<_> =
                chosen().map(|(_, placed)| (placed.layer.clone(), placed.roots.is_none())).collect();
            let settings = check(&layers.iter().map(|(layer, _)| &**layer).collect::<Vec<_>>())?;
            Ok::<_, Problem>(built.entry(key).or_insert(Arc::new(Gate::new(layers, settings))).clone())
        };
        let mut gates = BTreeMap::new();
        let each_root = (0..catalog.roots.len()).map(|root| vec![root]);
        for roots in each_root.chain(catalog.entries.iter().map(|entry| entry.folder.roots.clone())) {
            gates.insert(roots.clone(), gate_for(&roots)?);
        }
        let common = gate_for(&[])?;
        Ok(Self { placed, gates, common, notices })
    }

    /// Gives notice of each waiver that names none of these rules. It is no error, since the rule
    /// may be a team's own that this command was not given, and such a waiver loosens nothing.
    pub(crate) fn check_waivers<'a>(&mut self, rules: impl Iterator<Item = &'a str> + Clone) {
        let known = || rules.clone().chain([SENSITIVE_FILE_RULE]);
        let waivers = self.placed.iter().flat_map(|placed| &placed.layer.document.waivers);
        // Lint's own codes have a dot.
        for waiver in
            waivers.filter(|waiver| !waiver.rule.contains('.') && !known().any(|id| id == waiver.rule))
        {
            let near = nearest(&waiver.rule, known()).map_or("", |(near, _)| near);
            let message = format!(
                "a waiver names `{}`, which is no rule; the nearest is `{near}`",
                excerpt(&waiver.rule)
            );
            let remedy = "copy the id from `skillbridge rules`, or add the team's rules with --rules";
            let location = if let Origin::File(at) = &waiver.origin { Some(at.clone()) } else { None };
            self.notices.push(Problem { location, ..Problem::new("policy.unknown_rule", message, remedy) });
        }
    }

    pub(crate) fn gate(&self, folder: &Folder) -> &Arc<Gate> {
        self.gates.get(&folder.roots).unwrap_or(&self.common)
    }

    /// The gate of the first root, if there is a root.
    pub(crate) fn first_gate(&self) -> &Arc<Gate> {
        self.gates.get([0].as_slice()).unwrap_or(&self.common)
    }

    /// It changes with any layer that is in force.
    pub(crate) fn digest(&self) -> Digest {
        Digest::of_named(self.gates().map(|gate| ("", gate.digest())))
    }

    pub(super) fn gates(&self) -> impl Iterator<Item = &Arc<Gate>> {
        self.gates.values().chain([&self.common])
    }

    /// The audit logs of all layers, from the top down.
    pub(crate) fn logs(&self) -> Vec<&Log> {
        let mut logs: Vec<&Log> = Vec::new();
        for log in [&self.common].into_iter().chain(self.gates()).flat_map(|gate| gate.logs()) {
            logs.extend(logs.iter().all(|other| other.path != log.path).then_some(log));
        }
        logs
    }

    pub(crate) fn gate_for_commands(&self) -> &Arc<Gate> {
        &self.common
    }

    /// The layers that were read from files.
    pub(crate) fn layers(&self) -> impl Iterator<Item = &Arc<Layer>> {
        self.placed.iter().map(|placed| &placed.layer).filter(|layer| !layer.folder.as_os_str().is_empty())
    }

    pub(super) fn check_alone(layer: &Layer) -> Result<(), Problem> {
        check(&[&Layer::defaults()?, layer]).map(drop)
    }
}

/// The `.skillbridge` folders above the working directory, which govern everything, and above
/// each root, which govern that root.
fn search(catalog: &Catalog, cwd: &Path) -> BTreeMap<PathBuf, Option<Vec<usize>>> {
    let mut found: BTreeMap<_, _> = found_above(cwd).into_iter().map(|folder| (folder, None)).collect();
    for (index, root) in catalog.roots.iter().enumerate() {
        for folder in [&root.path, &root.canonical].into_iter().flat_map(|path| found_above(path)) {
            if let Some(roots) = found.entry(folder).or_insert(Some(Vec::new())) {
                roots.push(index);
            }
        }
    }
    found
}

/// The layer in a `.skillbridge` folder, as far as it counts.
fn found(
    folder: &Path,
    catalog: &Catalog,
    notices: &mut Vec<Problem>,
    is_named: impl Fn(&Layer) -> bool,
) -> Result<Option<Layer>, Problem> {
    let project = folder.parent().unwrap_or(folder);
    let layer = Layer::found(folder);
    match &layer {
        Ok(None) => return Ok(None),
        Ok(Some(layer)) if is_named(layer) => return Ok(None),
        // Only the operator can have approved it, wherever it lies.
        Ok(Some(approved)) if approved.may_loosen() => return layer,
        _ => {}
    }
    let owns = |entry: &Entry| project.starts_with(&entry.folder.canonical);
    if !catalog.entries.iter().any(owns) && !is_skill_folder(project) {
        notices.extend(layer.iter().flatten().filter_map(unapproved_notice));
        return layer;
    }
    // A SKILL.md that is dropped beside a project's policy must not free the project's other skills.
    let alone = catalog.entries.iter().all(owns);
    let message = format!(
        "policy inside a skill's folder {}",
        if alone { "has no effect" } else { "can only tighten" }
    );
    let remedy = "keep policy above the skill's folder, or name it with --policy";
    notices.push(Problem::new("policy.inside_skill", message, remedy).at(folder));
    if alone { Ok(None) } else { Ok(layer?.map(|layer| Layer { authority: Authority::InSkill, ..layer })) }
}

/// Merges the layers, and refuses whatever would let a name earn something.
fn check(layers: &[&Layer]) -> Result<Settings, Problem> {
    layers.iter().try_for_each(|layer| layer.refuse_names(layer.may_loosen()))?;
    Settings::merge(layers)
}

pub(super) fn unapproved_notice(layer: &Layer) -> Option<Problem> {
    let message =
        "this policy is not approved, so the gate ignores its grants, waivers, raised trust and audit log";
    let remedy = format!("review it with `skillbridge policy approve {}`", layer.folder.parent()?.display());
    (layer.authority == Authority::Unapproved && !approval::effects(layer).is_empty())
        .then(|| Problem::new("policy.unapproved", message, remedy).at(&*layer.folder))
}
