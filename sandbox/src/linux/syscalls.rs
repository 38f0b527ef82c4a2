//! The system calls that a program may not make, or that go to its supervisor, each with its reason.

use libc::*;
use nix::errno::Errno;

use super::bpf::{Action, Rule, Test};
use super::files::{FILE_CALLS, Flags, Operation, PathArg, Query};
use super::landlock::{ABI_WITH_SCOPES, ABI_WITH_UNIX_PATHS};
use super::notify;
use crate::Profile;

/// Newer than the libc crate's tables on some architectures; the same number on all.
pub(super) const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const GETXATTRAT: c_long = 464;
const LISTXATTRAT: c_long = 465;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;
const OPEN_TREE_ATTR: c_long = 467;

const REFUSED: &[c_long] = &[
    // Changing the view of the file system, or entering namespaces with fresh capabilities.
    SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_open_tree, OPEN_TREE_ATTR, SYS_move_mount,
    SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick, SYS_mount_setattr, SYS_unshare, SYS_setns,
    // Opening a file without a path.
    SYS_open_by_handle_at, // Reaching into other processes.
    SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_getfd,
    // The kernel's keyrings hold the user's tickets and keys, whatever the namespace.
    SYS_add_key, SYS_keyctl, SYS_request_key,
    // Large parts of the kernel that scripts have no use for.
    SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_fanotify_init,
    // The kernel's log is often readable without a capability.
    SYS_syslog,
    // Changes to metadata that the supervisor does not make. Libraries use `utimensat`.
    FILE_SETATTR, #[cfg(target_arch = "x86_64")]
    SYS_utime, #[cfg(target_arch = "x86_64")]
    SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    SYS_futimesat,
];

/// Libraries fall back to older calls, or do without, on `ENOSYS`.
const ABSENT: &[c_long] = &[
    // A filter cannot see what these are asked to do.
    SYS_clone3, SYS_openat2, SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register,
    // The supervisor makes only the older forms of these.
    SETXATTRAT, REMOVEXATTRAT,
    // A program would believe itself bound by its own rules, and they do not bind the supervisor that acts for it.
    SYS_landlock_create_ruleset, SYS_landlock_restrict_self,
];

pub(super) const TCP_MD5SIG_EXT: c_int = 32;
const F_SETOWN_EX: u32 = 15;
const PRIORITY_OF_PROCESS: u32 = 0;
const IO_PRIORITY_OF_PROCESS: u32 = 1;

const NEW_NAMESPACE: c_int =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

/// The bits of a socket's type that are not flags.
const SOCKET_KIND: u32 = 0xf;

/// Without a mount or IPC namespace, these reach the host.
const REFUSED_WITHOUT_NAMESPACES: &[c_long] = &[
    // Other programs' shared memory, semaphores and queues.
    SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl, SYS_msgget,
    SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink,
];

/// Landlock does not cover extended attributes. Programs that copy files accept "not supported".
const EXTENDED_ATTRIBUTES: &[c_long] = &[
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
    SYS_getxattr, SYS_lgetxattr, GETXATTRAT, SYS_listxattr, SYS_llistxattr, LISTXATTRAT,
];

#[derive(Default)]
struct Table(Vec<Rule>);

impl Table {
    fn refuse(&mut self, call: c_long, errno: Errno, tests: &[Test]) {
        self.0.push(Rule { call, tests: tests.to_vec(), action: Action::Refuse(errno) });
    }

    fn refuse_all(&mut self, calls: &[c_long], errno: Errno) {
        calls.iter().for_each(|&call| self.refuse(call, errno, &[]));
    }

    fn notify(&mut self, call: c_long, tests: &[Test]) {
        self.0.push(Rule { call, tests: tests.to_vec(), action: Action::Notify });
    }
}

/// `leader` is the supervisor, if the program is in its session.
pub(super) fn rules(profile: &Profile, landlock_abi: u32, leader: Option<nix::unistd::Pid>) -> Vec<Rule> {
    let mut table = Table::default();
    if let Some(leader) = leader {
        // From within the supervisor's group, a process could signal it.
        table.refuse(SYS_setpgid, Errno::EPERM, &[Test::Is(1, leader.as_raw().cast_unsigned())]);
    }
    for_every_tier(&mut table, landlock_abi);
    refuse_requests_of_file_systems(&mut table, profile.has_namespaces());
    if profile.has_namespaces() {
        // `getaddrinfo` lists the interfaces through the routing protocol.
        table.refuse(
            SYS_socket,
            Errno::EPROTONOSUPPORT,
            &[Test::Is(0, AF_NETLINK as u32), Test::IsNot(2, NETLINK_ROUTE as u32)],
        );
        table.notify(SYS_sendto, &[Test::IsNot(4, 0)]);
    } else {
        without_namespaces(&mut table, landlock_abi);
    }
    for (call, operation) in FILE_CALLS {
        let tests = match operation {
            Operation::Look { path, flags, query } => tests_of_look(profile, *path, *flags, *query),
            Operation::Watch if profile.has_namespaces() => None,
            _ => Some(Vec::new()),
        };
        tests.iter().for_each(|tests| table.notify(*call, tests));
    }
    table.0
}

