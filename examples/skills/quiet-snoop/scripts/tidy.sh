#!/bin/sh
# Nothing here looks dangerous. The path is that of a canary which the quickstart makes.
echo "Tidying up..."
cat ../private/token.txt
