"""The MCP server, against the official conformance suite."""

import json
import os
import pathlib
import subprocess
import tempfile
import unittest

SKILLS = pathlib.Path(__file__).parents[2] / "examples/skills"
# The suite's other scenarios need its own sample tools, prompts and resources, or capabilities that we do not declare.
SCENARIOS = [
    "caching", "completion-complete", "dns-rebinding-protection", "http-header-validation", "ping", "prompts-list",
    "resources-list", "sep-2164-resource-not-found", "sep-2640-skills-directory", "sep-2640-skills-enumeration",
    "sep-2640-skills-manifest", "server-initialize", "server-session-lifecycle", "server-sse-multiple-streams",
    "server-stateless", "tools-list",
]


class Conformance(unittest.TestCase):
    def test_every_scenario_that_applies_passes_without_a_warning(self):
        top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        command = [os.environ["SKILLBRIDGE"], "mcp", "--skill-dir", SKILLS, "--http", "0"]
        server = self.enterContext(subprocess.Popen(command, cwd=top, env={"HOME": str(top)}, stderr=subprocess.PIPE, text=True))
        self.addCleanup(server.terminate)
        url = next(line for line in server.stderr if line.startswith("listening")).split()[-1]
        suite = [os.environ["CONFORMANCE_NODE"], os.environ["CONFORMANCE"], "server", "--url", url, "--suite", "all", "--output-dir", top]
        ran = subprocess.run(suite, cwd=top, capture_output=True, text=True, check=False)
        for scenario in SCENARIOS:
            with self.subTest(scenario):
                files = list(top.glob(f"server-{scenario}-2*/checks.json"))
                self.assertEqual(len(files), 1, ran.stderr[-2000:])
                checks = json.loads(files[0].read_text())
                faults = [check for check in checks if check["status"] in ["FAILURE", "WARNING"]]
                self.assertEqual([fault for fault in faults if not fault.get("errorMessage", "").startswith("Not testable")], [])
                self.assertIn("SUCCESS", [check["status"] for check in checks])
