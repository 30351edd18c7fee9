"""From token ids back to spelling, for any tokenizer: what each token writes, and where words begin."""

import re
import unicodedata

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream
from transformers import PreTrainedTokenizerBase

from ..common.arrays import Flags, Ids
from .ids import boundaries, is_word_level, per_tokenizer, plain_backend, unknown_id

PART_OF_A_CHARACTER = "\ufffd"  # what a decoder writes for bytes that make no whole character
JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}\N{WORD JOINER}\N{SOFT HYPHEN}"
BYTE_TOKEN = re.compile("<0x[0-9A-F]{2}>")


def key(word: str) -> str:
    """The form under which a word is looked up, whatever its case and however its accents are encoded."""
    return unicodedata.normalize("NFC", word).lower()


def belongs_to_a_word(character: str) -> bool:
    """Python's own tests leave out the marks, such as a separate accent or the vowels of Hindi, and the joiners."""
    return bool(character) and (
        character.isalnum() or character in JOINERS or unicodedata.category(character)[0] == "M"
    )


def with_a_capital(word: str) -> str:
    """A letter stays as it is if its capital would not come back to it, as `ß` would become `Ss`."""
    capital = word[:1].title()
    return capital + word[1:] if capital.lower() == word[:1] else word


def special_ids(tokenizer: PreTrainedTokenizerBase) -> set[int]:
    """Those that have a role, such as EOS, and those that only a chat template uses."""
    added = tokenizer.added_tokens_decoder
    return {*tokenizer.all_special_ids, *(index for index, token in added.items() if token.special)}


def is_byte(backend: Tokenizer, token: int) -> bool:
    """Whether it is one of the 256 tokens that spell what the vocabulary lacks."""
    return BYTE_TOKEN.fullmatch(backend.id_to_token(token) or "") is not None


def _anchor(tokenizer: PreTrainedTokenizerBase) -> list[int]:
    """Decoders treat the first token apart. After this one, a token is spelt as it is in the middle of a text.

    Any token would do, but for a byte, which the next byte could join. Every tokenizer has this one.
    """
    _, eos = boundaries(tokenizer)
    return [eos]


@per_tokenizer
def spellings(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    """What each token adds to a text that it continues: " renard", "nard", or nothing for a special token."""
    backend = plain_backend(tokenizer)
    tokens = range(backend.get_vocab_size())
    if is_word_level(tokenizer):
        spelt = [f" {backend.id_to_token(token)}" for token in tokens]
    else:
        anchor = _anchor(tokenizer)
        anchor_text = backend.decode(anchor, skip_special_tokens=False)
        texts = backend.decode_batch([[*anchor, token] for token in tokens], skip_special_tokens=False)
        spelt = [text.removeprefix(anchor_text) for text in texts]
    for token in special_ids(tokenizer):
        spelt[token] = ""
    return spelt


@per_tokenizer
def starts_with_space(tokenizer: PreTrainedTokenizerBase) -> Flags:
    """For each token of the vocabulary, whether it starts with white space of any kind."""
    return np.array([text[:1].isspace() for text in spellings(tokenizer)])


@per_tokenizer
def spaces_join_words(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Whether the space before a word is part of the word's token, as in BPE, and not a token of its own."""
    return any(text.startswith(" ") and text.strip() for text in spellings(tokenizer))


def _is_letter(character: str) -> bool:
    return belongs_to_a_word(character) or character == PART_OF_A_CHARACTER


@per_tokenizer
def letter_edges(tokenizer: PreTrainedTokenizerBase) -> tuple[Flags, Flags]:
    """For each token of the vocabulary, whether it starts with a letter, and whether it ends with one."""
    starts = np.array([_is_letter(text[:1]) for text in spellings(tokenizer)])
    ends = np.array([_is_letter(text[-1:]) for text in spellings(tokenizer)])
    return starts, ends


def continues_word(tokenizer: PreTrainedTokenizerBase, ids: Ids) -> Flags:
    """For each token along the last axis, whether it is a later piece of the word before it."""
    starts_with_letter, ends_with_letter = letter_edges(tokenizer)
    continues = np.zeros(ids.shape, bool)
    continues[..., 1:] = starts_with_letter[ids[..., 1:]] & ends_with_letter[ids[..., :-1]]
    return continues


def shown_token(tokenizer: PreTrainedTokenizerBase, token: int) -> str:
    """Its spelling, or its name if it is a special token or part of a character."""
    spelt = spellings(tokenizer)
    if token >= len(spelt):  # a model may have spare rows, which make its matrices a round size
        return f"<{token}>"
    if not spelt[token] or PART_OF_A_CHARACTER in spelt[token]:
        return tokenizer.convert_ids_to_tokens(token)
    return spelt[token]


class Speller:
    """Spells tokens as they come.

    A token's spelling depends on the one before, and it may hold only part of a character. `DecodeStream` sees to both.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, prompt: list[int]) -> None:
        self.backend = plain_backend(tokenizer)
        self.silent = special_ids(tokenizer) - {unknown_id(tokenizer)}
        self.anchor = _anchor(tokenizer)
        self.pending: list[int] = []  # the tokens that have written nothing yet
        self._start_after([token for token in prompt[-1:] if token not in self.silent])

    def _start_after(self, tokens: list[int]) -> None:
        # The bytes of a finished character are forgotten: a stray byte after them would spoil the whole run.
        if tokens and (is_byte(self.backend, tokens[-1]) or PART_OF_A_CHARACTER in self.backend.decode(tokens)):
            tokens = self.anchor
        self.stream = DecodeStream(tokens, skip_special_tokens=False)

    def add(self, token: int) -> str:
        """The text that this token completes, which may be none."""
        if token in self.silent:
            return ""
        text = self.stream.step(self.backend, token)
        if text is None:
            self.pending.append(token)
            return ""
        self.pending.clear()
        if is_byte(self.backend, token):
            self._start_after([token])
        return text

    def flush(self) -> str:
        """What is left when the tokens stop, perhaps in the middle of a character."""
        anchor_text = self.backend.decode(self.anchor, skip_special_tokens=False)
        text = self.backend.decode(self.anchor + self.pending, skip_special_tokens=False)
        self.pending.clear()
        return text.removeprefix(anchor_text)
