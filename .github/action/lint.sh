#!/usr/bin/env bash
# The action's lint step. Its inputs come as variables, so that none can become shell code.
set -euo pipefail

lint=("${LINT_BINARY:-$RUNNER_TEMP/skillbridge/bin/skillbridge}" lint "--profile=$LINT_PROFILE" "--fail-on=$LINT_FAIL_ON")
[ -z "$LINT_POLICY" ] || lint+=("--policy=$LINT_POLICY")
[ -z "$LINT_RULES" ] || lint+=("--rules=$LINT_RULES")
if [ -n "${LINT_BASE:-}" ]; then
  # A checkout has one commit by default. If this fails too, lint says what to fetch.
  git cat-file -e "$LINT_BASE^{commit}" 2>/dev/null || git fetch --quiet --no-tags --depth=1 origin -- "$LINT_BASE" || true
  lint+=("--base=$LINT_BASE")
fi
paths=(--)
while IFS= read -r path; do
  [ -z "$path" ] || paths+=("$path")
done <<<"$LINT_PATHS"

# The reports are written whether or not lint passes. The last run gives the verdict.
"${lint[@]}" --format markdown "${paths[@]}" >>"$GITHUB_STEP_SUMMARY" 2>/dev/null || true
if [ -n "$LINT_SARIF_FILE" ]; then
  mkdir -p -- "$(dirname -- "$LINT_SARIF_FILE")"
  "${lint[@]}" --format sarif "${paths[@]}" >"$LINT_SARIF_FILE" 2>/dev/null || [ -s "$LINT_SARIF_FILE" ] || rm -f -- "$LINT_SARIF_FILE"
fi
exec "${lint[@]}" --format github "${paths[@]}"
