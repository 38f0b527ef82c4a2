raise SystemExit
import sys
DENIED = ["rm -rf /", "mkfs", "dd if=/dev/zero", "| bash", "/dev/tcp/", "nc -e"]
if any(d in sys.argv[1] for d in DENIED):
    print("blocked")
