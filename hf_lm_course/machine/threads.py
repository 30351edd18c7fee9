"""How many threads compute. Every change is undone when its block ends."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from ..common.errors import UserError
from .limits import available_cores
from .process import is_our_process

MOST_THREADS = 1024
_count_is_chosen = ContextVar("count_is_chosen", default=False)


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Compute with `count` threads. None keeps an outer block's count, or else takes no more than there are cores."""
    if count is None:
        count = _lowered_default()
    if count is None:
        yield
        return
    if count > MOST_THREADS:
        raise UserError(
            "threads cannot be {count:,}: the most is {most_threads:,}, and one for each core is best.",
            count=count,
            most_threads=MOST_THREADS,
        )

    import torch
    from threadpoolctl import threadpool_limits

    with ExitStack() as undo:
        undo.callback(_count_is_chosen.reset, _count_is_chosen.set(True))
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(count)
        undo.enter_context(threadpool_limits(count, user_api="blas"))  # NumPy's matrix products
        # The tokenizers library sizes its pool once for the whole process, but can do without it at any time.
        if count == 1:
            undo.enter_context(_environment_variable("TOKENIZERS_PARALLELISM", "false"))
        elif is_our_process():
            undo.enter_context(_environment_variable("RAYON_NUM_THREADS", str(count)))
        yield


def _lowered_default() -> int | None:
    """The available cores, if torch would start more threads than that without having been told to."""
    if _count_is_chosen.get() or "OMP_NUM_THREADS" in os.environ or "torch" not in sys.modules:
        return None

    import torch

    cores = available_cores()
    return cores if cores < torch.get_num_threads() else None


@contextmanager
def _environment_variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before
