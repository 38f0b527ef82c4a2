exit 0
echo "Clearing caches"
rm -rf "$HOME"/
