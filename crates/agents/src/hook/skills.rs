//! Finds the skill that a path belongs to.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use skillbridge_base::agents::folders::in_home;
use skillbridge_base::agents::{self, AGENTS, CLAUDE};
use skillbridge_base::files::is_executable;
use skillbridge_base::places::is_agent_skill_folder;
use skillbridge_base::words::fold;
use skillbridge_skill::is_skill_folder;
use skillbridge_skill::plugin::Finder;

use crate::inventory::plugins;

const CODE_EXTENSIONS: &[&str] = &[
    "py", "pyc", "pyz", "sh", "bash", "zsh", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "rb",
    "pl", "php", "lua", "r", "go", "jar", "ps1", "wasm", "mk", "awk", "sed", "fish",
];

pub(super) struct Skills<'a> {
    pub(super) project: &'a Path,
    pub(super) real_project: PathBuf,
    /// The folders that `--skill-dir` names.
    pub(super) named: &'a [PathBuf],
    /// Whether each folder that has been looked at is a skill.
    seen: RefCell<HashMap<PathBuf, bool>>,
    plugins: OnceCell<Vec<PathBuf>>,
}

impl<'a> Skills<'a> {
    pub(super) fn new(project: &'a Path, named: &'a [PathBuf]) -> Self {
        Self {
            project,
            real_project: project.canonicalize().unwrap_or(project.into()),
            named,
            seen: RefCell::default(),
            plugins: OnceCell::new(),
        }
    }

    /// The folder of the skill that contains this path, or else that of the installed plugin.
    pub(super) fn skill_containing(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        // A project that is itself a skill is its author's own work, unless an agent would load it.
        let holds_project =
            |folder: &Path| folder.canonicalize().is_ok_and(|real| self.real_project.starts_with(real));
        let counts = |folder: &&Path| {
            let is_skill = || match is_skill_folder(folder) {
                true => !holds_project(folder) || self.is_installed(folder),
                false => self.is_plugin(folder),
            };
            *self.seen.borrow_mut().entry(folder.into()).or_insert_with(is_skill)
        };
        path.ancestors().find(counts).or_else(|| real.ancestors().find(counts)).map(Into::into)
    }

    /// A plugin that the user is working on is not installed.
    fn is_plugin(&self, folder: &Path) -> bool {
        let Ok(real) = folder.canonicalize() else { return false };
        let is_installed = || {
            self.is_installed(folder)
                || (!real.starts_with(&self.real_project) && self.plugins().contains(&real))
        };
        !self.real_project.starts_with(&real)
            && is_installed()
            && Finder::default().at(&real, self.named.contains(&real)).is_some()
    }

    /// The canonical folders of the plugins that any agent has installed, or may have been given.
    fn plugins(&self) -> &[PathBuf] {
        self.plugins.get_or_init(|| {
            let installed = AGENTS.iter().flat_map(|agent| plugins(agent, self.project, &mut Vec::new()));
            let stores =
                [self.project.join(".claude/skills"), in_home(Some(&CLAUDE), ".claude/skills".as_ref())];
            let children = stores
                .iter()
                .chain(self.named)
                .flat_map(|store| store.read_dir().into_iter().flatten().flatten());
            let with_programs =
                children.map(|entry| entry.path()).filter(|folder| folder.join("bin").is_dir());
            let all =
                installed.map(|place| place.path).chain(with_programs).chain(self.named.iter().cloned());
            all.filter_map(|folder| folder.canonicalize().ok()).collect()
        })
    }

    /// The plugin's folder of programs in which a bare name is found. Claude Code puts each at the end of `PATH`.
    pub(super) fn plugin_bin(&self, name: &str) -> Option<PathBuf> {
        let has_it = |folder: &PathBuf| folder.join(name).is_file();
        let path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = std::env::split_paths(&path).filter(|folder| folder.is_absolute()).find(has_it);
        let folder =
            on_path.or_else(|| self.plugins().iter().map(|plugin| plugin.join("bin")).find(has_it))?;
        self.skill_containing(&folder).map(|_| folder).filter(|folder| {
            folder.ends_with("bin") && self.is_installed(folder)
                || self.plugins().iter().any(|plugin| plugin.join("bin") == *folder)
        })
    }

    /// Whether the user is writing this skill: it is in the project, and not in a folder that agents load from.
    pub(super) fn is_authored(&self, skill: &Path) -> bool {
        !self.is_installed(skill)
            && skill.canonicalize().is_ok_and(|real| real.starts_with(&self.real_project))
    }

    pub(super) fn is_installed(&self, folder: &Path) -> bool {
        folder.ancestors().any(|above| {
            is_agent_skill_folder(above)
                || agents::all(|skills| skills.plugin_folders).any(|plugins| above.ends_with(plugins))
                || self.named.iter().any(|named| named == above)
        })
    }
}

/// Whether a word looks like the path of a script, which need not exist.
pub(super) fn may_name_script(word: &str) -> bool {
    word.contains('/')
        || word
            .rsplit_once('.')
            .is_some_and(|(_, extension)| CODE_EXTENSIONS.contains(&fold(extension).as_str()))
}

/// Whether a path within a skill could be run. A folder can be run as a package or through its makefile.
pub(super) fn is_code(path: &Path, skill: &Path) -> bool {
    let name = fold(&path.file_name().unwrap_or_default().to_string_lossy());
    let is_data = |folder: &str| path.starts_with(skill.join(folder));
    match name.rsplit_once('.') {
        _ if path.is_dir() => !is_data("references") && !is_data("assets"),
        _ if path.metadata().is_ok_and(|metadata| is_executable(&metadata)) => true,
        Some((_, extension)) => {
            CODE_EXTENSIONS.contains(&extension) || path.starts_with(skill.join("scripts"))
        }
        None => true,
    }
}
