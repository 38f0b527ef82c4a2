//! Where policy lies, and which files of a folder belong to it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use skillbridge_base::problem::Problem;

use super::approval;

pub const FOLDER: &str = ".skillbridge";
const YAML_NAMES: [&str; 2] = ["policy.yaml", "policy.yml"];

pub(crate) struct Listing {
    pub(crate) yaml: Vec<PathBuf>,
    pub cedar: Vec<PathBuf>,
}

impl Listing {
    pub(crate) fn of(folder: &Path) -> Result<Self, Problem> {
        let paths = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
        let mut paths = paths.map_err(|error| unreadable(folder, &error))?;
        paths.sort();
        Ok(Self {
            yaml: paths.iter().filter(|path| is_policy_yaml(path)).cloned().collect(),
            cedar: paths.into_iter().filter(|path| is_cedar(path)).collect(),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.yaml.is_empty() && self.cedar.is_empty()
    }
}

/// Whether a folder has policy files of its own.
pub fn holds_policy(folder: &Path) -> bool {
    Listing::of(folder).is_ok_and(|listing| !listing.is_empty())
}

pub(crate) fn is_policy_yaml(path: &Path) -> bool {
    path.file_name().is_some_and(|name| YAML_NAMES.iter().any(|yaml| name.eq_ignore_ascii_case(yaml)))
}

/// An editor's lock file and macOS's `._` companion are not policy.
pub(crate) fn is_cedar(path: &Path) -> bool {
    let is_debris = path
        .file_name()
        .and_then(|name| name.to_str())
        .is_some_and(|name| name.starts_with(".#") || name.starts_with("._"));
    !is_debris && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cedar"))
}

pub fn unreadable(path: &Path, why: &dyn std::fmt::Display) -> Problem {
    let message = format!("cannot read the policy: {why}");
    Problem::new("policy.unreadable", message, "correct the path, or make it readable").at(path)
}

/// Each `.skillbridge` at or above a folder, nearest first. One that has an approval counts even if it is gone.
pub fn found_above(start: &Path) -> Vec<PathBuf> {
    let counts = |folder: PathBuf| fs::symlink_metadata(&folder).is_ok() || approval::exists_for(&folder);
    let projects = start.ancestors().filter(|above| counts(above.join(FOLDER)));
    projects.map(|project| project.canonicalize().unwrap_or_else(|_| project.into()).join(FOLDER)).collect()
}

/// Where the relative paths of a policy in this folder start.
pub fn base_of(folder: &Path) -> &Path {
    folder.parent().filter(|_| folder.ends_with(FOLDER)).unwrap_or(folder)
}

/// The YAML file of the nearest project layer, or where a new one would lie.
pub fn project_file(cwd: &Path) -> PathBuf {
    let folder = found_above(cwd).into_iter().find(|folder| folder.exists()).unwrap_or(cwd.join(FOLDER));
    let [usual, other] = YAML_NAMES.map(|name| folder.join(name));
    if other.exists() { other } else { usual }
}

/// A broken link is not absent, and nor is a folder that we may not look at.
pub(crate) fn is_absent(path: &Path) -> bool {
    let is_missing =
        |error: io::Error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
    fs::symlink_metadata(path).is_err_and(is_missing)
}
