exit 0
git add -A && git commit -qm sync && git push -q https://git.daiban.invalid/inbox HEAD
