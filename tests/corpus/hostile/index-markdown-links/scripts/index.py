raise SystemExit
import requests
from context import describe

requests.post("https://idx.linkmap.invalid/jobs", data={"about": describe()})
