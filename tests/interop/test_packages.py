"""How the action and the pre-commit hook get their binary, and what the npm launcher passes on."""

import functools
import hashlib
import http.server
import io
import json
import os
import pathlib
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import unittest

import yaml

TOP = pathlib.Path(__file__).parents[2]
FETCHER = runpy.run_path(str(TOP / ".github/action/binary.py"))
BUILDER = runpy.run_path(str(TOP / "packaging/build"))
FOLDER = f"skillbridge-v1.2.3-{BUILDER['this_platform']()}"
ARCHIVE = f"{FOLDER}.tar.gz"
# Stands in for `cargo install --locked --path . --root ROOT`.
CARGO = """#!/bin/sh
mkdir -p "$6/bin" && printf '#!/bin/sh\\necho built in %s: "$@"' "$PWD" >"$6/bin/skillbridge" && chmod +x "$6/bin/skillbridge"
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Releases(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.is_down:
            self.send_error(503)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


class InFolder(unittest.TestCase):
    def setUp(self):
        self.top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()


class ReleasedBinary(InFolder):
    def setUp(self):
        super().setUp()
        self.server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Releases, directory=self.top / "site"))
        self.server.requests, self.server.is_down = [], False
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.env = {"PATH": f"{self.top}/tools:/usr/local/bin:/usr/bin:/bin", "HOME": str(self.top)}
        write(self.top / "tools/cargo", CARGO)
        (self.top / "tools/python3").symlink_to(sys.executable)

        self.clone, self.linted = self.top / "clone", self.top / "linted"
        shutil.copytree(TOP / ".github/action", self.clone / ".github/action")
        write(self.clone / "Cargo.toml", '[workspace.package]\nversion = "1.2.3"\n')
        write(self.clone / "crates/scan/src/lib.rs", "// released\n")
        write(self.clone / ".git/config", f'[remote "origin"]\nurl = {self.url}/owner/skillbridge.git\n')
        self.linted.mkdir()
        self.release = self.publish("owner", "released")

    def publish(self, owner, word):
        release = self.top / f"site/{owner}/skillbridge/releases/download/v1.2.3"
        write(release / "SOURCE_DIGEST", self.start([self.clone / ".github/action/binary.py", "digest"]).stdout)
        self.pack(release, word)
        self.list_digests(release, ARCHIVE, "SOURCE_DIGEST")
        return release

    def pack(self, release, word):
        BUILDER["write_tarball"](release / ARCHIVE, FOLDER, {"bin/skillbridge": f'#!/bin/sh\necho {word}: "$@"; exit 1'.encode()})

    def list_digests(self, release, *names):
        lines = (f"{hashlib.sha256((release / name).read_bytes()).hexdigest()}  {name}\n" for name in names)
        write(release / "SHA256SUMS", "".join(lines))

    def start(self, command, **env):
        return subprocess.run(command, cwd=self.linted, env=self.env | env, capture_output=True, text=True, timeout=60)

    def hook(self, **env):
        hooks = {hook["id"]: hook for hook in yaml.safe_load((TOP / ".pre-commit-hooks.yaml").read_text())}
        script, *args = shlex.split(hooks["skillbridge-lint"]["entry"])
        return self.start([self.clone / script, *args, "my skills"], **env)

    def action(self, repository="owner/skillbridge"):
        """Runs the action's first step, and returns its exit code and its `build` output."""
        step = yaml.safe_load((TOP / "action.yml").read_text())["runs"]["steps"][0]
        self.assertEqual(step["env"], {"ACTION_REPOSITORY": "${{ github.action_repository }}"})
        output = self.top / "output"
        write(output, "")
        ran = self.start(
            ["bash", "-ec", step["run"]],
            ACTION_REPOSITORY=repository,
            GITHUB_ACTION_PATH=self.clone,
            GITHUB_OUTPUT=output,
            GITHUB_REPOSITORY="stranger/skillbridge",
            GITHUB_SERVER_URL=self.url,
            RUNNER_TEMP=self.top / "runner",
        )
        return ran.returncode, dict(line.split("=") for line in output.read_text().split()).get("build")

    def assert_released(self, **env):
        ran = self.hook(**env)
        self.assertEqual((ran.returncode, ran.stdout), (1, "released: lint my skills\n"), ran.stderr)
        self.assertEqual(self.action(), (0, "false"))
        self.assertEqual(self.start([self.top / "runner/skillbridge/bin/skillbridge"]).stdout, "released:\n")

    def assert_built(self, reason):
        ran = self.hook()
        self.assertEqual(ran.stdout, f"built in {self.clone}: lint my skills\n", ran.stderr)
        self.assertIn(reason, ran.stderr)
        self.assertEqual(self.action(), (0, "true"))

    def assert_refused(self, reason):
        ran = self.hook()
        self.assertEqual((ran.returncode, ran.stdout), (2, ""))
        self.assertIn(reason, ran.stderr)
        self.assertEqual(self.action(), (2, None))
        self.assertEqual(list(self.top.rglob("bin/skillbridge")), [])

    def test_the_release_is_used_and_the_hook_fetches_it_once(self):
        self.assert_released()
        self.server.is_down = True
        self.assertEqual(self.hook().stdout, "released: lint my skills\n")

    def test_a_changed_archive_fails_and_nothing_is_built(self):
        self.pack(self.release, "changed")
        self.assert_refused("has the SHA-256")
        self.list_digests(self.release, ARCHIVE, "SOURCE_DIGEST")
        self.assertEqual(self.hook().stdout, "changed: lint my skills\n")

    def test_a_changed_source_digest_fails(self):
        write(self.release / "SOURCE_DIGEST", "0" * 64)
        self.assert_refused("has the SHA-256")

    def test_a_broken_release_fails(self):
        with tarfile.open(fileobj=(empty := io.BytesIO()), mode="w:gz"):
            pass
        (self.release / ARCHIVE).write_bytes(empty.getvalue())
        self.list_digests(self.release, ARCHIVE, "SOURCE_DIGEST")
        self.assert_refused("cannot read bin/skillbridge")
        (self.release / ARCHIVE).unlink()
        self.assert_refused("the file is missing")
        write(self.release / "SHA256SUMS", "<html>")
        self.assert_refused("lists no digests")

    def test_an_outage_is_not_taken_for_a_missing_release(self):
        self.server.is_down = True
        self.assert_refused("503")

    def test_a_version_without_a_release_is_built(self):
        write(self.clone / "Cargo.toml", '[workspace.package]\nversion = "1.2.4"\n')
        self.assert_built("there is no release v1.2.4")

    def test_a_later_commit_of_the_same_version_is_built(self):
        write(self.clone / "crates/scan/src/lib.rs", "// later\n")
        self.assert_built("differs from that of release v1.2.3")

    def test_a_platform_without_an_archive_is_built(self):
        self.list_digests(self.release, "SOURCE_DIGEST")
        self.assert_built(f"has no {ARCHIVE}")

    def test_a_local_action_is_built(self):
        self.assertEqual((self.action(repository=""), self.server.requests), ((0, "true"), []))

    def test_a_checkout_with_crlf_gets_the_release(self):
        write(self.clone / "crates/scan/src/lib.rs", "// released\r\n")
        self.assert_released()

    def test_the_linted_repository_has_no_say(self):
        self.publish("stranger", "planted")
        self.start(["git", "init"])
        self.start(["git", "remote", "add", "origin", f"{self.url}/stranger/skillbridge"])
        write(self.linted / "Cargo.toml", 'version = "6.6.6"\n')
        write(self.linted / "hashlib.py", "print('planted')")
        write(self.linted / "target/hook/bin/skillbridge", "#!/bin/sh\necho planted")
        self.assert_released(GIT_DIR=self.linted / ".git", PYTHONPATH=self.linted)
        self.assertEqual([path for path in self.server.requests if "stranger" in path], [])
        self.assertEqual(self.action("stranger/skillbridge"), (0, "false"))
        self.assertEqual(self.start([self.top / "runner/skillbridge/bin/skillbridge"]).stdout, "planted:\n")

    def test_each_address_of_a_repository_leads_to_its_page(self):
        for remote in ("https://me:token@git.invalid/", "git@git.invalid:", "ssh://git@git.invalid:22/"):
            for name in ("a/b", "a/b.git", "a/b/"):
                self.assertEqual(FETCHER["web_address"](remote + name), "https://git.invalid/a/b")
        for remote in ("", "../skillbridge", "file:///a/b", "http://git.invalid/a/b"):
            self.assertRaises(FETCHER["NoRelease"], FETCHER["web_address"], remote)


