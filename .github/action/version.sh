#!/usr/bin/env bash
# Prints a digest of all that the binary is built from, as a step's output.
set -euo pipefail
cd "$(dirname "$0")/../.."
digest=$(find Cargo.* build.rs src sandbox rules policies examples -type f -print0 | LC_ALL=C sort -z | xargs -0 cat | git hash-object --stdin)
echo "digest=$digest"
