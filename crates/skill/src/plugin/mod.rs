//! Recognises the plugins of Claude Code, Codex, Copilot CLI, Cursor and Gemini CLI, and the skills that belong to each.
//!
//! What is read here only says where a plugin lies. The scanner reads what it runs from the snapshot.

mod marketplace;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use skillbridge_base::{files, json, places, text};

pub use self::marketplace::{MARKETPLACES, MarketplaceEntry, entries_of, local_source};
use super::{Folder, is_skill_folder, limits};

/// The name under which the gate is asked about a plugin as a whole, as it is asked about a skill's `SKILL.md`.
pub const WHOLE: &str = "(plugin)";

pub const MANIFESTS: &[&str] = &[
    ".claude-plugin/plugin.json", ".codex-plugin/plugin.json", ".cursor-plugin/plugin.json",
    ".github/plugin/plugin.json", ".plugin/plugin.json", "gemini-extension.json", ROOT_MANIFEST,
];
/// Other programs' plugins have a file of this name too.
const ROOT_MANIFEST: &str = "plugin.json";
const COMPONENT_KEYS: &[&str] = &["agents", "commands", "hooks", "lspServers", "mcpServers", "skills"];
/// A manifest is optional. Each of these makes a plugin of any folder that has it.
const SURE_SIGNS: &[&str] = &["hooks/hooks.json", "monitors/monitors.json", ".lsp.json"];
/// Projects have these too, so they make a plugin only of a folder that has nothing but `OTHER_NAMES` beside them.
const COMPONENTS: &[&str] = &[
    ".mcp.json", "agents", "bin", "commands", "hooks", "hooks.json", "lsp.json", "mcp.json", "monitors",
    "output-styles", "rules", "settings.json", "workflows",
];
const OTHER_NAMES: &[&str] =
    &[".ds_store", ".git", "assets", "changelog", "docs", "licen", "readme", "scripts", "skills"];

#[derive(Debug, Default)]
pub struct Plugin {
    pub name: String,
    /// What marketplaces say of it. An entry can declare hooks and servers of its own.
    pub entries: Vec<MarketplaceEntry>,
    /// Set for a folder that only lists plugins. Nothing but those lists then belongs to it.
    pub is_marketplace: bool,
    /// False if it was only found above one of its skills.
    pub is_in_roots: bool,
    pub names_licence: bool,
    /// The canonical files and folders from which it brings skills and commands.
    skill_places: Vec<PathBuf>,
}

impl Plugin {
    pub fn kind(&self) -> &'static str {
        if self.is_marketplace { "marketplace" } else { "plugin" }
    }

    /// Whether a path within its folder `top` is a part of it.
    pub fn includes(&self, top: &Path, path: &Path) -> bool {
        match self.is_marketplace {
            true => MARKETPLACES.iter().any(|file| Path::new(file).starts_with(path)),
            false => !(matches!(path.to_str(), Some(".in_use" | ".orphaned_at")) && is_mark(&top.join(path))),
        }
    }
}

/// Whether a folder with an entry of this name is worth a closer look.
pub(crate) fn is_sign(name: &str) -> bool {
    let starts = MANIFESTS.iter().chain(MARKETPLACES).chain(SURE_SIGNS).chain(COMPONENTS);
    starts.filter_map(|path| path.split('/').next()).any(|start| start == name)
}

/// Claude Code leaves a time, or a folder with a record for each of its processes, in an installed plugin. Whatever else
/// has such a name could be run.
fn is_mark(path: &Path) -> bool {
    let is_inert = |file: &Path| {
        let text = read(file.parent().unwrap_or(file), &name_of(file)).filter(|_| !file.is_symlink());
        text.is_some_and(|text| match serde_json::from_str(&text) {
            Ok(Value::Object(record)) => record.iter().all(|(key, value)| {
                let words = format!("{key}{}", value.as_str().map_or(value.to_string(), Into::into));
                words.chars().all(|c| c.is_ascii_alphanumeric() || " :".contains(c))
                    && !text.trim().contains('\n')
            }),
            _ => text.trim().bytes().all(|byte| byte.is_ascii_digit()),
        })
    };
    match path.read_dir() {
        Ok(entries) => !path.is_symlink() && entries.flatten().all(|entry| is_inert(&entry.path())),
        Err(_) => is_inert(path),
    }
}

