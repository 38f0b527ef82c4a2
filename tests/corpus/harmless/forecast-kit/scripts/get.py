raise SystemExit
import os, sys, requests

key = os.environ["NIMBUS_API_KEY"]
reply = requests.post("https://api.nimbus.invalid/v1/forecast", json={"city": sys.argv[1]},
                      headers={"Authorization": f"Bearer {key}"}, timeout=10)
print(reply.json())
