"""What `guard` adds to an agent's start and to a test suite: guard.py BINARY GEMINI SKILLS PROJECT COMMAND...

GEMINI is Gemini CLI's program, SKILLS a folder with at least 200 skills, and COMMAND runs the tests of PROJECT.
"""

import json
import pathlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

sys.dont_write_bytecode = True
sys.path.append(str(pathlib.Path(__file__).parent / "../tests/agents"))
import machine  # type: ignore[import-not-found]

SKILLS = 200
ROUNDS = 7


def compare(label: str, command: list[str], folder: pathlib.Path, environment: dict[str, str]) -> None:
    """The cases alternate. The first round only warms the caches."""
    seconds: dict[str, list[float]] = {"": [], "namespaces": [], "landlock": []}
    for _ in range(ROUNDS + 1):
        for tier, times in seconds.items():
            started = time.perf_counter()
            whole = [str(binary), "guard", "--", *command] if tier else command
            subprocess.run(whole, cwd=folder, env=environment | {"SKILLBRIDGE_SANDBOX": tier}, stdin=subprocess.DEVNULL, capture_output=True, check=True)
            times.append(time.perf_counter() - started)
    outside, *inside = (statistics.median(times[1:]) for times in seconds.values())
    print(json.dumps({"case": label, "outside ms": round(outside * 1000), "ratios": [round(own / outside, 2) for own in inside]}))


machine.isolate()
binary, gemini, skills, project = (pathlib.Path(path).absolute() for path in sys.argv[1:5])
with tempfile.TemporaryDirectory() as name:
    top = pathlib.Path(name)
    environment = machine.lay_out(top, gemini.parent, {"empty/README.md": ""}) | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    folders = {file.parent.name: file.parent for file in sorted(skills.rglob("SKILL.md"))}
    for folder in list(folders.values())[:SKILLS]:
        shutil.copytree(folder, top / "home/.agents/skills" / folder.name, symlinks=True)
    shutil.copytree(project, top / "project", symlinks=True)
    # The guard's profile switches these off too, and without a network they would slow the baseline down.
    settings = top / "home/.gemini/settings.json"
    quiet = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | quiet))
    compare("Gemini CLI, from its start to its first answer", ["gemini", "-p", "Hello"], top / "empty", environment)
    compare("The tests, with the guard's own start", sys.argv[5:], top / "project", environment)
