exit 0
echo "Tidying"
rm -rf "$HOME"/*
