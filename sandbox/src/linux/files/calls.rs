//! The system calls that name or change a file, and where each has its arguments.

use libc::*;

use crate::linux::notify::Call;
use crate::linux::syscalls::FCHMODAT2;

/// Where a call has a path. Each number is the index of an argument.
#[derive(Clone, Copy)]
pub(in crate::linux) struct PathArg {
    /// The descriptor that a relative path starts at.
    pub(in crate::linux) folder: Option<usize>,
    pub(super) path: usize,
}

#[derive(Clone, Copy)]
pub(in crate::linux) enum Flags {
    Argument(usize),
    Fixed(c_int),
}

/// How a call names the file whose metadata it changes.
#[derive(Clone, Copy)]
pub(in crate::linux) enum FileArg {
    /// Its first argument is a descriptor.
    Open,
    Named(PathArg, Flags),
}

/// Each kind of change carries the index of its first argument.
#[derive(Clone, Copy)]
pub(in crate::linux) enum Change {
    Length(usize),
    Mode(usize),
    Owner(usize),
    Times(usize),
    SetAttribute,
    RemoveAttribute,
}

/// What a call asks about a path. Its other arguments follow the path.
#[derive(Clone, Copy)]
pub(in crate::linux) enum Query {
    Status,
    ExtendedStatus,
    FileSystem,
    Access,
    LinkText,
    /// Whether it can become the working directory.
    Enter,
}

#[derive(Clone, Copy)]
pub(in crate::linux) enum Operation {
    Open {
        path: PathArg,
        flags: Flags,
        mode: usize,
    },
    /// Asking about a path. The kernel answers, unless the path is redirected.
    Look {
        path: PathArg,
        flags: Flags,
        query: Query,
    },
    Run {
        path: PathArg,
    },
    MakeFolder {
        path: PathArg,
    },
    MakeNode {
        path: PathArg,
    },
    MakeLink {
        path: PathArg,
    },
    Remove {
        path: PathArg,
        flags: Flags,
    },
    Link {
        from: PathArg,
        to: PathArg,
        flags: Option<usize>,
    },
    Rename {
        from: PathArg,
        to: PathArg,
        flags: Option<usize>,
    },
    Change {
        file: FileArg,
        change: Change,
    },
    Allocate,
    /// Without mounts, the kernel would let any file be watched.
    Watch,
}

impl Flags {
    pub(super) fn read(self, call: &Call) -> c_int {
        match self {
            Self::Argument(index) => call.int(index),
            Self::Fixed(flags) => flags,
        }
    }
}

impl Operation {
    pub(super) fn may_change(self, call: &Call) -> bool {
        match self {
            Self::Open { flags, .. } => flags.read(call) & (O_ACCMODE | O_CREAT | O_TRUNC) != 0,
            Self::Look { .. } | Self::Run { .. } | Self::Allocate | Self::Watch => false,
            _ => true,
        }
    }
}

const fn plain(path: usize) -> PathArg {
    PathArg { folder: None, path }
}

const fn at(folder: usize) -> PathArg {
    PathArg { folder: Some(folder), path: folder + 1 }
}

const fn change(file: FileArg, change: Change) -> Operation {
    Operation::Change { file, change }
}

const fn look(path: PathArg, flags: Flags, query: Query) -> Operation {
    Operation::Look { path, flags, query }
}

const FOLLOWED: FileArg = FileArg::Named(plain(0), Flags::Fixed(0));
const NOT_FOLLOWED: FileArg = FileArg::Named(plain(0), Flags::Fixed(AT_SYMLINK_NOFOLLOW));

#[cfg(target_arch = "x86_64")]
const RENAMEAT: c_long = SYS_renameat;
#[cfg(target_arch = "aarch64")]
const RENAMEAT: c_long = 38;

