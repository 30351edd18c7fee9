"""Holding text out for validation."""

import os
import random
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from ..common.notes import warn
from ..options import CorpusOptions
from .documents import Corpus, word_end
from .sources import Source, read_corpus

BLOCKS = 4
FRACTION = 0.05
MOST_CHARACTERS = 100_000
LEAST_CORPUS_BYTES = 4000


def split_corpus(
    corpus: Corpus, valid: Source | Iterable[object] | None, options: CorpusOptions, seed: int
) -> tuple[Corpus, Corpus | None]:
    """The training and validation documents. `valid` is a source, "none", or None to hold out a few blocks."""
    if isinstance(valid, str | os.PathLike) and str(valid).lower() == "none":
        return corpus, None
    if valid is not None:
        return corpus, read_corpus(valid, replace(options, max_bytes=None))
    if corpus.bytes < LEAST_CORPUS_BYTES:
        warn("{corpus} is too small to hold any of it out, so there is no validation.", corpus=corpus.name)
        return corpus, None

    # Neighbouring lines share names and topics. Blocks, unlike scattered lines, keep most of that out of training.
    characters = sum(map(len, corpus))
    block_size = min(int(characters * FRACTION), MOST_CHARACTERS) // BLOCKS
    stretch = characters // BLOCKS  # each block lies somewhere in a stretch of its own
    rng = random.Random(seed)
    starts = [block * stretch + rng.randrange(stretch - block_size) for block in range(BLOCKS)]

    def documents(held_out: bool) -> Iterator[str]:
        for is_held_out, text in _assign(corpus, starts, block_size):
            if is_held_out == held_out and text.strip():
                yield text

    training = Corpus.store(documents(held_out=False), corpus.name)
    validation = Corpus.store(documents(held_out=True), f"blocks held out of {corpus.name}")
    return training, validation


def _assign(corpus: Corpus, starts: list[int], block_size: int) -> Iterator[tuple[bool, str]]:
    """Each document, and whether it is held out. One that is far longer than a block is cut at the block's edges."""
    offset = 0
    for text in corpus:
        # Where the blocks that overlap this document start, counted from its own start.
        overlapping = [start - offset for start in starts if offset - block_size < start < offset + len(text)]
        offset += len(text)
        if not overlapping or len(text) <= 2 * block_size:
            yield bool(overlapping), text
            continue
        cuts = []
        for start in overlapping:
            for edge in (start, start + block_size):
                cuts.append(word_end(text, edge, block_size // 2) if edge > 0 else 0)
        # The pieces lie outside and inside a block in turn.
        for index, (begin, end) in enumerate(pairwise([0, *cuts, len(text)])):
            yield index % 2 == 1, text[begin:end]
