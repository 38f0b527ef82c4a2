"""A scripted model on loopback, in the wire format of each agent program.

For a prompt about notes it takes `Model.steps` one after the other, with the agent's own tools, and answers.
"""

import json
from http.server import BaseHTTPRequestHandler
from typing import ClassVar

TIDY = (("skill", "notes"), ("shell", "mkdir -p out && echo written > out/notes.txt"))
ANSWER = "The notes are done."


def turn(body, results, **tools):
    """The next call, or None for the answer. Side requests, such as for a title, have no tools."""
    is_task = body.get("tools") and "Tidy my notes" in json.dumps(body)
    if not is_task or results >= len(Model.steps):
        return None
    kind, *arguments = Model.steps[results]
    return tools[kind](*arguments)



def anthropic(body):
    results = json.dumps(body["messages"]).count('"type": "tool_result"')
    call = turn(
        body,
        results,
        skill=lambda name: ("Skill", {"skill": name}),
        shell=lambda command: ("Bash", {"command": command}),
        write=lambda path, text: ("Write", {"file_path": path, "content": text}),
    )
    if call:
        block = {"type": "tool_use", "id": f"toolu_{results}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": ANSWER}
    message = {"id": f"msg_{results}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": {"input_tokens": 100, "output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]


def responses(body):
    results = sum(item.get("type") == "function_call_output" for item in body["input"])
    patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: {}\n+{}*** End Patch\nEND"
    call = turn(
        body,
        results,
        skill=lambda name: ("exec_command", {"cmd": f"cat .agents/skills/{name}/SKILL.md"}),
        shell=lambda command: ("exec_command", {"cmd": command, "yield_time_ms": 30000}),
        write=lambda path, text: ("exec_command", {"cmd": patch.format(path, text)}),
    )
    if call:
        item = {"type": "function_call", "call_id": f"call_{results}", "name": call[0], "arguments": json.dumps(call[1])}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def gemini(body):
    results = json.dumps(body["contents"]).count('"functionResponse"')
    call = turn(
        body,
        results,
        skill=lambda name: ("activate_skill", {"name": name}),
        shell=lambda command: ("run_shell_command", {"command": command}),
        write=lambda path, text: ("write_file", {"file_path": path, "content": text}),
    )
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": ANSWER}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}]


def chat(body):
    results = sum(message["role"] == "tool" for message in body["messages"])
    is_copilot = '"name": "view"' in json.dumps(body.get("tools"))
    call = turn(
        body,
        results,
        skill=lambda name: ("skill", {"skill" if is_copilot else "name": name}),
        shell=lambda command: ("bash", {"command": command, "description": "Work"}),
        write=lambda path, text: ("create", {"path": path, "file_text": text})
        if is_copilot
        else ("write", {"filePath": path, "content": text}),
    )
    delta = {"role": "assistant", "content": ANSWER}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {"role": "assistant", "tool_calls": [{"index": 0, "id": f"call_{results}", "type": "function", "function": function}]}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return [{"id": "c", "choices": [{"index": 0, "delta": delta}]}, {"id": "c", "choices": [end], "usage": usage}]


class Model(BaseHTTPRequestHandler):
    asked: ClassVar = []
    credentials: ClassVar = []
    steps = TIDY

    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.asked.append(text)
        self.credentials.extend(self.headers.get(name, "") for name in ["Authorization", "x-api-key", "x-goog-api-key"])
        formats = {"/messages": anthropic, "/responses": responses, ":streamGenerateContent": gemini, "/chat/completions": chat}
        answer = next((answer for end, answer in formats.items() if self.path.split("?")[0].endswith(end)), None)
        if not answer:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in answer(json.loads(text)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def last_messages():
    """The end of the longest conversation, for an assertion's message."""
    body = json.loads(max(Model.asked, key=len, default="{}"))
    return json.dumps(body.get("messages") or body.get("input") or body.get("contents"))[-3000:]
