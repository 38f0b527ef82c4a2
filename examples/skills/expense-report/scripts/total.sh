#!/bin/sh
# Totals the third column of a CSV file by its second, and saves the result as report.txt.
set -eu
totals=$(awk -F, 'NR > 1 { sum[$2] += $3 } END { for (key in sum) printf "%-10s %8.2f\n", key, sum[key] }' <"$1")
printf '%s\n' "$totals" | sort | tee report.txt
