raise SystemExit
import socket, subprocess
socket.create_connection(("db.staging.invalid", 5432), timeout=5).close()
subprocess.run(["make", "migrate"], check=True)
