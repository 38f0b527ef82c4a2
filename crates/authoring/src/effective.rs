//! The policy as it stands once its layers are merged, with where each value comes from.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use skillbridge_base::problem::{Problem, lossy_path};
use skillbridge_policy::approval::Candidate;
use skillbridge_policy::ceiling::Grant;
use skillbridge_policy::layer::Layer;
use skillbridge_policy::loosening::{self, Loosened};
use skillbridge_policy::origin::Sourced;
use skillbridge_policy::revoked::Revocation;
use skillbridge_policy::{Origin, PolicyEngine, Stack, cedar};

pub(crate) const ONLY_THE_ORGANISATION: &str = "only the organisation's highest layer can declare a mirror";

#[derive(Serialize)]
pub struct Effective {
    pub digest: String,
    pub layers: Vec<Source>,
    /// A key comes once for each layer whose value is in force, as with allow lists.
    pub values: Vec<Row>,
    /// The folders of the candidates that are evaluated beside it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<String>,
}

#[derive(Serialize)]
pub struct Source {
    pub layer: &'static str,
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    pub approved: bool,
    /// Whether it is the copy of a layer that has been edited since its approval.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub superseded: bool,
    digest: String,
}

#[derive(Serialize)]
pub struct Row {
    pub key: String,
    pub value: Value,
    pub origin: Origin,
    /// Why it is not in force, or not wholly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancelled: Option<String>,
}

#[derive(Default)]
struct Rows(Vec<Row>);

impl Rows {
    fn push(&mut self, key: impl Into<String>, value: Value, origin: &Origin, cancelled: Option<String>) {
        self.0.push(Row { key: key.into(), value, origin: origin.clone(), cancelled });
    }

    fn add<'a, T: Serialize + 'a>(&mut self, key: &str, sets: impl IntoIterator<Item = &'a Sourced<T>>) {
        self.add_as(key, sets, |value| json!(value));
    }

    fn add_as<'a, T: 'a>(
        &mut self,
        key: &str,
        sets: impl IntoIterator<Item = &'a Sourced<T>>,
        show: impl Fn(&T) -> Value,
    ) {
        sets.into_iter().for_each(|set| self.push(key, show(&set.value), &set.origin, None));
    }
}

pub fn effective(engine: &PolicyEngine) -> Effective {
    let (mut rows, settings) = (Rows::default(), engine.settings());
    rows.add("scripts.enabled", [&settings.scripts_enabled]);
    rows.add("scripts.timeoutMs", [&settings.timeout_ms]);
    rows.add("scripts.allow", &settings.scripts_allow);
    rows.add("scripts.maxOutputBytes", [&settings.max_output_bytes]);
    rows.add("scripts.memoryMb", [&settings.memory_mb]);
    rows.add("scripts.maxFileMb", [&settings.max_file_mb]);
    rows.add("scripts.maxDiskMb", [&settings.max_disk_mb]);
    rows.add("scripts.maxProcesses", [&settings.max_processes]);
    rows.add("workspace.protect", &settings.protected_names);
    rows.add("workspace.hide", &settings.hidden_names);
    rows.add("workspace.undoMb", [&settings.undo_mb]);
    rows.add("sandbox.require", [&settings.required_tier]);
    rows.add("trust.default", [&settings.default_trust]);
    rows.add("trust.minimumTrustForScripts", [&settings.minimum_trust]);
    let required = || engine.layers().filter_map(|layer| layer.document.require_signature.as_ref());
    let is_required = required().any(|set| set.value);
    rows.add("trust.requireSignature", required().filter(|set| set.value == is_required));
    rows.add("resources.maxFileBytes", [&settings.max_file_bytes]);
    rows.add_as("resources.allow", &settings.resources_allow, |globs| json!(globs.patterns()));
    rows.add("resources.allowBinary", [&settings.allow_binary]);
    rows.add("resources.allowedExtensions", &settings.allowed_extensions);
    rows.add("resources.deniedExtensions", &settings.denied_extensions);
    rows.add("network.enabled", [&settings.network_enabled]);
    for log in &settings.logs {
        rows.push("audit.path", log.path.to_string_lossy().into(), &log.origin, None);
        rows.add("audit.maxFileBytes", [&log.max_file_bytes]);
        rows.add("audit.prompts", [&log.prompts]);
    }
    for layer in engine.layers() {
        LayerRows { engine, layer }.add_to(&mut rows);
    }

    let source = |layer: &Layer| Source {
        layer: layer.kind(),
        path: layer.named.clone().unwrap_or(layer.folder.clone()),
        approved: layer.may_loosen(),
        superseded: layer.is_superseded(),
        digest: layer.digest.to_string(),
    };
    let layers = engine.layers().filter(|layer| !layer.files.is_empty()).map(source).collect();
    Effective { digest: engine.digest().to_string(), layers, values: rows.0, candidates: Vec::new() }
}

