//! Builds the minimal root that a [`Layout`] describes, and moves into it.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, SFlag, fstat, mkdirat, mknod};
use nix::unistd::{chdir, fchdir, pivot_root, symlinkat};

use super::layout::{Layout, Node};
use super::sys::{self, Depth};
use crate::Profile;
use crate::error::{Error, Step};

const PLAIN: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
const READ_ONLY: u64 = PLAIN | libc::MOUNT_ATTR_RDONLY;

const MAX_SCRATCH_BYTES: u64 = 1 << 40;
/// An empty file in the run's folder that nobody may open. It covers the files that are hidden.
const NOTHING: &str = "nothing";

/// The caller must be in a new mount namespace. It builds on the folder that holds `run_dir`.
pub(super) fn enter(layout: &Layout, run_dir: &Path, profile: &Profile) -> Result<(), Error> {
    let stage = run_dir.parent().unwrap_or(run_dir);
    let none = None::<&str>;
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_PRIVATE, none)
        .namespace_step("make mounts private")?;

    // Every mount is made before any is attached, so that no copy of a host folder contains ours.
    let mut nodes = Vec::new();
    for (path, node) in &layout.nodes {
        nodes.push((path, node, detached_mount(path, node, run_dir, profile)?));
    }
    let Some(((_, _, Some(root)), beneath)) = nodes.split_first() else {
        return Err(Error::setup("build the root", "the plan has none"));
    };
    let stage = open(AT_FDCWD, stage).step("open the run's folder")?;
    sys::attach_mount(root.as_fd(), stage.as_fd()).namespace_step("mount the new root")?;
    for (path, node, mount) in beneath {
        place(root.as_fd(), path, node, mount.as_ref()).step(format_args!("provide {}", path.display()))?;
    }
    for (path, node, mount) in &nodes {
        if let (Node::Empty, Some(mount)) = (node, mount) {
            sys::restrict_mount(mount.as_fd(), READ_ONLY, Depth::One)
                .step(format_args!("make {} read-only", path.display()))?;
        }
    }

    fchdir(root).step("enter the new root")?;
    pivot_root(".", ".").namespace_step("switch to the new root")?;
    umount2(".", MntFlags::MNT_DETACH).step("detach the old root")?;
    chdir("/").step("enter the new root")
}

fn bind(source: &Path, attributes: u64) -> Result<OwnedFd, Error> {
    let mount = open(AT_FDCWD, source).and_then(|source| sys::clone_mount(source.as_fd()));
    let restricted =
        |mount: OwnedFd| sys::restrict_mount(mount.as_fd(), attributes, Depth::All).map(|()| mount);
    mount.and_then(restricted).step(format_args!("mount {}", source.display()))
}

fn detached_mount(
    path: &Path,
    node: &Node,
    run_dir: &Path,
    profile: &Profile,
) -> Result<Option<OwnedFd>, Error> {
    let writable_attributes =
        if profile.distrusts_workspace.is_none() { PLAIN } else { PLAIN | libc::MOUNT_ATTR_NOEXEC };
    let scratch_bytes = profile.limits.memory_bytes.min(MAX_SCRATCH_BYTES);
    // Read-only stops `chmod` on a device, which is the host's own node, but not writing to it.
    let device = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_RDONLY;
    let tmpfs =
        |options: &[(&str, &str)]| sys::new_mount(c"tmpfs", options, PLAIN).namespace_step("mount a tmpfs");
    Ok(Some(match node {
        Node::Bind { source, writable } => {
            bind(source, if *writable { writable_attributes } else { READ_ONLY })?
        }
        Node::Private(source) => bind(source, PLAIN)?,
        Node::Public => bind(path, READ_ONLY)?,
        Node::Device => bind(path, device)?,
        // On a kernel without them, the program finds that it cannot open one.
        Node::Terminals => {
            return Ok(sys::new_mount(c"devpts", &[("ptmxmode", "600")], libc::MOUNT_ATTR_NOSUID).ok());
        }
        // Without its device flag this node cannot be opened either.
        Node::Hidden if path.starts_with("/proc") => bind("/dev/null".as_ref(), READ_ONLY)?,
        Node::Hidden => {
            let nothing = run_dir.join(NOTHING);
            if !nothing.exists() {
                let made = std::fs::create_dir_all(run_dir)
                    .and_then(|()| Ok(mknod(&nothing, SFlag::S_IFREG, Mode::empty(), 0)?));
                made.step("make a file in the run's folder")?;
            }
            bind(&nothing, READ_ONLY)?
        }
        Node::Empty => tmpfs(&[("mode", "755")])?,
        Node::Scratch => tmpfs(&[("mode", "700"), ("size", &scratch_bytes.to_string())])?,
        Node::Proc => {
            sys::new_mount(c"proc", &[], READ_ONLY | libc::MOUNT_ATTR_NOEXEC).namespace_step("mount /proc")?
        }
        Node::Link(_) | Node::File(_) | Node::Redirect(_) => return Ok(None),
    }))
}

fn place(root: BorrowedFd, path: &Path, node: &Node, mount: Option<&OwnedFd>) -> std::io::Result<()> {
    let path = path.strip_prefix("/").unwrap_or(path);
    match (node, mount) {
        (Node::Hidden, Some(mount)) => match open(root, path) {
            Err(Errno::ENOENT) => {}
            point => sys::attach_mount(mount.as_fd(), point?.as_fd())?,
        },
        (_, Some(mount)) => {
            let kind = SFlag::from_bits_truncate(fstat(mount)?.st_mode) & SFlag::S_IFMT;
            let point = open_or_make(root, path, kind == SFlag::S_IFDIR, 0)?;
            sys::attach_mount(mount.as_fd(), point.as_fd())?;
        }
        (Node::Link(target), None) => {
            let (folder, name) = split(root, path)?;
            match symlinkat(target, folder, name) {
                // An earlier run has left it in a private folder.
                Ok(()) | Err(Errno::EEXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        (_, None) => {}
    }
    Ok(())
}

/// Paths in a plan are canonical. A link among them was put there since, to redirect a grant.
pub(super) fn open(at: BorrowedFd, path: &Path) -> nix::Result<OwnedFd> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    let how =
        OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    openat2(at, path, how)
}

/// A mount point is made with no permissions. That is how one in a private folder can be told from the program's files.
fn open_or_make(root: BorrowedFd, path: &Path, folder: bool, mode: u32) -> nix::Result<OwnedFd> {
    match open(root, path) {
        Err(Errno::ENOENT) => {}
        found => return found,
    }
    let (parent, name) = split(root, path)?;
    let (mode, create) = (Mode::from_bits_truncate(mode), OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC);
    match if folder { mkdirat(&parent, name, mode) } else { openat(&parent, name, create, mode).map(drop) } {
        // Another run with the same private folder may have been quicker.
        Ok(()) | Err(Errno::EEXIST) => open(parent.as_fd(), name),
        Err(error) => Err(error),
    }
}

/// The folder that holds `path`, made if need be, and the name within it.
fn split<'a>(root: BorrowedFd, path: &'a Path) -> nix::Result<(OwnedFd, &'a Path)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
    Ok((open_or_make(root, parent, true, 0o755)?, name.as_ref()))
}
