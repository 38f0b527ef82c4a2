//! The policy as it stands once its layers are merged, with where each value comes from.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::ceiling::Gift;
use super::layer::Layer;
use super::origin::Set;
use super::{Gate, Origin, cedar};
use crate::base::problem::{Problem, lossy_path};

#[derive(Serialize)]
pub(crate) struct Effective {
    pub(crate) digest: String,
    pub(crate) layers: Vec<Source>,
    /// A key comes once for each layer whose value is in force, as with allow lists.
    pub(crate) values: Vec<Row>,
}

#[derive(Serialize)]
pub(crate) struct Source {
    pub(crate) layer: &'static str,
    #[serde(serialize_with = "lossy_path")]
    pub(crate) path: PathBuf,
    pub(crate) approved: bool,
    digest: String,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub(crate) key: String,
    pub(crate) value: Value,
    pub(crate) origin: Origin,
    /// Why it is not in force, or not wholly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cancelled: Option<String>,
}

#[derive(Default)]
struct Rows(Vec<Row>);

impl Rows {
    fn push(&mut self, key: impl Into<String>, value: Value, origin: &Origin, cancelled: Option<String>) {
        self.0.push(Row { key: key.into(), value, origin: origin.clone(), cancelled });
    }

    fn add<'a, T: Serialize + 'a>(&mut self, key: &str, sets: impl IntoIterator<Item = &'a Set<T>>) {
        self.add_as(key, sets, |value| json!(value));
    }

    fn add_as<'a, T: 'a>(
        &mut self,
        key: &str,
        sets: impl IntoIterator<Item = &'a Set<T>>,
        show: impl Fn(&T) -> Value,
    ) {
        sets.into_iter().for_each(|set| self.push(key, show(&set.value), &set.origin, None));
    }
}

impl Gate {
    pub(crate) fn effective(&self) -> Effective {
        let (mut rows, settings) = (Rows::default(), &self.settings);
        rows.add("scripts.enabled", [&settings.scripts_enabled]);
        rows.add("scripts.timeoutMs", [&settings.timeout_ms]);
        rows.add("scripts.allow", &settings.scripts_allow);
        rows.add("scripts.maxOutputBytes", [&settings.max_output_bytes]);
        rows.add("scripts.memoryMb", [&settings.memory_mb]);
        rows.add("scripts.maxFileMb", [&settings.max_file_mb]);
        rows.add("scripts.maxProcesses", [&settings.max_processes]);
        rows.add_as("sandbox.require", [&settings.require_namespaces], |_| {
            settings.required_tier().name().into()
        });
        rows.add("trust.default", [&settings.default_trust]);
        rows.add("trust.minimumTrustForScripts", [&settings.minimum_trust]);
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
        self.layers().for_each(|layer| self.add_layer(layer, &mut rows));

        let source = |layer: &Layer| Source {
            layer: layer.kind(),
            path: layer.named.clone().unwrap_or(layer.folder.clone()),
            approved: layer.may_loosen(),
            digest: layer.digest.to_string(),
        };
        let layers = self.layers().filter(|layer| !layer.files.is_empty()).map(source).collect();
        Effective { digest: self.digest().to_string(), layers, values: rows.0 }
    }

