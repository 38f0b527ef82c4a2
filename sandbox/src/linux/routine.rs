//! Tells a refusal that matters from the optional files that every interpreter looks for and does without.

use std::path::Path;

use super::layout::Layout;
use crate::Refusal;

/// Beginnings of paths that libraries try for optional settings and facts.
const OPTIONAL: &[&str] = &[
    "/dev/tty", "/dev/log", "/dev/pts", "/sys/", "/run/systemd/", "/run/nscd", "/var/run/nscd",
    "/var/cache/fontconfig", "/var/lib/sss/", "/usr/etc", "/usr/local/etc", "/usr/local/ssl",
    "/usr/local/sbin", "/usr/local/man", "/usr/games", "/usr/local/games",
    // The C library.
    "/etc/nsswitch.conf", "/etc/resolv.conf", "/etc/host.conf", "/etc/gai.conf", "/etc/ld.so.", "/etc/mtab",
    "/etc/machine-id", "/run/resolvconf/", // Shells, languages and tools.
    "/etc/profile", "/etc/pip.conf", "/etc/npmrc", "/etc/gitconfig",
];

/// Names that tools look for in every folder above the one that they work in.
const SOUGHT_UPWARDS: &[&str] = &[
    ".git", "HEAD", "package.json", "node_modules", "tsconfig.json", "jsconfig.json", "bunfig.toml",
    "pyproject.toml", "setup.cfg", "pyvenv.cfg", ".editorconfig", ".gitignore", ".npmrc",
];

/// This runs on the host, where it can see which paths exist.
pub(super) fn matters(refusal: &Refusal, layout: &Layout) -> bool {
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    let is_optional = |path: &Path| {
        OPTIONAL.iter().any(|start| path.as_os_str().as_encoded_bytes().starts_with(start.as_bytes()))
    };
    match refusal {
        // Compilers list `/opt` for toolchains.
        Refusal::Read(path) if path.parent().is_none() || path == Path::new("/opt") => false,
        // The run's own `/proc` is not the host's, so there is no telling what exists there.
        Refusal::Read(path) if path.starts_with("/proc") => true,
        Refusal::Read(path) => exists(path) && !is_optional(path) && !is_sought_upwards(path, layout),
        Refusal::Write(path) => {
            path.parent().is_some_and(exists)
                && !is_optional(path)
                && !path.iter().any(|name| name == "__pycache__")
        }
        Refusal::UnixSocket(Some(path)) => exists(path) && !is_optional(path),
        _ => true,
    }
}

fn is_sought_upwards(path: &Path, layout: &Layout) -> bool {
    let named = path.file_name().is_some_and(|name| SOUGHT_UPWARDS.iter().any(|sought| name == *sought));
    named && path.parent().is_some_and(|folder| layout.leads_somewhere(folder))
}
