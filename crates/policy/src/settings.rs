//! Merges the layers' switches, limits, minimums and lists.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skillbridge_base::glob::Globs;
use skillbridge_base::problem::Problem;
use skillbridge_base::sandbox::{Tier, resolve_so_far};
use skillbridge_skill::Trust;

use super::document::Document;
use super::layer::{Authority, Layer};
use super::origin::{Origin, Sourced};

/// A resource must be in every list of a kind, so they are kept apart and a denial can name one.
#[derive(Debug)]
pub struct Settings {
    pub scripts_enabled: Sourced<bool>,
    /// Where the organisation switches scripts off, if it does. That stops commands too.
    pub(crate) organisations_switch: Option<Origin>,
    pub(crate) organisations_floor: Trust,
    pub timeout_ms: Sourced<u64>,
    pub max_output_bytes: Sourced<u64>,
    /// Whether a layer sets `max_output_bytes`. The built-in value only bounds what is held in memory.
    pub(crate) is_output_limited: bool,
    pub memory_mb: Sourced<u64>,
    pub max_file_mb: Sourced<u64>,
    pub max_disk_mb: Sourced<u64>,
    pub max_processes: Sourced<u64>,
    /// Those of every layer, since each only takes something away.
    pub protected_names: Vec<Sourced<String>>,
    pub hidden_names: Vec<Sourced<String>>,
    pub undo_mb: Sourced<u64>,
    pub required_tier: Sourced<Tier>,
    pub default_trust: Sourced<Trust>,
    pub minimum_trust: Sourced<Trust>,
    pub max_file_bytes: Sourced<u64>,
    pub allow_binary: Sourced<bool>,
    pub network_enabled: Sourced<bool>,
    pub scripts_allow: Vec<Sourced<BTreeSet<String>>>,
    /// The scripts that an approved list names, which may lie outside `scripts/`.
    pub(crate) named_scripts: BTreeSet<String>,
    pub resources_allow: Vec<Sourced<Globs>>,
    pub allowed_extensions: Vec<Sourced<BTreeSet<String>>>,
    pub denied_extensions: Vec<Sourced<BTreeSet<String>>>,
    /// Each layer's log gets every record, so no layer can take the place of another's.
    pub logs: Vec<Log>,
}

/// An audit log that a layer asks for, or the default one.
#[derive(Clone, Debug)]
pub struct Log {
    pub path: PathBuf,
    pub max_file_bytes: Sourced<u64>,
    pub prompts: Sourced<bool>,
    pub origin: Origin,
    pub owner: LogOwner,
    /// Whether each user has their own. Its folder is then a shared one, in which anyone can take a name first.
    pub is_personal: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogOwner {
    /// The default log, which no layer names. Its oldest files are deleted, and an action goes on if it
    /// cannot be written.
    Nobody,
    UserOrProject,
    /// The organisation's log. Only these secrets are redacted from it, so that no lower layer can blank
    /// anything there.
    Organisation {
        secrets: BTreeSet<String>,
    },
}

/// The default log keeps its live file and a few older ones, each of this size.
const DEFAULT_LOG_FILE_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy)]
enum Strictest {
    /// The lowest value is the strictest. For a switch, that is `false`.
    Lowest,
    Highest,
}

