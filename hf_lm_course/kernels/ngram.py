"""Finding n-grams in hash tables. models/ngram.py has the layout of the arrays, and the plain way to search them.

A table is far larger than the processor's caches, so nearly all the time goes into waiting for memory. Each loop here
therefore asks for a whole batch of addresses before it reads the first.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled, prefetch

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Slots = NDArray[np.uint32]  # each holds a node, or EMPTY
ABSENT = -1
EMPTY = 0  # node 0 is a unigram, and those need no table
BATCH = 64
GOLDEN_RATIO = 0x9E3779B97F4A7C15  # as a fraction of 2^64. Multiplying by it spreads keys evenly (Knuth)


@compiled
def first_slot(key: int, slot_count: int) -> int:
    """The high 32 bits of the product, as a fraction, choose the slot."""
    fraction = (np.uint64(key) * np.uint64(GOLDEN_RATIO)) >> np.uint64(32)
    return np.int64((fraction * np.uint64(slot_count)) >> np.uint64(32))  # type: ignore[return-value]


@compiled
def next_slot(slot: int, slot_count: int) -> int:
    return slot + 1 if slot + 1 < slot_count else 0


@compiled
def fill(slots: Slots, keys: Integers, start: int, stop: int) -> None:
    """Put each node from `start` to `stop` in the first empty slot from its key's own."""
    for node in range(start, stop):
        ahead = min(node + BATCH, stop - 1)
        prefetch(slots, first_slot(keys[ahead], len(slots)))
        slot = first_slot(keys[node], len(slots))
        while slots[slot] != EMPTY:
            slot = next_slot(slot, len(slots))
        slots[slot] = node


@compiled
def find(slots: Slots, keys: Integers, key: int) -> int:
    slot = first_slot(key, len(slots))
    while slots[slot] != EMPTY:
        node = np.int64(slots[slot])
        if keys[node] == key:
            return node  # type: ignore[return-value]
        slot = next_slot(slot, len(slots))
    return ABSENT


@compiled
def extend(
    slots: Slots,
    keys: Integers,
    log_probs: Floats,
    backoffs: Floats,
    vocab_size: int,
    tokens: NDArray[np.int32],
    contexts: Integers,
    scores: Floats,
) -> Integers:
    """Go up one order: the node of each context followed by its token. `scores` move up too, in place."""
    nodes = np.full(len(tokens), ABSENT)
    places = np.flatnonzero(contexts != ABSENT)
    wanted = np.empty(BATCH, np.int64)
    for start in range(0, len(places), BATCH):
        batch = places[start : start + BATCH]
        for index, place in enumerate(batch):
            wanted[index] = (contexts[place] + 1) * vocab_size + tokens[place]
            prefetch(slots, first_slot(wanted[index], len(slots)))
        for index, place in enumerate(batch):
            likely_node = slots[first_slot(wanted[index], len(slots))]
            prefetch(keys, likely_node)
            prefetch(log_probs, likely_node)
            prefetch(backoffs, contexts[place])
        for index, place in enumerate(batch):
            node = find(slots, keys, wanted[index])
            nodes[place] = node
            if node == ABSENT or math.isnan(log_probs[node]):
                scores[place] += backoffs[contexts[place]]
            else:
                scores[place] = log_probs[node]
    return nodes
