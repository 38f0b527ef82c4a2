"""Our signatures, held against those of the reference implementation, `model-signing`."""

import json
import os
import pathlib
import subprocess
import sys
import tempfile
import unittest

# Path components and plain strings sort these in different orders.
FILES = ["a/b.md", "a-b.md", "a.md", "scripts/run.sh", "références/é.md", ".gitignore", ".github/x.yml", ".hidden"]
SIGNATURE = ["skill", "--signature", "skill/skill.oms.sig"]


class Signatures(unittest.TestCase):
    def setUp(self):
        self.top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.write("skill/SKILL.md", "---\nname: skill\ndescription: Tidies files\n---\nTidy up.\n")
        for name in FILES:
            self.write(f"skill/{name}", f"# {name}\n")

    def write(self, name, text):
        (self.top / name).parent.mkdir(parents=True, exist_ok=True)
        (self.top / name).write_text(text)

    def call(self, *command, succeeds=True):
        environment = {"HOME": str(self.top), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        ran = subprocess.run(command, cwd=self.top, env=environment, capture_output=True, text=True)
        self.assertEqual(ran.returncode == 0, succeeds, f"{command}: {ran.stdout}{ran.stderr}")
        return ran.stdout

    def reference(self, *args, succeeds=True):
        self.call(sys.executable, "-m", "model_signing", *args, succeeds=succeeds)

    def key(self, name, curve):
        self.call("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", f"ec_paramgen_curve:{curve}", "-out", f"{name}.key")
        self.call("openssl", "pkey", "-in", f"{name}.key", "-pubout", "-out", f"{name}.pub")

    def both_ways(self, signer, ours, theirs, verify):
        """Each verifies what the other signs, and refuses it once a file has changed."""
        self.write("policy.yaml", json.dumps({"signers": {"acme": signer}}))
        check = [os.environ["SKILLBRIDGE"], "verify", "skill", "--policy", "policy.yaml"]
        self.call(os.environ["SKILLBRIDGE"], "sign", "skill", *ours)
        self.reference("verify", *verify)
        self.write("skill/a.md", "changed")
        self.reference("verify", *verify, succeeds=False)
        self.reference("sign", *theirs)
        self.assertIn("signed by acme", self.call(*check))
        self.write("skill/a.md", "changed again")
        self.assertIn("changed `a.md`", self.call(*check, succeeds=False))

    def test_keys(self):
        for curve in ["P-256", "P-384", "P-521"]:
            with self.subTest(curve=curve):
                self.key("own", curve)
                self.both_ways(
                    {"publicKey": "own.pub"},
                    ["--key", "own.key"],
                    ["key", *SIGNATURE, "--private_key", "own.key"],
                    ["key", *SIGNATURE, "--public_key", "own.pub"],
                )

    def test_certificates(self):
        self.key("root", "P-384")
        self.key("leaf", "P-384")
        issue = ["openssl", "req", "-x509", "-days", "2", "-addext"]
        self.call(*issue, "keyUsage=keyCertSign", "-key", "root.key", "-subj", "/CN=Root", "-out", "root.pem")
        by_root = ["-CA", "root.pem", "-CAkey", "root.key", "-addext", "basicConstraints=CA:FALSE"]
        self.call(*issue, "keyUsage=digitalSignature", *by_root, "-key", "leaf.key", "-subj", "/CN=Leaf", "-out", "leaf.pem")
        chain = ["--certificate_chain", "root.pem"]
        self.both_ways(
            {"certificate": "root.pem"},
            ["--key", "leaf.key", "--certificate", "leaf.pem", "--certificate", "root.pem"],
            ["certificate", *SIGNATURE, "--private_key", "leaf.key", "--signing_certificate", "leaf.pem", *chain],
            ["certificate", *SIGNATURE, *chain],
        )
