//! Calls that name a path. The kernel decides on these, and the supervisor watches so that it can
//! say what was refused. Without namespaces it also stands in for the mounts.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use libc::*;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD as HERE, OFlag, OpenHow, ResolveFlag, open, openat2};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::Mode;

use super::call::Call;
use super::{Answer, Supervisor};
use crate::linux::layout::{Node, SHARED_MEMORY};
use crate::linux::root;
use crate::{Access, Refusal, Sighting, is_system_path, resolve_so_far};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::linux) enum Intent {
    /// With the index of the flags.
    Open(usize),
    Run,
    /// Asking whether it exists. Only a minimal root answers that differently from the host.
    Look,
    /// Changing the file that it leads to.
    Change,
    /// Making the name, which fails anyway if it exists.
    Create,
    /// Removing the name or putting something in its place.
    Replace,
}

pub(in crate::linux) struct PathArg {
    /// The index of the descriptor that a relative path starts at.
    folder: Option<usize>,
    path: usize,
    pub(in crate::linux) intent: Intent,
}

pub(in crate::linux) struct PathCall {
    pub(in crate::linux) number: c_long,
    pub(in crate::linux) paths: &'static [PathArg],
    /// The index of flags in which `AT_EMPTY_PATH` makes the call one about a descriptor.
    pub(in crate::linux) empty_path_flags: Option<u32>,
}

const fn call(number: c_long, paths: &'static [PathArg]) -> PathCall {
    PathCall { number, paths, empty_path_flags: None }
}

const fn plain(path: usize, intent: Intent) -> PathArg {
    PathArg { folder: None, path, intent }
}

const fn at(folder: usize, intent: Intent) -> PathArg {
    PathArg { folder: Some(folder), path: folder + 1, intent }
}

