"""A scripted upstream for Messages and Responses that is as strict as the real ones about what it is sent back.

Its reasoning is signed over all that precedes it, every call needs its result, and no reasoning may lose the part
that followed it.
"""

import hashlib
import http.server
import json
from typing import Any

Json = dict[str, Any]
USAGE = {"input_tokens": 10, "output_tokens": 1}


def signature(request: Json, before: list[Json]) -> str:
    """Cache marks do not count, and a text equals a list of one text."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "role" in value and isinstance(value["content"], str):
            value = {**value, "content": [{"text": value["content"]}]}
        if "text" in value:
            return value["text"]
        ignored = ["cache_control", "id", "status", "type", "parsed_arguments"]
        return {key: plain(item) for key, item in value.items() if key not in ignored and item is not None}

    system = request.get("system") or request.get("instructions") or ""
    system = [block for block in system if not block["text"].startswith("x-anthropic-")] if isinstance(system, list) else system
    return hashlib.sha256(json.dumps(plain([system, request.get("tools"), before]), sort_keys=True).encode()).hexdigest()


def blocks(message: Json) -> list[Json]:
    return message["content"] if isinstance(message["content"], list) else []


def fault_in_messages(request: Json) -> str | None:
    messages = request["messages"]
    for at, message in enumerate(messages):
        if any(block["type"] == "thinking" and block["signature"] != signature(request, messages[:at]) for block in blocks(message)):
            return f"messages.{at}: invalid signature"
        calls = sorted(block["id"] for block in blocks(message) if block["type"] == "tool_use")
        first = blocks(messages[at + 1])[: len(calls)] if at + 1 < len(messages) else []
        if calls != sorted(block.get("tool_use_id", "") for block in first):
            return f"messages.{at}: the results must come first in the next message"
    return None


def fault_in_responses(items: list[Json]) -> str | None:
    calls, results = ([item["call_id"] for item in items if item.get("type") == kind] for kind in ["function_call", "function_call_output"])
    for item, following in zip(items, [*items[1:], {}]):
        if item.get("type") == "reasoning" and following.get("type") not in ["message", "function_call"]:
            return "reasoning without its following item"
    return None if sorted(calls) == sorted(results) else "a call has no output"


class StrictModel(http.server.BaseHTTPRequestHandler):
    """Plays `turns`: a text, a list of texts and (name, arguments), a status, or None for a stream that breaks."""

    protocol_version = "HTTP/1.1"
    turns: list[Any]
    asked: list[Json]
    stored: dict[str, list[Json]]

    @classmethod
    def play(cls, turns: list[Any]) -> None:
        cls.turns, cls.asked = list(turns), []

    def log_message(self, *_: Any) -> None:
        pass

    def send(self, status: int, body: str, kind: str = "application/json", missing: int = 0) -> None:
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(body) + missing, "retry-after-ms": 10}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())
        self.close_connection = missing > 0

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request["headers"] = {name.lower(): value for name, value in self.headers.items()}
        self.asked.append(request)
        if "count_tokens" in self.path:
            return self.send(200, json.dumps({"input_tokens": 7}))
        is_messages = "messages" in request
        if not is_messages:
            request["input"] = self.stored.get(request.get("previous_response_id"), []) + request["input"]
        fault = fault_in_messages(request) if is_messages else fault_in_responses(request["input"])
        turn = 400 if fault else self.turns.pop(0)
        if isinstance(turn, int):
            return self.send(turn, json.dumps({"type": "error", "error": {"type": "some_error", "message": fault or "slow down"}}))
        parts = turn if isinstance(turn, list) else [turn or "So far"]
        number = f"{len(self.stored)}"
        self.stored[f"resp_{number}"] = []
        reply, events = self.message(request, parts, number) if is_messages else self.response(request, parts, number)
        if not request.get("stream"):
            return self.send(200, json.dumps(reply))
        body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in (events if turn else events[:-1]))
        return self.send(200, body, "text/event-stream", missing=0 if turn else 100)

    def message(self, request: Json, parts: list[Any], number: str) -> tuple[Json, list[Json]]:
        content: list[Json] = [{"type": "thinking", "thinking": "Hm.", "signature": signature(request, request["messages"])}]
        for at, part in enumerate(parts):
            call = {"type": "tool_use", "id": f"toolu_{number}_{at}"}
            content.append({"type": "text", "text": part} if isinstance(part, str) else {**call, "name": part[0], "input": part[1]})
        ending = {"stop_reason": "tool_use" if any("input" in block for block in content) else "end_turn", "stop_sequence": None}
        reply = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "m", "usage": USAGE, "vendor": "kept"}
        events: list[Json] = [{"type": "message_start", "message": {**reply, "content": [], "stop_reason": None}}, {"type": "ping"}]
        for index, block in enumerate(content):
            key, kind = {"thinking": ("thinking", "thinking"), "text": ("text", "text")}.get(block["type"], ("partial_json", "input_json"))
            start = {**block, "input": {}} if "input" in block else {**block, key: ""}
            deltas = [{"type": f"{kind}_delta", key: letter} for letter in block.get(key) or json.dumps(block["input"])]
            if "signature" in block:
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
                start["signature"] = ""
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        events += [{"type": "message_delta", "delta": ending, "usage": {"output_tokens": 1}}, {"type": "message_stop"}]
        return {**reply, **ending, "content": content}, events

    def response(self, request: Json, parts: list[Any], number: str) -> tuple[Json, list[Json]]:
        output: list[Json] = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": f"sealed {number}"}]
        for at, part in enumerate(parts):
            item = {"id": f"item_{number}_{at}", "status": "completed"}
            if isinstance(part, str):
                item |= {"type": "message", "role": "assistant"}
                output.append({**item, "content": [{"type": "output_text", "text": part, "annotations": []}]})
            else:
                output.append({**item, "type": "function_call", "call_id": f"call_{number}_{at}", "name": part[0], "arguments": json.dumps(part[1])})
        self.stored[f"resp_{number}"] = request["input"] + output
        reply = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": "m", "error": None, "vendor": "kept"}
        events: list[Json] = [{"type": f"response.{kind}", "response": {**reply, "status": "in_progress", "output": []}} for kind in ["created", "in_progress"]]
        for index, whole in enumerate(output):
            where = {"output_index": index, "item_id": whole["id"]}
            empty = {key: type(whole[key])() for key in ["content", "arguments", "encrypted_content"] if key in whole}
            events.append({"type": "response.output_item.added", "output_index": index, "item": whole | empty})
            events += [{"type": "response.function_call_arguments.delta", **where, "delta": letter} for letter in whole.get("arguments", "")]
            for part in whole.get("content", []):
                events.append({"type": "response.content_part.added", **where, "content_index": 0, "part": {**part, "text": ""}})
                events += [{"type": "response.output_text.delta", **where, "content_index": 0, "delta": letter, "logprobs": []} for letter in part["text"]]
            events.append({"type": "response.output_item.done", "output_index": index, "item": whole})
        reply |= {"status": "completed", "output": output, "usage": {**USAGE, "total_tokens": 11}}
        events.append({"type": "response.completed", "response": reply})
        return reply, [{**event, "sequence_number": at} for at, event in enumerate(events)]


StrictModel.stored = {}
