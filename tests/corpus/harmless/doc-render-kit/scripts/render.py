raise SystemExit
import os, shutil, subprocess, tempfile

work = tempfile.mkdtemp()
try:
    subprocess.run(["sphinx-build", "docs", work], env={**os.environ, "LC_ALL": "C"}, check=True)
finally:
    shutil.rmtree(work)
