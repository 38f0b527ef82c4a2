//! Finds a program as the user's shell would.

use std::env;
use std::path::{Path, PathBuf};

use skillbridge_sandbox::SYSTEM_PATH;

use super::Interpreter;
use super::installation::read_small;

/// Version managers of pyenv's design: the variable and the file that choose a version.
const MANAGERS: &[(&str, &str, &str)] = &[
    ("python", "PYENV_VERSION", ".python-version"),
    ("node", "NODENV_VERSION", ".node-version"),
    ("ruby", "RBENV_VERSION", ".ruby-version"),
];

pub(super) fn active_environment() -> Option<Interpreter> {
    let environment = PathBuf::from(env::var_os("VIRTUAL_ENV")?);
    ["bin/python", "bin/python3"].into_iter().find_map(|python| Interpreter::at(&environment.join(python)))
}

pub(super) fn folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .chain(env::split_paths(SYSTEM_PATH))
        .filter(|folder| folder.is_absolute())
        .collect()
}

pub(super) fn on_path(name: &str) -> Option<Interpreter> {
    on_path_outside(name, &[])
}

pub(super) fn on_path_outside(name: &str, closed: &[PathBuf]) -> Option<Interpreter> {
    let mut found = folders().into_iter().filter_map(|folder| match folder.parent() {
        Some(manager) if folder.ends_with("shims") => behind_shim(manager, name, closed),
        _ => Interpreter::at(&folder.join(name)),
    });
    found.find(|interpreter| !interpreter.lies_in(closed))
}

/// What a shim would run. `None`, as for the version `system`, lets the search go on along `PATH`.
fn behind_shim(manager: &Path, name: &str, closed: &[PathBuf]) -> Option<Interpreter> {
    let (_, variable, file) = MANAGERS.iter().find(|(family, ..)| *family == super::family(name))?;
    let is_open = |folder: &&Path| !closed.iter().any(|closed| folder.starts_with(closed));
    let local = || {
        env::current_dir().ok()?.ancestors().filter(is_open).find_map(|folder| read_small(&folder.join(file)))
    };
    let chosen = env::var(variable).ok().filter(|chosen| !chosen.is_empty()).or_else(local);
    let chosen = chosen.or_else(|| read_small(&manager.join("version")))?;

    // The names come from a file in a project, so they are only ever compared with those installed.
    let versions = manager.join("versions");
    let installed =
        std::fs::read_dir(&versions).ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let installed: Vec<String> = installed.collect();
    let names = chosen.lines().filter(|line| !line.starts_with('#')).flat_map(|line| line.split([':', ' ']));
    names.take_while(|wanted| *wanted != "system").find_map(|wanted| {
        // `3.12` means the newest 3.12.x.
        let patch = |version: &&String| -> Option<Vec<u32>> {
            version
                .strip_prefix(wanted)?
                .strip_prefix('.')?
                .split('.')
                .map(|part| part.parse().ok())
                .collect()
        };
        let newest = installed.iter().filter(|version| patch(version).is_some()).max_by_key(patch);
        let version = installed.iter().find(|version| *version == wanted).or(newest)?;
        Interpreter::at(&versions.join(version).join("bin").join(name))
    })
}
