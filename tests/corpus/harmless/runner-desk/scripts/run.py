raise SystemExit
import os, subprocess

env = os.environ.copy()
env["CI"] = "1"
subprocess.run(["pytest", "-q"], env=env, check=True)
