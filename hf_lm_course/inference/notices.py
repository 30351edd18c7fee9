"""What a model does to a text without showing it. A figure that rests on such a thing comes with a note."""

import re
from collections.abc import Iterable, Sequence

from transformers import PreTrainedTokenizerBase

from ..common.notes import warn
from ..corpus.languages import COMMON_WORDS, looks_french
from ..tokenization.ids import encode, has_backend, kind_of, tokens_of, unknown_id
from .language_model import LanguageModel

MOST_WORDS_NAMED = 8
LEAST_WHOLE_WORDS = 0.8  # the share of a language's commonest words that a tokenizer made for it keeps whole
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


def _is_made_for(tokenizer: PreTrainedTokenizerBase, language: str) -> bool:
    spelt = encode(tokenizer, [f" {word}" for word in COMMON_WORDS[language].split()])
    return sum(len(ids) == 1 for ids in spelt) >= LEAST_WHOLE_WORDS * len(spelt)


def expects_english(loaded: LanguageModel) -> bool:
    """Whether its tokenizer was made for English and not for French, and no fine-tuning has changed the model since."""
    tokenizer = loaded.tokenizer
    if kind_of(tokenizer) or loaded.history.task or not has_backend(tokenizer):
        return False
    return _is_made_for(tokenizer, "en") and not _is_made_for(tokenizer, "fr")


def note_french(loaded: LanguageModel, text: str, prefix: str = "") -> bool:
    """Whether French is given to a model that expects English, by its nature or by the prefix of its task."""
    is_amiss = looks_french(text) and (prefix.startswith("translate English") or expects_english(loaded))
    if is_amiss:
        warn("This looks like French, and {name} expects English, so its answer means little.", name=loaded.name)
    return is_amiss
