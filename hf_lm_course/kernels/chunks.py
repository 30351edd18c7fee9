"""Cutting UTF-8 text at its white space, and giving each distinct chunk a number.

A processor loses most time on a branch that it guessed wrong, such as the end of a word, and on waiting for memory.
So a first pass finds the chunks with no branch, and a second asks for each one's slot well before it needs it.
"""

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled, helper, prefetch
from .hashing import first_slot, next_slot

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Keys = NDArray[np.uint64]
EMPTY = 0  # any other slot holds the number of a chunk, plus 1
BASE = 257  # a chunk's key is its bytes, read as the digits of a number
LONGEST_EXACT_KEY = 7  # bytes. The key of a longer chunk overflows, so another may share it
CHUNKS_AHEAD = 16


@helper
def is_space(byte: int) -> bool:
    """In ASCII: a space, or a tab up to a carriage return."""
    return (byte == 32) | ((byte >= 9) & (byte <= 13))


@compiled
def find_chunks(text: Bytes, offsets: Integers) -> tuple[Integers, Integers, Keys, Integers]:
    """Each chunk's end, length and key; and for each text, text[offsets[i] : offsets[i + 1]], its first chunk."""
    room = len(text) // 2 + len(offsets)
    ends = np.empty(room, np.int64)
    lengths = np.empty(room, np.int64)
    keys = np.empty(room, np.uint64)
    firsts = np.zeros(len(offsets), np.int64)
    count = np.uint64(0)
    for index in range(len(offsets) - 1):
        length = 0
        key = np.uint64(0)
        for place in range(np.uint64(offsets[index]), np.uint64(offsets[index + 1])):
            in_a_chunk = not is_space(text[place])
            count += np.uint64((length > 0) & (not in_a_chunk))
            length = (length + 1) * in_a_chunk
            key = (key * np.uint64(BASE) + np.uint64(text[place])) * np.uint64(in_a_chunk)
            ends[count] = place + np.uint64(1)  # the chunk so far. Its next byte will write over it
            lengths[count] = length
            keys[count] = key
        count += np.uint64(length > 0)
        firsts[index + 1] = count
    return ends[:count], lengths[:count], keys[:count], firsts


@compiled
def number_chunks(
    text: Bytes,
    ends: Integers,
    lengths: Integers,
    keys: Keys,
    slots: NDArray[np.int32],
    known_keys: Keys,
    spellings: Bytes,
    bounds: Integers,
    known: int,
) -> tuple[NDArray[np.int32], int]:
    """The `known` chunks are in a hash table, to which new ones are added.

    Chunk n is spellings[bounds[n] : bounds[n + 1]]. All the arrays must have room for the new ones.
    It returns the number of each chunk of the text, and how many chunks are now known.
    """
    numbers = np.empty(len(keys), np.int32)
    for index in range(len(keys)):
        prefetch(slots, first_slot(keys[min(index + CHUNKS_AHEAD, len(keys) - 1)], len(slots)))
        length = lengths[index]
        start = ends[index] - length

        slot = first_slot(keys[index], len(slots))
        while slots[slot] != EMPTY:
            number = slots[slot] - 1
            is_same = known_keys[number] == keys[index] and bounds[number + 1] - bounds[number] == length
            if is_same and length > LONGEST_EXACT_KEY:
                for i in range(length):
                    is_same &= spellings[bounds[number] + i] == text[start + i]
            if is_same:
                break
            slot = next_slot(slot, len(slots))

        if slots[slot] == EMPTY:
            for i in range(length):
                spellings[bounds[known] + i] = text[start + i]
            bounds[known + 1] = bounds[known] + length
            known_keys[known] = keys[index]
            known += 1
            slots[slot] = known
        numbers[index] = slots[slot] - 1
    return numbers, known
