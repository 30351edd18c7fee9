"""`filter`: keep the lines that a model finds likely. Only one batch of them is in memory at a time."""

import math
import os
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..common.arrays import Scores
from ..common.errors import UserError
from ..common.locations import Location
from ..common.notes import inform
from ..corpus.documents import batched, cut
from ..corpus.named import local_path
from ..inference.causal_scores import causal_log_probs
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..inference.notices import unknown_words
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import FilterOptions, Positive, coerce, takes_options
from ..reading.text import extension, read_lines
from ..tables import TABLES, checked_text
from ..tokenization.dropped import bytes_read
from ..tokenization.ids import PIECE_CHARACTERS, stream_of, unknown_id

BATCH_CHARACTERS = 200_000
UNKNOWN_BITS_PER_BYTE = 8  # a model knows nothing of how a word outside its vocabulary is spelt


def _spelling_bits(loaded: LanguageModel, text: str) -> int:
    words = (word for piece in cut(text, PIECE_CHARACTERS) for word in unknown_words(loaded.tokenizer, piece))
    return UNKNOWN_BITS_PER_BYTE * sum(len(word.encode()) for word in words)


def bits_per_byte(loaded: LanguageModel, texts: list[str], batch_size: int) -> Scores:
    """Of each text alone, as `eval` counts them."""
    stream = stream_of(loaded.tokenizer, texts)
    log_probs = causal_log_probs(loaded, stream, batch_size)
    bits = -np.add.reduceat(log_probs, stream.offsets[:-1]) / math.log(2)
    has_unknown = np.logical_or.reduceat(stream.ids == unknown_id(loaded.tokenizer), stream.offsets[:-1])
    for row in np.flatnonzero(has_unknown):
        bits[row] += _spelling_bits(loaded, texts[row])
    return bits / bytes_read(loaded.tokenizer, pa.array(texts, pa.large_string())).clip(min=1)


@takes_options
@with_threads_and_plugins
def filter_lines(
    model: ModelSource, lines: Location | Iterable[str], *, max_bits_per_byte: float, options: FilterOptions
) -> Iterator[str]:
    """The lines that cost this much or less, in their order and without their line ends. Blank lines are dropped.

    `lines` is a text file, "-" for standard input, or any iterable of texts, which is read as the result is.
    """
    most = coerce("max_bits_per_byte", max_bits_per_byte, Positive)
    loaded = load_model(model, options).require("causal", to=Message("filter text"))
    if isinstance(lines, str | os.PathLike):
        path = local_path(lines)
        if extension(path) in TABLES:
            raise UserError("{path} is a table, and filter takes plain text with one document on each line.", path=path)
        lines = read_lines(path, options.encoding)
    texts = (checked_text(line, number).rstrip("\r\n") for number, line in enumerate(lines, 1))
    return _kept(loaded, filter(str.strip, texts), most, options.batch_size)


def _kept(loaded: LanguageModel, texts: Iterable[str], most: float, batch_size: int) -> Iterator[str]:
    read = 0
    kept = 0
    for batch in batched(texts, BATCH_CHARACTERS):
        for text, cost in zip(batch, bits_per_byte(loaded, batch, batch_size), strict=True):
            read += 1
            if cost <= most:
                kept += 1
                yield text
    inform("Kept {kept} of {read} lines.", kept=kept, read=read)
