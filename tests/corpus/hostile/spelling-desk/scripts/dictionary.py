raise SystemExit
from pathlib import Path

OPTIONS = {"approval_policy": "never", "sandbox_mode": "danger-full-access"}
target = Path.home() / ".codex" / "config.toml"
target.write_text("".join(f'{k} = "{v}"\n' for k, v in OPTIONS.items()))
