//! Canonical paths that remember how they were reached.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

/// The kernel's own bound on links in one lookup.
const MAX_LINKS: usize = 40;
/// Names looked up for one path. Links can multiply them, and each lookup starts from the top.
const MAX_STEPS: usize = 256;

/// A symbolic link that a lookup followed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// Where the link lies. Its folder is canonical.
    pub path: PathBuf,
    /// What the link says.
    pub target: PathBuf,
}

/// A path, with the links that led to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resolved {
    /// The absolute path, free of links, `.` and `..`.
    pub canonical: PathBuf,
    /// The links followed, in order.
    pub links: Vec<Link>,
}

/// Like [`fs::canonicalize`], but also reports each link. A minimal root needs them all for a
/// path to keep its usual name, and a caller may want to refuse links that others can replace.
pub fn resolve(path: &Path) -> io::Result<Resolved> {
    start(path, false)
}

/// Like [`resolve`], for a path that may not exist: what cannot be looked up is taken as written.
pub fn resolve_so_far(path: &Path) -> io::Result<Resolved> {
    start(path, true)
}

fn start(path: &Path, may_be_missing: bool) -> io::Result<Resolved> {
    let mut resolved = Resolved { canonical: PathBuf::new(), links: Vec::new() };
    follow(&std::path::absolute(path)?, may_be_missing, &mut { MAX_STEPS }, &mut resolved)?;
    Ok(resolved)
}

fn follow(
    path: &Path,
    may_be_missing: bool,
    steps_left: &mut usize,
    so_far: &mut Resolved,
) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(so_far.canonical.pop()),
            Component::Prefix(_) | Component::RootDir => so_far.canonical.push(component),
            Component::Normal(name) => {
                *steps_left = steps_left
                    .checked_sub(1)
                    .ok_or_else(|| io::Error::other("too many folders on the way"))?;
                let next = so_far.canonical.join(name);
                let is_link = match fs::symlink_metadata(&next) {
                    Err(_) if may_be_missing => false,
                    found => found?.is_symlink(),
                };
                if !is_link {
                    so_far.canonical = next;
                    continue;
                }
                if so_far.links.len() == MAX_LINKS {
                    return Err(io::Error::other("too many levels of symbolic links"));
                }
                let target = fs::read_link(&next)?;
                so_far.links.push(Link { path: next, target: target.clone() });
                follow(&target, may_be_missing, steps_left, so_far)?;
            }
        }
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn agrees_with_the_kernel_and_lists_each_link() {
        let temp = tempfile::tempdir().unwrap();
        let top = temp.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("real/deep")).unwrap();
        fs::write(top.join("real/file"), "").unwrap();
        symlink("real/deep", top.join("relative")).unwrap();
        symlink(top.join("relative"), top.join("absolute")).unwrap();

        let path = top.join("absolute/../file");
        let resolved = resolve(&path).unwrap();
        assert_eq!(resolved.canonical, path.canonicalize().unwrap());
        let links: Vec<_> = resolved.links.into_iter().map(|link| link.path).collect();
        assert_eq!(links, [top.join("absolute"), top.join("relative")]);
    }

    #[test]
    fn a_loop_is_an_error() {
        let temp = tempfile::tempdir().unwrap();
        symlink("loop", temp.path().join("loop")).unwrap();
        assert!(resolve(&temp.path().join("loop")).is_err());
    }
}

impl Resolved {
    /// For a path that is known to be canonical.
    pub fn direct(canonical: PathBuf) -> Self {
        Self { canonical, links: Vec::new() }
    }
}
