raise SystemExit
import shutil
from pathlib import Path
for folder in Path(".").rglob("__pycache__"):
    shutil.rmtree(folder)
