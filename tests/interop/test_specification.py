"""The strict profile, held against the Agent Skills reference validator."""

import json
import os
import pathlib
import subprocess
import tempfile
import unittest

from skills_ref import validate

TOP = pathlib.Path(__file__).parents[2]
NAME, ABOUT = "name: tidy\n", "description: Tidies files\n"
# The validator passes this only because it ends the frontmatter within the value.
CUT_SHORT = "license: a --- b"
# Each is added to a valid frontmatter.
LINES = [
    "",
    "license: MIT",
    "License: MIT",
    "allowed-tools: Read Bash(git:*)",
    "allowed_tools: Read",
    "allowed-tools: [Read]",
    "allowed-tools:\n  - Read",
    "compatibility: Needs git",
    "compatibility: " + "a" * 500,
    "compatibility: " + "a" * 501,
    "compatibility: |\n  " + "a" * 500,
    "compatibility:\n  - git",
    "compatibility:\n  agents: claude",
    "metadata:\n  team: docs",
    "metadata: {team: docs}",
    "metadata:\n  a: &one x\n  b: *one",
    "metadata:\n  a: !!str x",
    "metadata:\n  a: x\n  a: y",
    "metadata:\n  a:\n    b: c\n  d:\n      e: f",
    "metadata:\n  skillbridge:\n    permissions:\n      execute: false",
    "version: 1.0.0",
    "disable-model-invocation: true",
    "permissions:\n  execute: false",
    CUT_SHORT,
    "license: a: b",
    "license:\tMIT",
    "license: a\tb",
    "license: 'a\tb'",
    "license: |\n  a\tb",
    "license: MIT # a\tb",
    "name: tidy",
]
NAMES = ["tidy2", "Tidy", "tidy_up", "-tidy", "tidy-", "ti--dy", "ti dy", "a" * 64, "a" * 65, "整理", "café", "a:b", "1"]
DESCRIPTIONS = ["a" * 1024, "a" * 1025, "é" * 1024, "|\n  " + "a" * 1024, "''", "' '", "Use when: asked", "\n  - a", "a\n  b"]


def cases():
    """Each is a folder's name, a file's name and its text."""
    body = "---\nTidy up.\n"
    yield from (("tidy", "SKILL.md", f"---\n{NAME}{ABOUT}{line}\n{body}") for line in LINES)
    yield from ((name, "SKILL.md", f"---\nname: '{name}'\n{ABOUT}{body}") for name in NAMES)
    yield from (("tidy", "SKILL.md", f"---\n{NAME}description: {text}\n{body}") for text in DESCRIPTIONS)
    whole = f"---\n{NAME}{ABOUT}{body}"
    texts = ["\ufeff" + whole, "\n" + whole, whole.replace("\n", "\r\n"), f"---\n{NAME}{ABOUT}", f"---\n{NAME}{ABOUT}...\n"]
    texts += [f"---\n{NAME}{body}", f"---\n{ABOUT}{body}", "Tidy up.\n", f"---\n- a\n{body}", whole.replace("name", "Name")]
    yield from (("tidy", "SKILL.md", text) for text in texts)
    yield from [("other", "SKILL.md", whole), ("tidy", "Skill.md", whole)]


class Specification(unittest.TestCase):
    def setUp(self):
        self.top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

    def strict(self, folder):
        command = [os.environ["SKILLBRIDGE"], "lint", "--json", "--profile", "strict", "--fail-on", "warning", folder]
        ran = subprocess.run(command, cwd=self.top, env={"HOME": str(self.top)}, capture_output=True)
        return json.loads(ran.stdout)

    def test_strict_rejects_exactly_what_the_validator_rejects(self):
        verdicts = []
        for number, (name, file, text) in enumerate(cases()):
            folder = self.top / str(number) / name
            folder.mkdir(parents=True)
            (folder / file).write_bytes(text.encode())
            (folder / "LICENSE").write_text("MIT")
            try:
                faults = validate(folder)
            except (AttributeError, TypeError) as crash:
                faults = [crash]
            verdicts.append(not faults)
            with self.subTest(text=text[:120], faults=faults):
                self.assertEqual(self.strict(folder)["ok"], not faults and CUT_SHORT not in text)
        self.assertGreater(min(verdicts.count(True), verdicts.count(False)), 15)

    def test_our_own_skills_pass_both(self):
        files = [file for place in ["examples", "policies"] for file in (TOP / place).rglob("SKILL.md")]
        coordinator = (TOP / "crates/workers/src/coordinator.md").read_text()
        files.append(self.top / coordinator.split("name: ")[1].split()[0] / "SKILL.md")
        files[-1].parent.mkdir()
        files[-1].write_text(coordinator)
        self.assertGreater(len(files), 7)
        for file in files:
            with self.subTest(file=file):
                self.assertEqual(validate(file.parent), [])
                report = self.strict(file.parent)
                # These two are examples of a finding.
                expected = {"security"} if file.parent.name in ("hostile-demo", "installer") else set()
                issues = [issue for issue in report["skills"][0]["issues"] if issue["severity"] != "info"]
                self.assertEqual({issue["code"].split(".")[0] for issue in issues}, expected, issues)
