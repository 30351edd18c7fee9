"""`predict`: a classifier's label for each text, or a tagger's tag for each word."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Union

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import Location
from ..common.results import ResultList
from ..corpus.conllu import Tagged, read_conllu
from ..corpus.named import is_named, local_path
from ..evaluation.labelling import as_written
from ..inference.labels import classify, context_of, note_cut_texts, tag
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..machine.effects import with_threads_and_plugins
from ..options import PredictOptions, takes_options
from ..reading.text import extension
from ..tables import Row, is_table, stimuli_of, stream_stimuli
from ..tables.beside import frame_beside
from ..tokenization.reading_words import Words, words_of
from ..tokenization.sentences import sentences_of

if TYPE_CHECKING:
    from pandas import DataFrame

TEXTS_AT_ONCE = 1000


class Given(NamedTuple):
    text: str
    row: Row | None = None  # if it comes from a table
    words: Words | None = None  # if it comes cut into words already


@dataclass
class Classified:
    text: str
    label: str | None  # None for an empty text
    probability: float | None

    def cells(self) -> list[Json]:
        return [{"label": self.label, "probability": self.probability}]


@dataclass
class TaggedWord:
    text: str  # as it was typed
    tag: str
    probability: float
    start: int
    end: int
    sentence: int  # its number in the text, from 1


@dataclass
class TaggedText:
    text: str
    words: list[TaggedWord]

    def cells(self) -> list[Json]:
        names = ("sentence_number", "word", "tag", "probability", "start", "end")
        rows = [(word.sentence, word.text, word.tag, word.probability, word.start, word.end) for word in self.words]
        return [dict(zip(names, row, strict=True)) for row in rows] or [dict.fromkeys(names)]

    def sentences(self) -> list[list[Tagged]]:
        found: dict[int, list[Tagged]] = {}
        for word in self.words:
            is_spaced = not self.text[word.end : word.end + 1].strip()
            found.setdefault(word.sentence, []).append(Tagged(word.text, word.tag, is_spaced))
        return list(found.values())


Prediction = Classified | TaggedText


def our_cells(number: int, row: Row | None, prediction: Prediction) -> list[Json]:
    """A classifier adds one row to the table, and a tagger one for each word."""
    if isinstance(prediction, TaggedText):
        return [{"text_number": number} | cells for cells in prediction.cells()]
    text = {"text": prediction.text} if row is None else {}
    return [text | cells for cells in prediction.cells()]


class Predictions(ResultList[Prediction]):
    def records(self) -> list[Json]:
        return [cells for number, prediction in enumerate(self, 1) for cells in our_cells(number, None, prediction)]


def given_in(file: Location, options: PredictOptions) -> Iterator[Given]:
    path = local_path(file)
    if extension(path) == ".conllu":
        sentences = map(as_written, read_conllu(path, options.encoding, needs_tags=False))
        return (Given(words.text, words=words) for words in sentences)
    stimuli = stream_stimuli(path, options.column, encoding=options.encoding)
    return (Given(stimulus.text, stimulus.row) for stimulus in stimuli)


def _sentences(given: Given) -> list[tuple[int, Words]]:
    """Each with the place where it starts."""
    if given.words:
        return [(0, given.words)]
    found = []
    start = 0
    for sentence in sentences_of(given.text):
        start = given.text.index(sentence, start)
        words = words_of(sentence)
        if words.spans:
            found.append((start + words.spans[0][0], words.part(0, len(words.spans))))
        start += len(sentence)
    return found


def _tagged(loaded: LanguageModel, batch: list[Given], batch_size: int) -> Iterator[TaggedText]:
    sentences_of_each = [_sentences(given) for given in batch]
    tags = iter(tag(loaded, [words for sentences in sentences_of_each for _, words in sentences], batch_size))
    for given, sentences in zip(batch, sentences_of_each, strict=True):
        tagged = []
        for number, (origin, words) in enumerate(sentences, 1):
            for form, (start, end), guess in zip(words.forms(), words.spans, next(tags), strict=True):
                tagged.append(TaggedWord(form, guess.label, guess.probability, origin + start, origin + end, number))
        yield TaggedText(given.text, tagged)


def predict_each(loaded: LanguageModel, texts: Iterable[Given], batch_size: int) -> Iterator[tuple[Given, Prediction]]:
    """Only a batch of the texts is in memory at a time."""
    if not (loaded.is_tagger or loaded.is_classifier):
        raise UserError(
            "{model} is neither a classifier nor a tagger. Make one with finetune --task classify, or --task tag.",
            model=loaded.name,
        )
    remaining = iter(texts)
    too_long = 0
    while batch := list(islice(remaining, TEXTS_AT_ONCE)):
        if loaded.is_tagger:
            yield from zip(batch, _tagged(loaded, batch, batch_size), strict=True)
            continue
        guesses, cut = classify(loaded, [given.text for given in batch if given.text.strip()], batch_size)
        too_long += cut
        in_order = iter(guesses)
        for given in batch:
            label, probability = next(in_order) if given.text.strip() else (None, None)
            yield given, Classified(given.text, label, probability)
    note_cut_texts(too_long, context_of(loaded))


@takes_options
@with_threads_and_plugins
def predict(
    model: ModelSource,
    texts: Union[str, Iterable[str], Path, "DataFrame", None] = None,
    *,
    file: Location | None = None,
    options: PredictOptions,
) -> Union[Predictions, "DataFrame"]:
    """Classify or tag a text, several, a table, or a `file`: a table, CoNLL-U, or one text on each line.

    A DataFrame comes back as one, with all its own columns.
    """
    if (texts is None) == (file is None):
        raise UserError("Give either some texts or --file.")
    if file is not None or isinstance(texts, os.PathLike) or is_named(texts):
        given = list(given_in(file or str(texts), options))
    else:
        given = [Given(stimulus.text, stimulus.row) for stimulus in stimuli_of(texts, options.column)]
    found = list(predict_each(load_model(model, options), given, options.batch_size))
    if not (is_table(texts) and hasattr(texts, "iloc")):
        return Predictions(prediction for _, prediction in found)
    rows = [
        (place, cells)
        for place, (each, prediction) in enumerate(found)
        for cells in our_cells(place + 1, each.row, prediction)
    ]
    return frame_beside(texts, [place for place, _ in rows], [cells for _, cells in rows])
