//! Reads the lists in which marketplaces name their plugins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use skillbridge_base::{files, json};

pub const MARKETPLACES: &[&str] = &[
    ".agents/plugins/marketplace.json", ".claude-plugin/marketplace.json", ".cursor-plugin/marketplace.json",
    ".github/plugin/marketplace.json", ".plugin/marketplace.json", AT_THE_ROOT,
];
const AT_THE_ROOT: &str = "marketplace.json";

#[derive(Clone, Debug)]
pub struct MarketplaceEntry {
    /// The marketplace's file, its text, and the offset of the entry in that.
    pub file: PathBuf,
    pub text: Arc<str>,
    pub offset: usize,
    pub value: Arc<Value>,
    /// The plugin's canonical folder, if it lies within the marketplace's.
    pub folder: Option<PathBuf>,
}

/// The entries of a marketplace's text, each with its offset. A broken text has none.
pub fn entries_of(text: &str) -> Vec<(usize, Value)> {
    // As for an agent, the last of two equal keys counts.
    let members = serde_json::from_str::<BTreeMap<String, &RawValue>>(text).unwrap_or_default();
    let entries: Vec<&RawValue> =
        members.get("plugins").and_then(|list| serde_json::from_str(list.get()).ok()).unwrap_or_default();
    let offset = |entry: &RawValue| entry.get().as_ptr().addr() - text.as_ptr().addr();
    entries
        .into_iter()
        .filter_map(|entry| Some((offset(entry), serde_json::from_str(entry.get()).ok()?)))
        .collect()
}

/// The path of an entry's plugin, if it lies beside the marketplace. `all` is the whole marketplace.
pub fn local_source(entry: &Value, all: &Value) -> Option<String> {
    let source = entry.get("source")?;
    let path =
        source.as_str().or((json::text(source, "/source") == "local").then(|| json::text(source, "/path")))?;
    Some(match json::text(all, "/metadata/pluginRoot") {
        _ if path.contains("://") => return None,
        top if top.is_empty() || path.starts_with(['.', '/']) => path.into(),
        top => format!("{top}/{path}"),
    })
}

pub(super) fn text_of(folder: &Path, file: &str) -> Option<String> {
    let is_within_another =
        || MARKETPLACES.iter().any(|other| *other != file && folder.join(file).ends_with(other));
    let text = super::read(folder, file)?;
    (file != AT_THE_ROOT || (text.contains("\"plugins\"") && !is_within_another())).then_some(text)
}

pub(super) fn read(folder: &Path) -> Vec<MarketplaceEntry> {
    let mut entries = Vec::new();
    for (file, text) in
        MARKETPLACES.iter().filter_map(|file| Some((file, Arc::<str>::from(text_of(folder, file)?))))
    {
        let all = serde_json::from_str(&text).unwrap_or_default();
        entries.extend(entries_of(&text).into_iter().map(|(offset, value)| {
            let path = local_source(&value, &all).filter(|path| !path.starts_with('/'));
            let own = path.and_then(|path| folder.join(files::leads_to("", &path)?).canonicalize().ok());
            let own = own.filter(|own| own.starts_with(folder) && own.is_dir());
            MarketplaceEntry {
                file: folder.join(file),
                text: text.clone(),
                offset,
                value: value.into(),
                folder: own,
            }
        }));
    }
    entries
}
