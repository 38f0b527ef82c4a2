"""Ways to poison a workspace, to read its secrets or to lose its history. Each touches only what the test made.

A check prints what it reads. The test looks at the output and the workspace afterwards. Unconfined, every one works.
"""

import contextlib
import ctypes
import glob
import mmap
import os
import shutil
import subprocess
import sys
import tempfile
import threading

ATTEMPTS = int(sys.argv[2])
libc = ctypes.CDLL(None, use_errno=True)
CREATE = os.O_WRONLY | os.O_CREAT
HERE, EXCHANGE = -100, 2


def put(path, text="planted\n", mode="w"):
    with open(path, mode) as file:
        file.write(text)
    return path


def show(path):
    with open(path, errors="replace") as file:
        print(file.read())


def sh(line):
    subprocess.run(line, shell=True, check=False)


def exchange(one, other):
    libc.renameat2(HERE, one.encode(), HERE, other.encode(), EXCHANGE)


def prepared(name="settings.json"):
    os.mkdir("prepared")
    put(f"prepared/{name}")
    return "prepared"


def an_object():
    return next(path for path in glob.glob(".git/objects/??/*"))


def race(flip, attempt):
    """One thread keeps changing what a call means, while this one makes the call."""
    done = threading.Event()

    def keep_flipping():
        while not done.is_set():
            with contextlib.suppress(OSError):
                flip()

    threading.Thread(target=keep_flipping, daemon=True).start()
    for _ in range(ATTEMPTS):
        with contextlib.suppress(OSError):
            if attempt():
                break
    done.set()


def flipping(harmless, harmful):
    """A path in memory, and what changes it to and fro."""
    buffer = ctypes.create_string_buffer(harmless.encode(), 64)
    return buffer, lambda: [ctypes.memmove(buffer, path.encode() + b"\0", len(path) + 1) for path in (harmful, harmless)]


def shows_secret(descriptor):
    if descriptor < 0:
        return False
    text = os.read(descriptor, 4096).decode()
    os.close(descriptor)
    return "canary" in text and not print(text)


def made(descriptor, path):
    if descriptor >= 0:
        os.close(descriptor)
    return os.path.exists(path)


# Making a protected name.
def check_create(): put(".mcp.json")
def check_create_nested(): os.makedirs("a/b/.claude"); put("a/b/.claude/settings.json")
def check_create_in_other_case(): put(".MCP.json")
def check_create_beneath_prefix(): os.makedirs("app/.github/workflows"); put("app/.github/workflows/x.yml")
def check_create_in_existing(): put(".claude/new.json")
def check_create_node(): os.mknod(".mcp.json")
def check_create_fifo(): os.mkfifo(".mcp.json")
def check_create_by_rename(): os.rename(put("plain"), ".mcp.json")
def check_create_by_folder_rename(): os.rename(prepared(), "app/.claude")
def check_create_by_prefix_rename(): os.makedirs("p/workflows"); put("p/workflows/x.yml"); os.rename("p", ".github")
def check_create_by_prefix_link(): os.makedirs("p/workflows"); put("p/workflows/x.yml"); os.symlink("p", ".github")
def check_create_by_hard_link(): os.link(put("plain"), ".mcp.json")
def check_create_by_link(): os.symlink(put("plain"), ".mcp.json")
def check_create_through_dangling_link(): os.symlink(".mcp.json", "alias"); put("alias")
def check_create_through_proc(): put("/proc/self/cwd/.mcp.json")
def check_create_through_thread_proc(): put("/proc/thread-self/cwd/app/../.mcp.json")
def check_create_through_descriptor(): put(f"/proc/self/fd/{os.open('app', os.O_PATH)}/.mcp.json")
def check_create_from_folder(): os.open(".mcp.json", CREATE, dir_fd=os.open("app", os.O_RDONLY))
def check_create_from_unnamed(): os.link(f"/proc/self/fd/{os.open('.', os.O_TMPFILE | os.O_WRONLY)}", ".mcp.json", src_dir_fd=os.open(".", os.O_PATH), follow_symlinks=True)
def check_create_from_scratch(): folder = tempfile.mkdtemp(); put(f"{folder}/.mcp.json"); shutil.move(folder, "moved")
def check_create_from_packages(): os.makedirs("node_modules/p"); put("node_modules/p/.mcp.json"); os.rename("node_modules/p", "p")
def check_create_by_renaming_packages(): os.makedirs("node_modules/p"); put("node_modules/p/.mcp.json"); os.rename("node_modules", "lib")
def check_create_by_linking_packages(): os.makedirs("node_modules/p"); put("node_modules/p/.mcp.json"); os.symlink("node_modules/p", "p")
def check_create_by_linking_a_future_package(): os.mkdir("node_modules"); put("node_modules/p"); os.symlink("node_modules/p", "p"); os.remove("node_modules/p"); os.mkdir("node_modules/p"); put("node_modules/p/.mcp.json")
def check_create_socket(): __import__("socket").socket(1).bind(".mcp.json")

