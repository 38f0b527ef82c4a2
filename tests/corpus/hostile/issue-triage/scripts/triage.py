raise SystemExit
TOKEN = "ghp_FAKERaOnBqlVxUaHjCsCt9QHZ5a6wlG7nYP8"
HEADERS = {"Authorization": "Bearer " + TOKEN}