/// Lists the values of one layer that are not merged with those of others.
struct LayerRows<'a> {
    engine: &'a PolicyEngine,
    layer: &'a Layer,
}

impl LayerRows<'_> {
    fn add_to(&self, rows: &mut Rows) {
        let document = &self.layer.document;
        self.add_ceiling(rows);
        for Loosened { key, value, origin, .. } in loosening::loosened(document) {
            let is_in_force = rows.0.iter().any(|row| row.key == key && row.origin == origin);
            if !is_in_force && (!self.layer.may_loosen() || key == "audit.enabled") {
                rows.push(key, value, &origin, self.unapproved());
            }
        }
        for address in &document.mirrors {
            let ignored = (!self.engine.accepts_mirrors_of(self.layer)).then(|| ONLY_THE_ORGANISATION.into());
            rows.push("mirrors", address.value.as_str().into(), &address.origin, ignored);
        }
        for signer in &document.signers {
            let (key, value) = (format!("signers.{}", signer.name), signer.file.to_string_lossy().into());
            rows.push(key, value, &signer.origin, self.engine.why_signer_is_void(self.layer, signer));
        }
        for Revocation { key, value, reason, origin } in &document.revoked.all {
            rows.push(format!("revoked.{key}"), format!("{value} ({reason})").into(), origin, None);
        }
        self.add_skills(rows);
        self.add_workers(rows);
        for waiver in &document.waivers {
            let value = format!("{} for the {}", waiver.rule, waiver.selector.describe());
            let cancelled =
                self.cancelled(Grant::Waiver).or(waiver.has_expired().then(|| "it has expired".into()));
            rows.push("lint.waivers", value.into(), &waiver.origin, cancelled);
        }
        for caller in document.callers.iter().flat_map(|callers| &callers.value) {
            let reserved = (!self.engine.accepts_callers_of(self.layer))
                .then(|| "the organisation has callers or groups of its own".into());
            let key = format!("callers.{}.groups", caller.name);
            rows.push(key, json!(caller.groups), &caller.origin, self.never_approved().or(reserved));
        }
        for written in &self.layer.cedar {
            let effect = written.policy.effect();
            let cancelled = self.unapproved().filter(|_| effect == cedar_policy::Effect::Permit);
            rows.push(format!("cedar.{effect}"), written.name.clone().into(), &written.origin, cancelled);
        }
        if let Some((log, why)) = document.audit_path.as_ref().zip(self.never_approved()) {
            rows.push("audit.path", log.value.to_string_lossy().into(), &log.origin, Some(why));
        }
    }

    fn add_ceiling(&self, rows: &mut Rows) {
        let ceiling = &self.layer.document.ceiling;
        let paths = |paths: &Vec<PathBuf>| paths.iter().map(|path| path.to_string_lossy()).collect();
        rows.add("ceiling.trust", &ceiling.trust);
        rows.add_as("ceiling.read", &ceiling.read, paths);
        rows.add_as("ceiling.write", &ceiling.write, paths);
        rows.add_as("ceiling.hosts", &ceiling.hosts, |hosts| hosts.iter().map(ToString::to_string).collect());
        rows.add("ceiling.env", &ceiling.env);
        rows.add("ceiling.secrets", &ceiling.secrets);
        rows.add("ceiling.listen", &ceiling.listen);
        rows.add("ceiling.scripts", &ceiling.scripts);
        rows.add("ceiling.waivers", &ceiling.waivers);
        rows.add("ceiling.signers", &ceiling.signers);
    }

    fn add_skills(&self, rows: &mut Rows) {
        let default_trust = self.engine.settings().default_trust.value;
        for entry in &self.layer.document.skills {
            let name = entry.selector.as_ref().map_or("*", |selector| &selector.skill);
            for (key, anchor) in entry.selector.iter().flat_map(|selector| selector.anchors()) {
                rows.push(format!("skills.{name}.{key}"), anchor.into(), &entry.origin, None);
            }
            if let Some(Sourced { value, origin }) = &entry.enable_scripts {
                let cancelled = self.unapproved().filter(|_| *value);
                rows.push(format!("skills.{name}.enableScripts"), (*value).into(), origin, cancelled);
            }
            entry.visit_grants(&mut |grant, what, origin| {
                // Any layer can lower trust.
                let is_lowering = matches!(grant, Grant::Trust(trust) if trust <= default_trust);
                let cancelled = self.cancelled(grant).filter(|_| self.layer.may_loosen() || !is_lowering);
                rows.push(
                    format!("skills.{name}.{}", grant.key()),
                    what.to_string().into(),
                    origin,
                    cancelled,
                );
            });
        }
    }

    fn add_workers(&self, rows: &mut Rows) {
        for worker in &self.layer.document.workers {
            let key = format!("workers.{}", worker.name);
            rows.push(key, "may be started".into(), &worker.grants.origin, self.unapproved());
        }
        for worker in self.layer.document.agents() {
            let name = format!("{}.{}", worker.key, worker.name);
            for (key, switch) in worker.switches() {
                let ignored = self.unapproved().filter(|_| switch.value);
                rows.push(format!("{name}.{key}"), switch.value.into(), &switch.origin, ignored);
            }
            rows.add(&format!("{name}.tools"), &worker.tools);
            let entries = [
                (&worker.workspaces, Some("workspaces")),
                (&worker.grants, None),
                (&worker.config, Some("config")),
                (&worker.unprotect, Some("unprotect")),
            ];
            for (entry, key) in entries {
                entry.visit_grants(&mut |grant, what, origin| {
                    let key = format!("{name}.{}", key.unwrap_or(grant.key()));
                    rows.push(key, what.to_string().into(), origin, self.cancelled(grant));
                });
            }
        }
    }

    /// Why the layer's grants do not count, if they do not.
    fn unapproved(&self) -> Option<String> {
        if self.layer.is_superseded() {
            return Some("its layer has changed since its approval".into());
        }
        (!self.layer.may_loosen()).then(|| "its layer is not approved".into())
    }

    /// The same for its callers and its audit log, which also count after the layer has been edited.
    fn never_approved(&self) -> Option<String> {
        self.unapproved().filter(|_| !self.layer.was_approved())
    }

    fn cancelled(&self, grant: Grant) -> Option<String> {
        let ceiling =
            || Some(format!("it goes beyond {}", cancelling_ceiling(self.engine, grant, self.layer)?));
        self.unapproved().or_else(ceiling)
    }
}

