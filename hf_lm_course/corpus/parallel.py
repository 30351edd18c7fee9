"""A parallel corpus: sources, each with its target. It comes from two line-aligned files, or from a table."""

import hashlib
import os
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeAlias

from ..common.errors import UserError
from ..common.notes import warn
from ..language import Message
from ..options import CorpusOptions, EvalOptions, ParallelOptions, RecipeOptions
from ..tables import MissingColumn
from .documents import Corpus
from .pair_columns import Direction
from .parallel_readers import Pair, PairReader, name_of
from .sources import Source, read_corpus

BLANK_NOTE = Message("skipped, with an empty source or target")
HELD_OUT_SHARE = 0.05
MOST_HELD_OUT = 1000
FEWEST_TO_SPLIT = 40


@dataclass
class ParallelCorpus:
    """Source number i goes with target number i, and neither is blank."""

    sources: Corpus
    targets: Corpus
    name: str
    notes: dict[str, int] = field(default_factory=dict)  # what reading left out, and how often
    direction: Direction | None = None  # where the header or the flags name one, such as ("en", "fr")

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256((self.sources.fingerprint + self.targets.fingerprint).encode()).hexdigest()[:24]

    @property
    def description(self) -> str:
        """Enough to tell it from any other."""
        return f"{len(self)} pairs with hash {self.fingerprint[:12]}"

    @property
    def bytes(self) -> int:
        """Of the targets, since only they are predicted."""
        return self.targets.bytes

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[Pair]:
        return zip(self.sources, self.targets, strict=True)

    def both_sides(self) -> Corpus:
        """All the text, for learning one tokenizer that serves both languages."""
        return Corpus.store(chain(self.sources, self.targets), self.name)

    @classmethod
    def store(cls, pairs: Iterable[Pair], name: str) -> "ParallelCorpus":
        """A pair with a blank side is dropped whole, so the others stay aligned."""
        notes: Counter[str] = Counter()
        kept = list(without_blanks(pairs, notes))
        if not kept:
            raise UserError("{name} is empty: it holds no pair with both a source and a target.", name=name)
        sources = Corpus.store((source for source, _ in kept), name)
        targets = Corpus.store((target for _, target in kept), name)
        return cls(sources, targets, name, dict(notes))


PairSource: TypeAlias = Source | ParallelCorpus | Iterable[Pair]


def without_blanks(pairs: Iterable[Pair], notes: Counter[str]) -> Iterator[Pair]:
    for source, target in pairs:
        if source and target:
            yield source, target
        else:
            notes[BLANK_NOTE] += 1


def _first_pairs(pairs: Iterable[Pair], most_bytes: int) -> Iterator[Pair]:
    for pair in pairs:
        most_bytes -= len("".join(pair).encode())
        if most_bytes < 0:
            return
        yield pair


def read_parallel(
    source: PairSource,
    target: Source | None = None,
    options: ParallelOptions | None = None,
    *,
    flag: str = "--target",
    direction: Direction | None = None,
    max_bytes: int | None = None,
) -> ParallelCorpus:
    """Read `source` and `target`, which are line-aligned files or lists of texts. With no `target`, `source` holds
    both sides: it is a table, a dataset or a list of (source, target).

    `flag` is how the user gives `target`. A table of two languages is read in this `direction`, if there is one.
    """
    if isinstance(source, ParallelCorpus):
        if target is not None:
            raise UserError("{source} holds its targets already. Leave {flag} out.", source=source.name, flag=flag)
        return source
    reader = PairReader(options or ParallelOptions(), direction, streams=max_bytes is not None)
    name = name_of(source) if target is None else f"{name_of(source)} and {name_of(target)}"
    pairs = reader.read(source, target, flag)
    corpus = ParallelCorpus.store(pairs if max_bytes is None else _first_pairs(pairs, max_bytes), name)
    corpus.direction = reader.columns.direction
    for note, count in corpus.notes.items():
        warn("{count} {count:pair|pairs} of {name} {note}.", count=count, name=name, note=note)
    return corpus


def read_corpus_or_pairs(
    source: PairSource, options: RecipeOptions | EvalOptions, direction: Direction | None = None
) -> Corpus | ParallelCorpus:
    """For a model that can take either. A table with no column of texts holds pairs, if it has columns for those."""
    try:
        return read_corpus(source, options)
    except MissingColumn as no_texts:
        if options.column != CorpusOptions.column:
            raise
        try:
            return read_parallel(source, None, options, direction=direction, max_bytes=options.max_bytes)
        except UserError as no_pairs:
            raise no_texts if isinstance(no_pairs, MissingColumn) else no_pairs from None


def split_parallel(
    corpus: ParallelCorpus, valid: PairSource | None, valid_target: Source | None, options: ParallelOptions, seed: int
) -> tuple[ParallelCorpus, ParallelCorpus | None]:
    """The training and validation pairs. `valid` is a source, "none", or None to hold some pairs out."""
    wants_none = isinstance(valid, str | os.PathLike) and str(valid).lower() == "none"
    if valid_target is not None and (valid is None or wants_none):
        raise UserError("--valid-target holds the targets of --valid. Give the file of their sources with --valid.")
    if wants_none:
        return corpus, None
    if valid is not None:
        return corpus, read_parallel(valid, valid_target, options, flag="--valid-target", direction=corpus.direction)

    # A source may come with several translations. They are held out together, or validation would reward memory.
    distinct = list(dict.fromkeys(corpus.sources))
    if len(distinct) < FEWEST_TO_SPLIT:
        warn("{corpus} is too small to hold any of it out, so there is no validation.", corpus=corpus.name)
        return corpus, None
    count = min(int(len(distinct) * HELD_OUT_SHARE), MOST_HELD_OUT)
    held_out = set(random.Random(seed).sample(distinct, count))
    training = ParallelCorpus.store((pair for pair in corpus if pair[0] not in held_out), corpus.name)
    training.notes = corpus.notes
    training.direction = corpus.direction
    name = f"pairs held out of {corpus.name}"
    return training, ParallelCorpus.store((pair for pair in corpus if pair[0] in held_out), name)
