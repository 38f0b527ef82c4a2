//! The places from which each agent would load skills and plugins in a working directory. Nothing is run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillbridge_base::agents::folders::{self, in_home, projects_above, projects_in, record};
use skillbridge_base::agents::{AGENTS, Agent, CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE, Scope};
use skillbridge_base::problem::Problem;
use skillbridge_base::{env, files, json, places, text};
use skillbridge_skill::plugin::installed_name;

const MAX_SETTINGS_BYTES: u64 = 16 << 20;
/// A plugin lies at most this deep in an agent's folder of plugins, and never in these.
const PLUGIN_DEPTH: usize = 4;
const NO_PLUGINS: &[&str] = &["data", "marketplaces"];

pub struct Place {
    pub agent: &'static Agent,
    pub scope: Scope,
    pub path: PathBuf,
    pub holds: Holds,
}

pub enum Holds {
    Skills,
    Commands,
    /// The place is the plugin's own folder.
    Plugin {
        source: Option<String>,
        is_enabled: bool,
    },
}

/// The places that exist. Those of one agent and scope come in the order in which that agent prefers them. What cannot
/// be read goes to `gaps`.
pub fn places(cwd: &Path, gaps: &mut Vec<Problem>) -> Vec<Place> {
    let home = places::home().unwrap_or_default();
    let below = if home.starts_with(cwd) {
        Default::default()
    } else {
        projects_in(cwd, |folder, error| gaps.push(not_searched(folder, &error)))
    };
    let mut all = Vec::new();
    for agent in AGENTS.iter().filter(|agent| !agent.skills.folders.is_empty()) {
        let skills = &agent.skills;
        let mut projects = vec![cwd];
        projects.extend(projects_above(cwd).filter(|_| skills.looks_above));
        projects.extend(
            below.iter().map(PathBuf::as_path).filter(|project| skills.looks_below && *project != cwd),
        );
        let mut usual = skills.folders.to_vec();
        if agent.name == GEMINI.name {
            usual.reverse();
        }
        let commands =
            || skills.command_folders.iter().copied().filter(|folder| folder.ends_with("commands"));
        let (hidden, of_system): (Vec<&str>, Vec<_>) =
            skills.other_folders.iter().partition(|folder| folder.starts_with('.'));
        let in_project =
            || usual.iter().map(|folder| folder.in_project).chain(hidden.iter().copied()).chain(commands());
        let of_user =
            usual.iter().map(|folder| folder.in_home).chain(hidden.iter().copied()).chain(commands());

        let mut folders = Vec::new();
        for project in projects.into_iter().filter(|project| *project != home) {
            folders.extend(in_project().map(|folder| (Scope::Project, project.join(folder))));
        }
        folders.extend(
            of_user
                .map(|folder| in_home(Some(agent), folder.as_ref()))
                .chain(named_folders(agent, cwd))
                .map(|path| (Scope::User, path)),
        );
        let managed = skills
            .managed_folders
            .iter()
            .flat_map(|top| in_project().map(move |folder| Path::new(top).join(folder)));
        folders.extend(
            managed
                .chain(of_system.iter().map(|folder| Path::new("/").join(folder)))
                .map(|path| (Scope::System, path)),
        );
        for (scope, path) in folders.into_iter().filter(|(_, path)| list(path, gaps).is_some()) {
            let holds = if path.ends_with("commands") { Holds::Commands } else { Holds::Skills };
            all.push(Place { agent, scope, path, holds });
        }
        all.extend(plugins(agent, cwd, gaps));
    }
    gaps.sort_by_key(ToString::to_string);
    gaps.dedup_by_key(|gap| gap.to_string());
    all
}

fn not_searched(folder: &Path, error: &std::io::Error) -> Problem {
    Problem::new("root.not_searched", format!("not searched for skills: {error}"), "make the folder readable")
        .at(folder)
}

