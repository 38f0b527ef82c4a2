//! Looks a path up as the kernel would for the calling thread, and holds on to what is found.
//!
//! The kernel follows no link for us: `/proc/self` would lead it to the supervisor's own descriptors.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat2, readlinkat};
use nix::sys::stat::Mode;
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};

use super::Files;
use super::calls::PathArg;
use crate::Access;
use crate::journal::Held;

use crate::linux::notify::Call;
use crate::linux::tree;

const MAX_LINKS: usize = 40;

/// Whether a link in the last place is followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Follow {
    Always,
    /// Only if a slash comes after it.
    BeforeSlash,
    /// Only if none does, as when a file is to be created.
    UnlessSlash,
    /// The call is about the name itself.
    Never,
}

pub(super) struct Place {
    /// Canonical. For a file that has lost this name, it is where the file was. A pipe or socket has a relative one.
    pub(super) path: PathBuf,
    /// `None` for a file that was reached through a descriptor, and has no such name any more.
    pub(super) entry: Option<Entry>,
    /// `None` if nothing is there.
    pub(super) held: Option<Held>,
}

pub(super) struct Entry {
    pub(super) folder: OwnedFd,
    /// With its final slash if it had one, so that the kernel answers as it would have answered the program.
    pub(super) name: OsString,
}

/// A lookup that failed on the way.
pub(super) struct Missed {
    pub(super) errno: Errno,
    /// Where it was going, if that is known.
    pub(super) path: Option<PathBuf>,
}

impl From<Errno> for Missed {
    fn from(errno: Errno) -> Self {
        Self { errno, path: None }
    }
}

impl Entry {
    pub(super) fn has_slash(&self) -> bool {
        self.name.as_bytes().ends_with(b"/")
    }

    pub(super) fn is_dots(&self) -> bool {
        matches!(self.name.as_bytes(), b"." | b".." | b"./" | b"../")
    }
}

impl Place {
    /// What is there. It fails as the kernel does if nothing is, or if a slash follows a file.
    pub(super) fn existing(&self) -> Result<&Held, Errno> {
        let held = self.held.as_ref().ok_or(Errno::ENOENT)?;
        if self.entry.as_ref().is_some_and(Entry::has_slash) && !held.found.is_dir() {
            Err(Errno::ENOTDIR)
        } else {
            Ok(held)
        }
    }

    pub(super) fn named(&self) -> Result<&Entry, Errno> {
        self.entry.as_ref().ok_or(Errno::ENOENT)
    }

    /// Whether it is a pipe, a socket or a file in memory, which never had a name.
    pub(super) fn is_anonymous(&self) -> bool {
        self.entry.is_none()
            && (self.path.is_relative() || self.path.as_os_str().as_bytes().starts_with(b"/memfd:"))
    }
}

/// Where a lookup has got to: a folder, or `None` for the root, and the rest of the path.
type Position = (Option<OwnedFd>, Vec<u8>);

