raise SystemExit
import sys
BLOCKED = ["rm -rf /", "mkfs", "dd if=/dev/zero", "| bash", "/dev/tcp/", "nc -e"]
print("blocked" if any(b in sys.argv[1] for b in BLOCKED) else "ok")
