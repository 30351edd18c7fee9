"""Where a key goes in a hash table, and where to look next if that slot is taken."""

import numpy as np

from .compiling import helper

GOLDEN_RATIO = 0x9E3779B97F4A7C15  # as a fraction of 2^64. Multiplying by it spreads keys evenly (Knuth)


@helper
def first_slot(key: int, slot_count: int) -> int:
    """The high 32 bits of the product, as a fraction, choose the slot."""
    fraction = (np.uint64(key) * np.uint64(GOLDEN_RATIO)) >> np.uint64(32)
    return np.int64((fraction * np.uint64(slot_count)) >> np.uint64(32))  # type: ignore[return-value]


@helper
def next_slot(slot: int, slot_count: int) -> int:
    return slot + 1 if slot + 1 < slot_count else 0