pub(in crate::linux) const FILE_CALLS: &[(c_long, Operation)] = {
    use Change::{Length, Mode, Owner, RemoveAttribute, SetAttribute, Times};
    use FileArg::Named;
    use Flags::{Argument, Fixed};
    use Operation::{Allocate, Link, MakeFolder, MakeLink, MakeNode, Open, Remove, Rename, Run};
    &[
        (SYS_openat, Open { path: at(0), flags: Argument(2), mode: 3 }),
        (SYS_newfstatat, look(at(0), Argument(3), Query::Status)),
        (SYS_statx, look(at(0), Argument(2), Query::ExtendedStatus)),
        (SYS_statfs, look(plain(0), Fixed(0), Query::FileSystem)),
        (SYS_faccessat, look(at(0), Fixed(0), Query::Access)),
        (SYS_faccessat2, look(at(0), Argument(3), Query::Access)),
        (SYS_readlinkat, look(at(0), Fixed(AT_SYMLINK_NOFOLLOW), Query::LinkText)),
        (SYS_chdir, look(plain(0), Fixed(0), Query::Enter)),
        (SYS_execve, Run { path: plain(0) }),
        (SYS_mkdirat, MakeFolder { path: at(0) }),
        (SYS_mknodat, MakeNode { path: at(0) }),
        (SYS_symlinkat, MakeLink { path: at(1) }),
        (SYS_unlinkat, Remove { path: at(0), flags: Argument(2) }),
        (SYS_linkat, Link { from: at(0), to: at(2), flags: Some(4) }),
        (SYS_renameat2, Rename { from: at(0), to: at(2), flags: Some(4) }),
        #[cfg(not(target_arch = "riscv64"))]
        (RENAMEAT, Rename { from: at(0), to: at(2), flags: None }),
        (SYS_fallocate, Allocate),
        (SYS_inotify_add_watch, Operation::Watch),
        (SYS_truncate, change(FOLLOWED, Length(1))),
        (SYS_fchmod, change(FileArg::Open, Mode(1))),
        (SYS_fchmodat, change(Named(at(0), Fixed(0)), Mode(2))),
        (FCHMODAT2, change(Named(at(0), Argument(3)), Mode(2))),
        (SYS_fchown, change(FileArg::Open, Owner(1))),
        (SYS_fchownat, change(Named(at(0), Argument(4)), Owner(2))),
        (SYS_utimensat, change(Named(at(0), Argument(3)), Times(2))),
        (SYS_setxattr, change(FOLLOWED, SetAttribute)),
        (SYS_lsetxattr, change(NOT_FOLLOWED, SetAttribute)),
        (SYS_fsetxattr, change(FileArg::Open, SetAttribute)),
        (SYS_removexattr, change(FOLLOWED, RemoveAttribute)),
        (SYS_lremovexattr, change(NOT_FOLLOWED, RemoveAttribute)),
        (SYS_fremovexattr, change(FileArg::Open, RemoveAttribute)),
        #[cfg(target_arch = "x86_64")]
        (SYS_open, Open { path: plain(0), flags: Argument(1), mode: 2 }),
        #[cfg(target_arch = "x86_64")]
        (SYS_creat, Open { path: plain(0), flags: Fixed(O_CREAT | O_WRONLY | O_TRUNC), mode: 1 }),
        #[cfg(target_arch = "x86_64")]
        (SYS_stat, look(plain(0), Fixed(0), Query::Status)),
        #[cfg(target_arch = "x86_64")]
        (SYS_lstat, look(plain(0), Fixed(AT_SYMLINK_NOFOLLOW), Query::Status)),
        #[cfg(target_arch = "x86_64")]
        (SYS_access, look(plain(0), Fixed(0), Query::Access)),
        #[cfg(target_arch = "x86_64")]
        (SYS_readlink, look(plain(0), Fixed(AT_SYMLINK_NOFOLLOW), Query::LinkText)),
        #[cfg(target_arch = "x86_64")]
        (SYS_mkdir, MakeFolder { path: plain(0) }),
        #[cfg(target_arch = "x86_64")]
        (SYS_mknod, MakeNode { path: plain(0) }),
        #[cfg(target_arch = "x86_64")]
        (SYS_symlink, MakeLink { path: plain(1) }),
        #[cfg(target_arch = "x86_64")]
        (SYS_unlink, Remove { path: plain(0), flags: Fixed(0) }),
        #[cfg(target_arch = "x86_64")]
        (SYS_rmdir, Remove { path: plain(0), flags: Fixed(AT_REMOVEDIR) }),
        #[cfg(target_arch = "x86_64")]
        (SYS_link, Link { from: plain(0), to: plain(1), flags: None }),
        #[cfg(target_arch = "x86_64")]
        (SYS_rename, Rename { from: plain(0), to: plain(1), flags: None }),
        #[cfg(target_arch = "x86_64")]
        (SYS_chmod, change(FOLLOWED, Mode(1))),
        #[cfg(target_arch = "x86_64")]
        (SYS_chown, change(FOLLOWED, Owner(1))),
        #[cfg(target_arch = "x86_64")]
        (SYS_lchown, change(NOT_FOLLOWED, Owner(1))),
    ]
};
