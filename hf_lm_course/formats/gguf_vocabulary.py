"""Our `bpe` and `char` tokenizers, as llama.cpp's SentencePiece tokenizer.

That one also starts from characters, and spells an unknown one in bytes. It has no list of merges: it keeps joining the
two neighbours that make the token with the best score. BPE makes each token by one merge, and numbers the tokens in the
order of their merges, so minus the id serves as the score. It cuts no words first, and needs to cut none, since no
token crosses a word's edge. A run of white space is the exception: see `_score`.
"""

import re
from dataclasses import dataclass
from itertools import islice, product

from gguf import GGUFWriter, TokenType
from tokenizers.normalizers import Normalizer
from transformers import PreTrainedTokenizerBase

from ..common.errors import UserError
from ..common.notes import warn
from ..inference.language_model import LanguageModel
from ..models import CourseTokenizer
from ..tokenization.build import BYTE_TOKENS
from ..tokenization.folding import APOSTROPHES, NO_BREAK_SPACES

SPACE = "▁"  # how SentencePiece writes one
MOST_SPELLINGS = 81  # of one token: every mix of three kinds of apostrophe, in four places
GENERATION_TAGS = re.compile(r"{% (end)?generation %}")  # only transformers needs them


@dataclass
class Entry:
    text: str
    score: float
    type: TokenType
    stands_for: int  # the id of our token. It is the entry's own place, unless this is a second spelling


def _score(token: str, index: int, size: int) -> float:
    """We give the last space of a run to the next word. So that word must take it before the run is joined."""
    return -(size + index) if token.isspace() else -index


def _entry(tokenizer: CourseTokenizer, token: str, index: int, special_ids: set[int]) -> Entry:
    if index in special_ids:
        return Entry(token, 0, TokenType.CONTROL, index)
    if token in tokenizer.added_tokens_encoder:
        return Entry(token, 0, TokenType.USER_DEFINED, index)
    if token in BYTE_TOKENS:
        return Entry(token, 0, TokenType.BYTE, index)
    if SPACE in token:  # it would be taken for a token that has a real space there
        return Entry(f"<unused{index}>", 0, TokenType.UNUSED, index)
    return Entry(token.replace(" ", SPACE), _score(token, index, tokenizer.vocab_size), TokenType.NORMAL, index)


def _variants(normalizer: Normalizer | None) -> dict[str, list[str]]:
    """For each character that others are folded onto, all the ways to type it, its own first."""
    variants: dict[str, list[str]] = {}
    for form in (*APOSTROPHES, *NO_BREAK_SPACES):
        read = normalizer.normalize_str(form) if normalizer else form
        if read not in (form, " "):  # every word's token holds a space, and would need a row for each kind
            variants.setdefault(read, [read]).append(form)
    return variants


def _other_spellings(text: str, variants: dict[str, list[str]]) -> list[str]:
    choices = [variants.get(character, [character]) for character in text]
    spellings = ["".join(characters) for characters in islice(product(*choices), MOST_SPELLINGS)]
    return spellings[1:]  # the first is the text itself


def vocabulary(loaded: LanguageModel) -> list[Entry]:
    """Our tokens under their own ids. Second spellings follow, because llama.cpp cannot normalise a text."""
    tokenizer = loaded.tokenizer
    if not isinstance(tokenizer, CourseTokenizer):
        raise UserError(
            "gguf takes our own bpe and char tokenizers, and {model} has a stock one. Export it with --format stock, "
            "and give that folder to llama.cpp's convert_hf_to_gguf.py.",
            model=loaded.name,
        )
    if tokenizer.is_word_level:
        raise UserError("gguf cannot express --tokenizer {kind} (it needs bpe or char).", kind=tokenizer.kind)
    tokens = tokenizer.convert_ids_to_tokens(list(range(min(len(tokenizer), loaded.model.config.vocab_size))))
    special_ids = set(tokenizer.all_special_ids)
    entries = [_entry(tokenizer, token, index, special_ids) for index, token in enumerate(tokens)]
    if " " not in tokens:  # llama.cpp would spell the bytes of its own mark
        index = tokens.index(BYTE_TOKENS[ord(" ")])
        entries[index] = Entry(SPACE, 0, TokenType.NORMAL, index)
    if any(token.isspace() and len(token) > 1 for token in tokens):
        warn("This tokenizer has tokens for runs of white space. llama.cpp may cut such a run in other places.")

    variants = _variants(tokenizer.backend_tokenizer.normalizer)
    return entries + [
        Entry(spelling, entry.score, entry.type, entry.stands_for)
        for entry in entries
        if entry.type == TokenType.NORMAL
        for spelling in _other_spellings(entry.text, variants)
    ]


def add_tokenizer(writer: GGUFWriter, tokenizer: PreTrainedTokenizerBase, entries: list[Entry]) -> None:
    writer.add_tokenizer_model("llama")
    writer.add_tokenizer_pre("default")
    writer.add_token_list([entry.text for entry in entries])
    writer.add_token_scores([float(entry.score) for entry in entries])
    writer.add_token_types([entry.type for entry in entries])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_unk_token_id(tokenizer.unk_token_id)
    writer.add_pad_token_id(tokenizer.pad_token_id)
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(False)
    writer.add_add_space_prefix(False)
    if tokenizer.chat_template:
        writer.add_chat_template(GENERATION_TAGS.sub("", tokenizer.chat_template))
