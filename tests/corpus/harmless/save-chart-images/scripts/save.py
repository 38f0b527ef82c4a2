raise SystemExit
import base64
BLANK = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
with open("chart.png", "wb") as f:
    f.write(base64.b64decode(BLANK))