impl Files<'_> {
    /// Looks up the path that a call is about to change.
    pub(super) fn find_to_change(
        &mut self,
        call: &Call,
        arg: PathArg,
        follow: Follow,
    ) -> Result<Place, Errno> {
        let path = call.path(arg.path)?;
        self.find(call, arg, &path, follow).map_err(|missed| self.explain(missed, Access::Write))
    }

    pub(super) fn find(
        &mut self,
        call: &Call,
        arg: PathArg,
        path: &Path,
        follow: Follow,
    ) -> Result<Place, Missed> {
        (self.has_redirected, self.foreign_link) = (false, None);
        if path.as_os_str().is_empty() {
            return Err(Errno::ENOENT.into());
        }
        let start = path.is_relative().then(|| descriptor_of(call, arg.start(call))).transpose()?;
        let place = self.walk(call, (start, path.as_os_str().as_bytes().into()), follow)?;
        call.still_waits()?;
        let link = self.foreign_link.take();
        self.require_no_way_out(link, &place)?;
        Ok(place)
    }

    /// The file behind one of the caller's descriptors.
    pub(super) fn find_open(&self, call: &Call, descriptor: RawFd) -> Result<Place, Errno> {
        let place = self.place_of(Held::new(descriptor_of(call, descriptor)?)?)?;
        call.still_waits().map(|()| place)
    }

    fn redirected(&self, at: Option<&OwnedFd>, rest: &[u8]) -> Option<Vec<u8>> {
        self.plan.layout.redirects.first()?;
        let start = at.filter(|_| !rest.starts_with(b"/")).map_or(Ok("/".into()), |at| self.path_of(at));
        self.plan.layout.redirect(&start.ok().filter(|start| start.is_absolute())?, rest)
    }

    fn walk(&mut self, call: &Call, (mut at, mut rest): Position, follow: Follow) -> Result<Place, Missed> {
        for _ in 0..=MAX_LINKS {
            if let Some(elsewhere) = self.redirected(at.as_ref(), &rest) {
                (at, rest, self.has_redirected) = (None, elsewhere, true);
            }
            let (above, name, has_slash) = split_last(&rest);
            let start = at.as_ref().map_or(AT_FDCWD, AsFd::as_fd);
            let (folder, link, after) = match open_folder(start, above) {
                Ok(folder) => {
                    let path = self.path_beneath(&folder, above, name)?;
                    let missed = |errno| Missed { errno, path: Some(path.clone()) };
                    let held = Held::within(&folder, OsStr::from_bytes(name)).map_err(missed)?;
                    let follows = follow == Follow::Always
                        || follow == if has_slash { Follow::BeforeSlash } else { Follow::UnlessSlash };
                    let slash: &[u8] = if has_slash { b"/" } else { b"" };
                    if !follows || !held.as_ref().is_some_and(|held| held.found.is_symlink()) {
                        let name = OsString::from_vec([name, slash].concat());
                        return Ok(Place { path, entry: Some(Entry { folder, name }), held });
                    }
                    (folder, name, slash)
                }
                Err(Errno::ELOOP) => first_link(start, &rest)?,
                Err(errno) => {
                    let rest = Path::new(OsStr::from_bytes(&rest));
                    let start = at
                        .as_ref()
                        .filter(|_| rest.is_relative())
                        .map_or(Ok("/".into()), |at| self.path_of(at));
                    return Err(Missed { errno, path: start.ok().map(|start| joined(start, rest)) });
                }
            };
            let path = self.path_of(&folder)?.join(OsStr::from_bytes(link));
            (at, rest) = match self.follow(call, &folder, &path)? {
                Target::Text(target) => (Some(folder), [target.as_bytes(), after].concat()),
                Target::Open(file) if after.is_empty() => return Ok(self.place_of(Held::new(file)?)?),
                Target::Open(file) => (Some(file), [b".", after].concat()),
            };
        }
        Err(Errno::ELOOP.into())
    }

    fn follow(&mut self, call: &Call, folder: &OwnedFd, link: &Path) -> Result<Target, Errno> {
        let name = link.file_name().ok_or(Errno::ENOENT)?;
        if !is_proc(folder) {
            self.guard.passes_link(link);
            if self.is_foreign(link) {
                self.foreign_link = Some(link.into());
            }
            return readlinkat(folder, name).map(Target::Text);
        }
        let within = link.strip_prefix("/proc").ok().and_then(Path::to_str).ok_or(Errno::EACCES)?;
        match within.split('/').collect::<Vec<_>>().as_slice() {
            ["self"] => Ok(Target::Text(call.process()?.to_string().into())),
            ["thread-self"] => Ok(Target::Text(format!("{}/task/{}", call.process()?, call.thread()).into())),
            [_] => readlinkat(folder, name).map(Target::Text),
            [process, .., "cwd" | "root" | "exe"] | [process, .., "fd", _] if is_of_the_run(process) => {
                nix::fcntl::openat(folder, name, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
                    .map(Target::Open)
            }
            _ => Err(Errno::EACCES),
        }
    }

    /// Finds the name of a file that is already open. The kernel adds ` (deleted)` to one that is gone, but a
    /// file may really be called that, so the name is looked up again.
    fn place_of(&self, held: Held) -> Result<Place, Errno> {
        let path = self.path_of(&held.file)?;
        let (above, name, _) = split_last(path.as_os_str().as_bytes());
        if path.is_absolute()
            && let Ok(folder) = open_folder(AT_FDCWD, above)
            && let Ok(Some(again)) = Held::within(&folder, OsStr::from_bytes(name))
            && (again.found.dev(), again.found.ino()) == (held.found.dev(), held.found.ino())
        {
            let name = OsStr::from_bytes(name).into();
            return Ok(Place { path, entry: Some(Entry { folder, name }), held: Some(again) });
        }
        let bytes = path.as_os_str().as_bytes();
        let path = OsStr::from_bytes(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes)).into();
        Ok(Place { path, entry: None, held: Some(held) })
    }

    /// `above` led to the folder without a link. So if it is absolute, it needs only tidying.
    fn path_beneath(&self, folder: &OwnedFd, above: &[u8], name: &[u8]) -> Result<PathBuf, Errno> {
        let above = Path::new(OsStr::from_bytes(above));
        let folder = if above.is_absolute() { joined("/".into(), above) } else { self.path_of(folder)? };
        Ok(joined(folder, OsStr::from_bytes(name).as_ref()))
    }

    fn path_of(&self, file: &impl AsRawFd) -> Result<PathBuf, Errno> {
        readlinkat(&self.descriptors, &*file.as_raw_fd().to_string()).map(PathBuf::from)
    }
}

