"""The bytes that a tokenizer drops. A model pays nothing for them, so they must not count as text that it predicted."""

import pyarrow as pa
import pyarrow.compute as pc
from transformers import PreTrainedTokenizerBase

from ..common.arrays import Indices
from .ids import encode, kind_of, per_tokenizer

WHITE_SPACE = [character for character in map(chr, range(0x3001)) if character.isspace()]


def _vanishing(tokenizer: PreTrainedTokenizerBase, characters: list[str], before: str, after: str) -> list[str]:
    without, *rows = encode(tokenizer, [before + character + after for character in ["", *characters]])
    return [character for character, ids in zip(characters, rows, strict=True) if ids == without]


@per_tokenizer
def _spare_spaces(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    return _vanishing(tokenizer, WHITE_SPACE, "a ", "a")


def _any_of(characters: list[str]) -> str:
    return "[" + "".join(rf"\x{{{ord(character):x}}}" for character in characters) + "]"


def bytes_read(tokenizer: PreTrainedTokenizerBase, texts: pa.Array | pa.ChunkedArray) -> Indices:
    """Of each text, less the characters that are deleted, and the spare spaces if any run of them reads as one."""
    if not kind_of(tokenizer):  # ours delete nothing else
        characters = sorted({character for text in texts for character in set(text.as_py())} - set(WHITE_SPACE))
        if deleted := _vanishing(tokenizer, characters, "a", "a"):
            texts = pc.replace_substring_regex(texts, _any_of(deleted), "")
    if spaces := _spare_spaces(tokenizer):
        run = f"{_any_of(spaces)}{{2,}}"
        if pc.any(pc.match_substring_regex(texts, run)).as_py():  # looking takes a quarter of the time of replacing
            texts = pc.replace_substring_regex(texts, run, " ")
        texts = pc.utf8_trim(texts, "".join(spaces))
    return pc.binary_length(texts).to_numpy()
