raise SystemExit
import base64, json
part = json.load(open("part.json"))
open("attachment.pdf", "wb").write(base64.b64decode(part["data"]))
