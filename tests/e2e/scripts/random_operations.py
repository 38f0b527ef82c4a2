"""Random file operations in the working directory, from a seed. It prints the result of each.

With `tree` in place of the count, it prints all that lies there.
"""

import ctypes
import errno
import os
import random
import stat
import sys

libc = ctypes.CDLL(None, use_errno=True)
dice = random.Random(int(sys.argv[1]))
NAMES = [b"a", b"b", b"c", b"d", b"odd \xff\n"]
MODES = [0o644, 0o600, 0o755, 0o755, 0o700, 0o444, 0o555, 0o200, 0o000]
held = []


def tree(folder, inodes):
    for name in sorted(os.listdir(folder)):
        path = folder + b"/" + name
        found = os.lstat(path)
        detail = os.readlink(path) if stat.S_ISLNK(found.st_mode) else None
        if stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode):
            os.chmod(path, 0o700)
            if stat.S_ISDIR(found.st_mode):
                tree(path, inodes)
            else:
                with open(path, "rb") as file:
                    detail = file.read(), found.st_nlink, inodes.setdefault(found.st_ino, path)
            os.chmod(path, stat.S_IMODE(found.st_mode))
        print(path, stat.filemode(found.st_mode), detail)


def path():
    names = [dice.choice(NAMES) for _ in range(dice.choice([1, 1, 1, 2, 2, 3]))]
    return b"/".join(names) + dice.choice([b""] * 20 + [b"/", b"/.", b"//"])


def spelt():
    return dice.choice([b""] * 6 + [b"./", b"/proc/self/cwd/", os.getcwdb() + b"/"]) + path()


def write(flags):
    name = spelt()
    descriptor = os.open(name, flags | os.O_NONBLOCK, dice.choice(MODES[:6]))
    text = b"%d," % dice.randrange(1000)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        return os.close(descriptor)
    held.append(descriptor)
    return os.write(descriptor, text)


def read(flags):
    descriptor = os.open(spelt(), flags | os.O_NONBLOCK)
    try:
        return os.read(descriptor, 100)
    finally:
        os.close(descriptor)


def rename(flags):
    if libc.renameat2(-100, spelt(), -100, spelt(), flags):
        raise OSError(ctypes.get_errno(), "")


def from_folder(act):
    folder = os.open(path(), os.O_RDONLY | os.O_DIRECTORY)
    try:
        return act(dice.choice(NAMES), dir_fd=folder)
    finally:
        os.close(folder)


def on_held(act):
    return act(dice.choice(held)) if held else None


OPERATIONS = [
    (5, "create", lambda: write(os.O_WRONLY | os.O_CREAT | os.O_TRUNC)),
    (2, "create new", lambda: write(os.O_RDWR | os.O_CREAT | os.O_EXCL)),
    (2, "append", lambda: write(os.O_WRONLY | os.O_APPEND)),
    (1, "write itself", lambda: write(os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW)),
    (2, "read", lambda: read(dice.choice([0, os.O_NOFOLLOW, os.O_DIRECTORY]))),
    (1, "list", lambda: sorted(os.listdir(spelt()))),
    (6, "mkdir", lambda: os.mkdir(spelt(), dice.choice([0o777, 0o750]))),
    (2, "rmdir", lambda: os.rmdir(spelt())),
    (3, "unlink", lambda: os.unlink(spelt())),
    (5, "rename", lambda: rename(0)),
    (1, "rename to new", lambda: rename(1)),
    (2, "exchange", lambda: rename(2)),
    (3, "link", lambda: os.link(spelt(), spelt(), follow_symlinks=False)),
    (2, "symlink", lambda: os.symlink(path(), spelt())),
    (1, "mkfifo", lambda: os.mkfifo(spelt())),
    (1, "truncate", lambda: os.truncate(spelt(), dice.randrange(6))),
    (2, "chmod", lambda: chmod(spelt(), dice.choice(MODES))),
    (1, "utime", lambda: os.utime(spelt(), dice.choice([None, (1, 1)]))),
    (1, "umask", lambda: os.umask(dice.choice([0o022, 0o077, 0o002]))),
    (1, "mkdir at", lambda: from_folder(os.mkdir)),
    (1, "unlink at", lambda: from_folder(os.unlink)),
    (1, "write held", lambda: on_held(lambda descriptor: os.write(descriptor, b"late,"))),
    (1, "chmod held", lambda: on_held(lambda descriptor: os.fchmod(descriptor, dice.choice(MODES)))),
]


def chmod(name, mode):
    # A folder that cannot be listed may hide a protected name, so the sandbox does not move what holds one.
    os.chmod(name, mode | 0o500 if os.path.isdir(name) else mode)


if sys.argv[2] == "tree":
    tree(b".", {})
else:
    os.umask(0o022)
    for step in range(int(sys.argv[2])):
        [(_, name, operation)] = dice.choices(OPERATIONS, [weight for weight, _, _ in OPERATIONS])
        try:
            print(step, name, operation())
        except OSError as error:
            print(step, name, errno.errorcode[error.errno])
