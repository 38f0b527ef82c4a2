//! The `registry.json` of the `agent-skills` package manager, kept in step so that both programs can use one store.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use skillbridge_base::files;
use skillbridge_base::json::repaired;
use skillbridge_base::problem::Problem;
pub(crate) use skillbridge_skill::REGISTRY;

use super::Package;
use super::scratch::unwritable;

const MAX_BYTES: u64 = 256 << 20;

/// An entry's `rootPath` is written but never followed, since the store may have moved and the path could name
/// anything.
#[derive(Clone, Debug)]
pub(crate) struct Registry {
    file: PathBuf,
    /// `None` if there is no such file.
    entries: Option<Vec<Value>>,
}

fn name_of(entry: &Value) -> Option<&str> {
    entry.get("name")?.as_str()
}

impl Registry {
    pub(crate) fn read(store: &Path) -> Result<Self, Problem> {
        let file = store.join(REGISTRY);
        let corrupt = |why: &dyn std::fmt::Display| {
            let remedy = "mend it, or move it away: the skills are found without it";
            Problem::new("registry.corrupt", format!("cannot read the registry: {why}"), remedy).at(&*file)
        };
        let bytes = files::read_state_or_config(&file, MAX_BYTES).map_err(|error| corrupt(&error))?;
        let entries = bytes.map(|bytes| serde_json::from_slice::<Vec<Value>>(&repaired(&bytes)));
        let entries = entries.transpose().map_err(|error| corrupt(&error))?;
        if entries.iter().flatten().any(|entry| name_of(entry).is_none()) {
            return Err(corrupt(&"an entry has no `name`"));
        }
        Ok(Self { file, entries })
    }

    /// The names, in order of installation.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().flatten().filter_map(name_of)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.entries.iter().flatten().find(|entry| name_of(entry) == Some(name))
    }

    /// Sets an entry, or removes it if `entry` is `None`. Members that we do not know are kept.
    pub(crate) fn set(&mut self, name: &str, entry: Option<&Value>, may_create: bool) -> Result<(), Problem> {
        if self.entries.is_none() && !(may_create && entry.is_some()) {
            return Ok(());
        }
        let entries = self.entries.get_or_insert_default();
        match (entries.iter_mut().find(|own| name_of(own) == Some(name)), entry) {
            (Some(Value::Object(own)), Some(Value::Object(new))) => own.extend(new.clone()),
            (None, Some(new)) => entries.push(new.clone()),
            (None, None) => return Ok(()),
            _ => entries.retain(|own| name_of(own) != Some(name)),
        }
        self.write()
    }

    pub(crate) fn write(&self) -> Result<(), Problem> {
        let written = match &self.entries {
            Some(entries) => files::replace_with_json(&self.file, entries),
            None if self.file.exists() => std::fs::remove_file(&self.file),
            None => Ok(()),
        };
        written.map_err(unwritable(&self.file))
    }
}

/// The frontmatter keys that the `agent-skills` package manager knows.
pub(crate) fn frontmatter(manifest: &skillbridge_skill::Manifest) -> serde_json::Map<String, Value> {
    let mut members = serde_json::Map::from_iter([
        ("name".into(), json!(manifest.name)),
        ("description".into(), json!(manifest.description)),
    ]);
    let others = manifest
        .frontmatter
        .iter()
        .filter(|(key, _)| matches!(key.as_str(), "license" | "compatibility" | "metadata"));
    members.extend(others.map(|(key, value)| (key.clone(), value.clone())));
    members
}

pub(crate) fn entry(package: &Package, installed_at: &str) -> Value {
    json!({
        "name": package.name,
        "status": "installed",
        "rootPath": package.skill.path.to_string_lossy(),
        "frontmatter": frontmatter(&package.skill.manifest),
        "tools": package.tools,
        "installedAt": installed_at,
    })
}