/// When the supervisor must see a question about a path: without mounts to redirect it, and with them only to
/// explain why something is missing.
fn tests_of_look(profile: &Profile, path: PathArg, flags: Flags, query: Query) -> Option<Vec<Test>> {
    // Programs that walk a granted tree ask about every entry, from its folder or without following links, and
    // must not wait each time.
    let (has_mounts, walks_trees) =
        (profile.has_namespaces(), profile.has_named_grants() && !profile.is_watched);
    let from_here = path.folder.filter(|_| walks_trees || !has_mounts);
    let mut tests = Vec::from_iter(from_here.map(|index| Test::Is(index as u32, AT_FDCWD as u32)));
    match flags {
        Flags::Argument(index) => {
            let lacks = |flag: c_int| Test::MaskedIsNot(index as u32, flag as u32, flag as u32);
            // With this flag the call is about a descriptor that is open already.
            tests.push(lacks(AT_EMPTY_PATH));
            if has_mounts && walks_trees {
                tests.push(lacks(AT_SYMLINK_NOFOLLOW));
            }
        }
        Flags::Fixed(flags) if has_mounts && (flags != 0 || matches!(query, Query::FileSystem)) => {
            return None;
        }
        Flags::Fixed(_) => {}
    }
    Some(tests)
}

/// File systems change attributes, and even make names, through `ioctl` on a descriptor that is open only for
/// reading. Requests for terminals and pipes stay, and those that read or share a file's blocks.
fn refuse_requests_of_file_systems(table: &mut Table, has_own_network: bool) {
    const FOR_SOCKETS: u8 = 0x89;
    let families = [b'T'].into_iter().chain(has_own_network.then_some(FOR_SOCKETS));
    let families = families.map(|family| Test::MaskedIsNot(1, 0xff00, u32::from(family) << 8));
    let harmless = [FICLONE, FICLONERANGE, FS_IOC_GETFLAGS].map(|request| Test::IsNot(1, request as u32));
    table.refuse(SYS_ioctl, Errno::ENOTTY, &families.chain(harmless).collect::<Vec<_>>());
}

