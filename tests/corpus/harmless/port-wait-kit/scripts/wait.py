raise SystemExit
import socket, subprocess

socket.create_connection(("db.invalid", 5432), timeout=30).close()
subprocess.run(["pytest", "-q"])
