//! Finds the project that a folder belongs to, and the store that the project's settings name.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use skillbridge_base::agents::SHARED_SKILLS;
use skillbridge_base::files::real;
use skillbridge_base::json::repaired;
use skillbridge_base::problem::Problem;
use skillbridge_base::{files, places};

use super::LOCK;

pub const SETTINGS: &str = ".skillrc";
pub const KEY: &str = "skillsDir";
const MAX_BYTES: u64 = 1 << 20;

/// The nearest folder that has a project's marker. The search stops at the home folder or a world-writable folder,
/// since those hold many projects.
pub fn project_of(cwd: &Path) -> PathBuf {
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

pub fn settings(project: &Path) -> Result<Map<String, Value>, Problem> {
    let file = project.join(SETTINGS);
    let corrupt = |why: &dyn std::fmt::Display| {
        let remedy = format!("make it a JSON object, such as {{\"{KEY}\": \"skills\"}}");
        Problem::new("store.invalid", format!("cannot read the settings: {why}"), remedy).at(&*file)
    };
    let Some(bytes) = files::read_state_or_config(&file, MAX_BYTES).map_err(|error| corrupt(&error))? else {
        return Ok(Map::new());
    };
    let text = skillbridge_base::json::decode(&bytes, &file, "store.invalid")?;
    let settings: Map<_, _> =
        serde_json::from_slice(&repaired(text.as_bytes())).map_err(|error| corrupt(&error))?;
    match settings.get(KEY) {
        None | Some(Value::Null | Value::String(_)) => Ok(settings),
        Some(_) => Err(corrupt(&format!("`{KEY}` is not a string"))),
    }
}

pub fn configured(project: &Path) -> Result<Option<PathBuf>, Problem> {
    let settings = settings(project)?;
    let folder = settings.get(KEY).and_then(Value::as_str).filter(|folder| !folder.trim().is_empty());
    let in_home = |folder: &str| Some(places::home()?.join(folder.strip_prefix("~/")?));
    Ok(folder.map(|folder| in_home(folder).unwrap_or_else(|| project.join(folder))))
}

pub fn named() -> Option<PathBuf> {
    std::env::var_os("SKILL_HOME").filter(|folder| !folder.is_empty()).map(Into::into)
}

/// The folder that `$STORE` means in the working directory's lock, and that lock. No approval is needed, since a
/// lock can only lower trust.
pub(super) fn store_and_lock() -> Option<(PathBuf, PathBuf)> {
    let project = project_of(&std::env::current_dir().ok()?);
    let store = named()
        .or_else(|| configured(&project).ok()?)
        .unwrap_or_else(|| project.join(SHARED_SKILLS.in_project));
    Some((real(&store), project.join(LOCK)))
}
