//! Finds the layers in force, and builds a policy engine for each set of them that governs some skill.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillbridge_base::digest::Digest;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, nearest};
use skillbridge_skill::{Catalog, Entry, Folder, is_skill_folder};

use super::approval::{self, Status};
use super::document::SENSITIVE_FILE_RULE;
use super::layer::{Authority, Layer};
use super::listing::{found_above, is_policy_yaml};
use super::settings::{Log, Settings};
use super::{Origin, PolicyEngine, Sources, loosening, shadow, watch};

#[derive(Debug)]
struct Placed {
    layer: Arc<Layer>,
    /// The roots that it governs, or `None` for all.
    roots: Option<Vec<usize>>,
}

#[derive(Debug)]
pub struct Stack {
    placed: Vec<Placed>,
    /// An engine for each set of roots that hold a skill, by the indices of those roots.
    engines: BTreeMap<Vec<usize>, Arc<PolicyEngine>>,
    /// The engine for an action that concerns no root.
    common: Arc<PolicyEngine>,
    /// The folders in which a candidate could lie.
    layer_folders: Vec<PathBuf>,
    /// What the operator should know of the layers.
    pub notices: Vec<Problem>,
    /// The same stack with each candidate in its layer's place, if any layer has one. It is never enforced.
    pub shadow: Option<Box<Self>>,
}

impl Stack {
    pub fn load(catalog: &Catalog, sources: &Sources) -> Result<Self, Problem> {
        let mut stack = Self::load_with(catalog, sources, &mut |_, _| None)?;
        if !stack.layer_folders.iter().any(|folder| shadow::folder_in(folder).is_dir()) {
            return Ok(stack);
        }
        let (notices, mut has_candidate) = (&mut stack.notices, false);
        let loaded = Self::load_with(catalog, sources, &mut |folder, authority| {
            shadow::candidate(folder, authority, notices).inspect(|_| has_candidate = true)
        });
        let loaded = loaded.map_err(|problem| stack.notices.push(shadow::broken(problem)));
        stack.shadow = loaded.ok().filter(|_| has_candidate).map(Box::new);
        Ok(stack)
    }

    /// `replacement` may give another layer for the one in a folder.
    fn load_with(
        catalog: &Catalog,
        sources: &Sources,
        replacement: &mut dyn FnMut(&Path, Authority) -> Option<Layer>,
    ) -> Result<Self, Problem> {
        let (mut notices, mut layer_folders) = (Vec::new(), Vec::new());
        let mut replacement = |folder: &Path, authority| {
            layer_folders.push(folder.to_owned());
            replacement(folder, authority)
        };
        let mut layers = vec![(Layer::defaults()?, None), (Layer::flags(&sources.flags)?, None)];
        let is_loaded = |layers: &[(Layer, _)], layer: &Layer| {
            layers.iter().any(|(other, _)| (&other.folder, other.digest) == (&layer.folder, layer.digest))
        };
        let apart = sources.named_layers();
        let organisation = sources.organisation_folders();
        let organisation =
            organisation.map(|folder| Layer::in_config_folder(&folder, Authority::Organisation, &apart));
        let user =
            sources.user_folder().map(|folder| Layer::in_config_folder(folder, Authority::User, &apart));
        let named = sources.named.iter().map(|path| Layer::named(path, &apart));
        for layer in organisation.chain(user).chain(named) {
            let layer = layer?;
            if layer.named.is_some() {
                watch::check(&layer)?;
            }
            notices.extend(layer.notices.iter().cloned());
            // A file of another name is not its folder's layer.
            let is_whole = layer.named.as_ref().is_none_or(|named| named.is_dir() || is_policy_yaml(named));
            let layer =
                is_whole.then(|| replacement(&layer.folder, layer.authority)).flatten().unwrap_or(layer);
            if !layer.files.is_empty() && !is_loaded(&layers, &layer) {
                layers.push((layer, None));
            }
        }
        for (folder, roots) in sources.cwd.as_ref().map(|cwd| search(catalog, cwd)).unwrap_or_default() {
            let layer = Layer::found(&folder, &apart);
            let candidate = is_projects(&folder, catalog).then(|| replacement(&folder, Authority::Approved));
            if let Some(candidate) = candidate.flatten() {
                if !is_loaded(&layers, &candidate) {
                    layers.push((candidate, roots));
                }
            } else if !matches!(&layer, Ok(Some(layer)) if is_loaded(&layers, layer)) {
                let in_force = in_force(&folder, layer, catalog, &mut notices)?;
                layers.extend(in_force.into_iter().map(|layer| (layer, roots.clone())));
            }
        }
        if let Some((policy, workspace)) = &sources.case {
            layers.push((Layer::case_policy(policy, workspace)?, None));
        }
        layers.sort_by_key(|(layer, _)| layer.rank());
        let place = |(order, (layer, roots))| Placed { layer: Layer { order, ..layer }.into(), roots };
        let placed: Vec<_> = layers.into_iter().enumerate().map(place).collect();

        // Roots that have the same layers share an engine.
        let mut built = BTreeMap::<Vec<usize>, Arc<PolicyEngine>>::new();
        let mut engine_for = |roots: &[usize]| {
            let governs = |placed: &Placed| {
                placed.roots.as_ref().is_none_or(|own| own.iter().any(|root| roots.contains(root)))
            };
            let chosen = || placed.iter().enumerate().filter(|(_, placed)| governs(placed));
            let key: Vec<usize> = chosen().map(|(index, _)| index).collect();
            if let Some(engine) = built.get(&key) {
                return Ok(engine.clone());
            }
            let layers: Vec<_> =
                chosen().map(|(_, placed)| (placed.layer.clone(), placed.roots.is_none())).collect();
            let all: Vec<_> = layers.iter().map(|(layer, _)| &**layer).collect();
            let settings = check(&all, sources.default_log.as_deref())?;
            Ok::<_, Problem>(
                built.entry(key).or_insert(Arc::new(PolicyEngine::new(layers, settings))).clone(),
            )
        };
        let mut engines = BTreeMap::new();
        let each_root = (0..catalog.roots.len()).map(|root| vec![root]);
        for roots in each_root.chain(catalog.entries.iter().map(|entry| entry.folder.roots.clone())) {
            engines.insert(roots.clone(), engine_for(&roots)?);
        }
        let common = engine_for(&[])?;
        let stack = Self { placed, engines, common, layer_folders, notices, shadow: None };
        stack.engines().try_for_each(|engine| refuse_unknown_signers(engine))?;
        Ok(stack)
    }

