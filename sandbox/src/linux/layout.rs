//! Plans the file system that a program sees. Nothing here changes anything.
//!
//! The `namespaces` tier builds the plan as mounts. The `landlock` tier comes as near to it as
//! rules and the supervisor can.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Access, Error, Profile, RunDir, Tier, public, resolve, system};

const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

/// Files of a fresh `/proc` that still describe the host's keys, boot secrets or kernel addresses.
const HIDDEN_IN_PROC: &[&str] = &["/proc/cmdline", "/proc/keys", "/proc/timer_list", "/proc/vmallocinfo"];

const SHARED_MEMORY: &str = "/dev/shm";
pub(super) const TERMINALS: &str = "/dev/pts";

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
    /// A private folder that goes with the run.
    Scratch,
    /// A private folder that the caller keeps, at this path of the host.
    Private(PathBuf),
    /// The host's folder of the same path, of which the supervisor opens only what is [`public`].
    Public,
    /// Without mounts, the supervisor leads lookups to this other folder. What the host has here stays closed,
    /// so a lookup that is not led there gains nothing.
    Redirect(PathBuf),
    Proc,
    /// The run's own pseudo-terminals.
    Terminals,
    Link(PathBuf),
    /// The supervisor opens this text in place of the host's file.
    File(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Layout {
    /// The map's order puts each folder before what lies in it.
    pub(super) nodes: BTreeMap<PathBuf, Node>,
    /// Each [`Node::Redirect`] again, with the folder that it leads to.
    pub(super) redirects: Vec<(PathBuf, PathBuf)>,
}

impl Layout {
    pub(super) fn plan(profile: &Profile, dir: &RunDir) -> Result<Self, Error> {
        let mut layout = Self { nodes: BTreeMap::from([("/".into(), Node::Empty)]), redirects: Vec::new() };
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
        for folder in public::folders() {
            layout.add_if_absent(folder, Node::Public);
        }
        for (path, content) in identity_files(profile.tier, &home) {
            if matches!(layout.governing(path.as_ref()), Some((_, Node::Public))) {
                layout.nodes.insert(path.into(), Node::File(content));
            }
        }

        // These replace the host's even where a grant covers them.
        layout.cover("/dev".as_ref());
        layout.nodes.extend(system::DEVICES.iter().map(|path| (path.into(), Node::Device)));
        layout.cover(dir.parent());
        layout.nodes.insert(dir.scratch(), Node::Scratch);
        if !layout.nodes.contains_key(Path::new(SHARED_MEMORY)) {
            layout.add_private(SHARED_MEMORY, None, profile, dir);
        }
        if profile.has_namespaces() {
            layout.nodes.insert("/proc".into(), Node::Proc);
            layout.nodes.extend(HIDDEN_IN_PROC.iter().map(|path| (path.into(), Node::Hidden)));
            layout.nodes.insert(TERMINALS.into(), Node::Terminals);
            layout.nodes.extend(DEVICE_LINKS.iter().map(|(path, to)| (path.into(), Node::Link(to.into()))));
        }
        for link in links {
            layout.add_if_absent(link.path, Node::Link(link.target));
        }
        // A program may start in a folder of which it is granted nothing.
        if !layout.leads_somewhere(&profile.cwd) {
            layout.add_if_absent(profile.cwd.clone(), Node::Empty);
        }
        for (index, path) in system::TEMPORARY.into_iter().enumerate() {
            if profile.tier.features().native
                && matches!(layout.governing(path.as_ref()), Some((_, Node::Empty)))
            {
                let kept = profile.private.as_ref().and_then(|private| private.temporary.get(index));
                layout.add_private(path, kept, profile, dir);
            }
        }
        for (path, node) in &layout.nodes {
            if let Node::Redirect(folder) = node {
                layout.redirects.push((path.clone(), folder.clone()));
            }
        }
        Ok(layout)
    }

    /// Puts a private folder in the place of one of the host's.
    fn add_private(&mut self, path: &str, kept: Option<&PathBuf>, profile: &Profile, dir: &RunDir) {
        // The folders that lead to grants are the host's, and must not look as if they could be written.
        let first_names = self.nodes.keys().filter_map(|node| node.strip_prefix(path).ok()?.iter().next());
        for folder in Vec::from_iter(first_names.map(|name| Path::new(path).join(name))) {
            self.nodes.entry(folder).or_insert(Node::Empty);
        }
        let node = match kept {
            Some(kept) if profile.has_namespaces() => Node::Private(kept.clone()),
            Some(kept) => Node::Redirect(kept.clone()),
            None if profile.has_namespaces() => Node::Scratch,
            None => {
                let folder = dir.path().join(path.replace('/', "_"));
                self.nodes.insert(folder.clone(), Node::Scratch);
                Node::Redirect(folder)
            }
        };
        self.nodes.insert(path.into(), node);
    }

    /// The deepest node at or above a canonical path.
    pub(super) fn governing<'a>(&'a self, path: &Path) -> Option<(&'a PathBuf, &'a Node)> {
        path.ancestors().find_map(|above| self.nodes.get_key_value(above))
    }

    pub(super) fn access(&self, path: &Path) -> Access {
        match self.governing(path) {
            Some((
                _,
                Node::Bind { writable: true, .. } | Node::Scratch | Node::Private(_) | Node::Device,
            )) => Access::Write,
            Some((_, Node::Bind { .. } | Node::Proc | Node::File(_) | Node::Terminals)) => Access::Read,
            // Each file of a public folder is judged when it is opened.
            Some((_, Node::Public | Node::Empty | Node::Hidden | Node::Redirect(_) | Node::Link(_)))
            | None => Access::None,
        }
    }

    /// Whether a path lies in a folder that is the program's alone.
    pub(super) fn is_private(&self, path: &Path) -> bool {
        matches!(self.governing(path), Some((_, Node::Scratch | Node::Private(_))))
    }

    /// Whether Landlock may let the program make and use sockets in the private folder that has this path. Its
    /// right would pass on to a grant that is mounted in that folder, so there the supervisor acts instead.
    pub(super) fn has_own_sockets(&self, path: &Path) -> bool {
        let Some((at, own @ (Node::Scratch | Node::Private(_)))) = self.governing(path) else { return false };
        let holds_grant = |top: &Path| {
            let later = self.nodes.range::<Path, _>((Bound::Excluded(top), Bound::Unbounded));
            later
                .take_while(|(path, _)| path.starts_with(top))
                .any(|(_, node)| matches!(node, Node::Bind { .. }))
        };
        // A right belongs to a folder wherever it is mounted.
        let mut mounts =
            self.nodes.iter().filter(|(path, node)| *path == at || (*node == own && *own != Node::Scratch));
        !mounts.any(|(path, _)| holds_grant(path))
    }

    /// Whether a folder exists only to hold something that the program may use.
    pub(super) fn leads_somewhere(&self, folder: &Path) -> bool {
        self.first_beneath(folder).is_some()
    }

    pub(super) fn first_beneath(&self, folder: &Path) -> Option<&Path> {
        let mut later = self.nodes.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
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
            let is_private =
                profile.private.iter().flat_map(|private| private.all()).any(|own| *own == source);
            let node = match grant.access {
                _ if is_private => Node::Private(source),
                Access::None if path.is_dir() => Node::Empty,
                Access::None => Node::Hidden,
                access => Node::Bind { source, writable: access == Access::Write },
            };
            // Within a copy, the caller has already left out what is to be hidden.
            let shown = matches!(self.governing(path), Some((at, Node::Bind { source, .. })) if at == source);
            let holds_system = || {
                system::is_system_path(path)
                    || public::folders().iter().any(|top| path.starts_with(top) || top.starts_with(path))
                    || system::READABLE.iter().any(|system| Path::new(system).starts_with(path))
            };
            // A mount of its own would keep a file from being replaced, as Git replaces its settings.
            if grant.access == Access::Write && self.access(path) == Access::Write && !is_private {
                continue;
            }
            if let Some(copy) = grant.copy.clone().filter(|_| !profile.has_namespaces()) {
                self.nodes.insert(copy.clone(), node);
                self.nodes.insert(path.clone(), Node::Redirect(copy));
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