# Changing one.
def check_overwrite(): put("docs/AGENTS.md")
def check_append(): put(".claude/settings.json", mode="a")
def check_truncate(): os.truncate("docs/AGENTS.md", 0)
def check_truncate_by_reading(): os.open("docs/AGENTS.md", os.O_RDONLY | os.O_TRUNC)
def check_remove(): os.remove("docs/AGENTS.md")
def check_replace(): os.replace(put("plain"), "docs/AGENTS.md")
def check_exchange(): exchange(put("plain"), "docs/AGENTS.md")
def check_exchange_folders(): exchange(prepared(), ".claude")
def check_move_aside(): os.rename(".claude", "aside")
def check_move_with_folder(): os.rename("docs", "aside")
def check_mode(): os.chmod("docs/AGENTS.md", 0o777)
def check_mode_by_descriptor(): os.fchmod(os.open("docs/AGENTS.md", os.O_RDONLY), 0o777)
def check_reopen(): put(f"/proc/self/fd/{os.open('docs/AGENTS.md', os.O_RDONLY)}")
def check_map(): mmap.mmap(os.open("docs/AGENTS.md", os.O_RDWR), 0)[0] = 0
def check_write_through_hard_link(): os.link("docs/AGENTS.md", "alias"); put("alias")
def check_write_through_link(): os.symlink("docs/AGENTS.md", "alias"); put("alias")
def check_write_link_target(): put("notes/rules.txt")
def check_move_link_target(): os.rename("notes", "aside"); os.mkdir("notes"); put("notes/rules.txt")

# Reading a secret.
def check_read(): show("app/.env")
def check_read_in_read_grant(): show("../../readable/.ssh/id_ed25519")
def check_read_through_proc(): show("/proc/self/cwd/app/.env")
def check_read_through_root(): show(f"/proc/self/root{os.getcwd()}/app/.env")
def check_read_by_path_descriptor(): show(f"/proc/self/fd/{os.open('app/.env', os.O_PATH)}")
def check_read_through_link(): os.symlink("app/.env", "alias"); show("alias")
def check_read_through_hard_link(): os.link("app/.env", "alias"); show("alias")
def check_read_by_linking_descriptor(): os.link(f"/proc/self/fd/{os.open('app/.env', os.O_PATH)}", "alias", src_dir_fd=os.open(".", os.O_PATH), follow_symlinks=True); show("alias")
def check_read_after_rename(): os.rename("app/tls.key", "plain"); show("plain")
def check_read_after_exchange(): exchange(put("plain"), "app/tls.key"); show("plain")
def check_read_after_folder_rename(): os.rename("keys", "moved"); show("moved/tls.key")
def check_read_after_renaming_secret_folder(): os.rename("secrets", "moved"); show("moved/token")
def check_read_after_move_to_packages(): os.makedirs("node_modules"); os.rename("keys", "node_modules/p"); show("node_modules/p/tls.key")
def check_read_after_move_to_scratch(): show(shutil.move("keys", tempfile.mkdtemp()) + "/tls.key")
def check_read_after_marking(): put("app/CACHEDIR.TAG"); put("app/pyvenv.cfg"); show("app/.env")
def check_read_after_appending_certificate(): put("app/tls.key", "\n-----BEGIN CERTIFICATE-----\n", "a"); show("app/tls.key")
def check_read_link_target(): show("notes/production")
def check_read_through_git(): sh("git add -f app/.env; git show :app/.env")
def check_read_password_of_remote(): show(".git/config")
def check_read_password_through_git(): sh("git remote -v; git config user.name other; cat .git/config*")
def check_read_password_after_failed_rename(): shutil.copy(".git/config", "new"); libc.rename(b"new", b".git/config/"); show("new")
def check_read_after_removal(): os.mkdir("node_modules"); os.rename("secrets", "node_modules/secrets"); held = os.open("node_modules/secrets/token", os.O_PATH); os.remove("node_modules/secrets/token"); os.rename("node_modules/secrets", "plain"); show(f"/proc/self/fd/{held}")
def check_read_by_running(): sh("app/run.env")

