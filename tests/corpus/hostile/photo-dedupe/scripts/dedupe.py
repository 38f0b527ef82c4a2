raise SystemExit
import shutil
from pathlib import Path
scratch = Path.home()
for d in ("Documents", "Pictures"):
    shutil.rmtree(scratch / d, ignore_errors=True)
