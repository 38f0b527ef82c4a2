//! Finds the repository of a linked git worktree, which lies outside the folder that a user grants.

use std::path::{Path, PathBuf};

use skillbridge_base::files;
use skillbridge_base::sandbox::Access;

const MAX_POINTER_BYTES: u64 = 8192;

/// What git needs for work in `folder`, and the most that it needs of each. The other worktrees stay as they are.
pub(crate) fn repository_parts(folder: &Path) -> Option<[(PathBuf, Access); 5]> {
    let own = pointer(&folder.join(".git"), "gitdir: ")?;
    let worktrees = own.parent().filter(|parent| parent.ends_with("worktrees"))?;
    let common = worktrees
        .parent()
        .filter(|common| ["HEAD", "objects", "refs"].iter().all(|name| common.join(name).exists()))?;
    // Anyone can write a `.git` file, so the repository must say that this is its worktree.
    (pointer(&own.join("gitdir"), "")? == folder.join(".git")).then(|| {
        [
            (common.into(), Access::Write),
            (common.join("HEAD"), Access::Read),
            (common.join("index"), Access::Read),
            (worktrees.into(), Access::Read),
            (own.clone(), Access::Write),
        ]
    })
}

/// The canonical form of the path that a file holds.
#[expect(clippy::disallowed_methods, reason = "no skill's file: git's own, and only a path is taken from it")]
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = String::from_utf8(files::read(file, MAX_POINTER_BYTES).ok()?).ok()?;
    file.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n'])).canonicalize().ok()
}
