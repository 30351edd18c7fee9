"""Tokens as a reader sees them: the text that they write, and not their names in the vocabulary.

A token may hold only some of the bytes of a character. Among its neighbours it is shown as that character, with its
share: `é(1/2)`. Alone it is shown as its bytes: `<0xC3>`.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from transformers import PreTrainedTokenizerBase
from transformers.convert_slow_tokenizer import bytes_to_unicode

from ..tokenization.words import BYTE_TOKEN, PART_OF_A_CHARACTER, shown_token, spellings

BYTE_OF_SIGN = {sign: byte for byte, sign in bytes_to_unicode().items()}  # GPT-2 names each byte by a printable sign
STRAY_BYTE = re.compile("[\udc80-\udcff]")  # as Python keeps one that makes no character
PART_IN_A_LABEL = re.compile(r"[^\x00-\x7f]\([1-4]/[2-4]\)|<0x[89A-F][0-9A-F]>")
STRAY_BYTES_START = 0xDC00


def is_partial(tokenizer: PreTrainedTokenizerBase, token: int) -> bool:
    """Whether it starts or ends inside a character."""
    spelt = spellings(tokenizer)
    return token < len(spelt) and PART_OF_A_CHARACTER in spelt[token]


def has_part_of_a_character(label: str) -> bool:
    return PART_IN_A_LABEL.search(label) is not None


def _bytes_of(tokenizer: PreTrainedTokenizerBase, token: int) -> bytes:
    if not is_partial(tokenizer, token):
        return shown_token(tokenizer, token).encode()
    name = tokenizer.convert_ids_to_tokens(token)
    if BYTE_TOKEN.fullmatch(name):
        return bytes.fromhex(name[3:5])
    if all(sign in BYTE_OF_SIGN for sign in name):
        return bytes(BYTE_OF_SIGN[sign] for sign in name)
    return name.encode()


def _with_stray_bytes_named(text: str) -> str:
    return STRAY_BYTE.sub(lambda stray: f"<0x{ord(stray[0]) - STRAY_BYTES_START:02X}>", text)


def text_of(tokenizer: PreTrainedTokenizerBase, ids: Iterable[int]) -> str:
    """The text that these tokens write together."""
    written = b"".join(_bytes_of(tokenizer, token) for token in ids)
    return _with_stray_bytes_named(written.decode(errors="surrogateescape"))


def labels(tokenizer: PreTrainedTokenizerBase, ids: Sequence[int]) -> list[str]:
    """A label for each token of a text."""
    pieces = [_bytes_of(tokenizer, token) for token in ids]
    owner_of_byte = [place for place, piece in enumerate(pieces) for _ in piece]
    shown = [""] * len(ids)
    start = 0
    for character in b"".join(pieces).decode(errors="surrogateescape"):
        end = start + len(character.encode(errors="surrogateescape"))
        owners = [place for place, _ in groupby(owner_of_byte[start:end])]
        for share, place in enumerate(owners, 1):
            shown[place] += character if len(owners) == 1 else f"{character}({share}/{len(owners)})"
        start = end
    return [_with_stray_bytes_named(label) for label in shown]
