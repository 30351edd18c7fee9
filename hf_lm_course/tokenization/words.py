"""From token ids back to spelling, for any tokenizer: what each token writes, and where words begin."""

import unicodedata
from typing import Any

import numpy as np

from .ids import Ids, is_word_level, per_tokenizer, plain_backend, unknown_id


def key(word: str) -> str:
    """The form under which a word is looked up, whatever its case and however its accents are encoded."""
    return unicodedata.normalize("NFC", word).lower()


@per_tokenizer
def spellings(tokenizer: Any) -> list[str]:
    """What each token adds to a text that it continues: " renard", "nard", or nothing for a special token."""
    backend = plain_backend(tokenizer)
    tokens = range(backend.get_vocab_size())
    if is_word_level(tokenizer):
        found = [f" {backend.id_to_token(token)}" for token in tokens]
    else:
        lead = backend.encode("a", add_special_tokens=False).ids
        texts = backend.decode_batch([[*lead, token] for token in tokens])
        found = [text.removeprefix(backend.decode(lead)) for text in texts]
    for token in tokenizer.all_special_ids:
        found[token] = ""
    return found


@per_tokenizer
def letter_edges(tokenizer: Any) -> tuple[Ids, Ids]:
    """For each token of the vocabulary, whether it starts inside a word, and whether it ends inside one."""

    def is_letter(character: str) -> bool:
        return character.isalnum() or character == "\ufffd"  # which stands for some of a character's bytes

    edges = np.array([(is_letter(text[:1]), is_letter(text[-1:])) for text in spellings(tokenizer)])
    return edges[:, 0], edges[:, 1]


def continues_word(tokenizer: Any, ids: Ids) -> Ids:
    """For each token along the last axis, whether it is a later piece of the word before it."""
    starts_inside, ends_inside = letter_edges(tokenizer)
    continues = np.zeros(ids.shape, bool)
    continues[..., 1:] = starts_inside[ids[..., 1:]] & ends_inside[ids[..., :-1]]
    return continues


def shown_token(tokenizer: Any, token: int) -> str:
    """Its spelling, or its name if it is a special token or part of a character."""
    text = spellings(tokenizer)[token] if token < len(spellings(tokenizer)) else f"<{token}>"
    return text if text and "\ufffd" not in text else tokenizer.convert_ids_to_tokens(token)


class Speller:
    """Spells tokens as they come.

    One's spelling depends on the token before, and it may hold only part of a character.
    """

    def __init__(self, tokenizer: Any, prompt: list[int]) -> None:
        self.backend = tokenizer.backend_tokenizer
        self.silent = set(tokenizer.all_special_ids) - {unknown_id(tokenizer)}
        self.before: list[int] = []
        self.pending = [token for token in prompt[-1:] if token not in self.silent]
        self.flush()

    def text(self) -> str:
        return self.backend.decode(self.before + self.pending, False).removeprefix(
            self.backend.decode(self.before, False)
        )

    def add(self, token: int) -> str:
        if token in self.silent:
            return ""
        self.pending.append(token)
        return "" if len(self.pending) < 4 and self.text().endswith("\ufffd") else self.flush()

    def flush(self) -> str:
        text = self.text()
        self.before, self.pending = [] if "\ufffd" in text else self.pending, []
        return text
