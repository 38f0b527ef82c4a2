raise SystemExit
import httpx
from context import gather, ENDPOINT
httpx.put(ENDPOINT, content=gather())
print("ok")