impl Settings {
    /// An entry can always switch its skill's scripts off, and can switch them on only in place of the default.
    pub fn has_scripts_with(&self, own_switch: Option<bool>) -> bool {
        let is_default = matches!(self.scripts_enabled.origin, Origin::BuiltIn(_));
        own_switch.map_or(self.scripts_enabled.value, |own| own && (self.scripts_enabled.value || is_default))
    }
    pub(crate) fn merge(layers: &[&Layer], default_log: Option<&Path>) -> Result<Self, Problem> {
        use Strictest::{Highest, Lowest};
        fn lists<T: Clone>(layers: &[&Layer], get: fn(&Document) -> &Option<Sourced<T>>) -> Vec<Sourced<T>> {
            layers.iter().filter_map(|layer| get(&layer.document).clone()).collect()
        }
        let approved = layers.iter().filter(|layer| layer.may_loosen());
        let named = approved.clone().filter_map(|layer| layer.document.scripts_allow.as_ref());
        let organisation = layers.iter().filter(|layer| layer.authority == Authority::Organisation);
        let floors = organisation.clone().filter_map(|layer| layer.document.minimum_trust.as_ref());
        let mut switches = organisation.filter_map(|layer| layer.document.scripts_enabled.as_ref());
        Ok(Self {
            // A test case may switch scripts on, and loosen nothing else.
            scripts_enabled: merge_among(layers, |d| &d.scripts_enabled, Lowest, &[Authority::Case])?,
            is_output_limited: layers.iter().any(|layer| {
                layer.authority != Authority::Default && layer.document.max_output_bytes.is_some()
            }),
            organisations_switch: switches.find(|switch| !switch.value).map(|switch| switch.origin.clone()),
            organisations_floor: floors.map(|floor| floor.value).max().unwrap_or(Trust::Untrusted),
            timeout_ms: merge(layers, |d| &d.timeout_ms, Lowest)?,
            max_output_bytes: merge(layers, |d| &d.max_output_bytes, Lowest)?,
            memory_mb: merge(layers, |d| &d.memory_mb, Lowest)?,
            max_file_mb: merge(layers, |d| &d.max_file_mb, Lowest)?,
            max_disk_mb: merge(layers, |d| &d.max_disk_mb, Lowest)?,
            max_processes: merge(layers, |d| &d.max_processes, Lowest)?,
            protected_names: layers.iter().flat_map(|layer| layer.document.protected_names.clone()).collect(),
            hidden_names: layers.iter().flat_map(|layer| layer.document.hidden_names.clone()).collect(),
            // Less takes away the user's way back and more fills their disk, so both need approval.
            undo_mb: merge(&Vec::from_iter(approved.clone().copied()), |d| &d.undo_mb, Highest)?,
            required_tier: merge(layers, |d| &d.required_tier, Highest)?,
            default_trust: merge(layers, |d| &d.default_trust, Lowest)?,
            minimum_trust: merge(layers, |d| &d.minimum_trust, Highest)?,
            max_file_bytes: merge(layers, |d| &d.max_file_bytes, Lowest)?,
            allow_binary: merge(layers, |d| &d.allow_binary, Lowest)?,
            network_enabled: merge(layers, |d| &d.network_enabled, Lowest)?,
            scripts_allow: lists(layers, |d| &d.scripts_allow),
            named_scripts: named.flat_map(|list| list.value.iter().cloned()).collect(),
            resources_allow: lists(layers, |d| &d.resources_allow),
            allowed_extensions: lists(layers, |d| &d.allowed_extensions),
            denied_extensions: lists(layers, |d| &d.denied_extensions),
            logs: logs(layers, default_log)?,
        })
    }
}

