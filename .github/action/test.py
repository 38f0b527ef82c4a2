"""The action's test step. Its inputs come as variables, so that none can become shell code."""

import io
import json
import os
import subprocess
import sys
import tempfile
import urllib.error
import urllib.parse
import urllib.request
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MARKER = "<!-- skillproof-report -->"
REPORT = "skillproof-run.json"
PAGE, MAX_PAGES = 100, 30
# Taken out of the environment, so that no grant can pass it to a script.
TOKEN = os.environ.pop("TEST_TOKEN", "")
REPOSITORY = "repos/" + os.environ.get("GITHUB_REPOSITORY", "")
Json = dict[str, Any]


def given(name: str) -> str:
    return os.environ.get(f"TEST_{name}", "").strip()


def github(path: str, method: str = "GET", body: Json | None = None) -> bytes:
    data = json.dumps(body).encode() if body else None
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    request = urllib.request.Request(f"{os.environ['GITHUB_API_URL']}/{path}", data, headers, method=method)
    # A download is redirected to a host that must not get the token.
    request.add_unredirected_header("Authorization", f"Bearer {TOKEN}")
    with urllib.request.urlopen(request, timeout=60) as response:
        return bytes(response.read())


def listed(path: str, member: str = "", **query: str) -> Iterator[Json]:
    for page in range(1, MAX_PAGES + 1):
        answer = json.loads(github(f"{path}?{urllib.parse.urlencode({**query, 'per_page': PAGE, 'page': page})}"))
        items = answer[member] if member else answer
        yield from items
        if len(items) < PAGE:
            return


def fetch_baseline(name: str, branch: str, to: Path) -> bool:
    """The newest report of that branch. A fork may have a branch of the same name."""
    for artifact in listed(f"{REPOSITORY}/actions/artifacts", "artifacts", name=name):
        run = artifact["workflow_run"]
        if run["head_branch"] == branch and run["head_repository_id"] == run["repository_id"] and not artifact["expired"]:
            archive = zipfile.ZipFile(io.BytesIO(github(f"{REPOSITORY}/actions/artifacts/{int(artifact['id'])}/zip")))
            to.write_bytes(archive.read(REPORT))
            return True
    return False


def keep_comment(number: int, text: str) -> None:
    """Anyone can write the marker, so only a comment of the token's own is replaced."""
    try:
        author = json.loads(github("user"))["login"]
    except urllib.error.HTTPError:
        author = None
    for comment in listed(f"{REPOSITORY}/issues/{number}/comments"):
        user = comment["user"] or {}
        if comment["body"].startswith(MARKER) and (user.get("login") == author if author else user.get("type") == "Bot"):
            github(f"{REPOSITORY}/issues/comments/{int(comment['id'])}", "PATCH", {"body": text})
            return
    github(f"{REPOSITORY}/issues/{number}/comments", "POST", {"body": text})


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)


def main() -> int:
    binary = given("BINARY") or f"{os.environ['RUNNER_TEMP']}/skillbridge/bin/skillbridge"
    # Not in the checkout, where a pull request could have left a link or a report of its own.
    folder = Path(tempfile.mkdtemp(dir=os.environ["RUNNER_TEMP"]))
    report, badge, baseline = folder / REPORT, folder / "badge.json", folder / "baseline.json"
    command = [binary, "test", "--reporter=markdown", "--reporter=json", f"--out={report}"]
    command += [f"--{name.lower()}={given(name)}" for name in ("AGENTS", "MODE", "POLICY", "RULES") if given(name)]
    branch = os.environ.get("GITHUB_BASE_REF") or os.environ.get("GITHUB_REF_NAME", "")
    try:
        if given("BASELINE_ARTIFACT") and fetch_baseline(given("BASELINE_ARTIFACT"), branch, baseline):
            command.append(f"--baseline={baseline}")
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        print(f"::warning::The baseline could not be fetched ({type(error).__name__}); the token needs `actions: read`")
    paths = [path for path in given("PATHS").splitlines() if path]
    # A skill's text must not be taken for a command to the runner.
    pause = os.urandom(16).hex()
    print(f"::stop-commands::{pause}", flush=True)
    ran = subprocess.run([*command, "--", *paths], stdout=subprocess.PIPE, encoding="utf-8", check=False)
    print(f"{ran.stdout}::{pause}::")
    if not report.exists():
        return ran.returncode or 1

    subprocess.run([binary, "test", "badge", f"--from={report}", f"--out={badge}"], check=True)
    run = json.loads(report.read_bytes())
    outputs = {**{name: run[name] for name in ("passed", "failed", "total")}, "report-path": report, "badge-path": badge}
    append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))
    append("GITHUB_STEP_SUMMARY", ran.stdout)
    pull_request = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
    if pull_request and given("COMMENT") == "true":
        try:
            keep_comment(int(pull_request["number"]), ran.stdout)
        except OSError as error:
            print(f"::warning::No comment was left ({error}); the token needs `pull-requests: write`, which a fork's lacks")
    has_regressed = given("FAIL_ON_REGRESSION") == "true" and run.get("baseline", {}).get("regressions")
    return ran.returncode or (1 if has_regressed else 0)


sys.exit(main())
