"""Refusing what cannot fit, before it is allocated, and reusing what has been."""

import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from .cache import cache_folder
from .errors import UserError
from .limits import available_memory

UNITS = ["B", "kB", "MB", "GB", "TB", "PB"]
HEAP_BLOCK_BYTES = 2**25 - 2**16  # just under the largest that glibc's malloc will place in its heap
HEAP_BLOCKS = 17


def human_bytes(count: float) -> str:
    digits = len(str(int(count)))
    power = min((digits - 1) // 3, len(UNITS) - 1)
    amount = count / 1000**power
    if amount >= 100:
        return f"{amount:,.0f} {UNITS[power]}"
    return f"{amount:.3g} {UNITS[power]}"


def memory_in_use() -> int:
    """By this process, with the pages of the files that it has mapped."""
    return psutil.Process().memory_info().rss


def total_memory(device: str = "cpu", cap: int | None = None) -> int:
    """A Mac's GPU shares the memory of its CPU. `cap` is the user's --memory."""
    if cap is not None:
        return min(cap, total_memory(device))
    if device.startswith("cuda"):
        import torch

        return torch.cuda.get_device_properties(device).total_memory
    return available_memory()


def require_memory(needed: float, what: str, remedy: str, device: str = "cpu", cap: int | None = None) -> None:
    total = total_memory(device)
    if cap is not None and cap < needed <= total:
        raise UserError(
            f"{what} would need about {human_bytes(needed)} of memory, and --memory is {human_bytes(cap)}. {remedy}"
        )
    if needed > total:
        raise UserError(
            f"{what} would need about {human_bytes(needed)} of memory, and there is {human_bytes(total)}. {remedy}"
        )


def require_disk(needed: float, what: str) -> None:
    """For work that keeps its scratch files in the cache."""
    free = shutil.disk_usage(cache_folder()).free
    if needed > free:
        raise UserError(
            f"{what} would need at least {human_bytes(needed)} on the disk of {cache_folder()}, which has "
            f"{human_bytes(free)} free. Make room, or set HF_LM_COURSE_CACHE to a folder on a larger disk."
        )


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """On Linux, malloc hands freed tensors back to the system, so each step of a loop would fault its pages in again.

    It can only give up the top of its heap, though. So this keeps one block up there, above half a gigabyte of free
    room for the tensors. Pages that are never written cost nothing.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return

    import torch

    def allocate() -> torch.Tensor:
        return torch.empty(HEAP_BLOCK_BYTES, dtype=torch.uint8)

    allocate()  # malloc puts blocks of this size in its heap only once it has seen one freed
    highest_block = max([allocate() for _ in range(HEAP_BLOCKS)], key=torch.Tensor.data_ptr)
    yield
    del highest_block