    /// The layers' key files, and those of their candidates. Only a loaded policy can tell where they lie.
    pub fn key_files(&self) -> Vec<PathBuf> {
        let stacks = [Some(self), self.shadow.as_deref()].into_iter().flatten();
        stacks.flat_map(Self::layers).flat_map(|layer| layer.keys.clone()).collect()
    }

    /// The candidates, each with the folder of the layer that it would replace.
    pub fn candidates(&self) -> impl Iterator<Item = &Arc<Layer>> {
        let is_candidate = |layer: &&Arc<Layer>| {
            let folder = layer.files.first().and_then(|file| file.parent());
            folder == Some(&shadow::folder_in(&layer.folder))
        };
        self.shadow.iter().flat_map(|shadow| shadow.layers()).filter(is_candidate)
    }

    /// Gives notice of each waiver that names none of these rules. It is no error, since the rule
    /// may be a team's own that this command was not given, and such a waiver loosens nothing.
    pub fn check_waivers<'a>(&mut self, rules: impl Iterator<Item = &'a str> + Clone) {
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
            self.notices.push(Problem::new("policy.unknown_rule", message, remedy).with_location(location));
        }
    }

    pub fn engine(&self, folder: &Folder) -> &Arc<PolicyEngine> {
        self.engines.get(&folder.roots).unwrap_or(&self.common)
    }

    /// The engine of the first root, if there is a root.
    pub fn first_engine(&self) -> &Arc<PolicyEngine> {
        self.engines.get([0].as_slice()).unwrap_or(&self.common)
    }

    /// A digest that changes with any layer in force.
    pub fn digest(&self) -> Digest {
        Digest::of_named(self.engines().map(|engine| ("", engine.digest())))
    }

    pub fn engines(&self) -> impl Iterator<Item = &Arc<PolicyEngine>> {
        self.engines.values().chain([&self.common])
    }

    /// The audit logs of all layers, from the top down.
    pub fn logs(&self) -> Vec<&Log> {
        let mut logs: Vec<&Log> = Vec::new();
        for log in [&self.common].into_iter().chain(self.engines()).flat_map(|engine| engine.logs()) {
            if logs.iter().all(|other| other.path != log.path) {
                logs.push(log);
            }
        }
        logs
    }

    pub fn engine_for_commands(&self) -> &Arc<PolicyEngine> {
        &self.common
    }

    /// The layers that were read from files.
    pub fn layers(&self) -> impl Iterator<Item = &Arc<Layer>> {
        self.placed.iter().map(|placed| &placed.layer).filter(|layer| !layer.folder.as_os_str().is_empty())
    }

    /// An engine of one layer over the defaults. It fails if the layer would be invalid there.
    pub fn engine_of(layer: Arc<Layer>) -> Result<PolicyEngine, Problem> {
        let defaults = Arc::new(Layer::defaults()?);
        let settings = check(&[&layer, &defaults], None)?;
        Ok(PolicyEngine::new(vec![(layer, true), (defaults, true)], settings))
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

fn lies_in(folder: &Path, skill: &Entry) -> bool {
    !skill.folder.is_one_file && folder.starts_with(&skill.folder.canonical)
}

/// Whether a `.skillbridge` folder is a project's and not a skill's. Only the operator can have approved one, so an
/// approval counts in a skill's folder too.
fn is_projects(folder: &Path, catalog: &Catalog) -> bool {
    let is_in_skill = catalog.entries.iter().any(|entry| lies_in(folder, entry));
    approval::exists_for(folder) || (!is_in_skill && !is_skill_folder(folder.parent().unwrap_or(folder)))
}

/// A revocation of a signer whose key no layer has would revoke nothing.
fn refuse_unknown_signers(engine: &PolicyEngine) -> Result<(), Problem> {
    let mut revocations =
        engine.layers().filter(|layer| layer.may_loosen()).flat_map(|layer| &layer.document.revoked.all);
    let Some(unknown) = revocations.find(|own| own.key == "signer" && !engine.has_signer(&own.value)) else {
        return Ok(());
    };
    let message =
        format!("`revoked` names the signer `{}`, which is not in `signers`", excerpt(&unknown.value));
    let remedy = "keep a revoked signer in `signers`, since its key is how its skills are recognised";
    Err(unknown.origin.blame(Problem::new("policy.invalid", message, remedy)))
}

/// The layers that a `.skillbridge` folder puts in force, given the one that was `found` there.
fn in_force(
    folder: &Path,
    found: Result<Option<Layer>, Problem>,
    catalog: &Catalog,
    notices: &mut Vec<Problem>,
) -> Result<Vec<Layer>, Problem> {
    if is_projects(folder, catalog) {
        let layer = found?;
        return Ok(match approval::status(folder, layer.as_ref())? {
            Status::Approved => {
                Vec::from_iter(layer.map(|layer| Layer { authority: Authority::Approved, ..layer }))
            }
            Status::NeverApproved => {
                notices.extend(layer.as_ref().and_then(unapproved_notice));
                Vec::from_iter(layer)
            }
            Status::Changed(old) => {
                let message = "this policy has changed and is not approved, so it grants nothing; \
                               the restrictions, callers and audit log that were approved stay in force";
                let remedy = approval::how_to_settle(folder, layer.is_some());
                notices.push(Problem::new("policy.unapproved", message, remedy).at(folder));
                layer.into_iter().chain([*old]).collect()
            }
        });
    }
    if matches!(found, Ok(None)) {
        return Ok(Vec::new());
    }
    // A SKILL.md that is dropped beside a project's policy must not free the project's other skills.
    let alone = catalog.entries.iter().all(|entry| lies_in(folder, entry));
    let message = format!(
        "policy inside a skill's folder {}",
        if alone { "has no effect" } else { "can only tighten" }
    );
    let remedy = "keep policy above the skill's folder, or name it with --policy";
    notices.push(Problem::new("policy.inside_skill", message, remedy).at(folder));
    let layer = if alone { None } else { found? };
    Ok(Vec::from_iter(layer.map(|layer| Layer { authority: Authority::InSkill, ..layer })))
}

/// Merges the layers, and refuses any that gives a skill something by its name alone.
fn check(layers: &[&Layer], default_log: Option<&Path>) -> Result<Settings, Problem> {
    layers.iter().try_for_each(|layer| layer.refuse_unanchored_grants(layer.may_loosen()))?;
    Settings::merge(layers, default_log)
}

pub(crate) fn unapproved_notice(layer: &Layer) -> Option<Problem> {
    let message = "this policy is not approved, so it can only tighten: \
                   its switches, raised limits, grants, waivers, callers and audit log do not count";
    (layer.authority == Authority::Unapproved && !loosening::grants(layer).is_empty()).then(|| {
        Problem::new("policy.unapproved", message, approval::how_to_settle(&layer.folder, true))
            .at(&*layer.folder)
    })
}