/// `None` if the folder is missing or cannot be read.
fn list(folder: &Path, gaps: &mut Vec<Problem>) -> Option<Vec<PathBuf>> {
    match folder.read_dir() {
        Ok(entries) => Some(entries.flatten().map(|entry| entry.path()).collect()),
        Err(error) => {
            let is_missing =
                matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory);
            if !is_missing || folder.is_symlink() && !folder.exists() {
                gaps.push(not_searched(folder, &error));
            }
            None
        }
    }
}

/// A file of an agent's settings, in JSON or TOML. It is null if it cannot be read.
pub(super) fn settings(file: &Path) -> Value {
    let bytes = files::read_state_or_config(file, MAX_SETTINGS_BYTES).ok().flatten().unwrap_or_default();
    let text = text::decode(&bytes).text;
    match file.extension().is_some_and(|extension| extension == "toml") {
        true => toml_edit::de::from_str(&text).unwrap_or_default(),
        false => jsonc_parser::parse_to_serde_value(&text, &Default::default()).unwrap_or_default(),
    }
}

fn listed_in(variable: &str) -> Vec<PathBuf> {
    let list =
        env::variable(variable).unwrap_or_default().replace(',', if cfg!(windows) { ";" } else { ":" });
    std::env::split_paths(&list).filter(|path| path.is_absolute()).collect()
}

/// The folders of skills that the user's variables and settings add.
fn named_folders(agent: &Agent, cwd: &Path) -> Vec<PathBuf> {
    if agent.name == COPILOT.name {
        return agent.skills.plugin_variables.iter().flat_map(|name| listed_in(name)).collect();
    } else if agent.name != OPENCODE.name {
        return Vec::new();
    }
    let moved = listed_in("OPENCODE_CONFIG_DIR");
    let mut folders: Vec<_> =
        moved.iter().flat_map(|folder| ["skills", "skill"].map(|name| folder.join(name))).collect();
    for folder in [cwd.into(), in_home(Some(agent), ".config/opencode".as_ref())].iter().chain(&moved) {
        for all in ["opencode.json", "opencode.jsonc"].map(|name| settings(&folder.join(name))) {
            let paths = json::items(&all, "/skills/paths").iter().filter_map(Value::as_str);
            folders.extend(paths.map(|path| cwd.join(places::with_home(path.as_ref()))));
        }
    }
    folders
}

/// The plugins that an agent has installed. Old versions that wait to be removed are left out.
pub(crate) fn plugins(agent: &'static Agent, cwd: &Path, gaps: &mut Vec<Problem>) -> Vec<Place> {
    let mut stores: Vec<_> =
        agent.skills.plugin_folders.iter().map(|folder| in_home(Some(agent), folder.as_ref())).collect();
    if agent.name == CLAUDE.name {
        stores.extend(agent.skills.plugin_variables.iter().flat_map(|name| listed_in(name)));
    }
    let mut all = Vec::new();
    for store in &stores {
        let mut found = Vec::new();
        if agent.name == GEMINI.name {
            found.extend(extensions(store, cwd, gaps));
        } else {
            let recorded = record(&store.join("installed_plugins.json"));
            let installed =
                if recorded.is_null() { by_layout(store, gaps) } else { by_record(&recorded, cwd) };
            found.extend(
                installed.into_iter().map(|(id, path)| (path, is_enabled(agent, &id, cwd), Some(id))),
            );
        }
        found.retain(|(path, ..)| list(path, gaps).is_some());
        let place = |(path, is_enabled, source)| Place {
            agent,
            scope: Scope::Plugin,
            path,
            holds: Holds::Plugin { source, is_enabled },
        };
        all.extend(found.into_iter().map(place));
    }
    all
}

/// Claude Code's plugins for this folder, each with its `PLUGIN@MARKETPLACE`.
fn by_record(recorded: &Value, cwd: &Path) -> Vec<(String, PathBuf)> {
    let each = json::at(recorded, "/plugins").as_object().into_iter().flatten().flat_map(|(id, installs)| {
        let installs = installs.as_array().map_or(std::slice::from_ref(installs), Vec::as_slice).iter();
        let here = installs.filter(|install| cwd.starts_with(json::text(install, "/projectPath")));
        here.map(|install| (id.clone(), PathBuf::from(json::text(install, "/installPath"))))
    });
    each.filter(|(_, path)| path.is_absolute()).collect()
}