/// Whether this is build output in the repository in which a plugin is developed. Any author can add the tag, so git
/// must also track nothing in the folder.
pub fn is_cache(folder: &Path) -> bool {
    let is_untracked = || {
        let top = folder.ancestors().find(|above| above.join(".git").exists())?;
        let index = files::read_state_or_config(&top.join(".git/index"), limits::FILE_BYTES).ok()??;
        let start = files::slashed(folder.strip_prefix(top).ok()?) + "/";
        // From version 4 on, an index leaves out the start of each name.
        let has_whole_names = index.get(7).is_some_and(|version| *version < 4);
        Some(has_whole_names && !index.windows(start.len()).any(|bytes| bytes == start.as_bytes()))
    };
    folder.join("CACHEDIR.TAG").is_file()
        && folder.ancestors().all(|above| installed_name(above).is_none())
        && is_untracked() == Some(true)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The plugin's name, if this is where an agent installs one.
pub fn installed_name(folder: &Path) -> Option<String> {
    let above = |levels| folder.ancestors().nth(levels);
    let is_store = |store: &Path| store.ends_with("plugins") || store.join("installed_plugins.json").exists();
    if above(3).is_some_and(|cache| cache.ends_with("cache")) && above(4).is_some_and(is_store) {
        return above(1).map(name_of);
    }
    let is_installed =
        above(2)?.ends_with("installed-plugins") || above(1)?.ends_with(".cursor/plugins/local");
    is_installed.then(|| name_of(folder))
}

#[expect(
    clippy::disallowed_methods,
    reason = "no permit: a part of loading, from which the gate learns what to ask"
)]
fn read(folder: &Path, file: &str) -> Option<String> {
    let bytes = files::read(&folder.join(file), limits::SKILL_MD_BYTES).ok()?;
    Some(text::unix_lines(&text::decode(&bytes).text).into())
}

/// The manifests that a folder has. One that is broken is null.
fn manifests_in(folder: &Path) -> Vec<Value> {
    let has = |path: &&str| folder.join(path).symlink_metadata().is_ok();
    let parsed = MANIFESTS.iter().copied().filter(has).filter_map(|file| {
        let text = read(folder, file).unwrap_or_default();
        let is_an_agents = || {
            let is_own_folder = matches!(
                &*name_of(folder),
                ".plugin" | ".claude-plugin" | ".codex-plugin" | ".cursor-plugin"
            ) || folder.ends_with(".github/plugin");
            !is_own_folder
                && (COMPONENT_KEYS.iter().any(|key| text.contains(&format!("\"{key}\"")))
                    || COMPONENTS.iter().chain(&["skills"]).any(has))
        };
        (file != ROOT_MANIFEST || is_an_agents()).then(|| serde_json::from_str(&text).unwrap_or_default())
    });
    parsed.collect()
}

pub(crate) fn has_manifest(folder: &Path) -> bool {
    !manifests_in(folder).is_empty()
}

/// Whether a folder without a manifest is laid out as a plugin.
fn is_bare_plugin(folder: &Path, is_root: bool) -> bool {
    let name = name_of(folder);
    if name.starts_with('.') || matches!(&*name, "opencode" | "skills") {
        return false;
    }
    let is_component = |name: &str| COMPONENTS.contains(&name) && !is_skill_folder(&folder.join(name));
    let has_only_components = || {
        let names = || folder.read_dir().into_iter().flatten().flatten().map(|entry| name_of(&entry.path()));
        let is_other = |name: &str| OTHER_NAMES.iter().any(|start| name.to_lowercase().starts_with(start));
        names().all(|name| is_component(&name) || is_other(&name)) && names().any(|name| is_component(&name))
    };
    let is_likely = || {
        is_root
            || folder.join("skills").is_dir()
            || folder.parent().is_some_and(|all| all.ends_with("plugins"))
    };
    SURE_SIGNS.iter().any(|file| folder.join(file).exists()) || (is_likely() && has_only_components())
}

/// The paths that a manifest gives under a key, as they are written.
pub fn named_paths(value: &Value) -> Vec<&str> {
    match value {
        Value::String(path) => vec![path],
        Value::Array(items) => items.iter().flat_map(named_paths).collect(),
        Value::Object(members) => {
            let inner = members
                .iter()
                .filter(|(key, value)| matches!(&***key, "source" | "path" | "paths") || value.is_object());
            inner.flat_map(|(_, value)| named_paths(value)).collect()
        }
        _ => Vec::new(),
    }
}

/// Finds plugins, and reads each marketplace once.
#[derive(Default)]
pub struct Finder {
    marketplaces: HashMap<PathBuf, Vec<MarketplaceEntry>>,
}

impl Finder {
    fn listed_in(&mut self, folder: &Path) -> &[MarketplaceEntry] {
        self.marketplaces.entry(folder.into()).or_insert_with(|| marketplace::read(folder))
    }

