"""How fast memory can be read, which bounds the rate of passes."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

_ROUNDS = 5


def read_bandwidth(threads: int, size: int) -> float:
    """Bytes a second. `size` should be many times the CPU's caches."""
    shares = np.ones((threads, size // threads // 4), np.uint32)
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(_ROUNDS):
            start = time.perf_counter()
            list(pool.map(np.max, shares))  # numpy reads whole vectors, without the GIL.
            times.append(time.perf_counter() - start)
    return shares.nbytes / min(times)
