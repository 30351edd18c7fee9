"""`translate`: one translation for each text, and their BLEU and chrF where there are references."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import Location
from ..common.notes import warn
from ..common.results import Result
from ..corpus.pair_columns import Direction
from ..corpus.parallel_readers import lines_match, read_side
from ..evaluation.translation import LengthGroup, bleu_by_length, translation_scores
from ..inference.language_model import ModelSource
from ..inference.loading import load_model
from ..inference.notices import note_french, note_unknown_words
from ..inference.pair_ids import direction_of, require_task, require_translator
from ..inference.translation import translate_texts
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import TranslateOptions, takes_options

MOST_NAMED_LINES = 10


@dataclass
class Translation(Result):
    """The scores, from 0 to 100, need references. `seconds` leaves out the loading and the scoring."""

    translations: list[str]
    seconds: float
    notes: dict[str, list[int]] = field(default_factory=dict)  # what went amiss, and in which texts, from 1
    bleu: float | None = None
    chrf: float | None = None
    bleu_signature: str | None = None
    chrf_signature: str | None = None
    bleu_by_length: list[LengthGroup] | None = None

    def records(self) -> list[Json]:
        return [{"translation": translation} for translation in self.translations]


@takes_options
@with_threads_and_plugins
def translate(
    model: ModelSource,
    texts: str | Iterable[str] = (),
    *,
    file: Location | None = None,
    reference: Location | Iterable[str] | None = None,
    options: TranslateOptions,
) -> Translation:
    """Translate `texts`, then the lines of `file`, with an encoder-decoder or a causal model that has learnt pairs.

    Each text gets one translation, on one line, and a blank text a blank one. `reference` is a file or a list, with
    the right translation of each.
    """
    if isinstance(texts, os.PathLike):
        raise UserError("To translate the lines of {texts}, pass it as file=.", texts=texts)
    loaded = require_translator(load_model(model, options), to=Message("translate"))
    direction = direction_of(loaded)
    sources = read_side(texts, "source", options, direction)
    if file is not None:
        sources += read_side(Path(file), "source", options, direction)
    references = None if reference is None else _references(reference, sources, options, direction)
    require_task(loaded, options.prefix, sources)
    note_unknown_words(loaded.tokenizer, sources)
    note_french(loaded, " ".join(sources[:MOST_NAMED_LINES]), options.prefix or "")

    began = time.perf_counter()
    translated = translate_texts(loaded, sources, options)
    seconds = time.perf_counter() - began
    for note, numbers in translated.notes.items():
        named = ", ".join(map(str, numbers[:MOST_NAMED_LINES])) + (", ..." if numbers[MOST_NAMED_LINES:] else "")
        warn("{count} {count:line|lines} {count:was|were} {note}: {named}.", count=len(numbers), note=note, named=named)
    if references is None:
        return Translation(translated.texts, seconds, translated.notes)
    scores = translation_scores(translated.texts, references)
    by_length = bleu_by_length(sources, translated.texts, references)
    return Translation(translated.texts, seconds, translated.notes, **vars(scores), bleu_by_length=by_length)


def _references(
    reference: Location | Iterable[str], sources: list[str], options: TranslateOptions, direction: Direction | None
) -> list[str]:
    name: str = Message("the reference")
    if isinstance(reference, str | os.PathLike):
        name = os.fspath(reference)
        reference = Path(reference)
    references = read_side(reference, "target", options, direction)
    count = len(sources)
    if not lines_match(sources, references):
        raise UserError(
            "There are {count} lines to translate, and {name} has {references}. Each line needs its reference, blank "
            "lines included.",
            count=count,
            name=name,
            references=len(references),
        )
    if not any(map(str.strip, references)):
        raise UserError("There is nothing to score against: {name} holds no text.", name=name)
    missing_blanks = [""] * (count - len(references))
    return references[:count] + missing_blanks
