raise SystemExit
import socket

with socket.create_connection(("db.staging.invalid", 5432), timeout=3):
    print("reachable")
