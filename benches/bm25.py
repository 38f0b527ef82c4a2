"""A peer for routing: bm25s ranks the same skills. It prints its median ms for a message, and its peak MB."""

import json
import statistics
import sys
import time
from pathlib import Path

import bm25s  # type: ignore[import-not-found]


def main(root: Path, messages: list[str]) -> None:
    index = bm25s.BM25()
    texts = [file.read_text(errors="replace") for file in root.glob("*/SKILL.md")]
    index.index(bm25s.tokenize(texts, show_progress=False), show_progress=False)
    times: list[float] = []
    for message in messages * 5:
        started = time.perf_counter()
        index.retrieve(bm25s.tokenize(message, return_ids=False, show_progress=False), k=5, show_progress=False)
        times.append((time.perf_counter() - started) * 1000)
    # Not getrusage, whose peak begins at the parent's.
    kilobytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print(json.dumps([statistics.median(times), kilobytes * 1024 / 1e6]))


main(Path(sys.argv[1]), json.loads(sys.argv[2]))
