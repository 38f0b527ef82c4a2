//! Where skillbridge keeps things on this machine.

use std::path::PathBuf;

pub(crate) fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// Approvals lie here.
pub(crate) fn state() -> Option<PathBuf> {
    base("XDG_STATE_HOME", ".local/state")
}

/// The folders that decide what is allowed, and that no script may therefore change.
pub(crate) fn protected() -> Vec<PathBuf> {
    let organisation =
        std::env::var_os("SKILLBRIDGE_ORG_POLICY").and_then(|path| std::path::absolute(path).ok());
    let folders =
        [Some("/etc/skillbridge".into()), organisation, base("XDG_CONFIG_HOME", ".config"), state()];
    folders.into_iter().flatten().collect()
}

/// The XDG specification says to ignore a relative path.
fn base(variable: &str, beneath_home: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(home()?.join(beneath_home)))?.join("skillbridge"))
}
