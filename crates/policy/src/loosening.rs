//! Lists all that a layer loosens. The operator approves this list, and a layer for which it is empty
//! needs no approval.

use cedar_policy::Effect;
use serde::Serialize;
use serde_json::{Value, json};
use skillbridge_base::files;
use skillbridge_base::sandbox::Access;

use super::document::Document;
use super::layer::Layer;
use super::origin::{Origin, Sourced};

/// A switch, a limit or a floor that is looser than its default.
pub struct Loosened {
    pub key: &'static str,
    pub value: Value,
    pub origin: Origin,
    change: &'static str,
}

pub fn loosened(document: &Document) -> Vec<Loosened> {
    let Ok(defaults) = Layer::defaults() else { return Vec::new() };
    let keys = Comparison { document, defaults: &defaults.document };
    let found = [
        keys.above("scripts.enabled", |d| &d.scripts_enabled),
        keys.above("scripts.timeoutMs", |d| &d.timeout_ms),
        keys.above("scripts.maxOutputBytes", |d| &d.max_output_bytes),
        keys.above("scripts.memoryMb", |d| &d.memory_mb),
        keys.above("scripts.maxFileMb", |d| &d.max_file_mb),
        keys.above("scripts.maxDiskMb", |d| &d.max_disk_mb),
        keys.above("scripts.maxProcesses", |d| &d.max_processes),
        keys.above("workspace.undoMb", |d| &d.undo_mb),
        keys.below("workspace.undoMb", |d| &d.undo_mb),
        keys.above("trust.default", |d| &d.default_trust),
        keys.below("trust.minimumTrustForScripts", |d| &d.minimum_trust),
        keys.above("resources.maxFileBytes", |d| &d.max_file_bytes),
        keys.above("resources.allowBinary", |d| &d.allow_binary),
        keys.below("audit.enabled", |d| &d.audit_enabled),
        keys.above("audit.prompts", |d| &d.audit_prompts),
    ];
    found.into_iter().flatten().collect()
}

struct Comparison<'a> {
    document: &'a Document,
    defaults: &'a Document,
}

impl Comparison<'_> {
    fn above<T: Ord + Serialize>(
        &self,
        key: &'static str,
        get: fn(&Document) -> &Option<Sourced<T>>,
    ) -> Option<Loosened> {
        let (own, default) = (get(self.document).as_ref()?, get(self.defaults).as_ref()?);
        (own.value > default.value).then(|| Loosened::new(key, own, "rises to"))
    }

    fn below<T: Ord + Serialize>(
        &self,
        key: &'static str,
        get: fn(&Document) -> &Option<Sourced<T>>,
    ) -> Option<Loosened> {
        let (own, default) = (get(self.document).as_ref()?, get(self.defaults).as_ref()?);
        (own.value < default.value).then(|| Loosened::new(key, own, "falls to"))
    }
}

impl Loosened {
    fn new<T: Serialize>(key: &'static str, set: &Sourced<T>, change: &'static str) -> Self {
        let value = json!(set.value);
        let change = if value.is_boolean() { "becomes" } else { change };
        Self { key, value, origin: set.origin.clone(), change }
    }
}

/// What approval puts in force, a line each. Until then none of it counts.
pub fn grants(layer: &Layer) -> Vec<String> {
    let document = &layer.document;
    let describe = |Loosened { key, value, change, .. }| format!("{key} {change} {}", plain(&value));
    let mut lines: Vec<_> = loosened(document).into_iter().map(describe).collect();
    if let Some(log) = &document.audit_path {
        lines.push(format!("an audit log is written to {}", log.value.display()));
    }
    if let Some(size) = &document.audit_max_file_bytes {
        lines.push(format!("the audit log moves on to a new file at {} bytes", size.value));
    }
    if document.audit_prompts.as_ref().is_some_and(|prompts| !prompts.value) {
        lines.push("audit logs leave out prompts and arguments".into());
    }
    let listed = document.scripts_allow.iter().flat_map(|list| &list.value);
    let outside = listed.filter(|path| !path.starts_with("scripts/"));
    lines.extend(outside.map(|path| format!("{path} may run, though it is outside scripts/")));

    let skills = document.skills.iter().filter_map(|entry| {
        Some((entry.selector.as_ref().filter(|selector| selector.is_anchored())?.describe(), entry))
    });
    let mut entries: Vec<_> = skills.collect();
    for worker in &document.workers {
        let name = format!("worker `{}`", worker.name);
        lines.push(format!("{name} may be started"));
        let folders = worker.workspaces.paths.iter().map(|grant| files::real(&grant.path));
        lines.extend(folders.map(|folder| format!("{name} may be given any folder of {}", folder.display())));
        let switched_on = worker.switches().filter(|(_, set)| set.value);
        lines.extend(switched_on.map(|(key, _)| format!("{name} has `{key}: true`")));
        entries.extend([(name.clone(), &worker.grants), (name, &worker.config)]);
    }
    for guard in &document.guards {
        let name = format!("guarded `{}`", guard.name);
        entries.extend([&guard.grants, &guard.config, &guard.unprotect].map(|entry| (name.clone(), entry)));
    }
    for (skill, entry) in entries {
        lines.extend(entry.trust.iter().map(|trust| format!("{skill} has trust `{}`", trust.value)));
        for grant in &entry.paths {
            let verb = if grant.access == Access::Write { "write" } else { "read" };
            lines.push(format!("{skill} may {verb} {}", files::real(&grant.path).display()));
        }
        lines.extend(entry.env.iter().map(|name| format!("{skill} is given the variable {}", name.value)));
        lines.extend(entry.secrets.iter().map(|name| format!("{skill} is given the secret {}", name.value)));
        lines.extend(entry.hosts.iter().map(|host| format!("{skill} may connect to {}", host.value)));
        lines.extend(
            entry.listen.iter().map(|port| format!("{skill} may serve this machine on port {}", port.value)),
        );
        lines.extend(entry.scripts.iter().map(|path| format!("{skill} may run {}", path.value)));
        lines.extend(
            entry
                .enable_scripts
                .iter()
                .filter(|switch| switch.value)
                .map(|_| format!("{skill} may run its scripts")),
        );
    }
    for signer in &document.signers {
        let (name, file, digest) = (&signer.name, signer.file.display(), signer.digest);
        lines.push(format!("signatures that {file} ({digest}) verifies count as those of `{name}`"));
    }
    for waiver in &document.waivers {
        lines.push(format!(
            "{} is used despite `{}`: {}",
            waiver.selector.describe(),
            waiver.rule,
            waiver.reason
        ));
    }
    for caller in document.callers.iter().flat_map(|callers| &callers.value) {
        let groups = caller.groups.join(", ");
        lines.push(format!("a token is accepted as the caller `{}`, in groups [{groups}]", caller.name));
    }
    for written in layer.cedar.iter().filter(|written| written.policy.effect() == Effect::Permit) {
        lines.push(format!("Cedar: {}", written.plain()));
    }
    lines
}

/// A value as a message shows it: text without its quotes, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
