"""What a model does to a text without showing it. A figure that rests on such a thing comes with a note."""

import re
from collections.abc import Iterable, Sequence

from transformers import PreTrainedTokenizerBase

from ..common.notes import warn
from ..tokenization.ids import encode, has_backend, tokens_of, unknown_id

MOST_WORDS_NAMED = 8
DOUBLED_SPACE = re.compile(r"(?<=\S) {2,}")  # a line's indentation is meant


def quoted(words: Iterable[str]) -> str:
    """The first few, each once."""
    distinct = list(dict.fromkeys(words))
    named = ", ".join(map(repr, distinct[:MOST_WORDS_NAMED]))
    return f"{named}…" if len(distinct) > MOST_WORDS_NAMED else named


def unknown_words(tokenizer: PreTrainedTokenizerBase, text: str) -> list[str]:
    """The passages that become the unknown token."""
    unknown = unknown_id(tokenizer)
    if unknown is None:
        return []
    if not has_backend(tokenizer):
        return [piece for piece in tokenizer.tokenize(text) if tokenizer.convert_tokens_to_ids(piece) == unknown]
    return [text[token.start : token.end] for token in tokens_of(tokenizer, text) if token.id == unknown]


def note_unknown_words(tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]) -> None:
    words = [word for text in texts for word in unknown_words(tokenizer, text)]
    if words:
        warn("Not in the vocabulary, and so read as the unknown token: {words}.", words=quoted(words))


def tidily_spaced(text: str) -> str:
    """With one space between words, and none at either end."""
    return DOUBLED_SPACE.sub(" ", text).strip(" ")


def note_prompt(tokenizer: PreTrainedTokenizerBase, prompt: str) -> None:
    """Its unknown words, and the doubled spaces that the tokenizer keeps."""
    note_unknown_words(tokenizer, [prompt])
    as_typed, single_spaced = encode(tokenizer, [prompt, DOUBLED_SPACE.sub(" ", prompt)])
    if as_typed != single_spaced:
        warn("The text has two spaces in a row. The model reads the extra one too, which changes its answer.")
