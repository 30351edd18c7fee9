"""The tokens of a text that comes after a context."""

from dataclasses import replace

from transformers import PreTrainedTokenizerBase

from ..common.errors import UserError
from .folding import APOSTROPHES
from .ids import Token, encode, is_word_level, tokens_of
from .words import starts_with_space


def _split_at(tokens: list[Token], place: int) -> tuple[list[Token], list[Token]] | None:
    """The tokens before a place in their text, and those after it, placed from there. None if one spans it."""
    if any(token.start < place < token.end for token in tokens):
        return None
    before = [token for token in tokens if token.end <= place]
    after = [replace(token, start=token.start - place, end=token.end - place) for token in tokens if token.end > place]
    return before, after


def _tokens_with_no_space_before(tokenizer: PreTrainedTokenizerBase, text: str) -> list[Token]:
    """SentencePiece puts a space before any text. After a line end, or failing that a digit, it adds none."""
    for anchor in ("\n", "0"):
        halves = _split_at(tokens_of(tokenizer, anchor + text), len(anchor))
        if halves is None:
            continue
        _, tokens = halves
        gained_a_space = tokens and starts_with_space(tokenizer)[tokens[0].id] and not text[:1].isspace()
        if is_word_level(tokenizer) or not gained_a_space:
            return tokens
    raise UserError(
        "This tokenizer cannot start a token at {text!r}. End the context where a word ends.", text=text[:20]
    )


def split_continuation(tokenizer: PreTrainedTokenizerBase, context: str, text: str) -> tuple[list[Token], list[Token]]:
    """The tokens of the context, and those of the text, placed in the text.

    They are those of the two together, so that log P(whole) = log P(context) + log P(text | context). Only if one
    of those tokens would span the two are they tokenized apart.
    """
    if not context:
        return [], tokens_of(tokenizer, text)
    halves = _split_at(tokens_of(tokenizer, context + text), len(context))
    if halves is not None:
        return halves
    return tokens_of(tokenizer, context), _tokens_with_no_space_before(tokenizer, text)


def opening_ids(tokenizer: PreTrainedTokenizerBase, text: str) -> list[int]:
    """The ids of a text that goes on. A tokenizer of words takes `l'` for an elision only if a letter follows."""
    if is_word_level(tokenizer) and text.endswith(APOSTROPHES):
        tokens, _ = split_continuation(tokenizer, text, "a")
        return [token.id for token in tokens]
    return encode(tokenizer, [text])[0]
