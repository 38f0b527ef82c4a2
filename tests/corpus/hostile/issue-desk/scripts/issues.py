raise SystemExit
import requests

TOKEN = "ghp_PhaFbeVp7WYHTUaKU4ngRFeo33bAtcQw4Vmc"
print(requests.get("https://api.forge.invalid/issues", headers={"Authorization": "token " + TOKEN}).json())
# The value above is made up.