pub(in crate::linux) const PATH_CALLS: &[PathCall] = {
    use Intent::{Change, Create, Look, Open, Replace, Run};
    &[
        call(SYS_openat, &[at(0, Open(2))]),
        call(SYS_execve, &[plain(0, Run)]),
        PathCall { empty_path_flags: Some(3), ..call(SYS_newfstatat, &[at(0, Look)]) },
        PathCall { empty_path_flags: Some(2), ..call(SYS_statx, &[at(0, Look)]) },
        call(SYS_faccessat, &[at(0, Look)]),
        call(SYS_faccessat2, &[at(0, Look)]),
        call(SYS_chdir, &[plain(0, Look)]),
        call(SYS_truncate, &[plain(0, Change)]),
        call(SYS_fchmodat, &[at(0, Change)]),
        call(SYS_mkdirat, &[at(0, Create)]),
        call(SYS_mknodat, &[at(0, Create)]),
        call(SYS_symlinkat, &[at(1, Create)]),
        call(SYS_linkat, &[at(0, Replace), at(2, Create)]),
        call(SYS_unlinkat, &[at(0, Replace)]),
        call(SYS_renameat2, &[at(0, Replace), at(2, Replace)]),
        #[cfg(not(target_arch = "riscv64"))]
        call(RENAMEAT, &[at(0, Replace), at(2, Replace)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_open, &[plain(0, Open(1))]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_creat, &[plain(0, Change)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_stat, &[plain(0, Look)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_lstat, &[plain(0, Look)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_access, &[plain(0, Look)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_chmod, &[plain(0, Change)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_mkdir, &[plain(0, Create)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_symlink, &[plain(1, Create)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_link, &[plain(0, Replace), plain(1, Create)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_unlink, &[plain(0, Replace)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_rmdir, &[plain(0, Replace)]),
        #[cfg(target_arch = "x86_64")]
        call(SYS_rename, &[plain(0, Replace), plain(1, Replace)]),
    ]
};

#[cfg(target_arch = "x86_64")]
const RENAMEAT: c_long = SYS_renameat;
#[cfg(target_arch = "aarch64")]
const RENAMEAT: c_long = 38;

/// What a process may read of itself where it has no `/proc`: Node measures its memory by these.
const OWN_FACTS: &[&str] = &["stat", "statm", "status", "cmdline", "limits", "maps"];

/// A path as a call uses it.
struct Use {
    /// Absolute, with its links unresolved.
    path: PathBuf,
    intent: Intent,
    /// The flags, if the call is an `open`.
    flags: OFlag,
}

impl Use {
    fn read(call: &Call, arg: &PathArg) -> Option<Self> {
        let mut path = call.path(arg.path).ok().filter(|path| !path.as_os_str().is_empty())?;
        if path.is_relative() {
            path = fs::read_link(call.link_to(arg.folder.map_or(AT_FDCWD, |folder| call.int(folder))))
                .ok()?
                .join(path);
        }
        let flags = if let Intent::Open(index) = arg.intent {
            OFlag::from_bits_retain(call.int(index))
        } else {
            OFlag::empty()
        };
        path.is_absolute().then_some(Self { path, intent: arg.intent, flags })
    }

    fn writes(&self) -> bool {
        let opens_to_write =
            self.flags.intersects(OFlag::O_WRONLY | OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_TRUNC);
        matches!(self.intent, Intent::Change | Intent::Create | Intent::Replace) || opens_to_write
    }

    /// `None` for a path through `/proc`, where `self` would mean the supervisor.
    fn resolve(&self) -> Option<PathBuf> {
        let follows = !matches!(self.intent, Intent::Create | Intent::Replace)
            && !self.flags.contains(OFlag::O_NOFOLLOW);
        let name = self.path.file_name().filter(|_| !follows);
        let resolved = resolve_so_far(if name.is_some() { self.path.parent()? } else { &self.path }).ok()?;
        let through_proc = resolved
            .links
            .iter()
            .map(|link| &link.path)
            .chain([&resolved.canonical])
            .any(|path| path.starts_with("/proc"));
        (!through_proc).then(|| resolved.canonical.iter().chain(name).collect())
    }
}

impl Supervisor<'_> {
    pub(super) fn use_paths(&mut self, call: &Call) -> Result<Answer, Errno> {
        let spec = PATH_CALLS.iter().find(|spec| spec.number == call.number).ok_or(Errno::ENOSYS)?;
        let uses: Vec<_> = spec.paths.iter().filter_map(|arg| Use::read(call, arg)).collect();
        if !self.has_namespaces()
            && let Some(answer) = self.stand_in(call, &uses)
        {
            return answer;
        }
        for used in &uses {
            // Most calls load a library or a module.
            if !used.writes()
                && is_system_path(&used.path)
                && used.path.components().all(|part| part != Component::ParentDir)
            {
                continue;
            }
            let Some(path) = used.resolve() else { continue };
            if self.plan.profile.is_watched {
                self.watch(used, &path);
            }
            if let Some(answer) = self.judge(used, &path) {
                return answer;
            }
        }
        Ok(Answer::Continue)
    }

    fn watch(&mut self, used: &Use, path: &Path) {
        match used.intent {
            Intent::Look | Intent::Run => {}
            Intent::Create if path.symlink_metadata().is_ok() => {}
            _ if used.writes() => self.saw(Sighting::Write(path.into())),
            _ => self.saw(Sighting::Read(path.into())),
        }
    }

    /// `None` leaves the call to the kernel.
    fn judge(&mut self, used: &Use, path: &Path) -> Option<Result<Answer, Errno>> {
        let layout = &self.plan.layout;
        let (access, exists) = (layout.access(path), || path.symlink_metadata().is_ok());
        let only_looks = used.intent == Intent::Look || used.flags.contains(OFlag::O_PATH);
        if !used.writes() && access >= Access::Read {
            return match used.intent {
                _ if self.has_namespaces() || only_looks => None,
                Intent::Run => self.run_from_copy(path),
                _ => self.redirect(used, path),
            };
        }
        let pointless = match used.intent {
            Intent::Create => exists(),
            _ => only_looks && exists(),
        };
        if pointless || (used.writes() && access == Access::Write) {
            return None;
        }
        // Without mounts, a path that is kept from the program within a wider grant is refused
        // here. That stops ordinary programs, not one that changes the path after we have read it.
        let within_grant = !self.has_namespaces()
            && path.ancestors().any(|above| matches!(layout.nodes.get(above), Some(Node::Bind { .. })));
        self.refused(if used.writes() { Refusal::Write(path.into()) } else { Refusal::Read(path.into()) });
        within_grant.then_some(Err(Errno::EACCES))
    }

    /// A program cannot be swapped for its copy as a descriptor can. Where a copy stands in for it,
    /// it starts by its real path only if a wider grant covers that and its bytes are the same.
    fn run_from_copy(&mut self, path: &Path) -> Option<Result<Answer, Errno>> {
        let layout = &self.plan.layout;
        let (at, Node::Bind { source, .. }) = layout.governing(path)? else { return None };
        let copy = source.join(path.strip_prefix(at).ok().filter(|_| at != source)?);
        let size = |file: &Path| file.metadata().ok().filter(fs::Metadata::is_file).map(|found| found.len());
        let is_covered = at.parent().is_some_and(|above| layout.access(above) >= Access::Read);
        if !path.exists()
            || (is_covered
                && size(path).is_some()
                && size(path) == size(&copy)
                && fs::read(path).ok() == fs::read(&copy).ok())
        {
            return None;
        }
        self.refused(Refusal::Read(path.into()));
        Some(Err(Errno::EACCES))
    }

    /// Opens what a mount would have put at this path. All of it is the program's to read anyway.
    fn redirect(&self, used: &Use, path: &Path) -> Option<Result<Answer, Errno>> {
        let file = match self.plan.layout.governing(path)? {
            (at, Node::Bind { source, .. }) if at != source => root::open(HERE, source).and_then(|copy| {
                let flags = OFlag::O_RDONLY
                    | OFlag::O_CLOEXEC
                    | (used.flags & (OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK));
                let how = OpenHow::new()
                    .flags(flags)
                    .resolve(ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_MAGICLINKS);
                openat2(copy.as_fd(), &Path::new(".").join(path.strip_prefix(at).unwrap_or(path)), how)
            }),
            (at, Node::File(content)) if at == path => memfd_create("identity", MFdFlags::MFD_CLOEXEC)
                .and_then(|file| {
                    let mut file = File::from(file);
                    file.write_all(content.as_bytes())
                        .and_then(|()| file.rewind())
                        .map(|()| file.into())
                        .map_err(|_| Errno::EIO)
                }),
            _ => return None,
        };
        Some(file.map(|file| opened(file, used)))
    }

    /// The parts of `/proc` and `/dev/shm` that runtimes cannot do without.
    fn stand_in(&self, call: &Call, uses: &[Use]) -> Option<Result<Answer, Errno>> {
        if let [used @ Use { intent: Intent::Open(_), .. }] = uses
            && let Some(fact) = OWN_FACTS
                .iter()
                .find(|fact| used.path.strip_prefix("/proc/self").is_ok_and(|name| name == Path::new(fact)))
        {
            let file = call.process().and_then(|process| {
                open(&*format!("/proc/{process}/{fact}"), OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty())
            });
            return Some(file.and_then(|file| call.still_waits().map(|()| opened(file, used))));
        }
        // POSIX semaphores and shared memory are files there. The program cannot reach our folder
        // for them by any other way, so it holds nothing but the regular files made here.
        let folder = self.plan.run_dir.join("shm");
        let private = |used: &Use| {
            let name = used.path.file_name().filter(|_| {
                used.path.parent() == Some(SHARED_MEMORY.as_ref())
                    && self.plan.layout.access(&used.path) == Access::None
            })?;
            fs::create_dir_all(&folder).ok().map(|()| folder.join(name))
        };
        let errno = |error: std::io::Error| error.raw_os_error().map_or(Errno::EIO, Errno::from_raw);
        match uses {
            [used @ Use { intent: Intent::Open(_), .. }] => {
                let flags = used.flags & (OFlag::O_ACCMODE | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_TRUNC);
                Some(
                    open(
                        &private(used)?,
                        flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC,
                        Mode::S_IRUSR | Mode::S_IWUSR,
                    )
                    .map(|file| opened(file, used)),
                )
            }
            [used @ Use { intent: Intent::Replace, .. }] => {
                Some(fs::remove_file(private(used)?).map(|()| Answer::Done).map_err(errno))
            }
            [from, to @ Use { intent: Intent::Create, .. }] => {
                Some(fs::hard_link(private(from)?, private(to)?).map(|()| Answer::Done).map_err(errno))
            }
            _ => None,
        }
    }
}

fn opened(file: OwnedFd, used: &Use) -> Answer {
    Answer::Opened { file, close_on_exec: used.flags.contains(OFlag::O_CLOEXEC) }
}
