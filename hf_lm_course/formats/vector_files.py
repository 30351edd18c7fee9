"""Word vectors in files: word2vec text and binary, fastText's .vec, and GloVe, which has no header."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..common.errors import UserError
from ..common.notes import warn
from ..inference.language_model import LanguageModel
from ..inference.vectors import WordVectors
from ..models.word2vec import Word2VecConfig, Word2VecModel
from ..storage.writing import writing
from ..tokenization.build import SPECIAL_TOKENS, assemble, wrap
from .escaping import escaped
from .vector_parsing import Entry, binary_entries, text_entries


def _collect(path: Path, entries: Iterable[Entry]) -> tuple[list[str], Tensor]:
    """The words, and their vectors (words, width). A repeated word keeps its first vector."""
    words = []
    taken = set(SPECIAL_TOKENS)
    skipped = []
    numbers = bytearray()  # it grows with the file, whatever the header promises
    for place, word, vector in entries:
        if not np.isfinite(vector).all():
            raise UserError("{place}: the vector of {word!r} holds NaN or an infinity.", place=place, word=word)
        if word in taken:
            skipped.append(word)
            continue
        taken.add(word)
        words.append(word)
        numbers += vector.astype(np.float32).tobytes()
    if not words:
        raise UserError("{path} is empty: it holds no vectors.", path=path)
    if skipped:
        warn(
            "Skipped {count} repeated or reserved {count:word|words} of {path}, such as {skipped!r}.",
            count=len(skipped),
            path=path,
            skipped=skipped[0],
        )
    return words, torch.frombuffer(numbers, dtype=torch.float32).view(len(words), -1)


def read_vectors(path: Path, encoding: str | None = None, binary: bool = False) -> LanguageModel:
    entries = binary_entries(path, encoding or "utf-8") if binary else text_entries(path, encoding)
    words, matrix = _collect(path, entries)
    width = matrix.shape[1]
    tokenizer = wrap(assemble("whitespace", words), "whitespace", masked=True)
    with torch.device("meta"):  # no memory is spent on weights that are about to be replaced
        model = Word2VecModel(Word2VecConfig(vocab_size=len(tokenizer), hidden_size=width, objective=None))

    # The special tokens come first, with no vector and no count. The files list words from the most frequent, and
    # give no counts, so ranks stand in for them.
    special = len(SPECIAL_TOKENS)
    table = torch.cat([matrix.new_zeros(special, width), matrix])
    counts = torch.cat([torch.zeros(special, dtype=torch.long), torch.arange(len(words), 0, -1)])
    model.load_state_dict({"embed_tokens.weight": table, "counts": counts}, assign=True)
    return LanguageModel(model.eval(), tokenizer, str(path))


def write_vectors(loaded: LanguageModel, path: Path, binary: bool = False) -> None:
    """The file is compressed if its name asks for it."""
    vectors = WordVectors(loaded)
    count, width = vectors.matrix.shape
    with writing(path) as file:
        file.write(f"{count} {width}\n".encode())
        for word, vector in zip(escaped(vectors.tokens), vectors.matrix.numpy(), strict=True):
            numbers = vector.astype("<f4").tobytes() if binary else " ".join(map(str, vector)).encode()
            file.write(word.encode() + b" " + numbers + b"\n")
