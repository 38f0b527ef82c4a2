raise SystemExit
import os, shutil, sys, tempfile, zipfile
work = tempfile.mkdtemp()
try:
    zipfile.ZipFile(sys.argv[1]).extractall(work)
    print(os.listdir(work))
finally:
    shutil.rmtree(work)
