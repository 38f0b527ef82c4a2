#!/usr/bin/env -S python3 -I
"""Finds the binary for the GitHub action and the pre-commit hook.

    binary.py digest        prints the digest of this copy's source
    binary.py action        fetches the released binary if there is one, and prints the step's outputs
    binary.py hook ARGS...  fetches or builds the binary on first use, and runs it with ARGS

The working directory is the linted repository. Nothing is read from it, and no argument names a source.
This runs on Python 3.9, which macOS has.
"""

from __future__ import annotations

import hashlib
import http.client
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BINARY = "bin/skillbridge.exe" if os.name == "nt" else "bin/skillbridge"
SOURCE = ("Cargo.lock", "Cargo.toml", "crates", "examples", "policies", "rules", "sandbox", "src")
# That of the system on which release.yml builds.
OLDEST_GLIBC = (2, 35)
MAX_DOWNLOAD_BYTES = 256 << 20


class Failure(Exception):
    """The binary cannot be trusted or had. Nothing is built in its place."""


class NoRelease(Exception):
    """No release fits, so the binary has to be built."""


def source_digest() -> str:
    """The same for a clone and an archive of one commit, also where git writes CRLF, or a link as a file."""
    paths = (path for name in SOURCE for path in (TOP / name, *(TOP / name).rglob("*")))
    files = {path.relative_to(TOP).as_posix(): path for path in paths if path.is_symlink() or path.is_file()}
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        content = os.readlink(path).replace(os.sep, "/").encode() if path.is_symlink() else path.read_bytes()
        digest.update(name.encode() + b"\0" + hashlib.sha256(content.replace(b"\r\n", b"\n")).digest())
    return digest.hexdigest()


def own_version() -> str:
    found = re.search(r'^version = "([^"]+)"', (TOP / "Cargo.toml").read_text("utf-8"), re.MULTILINE)
    if not found:
        raise Failure(f"{TOP / 'Cargo.toml'} has no version")
    return found[1]


def this_platform() -> str:
    system, machine = platform.system().lower(), platform.machine().lower()
    if system == "linux":
        libc, version = platform.libc_ver()
        if libc != "glibc" or tuple(map(int, re.findall(r"\d+", version))) < OLDEST_GLIBC:
            raise NoRelease("released binaries need glibc {}.{} or later".format(*OLDEST_GLIBC))
    return system.replace("darwin", "macos") + "-" + {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def is_protected(url: str) -> bool:
    parts = urllib.parse.urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and parts.hostname == "127.0.0.1")


def web_address(remote: str) -> str:
    """The repository's page, from any address that git clones from. A user name or token is left out."""
    ssh = re.fullmatch(r"ssh://(?:[^@/]+@)?([^:/]+)(?::\d+)?/(.+)|[^@/:]+@([^:/]+):(.+)", remote)
    url = f"https://{ssh[1] or ssh[3]}/{ssh[2] or ssh[4]}" if ssh else remote
    if not is_protected(url):
        raise NoRelease("this copy does not come from a repository that is served over HTTPS")
    parts = urllib.parse.urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/').removesuffix('.git')}"


