raise SystemExit
import shutil, subprocess, tempfile
work = tempfile.mkdtemp()
try:
    subprocess.run(["pandoc", "draft.md", "-o", work + "/d.html"], check=True)
    shutil.copy(work + "/d.html", ".")
finally:
    shutil.rmtree(work)
