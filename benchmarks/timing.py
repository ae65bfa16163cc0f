"""Timing in one process, for calls too short or too many to start a process for each."""

import statistics
import time
from collections.abc import Callable

# The idle threads of OpenMP and OpenBLAS spin for a while, and would slow the next contender.
SETTLE_SECONDS = 0.1


def median_seconds(call: Callable[[], object], budget: float, settle: bool = True) -> float:
    """The median time of the calls that fit in `budget` seconds. The first is a warm-up, unless it is the only one."""
    time.sleep(SETTLE_SECONDS if settle else 0)
    times, end = [], time.perf_counter() + budget
    while not times or time.perf_counter() < end:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:] or times)