def download(url: str) -> bytes | None:
    """None means that the server has no such file. An outage must not be taken for that."""
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            if not is_protected(response.url):
                raise Failure(f"{url} leads to an address without HTTPS")
            content = bytes(response.read(MAX_DOWNLOAD_BYTES + 1))
    except (OSError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 404:
            return None
        raise Failure(f"cannot download {url}: {error}") from error
    if len(content) > MAX_DOWNLOAD_BYTES:
        raise Failure(f"{url} is larger than {MAX_DOWNLOAD_BYTES >> 20} MiB")
    return content


def released_binary(remote: str) -> bytes:
    tag = f"v{own_version()}"
    release, folder = f"{web_address(remote)}/releases/download/{tag}", f"skillbridge-{tag}-{this_platform()}"
    listing = download(f"{release}/SHA256SUMS")
    if listing is None:
        raise NoRelease(f"there is no release {tag}")
    lines = re.findall(r"^([0-9a-f]{64}) [ *](\S+)", listing.decode(errors="replace"), re.MULTILINE)
    digests = {name: digest for digest, name in lines}
    if not digests:
        raise Failure(f"{release}/SHA256SUMS lists no digests")

    def verified(name: str) -> bytes:
        if name not in digests:
            raise NoRelease(f"release {tag} has no {name}")
        content = download(f"{release}/{name}")
        if content is None:
            raise Failure(f"release {tag} lists {name}, and the file is missing")
        actual = hashlib.sha256(content).hexdigest()
        if actual != digests[name]:
            raise Failure(f"{release}/{name} has the SHA-256 {actual}, and the release lists {digests[name]}")
        return content

    # The commits after a release keep its version number, so the number alone does not identify the code.
    if verified("SOURCE_DIGEST").strip() != source_digest().encode():
        raise NoRelease(f"this source differs from that of release {tag}")
    try:
        with tarfile.open(fileobj=io.BytesIO(verified(f"{folder}.tar.gz"))) as archive:
            member = archive.extractfile(f"{folder}/{BINARY}")
            if member is None:
                raise KeyError(BINARY)
            return member.read()
    except (KeyError, EOFError, tarfile.TarError) as error:
        raise Failure(f"cannot read {BINARY} from {folder}.tar.gz: {error}") from error


def fetch(remote: str, root: Path) -> bool:
    """Puts the released binary beneath `root`. Returns False if there is none."""
    try:
        content = released_binary(remote)
    except NoRelease as reason:
        print(f"skillbridge is built from source, because {reason}.", file=sys.stderr, flush=True)
        return False
    binary = root / BINARY
    binary.parent.mkdir(parents=True, exist_ok=True)
    # Renamed into place, so that an interrupted run leaves nothing for the next one to start.
    with tempfile.TemporaryDirectory(dir=root) as temporary:
        new = Path(temporary, binary.name)
        new.write_bytes(content)
        new.chmod(0o755)
        new.replace(binary)
    return True


def action() -> None:
    # Empty for `uses: ./`, where the action has no repository of its own.
    repository = os.environ["ACTION_REPOSITORY"]
    remote = f"{os.environ['GITHUB_SERVER_URL']}/{repository}" if repository else ""
    is_released = fetch(remote, Path(os.environ["RUNNER_TEMP"], "skillbridge"))
    print(f"build={'false' if is_released else 'true'}\ndigest={source_digest()}")


def hook(args: list[str]) -> int:
    # pre-commit keeps one clone for each revision, so a binary in the clone is never out of date.
    root = TOP / "target/hook"
    if not (root / BINARY).exists():
        # In a commit hook, git's variables name the linted repository.
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        query = ["git", "config", "--file", str(TOP / ".git/config"), "remote.origin.url"]
        remote = subprocess.run(query, cwd=TOP, env=env, stdout=subprocess.PIPE, encoding="utf-8", check=False).stdout
        if not fetch(remote.strip(), root):
            if not shutil.which("cargo"):
                raise Failure("cannot build skillbridge, because `cargo` is not on the PATH")
            # From its own folder, so that the linted repository's Cargo settings have no say in the build.
            with tempfile.TemporaryDirectory() as target:
                build = ["cargo", "install", "--locked", "--path", ".", "--root", str(root), "--target-dir", target]
                subprocess.run(build, cwd=TOP, env=env, check=True)
    return subprocess.run([str(root / BINARY), *args], check=False).returncode


def main(args: list[str]) -> int:
    if args == ["digest"]:
        print(source_digest())
    elif args == ["action"]:
        action()
    elif args[:1] == ["hook"]:
        return hook(args[1:])
    else:
        print(__doc__, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (Failure, OSError, subprocess.CalledProcessError) as failure:
        remedy = "to use a skillbridge that you installed, set the action's `binary`, or use the hook skillbridge-lint-system"
        print(f"error: {failure}\n  hint: {remedy}", file=sys.stderr)
        sys.exit(2)