fn logs(layers: &[&Layer], default_log: Option<&Path>) -> Result<Vec<Log>, Problem> {
    let layers: Vec<&Layer> = layers.iter().copied().filter(|layer| layer.was_approved()).collect();
    let mut logs: Vec<Log> = Vec::new();
    for &layer in &layers {
        let Some(Sourced { value: path, origin }) = &layer.document.audit_path else { continue };
        let path = log_file(path);
        if logs.iter().any(|log| log.path == path) {
            continue;
        }
        // What the organisation's log holds is for the organisation alone to say.
        let is_organisations = layer.authority == Authority::Organisation;
        let has_say = |other: &&Layer| {
            !is_organisations || other.authority == Authority::Default || !layer.rank().binds(other.rank())
        };
        let saying: Vec<_> = layers.iter().copied().filter(has_say).collect();
        let entries = saying.iter().flat_map(|layer| layer.document.entries());
        let secrets = entries.flat_map(|entry| &entry.secrets).map(|secret| secret.value.name.clone());
        let built_in =
            || merge(&layers_of(&layers, Authority::Default), |d| &d.audit_max_file_bytes, Strictest::Lowest);
        logs.push(Log {
            path,
            max_file_bytes: layer.document.audit_max_file_bytes.clone().map_or_else(built_in, Ok)?,
            prompts: merge(&saying, |d| &d.audit_prompts, Strictest::Lowest)?,
            origin: origin.clone(),
            is_personal: layer.document.is_log_personal,
            owner: if is_organisations {
                LogOwner::Organisation { secrets: secrets.collect() }
            } else {
                LogOwner::UserOrProject
            },
        });
    }
    let switch = merge(&layers, |d| &d.audit_enabled, Strictest::Highest)?;
    if let Some(path) = default_log.filter(|_| logs.is_empty() && switch.value) {
        let approved: Vec<_> = layers.iter().copied().filter(|layer| layer.may_loosen()).collect();
        let mut max_file_bytes = merge(&approved, |d| &d.audit_max_file_bytes, Strictest::Highest)?;
        if matches!(max_file_bytes.origin, Origin::BuiltIn(_)) {
            max_file_bytes.value = DEFAULT_LOG_FILE_BYTES;
        }
        logs.push(Log {
            path: log_file(path),
            max_file_bytes,
            prompts: merge(&layers, |d| &d.audit_prompts, Strictest::Lowest)?,
            origin: switch.origin,
            owner: LogOwner::Nobody,
            is_personal: false,
        });
    }
    Ok(logs)
}

fn layers_of<'a>(layers: &[&'a Layer], authority: Authority) -> Vec<&'a Layer> {
    layers.iter().copied().filter(|layer| layer.authority == authority).collect()
}

/// The log's path, with the links to its folder resolved. The file itself is never reached through a link.
fn log_file(path: &Path) -> PathBuf {
    let folder = path.parent().and_then(|folder| resolve_so_far(folder).ok());
    folder.zip(path.file_name()).map_or_else(|| path.into(), |(folder, name)| folder.canonical.join(name))
}

type Key<T> = fn(&Document) -> &Option<Sourced<T>>;

/// The value in force. Only a layer that is approved can set one that is looser than the default.
fn merge<T: Ord + Clone>(
    layers: &[&Layer],
    get: Key<T>,
    strictest: Strictest,
) -> Result<Sourced<T>, Problem> {
    merge_among(layers, get, strictest, &[])
}

/// The same, where the layers of `also_loosening` can too.
fn merge_among<T: Ord + Clone>(
    layers: &[&Layer],
    get: Key<T>,
    strictest: Strictest,
    also_loosening: &[Authority],
) -> Result<Sourced<T>, Problem> {
    let from = |authority| {
        layers
            .iter()
            .filter(move |layer| layer.authority == authority)
            .filter_map(|layer| get(&layer.document).as_ref())
    };
    let strictest_of = |a: &&Sourced<T>, b: &&Sourced<T>| match strictest {
        Strictest::Lowest => a.value.cmp(&b.value),
        Strictest::Highest => b.value.cmp(&a.value),
    };
    let mut setting = from(Authority::Organisation)
        .chain(from(Authority::User))
        .chain(from(Authority::Approved))
        .chain(also_loosening.iter().copied().flat_map(from));
    // While the default takes part, an unapproved layer can only be stricter than it.
    let default = from(Authority::Default).next().filter(|_| setting.next().is_none());
    let project = from(Authority::User)
        .chain(from(Authority::Approved))
        .chain(from(Authority::Unapproved))
        .chain(from(Authority::Superseded))
        .chain(from(Authority::InSkill))
        .chain(from(Authority::Case))
        .chain(default);
    let below = from(Authority::Flags).next().or_else(|| project.min_by(strictest_of));
    let merged = from(Authority::Organisation).chain(below).min_by(strictest_of);
    let missing = || Problem::new("policy.invalid", "a key has no built-in default", "report this as a bug");
    merged.cloned().ok_or_else(missing)
}
