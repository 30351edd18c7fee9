"""Whether a text is like those that a model has read. On any other, it answers as firmly, and means nothing."""

import math
from dataclasses import dataclass
from pathlib import Path

from ..common.json_values import read_json
from ..common.notes import warn
from ..common.results import Result
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..inference.notices import note_french, note_unknown_words, quoted, tidily_spaced, unknown_words
from ..inference.surprisal import Scored, score_texts
from ..machine.effects import with_threads_and_plugins
from ..options import LoadOptions, ScoreOptions, takes_options
from ..storage.ownership import RUN_RECORD

# A text is foreign if each byte costs twice the usual, and at least this much more: a toy grammar's usual is tiny.
FOREIGN_EXTRA_BITS = 1.5
ALLOWANCE_BITS = 15  # for the whole text: the first word of a very short one costs much, and proves nothing
# A word is strange if it costs this many bits, and each of its bytes this many times the usual, or times one bit.
STRANGE_BITS = 25
STRANGE_FACTOR = 4
FOREIGN_SHARE = 0.3  # of the words: with more unknown ones than that, a text is foreign too


@dataclass
class Familiarity(Result):
    """The bits per byte need a model that scores text, and that was trained here, with a validation text."""

    is_foreign: bool
    unknown_words: list[str]  # not in the vocabulary
    strange_words: list[str]  # so surprising that the model may never have met them
    bits_per_byte: float | None = None
    usual_bits_per_byte: float | None = None  # on its validation text


def _usual_bits_per_byte(loaded: LanguageModel) -> float | None:
    folder = loaded.model.name_or_path
    if not folder or loaded.objective == "other":
        return None
    valid = read_json(Path(folder, RUN_RECORD)).get("result", {}).get("valid") or {}
    nats_per_token = valid.get("loss") or valid.get("pseudo_loss")
    if not nats_per_token:
        return None
    return nats_per_token * valid["tokens"] / valid["bytes"] / math.log(2)


def _is_strange(word: Scored, usual: float) -> bool:
    return word.surprisal > max(STRANGE_BITS, STRANGE_FACTOR * max(1, usual) * len(word.text.encode()))


def _note(loaded: LanguageModel, found: Familiarity) -> None:
    if found.is_foreign:
        warn("This text is unlike those that {model} has read, so its answer means little.", model=loaded.name)
    elif found.strange_words:
        warn(
            "{model} is very surprised by {strange_words}, which it may never have met.",
            model=loaded.name,
            strange_words=quoted(found.strange_words),
        )


@takes_options
@with_threads_and_plugins
def familiarity(model: ModelSource, text: str, *, options: LoadOptions) -> Familiarity:
    """Whether a text lies outside what the model has read. If it does, or if some of its words do, a note says so."""
    loaded = load_model(model, options)
    text = tidily_spaced(text)
    unknown = unknown_words(loaded.tokenizer, text)
    note_unknown_words(loaded.tokenizer, [text])
    found = Familiarity(len(unknown) > FOREIGN_SHARE * len(text.split()), unknown, strange_words=[])

    usual = _usual_bits_per_byte(loaded)
    if usual is not None and text.strip():
        [scores] = score_texts(loaded, [text], [""], ScoreOptions(no_eos=True, no_entropy=True))
        bits = -scores.log_prob / math.log(2)
        size = len(text.encode())
        found.bits_per_byte = bits / size
        found.usual_bits_per_byte = usual
        found.strange_words = [word.text for word in scores.words if _is_strange(word, usual)]
        found.is_foreign |= bits > ALLOWANCE_BITS + size * max(2 * usual, usual + FOREIGN_EXTRA_BITS)
    if note_french(loaded, text):
        found.is_foreign = True
    else:
        _note(loaded, found)
    return found
