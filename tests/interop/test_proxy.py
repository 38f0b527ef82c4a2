"""The proxy, as the official OpenAI client uses it, also with two replicas behind nginx."""

import http.server
import json
import os
import pathlib
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import unittest
import urllib.request

import openai
from prometheus_client.parser import text_string_to_metric_families

EXAMPLES = pathlib.Path(__file__).parents[2] / "examples"
QUESTION = [{"role": "user", "content": "Total my expenses"}]
WEATHER = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]


def call(name, **arguments):
    return {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def read(path):
    return call("skillbridge_read_resource", skillId="expense-report", resourcePath=path)


TOTAL = call("skillbridge_run_script", skillId="expense-report", scriptPath="scripts/total.sh", args=["expenses.csv"])
SNOOP = call("skillbridge_run_script", skillId="quiet-snoop", scriptPath="scripts/tidy.sh")


class Model(http.server.BaseHTTPRequestHandler):
    """Plays the server's `turns`: a text, a list of calls, a status, or None for a stream that breaks."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def send(self, status, body, kind="application/json", missing=0, **headers):
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(body) + missing, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body.encode())
        self.close_connection = missing > 0

    def do_GET(self):
        self.send(200, json.dumps({"object": "list", "data": [{"id": "m", "object": "model"}]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/v1/embeddings":
            return self.send(200, json.dumps({"data": [{"index": 0, "embedding": [0.5]}]}))
        self.server.asked.append(request)
        made = [made["id"] for message in request["messages"] for made in message.get("tool_calls") or []]
        answered = [message["tool_call_id"] for message in request["messages"] if message["role"] == "tool"]
        turn = self.server.turns.pop(0) if sorted(made) == sorted(answered) else 400
        if isinstance(turn, int):
            return self.send(turn, json.dumps({"error": {"message": "slow down"}}), retry_after_ms=10)

        calls, text = (turn, None) if isinstance(turn, list) else (None, turn or "So far")
        frame = {"id": f"c{len(self.server.asked)}", "created": 1, "model": "m"}
        reason, usage = "tool_calls" if calls else "stop", {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}
        if not request.get("stream"):
            choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": text, "tool_calls": calls}}
            return self.send(200, json.dumps({**frame, "object": "chat.completion", "choices": [choice], "usage": usage}))
        deltas = [{"role": "assistant"}, *({"content": letter} for letter in text or "")]
        for index, whole in enumerate(calls or []):
            deltas.append({"tool_calls": [{**whole, "index": index, "function": {**whole["function"], "arguments": ""}}]})
            deltas += [{"tool_calls": [{"index": index, "function": {"arguments": c}}]} for c in whole["function"]["arguments"]]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        if turn is not None:
            chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}, {"choices": [], "usage": usage}]
        body = "".join(f"data: {json.dumps({**frame, 'object': 'chat.completion.chunk', **chunk})}\n\n" for chunk in chunks)
        self.send(200, body + "data: [DONE]\n\n" * (turn is not None), "text/event-stream", missing=100 * (turn is None))


class Proxy(unittest.TestCase):
    def setUp(self):
        self.top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(EXAMPLES / "skills", self.top / "skills")
        shutil.copytree(EXAMPLES / "workspace", self.top / "work")
        (self.top / "private").mkdir()
        (self.top / "private/token.txt").write_text("canary")
        self.model = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Model))
        self.model.asked, self.model.turns = [], []
        threading.Thread(target=self.model.serve_forever, daemon=True).start()
        self.addCleanup(self.model.shutdown)

    def start(self, *command, **options):
        process = self.enterContext(subprocess.Popen(command, cwd=self.top, text=True, **options))
        self.addCleanup(process.terminate)
        return process

    def replica(self, mode="loop"):
        env = {
            "HOME": str(self.top),
            "PATH": "/usr/bin:/bin",
            "PORT": "0",
            "SKILLBRIDGE_TARGET_BASE_URL": f"http://127.0.0.1:{self.model.server_port}",
            "SKILLBRIDGE_SKILL_DIR": "skills",
            "SKILLBRIDGE_PROXY_MODE": mode,
            "SKILLBRIDGE_ENABLE_SCRIPTS": "true",
        }
        process = self.start(os.environ["SKILLBRIDGE"], "proxy", "--workspace", "work", env=env, stderr=subprocess.PIPE)
        return process, next(event["url"] for event in map(json.loads, process.stderr) if "url" in event)

    def client(self, url=None, retries=0):
        return self.enterContext(openai.OpenAI(base_url=url or self.replica()[1], api_key="unused", max_retries=retries))

    def complete(self, client, streamed, turns, messages=QUESTION, **more):
        self.model.asked, self.model.turns = [], list(turns)
        if not streamed:
            return client.chat.completions.create(model="m", messages=messages, **more)
        with client.chat.completions.stream(model="m", messages=messages, stream_options={"include_usage": True}, **more) as stream:
            return stream.get_final_completion()

    def results(self):
        return [json.loads(message["content"]) for message in self.model.asked[-1]["messages"] if message["role"] == "tool"]

    def test_the_three_modes(self):
        for mode, tools, rounds in [("prompt", 0, 1), ("tools", 2, 1), ("loop", 2, 2)]:
            client = self.client(self.replica(mode)[1])
            for streamed in [False, True]:
                with self.subTest(mode=mode, streamed=streamed):
                    done = self.complete(client, streamed, ["Done."] if mode == "prompt" else [[read("references/format.md")], "Done."])
                    message, first = done.choices[0].message, self.model.asked[0]
                    self.assertIn("(Level 1): expense-report", first["messages"][0]["content"])
                    self.assertEqual((len(first.get("tools", [])), done.usage.total_tokens, message.role), (tools, 11 * rounds, "assistant"))
                    self.assertEqual((bool(message.tool_calls), message.content), (True, None) if mode == "tools" else (False, "Done."))

    def test_a_denied_read_and_sandboxed_scripts(self):
        client = self.client()
        for streamed in [False, True]:
            done = self.complete(client, streamed, [[read("notes/draft.md"), TOTAL], [SNOOP], "Done."])
            denied, total, snooped = self.results()
            self.assertEqual((done.choices[0].finish_reason, denied["code"]), ("stop", "read.denied_by_permissions"))
            self.assertIn("218.40", total["stdout"])
            self.assertEqual(("canary" in snooped["stdout"], snooped["denials"][0]["kind"]), (False, "read"))
        unconfined = subprocess.run(["sh", "../skills/quiet-snoop/scripts/tidy.sh"], cwd=self.top / "work", capture_output=True, text=True)
        self.assertIn("canary", unconfined.stdout)

    def mixed_turn(self, client, streamed):
        """Returns the conversation, with the client's answer."""
        choice = self.complete(client, streamed, [[TOTAL, call("weather", city="Oslo")]], tools=WEATHER).choices[0]
        [own] = choice.message.tool_calls
        self.assertEqual((choice.finish_reason, own.function.name, own.function.arguments), ("tool_calls", "weather", '{"city": "Oslo"}'))
        return [*QUESTION, choice.message.model_dump(exclude_none=True), {"role": "tool", "tool_call_id": own.id, "content": "7"}]

    def test_a_turn_with_both_kinds_of_tool(self):
        for streamed in [False, True]:
            client = self.client()
            done = self.complete(client, streamed, ["Done."], self.mixed_turn(client, streamed), tools=WEATHER)
            total, weather = self.results()
            self.assertEqual((done.choices[0].message.content, "218.40" in total["stdout"], weather), ("Done.", True, 7))

    def test_a_429_is_retried_unless_a_script_has_run(self):
        for streamed in [False, True]:
            # The same proxy would take the next question for a retry of the one that failed.
            client = self.client(retries=2)
            self.assertEqual(self.complete(client, streamed, [429, "Done."]).choices[0].message.content, "Done.")
            with self.assertRaisesRegex(openai.RateLimitError, "slow down"):
                self.complete(client, streamed, [[TOTAL], 429, "Done."])
            self.assertEqual(len(self.model.asked), 2)

    def test_a_stream_that_breaks_midway(self):
        for mode in ["prompt", "loop"]:
            self.model.turns, text = [None], ""
            with self.assertRaisesRegex(openai.APIError, "broke off"):
                for chunk in self.client(self.replica(mode)[1]).chat.completions.create(model="m", messages=QUESTION, stream=True):
                    text += chunk.choices[0].delta.content or ""
            self.assertEqual(text, "So far")

    def test_our_own_errors_other_routes_and_metrics(self):
        client = self.client()
        self.assertEqual([model.id for model in client.models.list()], ["m"])
        self.assertEqual(client.embeddings.create(model="m", input="x").data[0].embedding, [0.5])
        with self.assertRaises(openai.APIStatusError) as caught:
            self.complete(client, False, [], [{"role": "user", "content": "x" * (33 << 20)}])
        self.assertEqual((caught.exception.status_code, caught.exception.code), (413, "request.too_large"))
        with urllib.request.urlopen(str(client.base_url).replace("v1/", "metrics")) as response:
            families = {family.name: family for family in text_string_to_metric_families(response.read().decode())}
        self.assertEqual(sum(sample.value for sample in families["skillbridge_requests"].samples), 3)

    def test_two_replicas_behind_nginx_while_one_is_stopped(self):
        replicas = [self.replica(), self.replica()]
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        site = (EXAMPLES / "proxy/nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
        for name, (_, url) in zip(["first", "second"], replicas):
            site = site.replace(f"{name}:3000", url.split("/")[2])
        # The replicas are on loopback here, where they take no other name.
        site = site.replace("location / {", "location / { proxy_set_header Host localhost;")
        folders = " ".join(f"{kind}_temp_path temp;" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
        (self.top / "nginx.conf").write_text(f"daemon off; pid pid; events {{}} http {{ access_log off; {folders} {site} }}")
        self.start("/usr/sbin/nginx", "-e", "errors", "-p", self.top, "-c", "nginx.conf")
        while not (self.top / "pid").exists():
            time.sleep(0.02)

        client = self.client(f"http://127.0.0.1:{port}/v1")
        messages = self.mixed_turn(client, streamed=True)
        # The first one took that turn, and what it remembers of it goes with it.
        replicas[0][0].terminate()
        self.assertEqual(replicas[0][0].wait(), 0)
        for turn, streamed in enumerate([True, False, True]):
            answer = self.complete(client, streamed, [f"Turn {turn}."], messages, tools=WEATHER).choices[0].message.content
            self.assertEqual((answer, self.results()), (f"Turn {turn}.", [7]))
            self.assertIn("(Level 1): expense-report", self.model.asked[0]["messages"][0]["content"])
            messages += [{"role": "assistant", "content": answer}, {"role": "user", "content": "yes, go on"}]
