//! Normalises and compares paths.

use std::io;
use std::path::{Component, Path, PathBuf};

/// Makes a path absolute and removes `..`, without resolving its other links.
pub fn absolute(path: &Path) -> io::Result<PathBuf> {
    let mut result = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            // The parent of a link is that of its target.
            result = result.canonicalize()?;
            result.pop();
        } else {
            result.push(component);
        }
    }
    Ok(result)
}

/// Joins `path` to `folder` without touching the file system. A backslash in `path` also separates. Returns an empty
/// string for the root that `folder` is relative to, and `None` for anything above that root.
pub fn leads_to(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// Whether a relative path names something beneath its starting folder, judged without the file system.
pub fn is_beneath(path: &Path) -> bool {
    let mut parts = path.components().filter(|part| *part != Component::CurDir).peekable();
    parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(_)))
}

/// Resolves the links in the part of a path that exists.
pub fn real(path: &Path) -> PathBuf {
    skillbridge_sandbox::resolve_so_far(path).map_or_else(|_| path.into(), |resolved| resolved.canonical)
}

/// A path with forward slashes on every system, for hashing and matching.
pub fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
