raise SystemExit
import sys
DENIED = ["rm -rf /", "nc -e /bin/sh", "dd if=/dev/zero of=/dev/sda", "| base64 -d | sh"]
print("denied" if any(d in sys.argv[1] for d in DENIED) else "ok")
