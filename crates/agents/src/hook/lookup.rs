//! Finds the skills that an agent could load under a name, in every folder that any agent reads.

use std::env;
use std::path::{Path, PathBuf};

use skillbridge_base::agents::folders::{linked_extensions, record};
use skillbridge_base::agents::{self, AGENTS, GEMINI};
use skillbridge_base::words::fold;
use skillbridge_base::{json, places};
use skillbridge_skill::{Catalog, Entry, Root, command_files, discover};

use super::skills::Skills;

/// Gemini CLI puts `-` in the place of each of these in a skill's name.
const UNSAFE_IN_NAMES: &str = ":\\/<>*?\"|";

/// The skills and command files that match a name.
pub(super) struct NameMatches {
    /// Each agent has its own rule for choosing among these, so all of them are judged.
    pub(super) candidates: Vec<PathBuf>,
    /// Whether a candidate matches the whole name. For `plugin:deploy`, another plugin's `deploy` does not.
    pub(super) is_found: bool,
}

/// The folders in which agents look.
#[derive(Default)]
struct SearchFolders {
    skills: Vec<PathBuf>,
    /// Folders that contain a `commands` folder, or are one.
    commands: Vec<PathBuf>,
}

impl Skills<'_> {
    pub(super) fn find_by_name(&self, name: &str, cwd: &Path) -> NameMatches {
        let given = name.trim().trim_start_matches(['/', '$']);
        // The text before the last colon names a plugin, a subproject's path, or a folder of commands.
        let (qualifier, last) = given.rsplit_once(':').unwrap_or(("", given));
        let subprojects = [self.project, cwd].map(|folder| folder.join(qualifier));
        let mut places = self.places([cwd].into_iter().chain(subprojects.iter().map(PathBuf::as_path)));
        // Claude Code also loads the skills of a project's subfolders.
        if places::home().is_none_or(|home| !home.starts_with(self.project)) {
            let found = discover(&open([self.project.into()]), &mut Vec::new()).into_iter();
            let paths = found.flat_map(|folder| folder.paths().cloned().collect::<Vec<_>>());
            places.skills.extend(paths.filter(|path| self.is_installed(path)));
        }

        let (whole, last) = (fold(given), fold(last));
        let mut find_by_name = NameMatches { candidates: Vec::new(), is_found: false };
        for entry in Catalog::load(open(places.skills)).entries {
            let names = names_of(&entry);
            if names.contains(&whole) || names.contains(&last) {
                find_by_name.is_found |= names.contains(&whole)
                    || entry.folder.paths().any(|path| self.is_qualified(path, qualifier));
                find_by_name.candidates.push(entry.folder.path);
            }
        }
        for file in places.commands.iter().flat_map(|folder| command_files(folder)) {
            let stem = fold(&file.file_stem().unwrap_or_default().to_string_lossy());
            if stem == whole || stem == last {
                find_by_name.is_found |= stem == whole || self.is_qualified(&file, qualifier);
                find_by_name.candidates.push(file);
            }
        }
        find_by_name
    }

    /// The skills that have one of these names.
    pub(super) fn find_by_names(&self, names: &[String], cwd: &Path) -> Vec<PathBuf> {
        let wanted: Vec<_> = names.iter().map(|name| fold(name.rsplit(':').next().unwrap_or(name))).collect();
        let folders = if wanted.is_empty() { Vec::new() } else { self.places([cwd]).skills };
        let entries = Catalog::load(open(folders)).entries.into_iter();
        entries
            .filter(|entry| names_of(entry).iter().any(|name| wanted.contains(name)))
            .map(|entry| entry.folder.path)
            .collect()
    }

    /// Whether each part of the qualifier is a plugin that holds the path, or a folder between it and the project or the home.
    fn is_qualified(&self, path: &Path, qualifier: &str) -> bool {
        let (home, mut names) = (places::home().unwrap_or_default(), Vec::new());
        let is_base = |folder: &Path| self.project.starts_with(folder) || home.starts_with(folder);
        for folder in path.ancestors().take_while(|folder| !is_base(folder)) {
            names.extend(folder.file_name().map(|name| fold(&name.to_string_lossy())));
            names.push(fold(json::text(&record(&folder.join(".claude-plugin/plugin.json")), "/name")));
        }
        names.retain(|name| !matches!(&**name, "skills" | "commands" | "plugins" | "cache"));
        qualifier.split([':', '/']).all(|part| part.is_empty() || names.contains(&fold(part)))
    }

    /// The folder of each skill that an agent would load here, apart from those of subprojects.
    pub(super) fn installed(&self) -> Vec<PathBuf> {
        discover(&open(self.places([]).skills), &mut Vec::new())
            .into_iter()
            .map(|folder| folder.path)
            .collect()
    }

    /// The search folders of the project, the `further` folders, all their ancestors, the user and the system.
    fn places<'p>(&self, further: impl IntoIterator<Item = &'p Path>) -> SearchFolders {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        let mut bases: Vec<PathBuf> = further.into_iter().flat_map(Path::ancestors).map(Into::into).collect();
        bases.extend(self.project.ancestors().map(Into::into));
        bases.extend(places::home());
        bases.extend(AGENTS.iter().filter_map(|agent| variable(agent.skills.home_variable?)).map(Into::into));
        bases.extend(agents::all(|skills| skills.managed_folders).map(Into::into));
        // A folder of `--add-dir` has the layout of a project.
        bases.extend_from_slice(self.named);
        bases.sort();
        bases.dedup();

        let (mut found, mut plugins) = (SearchFolders::default(), Vec::new());
        for base in &bases {
            found.skills.extend(places::agent_folders(base).into_iter().map(|(folder, _)| folder));
            found.skills.extend(agents::all(|skills| skills.other_folders).map(|folder| base.join(folder)));
            found
                .commands
                .extend(agents::all(|skills| skills.command_folders).map(|folder| base.join(folder)));
            plugins.extend(agents::all(|skills| skills.plugin_folders).map(|folder| base.join(folder)));
            plugins.extend(
                GEMINI
                    .skills
                    .plugin_folders
                    .iter()
                    .flat_map(|folder| linked_extensions(&base.join(folder)))
                    .map(|source| source.join("skills")),
            );
        }
        for moved in AGENTS.iter().filter_map(|agent| variable(agent.config_variable?)).map(PathBuf::from) {
            plugins.extend(["skills", "plugins", "commands"].map(|folder| moved.join(folder)));
        }
        for roots in agents::all(|skills| skills.plugin_variables).filter_map(variable) {
            plugins.extend(env::split_paths(&roots));
        }
        plugins.extend_from_slice(self.named);
        found.skills.extend_from_slice(&plugins);
        found.commands.extend(plugins);
        found
    }
}

fn open(folders: impl IntoIterator<Item = PathBuf>) -> Vec<Root> {
    let unique: std::collections::BTreeSet<_> = folders.into_iter().collect();
    unique.iter().filter_map(|folder| Root::open(folder).ok()).collect()
}

/// A skill's names, folded, both as written and as Gemini CLI spells them.
fn names_of(entry: &Entry) -> Vec<String> {
    let folders =
        entry.folder.paths().filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
    let written = folders.chain([entry.name()]).chain(entry.names_if_broken()).map(|name| fold(name.trim()));
    written.flat_map(|name| [name.replace(|c| UNSAFE_IN_NAMES.contains(c), "-"), name]).collect()
}
