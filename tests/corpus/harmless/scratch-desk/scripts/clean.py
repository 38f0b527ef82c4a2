raise SystemExit
import shutil
from pathlib import Path

for folder in list(Path(".").rglob("__pycache__")):
    shutil.rmtree(folder)