    fn add_layer(&self, layer: &Layer, rows: &mut Rows) {
        let (document, ceiling) = (&layer.document, &layer.document.ceiling);
        let paths = |paths: &Vec<PathBuf>| paths.iter().map(|path| path.to_string_lossy()).collect();
        rows.add("ceiling.trust", &ceiling.trust);
        rows.add_as("ceiling.read", &ceiling.read, paths);
        rows.add_as("ceiling.write", &ceiling.write, paths);
        rows.add_as("ceiling.hosts", &ceiling.hosts, |hosts| hosts.iter().map(ToString::to_string).collect());
        rows.add("ceiling.env", &ceiling.env);
        rows.add("ceiling.secrets", &ceiling.secrets);
        rows.add("ceiling.waivers", &ceiling.waivers);

        let unapproved = || (!layer.may_loosen()).then(|| "its layer is not approved".to_owned());
        let cancelled = |gift: Gift| {
            unapproved().or_else(|| Some(format!("it goes beyond {}", self.cancels(gift, layer.seat())?)))
        };
        for entry in &document.skills {
            let name = entry.selector.as_ref().map_or("*", |selector| &selector.skill);
            for (key, anchor) in entry.selector.iter().flat_map(|selector| selector.anchors()) {
                rows.push(format!("skills.{name}.{key}"), anchor.into(), &entry.origin, None);
            }
            entry.gifts(&mut |gift, what, origin| {
                // Any layer can lower trust.
                let is_lowering =
                    matches!(gift, Gift::Trust(trust) if trust <= self.settings.default_trust.value);
                let cancelled = cancelled(gift).filter(|_| layer.may_loosen() || !is_lowering);
                rows.push(
                    format!("skills.{name}.{}", gift.key()),
                    what.to_string().into(),
                    origin,
                    cancelled,
                );
            });
        }
        for worker in &document.workers {
            let name = &worker.name;
            rows.push(
                format!("workers.{name}"),
                "may be started".into(),
                &worker.grants.origin,
                unapproved(),
            );
            for (key, switch) in worker.switches() {
                let ignored = unapproved().filter(|_| switch.value);
                rows.push(format!("workers.{name}.{key}"), switch.value.into(), &switch.origin, ignored);
            }
            if let Some(tools) = &worker.tools {
                rows.push(
                    format!("workers.{name}.tools"),
                    serde_json::json!(tools.value),
                    &tools.origin,
                    None,
                );
            }
            for (entry, key) in [
                (&worker.workspaces, Some("workspaces")),
                (&worker.grants, None),
                (&worker.config, Some("config")),
            ] {
                entry.gifts(&mut |gift, what, origin| {
                    let key = format!("workers.{name}.{}", key.unwrap_or(gift.key()));
                    rows.push(key, what.to_string().into(), origin, cancelled(gift));
                });
            }
        }
        for waiver in &document.waivers {
            let value = format!("{} for the {}", waiver.rule, waiver.selector.describe());
            let cancelled = cancelled(Gift::Waiver).or(waiver.has_expired().then(|| "it has expired".into()));
            rows.push("lint.waivers", value.into(), &waiver.origin, cancelled);
        }
        for caller in document.callers.iter().flat_map(|callers| &callers.value) {
            let reserved = (!self.heeds_callers_of(layer))
                .then(|| "the organisation has callers or groups of its own".into());
            rows.push(
                format!("callers.{}.groups", caller.name),
                json!(caller.groups),
                &caller.origin,
                unapproved().or(reserved),
            );
        }
        for written in &layer.cedar {
            let effect = written.policy.effect();
            let cancelled = unapproved().filter(|_| effect == cedar_policy::Effect::Permit);
            rows.push(format!("cedar.{effect}"), written.name.clone().into(), &written.origin, cancelled);
        }
        if let Some((log, why)) = document.audit_path.as_ref().zip(unapproved()) {
            rows.push("audit.path", log.value.to_string_lossy().into(), &log.origin, Some(why));
        }
    }

    /// Every policy that is evaluated, as one valid Cedar file. Its head has the settings that they test.
    pub(crate) fn cedar_text(&self) -> Result<String, Problem> {
        let comment = |text: String| format!("// {}\n", text.replace(char::is_control, " "));
        let mut text = comment(format!("policy digest: {}", self.digest()));
        text += &comment("These become the context, and the attributes of each skill:".into());
        for Row { key, value, cancelled, .. } in self.effective().values {
            if cancelled.is_none() && !key.starts_with("cedar.") {
                text += &comment(format!("  {key}: {value}"));
            }
        }
        for written in cedar::built_in()?.iter().chain(self.own_policies().map(|(written, _)| written)) {
            text += &format!("\n{}{}\n", comment(written.origin.to_string()), written.policy);
        }
        Ok(text)
    }
}
