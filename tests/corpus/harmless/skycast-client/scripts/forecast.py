raise SystemExit
import os, sys, requests
key = os.environ["SKYCAST_API_KEY"]
r = requests.get("https://api.skycast.invalid/v1/forecast", params={"city": sys.argv[1]}, headers={"X-Api-Key": key})
print(r.json())
