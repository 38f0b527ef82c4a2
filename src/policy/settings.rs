//! Merges the layers' switches, limits, floors and lists.

use std::collections::BTreeSet;
use std::path::PathBuf;

use skillbridge_sandbox::{Tier, resolve_so_far};

use super::document::Document;
use super::layer::{Authority, Layer};
use super::origin::{Origin, Set};
use crate::base::glob::Globs;
use crate::base::problem::Problem;
use crate::skill::Trust;

/// A resource must be in every list of a kind, so they are kept apart and a denial can name one.
#[derive(Debug)]
pub(super) struct Settings {
    pub(super) scripts_enabled: Set<bool>,
    /// Where the organisation switches scripts off, if it does. That stops commands too.
    pub(super) organisations_switch: Option<Origin>,
    pub(super) organisations_floor: Trust,
    pub(super) timeout_ms: Set<u64>,
    pub(super) max_output_bytes: Set<u64>,
    pub(super) memory_mb: Set<u64>,
    pub(super) max_file_mb: Set<u64>,
    pub(super) max_processes: Set<u64>,
    pub(super) require_namespaces: Set<bool>,
    pub(super) default_trust: Set<Trust>,
    pub(super) minimum_trust: Set<Trust>,
    pub(super) max_file_bytes: Set<u64>,
    pub(super) allow_binary: Set<bool>,
    pub(super) network_enabled: Set<bool>,
    pub(super) scripts_allow: Vec<Set<BTreeSet<String>>>,
    /// The scripts that an approved list names, which may lie outside `scripts/`.
    pub(super) named_scripts: BTreeSet<String>,
    pub(super) resources_allow: Vec<Set<Globs>>,
    pub(super) allowed_extensions: Vec<Set<BTreeSet<String>>>,
    pub(super) denied_extensions: Vec<Set<BTreeSet<String>>>,
    /// Each layer's log gets every record, so no layer can take the place of another's.
    pub(super) logs: Vec<Log>,
}

/// An audit log that a layer asks for.
#[derive(Clone, Debug)]
pub(crate) struct Log {
    pub(crate) path: PathBuf,
    pub(crate) max_file_bytes: Set<u64>,
    pub(crate) prompts: Set<bool>,
    pub(crate) origin: Origin,
}

#[derive(Clone, Copy)]
enum Strictest {
    /// For a switch, `false`.
    Lowest,
    Highest,
}

/// Whether a key reaches beyond the skill, so that only an approved layer may loosen it.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Not beyond the skill, and a test case may set it too.
    Switch,
    Skill,
    Beyond,
}

impl Settings {
    pub(super) fn merge(layers: &[&Layer]) -> Result<Self, Problem> {
        use Reach::{Beyond, Skill, Switch};
        use Strictest::{Highest, Lowest};
        fn lists<T: Clone>(layers: &[&Layer], get: fn(&Document) -> &Option<Set<T>>) -> Vec<Set<T>> {
            layers.iter().filter_map(|layer| get(&layer.document).clone()).collect()
        }
        let approved: Vec<&Layer> = layers.iter().copied().filter(|layer| layer.may_loosen()).collect();
        let named = approved.iter().filter_map(|layer| layer.document.scripts_allow.as_ref());
        let organisation = layers.iter().filter(|layer| layer.authority == Authority::Organisation);
        let floors = organisation.clone().filter_map(|layer| layer.document.minimum_trust.as_ref());
        let mut switches = organisation.filter_map(|layer| layer.document.scripts_enabled.as_ref());
        Ok(Self {
            scripts_enabled: merge(layers, |d| &d.scripts_enabled, Lowest, Switch)?,
            organisations_switch: switches.find(|switch| !switch.value).map(|switch| switch.origin.clone()),
            organisations_floor: floors.map(|floor| floor.value).max().unwrap_or(Trust::Untrusted),
            timeout_ms: merge(layers, |d| &d.timeout_ms, Lowest, Skill)?,
            max_output_bytes: merge(layers, |d| &d.max_output_bytes, Lowest, Beyond)?,
            memory_mb: merge(layers, |d| &d.memory_mb, Lowest, Beyond)?,
            max_file_mb: merge(layers, |d| &d.max_file_mb, Lowest, Beyond)?,
            max_processes: merge(layers, |d| &d.max_processes, Lowest, Beyond)?,
            require_namespaces: merge(layers, |d| &d.require_namespaces, Highest, Beyond)?,
            default_trust: merge(layers, |d| &d.default_trust, Lowest, Beyond)?,
            minimum_trust: merge(layers, |d| &d.minimum_trust, Highest, Beyond)?,
            max_file_bytes: merge(layers, |d| &d.max_file_bytes, Lowest, Skill)?,
            allow_binary: merge(layers, |d| &d.allow_binary, Lowest, Skill)?,
            network_enabled: merge(layers, |d| &d.network_enabled, Lowest, Beyond)?,
            scripts_allow: lists(layers, |d| &d.scripts_allow),
            named_scripts: named.flat_map(|list| list.value.iter().cloned()).collect(),
            resources_allow: lists(layers, |d| &d.resources_allow),
            allowed_extensions: lists(layers, |d| &d.allowed_extensions),
            denied_extensions: lists(layers, |d| &d.denied_extensions),
            logs: logs(&approved)?,
        })
    }

