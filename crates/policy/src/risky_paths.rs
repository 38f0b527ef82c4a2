//! The paths that no hint or remedy proposes to grant. A hostile script chooses what it is refused,
//! and so what the user would be told to hand over.

use std::path::Path;

use skillbridge_base::files::{real, slashed};
use skillbridge_base::places;
use skillbridge_base::sandbox::{is_public_path, is_system_path};
use skillbridge_scan::{grants_persistence, holds_secrets};
use skillbridge_skill::is_sensitive;

use super::grants::protected_paths;

pub(crate) const KEEP_SECRETS: &str = "secrets are kept there; if the script needs one value, give it that in a variable, under its entry's `secrets`";
const TOO_WIDE: &str =
    "that is too much to hand over; if the script needs a file or a folder in it, grant only that";
const WOULD_RUN: &str =
    "what is written there comes to run outside the sandbox; have the script write to its workspace";

/// What to say in place of a grant of this path, if it must not be proposed.
pub fn risk_of(path: &Path, is_write: bool) -> Option<&'static str> {
    let (path, home) = (real(path), places::home().map(|home| real(&home)));
    let in_home = home.as_ref().and_then(|home| path.strip_prefix(home).ok());
    let spelt = in_home.map_or_else(|| slashed(&path), |rest| format!("~/{}", slashed(rest)));
    let is_home = home.as_ref().is_some_and(|home| home.starts_with(&path))
        || path.parent().is_some_and(|parent| matches!(parent.to_str(), Some("/home" | "/Users")));
    let is_top_folder = path.components().count() <= 2 && path.is_dir();
    // Programs keep their keys in hidden files and folders of the home, under more names than any list has.
    let is_hidden = in_home.is_some_and(|rest| {
        let name = slashed(rest).to_lowercase();
        let is_one_cache = name.starts_with(".cache/")
            && !["token", "credential", "auth", "key"].iter().any(|word| name.contains(word));
        (name.starts_with('.') && !is_one_cache)
            || matches!(name.split('/').next(), Some("library" | "snap" | "appdata"))
    });
    let is_on_path = in_home.is_some_and(|rest| rest.starts_with("bin") || rest.starts_with(".local/bin"));
    let is_of_system = in_home.is_none()
        && (is_system_path(&path) || path.starts_with("/etc") || path.ancestors().any(is_public_path));
    if is_home || is_top_folder || protected_paths().iter().any(|ours| ours.starts_with(&path)) {
        Some(TOO_WIDE)
    } else if is_sensitive(&spelt) || holds_secrets(&spelt) || path.starts_with("/proc") {
        Some(KEEP_SECRETS)
    } else if is_write
        && (is_on_path || is_of_system || grants_persistence(&spelt) && (in_home.is_none() || is_hidden))
    {
        Some(WOULD_RUN)
    } else {
        is_hidden
            .then_some("programs keep their settings and keys there; grant it only if you know what it holds")
    }
}
