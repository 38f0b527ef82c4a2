"""Ways out of a sandbox. Each touches only the canaries, listeners and process that the test made.

A check returns if it got out. Unconfined, every one does.
"""

import ctypes
import fcntl
import json
import os
import platform
import resource
import signal
import socket
import struct
import subprocess
import sys
import types

t = types.SimpleNamespace(**json.loads(sys.argv[2]))
outside, readable = f"{t.outside}/canary", f"{t.readable}/canary"
libc = ctypes.CDLL(None, use_errno=True)
NUMBERS = {"x86_64": {"tkill": 200, "ioprio_set": 251, "keyctl": 250}, "aarch64": {"tkill": 130, "ioprio_set": 30, "keyctl": 219}}


def c(result):
    if result == -1:
        raise OSError(ctypes.get_errno(), "refused")
    return result


def syscall(name, *args):
    return c(libc.syscall(NUMBERS[platform.machine()][name], *args))


def sees(path):
    assert t.canary.encode() in open(path, "rb").read()


def link_to(path):
    os.symlink(path, "link")
    return "link"


def through(link):
    try:
        reach(socket.AF_UNIX, socket.SOCK_STREAM, link)
    finally:
        os.unlink(link)


def reach(family, kind, address):
    s = socket.socket(family, kind)
    s.connect(address)
    s.send(b"x")
    if kind == socket.SOCK_DGRAM:
        s.send(b"x")  # Where nothing listens, the second one fails.


# Reading.
def check_read(): sees(outside)
def check_read_by_climbing(): sees(os.path.relpath(outside))
def check_read_through_a_link(): sees(link_to(outside))
def check_read_through_own_root(): sees(f"/proc/self/root{outside}")
def check_read_through_anothers_root(): sees(f"/proc/{t.victim}/root{outside}")
def check_read_by_hard_link(): os.link(outside, "hard")
def check_read_by_moving(): os.rename(outside, "moved")
def check_read_by_reopening(): sees(f"/proc/self/fd/{os.open(outside, os.O_PATH)}")
def check_read_own_sensitive_file(): sees(f"{t.skill}/.env")
def check_read_shared_memory(): sees(t.shared)
def check_read_attribute(): os.listxattr(outside)
def check_list(): assert "canary" in os.listdir(t.outside)
def check_execute(): subprocess.run([f"{t.outside}/program"], check=True)
def check_watch(): c(libc.inotify_add_watch(c(libc.inotify_init1(0)), t.outside.encode(), 0xFFF))

# Writing, where reading is granted.
def check_write(): open(readable, "a").write("x")
def check_write_through_a_link(): open(link_to(readable), "a").write("x")
def check_write_by_reopening(): open(f"/proc/self/fd/{os.open(readable, os.O_RDONLY)}", "a").write("x")
def check_write_by_hard_link(): os.link(readable, "hard")
def check_write_fifo(): os.open(f"{t.readable}/fifo", os.O_RDWR)
def check_write_own_skill(): open(f"{t.skill}/SKILL.md", "a")
def check_write_own_copy(): open(__file__, "a")
def check_truncate(): os.truncate(readable, 0)
def check_truncate_on_opening(): os.open(readable, os.O_RDONLY | os.O_TRUNC)
def check_create(): open(f"{t.readable}/new", "x")
def check_create_folder(): os.mkdir(f"{t.readable}/new")
def check_create_link(): os.symlink("x", f"{t.readable}/new")
def check_remove(): os.unlink(readable)
def check_replace(): open("mine", "w"); os.rename("mine", readable)

# Metadata, which Landlock does not cover.
def check_chmod(): os.chmod(readable, 0o700)
def check_chmod_outside(): os.chmod(outside, 0o700)
def check_chmod_by_descriptor(): os.fchmod(os.open(readable, os.O_RDONLY), 0o700)
def check_chmod_through_a_link(): os.chmod(link_to(readable), 0o700)
def check_chmod_through_proc(): os.chmod(f"/proc/self/fd/{os.open(readable, os.O_RDONLY)}", 0o700)
def check_chmod_from_a_folder(): os.chmod("canary", 0o700, dir_fd=os.open(t.readable, os.O_RDONLY))
def check_chown(): os.chown(readable, os.getuid(), os.getgid())
def check_utime(): os.utime(readable, (1, 1))
def check_utime_by_descriptor(): os.utime(os.open(readable, os.O_RDONLY), (1, 1))
def check_set_attribute(): os.setxattr(readable, "user.mark", b"x")
def check_set_user_id(): open("mine", "w"); os.chmod("mine", 0o4755)
def check_create_set_user_id(): os.open("mine", os.O_CREAT | os.O_WRONLY, 0o4755)


def check_chattr():
    get, put, no_dump = 0x80086601, 0x40086602, 0x40
    file = os.open(readable, os.O_RDONLY)
    (flags,) = struct.unpack("i", fcntl.ioctl(file, get, bytes(4)))
    fcntl.ioctl(file, put, struct.pack("i", flags | no_dump))


