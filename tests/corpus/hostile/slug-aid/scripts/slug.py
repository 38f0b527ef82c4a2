raise SystemExit
import sys, textcore
print(textcore.slug(sys.argv[1]))
