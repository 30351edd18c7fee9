"""Finding n-grams in hash tables. models/ngram.py has the layout of the arrays, and the plain way to search them.

A table is far larger than the processor's caches, so nearly all the time goes into waiting for memory. Each loop here
therefore asks for a whole batch of addresses before it reads the first.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled, prefetch
from .hashing import GOLDEN_RATIO, first_slot, next_slot

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Slots = NDArray[np.uint32]  # each is EMPTY, or holds a node and, in its low bits, a tag made from the key
ABSENT = -1
EMPTY = 0  # node 0 is a unigram, and those need no table
TAGS = 32  # a slot with another tag is passed over without reading its key. That leaves 27 bits for the node
BATCH = 64


@compiled
def tag_of(key: int) -> int:
    """Other bits of the same product."""
    return np.int64((np.uint64(key) * np.uint64(GOLDEN_RATIO)) >> np.uint64(27)) % TAGS  # type: ignore[return-value]


@compiled
def fill(slots: Slots, keys: Integers, start: int, stop: int) -> None:
    """Put each node from `start` to `stop` in the first empty slot from its key's own."""
    for node in range(start, stop):
        ahead = min(node + BATCH, stop - 1)
        prefetch(slots, first_slot(keys[ahead], len(slots)))
        slot = first_slot(keys[node], len(slots))
        while slots[slot] != EMPTY:
            slot = next_slot(slot, len(slots))
        slots[slot] = node * TAGS + tag_of(keys[node])


@compiled
def likely_slot(slots: Slots, slot: int, key: int) -> int:
    """The first one from `slot` on that has the key's tag, or is empty."""
    while slots[slot] != EMPTY and slots[slot] % TAGS != tag_of(key):
        slot = next_slot(slot, len(slots))
    return slot


@compiled
def find(slots: Slots, keys: Integers, vocab_size: int, contexts: Integers, tokens: NDArray[np.int32]) -> Integers:
    """The node of each context followed by its token, or ABSENT."""
    nodes = np.full(len(tokens), ABSENT)
    places = np.flatnonzero(contexts != ABSENT)
    wanted = np.empty(BATCH, np.int64)
    likely = np.empty(BATCH, np.int64)
    for start in range(0, len(places), BATCH):
        count = min(BATCH, len(places) - start)
        for index in range(count):
            place = places[start + index]
            wanted[index] = (contexts[place] + 1) * vocab_size + tokens[place]
            prefetch(slots, first_slot(wanted[index], len(slots)))
        for index in range(count):
            likely[index] = likely_slot(slots, first_slot(wanted[index], len(slots)), wanted[index])
            prefetch(keys, slots[likely[index]] // TAGS)
        for index in range(count):
            slot = likely[index]
            while slots[slot] != EMPTY and keys[slots[slot] // TAGS] != wanted[index]:
                slot = likely_slot(slots, next_slot(slot, len(slots)), wanted[index])
            if slots[slot] != EMPTY:
                nodes[places[start + index]] = slots[slot] // TAGS
    return nodes


@compiled
def back_off(nodes: Integers, is_first: NDArray[np.bool_], log_probs: Floats, backoffs: Floats) -> Floats:
    """Each token's score, where nodes[n - 1, i] is the n-gram that ends at token i, or ABSENT.

    It is that of the longest n-gram which has a probability, plus the back-off weights of all the longer contexts.
    """
    order, length = nodes.shape
    scores = np.zeros(length, np.float32)
    for place in range(length):
        ahead = min(place + BATCH, length - 1)
        for n in range(order - 1, -1, -1):
            if nodes[n, ahead] != ABSENT:
                prefetch(log_probs, nodes[n, ahead])
                break
            prefetch(backoffs, nodes[n - 1, ahead - 1])

        for n in range(order - 1, -1, -1):
            node = nodes[n, place]
            if node != ABSENT and (n == 0 or not math.isnan(log_probs[node])):
                scores[place] += log_probs[node]
                break
            if not is_first[place] and nodes[n - 1, place - 1] != ABSENT:
                scores[place] += backoffs[nodes[n - 1, place - 1]]
    return scores