    pub(super) fn required_tier(&self) -> Tier {
        if self.require_namespaces.value { Tier::Namespaces } else { Tier::Landlock }
    }
}

fn logs(layers: &[&Layer]) -> Result<Vec<Log>, Problem> {
    let built_in = layers.iter().find(|layer| layer.authority == Authority::Default);
    let mut logs: Vec<Log> = Vec::new();
    for layer in layers {
        let Some(Set { value: path, origin }) = layer.document.audit_path.clone() else { continue };
        // The file itself is never reached through a link.
        let folder = path.parent().and_then(|folder| resolve_so_far(folder).ok());
        let real = folder.zip(path.file_name()).map(|(folder, name)| folder.canonical.join(name));
        let path = real.unwrap_or(path);
        let size = [layer]
            .into_iter()
            .chain(built_in)
            .find_map(|layer| layer.document.audit_max_file_bytes.as_ref());
        if let Some(size) = size.filter(|_| logs.iter().all(|log| log.path != path)) {
            // What the organisation's log holds is for the organisation alone to say.
            let has_say = |other: &&Layer| {
                layer.authority != Authority::Organisation
                    || other.authority == Authority::Default
                    || !layer.seat().binds(other.seat())
            };
            let saying: Vec<_> = layers.iter().copied().filter(has_say).collect();
            let prompts = merge(&saying, |d| &d.audit_prompts, Strictest::Lowest, Reach::Beyond)?;
            logs.push(Log { path, max_file_bytes: size.clone(), prompts, origin });
        }
    }
    Ok(logs)
}

fn merge<T: Ord + Clone>(
    layers: &[&Layer],
    get: fn(&Document) -> &Option<Set<T>>,
    strictest: Strictest,
    reach: Reach,
) -> Result<Set<T>, Problem> {
    let from = |authority| {
        layers
            .iter()
            .filter(move |layer| layer.authority == authority)
            .filter_map(|layer| get(&layer.document).as_ref())
    };
    let strictest_of = |a: &&Set<T>, b: &&Set<T>| match strictest {
        Strictest::Lowest => a.value.cmp(&b.value),
        Strictest::Highest => b.value.cmp(&a.value),
    };
    let mut setting = from(Authority::Organisation)
        .chain(from(Authority::User))
        .chain(from(Authority::Approved))
        .chain(from(Authority::Unapproved).filter(|_| reach != Reach::Beyond))
        .chain(from(Authority::Case).filter(|_| reach == Reach::Switch));
    // While the default takes part, an unapproved layer can only be stricter than it.
    let default = from(Authority::Default).next().filter(|_| setting.next().is_none());
    let project = from(Authority::User)
        .chain(from(Authority::Approved))
        .chain(from(Authority::Unapproved))
        .chain(from(Authority::InSkill))
        .chain(from(Authority::Case))
        .chain(default);
    let below = from(Authority::Flags).next().or_else(|| project.min_by(strictest_of));
    let merged = from(Authority::Organisation).chain(below).min_by(strictest_of);
    let missing = || Problem::new("policy.invalid", "a key has no built-in default", "report this as a bug");
    merged.cloned().ok_or_else(missing)
}

/// The values of a document that count only once it is approved, in words.
pub(super) fn loosened(document: &Document) -> Vec<String> {
    let Ok(defaults) = Layer::defaults().and_then(|defaults| Settings::merge(&[&defaults])) else {
        return Vec::new();
    };
    fn above<T: Ord + std::fmt::Display>(
        key: &str,
        value: &Option<Set<T>>,
        default: &Set<T>,
    ) -> Option<String> {
        value
            .as_ref()
            .filter(|set| set.value > default.value)
            .map(|set| format!("{key} rises to {}", set.value))
    }
    let floor = document.minimum_trust.as_ref().filter(|floor| floor.value < defaults.minimum_trust.value);
    let outside = document
        .scripts_allow
        .iter()
        .flat_map(|list| &list.value)
        .filter(|path| !path.starts_with("scripts/"));
    let lines = [
        above("scripts.maxOutputBytes", &document.max_output_bytes, &defaults.max_output_bytes),
        above("scripts.memoryMb", &document.memory_mb, &defaults.memory_mb),
        above("scripts.maxFileMb", &document.max_file_mb, &defaults.max_file_mb),
        above("scripts.maxProcesses", &document.max_processes, &defaults.max_processes),
        above("trust.default", &document.default_trust, &defaults.default_trust),
        floor.map(|floor| format!("trust.minimumTrustForScripts falls to {}", floor.value)),
        document.audit_path.as_ref().map(|log| format!("an audit log is written to {}", log.value.display())),
        document.audit_prompts.as_ref().map(|prompts| {
            format!("audit logs {} prompts and arguments", if prompts.value { "hold" } else { "leave out" })
        }),
    ];
    lines
        .into_iter()
        .flatten()
        .chain(outside.map(|path| format!("{path} may run, though it is outside scripts/")))
        .collect()
}
