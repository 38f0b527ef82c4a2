//! Which of the paths that a skill names may be proposed.

use std::path::{Component, Path, PathBuf};

use skillbridge_base::files::{is_executable, slashed};
use skillbridge_base::places;
use skillbridge_base::sandbox::{Access, is_system_path, resolve_so_far};
use skillbridge_base::words::fold;
use skillbridge_policy::ceiling::Grant;
use skillbridge_policy::{PolicyEngine, grants};
use skillbridge_scan::is_notable_path;
use skillbridge_skill::is_sensitive;

use super::{Omitted, Suggestion};

/// Parts of names that may hold secrets. The list is wider than the gate's, since leaving a path out of a draft costs little.
const DOUBTFUL_NAMES: &[&str] = &[
    "token", "secret", "credential", "password", "passwd", "service-account", "service_account", "tfstate",
    "kdbx", "wallet", "keystore", "keychain", "cookie", "dotfiles",
];
/// What lies in such a folder gets run, or is private as a whole.
const DOUBTFUL_FOLDERS: &[&str] = &["bin", "sbin", "lib", "site-packages", "node_modules", "mail", "maildir"];
/// The folders that are never proposed, at the top of the file system and of the home folder.
const NEVER_AT_TOP: &[&str] = &[
    "etc", "proc", "sys", "dev", "run", "boot", "root", "home", "users", "var", "usr", "bin", "sbin", "lib",
    "lib64", "private", "library", "system",
];
const NEVER_IN_HOME: &[&str] = &["library", "appdata", "snap", "bin"];
/// A folder with more than this in it is not searched for secrets, and so is not proposed.
const MAX_SEARCHED: usize = 10_000;

impl Suggestion {
    pub(super) fn add_path(
        &mut self,
        engine: &PolicyEngine,
        name: &str,
        access: Access,
    ) -> Result<(), Omitted> {
        if !name.starts_with(['~', '/']) {
            self.note(
                "It uses relative paths. To give it a folder to work in, run it with --workspace DIR".into(),
            );
            return Ok(());
        }
        if is_notable_path(name) || is_sensitive(name) {
            return Err(Omitted::Sensitive);
        }
        // Up to the folder in which the part that is unknown begins.
        let known = name
            .split_once('*')
            .map_or(name, |(start, _)| start.rsplit_once('/').map_or("/", |(folder, _)| folder));
        let (start, rest) = grants::split_start(known, "/".as_ref()).map_err(Omitted::Because)?;
        let mut path = resolve_so_far(&start.join(rest)).map_err(|_| Omitted::Sensitive)?.canonical;
        if access == Access::Read && is_system_path(&path) {
            return Err(Omitted::Needless);
        }
        let home = places::home().map(|home| home.canonicalize().unwrap_or(home));
        if path.starts_with("/tmp") && !path.exists() && path.components().count() <= 3 {
            return Err(Omitted::Because("/tmp is shared, and a script has a TMPDIR of its own"));
        }
        if is_off_limits(&path, home.as_deref()) {
            return Err(Omitted::Sensitive);
        }
        // A grant must exist, so a new file needs its folder.
        if access == Access::Write && !path.exists() && !name.contains('*') {
            path.pop();
        }
        if !path.exists() {
            return Err(Omitted::Because("it does not exist here; create it, and ask again"));
        }
        if is_off_limits(&path, home.as_deref()) || is_notable_path(&slashed(&path)) {
            return Err(Omitted::Because("it would take a grant of a whole main folder"));
        }
        if holds_too_much(&path, access) {
            return Err(Omitted::Sensitive);
        }
        let beneath_home =
            home.and_then(|home| Some(format!("~/{}", slashed(path.strip_prefix(home).ok()?))));
        let shown = beneath_home.unwrap_or_else(|| slashed(&path));
        if !shown.chars().all(|c| c.is_alphanumeric() || c.is_ascii_graphic() || c == ' ') {
            return Err(Omitted::Because("its name has unusual characters"));
        }
        if path.is_dir() {
            self.note(format!("{shown} is granted whole, with all that is in it"));
        }
        self.note_ceiling(engine, Grant::Path(&path, access));
        if access == Access::Write { &mut self.write } else { &mut self.read }.insert(shown);
        Ok(())
    }
}

/// Programs keep their keys and settings in hidden folders, under more names than any list has.
fn is_off_limits(path: &Path, home: Option<&Path>) -> bool {
    let in_home = home.filter(|home| home.parent().is_some()).and_then(|home| path.strip_prefix(home).ok());
    let names = in_home.unwrap_or(path).components().filter(|part| matches!(part, Component::Normal(_)));
    let names: Vec<_> = names.map(|name| fold(&name.as_os_str().to_string_lossy())).collect();
    let is_hidden = |name: &String| name.starts_with('.') && (in_home.is_some() || !name.starts_with(".tmp"));
    names.first().is_none_or(|first| {
        if in_home.is_some() { NEVER_IN_HOME } else { NEVER_AT_TOP }.contains(&first.as_str())
    }) || (in_home.is_none() && names.len() < 2)
        || names.iter().any(|name| is_hidden(name) || is_doubtful(name))
        || is_sensitive(&slashed(path))
        || home.is_some_and(|home| home.starts_with(path))
        || grants::protected_paths().iter().any(|ours| ours.starts_with(path) || path.starts_with(ours))
}

/// `name` is folded. `bashrc` is as good as `.bashrc`, which is often a link to it.
fn is_doubtful(name: &str) -> bool {
    DOUBTFUL_NAMES.iter().any(|part| name.contains(part))
        || DOUBTFUL_FOLDERS.contains(&name)
        || is_notable_path(&format!("~/.{name}"))
}

/// Whether there is a secret at or beneath it; or, for writing, a program, a skill or a checkout.
fn holds_too_much(top: &Path, access: Access) -> bool {
    let on_path: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let (mut pending, mut seen): (Vec<PathBuf>, _) = (vec![top.into()], 0);
    while let Some(path) = pending.pop() {
        seen += 1;
        let (whole, name) = (slashed(&path), fold(&path.file_name().unwrap_or_default().to_string_lossy()));
        let Ok(metadata) = path.symlink_metadata() else { return true };
        let gets_run = || {
            (metadata.is_file() && is_executable(&metadata))
                || matches!(name.as_str(), ".git" | ".skillbridge" | "skill.md")
                || on_path.iter().any(|folder| *folder == path || Some(&**folder) == path.parent())
        };
        if seen > MAX_SEARCHED
            || is_sensitive(&whole)
            || is_notable_path(&whole)
            || is_doubtful(&name)
            || (access == Access::Write && gets_run())
        {
            return true;
        }
        let entries = metadata.is_dir().then(|| std::fs::read_dir(&path).ok()).flatten();
        pending
            .extend(entries.into_iter().flatten().flatten().take(MAX_SEARCHED + 1).map(|entry| entry.path()));
    }
    false
}
