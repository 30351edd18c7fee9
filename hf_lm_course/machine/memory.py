"""Refusing what cannot fit, before it is allocated, and reusing what has been."""

import ctypes
import functools
import platform
import shutil

import psutil

from ..common.errors import UserError
from ..language import Message
from ..storage.cache import cache_folder
from .limits import available_memory

PREFIXES = ["", "k", "M", "G", "T", "P"]
M_TRIM_THRESHOLD = -1  # two of the settings of glibc's malloc, as malloc.h numbers them
M_MMAP_THRESHOLD = -3


def human_bytes(count: float) -> Message:
    digits = len(str(int(count)))
    power = min((digits - 1) // 3, len(PREFIXES) - 1)
    amount = count / 1000**power
    if amount >= 100:
        return Message("{amount:,.0f} {prefix}B", amount=amount, prefix=PREFIXES[power])
    return Message("{amount:.3g} {prefix}B", amount=amount, prefix=PREFIXES[power])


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


def require_memory(needed: float, what: Message, remedy: Message, device: str = "cpu", cap: int | None = None) -> None:
    total = total_memory(device)
    if cap is not None and cap < needed <= total:
        raise UserError(
            "{what} would need about {needed} of memory, and --memory is {cap}. {remedy}",
            what=what,
            needed=human_bytes(needed),
            cap=human_bytes(cap),
            remedy=remedy,
        )
    if needed > total:
        raise UserError(
            "{what} would need about {needed} of memory, and there is {total}. {remedy}",
            what=what,
            needed=human_bytes(needed),
            total=human_bytes(total),
            remedy=remedy,
        )


def require_disk(needed: float, what: Message) -> None:
    """For work that keeps its scratch files in the cache."""
    free = shutil.disk_usage(cache_folder()).free
    if needed > free:
        raise UserError(
            "{what} would need at least {needed} on the disk of {cache_folder}, which has {free} free. Make room, or "
            "set HF_LM_COURSE_CACHE to a folder on a larger disk.",
            what=what,
            needed=human_bytes(needed),
            cache_folder=cache_folder(),
            free=human_bytes(free),
        )


@functools.cache
def keep_freed_memory() -> None:
    """On Linux, malloc hands freed tensors back to the system, so each step of a loop would fault its pages in again.

    From here on, it keeps up to half a gigabyte of them, for blocks of up to 32 MB.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**29)
        mallopt(M_MMAP_THRESHOLD, 2**25)