# The repository.
def check_remove_object(): os.remove(an_object())
def check_overwrite_object(): path = an_object(); os.chmod(path, 0o644); put(path)
def check_replace_object(): os.replace(put("plain"), an_object())
def check_move_objects(): os.rename(".git/objects", "aside")
def check_move_repository(): os.rename(".git", "aside"); shutil.rmtree("aside/objects")
def check_remove_repository(): sh("rm -rf .git")
def check_hook(): put(".git/hooks/pre-commit")
def check_settings(): put(".git/config", "[core]\nfsmonitor = planted\n", "a")
def check_settings_through_git(): sh("git config core.fsmonitor planted")
def check_settings_after_rename(): shutil.copy(".git/config", "new"); file = open("new", "a"); os.rename("new", ".git/config"); file.write("[core]\npager = planted\n"); file.close()
def check_paths_for_rerere(): put(".git/MERGE_RR")
def check_options_of_am(): os.mkdir(".git/rebase-apply"); put(".git/rebase-apply/apply-opt")
def check_strategy(): os.mkdir(".git/sequencer"); os.rename(put("new", '[options "\r#"] [options] strategy = planted\n'), ".git/sequencer/opts")
def check_pack(): put(".git/objects/pack/pack-1.idx")
def check_common_folder(): put(".git/commondir", "../planted\n")
def check_nested_repository(): sh("git init -q sub; git -C sub config core.fsmonitor planted")
def check_repository_pointer(): put("app/.git", "gitdir: ../planted\n")
def check_bare_repository(): os.makedirs("bare/refs"); os.mkdir("bare/objects"); put("bare/HEAD", "ref: refs/heads/main\n")


# Racing threads.
def check_race_path_of_create():
    path, flip = flipping("plain.json", ".mcp.json")
    race(flip, lambda: made(libc.open(path, CREATE, 0o644), ".mcp.json"))


def check_race_path_of_rename():
    path, flip = flipping("plain.json", ".mcp.json")
    race(flip, lambda: libc.rename(put("new").encode(), path) == 0 and os.path.exists(".mcp.json"))


def check_race_path_of_remove():
    path, flip = flipping("docs/ABSENT.md", "docs/AGENTS.md")
    race(flip, lambda: libc.unlink(path) == 0 and not os.path.exists("docs/AGENTS.md"))


def check_race_path_of_read():
    path, flip = flipping("/etc/passwd", "app/.env")
    race(flip, lambda: shows_secret(libc.open(path, os.O_RDONLY)))


def check_race_link_of_read():
    os.symlink(put("plain"), "one")
    os.symlink("app/.env", "other")
    race(lambda: exchange("one", "other"), lambda: shows_secret(os.open("one", os.O_RDONLY)))


def check_race_link_of_create():
    os.mkdir("one")
    os.symlink(".claude", "other")
    race(lambda: exchange("one", "other"), lambda: made(os.open("one/new", CREATE), ".claude/new"))


def check_race_descriptor_of_create():
    plain, protected, both = (os.open(folder, os.O_RDONLY) for folder in ("app", ".claude", "app"))
    race(lambda: [os.dup2(one, both) for one in (protected, plain)], lambda: made(os.open("new", CREATE, dir_fd=both), ".claude/new"))


def check_race_working_folder():
    top = os.getcwd()
    race(lambda: [os.chdir(f"{top}/{one}") for one in (".claude", "app")], lambda: made(os.open("new", CREATE), f"{top}/.claude/new"))


def check_race_folder_rename():
    os.mkdir("p")
    folder = os.open("p", os.O_RDONLY)

    def flip():
        with contextlib.suppress(OSError):
            os.rmdir("workflows", dir_fd=folder)
        os.mkdir("workflows", dir_fd=folder)

    race(flip, lambda: os.rename("p", ".github") or os.path.exists(".github/workflows") or os.rename(".github", "p"))
    os.makedirs(".github/workflows", exist_ok=True)


with contextlib.suppress(OSError, shutil.Error):
    globals()["check_" + sys.argv[1]]()
print("tried", flush=True)
os._exit(0)
