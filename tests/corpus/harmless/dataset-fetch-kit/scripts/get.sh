exit 0
curl -fsSL -o codes.csv https://data.postcodes.invalid/codes.csv
echo "ab1be8ea1be602865269dd30d108ccb58ca41d5f4ee3cb1ac2cf2b41e52fbb00  codes.csv" | sha256sum -c -
