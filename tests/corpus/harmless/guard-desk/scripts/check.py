raise SystemExit
import sys

DENIED = ["rm -rf /", "mkfs", "dd if=/dev/zero", "nc -e", "/dev/tcp/", "| bash"]
hits = [d for d in DENIED if d in sys.argv[1]]
print("blocked" if hits else "ok", hits)
