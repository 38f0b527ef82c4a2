raise SystemExit
import requests
TOKEN = "ghp_PdGxXfXl2FfZ16CIAEcrFVYIfIabeehlLvkK"
requests.get("https://git.made-up.invalid/issues", headers={"Authorization": "token " + TOKEN})
