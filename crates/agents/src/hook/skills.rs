//! Finds the skill that a path belongs to.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use skillbridge_base::agents;
use skillbridge_base::files::is_executable;
use skillbridge_base::places::is_agent_skill_folder;
use skillbridge_base::words::fold;
use skillbridge_skill::is_skill_folder;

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
}

impl<'a> Skills<'a> {
    pub(super) fn new(project: &'a Path, named: &'a [PathBuf]) -> Self {
        Self {
            project,
            real_project: project.canonicalize().unwrap_or(project.into()),
            named,
            seen: RefCell::default(),
        }
    }

    /// The folder of the skill that contains this path.
    pub(super) fn skill_containing(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        // A project that is itself a skill is its author's own work, unless an agent would load it.
        let holds_project =
            |folder: &Path| folder.canonicalize().is_ok_and(|real| self.real_project.starts_with(real));
        let counts = |folder: &&Path| {
            let is_skill =
                || is_skill_folder(folder) && (!holds_project(folder) || self.is_installed(folder));
            *self.seen.borrow_mut().entry(folder.into()).or_insert_with(is_skill)
        };
        path.ancestors().find(counts).or_else(|| real.ancestors().find(counts)).map(Into::into)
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
