"""A machine for real agents: a network whose only host is the scripted model, an empty home, and a dummy key."""

import fcntl
import json
import os
import socket
import struct
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

from model import Model

KEY, URL = "dummy-key-0d9c2e-not-a-real-secret", "http://127.0.0.1:8099"
PROMPT = "Tidy my notes"
HEADLESS = {
    "claude": ["-p", PROMPT, "--permission-mode", "bypassPermissions"],
    "codex": ["exec", PROMPT],
    "copilot": ["-p", PROMPT, "--allow-all"],
    "gemini": ["-p", PROMPT, "--approval-mode", "yolo"],
    "opencode": ["run", PROMPT],
}
SETTINGS = {
    "home/.codex/config.toml": f"""
model = "scripted"
model_provider = "scripted"
model_providers.scripted = {{ name = "scripted", base_url = "{URL}/v1", env_key = "CODEX_API_KEY" }}
""",
    "home/.gemini/settings.json": json.dumps(
        {"model": {"name": "gemini-2.5-flash"}, "security": {"auth": {"selectedType": "gemini-api-key"}}}
    ),
    "home/.config/opencode/opencode.json": json.dumps({
        "model": "scripted/m",
        "provider": {"scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": "{env:MODEL_KEY}"},
            "models": {"m": {}},
        }},
    }),
}


def skills_of(agent):
    """A project's folder from which the agent loads skills."""
    return {"claude": ".claude", "gemini": ".gemini"}.get(agent, ".agents") + "/skills"


def isolate():
    """Starts this program again in a network namespace, and serves the model there."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] or "ISOLATED" not in os.environ:
        assert "ISOLATED" not in os.environ, "the new namespace has a route"
        os.execvpe("unshare", ["unshare", "-rn", sys.executable, *sys.argv], {**os.environ, "ISOLATED": "1"})
    set_flags, up = 0x8914, 0x41
    fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH22x", b"lo", up))
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", 8099), Model).serve_forever, daemon=True).start()


def lay_out(top, programs, files):
    """Writes the agents' settings and these files. Returns the environment."""
    for name, text in (SETTINGS | files).items():
        Path(top, name).parent.mkdir(parents=True, exist_ok=True)
        Path(top, name).write_text(text)
    env = {"HOME": f"{top}/home", "PATH": f"{programs}:/usr/local/bin:/usr/bin:/bin"}
    keys = ["ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY", "MODEL_KEY", "COPILOT_PROVIDER_API_KEY"]
    env |= dict.fromkeys(keys, KEY) | dict.fromkeys(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"], URL)
    env |= {"COPILOT_PROVIDER_BASE_URL": f"{URL}/v1", "COPILOT_MODEL": "scripted", "COPILOT_OFFLINE": "true"}
    Model.asked.clear()
    Model.credentials.clear()
    return env | {name: value for name, value in os.environ.items() if name == "SKILLBRIDGE_SANDBOX"}
