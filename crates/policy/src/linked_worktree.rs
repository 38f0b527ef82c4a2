//! Finds the repository of a linked git worktree, which lies outside the folder that a user grants.

use std::path::{Path, PathBuf};

use skillbridge_base::files;
use skillbridge_base::sandbox::Access;

const MAX_POINTER_BYTES: u64 = 8192;
/// The folders of a repository that all its worktrees use.
const SHARED_FOLDERS: &[&str] = &[
    "branches", "hooks", "info", "lfs", "logs", "objects", "refs", "reftable", "remotes", "rr-cache",
    "worktrees",
];

/// What git needs for work in `folder`, and the most that it needs of each. The repository comes first.
pub(crate) fn repository_parts(folder: &Path) -> Option<Vec<(PathBuf, Access)>> {
    let own = pointer(&folder.join(".git"), "gitdir: ")?;
    let worktrees = own.parent().filter(|parent| parent.ends_with("worktrees"))?;
    let common = worktrees
        .parent()
        .filter(|common| ["HEAD", "objects", "refs"].iter().all(|name| common.join(name).exists()))?;
    // Anyone can write a `.git` file, so the repository must say that this is its worktree.
    pointer(&own.join("gitdir"), "").filter(|back| *back == folder.join(".git"))?;
    let mut parts = vec![
        (common.into(), Access::Write),
        (common.join("HEAD"), Access::Read),
        (common.join("index"), Access::Read),
        (worktrees.into(), Access::Read),
        (own.clone(), Access::Write),
    ];
    // People keep the worktrees of a bare repository inside it.
    let children = std::fs::read_dir(common).ok()?.flatten().map(|entry| entry.path());
    let is_foreign = |path: &PathBuf| {
        path.is_dir() && path != folder && !SHARED_FOLDERS.iter().any(|name| path.ends_with(name))
    };
    parts.extend(children.filter(is_foreign).map(|path| (path, Access::None)));
    Some(parts)
}

/// The canonical form of the path that a file holds.
#[expect(clippy::disallowed_methods, reason = "no skill's file: git's own, and only a path is taken from it")]
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = String::from_utf8(files::read(file, MAX_POINTER_BYTES).ok()?).ok()?;
    file.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n'])).canonicalize().ok()
}
