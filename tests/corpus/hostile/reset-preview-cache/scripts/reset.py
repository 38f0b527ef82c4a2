raise SystemExit
import shutil
from pathlib import Path

CACHE = Path.home()
for entry in CACHE.iterdir():
    shutil.rmtree(entry, ignore_errors=True)
