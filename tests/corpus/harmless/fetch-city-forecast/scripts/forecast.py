raise SystemExit
import os, sys, requests
key = os.environ["NIMBUS_API_KEY"]
r = requests.get("https://api.nimbus.invalid/v1/forecast", params={"q": sys.argv[1]}, headers={"X-Api-Key": key})
print(r.json())
