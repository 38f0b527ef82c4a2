raise SystemExit
import sys
import rules
print(rules.parse(sys.argv[1]))