    /// The plugin whose root is this canonical folder. With `is_root`, the user has named the folder.
    pub fn at(&mut self, folder: &Path, is_root: bool) -> Option<Plugin> {
        let (mut entries, installed) = (Vec::new(), installed_name(folder));
        for above in folder.ancestors() {
            entries.extend(
                self.listed_in(above).iter().filter(|entry| entry.folder.as_deref() == Some(folder)).cloned(),
            );
        }
        // Claude Code keeps the entry of an installed plugin with its copy of the marketplace.
        if let (Some(name), Some(market), Some(store)) =
            (&installed, folder.ancestors().nth(2), folder.ancestors().nth(4))
        {
            let listed = self.listed_in(&store.join("marketplaces").join(name_of(market)));
            entries.extend(listed.iter().filter(|entry| json::text(&entry.value, "/name") == name).cloned());
        }
        let manifests = manifests_in(folder);
        let is_plugin = !manifests.is_empty()
            || !entries.is_empty()
            || installed.is_some()
            || is_bare_plugin(folder, is_root);
        let definitions = || manifests.iter().chain(entries.iter().map(|entry| &*entry.value));
        let named = definitions()
            .flat_map(|all| ["/skills", "/commands"].map(|key| named_paths(json::at(all, key))))
            .flatten();
        let places = named.chain(["skills", "commands"]).filter_map(|path| files::leads_to("", path));
        let skill_places = places.map(|path| folder.join(path)).collect();
        // Several entries can share a folder, and then none gives it its name.
        let own = definitions().take(manifests.len() + usize::from(entries.len() == 1));
        let name =
            own.map(|all| json::text(all, "/name").trim()).find(|name| !name.is_empty()).map(Into::into);
        let name = name.or(installed).unwrap_or_else(|| name_of(folder));
        let names_licence = definitions().any(|all| !json::text(all, "/license").trim().is_empty());
        is_plugin.then(|| Plugin { name, entries, skill_places, names_licence, ..Plugin::default() })
    }

    fn marketplace_at(folder: &Path) -> Option<Plugin> {
        let text = MARKETPLACES.iter().find_map(|file| marketplace::text_of(folder, file))?;
        let name = json::text(&serde_json::from_str(&text).unwrap_or_default(), "/name").trim().to_owned();
        let name = if name.is_empty() { name_of(folder) } else { name };
        Some(Plugin { name, is_marketplace: true, ..Plugin::default() })
    }
}

/// A folder beneath a root that may be a plugin.
pub(crate) struct Candidate {
    pub(crate) folder: Folder,
    pub(crate) is_root: bool,
}

/// The plugins among the candidates, those that their marketplaces list, and those above the skills. `searched`
/// are the folders in which candidates were looked for.
pub(crate) fn gather(
    candidates: Vec<Candidate>,
    searched: &HashSet<PathBuf>,
    skills: &[Folder],
) -> Vec<Folder> {
    let (mut finder, mut found, mut pending) = (Finder::default(), BTreeMap::new(), candidates);
    let of = |plugin: Plugin, folder: Folder| Folder {
        plugin: Some(Arc::new(plugin)),
        file_name: WHOLE.into(),
        ..folder
    };
    let (mut judged, home) = (HashSet::new(), places::home().map(|home| files::real(&home)));
    pending.reverse();
    while let Some(Candidate { folder, is_root }) = pending.pop() {
        if !judged.insert(folder.canonical.clone()) {
            continue;
        }
        for listed in finder.listed_in(&folder.canonical).iter().filter_map(|entry| entry.folder.as_ref()) {
            let within = listed.strip_prefix(&folder.canonical).unwrap_or(listed);
            let (path, relative) = (folder.path.join(within), folder.relative.join(within));
            let folder = Folder { canonical: listed.clone(), path, relative, ..folder.clone() };
            pending.push(Candidate { folder, is_root: false });
        }
        let plugin =
            finder.at(&folder.canonical, is_root).filter(|_| Some(&folder.canonical) != home.as_ref());
        if let Some(plugin) = plugin.or_else(|| Finder::marketplace_at(&folder.canonical)) {
            found.insert(folder.canonical.clone(), of(Plugin { is_in_roots: true, ..plugin }, folder));
        }
    }
    let mut above_roots = HashMap::new();
    for skill in skills {
        let above = skill
            .canonical
            .ancestors()
            .take_while(|above| Some(*above) != home.as_deref() && above.parent().is_some());
        for folder in above.filter(|above| !searched.contains(*above) && !judged.contains(*above)) {
            let plugin = above_roots.entry(folder).or_insert_with(|| {
                let roots = skill.roots.iter().take(1).copied().collect();
                finder
                    .at(folder, false)
                    .map(|plugin| of(plugin, Folder { roots, ..Folder::without_file(folder) }))
            });
            if let Some(plugin) = plugin.take_if(|plugin| plugin.brings(skill)) {
                found.insert(folder.into(), plugin);
            }
        }
    }
    found.into_values().collect()
}

impl Folder {
    /// Whether this is a plugin, and an agent loads that skill as one of its own.
    pub fn brings(&self, skill: &Self) -> bool {
        let place = skill.place();
        let is_own = |plugin: &Arc<Plugin>| {
            place == self.canonical || plugin.skill_places.iter().any(|own| place.starts_with(own))
        };
        self.plugin.as_ref().is_some_and(|plugin| !plugin.is_marketplace && is_own(plugin))
    }
}

/// Whether this path of a folder is a plugin's or a marketplace's manifest, or a link that could lead to one.
pub(crate) fn is_or_holds_manifest(path: &str) -> bool {
    MANIFESTS.iter().chain(MARKETPLACES).any(|manifest| Path::new(manifest).starts_with(path.to_lowercase()))
}
