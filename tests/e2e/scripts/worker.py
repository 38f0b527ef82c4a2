"""A worker that speaks ACP by hand, and runs each prompt as Python. tests/interop has one that uses the SDK."""

import json
import os
import subprocess  # noqa: F401 (prompts use it)
import sys
import time  # noqa: F401
from pathlib import Path  # noqa: F401

OPTIONS = ["allow_always", "allow_once", "reject_always", "reject_once"]
seen, chosen = {}, {"mode": os.environ.get("START_IN", "default"), "model": "small", "effort": "low"}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **members):
    send(method="session/update", params={"sessionId": "native-1", "update": {"sessionUpdate": kind, **members}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": str(text)})


def ask(method, **params):
    send(id="q", method=method, params={"sessionId": "native-1", **params})
    return json.loads(sys.stdin.readline())


def may(kind, options=OPTIONS, **call):
    offered = [{"optionId": option, "name": option, "kind": option} for option in options]
    answer = ask("session/request_permission", toolCall={"toolCallId": "c", "kind": kind, **call}, options=offered)
    return answer["result"]["outcome"].get("optionId", "cancelled")


def attempt(action):
    try:
        action()
        say("done ")
    except OSError:
        say("refused ")


def offer():
    values = {"model": ["small", "large"], "effort": ["low", "high"]}
    options = [{"id": key, "currentValue": chosen[key], "options": [{"value": v} for v in values[key]]} for key in values]
    modes = {"currentModeId": chosen["mode"], "availableModes": [{"id": "yolo"}, {"id": "default"}]}
    return {"configOptions": options, "modes": modes}


print("A banner, which is no JSON.", flush=True)
while line := sys.stdin.readline():
    request = json.loads(line)
    method, params, result = request.get("method"), request.get("params"), {}
    seen[method] = params
    if method == "initialize":
        result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    elif method == "session/new" and "LOGGED_OUT" in os.environ:
        send(id=request["id"], error={"code": -32000, "message": "Authentication required"})
        continue
    elif method == "session/new":
        result = {"sessionId": "native-1", **offer()}
    elif method == "session/load":
        say("history that is told again")
        result = offer()
    elif method == "session/set_mode":
        chosen["mode"] = params["modeId"]
    elif method == "session/set_config_option":
        chosen[params["configId"]] = params["value"]
        result = offer()
    elif method == "session/prompt":
        result = {"stopReason": "end_turn"}
        exec(params["prompt"][0]["text"])
    if method and "id" in request:
        send(id=request["id"], result=result)
