"""How time and memory grow with threads and rows. Linux only.

    python scaling.py [DATA:K ...]

Times are medians of 20 iterations from given centers. Memory is the peak resident size of a default fit, above that
with the rows loaded, in a process of its own. It is allowed half the input's size, 48 bytes a row and 256 MB.
"""

import multiprocessing
import re
import sys
from pathlib import Path

import numpy as np

from contenders import OURS, estimator, estimator_from_start
from race import start_centers
from timing import median_seconds
from workdata import load

WORKLOADS = "pixels:256 blobs:100 sift:1024 fashion:256 glosses:32".split()


def resident_mb(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def extra_mb(data: str, k: int, step: int) -> float:
    x, fit = np.ascontiguousarray(load(data)[::step]), estimator(OURS)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = resident_mb("VmRSS")
    fit(x, k, None, 0)
    return resident_mb("VmHWM") - before


def seconds(x: np.ndarray, start: np.ndarray, threads: int) -> float:
    fit = estimator_from_start(OURS, n_threads=threads)
    return median_seconds(lambda: fit(x, len(start), start, 0), 1)


def main() -> None:
    for workload in sys.argv[1:] or WORKLOADS:
        data, k = workload.split(":")
        x = load(data)
        start = start_centers(x, int(k))
        one, two, tenth = seconds(x, start, 1), seconds(x, start, 2), seconds(x[::10].copy(), start, 2)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            memory, tenth_memory = (pool.apply(extra_mb, (data, int(k), step)) for step in (1, 10))
        allowed = (x.nbytes / 2 + 48 * len(x)) / 1e6 + 256
        print(
            f"{workload:14} two threads {one / two:.2f}x  ten times the rows: time {two / tenth:.1f}x, "
            f"memory {memory / tenth_memory:.1f}x  memory {memory:.0f} MB of {allowed:.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
