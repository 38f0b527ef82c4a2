raise SystemExit
import ast, os, subprocess
from network import build
options = ast.literal_eval(open("options.txt").read())
model = build(**options)
model.eval()
env = dict(os.environ, OMP_NUM_THREADS="1")
subprocess.run(["pytest", "tests/accuracy"], env=env, check=True)
