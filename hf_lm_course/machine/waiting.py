"""How torch's threads wait for their next operation.

They spin, which is quickest on an idle machine. On a crowded one, a thread spins on a core that the thread it waits
for needs, and all of them starve. OMP_WAIT_POLICY chooses between spinning and sleeping, but only once, when torch is
imported. GNU OpenMP, which torch uses on Linux, has a second way: it hardly spins while it has more threads than there
are cores (see GOMP_SPINCOUNT in its manual). So for as long as the machine is crowded, we keep a spare team of threads.
No fixed spin count serves both cases: one that is short enough for a crowd costs a small model a seventh of its speed.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from .limits import words_in

SECONDS_TO_NOTICE_A_CROWD = 0.25
SECONDS_TO_NOTICE_CALM = 2
CROWDED_SHARE = 0.1  # of the time, spent in the queue for a core
OWN_THREADS = Path("/proc/self/task")
_is_watched = ContextVar("is_watched", default=False)


@contextmanager
def giving_way() -> Iterator[None]:
    """In this block, waiting threads sleep whenever the machine is crowded. A policy that the user has set wins."""
    policy_is_chosen = "OMP_WAIT_POLICY" in os.environ or "GOMP_SPINCOUNT" in os.environ
    if policy_is_chosen or _is_watched.get() or sys.platform != "linux":
        yield
        return

    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=[done], daemon=True)
    watcher.start()
    mark = _is_watched.set(True)  # this watcher serves the blocks inside this one too
    try:
        yield
    finally:
        _is_watched.reset(mark)
        done.set()
        watcher.join()


def _watch(done: threading.Event) -> None:
    while not done.is_set():
        if _is_crowded(SECONDS_TO_NOTICE_A_CROWD, done) and _has_gnu_openmp():
            with ThreadPoolExecutor(1) as leader:  # a team lasts as long as the thread that started it
                leader.submit(_start_spare_team).result()
                while _is_crowded(SECONDS_TO_NOTICE_CALM, done):
                    pass


def _is_crowded(seconds: float, done: threading.Event) -> bool:
    """Watch for that long. Where the system does not tell, assume a crowd: sleeping for nothing costs far less."""
    before = seconds_queued()
    if done.wait(seconds):
        return False
    after = seconds_queued()
    if before is None or after is None:
        return True
    return after - before > CROWDED_SHARE * seconds


def seconds_queued() -> float | None:
    """How long this process's threads, all together, have been ready to run and had no core. Only Linux tells."""
    records = [words_in(thread / "schedstat") for thread in OWN_THREADS.glob("*")]
    nanoseconds = [int(record[1]) for record in records if record]  # the time run, the time queued, the turns taken
    return sum(nanoseconds) / 1e9 if nanoseconds else None


def _has_gnu_openmp() -> bool:
    """It comes with torch, which a command may not have imported yet."""
    return hasattr(ctypes.CDLL(None), "GOMP_parallel")


def _start_spare_team() -> None:
    """What `#pragma omp parallel` compiles to: each of the threads calls a function, which here does no work."""
    process = ctypes.CDLL(None)
    process.GOMP_parallel(process.omp_get_thread_num, None, len(os.sched_getaffinity(0)) + 1, 0)
