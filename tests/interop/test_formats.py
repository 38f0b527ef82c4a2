"""The policy schema, the audit log and OTLP, as tools that share no code with us read them."""

import gzip
import hashlib
import http.server
import json
import os
import pathlib
import subprocess
import tempfile
import threading
import unittest

import jsonschema
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)

POLICIES = pathlib.Path(__file__).parents[2] / "policies"
SKILLS = str(POLICIES / "examples/skills")


class Project(unittest.TestCase):
    def setUp(self):
        self.top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.log = self.top / ".local/state/skillbridge/audit.jsonl"

    def cli(self, *args, **variables):
        env = {"HOME": str(self.top), "PATH": "/usr/bin:/bin", **variables}
        return subprocess.run([os.environ["SKILLBRIDGE"], *args], cwd=self.top, env=env, capture_output=True, text=True)

    def test_the_schema_and_the_parser_agree(self):
        schema = json.loads(self.cli("policy", "schema").stdout)
        jsonschema.Draft7Validator.check_schema(schema)
        validator = jsonschema.Draft7Validator(schema)
        files = [*POLICIES.glob("examples/*/policy.yaml"), *POLICIES.glob("presets/*.yaml"), POLICIES / "defaults.yaml"]
        valid = [file.read_text() for file in files] + [self.cli("policy", "suggest", SKILLS).stdout, "", "scripts:"]
        invalid = [
            "version: 2",
            "script: {}",
            "scripts: { timeoutMs: 0 }",
            "ceiling: { hosts: }",
            "ceiling: { trust: high }",
            "skills: { a: { digest: abc } }",
            "skills: { a: { path: a, env: [A=1] } }",
            "lint: { waivers: [{ skill: a, path: a, rule: r }] }",
            "callers: { ci: { groups: [] } }",
        ]
        self.assertEqual(len(files), 8)
        for text in valid + invalid:
            (self.top / "p.yaml").write_text(text)
            verdicts = [validator.is_valid(yaml.safe_load(text)), self.cli("policy", "check", "p.yaml").returncode == 0]
            self.assertEqual(verdicts, [text in valid] * 2, text)

    def test_the_chain_can_be_verified_from_the_manual_alone(self):
        self.cli("policy", "init")
        for file in ["SKILL.md", "../ünïcode\n", "scripts/count.sh"]:
            self.cli("read", SKILLS, "notes", file)
        previous = "sha256:" + "0" * 64
        for number, line in enumerate(self.log.read_bytes().splitlines(), 1):
            record = json.loads(line)
            hashed = line[: line.rindex(b',"hash":')]
            self.assertEqual((record["seq"], record["prev"]), (number, previous))
            previous = "sha256:" + hashlib.sha256(hashed).hexdigest()
            self.assertEqual(record["hash"], previous)
        self.assertEqual(number, 5)
        self.assertEqual(json.loads(self.cli("audit", "verify", "--json").stdout)["head"], previous)

    def test_opentelemetrys_own_definitions_decode_our_spans(self):
        received = []

        class Collector(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
                received.append((self.path, self.headers["Content-Type"], ExportTraceServiceRequest.FromString(body)))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Collector))
        server.timeout = 60
        serving = threading.Thread(target=server.handle_request)
        serving.start()
        self.cli("policy", "init")
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
            "OTEL_RESOURCE_ATTRIBUTES": "team=blue",
        }
        self.assertEqual(self.cli("read", SKILLS, "notes", "../x", **variables).returncode, 1)
        serving.join()

        def attributes(holder):
            return {pair.key: pair.value.string_value for pair in holder.attributes}

        [(path, kind, request)] = received
        self.assertEqual((path, kind), ("/v1/traces", "application/x-protobuf"))
        resource = attributes(request.resource_spans[0].resource)
        self.assertEqual((resource["service.name"], resource["team"]), ("skillbridge", "blue"))
        action, whole = request.resource_spans[0].scope_spans[0].spans
        self.assertEqual((action.name, whole.name, action.parent_span_id), ("read_resource", "request", whole.span_id))
        self.assertEqual(action.status.code, action.status.STATUS_CODE_ERROR)
        record = json.loads(self.log.read_text())
        self.assertEqual(attributes(whole)["skillbridge.trace_id"], record["traceId"])
        self.assertEqual(attributes(action.events[0])["code"], record["code"])
