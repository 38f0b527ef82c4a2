//! Which project a folder belongs to, and where that says its skills are.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::LOCK;
use crate::base::files::real;
use crate::base::json::mended;
use crate::base::problem::Problem;
use crate::base::{files, places};

pub(crate) const SETTINGS: &str = ".skillrc";
pub(crate) const KEY: &str = "skillsDir";
const MAX_BYTES: u64 = 1 << 20;

/// The nearest folder that shows itself to be a project. The home folder, or one that anyone can write, holds many.
pub(crate) fn project_of(cwd: &Path) -> PathBuf {
    let (cwd, home) = (real(cwd), places::home().map(|home| real(&home)));
    let is_project = |folder: &&Path| {
        [LOCK, SETTINGS, ".skillbridge", ".git"]
            .iter()
            .any(|mark| folder.join(mark).symlink_metadata().is_ok())
    };
    let mut own = cwd.ancestors().take_while(|folder| home.as_deref() != Some(folder) && !is_shared(folder));
    own.find(is_project).unwrap_or(&cwd).into()
}

#[cfg(unix)]
fn is_shared(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o1002 == 0o1002)
}

#[cfg(not(unix))]
fn is_shared(_: &Path) -> bool {
    false
}

#[expect(clippy::disallowed_methods, reason = "no skill's file: a project's settings")]
pub(crate) fn settings(project: &Path) -> Result<Map<String, Value>, Problem> {
    let file = project.join(SETTINGS);
    let corrupt = |why: &dyn std::fmt::Display| {
        let remedy = format!("make it a JSON object, such as {{\"{KEY}\": \"skills\"}}");
        Problem::new("store.invalid", format!("cannot read the settings: {why}"), remedy).at(&*file)
    };
    let Some(bytes) = files::read_if_there(&file, MAX_BYTES).map_err(|error| corrupt(&error))? else {
        return Ok(Map::new());
    };
    let text = crate::base::text::decode(&bytes).text;
    let settings: Map<_, _> =
        serde_json::from_slice(&mended(text.as_bytes())).map_err(|error| corrupt(&error))?;
    match settings.get(KEY) {
        None | Some(Value::Null | Value::String(_)) => Ok(settings),
        Some(_) => Err(corrupt(&format!("`{KEY}` is not a string"))),
    }
}

pub(crate) fn configured(project: &Path) -> Result<Option<PathBuf>, Problem> {
    let settings = settings(project)?;
    let folder = settings.get(KEY).and_then(Value::as_str).filter(|folder| !folder.trim().is_empty());
    let in_home = |folder: &str| Some(places::home()?.join(folder.strip_prefix("~/")?));
    Ok(folder.map(|folder| in_home(folder).unwrap_or_else(|| project.join(folder))))
}

pub(crate) fn named() -> Option<PathBuf> {
    std::env::var_os("SKILL_HOME").filter(|folder| !folder.is_empty()).map(Into::into)
}

/// What `$STORE` stands for in the working directory's lock, and that lock. It needs no approval, as it only lowers.
pub(super) fn store_and_lock() -> Option<(PathBuf, PathBuf)> {
    let project = project_of(&std::env::current_dir().ok()?);
    let store =
        named().or_else(|| configured(&project).ok()?).unwrap_or_else(|| project.join(".agents/skills"));
    Some((real(&store), project.join(LOCK)))
}
