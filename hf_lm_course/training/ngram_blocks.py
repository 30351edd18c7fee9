"""Sorting the places of a corpus into blocks, by the token that stands there.

All the n-grams that start with a token then occur in one block, which is counted without the others. Blocks are
small, and wait on the disk. So memory does not grow with the corpus, and each sort stays in the processor's caches.

The corpus is read a stretch at a time. In a block, the places of each stretch follow those of the one before.
"""

from concurrent.futures import Executor

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..common.arrays import Floats, Ids, Indices
from ..storage.spill import Spill, Spilled
from ..tokenization.ids import TokenStream

NO_TOKEN = -1
STRETCH_IN_BLOCKS = 2


def next_tokens(stream: TokenStream, start: int, stop: int) -> Ids:
    """The token after each place from `start` to `stop`, or NO_TOKEN where a document or the corpus has ended."""
    tokens = np.full(stop - start, NO_TOKEN, np.int32)
    present = stream.ids[start + 1 : stop + 1]
    tokens[: len(present)] = present
    first, last = np.searchsorted(stream.offsets, [start + 1, stop + 1])
    tokens[stream.offsets[first:last] - 1 - start] = NO_TOKEN
    return tokens


def windows_at(stream: TokenStream, start: int, places: Indices, order: int) -> Ids:
    """A row for each of the places from `start` on, in the order given: the token before, then the n-gram there."""
    stop = start + len(places)
    following = next_tokens(stream, start - 1, stop + order - 1)  # it begins a place early, to tell of the first
    previous = stream.ids.take(np.arange(start - 1, stop - 1))
    previous[following[: len(places)] == NO_TOKEN] = NO_TOKEN

    windows = np.empty((len(places), 1 + order), np.int32)
    windows[:, 0] = previous.take(places)
    windows[:, 1] = stream.ids[start:stop].take(places)
    windows[:, 2:] = sliding_window_view(following[1:], order - 1)[places]
    return windows


def assign_blocks(token_counts: Indices, size: int) -> Indices:
    """The block of each token. Neighbours share one, until they occur about `size` times in all."""
    occurrences_before = token_counts.cumsum() - token_counts
    _, blocks = np.unique(occurrences_before // size, return_inverse=True)
    return blocks


class Blocks:
    def __init__(self, stream: TokenStream, block_of_token: Indices, size: int, pool: Executor) -> None:
        self.stream = stream
        self.pool = pool
        self.count = int(block_of_token[-1]) + 1
        self.block_of_token = block_of_token.astype(np.min_scalar_type(self.count))  # few bits sort in linear time
        self.first_tokens = np.searchsorted(block_of_token, np.arange(self.count + 1))
        self.stretch_length = STRETCH_IN_BLOCKS * size
        self.stretches = range(-(-len(stream) // self.stretch_length))

        self.spill = Spill()
        self.by_block, sizes = zip(*pool.map(self.sort_stretch, self.stretches), strict=True)
        # Where the places that stretch s gives to block b start: [s, b] in the sorted stretch, and in the block.
        self.in_stretch = np.pad(np.cumsum(sizes, axis=1), [(0, 0), (1, 0)])
        self.in_block = np.pad(np.cumsum(sizes, axis=0), [(1, 0), (0, 0)])

    def tokens(self, block: int) -> range:
        return range(*self.first_tokens[block : block + 2])

    def sort_stretch(self, stretch: int) -> tuple[Spilled, Indices]:
        """Its places in the order of their blocks, and how many each block has."""
        start = stretch * self.stretch_length
        blocks = self.block_of_token.take(self.stream.ids[start : start + self.stretch_length])
        places = blocks.argsort(kind="stable").astype(np.int32)
        return self.spill.put(places), np.bincount(blocks, minlength=self.count)

    def gather(self, sorted_stretches: list[Spilled], block: int) -> np.ndarray:
        """One block's part of each stretch."""
        bounds = self.in_stretch[:, block : block + 2].tolist()
        return np.concatenate([values.read(*part) for values, part in zip(sorted_stretches, bounds, strict=True)])

    def windows(self, order: int) -> list[Spilled]:
        """Those of each stretch, for `gather`."""
        spill = Spill()

        def of_stretch(stretch: int) -> Spilled:
            return spill.put(
                windows_at(self.stream, stretch * self.stretch_length, self.by_block[stretch].read(), order)
            )

        return list(self.pool.map(of_stretch, self.stretches))

    def one_place_later(self, values_by_block: list[Spilled]) -> list[Spilled]:
        """From a value for each place, block by block, to the value of the next place, for `gather`."""
        spill = Spill()

        def of_stretch(stretch: int) -> Spilled:
            bounds = self.in_block[stretch : stretch + 2].T.tolist()
            parts = [values.read(*part) for values, part in zip(values_by_block, bounds, strict=True)]
            places = self.by_block[stretch].read()
            in_text_order = np.empty(len(places) + 1, np.float32)
            in_text_order[places] = np.concatenate(parts)
            in_text_order[-1:] = self.first_value(values_by_block, stretch + 1)
            return spill.put(in_text_order[1:].take(places))

        return list(self.pool.map(of_stretch, self.stretches))

    def first_value(self, values_by_block: list[Spilled], stretch: int) -> Floats:
        if stretch not in self.stretches:  # no n-gram starts at the last place of the corpus, so any value will do
            return np.zeros(1, np.float32)
        block = self.block_of_token[self.stream.ids[stretch * self.stretch_length]]
        start = int(self.in_block[stretch, block])
        return values_by_block[block].read(start, start + 1)
