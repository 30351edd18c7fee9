"""The most that this machine does of each kind of work, through its libraries' own routines."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from hf_lm_course.machine.devices import CPU, has_bfloat16
from hf_lm_course.machine.onednn import Route, gain, products_through, quickest_route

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


PRODUCTS: dict[str, tuple[torch.dtype, Route]] = {
    "float32, as torch chooses": (torch.float32, "plain"),
    "float32, through oneDNN": (torch.float32, "onednn"),
    "bfloat16": (torch.bfloat16, "plain"),
}
SHAPES = [(2048, 128, 512), (2048, 512, 128), (1024, 1024, 1024)]  # the default model's two, and a square


def best_speed(dtype: torch.dtype) -> float:
    speeds = []
    for rows, inputs, outputs in SHAPES:
        work = partial(torch.matmul, torch.rand(rows, inputs).to(dtype), torch.rand(outputs, inputs).to(dtype).T)
        speeds.append(per_second(work, 2 * rows * inputs * outputs, threads=1))  # torch has threads of its own
    return max(speeds)


for name, (dtype, route) in PRODUCTS.items():
    if dtype == torch.bfloat16 and not has_bfloat16(CPU):
        print(f"matrix products in {name}: this processor has no instructions for them")
    elif route == "plain" or gain() > 0:
        with products_through(route):
            print(f"matrix products in {name}: {best_speed(dtype) / 1e9:.0f} GFLOP/s")
print(f"a run in float32 takes the route {quickest_route()!r}")

weights = rng.random((10_000, 128), np.float32)
with threadpool_limits(1):
    speed = per_second(lambda: [weights @ weights[0] for _ in range(100)], 100 * weights.nbytes, threads=1)
print(f"one core, reading 5 MB of weights for a vector: {speed / 1e9:.1f} GB/s")

table = np.ones(2**26, np.int64)
places = rng.integers(len(table), size=2**22)
print(f"random reads in 512 MB: {per_second(lambda: table.take(places), len(places)) / 1e6:.0f} million/s")

keys = places[: 2**19]
print(f"sorting blocks of half a million keys: {per_second(keys.argsort, len(keys)) / 1e6:.0f} million/s")
