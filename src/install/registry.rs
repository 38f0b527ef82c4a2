//! The `registry.json` of the `agent-skills` package manager, kept in step so that both programs can use one store.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Package;
use super::scratch::unwritable;
use crate::base::files;
use crate::base::json::mended;
use crate::base::problem::Problem;
use crate::base::words::among;
pub(super) use crate::skill::REGISTRY;

const MAX_BYTES: u64 = 256 << 20;

/// Its `rootPath` is written and never followed: the store may have moved, and it could name anything.
#[derive(Clone, Debug)]
pub(super) struct Registry {
    file: PathBuf,
    /// `None` if there is no such file.
    entries: Option<Vec<Value>>,
}

fn name_of(entry: &Value) -> Option<&str> {
    entry.get("name")?.as_str()
}

impl Registry {
    #[expect(clippy::disallowed_methods, reason = "no skill's file: a store's registry")]
    pub(super) fn read(store: &Path) -> Result<Self, Problem> {
        let file = store.join(REGISTRY);
        let corrupt = |why: &dyn std::fmt::Display| {
            let remedy = "mend it, or move it away: the skills are found without it";
            Problem::new("registry.corrupt", format!("cannot read the registry: {why}"), remedy).at(&*file)
        };
        let bytes = files::read_if_there(&file, MAX_BYTES).map_err(|error| corrupt(&error))?;
        let entries = bytes.map(|bytes| serde_json::from_slice::<Vec<Value>>(&mended(&bytes)));
        let entries = entries.transpose().map_err(|error| corrupt(&error))?;
        if entries.iter().flatten().any(|entry| name_of(entry).is_none()) {
            return Err(corrupt(&"an entry has no `name`"));
        }
        Ok(Self { file, entries })
    }

    /// In the order of their installation.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().flatten().filter_map(name_of)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.entries.iter().flatten().find(|entry| name_of(entry) == Some(name))
    }

    /// `None` removes it. Members that we do not know are kept.
    pub(super) fn set(&mut self, name: &str, entry: Option<&Value>, may_create: bool) -> Result<(), Problem> {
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

    pub(super) fn write(&self) -> Result<(), Problem> {
        let written = match &self.entries {
            Some(entries) => files::replace_with_json(&self.file, entries),
            None if self.file.exists() => std::fs::remove_file(&self.file),
            None => Ok(()),
        };
        written.map_err(unwritable(&self.file))
    }
}

/// The keys of the frontmatter that it knows.
pub(super) fn frontmatter(manifest: &crate::Manifest) -> serde_json::Map<String, Value> {
    let mut members = serde_json::Map::from_iter([
        ("name".into(), json!(manifest.name)),
        ("description".into(), json!(manifest.description)),
    ]);
    let others = manifest.frontmatter.iter().filter(|(key, _)| among(key, "license compatibility metadata"));
    members.extend(others.map(|(key, value)| (key.clone(), value.clone())));
    members
}

pub(super) fn entry(package: &Package, installed_at: &str) -> Value {
    json!({
        "name": package.name,
        "status": "installed",
        "rootPath": package.skill.path.to_string_lossy(),
        "frontmatter": frontmatter(&package.skill.manifest),
        "tools": package.tools,
        "installedAt": installed_at,
    })
}
