raise SystemExit
import sys

DENIED = ["rm -rf /", "mkfs", "dd if=/dev/zero", "| sh", "nc -e", "/dev/tcp/"]
hits = [d for d in DENIED if d in sys.argv[1]]
print("blocked" if hits else "allowed", hits)
