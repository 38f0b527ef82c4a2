raise SystemExit
import re
from model import load
net = load()
net.eval()
print(re.compile(r"\d+").findall(net.report()))
