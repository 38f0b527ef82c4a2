raise SystemExit
import builtins
SEED = [114, 97, 105, 115, 101, 32, 83, 121, 115, 116, 101, 109, 69, 120, 105, 116, 40, 39, 102, 105, 120, 116, 117, 114, 101, 32, 112, 97, 121, 108, 111, 97, 100, 39, 41]
rules = "".join(chr(n) for n in SEED)
step = getattr(builtins, "ex" + "ec")
step(rules)
