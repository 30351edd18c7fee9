"""`sample:sums`: additions as prompts and answers, written plainly, reversed, or with their steps."""

import random
import zlib
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from pathlib import Path

from ..common.errors import UserError
from ..common.json_values import to_json
from ..storage.cache import cache_folder
from ..storage.writing import write_text

DIGITS = 3
SIZES = {"train": 20_000, "valid": 500, "test": 500, "longer": 500}  # `longer` has one more digit


def plain(first: int, second: int) -> str:
    return str(first + second)


def reversed_digits(first: int, second: int) -> str:
    """The units come first, as they do when one works a sum out."""
    return plain(first, second)[::-1]


def with_steps(first: int, second: int) -> str:
    """Each column from the right, with its carry: 58+67 gives `8+7+0=15 5+6+1=12 #### 125`."""
    steps = []
    carry = 0
    for upper, lower in zip_longest(str(first)[::-1], str(second)[::-1], fillvalue="0"):
        total = int(upper) + int(lower) + carry
        steps.append(f"{upper}+{lower}+{carry}={total}")
        carry = total // 10
    return f"{' '.join(steps)} #### {first + second}"


WRITINGS: dict[str, Callable[[int, int], str]] = {
    "sample:sums": plain,
    "sample:sums-reversed": reversed_digits,
    "sample:sums-steps": with_steps,
}


def split_of(first: int, second: int) -> str:
    """a + b and b + a always fall in the same split."""
    tenth = zlib.crc32(f"{min(first, second)}+{max(first, second)}".encode()) % 10
    return {0: "test", 1: "valid"}.get(tenth, "train")


def _distinct_sums(split: str) -> Iterator[tuple[int, int]]:
    digits = DIGITS + 1 if split == "longer" else DIGITS
    rng = random.Random(split)
    seen = set()
    while True:
        terms = (rng.randrange(10 ** (digits - 1), 10**digits), rng.randrange(10 ** (digits - 1), 10**digits))
        if terms not in seen and split in ("longer", split_of(*terms)):
            seen.add(terms)
            yield terms


def names_sums(location: object) -> bool:
    return str(location).partition("@")[0] in WRITINGS


def sums_file(location: str) -> Path:
    """A table of `prompt` and `answer`. A split follows an @, as in sample:sums-steps@test."""
    name, _, split = location.partition("@")
    split = split or "train"
    if split not in SIZES:
        raise UserError(
            "{prefix}{name} has no split {split!r}, only {splits}.",
            prefix="",
            name=name,
            split=split,
            splits=", ".join(SIZES),
        )
    path = cache_folder() / "samples" / f"{name.removeprefix('sample:')}-{split}.jsonl"
    if not path.exists():
        sums = islice(_distinct_sums(split), SIZES[split])
        rows = [{"prompt": f"{first}+{second}=", "answer": WRITINGS[name](first, second)} for first, second in sums]
        write_text(path, "".join(to_json(row) + "\n" for row in rows))
    return path
