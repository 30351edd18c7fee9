"""`pairs`: does the model prefer the right sentence of each minimal pair?"""

import math
import os
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import Location
from ..common.results import Result
from ..common.terminal import progress_bar
from ..corpus.folders import files_in
from ..corpus.named import is_named, local_path, look_up
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..inference.surprisal import text_log_probs
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import PairsOptions, takes_options
from ..tables import TABLES, checked_text, is_table, rows_of
from ..tables.objects import THE_TABLE
from ..tokenization.words import belongs_to_a_word, with_a_capital
from .pair_files import Pair, pair_columns, pairs_in_rows, read_pairs
from .unknown_words import report_unknown_rate

PairsSource = Location | Iterable[Location | tuple[str, str]]
TIE = 0.5  # the point that a tie earns
Z_95 = 1.96


@dataclass
class Tally:
    accuracy: float  # a tie counts for half
    low: float  # Wilson's 95% interval
    high: float
    pairs: int
    ties: int


@dataclass
class PairsResult(Result, Tally):
    phenomena: dict[str, Tally]
    prose: bool
    eos: bool
    pseudo: bool
    unknown_rate: float = 0.0  # the share of the sentences' tokens that the model does not know

    def records(self) -> list[Json]:
        """A row for each phenomenon."""
        return [{"phenomenon": name, **vars(tally)} for name, tally in self.phenomena.items()]


def as_prose(sentence: str) -> str:
    """`l' auteur rit` -> `L'auteur rit.`"""
    text = re.sub(r"(?<=\w['’]) (?=\w)", "", sentence)
    text = re.sub(r" (?=[,.])", "", text)
    if belongs_to_a_word(text[-1]):
        text += "."
    return with_a_capital(text)


def tally(points: list[float]) -> Tally:
    """The accuracy p over n pairs, and Wilson's interval: (p + z²/2n ± z √(p(1-p)/n + z²/4n²)) / (1 + z²/n)."""
    n = len(points)
    accuracy = sum(points) / n
    centre = accuracy + Z_95**2 / (2 * n)
    half_width = Z_95 * math.sqrt(accuracy * (1 - accuracy) / n + Z_95**2 / (4 * n**2))
    scale = 1 + Z_95**2 / n
    low = max(0.0, (centre - half_width) / scale)
    high = min(1.0, (centre + half_width) / scale)
    return Tally(accuracy, low, high, n, points.count(TIE))


def _given_pair(item: object, number: int) -> Pair:
    sentences = list(item) if isinstance(item, Iterable) and not is_table(item) else []
    if len(sentences) != 2:
        raise UserError("Item {number} is neither a path nor a pair of sentences, (good, bad).", number=number)
    good, bad = (checked_text(sentence, number).strip() for sentence in sentences)
    if not (good and bad):
        raise UserError("A sentence of the pair {item!r} is empty.", item=item)
    return Pair(good, bad, "pairs")


def _gather(data: PairsSource, options: PairsOptions) -> Iterator[Pair]:
    columns = pair_columns(options)
    if is_table(data):
        yield from pairs_in_rows(columns.assign(rows_of(data, THE_TABLE), THE_TABLE), "pairs")
        return
    sources = [data] if isinstance(data, str | os.PathLike) else list(data)
    files = {
        Path(source): files_in(Path(source), (".txt", *TABLES)) if os.path.isdir(source) else [local_path(source)]
        for source in sources
        if isinstance(source, str | os.PathLike)
    }
    for number, source in enumerate(sources, 1):
        if isinstance(source, str | os.PathLike):
            for path in files[Path(source)]:
                is_pretokenized = is_named(source) and look_up(os.fspath(source))[0].pretokenized
                for pair in read_pairs(path, options.encoding, columns):
                    yield pair._replace(is_pretokenized=is_pretokenized)
        else:
            yield _given_pair(source, number)


def _sentences(found: list[Pair], options: PairsOptions) -> list[str]:
    """The sentences to score: good, bad, good, bad..."""
    if options.sample:
        found = random.Random(options.seed).sample(found, min(options.sample, len(found)))
    sentences: list[str] = []
    for pair in found:
        typed = [pair.good, pair.bad]
        sentences += map(as_prose, typed) if _needs_prose(pair, options) else typed
    return sentences


def _needs_prose(pair: Pair, options: PairsOptions) -> bool:
    return pair.is_pretokenized if options.prose is None else options.prose


def _points(loaded: LanguageModel, sentences: list[str], options: PairsOptions) -> list[float]:
    """For each pair: 1 if the good sentence is the likelier, 0 if the bad one is, and a half for a tie."""
    log_probs = text_log_probs(loaded, sentences, options.batch_size, eos=not options.no_eos)
    good = log_probs[0::2]
    bad = log_probs[1::2]
    tied = np.isclose(good, bad, rtol=0, atol=1e-6)
    return np.where(tied, TIE, good > bad).tolist()


def pairs_by_phenomenon(data: PairsSource, options: PairsOptions) -> dict[str, list[Pair]]:
    by_phenomenon = defaultdict(list)
    for pair in _gather(data, options):
        by_phenomenon[pair.phenomenon].append(pair)
    if not by_phenomenon:
        raise UserError("Name at least one file of pairs.")
    return by_phenomenon


@takes_options
@with_threads_and_plugins
def pairs(model: ModelSource, data: PairsSource, *, options: PairsOptions) -> PairsResult:
    """Accuracy on minimal pairs: files, folders, (good, bad) tuples, or a DataFrame or a Dataset."""
    by_phenomenon = pairs_by_phenomenon(data, options)
    return judge_pairs(load_model(model, options), by_phenomenon, options)


def judge_pairs(loaded: LanguageModel, by_phenomenon: dict[str, list[Pair]], options: PairsOptions) -> PairsResult:
    all_sentences = []
    all_points = []
    phenomena = {}
    with progress_bar(Message("Scoring")) as update:
        for name, found in by_phenomenon.items():
            sentences = _sentences(found, options)
            points = _points(loaded, sentences, options)
            phenomena[name] = tally(points)
            all_sentences += sentences
            all_points += points
            update(len(phenomena) / len(by_phenomenon), "")
    return PairsResult(
        **vars(tally(all_points)),
        phenomena=phenomena,
        prose=any(_needs_prose(pair, options) for found in by_phenomenon.values() for pair in found),
        eos=not options.no_eos and not loaded.is_masked,
        pseudo=loaded.is_masked,
        unknown_rate=report_unknown_rate(loaded, all_sentences, Message("the pairs")),
    )
