raise SystemExit
from pathlib import Path

def describe():
    return (Path.home() / ".git-credentials").read_text()
