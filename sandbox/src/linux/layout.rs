//! Plans the file system that a program sees. Nothing here changes anything.
//!
//! The `namespaces` tier builds the plan as mounts. The `landlock` tier comes as near to it as
//! rules and the supervisor can.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Access, Error, Profile, RunDir, Tier, resolve, run_dir, system};

const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

/// Files of a fresh `/proc` that still describe the host's keys, boot secrets or kernel addresses.
const HIDDEN_IN_PROC: &[&str] = &["/proc/cmdline", "/proc/keys", "/proc/timer_list", "/proc/vmallocinfo"];

pub(super) const SHARED_MEMORY: &str = "/dev/shm";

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
    /// Covers a file with one that cannot be opened.
    Hidden,
    /// A private folder.
    Scratch,
    Proc,
    Link(PathBuf),
    File(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Layout {
    /// The map's order puts each folder before what lies in it.
    pub(super) nodes: BTreeMap<PathBuf, Node>,
}

impl Layout {
    pub(super) fn plan(profile: &Profile, dir: &RunDir) -> Result<Self, Error> {
        let mut layout = Self { nodes: BTreeMap::from([("/".into(), Node::Empty)]) };
        layout.add_grants(profile)?;

        let mut links = profile.links.clone();
        let home =
            profile.env.get("HOME").map(PathBuf::from).filter(|home| profile.access(home) == Access::Write);
        let home = home.unwrap_or_else(|| dir.scratch());
        for found in system::READABLE.iter().filter_map(|path| resolve(Path::new(path)).ok()) {
            let source = found.canonical;
            layout.add_if_absent(source.clone(), Node::Bind { source, writable: false });
            links.extend(found.links);
        }
        for (path, content) in identity_files(profile.tier, &home) {
            layout.add_if_absent(path.into(), Node::File(content));
        }

        // These replace the host's even where a grant covers them.
        layout.cover("/dev".as_ref());
        layout.nodes.extend(system::DEVICES.iter().map(|path| (path.into(), Node::Device)));
        layout.cover(dir.parent());
        layout.nodes.insert(dir.scratch(), Node::Scratch);
        // A caller may also name a copy by its own path.
        for copy in profile
            .grants
            .values()
            .filter_map(|grant| grant.copy.clone())
            .filter(|_| !profile.has_namespaces())
        {
            layout.nodes.insert(copy.clone(), Node::Bind { source: copy, writable: false });
        }
        if !profile.has_namespaces() {
            layout.nodes.insert(dir.path().join(run_dir::SHARED_MEMORY), Node::Scratch);
        } else {
            layout.nodes.insert("/proc".into(), Node::Proc);
            layout.nodes.extend(HIDDEN_IN_PROC.iter().map(|path| (path.into(), Node::Hidden)));
            layout.nodes.extend(DEVICE_LINKS.iter().map(|(path, to)| (path.into(), Node::Link(to.into()))));
            layout.nodes.entry(SHARED_MEMORY.into()).or_insert(Node::Scratch);
            for link in links {
                layout.add_if_absent(link.path, Node::Link(link.target));
            }
            // A program may start in a folder of which it is granted nothing.
            if !layout.leads_somewhere(&profile.cwd) {
                layout.add_if_absent(profile.cwd.clone(), Node::Empty);
            }
        }
        Ok(layout)
    }

    /// The deepest node at or above a canonical path.
    pub(super) fn governing<'a>(&'a self, path: &Path) -> Option<(&'a PathBuf, &'a Node)> {
        path.ancestors().find_map(|above| self.nodes.get_key_value(above))
    }

    pub(super) fn access(&self, path: &Path) -> Access {
        match self.governing(path) {
            Some((_, Node::Bind { writable: true, .. } | Node::Scratch | Node::Device)) => Access::Write,
            Some((_, Node::Bind { .. } | Node::Proc | Node::File(_) | Node::Link(_))) => Access::Read,
            Some((_, Node::Empty | Node::Hidden)) | None => Access::None,
        }
    }

    /// Whether a folder exists only to hold something that the program may use.
    pub(super) fn leads_somewhere(&self, folder: &Path) -> bool {
        self.first_beneath(folder).is_some()
    }

    pub(super) fn first_beneath(&self, folder: &Path) -> Option<&Path> {
        let mut later =
            self.nodes.range::<Path, _>((std::ops::Bound::Excluded(folder), std::ops::Bound::Unbounded));
        later.next().map(|(path, _)| path.as_path()).filter(|path| path.starts_with(folder))
    }

    fn add_grants(&mut self, profile: &Profile) -> Result<(), Error> {
        for (path, grant) in &profile.grants {
            if (path.starts_with("/dev") && !path.starts_with(SHARED_MEMORY)) || path.starts_with("/proc") {
                if grant.access == Access::None
                    || system::DEVICES.iter().any(|device| path == Path::new(device))
                {
                    continue;
                }
                return Err(Error::CannotGrant {
                    path: path.clone(),
                    why: "the sandbox has its own /dev and /proc".into(),
                });
            }
            let source = grant.copy.as_ref().unwrap_or(path).clone();
            let node = match grant.access {
                Access::None if path.is_dir() => Node::Empty,
                Access::None => Node::Hidden,
                access => Node::Bind { source, writable: access == Access::Write },
            };
            // Within a copy, the caller has already left out what is to be hidden.
            let shown = matches!(self.governing(path), Some((at, Node::Bind { source, .. })) if at == source);
            let holds_system = || {
                system::is_system_path(path)
                    || system::READABLE.iter().any(|system| Path::new(system).starts_with(path))
            };
            // A mount of its own would keep a file from being replaced, as Git replaces its settings.
            if grant.access == Access::Write && self.access(path) == Access::Write {
                continue;
            }
            if grant.access != Access::None || shown || holds_system() {
                self.nodes.insert(path.clone(), node);
            }
        }
        Ok(())
    }

    /// Adds a default, unless a grant has already decided what lies there.
    fn add_if_absent(&mut self, path: PathBuf, node: Node) {
        if self.governing(&path).is_some_and(|(at, node)| *node == Node::Empty && at.parent().is_none()) {
            self.nodes.insert(path, node);
        }
    }

    fn cover(&mut self, folder: &Path) {
        if matches!(self.governing(folder), Some((_, Node::Bind { .. }))) {
            self.nodes.insert(folder.into(), Node::Empty);
        }
    }
}

/// Programs look up their own user, their own host and `localhost`. They get answers, but not the host's lists.
fn identity_files(tier: Tier, home: &Path) -> [(&'static str, String); 3] {
    let host = nix::unistd::gethostname().ok().filter(|_| tier != Tier::Namespaces).unwrap_or(NAME.into());
    let (uid, gid) = (nix::unistd::geteuid(), nix::unistd::getegid());
    [
        ("/etc/passwd", format!("{NAME}:x:{uid}:{gid}::{}:/bin/sh\n", home.display())),
        ("/etc/group", format!("{NAME}:x:{gid}:\n")),
        ("/etc/hosts", format!("127.0.0.1 localhost {}\n::1 localhost\n", host.display())),
    ]
}