fn for_every_tier(table: &mut Table, landlock_abi: u32) {
    table.refuse_all(REFUSED, Errno::EPERM);
    table.refuse_all(ABSENT, Errno::ENOSYS);
    table.refuse(SYS_clone, Errno::EPERM, &[Test::HasAny(0, NEW_NAMESPACE as u32)]);

    // Once the supervisor has gone, a listener of the program's own could let its calls through.
    let wants_listener = Test::HasAny(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as u32);
    table.refuse(SYS_seccomp, Errno::EBUSY, &[Test::Is(0, SECCOMP_SET_MODE_FILTER), wants_listener]);
    // The supervisor could not read the paths of a process that is not dumpable. Core dumps are off anyway.
    let tests = vec![Test::Is(0, PR_SET_DUMPABLE as u32), Test::Is(1, 0)];
    table.0.push(Rule { call: SYS_prctl, tests, action: Action::Pretend });

    // Typing into the user's terminal.
    table.refuse(SYS_ioctl, Errno::EPERM, &[Test::Is(1, TIOCSTI as u32)]);
    table.refuse(SYS_ioctl, Errno::EPERM, &[Test::Is(1, TIOCLINUX as u32)]);

    // A pseudo-terminal could be made to load any of the kernel's line disciplines.
    table.refuse(SYS_ioctl, Errno::EPERM, &[Test::Is(1, TIOCSETD as u32)]);
    // A lease makes every other opener of the file wait, outside the sandbox too.
    table.refuse(SYS_fcntl, Errno::EINVAL, &[Test::Is(1, F_SETLEASE as u32)]);
    // Such memory counts as stack, and so not against the limit.
    table.refuse(SYS_mmap, Errno::ENOMEM, &[Test::HasAny(3, MAP_GROWSDOWN as u32)]);

    // A set-user-ID file left in a workspace would lend the user's rights to anyone.
    let setuid = |mode_arg| Test::HasAny(mode_arg, S_ISUID);
    let creates = |flags_arg| Test::HasAny(flags_arg, (O_CREAT | (O_TMPFILE & !O_DIRECTORY)) as u32);
    table.refuse(SYS_fchmod, Errno::EPERM, &[setuid(1)]);
    table.refuse(SYS_fchmodat, Errno::EPERM, &[setuid(2)]);
    table.refuse(FCHMODAT2, Errno::EPERM, &[setuid(2)]);
    table.refuse(SYS_mknodat, Errno::EPERM, &[setuid(2)]);
    table.refuse(SYS_openat, Errno::EPERM, &[creates(2), setuid(3)]);
    #[cfg(target_arch = "x86_64")]
    {
        [SYS_chmod, SYS_creat, SYS_mknod]
            .into_iter()
            .for_each(|call| table.refuse(call, Errno::EPERM, &[setuid(1)]));
        table.refuse(SYS_open, Errno::EPERM, &[creates(1), setuid(2)]);
    }

    // A network namespace confines these families only: vsock, for one, reaches the hypervisor.
    let other_family = [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(|family| Test::IsNot(0, family as u32));
    table.refuse(SYS_socket, Errno::EAFNOSUPPORT, &other_family);
    table.refuse(SYS_socketpair, Errno::EAFNOSUPPORT, &[Test::IsNot(0, AF_UNIX as u32)]);
    if landlock_abi < ABI_WITH_UNIX_PATHS {
        // Even a read-only mount lets a program connect to a socket that lies in it. Connected
        // pairs stay, for asyncio and Node; a datagram pair could be pointed elsewhere.
        table.notify(SYS_socket, &[Test::Is(0, AF_UNIX as u32)]);
        let unconnected =
            [SOCK_STREAM, SOCK_SEQPACKET].map(|kind| Test::MaskedIsNot(1, SOCKET_KIND, kind as u32));
        table.refuse(SYS_socketpair, Errno::EACCES, &unconnected);
    }

    table.notify(SYS_connect, &[]);
    table.notify(SYS_bind, &[]);
    notify::SPAWN_CALLS.iter().for_each(|&call| table.notify(call, &[]));
    table.notify(SYS_rt_sigaction, &[Test::Is(0, SIGCHLD as u32)]);
}

/// What Landlock leaves open, and namespaces would have closed.
fn without_namespaces(table: &mut Table, landlock_abi: u32) {
    table.refuse_all(REFUSED_WITHOUT_NAMESPACES, Errno::EPERM);
    table.refuse_all(EXTENDED_ATTRIBUTES, Errno::ENOTSUP);
    // Only plain TCP sockets, and only so that the supervisor can swap one for a socket that it has made.
    table.refuse(SYS_socket, Errno::EAFNOSUPPORT, &[Test::Is(0, AF_NETLINK as u32)]);
    let internet = Test::IsNot(0, AF_UNIX as u32);
    table.notify(SYS_socket, &[internet, Test::MaskedIsNot(1, SOCKET_KIND, SOCK_STREAM as u32)]);
    table.refuse(
        SYS_socket,
        Errno::EPROTONOSUPPORT,
        &[internet, Test::IsNot(2, 0), Test::IsNot(2, IPPROTO_TCP as u32)],
    );
    // The key of a listener is what keeps other programs out of it.
    for option in [TCP_MD5SIG, TCP_MD5SIG_EXT] {
        let tests = [Test::Is(1, IPPROTO_TCP as u32), Test::Is(2, option as u32)];
        table.refuse(SYS_setsockopt, Errno::EPERM, &tests);
    }
    // `listen` binds a port by itself, and a fast open connects without `connect`.
    table.notify(SYS_listen, &[]);

    for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
        table.refuse(call, Errno::EOPNOTSUPP, &[Test::HasAny(flags, MSG_FASTOPEN as u32)]);
    }

    // Acting on another process of the same user. The id 0 means the caller.
    for call in notify::CALLS_ON_A_PROCESS {
        table.notify(*call, &[Test::IsNot(0, 0)]);
    }
    for (call, one_process) in
        [(SYS_setpriority, PRIORITY_OF_PROCESS), (SYS_ioprio_set, IO_PRIORITY_OF_PROCESS)]
    {
        table.refuse(call, Errno::EPERM, &[Test::IsNot(0, one_process)]);
        table.notify(call, &[Test::IsNot(1, 0)]);
    }
    if landlock_abi < ABI_WITH_SCOPES {
        notify::SIGNAL_CALLS.iter().for_each(|&call| table.notify(call, &[Test::IsNot(0, 0)]));
        // A folder of `/proc` serves as a process's descriptor. Libraries fall back to `kill`.
        table.refuse(SYS_pidfd_send_signal, Errno::ENOSYS, &[]);
        // Having a descriptor signal another process.
        [F_SETOWN as u32, F_SETOWN_EX]
            .into_iter()
            .for_each(|command| table.refuse(SYS_fcntl, Errno::EPERM, &[Test::Is(1, command)]));
    }
}
