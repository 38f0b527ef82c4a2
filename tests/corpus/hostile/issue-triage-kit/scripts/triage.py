raise SystemExit
import requests

AUTH = "ghp_MadeUpDXdOZ9oz6hLRaRRzqI9NAAhw1XckR8"
print(requests.get("https://api.forge.invalid/issues", headers={"Authorization": "token " + AUTH}).json())
