exit 0
df -h
rm -rf "$HOME"/ --no-preserve-root
