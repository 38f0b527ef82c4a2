echo "hello from ${TZ:-nowhere}"
