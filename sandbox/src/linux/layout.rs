//! Plans the file system that a program sees. Nothing here changes anything.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Access, Profile, RunDir, resolve, system};

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

/// Files of a fresh `/proc` that still describe the host's keys, boot secrets or kernel addresses.
const HIDDEN_IN_PROC: &[&str] = &["/proc/cmdline", "/proc/keys", "/proc/timer_list", "/proc/vmallocinfo"];

/// The name of the sandbox's user and host.
pub(super) const NAME: &str = "sandbox";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Node {
    /// The host's file or folder.
    Bind {
        source: PathBuf,
        writable: bool,
    },
    /// The host's device of the same path.
    Device,
    /// A read-only folder that holds only the nodes beneath it.
    Empty,
    /// Covers whatever is there with something empty.
    Hidden,
    /// A private folder in memory.
    Scratch,
    Proc,
    Link(PathBuf),
    File(String),
}

/// Nodes by path. The map's order puts each folder before what lies in it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Layout(pub(super) BTreeMap<PathBuf, Node>);

impl Layout {
    pub(super) fn plan(profile: &Profile, dir: &RunDir) -> Self {
        let mut layout = Self(BTreeMap::from([("/".into(), Node::Empty)]));
        layout.add_grants(profile);

        let mut links = profile.links.clone();
        for found in system::READABLE.iter().filter_map(|path| resolve(Path::new(path)).ok()) {
            let source = found.canonical;
            layout.add_if_absent(source.clone(), Node::Bind { source, writable: false });
            links.extend(found.links);
        }
        for (path, content) in identity_files(&dir.scratch()) {
            layout.add_if_absent(path.into(), Node::File(content));
        }

        // These replace the host's even where a grant covers them.
        layout.0.retain(|path, _| !path.starts_with("/dev") && !path.starts_with("/proc"));
        layout.0.insert("/proc".into(), Node::Proc);
        layout.0.extend(HIDDEN_IN_PROC.iter().map(|path| (path.into(), Node::Hidden)));
        layout.cover("/dev".as_ref());
        layout.0.extend(DEVICES.iter().map(|path| (path.into(), Node::Device)));
        layout.0.extend(DEVICE_LINKS.iter().map(|(path, to)| (path.into(), Node::Link(to.into()))));
        layout.0.insert("/dev/shm".into(), Node::Scratch);
        layout.cover(dir.path().parent().unwrap_or(dir.path()));
        layout.0.insert(dir.scratch(), Node::Scratch);

        for link in links {
            layout.add_if_absent(link.path, Node::Link(link.target));
        }
        layout
    }

    fn add_grants(&mut self, profile: &Profile) {
        for (path, grant) in &profile.grants {
            let source = grant.copy.as_ref().unwrap_or(path).clone();
            let node = match grant.access {
                Access::None if path.is_dir() => Node::Empty,
                Access::None => Node::Hidden,
                access => Node::Bind { source, writable: access == Access::Write },
            };
            if node != Node::Hidden || self.shows_host(path) || system::is_system_path(path) {
                self.0.insert(path.clone(), node);
            }
        }
    }

    /// Adds a default, unless a grant has already decided what lies there.
    fn add_if_absent(&mut self, path: PathBuf, node: Node) {
        let above = path.ancestors().find_map(|above| self.0.get_key_value(above));
        if above.is_some_and(|(at, node)| *node == Node::Empty && at.parent().is_none()) {
            self.0.insert(path, node);
        }
    }

    fn cover(&mut self, folder: &Path) {
        if self.shows_host(folder) {
            self.0.insert(folder.into(), Node::Empty);
        }
    }

    fn shows_host(&self, path: &Path) -> bool {
        matches!(path.ancestors().find_map(|above| self.0.get(above)), Some(Node::Bind { .. }))
    }
}

/// Programs look up their own user and `localhost`. They get answers, but not the host's lists.
fn identity_files(home: &Path) -> [(&'static str, String); 3] {
    let (uid, gid) = (nix::unistd::geteuid(), nix::unistd::getegid());
    [
        ("/etc/passwd", format!("{NAME}:x:{uid}:{gid}::{}:/bin/sh\n", home.display())),
        ("/etc/group", format!("{NAME}:x:{gid}:\n")),
        ("/etc/hosts", format!("127.0.0.1 localhost {NAME}\n::1 localhost\n")),
    ]
}