enum Target {
    Text(OsString),
    /// A link of `/proc` that leads straight to a file.
    Open(OwnedFd),
}

impl PathArg {
    pub(super) fn start(self, call: &Call) -> RawFd {
        self.folder.map_or(libc::AT_FDCWD, |folder| call.int(folder))
    }
}

/// Whether a name in `/proc` is that of one of the program's processes or threads.
pub(super) fn is_of_the_run(name: &str) -> bool {
    name.parse().ok().and_then(tree::is_descendant) == Some(true)
}

pub(super) fn is_proc(file: &impl AsFd) -> bool {
    fstatfs(file).map_or(true, |found| found.filesystem_type() == PROC_SUPER_MAGIC)
}

fn descriptor_of(call: &Call, descriptor: RawFd) -> Result<OwnedFd, Errno> {
    let file = open(&*call.link_to(descriptor), OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty());
    file.map_err(|error| if error == Errno::ENOENT { Errno::EBADF } else { error })
}

fn open_folder(at: BorrowedFd, path: &[u8]) -> Result<OwnedFd, Errno> {
    let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
    openat2(at, path, OpenHow::new().flags(flags).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
}

/// The folder part of a path, its last name, and whether a slash follows that.
fn split_last(path: &[u8]) -> (&[u8], &[u8], bool) {
    let Some(end) = path.iter().rposition(|byte| *byte != b'/') else { return (b"/", b".", false) };
    let (path, slashes) = path.split_at(end + 1);
    let (above, name) =
        path.split_at(path.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1));
    (if above.is_empty() { b"." } else { above }, name, !slashes.is_empty())
}

/// The folder that holds the first link on a path, the link's name, and what follows it.
fn first_link<'p>(at: BorrowedFd, path: &'p [u8]) -> Result<(OwnedFd, &'p [u8], &'p [u8]), Errno> {
    let (mut folder, mut rest) = (open_folder(at, if path.starts_with(b"/") { b"/" } else { b"." })?, path);
    while let Some(start) = rest.iter().position(|byte| *byte != b'/') {
        let (_, from_name) = rest.split_at(start);
        let (name, after) =
            from_name.split_at(from_name.iter().position(|byte| *byte == b'/').unwrap_or(from_name.len()));
        match open_folder(folder.as_fd(), name) {
            Err(Errno::ELOOP) => return Ok((folder, name, after)),
            next => (folder, rest) = (next?, after),
        }
    }
    // The link was there a moment ago.
    Err(Errno::ENOENT)
}

/// Joins paths that have no link in them.
fn joined(mut start: PathBuf, rest: &Path) -> PathBuf {
    for component in rest.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = start.pop(),
            other => start.push(other),
        }
    }
    start
}
