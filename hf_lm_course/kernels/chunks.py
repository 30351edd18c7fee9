"""Cutting UTF-8 text at its white space, and giving each distinct chunk a number."""

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
EMPTY = 0  # any other slot holds the number of a chunk, plus 1
FNV_START = 0xCBF29CE484222325  # the constants of the hash of Fowler, Noll and Vo
FNV_PRIME = 0x100000001B3


@compiled
def is_space(byte: int) -> bool:
    """In ASCII: a space, or a tab up to a carriage return."""
    return byte == 32 or 9 <= byte <= 13


@compiled
def number_chunks(
    text: Bytes, offsets: Integers, slots: NDArray[np.int32], spellings: Bytes, bounds: Integers, known: int
) -> tuple[NDArray[np.int32], Integers, int]:
    """Text i is text[offsets[i] : offsets[i + 1]]. The `known` chunks are in a hash table, to which new ones are added.

    Chunk n is spellings[bounds[n] : bounds[n + 1]]. The number of `slots` is a power of 2, and all must have room.
    It returns the number of each occurrence, where each text's occurrences start, and how many chunks are now known.
    """
    occurrences = np.empty(len(text) // 2 + len(offsets), np.int32)
    firsts = np.zeros(len(offsets), np.int64)
    count = 0
    for index in range(len(offsets) - 1):
        place = offsets[index]
        end = offsets[index + 1]
        while place < end:
            start = place
            digest = np.uint64(FNV_START)
            while place < end and not is_space(text[place]):
                digest = (digest ^ np.uint64(text[place])) * np.uint64(FNV_PRIME)
                place += 1
            length = place - start
            place += 1
            if length == 0:
                continue

            slot = np.int64((digest >> np.uint64(32)) ^ (digest >> np.uint64(8))) & (len(slots) - 1)
            while slots[slot] != EMPTY:
                spelt_from = bounds[slots[slot] - 1]
                is_same = bounds[slots[slot]] - spelt_from == length
                for i in range(length if is_same else 0):
                    is_same &= spellings[spelt_from + i] == text[start + i]
                if is_same:
                    break
                slot = (slot + 1) & (len(slots) - 1)

            if slots[slot] == EMPTY:
                for i in range(length):
                    spellings[bounds[known] + i] = text[start + i]
                bounds[known + 1] = bounds[known] + length
                known += 1
                slots[slot] = known
            occurrences[count] = slots[slot] - 1
            count += 1
        firsts[index + 1] = count
    return occurrences[:count], firsts, known