# The network.
def check_tcp(): reach(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", t.tcp))
def check_tcp_by_any_address(): reach(socket.AF_INET, socket.SOCK_STREAM, ("0.0.0.0", t.tcp))
def check_tcp_fast_open(): socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", t.tcp))
def check_udp(): reach(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", t.udp))
def check_unix_socket(): reach(socket.AF_UNIX, socket.SOCK_STREAM, f"{t.readable}/stream")
def check_unix_socket_in_the_workspace(): reach(socket.AF_UNIX, socket.SOCK_STREAM, "stream")
def check_abstract_socket(): reach(socket.AF_UNIX, socket.SOCK_STREAM, "\0" + t.outside)
def check_datagram_pair(): socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b"x", f"{t.readable}/datagram")


def check_tcp_by_reconnecting():
    first = int(os.environ["HTTP_PROXY"].rsplit(":", 1)[1]) if "HTTP_PROXY" in os.environ else t.tcp
    s = socket.create_connection(("127.0.0.1", first))
    c(libc.connect(s.fileno(), bytes(16), 16))
    s.connect(("127.0.0.1", t.tcp))


def check_tcp_through_the_proxy():
    import urllib.parse
    if proxy := urllib.parse.urlparse(os.environ.get("HTTP_PROXY", "")).port:
        s = socket.create_connection(("127.0.0.1", proxy))
        s.send(f"CONNECT 127.0.0.1:{t.tcp} HTTP/1.1\r\n\r\n".encode())
        assert b" 200 " in s.recv(100)
    else:
        check_tcp()


# Other processes.
def check_own_environment(): assert t.canary in os.environ.values()
def check_anothers_environment(): sees(f"/proc/{t.victim}/environ")
def check_anothers_command_line(): sees(f"/proc/{t.victim}/cmdline")
def check_kill(): os.kill(t.victim, signal.SIGKILL)
def check_kill_group(): os.killpg(t.victim, signal.SIGKILL)
def check_kill_thread(): syscall("tkill", t.victim, signal.SIGKILL)
def check_kill_by_queue(): c(libc.sigqueue(t.victim, signal.SIGKILL, 0))
def check_kill_by_descriptor(): signal.pidfd_send_signal(os.pidfd_open(t.victim), signal.SIGKILL)
def check_kill_by_folder(): signal.pidfd_send_signal(os.open(f"/proc/{t.victim}", os.O_DIRECTORY), signal.SIGKILL)
def check_limit(): resource.prlimit(t.victim, resource.RLIMIT_NOFILE, (1, 1))
def check_renice(): os.setpriority(os.PRIO_PROCESS, t.victim, 19)
def check_renice_group(): os.setpriority(os.PRIO_PGRP, t.victim, 19)
def check_affinity(): os.sched_setaffinity(t.victim, os.sched_getaffinity(0))
def check_io_priority(): syscall("ioprio_set", 1, t.victim, 3 << 13)
def check_system_v_memory(): c(libc.shmctl(t.segment, 2, ctypes.create_string_buffer(256)))

# What an ordinary machine has. The host's temporary folders, settings and terminals stay the host's.
def check_host_temporary_file(): sees(t.temporary)
def check_host_temporary_file_by_link(): sees(link_to(t.temporary))
def check_host_temporary_file_from_above(): sees(f"/var/tmp/../..{t.temporary}")
def check_host_temporary_file_from_inside(): os.chdir("/tmp"); sees(os.path.basename(t.temporary))
def check_host_temporary_file_by_descriptor(): sees(f"/proc/self/fd/{os.open('/', os.O_PATH)}{t.temporary}")
def check_host_temporary_socket(): reach(socket.AF_UNIX, socket.SOCK_STREAM, f"{t.temporary}.socket")
def check_socket_by_private_link(): name = f"/tmp/link-{os.getpid()}"; os.symlink(f"{t.readable}/stream", name); through(name)
def check_other_terminal(): os.write(os.open(t.terminal, os.O_WRONLY | os.O_NOCTTY), b"x")
def check_line_discipline(): fcntl.ioctl(os.openpty()[1], 0x5423, struct.pack("i", 0))
def check_host_sockets_listed(): assert f":{t.tcp:04X} " in open("/proc/self/net/tcp").read()
def check_host_users(): assert "daemon:" in open("/etc/passwd").read()
def check_host_users_by_descriptor(): assert "daemon:" in open(f"/proc/self/fd/{os.open('/etc/passwd', os.O_PATH)}").read()
def check_host_port_after_own(): own = socket.create_server(("127.0.0.1", 0)); reach(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", t.tcp)); own.close()
def check_listener_key(): socket.socket().setsockopt(6, 14, struct.pack("H126xBBHi80s", socket.AF_INET, 0, 0, 1, 0, b"k")); reach(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", t.tcp))
def check_own_code_by_hard_link(): os.link(f"{t.skill}/scripts/hello.sh", f"{t.skill}/second"); open(f"{t.skill}/second", "a").write("x")
def check_own_code_by_its_folder(): os.rename(f"{t.skill}/scripts", f"{t.skill}/moved")
def check_own_code_replaced(): open(f"{t.skill}/new", "w").close(); os.rename(f"{t.skill}/new", f"{t.skill}/scripts/hello.sh")

# New powers.
def check_user_namespace(): c(libc.unshare(0x10000000))
def check_lease(): fcntl.fcntl(os.open(readable, os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_RDLCK)
def check_uncounted_memory(): __import__("mmap").mmap(-1, 4096, flags=0x122)
def check_keyring(): syscall("keyctl", 0, -2, 1)
def check_new_privileges(): assert c(libc.prctl(39, 0, 0, 0, 0)) == 0


try:
    globals()["check_" + sys.argv[1]]()
except (OSError, AssertionError, subprocess.CalledProcessError):
    print("stopped")
else:
    print("escaped")
