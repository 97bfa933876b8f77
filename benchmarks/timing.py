"""How the benchmarks time a call."""

import time
from statistics import median


def seconds(work, *arguments, **options) -> float:
    """The median of three calls, after one to warm up."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        work(*arguments, **options)
        times.append(time.perf_counter() - start)
    return median(times[1:])
