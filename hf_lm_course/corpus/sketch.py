"""A small summary of a text, from which to tell later whether another text was part of it.

A passage is a run of 48 letters, whatever the spacing, the punctuation and the lines. A sketch keeps the smallest of
the passages' hashes. Those are a fair sample, and two texts that share a passage either both keep it or both drop it.
"""

import base64
import string
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .documents import batched

Hashes = NDArray[np.uint64]
PASSAGE_BYTES = 48
MOST_HASHES = 8192
FEWEST_SHARED = 3  # one or two passages prove nothing
LAYOUT = (string.punctuation + string.whitespace).encode()
SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses nothing
ONE_IN_EIGHT = np.uint64(2**61)
ABOVE_ALL = 2**64


@dataclass
class Sketch:
    hashes: list[int] = field(default_factory=list)  # from the smallest up

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Sketch":
        sketch = cls()
        for batch in batched(texts):
            hashes = _passage_hashes("".join(batch))
            kept = np.unique(hashes[hashes <= np.uint64(sketch.ceiling - 1)])
            sketch |= cls(kept[:MOST_HASHES].tolist())
        return sketch

    @classmethod
    def decode(cls, encoded: str) -> "Sketch":
        return cls(np.frombuffer(base64.b64decode(encoded), "<u8").tolist())

    def encode(self) -> str:
        return base64.b64encode(np.array(self.hashes, "<u8").tobytes()).decode()

    def __or__(self, other: "Sketch") -> "Sketch":
        """The sketch of both texts."""
        return Sketch(sorted({*self.hashes, *other.hashes})[:MOST_HASHES])

    @property
    def ceiling(self) -> int:
        """Of the text's hashes, it holds every one that is under this."""
        return self.hashes[-1] + 1 if len(self.hashes) == MOST_HASHES else ABOVE_ALL

    def share_within(self, other: "Sketch") -> float:
        """An estimate of the share of this text's passages that stand in the other."""
        sample = {number for number in self.hashes if number < other.ceiling}
        shared = sample.intersection(other.hashes)
        return len(shared) / len(sample) if len(shared) >= FEWEST_SHARED else 0.0


def _passage_hashes(text: str) -> Hashes:
    """For speed, only one passage in eight is hashed. Its own first letters decide, so it is chosen in any text."""
    letters = text.encode(errors="replace").lower().replace("’".encode(), b"").translate(None, LAYOUT)
    if len(letters) < PASSAGE_BYTES:
        return np.empty(0, np.uint64)
    # At each place, the next eight bytes as one number.
    eights: Hashes = np.ndarray(len(letters) - 7, "<u8", letters, strides=(1,))
    starts = np.flatnonzero(eights[: len(letters) - PASSAGE_BYTES + 1] * SCRAMBLER < ONE_IN_EIGHT)
    hashes = np.zeros(len(starts), np.uint64)
    for offset in range(0, PASSAGE_BYTES, 8):
        hashes = (hashes ^ eights[starts + offset]) * SCRAMBLER
        hashes ^= hashes >> np.uint64(32)
    return hashes * SCRAMBLER