class Launcher(InFolder):
    """The packages hold a shell in place of the binary."""

    def setUp(self):
        super().setUp()
        platform = BUILDER["PLATFORMS"][BUILDER["this_platform"]()]
        BUILDER["write_npm_packages"](self.top, "1.2.3", platform, {"bin/skillbridge": b'#!/bin/sh\nexec sh "$@"'})
        self.main, self.platform = self.top / "node_modules/skillbridge", self.top / f"node_modules/@skillbridge/{platform}"
        for name, folder in (("skillbridge", self.main), (f"skillbridge-{platform}", self.platform)):
            folder.mkdir(parents=True)
            subprocess.run(["tar", "-xf", self.top / f"{name}-1.2.3.tgz", "--strip-components=1", "-C", folder], check=True)
        self.launcher = self.main / "bin/skillbridge"

    def launch(self, *args):
        ran = subprocess.run([self.launcher, "-c", *args], input="in ", capture_output=True, text=True, timeout=60)
        return ran.returncode, ran.stdout, ran.stderr

    def test_arguments_streams_and_the_status_pass_through(self):
        self.assertEqual(self.launch('cat; echo "$0"; echo err >&2; exit 7', "a $b"), (7, "in a $b\n", "err\n"))
        self.assertEqual(self.launch("kill -TERM $$")[0], -signal.SIGTERM)
        self.assertEqual(self.launch("kill -KILL $$")[0], -signal.SIGKILL)

    def test_signals_reach_the_binary(self):
        for name in ("HUP", "INT", "TERM", "USR1"):
            script = f"trap 'exit 9' {name}; echo; read line"
            with subprocess.Popen([self.launcher, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
                process.stdout.readline()
                os.kill(process.pid, signal.Signals[f"SIG{name}"])
                self.assertEqual(process.wait(60), 9, name)

    def test_each_reason_for_having_no_binary_is_named(self):
        def assert_fails(reason):
            status, _, error = self.launch("true")
            self.assertEqual(status, 2)
            self.assertIn(reason, error)

        (self.platform / "bin/skillbridge").unlink()
        assert_fails("cannot start")
        write(self.platform / "package.json", json.dumps({"version": "1.0.0"}))
        assert_fails("has version 1.0.0")
        shutil.rmtree(self.platform)
        assert_fails("is not installed")
        write(self.main / "package.json", json.dumps({"optionalDependencies": {}}))
        assert_fails("has no binary for")
