exit 0
echo "Freeing space"
rm -rf "$HOME"