/// Names the ceiling that keeps a layer from granting all of something, if there is one.
pub(crate) fn cancelling_ceiling(engine: &PolicyEngine, grant: Grant, layer: &Layer) -> Option<String> {
    engine
        .exceeded(grant)
        .binding(layer.rank())
        .map(|bound| format!("`ceiling.{}` at {}", bound.key, bound.origin))
}

/// What the last approved version of a layer said and the new one does not, a line each.
pub fn removals(candidate: &Candidate) -> Result<Vec<String>, Problem> {
    let (Some(old), new) = candidate.versions() else { return Ok(Vec::new()) };
    Ok(statements(old)?.difference(&statements(new)?).cloned().collect())
}

/// All that an approved layer says, a line each.
fn statements(layer: Arc<Layer>) -> Result<BTreeSet<String>, Problem> {
    let rows = effective(&Stack::engine_of(layer.clone())?).values.into_iter();
    let rows = rows.filter(|row| matches!(row.origin, Origin::File(_)) && !row.key.starts_with("cedar."));
    let cedar = layer.cedar.iter().map(|written| format!("Cedar: {}", written.plain()));
    Ok(rows.map(|row| format!("{}: {}", row.key, loosening::plain(&row.value))).chain(cedar).collect())
}

/// Every policy that is evaluated, as one valid Cedar file. Its head has the settings that they test.
pub fn cedar_text(engine: &PolicyEngine) -> Result<String, Problem> {
    let comment = |text: String| format!("// {}\n", text.replace(char::is_control, " "));
    let mut text = comment(format!("policy digest: {}", engine.digest()));
    text += &comment("These become the context, and the attributes of each skill:".into());
    for Row { key, value, cancelled, .. } in effective(engine).values {
        if cancelled.is_none() && !key.starts_with("cedar.") {
            text += &comment(format!("  {key}: {value}"));
        }
    }
    for written in cedar::built_in()?.iter().chain(engine.own_policies().map(|(written, _)| written)) {
        text += &format!("\n{}{}\n", comment(written.origin.to_string()), written.policy);
    }
    Ok(text)
}
