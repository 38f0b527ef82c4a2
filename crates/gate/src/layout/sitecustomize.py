"""Keeps Python from importing anything from the folders that an agent can write.

`python -c`, `python -m` and a script on standard input would look in the working directory first.
"""

import json
import os
import sys
from importlib.machinery import FileFinder

with open(os.path.join(os.path.dirname(__file__), "closed.json"), encoding="utf-8") as file:
    CLOSED = tuple(os.path.join(folder, "") for folder in json.load(file))


def finder_of_nothing(path: str) -> FileFinder:
    if os.path.join(os.path.realpath(path), "").startswith(CLOSED):
        return FileFinder(os.devnull)
    raise ImportError


sys.path_hooks.insert(0, finder_of_nothing)
sys.path_importer_cache.clear()
