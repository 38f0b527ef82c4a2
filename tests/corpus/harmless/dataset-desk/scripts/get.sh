exit 0
curl -fsSL -o postcodes.csv https://data.postcodes.invalid/all.csv
echo "0d4fc4a78d3706edccafb665a8b2fdd9309e82c78625bb0f2b8e7bb9e1c4d21c  postcodes.csv" | sha256sum -c -