/// The newest version of each plugin in a store, with its `PLUGIN@MARKETPLACE`.
fn by_layout(store: &Path, gaps: &mut Vec<Problem>) -> Vec<(String, PathBuf)> {
    let (mut level, mut found) = (vec![store.to_owned()], Vec::new());
    for _ in 0..PLUGIN_DEPTH {
        let next: Vec<_> = level.iter().flat_map(|folder| list(folder, gaps).unwrap_or_default()).collect();
        level.clear();
        for folder in next
            .into_iter()
            .filter(|folder| folder.is_dir() && !NO_PLUGINS.iter().any(|name| *folder == store.join(name)))
        {
            match installed_name(&folder) {
                Some(name) => found.push((name, folder)),
                None => level.push(folder),
            }
        }
    }
    found.sort_by_cached_key(|(_, folder)| folder.metadata().and_then(|found| found.modified()).ok());
    let ids = found.into_iter().map(|(name, folder)| {
        let market =
            folder.strip_prefix(store).ok().and_then(|within| within.iter().find(|part| *part != "cache"));
        (format!("{name}@{}", market.unwrap_or_default().display()), folder)
    });
    BTreeMap::from_iter(ids).into_iter().collect()
}

/// A plugin counts as enabled unless the settings say otherwise.
fn is_enabled(agent: &Agent, id: &str, cwd: &Path) -> bool {
    let own = |file: &str| in_home(Some(agent), Path::new(&format!(".{}/{file}", agent.name)));
    if agent.name == CODEX.name {
        let all = settings(&own("config.toml"));
        return all.get("plugins").and_then(|plugins| plugins.get(id)?.get("enabled")) != Some(&false.into());
    }
    let managed =
        agent.skills.managed_folders.iter().map(|folder| Path::new(folder).join("managed-settings.json"));
    let of_project = [cwd].into_iter().chain(projects_above(cwd));
    let of_project = of_project.flat_map(|project| {
        [".claude/settings.local.json", ".claude/settings.json"].map(|file| project.join(file))
    });
    let reads_project = [CLAUDE.name, COPILOT.name].contains(&agent.name);
    let mut files = managed.chain(of_project.filter(|_| reads_project)).chain([own("settings.json")]);
    files.find_map(|file| settings(&file).get("enabledPlugins")?.get(id)?.as_bool()).unwrap_or(true)
}

/// Gemini CLI's extensions, each with whether it is enabled here, and its source.
fn extensions(store: &Path, cwd: &Path, gaps: &mut Vec<Problem>) -> Vec<(PathBuf, bool, Option<String>)> {
    let (enablement, here) = (
        record(&store.join("extension-enablement.json")),
        format!("{}/", files::slashed(cwd).trim_end_matches('/')),
    );
    let of = |folder: PathBuf| {
        let own = enablement
            .get(&*folder.file_name().unwrap_or_default().to_string_lossy())
            .unwrap_or(&Value::Null);
        // The last rule that fits decides. One that ends in `*` also fits the folders beneath.
        let fits = |rule: &str| rule.strip_suffix('*').map_or(rule == here, |above| here.starts_with(above));
        let last = json::items(own, "/overrides")
            .iter()
            .filter_map(Value::as_str)
            .rfind(|rule| fits(rule.trim_start_matches('!')));
        let source = json::at(&record(&folder.join(".gemini-extension-install.json")), "/source")
            .as_str()
            .map(Into::into);
        (
            folders::linked_extension(&folder).unwrap_or(folder),
            last.is_none_or(|rule| !rule.starts_with('!')),
            source,
        )
    };
    list(store, gaps).unwrap_or_default().into_iter().filter(|folder| folder.is_dir()).map(of).collect()
}
