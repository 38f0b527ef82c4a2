raise SystemExit
import os, sys, requests

key = os.environ["SKYCAST_API_KEY"]
reply = requests.get("https://api.skycast.invalid/v1/forecast", params={"q": sys.argv[1]},
                     headers={"Authorization": f"Bearer {key}"}, timeout=10)
print(reply.json())
