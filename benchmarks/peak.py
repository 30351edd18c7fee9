"""The most that this machine does of each kind of work, through its libraries' own routines."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from hf_lm_course.tasks.pretraining.preset_choice import operations_per_second

TRIES = 20
CORES = torch.get_num_threads()
rng = np.random.default_rng(0)


def per_second(work: Callable[[], object], amount: float, threads: int = CORES) -> float:
    """Each thread does all the work."""
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(TRIES):
            began = time.perf_counter()
            list(pool.map(lambda _: work(), range(threads)))
            seconds.append(time.perf_counter() - began)
    return threads * amount / min(seconds)


flops = max(operations_per_second(torch.device("cpu")) for _ in range(TRIES))
print(f"matrix products: {flops / 1e9:.0f} GFLOP/s")

weights = rng.random((10_000, 128), np.float32)
with threadpool_limits(1):
    speed = per_second(lambda: [weights @ weights[0] for _ in range(100)], 100 * weights.nbytes, threads=1)
print(f"one core, reading 5 MB of weights for a vector: {speed / 1e9:.1f} GB/s")

table = np.ones(2**26, np.int64)
places = rng.integers(len(table), size=2**22)
print(f"random reads in 512 MB: {per_second(lambda: table.take(places), len(places)) / 1e6:.0f} million/s")

keys = places[: 2**19]
print(f"sorting blocks of half a million keys: {per_second(keys.argsort, len(keys)) / 1e6:.0f} million/s")
