//! The system calls that a program may not make, each with its reason.

use libc::*;
use nix::errno::Errno;

use super::bpf::{Rule, Test};
use super::landlock::ABI_WITH_UNIX_PATHS;

/// Newer than the libc crate's tables on some architectures; the same number on all.
const FCHMODAT2: c_long = 452;
const OPEN_TREE_ATTR: c_long = 467;

const REFUSED: &[c_long] = &[
    // Changing the view of the file system, or entering namespaces with fresh capabilities.
    SYS_mount,
    SYS_umount2,
    SYS_pivot_root,
    SYS_chroot,
    SYS_open_tree,
    OPEN_TREE_ATTR,
    SYS_move_mount,
    SYS_fsopen,
    SYS_fsconfig,
    SYS_fsmount,
    SYS_fspick,
    SYS_mount_setattr,
    SYS_unshare,
    SYS_setns,
    // Opening a file without a path.
    SYS_open_by_handle_at,
    // Reaching into other processes.
    SYS_ptrace,
    SYS_process_vm_readv,
    SYS_process_vm_writev,
    SYS_pidfd_getfd,
    // The kernel's keyrings hold the user's tickets and keys, whatever the namespace.
    SYS_add_key,
    SYS_keyctl,
    SYS_request_key,
    // Large parts of the kernel that scripts have no use for.
    SYS_bpf,
    SYS_perf_event_open,
    SYS_userfaultfd,
    SYS_fanotify_init,
    // The kernel's log is often readable without a capability.
    SYS_syslog,
];

/// A filter cannot see what these are asked to do. Libraries fall back to older calls on `ENOSYS`.
const ABSENT: &[c_long] =
    &[SYS_clone3, SYS_openat2, SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register];

const NEW_NAMESPACE: c_int =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

/// The bits of a socket's type that are not flags.
const SOCKET_KIND: u32 = 0xf;

pub(super) fn rules(landlock_abi: u32) -> Vec<Rule> {
    let mut rules = Vec::new();
    let mut refuse = |call, errno, tests: &[Test]| rules.push(Rule { call, errno, tests: tests.to_vec() });

    REFUSED.iter().for_each(|&call| refuse(call, Errno::EPERM, &[]));
    ABSENT.iter().for_each(|&call| refuse(call, Errno::ENOSYS, &[]));
    refuse(SYS_clone, Errno::EPERM, &[Test::HasAny(0, NEW_NAMESPACE as u32)]);

    // Typing into the user's terminal.
    refuse(SYS_ioctl, Errno::EPERM, &[Test::Is(1, TIOCSTI as u32)]);
    refuse(SYS_ioctl, Errno::EPERM, &[Test::Is(1, TIOCLINUX as u32)]);

    // A set-user-ID file left in a workspace would lend the user's rights to anyone.
    let setuid = |mode_arg| Test::HasAny(mode_arg, S_ISUID);
    let creates = |flags_arg| Test::HasAny(flags_arg, (O_CREAT | (O_TMPFILE & !O_DIRECTORY)) as u32);
    refuse(SYS_fchmod, Errno::EPERM, &[setuid(1)]);
    refuse(SYS_fchmodat, Errno::EPERM, &[setuid(2)]);
    refuse(FCHMODAT2, Errno::EPERM, &[setuid(2)]);
    refuse(SYS_mknodat, Errno::EPERM, &[setuid(2)]);
    refuse(SYS_openat, Errno::EPERM, &[creates(2), setuid(3)]);
    #[cfg(target_arch = "x86_64")]
    {
        [SYS_chmod, SYS_creat, SYS_mknod]
            .into_iter()
            .for_each(|call| refuse(call, Errno::EPERM, &[setuid(1)]));
        refuse(SYS_open, Errno::EPERM, &[creates(1), setuid(2)]);
    }

    // A network namespace confines these families only: vsock, for one, reaches the hypervisor.
    let other_family = [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(|family| Test::IsNot(0, family as u32));
    refuse(SYS_socket, Errno::EAFNOSUPPORT, &other_family);
    refuse(SYS_socketpair, Errno::EAFNOSUPPORT, &[Test::IsNot(0, AF_UNIX as u32)]);
    // `getaddrinfo` lists the interfaces through the routing protocol.
    refuse(
        SYS_socket,
        Errno::EPROTONOSUPPORT,
        &[Test::Is(0, AF_NETLINK as u32), Test::IsNot(2, NETLINK_ROUTE as u32)],
    );

    if landlock_abi < ABI_WITH_UNIX_PATHS {
        // Even a read-only mount lets a program connect to a socket that lies in it. Connected
        // pairs stay, for asyncio and Node; a datagram pair could be pointed elsewhere.
        refuse(SYS_socket, Errno::EACCES, &[Test::Is(0, AF_UNIX as u32)]);
        let unconnected =
            [SOCK_STREAM, SOCK_SEQPACKET].map(|kind| Test::MaskedIsNot(1, SOCKET_KIND, kind as u32));
        refuse(SYS_socketpair, Errno::EACCES, &unconnected);
    }
    rules
}
