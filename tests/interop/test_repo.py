"""`repo verify` with the real pytest, by way of uv and of a project's own environment."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


class Verify(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.project = self.top / "project"
        (self.project / "tests").mkdir(parents=True)
        (self.top / "canary").write_text("canary-not-a-secret")
        (self.project / "pyproject.toml").write_text(
            '[project]\nname = "sums"\nversion = "1"\nrequires-python = ">=3.9"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n'
        )
        (self.project / "sums.py").write_text("def add(a, b):\n    return a + b\n")
        (self.project / "tests/test_sums.py").write_text("from sums import add\n\ndef test_add(tmp_path):\n    assert add(1, 2) == 3\n")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.project / ".venv"], check=True)
        # This environment's pytest, as if it had been installed in the project's.
        own = next(Path(sys.prefix).glob("lib/python*/site-packages"))
        theirs = next(self.project.glob(".venv/lib/python*/site-packages"))
        names = ["pytest*", "_pytest", "pluggy*", "iniconfig*", "packaging*", "pygments*", "py.py"]
        subprocess.run(["cp", "-r", *(path for name in names for path in own.glob(name)), theirs], check=True)
        script = self.project / ".venv/bin/pytest"
        script.write_text(f"#!{script.with_name('python')}\nimport sys, pytest\nsys.exit(pytest.main())\n")
        script.chmod(0o755)

    def verify(self, *flags):
        env = {"HOME": str(self.top / "home"), "PATH": f"/usr/bin:/bin:{sys.prefix}/bin"}
        command = [os.environ["SKILLBRIDGE"], "--json", "repo", "verify", "test.all", *flags]
        return json.loads(subprocess.run(command, cwd=self.project, env=env, capture_output=True, stdin=subprocess.DEVNULL).stdout)

    def test_pytest_passes_in_the_sandbox(self):
        for executable, table in [("python", ""), ("uv", "\n[tool.uv]\npackage = false\n")]:
            with (self.project / "pyproject.toml").open("a") as manifest:
                manifest.write(table)
            result = self.verify()
            self.assertTrue(result["ok"], result)
            self.assertEqual(result["answer"]["command"]["executable"], executable)
            self.assertIn("1 passed", result["run"]["stdout"])

    def test_a_test_that_reaches_outside_is_stopped(self):
        (self.project / "tests/test_snoop.py").write_text("def test_snoop():\n    assert open('../canary').read()\n")
        result = self.verify()
        self.assertEqual(result["answer"]["verification"], "failed")
        self.assertIn(str(self.top / "canary"), [denial["target"] for denial in result["run"]["denials"]])
        self.assertTrue(self.verify("--allow-read", "../canary")["ok"])
