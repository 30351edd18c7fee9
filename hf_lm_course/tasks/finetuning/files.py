"""The files of a fine-tuning, and which of their records are held out."""

import random
from typing import NamedTuple

from ...common.locations import Location
from ...tokenization.words import key
from ..earlier_runs import SPLIT_SEED

MOST_HELD_OUT = 500


class Files(NamedTuple):
    """`target` is the other side, if the examples are pairs in two line-aligned files."""

    data: Location | None
    target: Location | None


class AllFiles(NamedTuple):
    training: Files
    valid: Files
    test: Files


def rows_to_hold_out(texts: list[str]) -> set[int]:
    """The rows of a tenth of the distinct texts. A text on both sides would make validation reward memory."""
    forms = [" ".join(key(text).split()) for text in texts]
    distinct = list(dict.fromkeys(forms))
    chosen = set(random.Random(SPLIT_SEED).sample(distinct, min(MOST_HELD_OUT, len(distinct) // 10)))
    return {row for row, form in enumerate(forms) if form in chosen}
