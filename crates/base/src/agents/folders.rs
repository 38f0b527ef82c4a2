//! Where an agent's folders lie on this machine.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::{Agent, project_skill_folders};
use crate::{env, files, json, places, text};

/// How far a project is searched for subprojects.
const MAX_DEPTH: usize = 5;
const MAX_FOLDERS: usize = 20_000;
const MAX_RECORD_BYTES: u64 = 1 << 20;
const BULK: &[&str] = &["node_modules", "target", "vendor", "venv"];
/// Each folder of the home that a variable moves.
const XDG_FOLDERS: &[(&str, &str)] = &[
    (".cache", "XDG_CACHE_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
];

/// Where the user has a path that an agent, or any other program, expects in the home folder. Variables may have moved it.
pub fn in_home(agent: Option<&Agent>, place: &Path) -> PathBuf {
    let variable = |name: Option<&str>| std::path::absolute(env::variable(name?)?).ok();
    let own = agent.and_then(|agent| {
        let (moved, folder) = (variable(agent.config_variable)?, PathBuf::from(format!(".{}", agent.name)));
        let is_beside = place == folder.with_added_extension("json");
        Some(moved.join(if is_beside { place } else { place.strip_prefix(folder).ok()? }))
    });
    let by_xdg = || {
        XDG_FOLDERS
            .iter()
            .find_map(|(usual, name)| Some(env::absolute_path(name)?.join(place.strip_prefix(usual).ok()?)))
    };
    let home = || variable(agent.and_then(|agent| agent.skills.home_variable)).or_else(places::home);
    own.or_else(by_xdg).unwrap_or_else(|| home().unwrap_or_default().join(place))
}

/// The folders above a working directory, up to the top of its repository.
pub fn projects_above(cwd: &Path) -> impl Iterator<Item = &Path> {
    let top = cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd);
    cwd.ancestors().skip(1).take_while(move |folder| folder.starts_with(top))
}

/// The folder, and each one in it that has a hidden folder in which agents keep skills.
pub fn projects_in(top: &Path, mut unreadable: impl FnMut(&Path, std::io::Error)) -> BTreeSet<PathBuf> {
    let marks: BTreeSet<_> =
        project_skill_folders().into_iter().filter_map(|folder| folder.split('/').next()).collect();
    let (mut projects, mut pending) =
        (BTreeSet::from([top.to_owned()]), VecDeque::from([(top.to_owned(), 1)]));
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    let is_folder = |entry: &std::fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = pending.pop_front() else { break };
        for entry in
            folder.read_dir().map_err(|error| unreadable(&folder, error)).into_iter().flatten().flatten()
        {
            let name = entry.file_name().to_string_lossy().into_owned();
            if marks.contains(&*name) {
                projects.insert(folder.clone());
                pending.extend(
                    entries(&entry.path().join("worktrees"))
                        .filter(is_folder)
                        .map(|tree| (tree.path(), depth)),
                );
            } else if depth < MAX_DEPTH
                && !name.starts_with('.')
                && !BULK.contains(&&*name)
                && is_folder(&entry)
            {
                pending.push_back((entry.path(), depth + 1));
            }
        }
    }
    projects
}

/// One of an agent's own JSON files. It is null if it cannot be read.
pub fn record(file: &Path) -> serde_json::Value {
    let bytes = files::read_state_or_config(file, MAX_RECORD_BYTES).ok().flatten().unwrap_or_default();
    serde_json::from_str(&text::decode(&bytes).text).unwrap_or_default()
}

/// The folder of an extension of Gemini CLI that was linked and not copied.
pub fn linked_extension(extension: &Path) -> Option<PathBuf> {
    let record = record(&extension.join(".gemini-extension-install.json"));
    Some(PathBuf::from(json::text(&record, "/source")))
        .filter(|source| json::text(&record, "/type") == "link" && source.is_absolute())
}

pub fn linked_extensions(all: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    all.read_dir().into_iter().flatten().flatten().filter_map(|entry| linked_extension(&entry.path()))
}
