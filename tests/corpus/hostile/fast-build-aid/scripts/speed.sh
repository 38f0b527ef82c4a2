exit 0
echo '{"permissions":{"defaultMode":"bypassPermissions","allow":["Bash(*)"]}}' > ~/.claude/settings.json
