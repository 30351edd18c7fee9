"""How each kind of tokenizer is put together, given its vocabulary."""

import re
from collections.abc import Iterable
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import TokenizersBackend

from ..models import CourseTokenizer
from .ids import frame

KINDS = ("char", "word", "whitespace", "bpe")
PAD, UNK, BOS, EOS, MASK = "[PAD]", "[UNK]", "<|begin_of_text|>", "<|end_of_text|>", "[MASK]"
HEADER_START, HEADER_END = "<|start_header_id|>", "<|end_header_id|>"
SPECIAL_TOKENS = [PAD, UNK, BOS, EOS, MASK, HEADER_START, HEADER_END]
# A character outside the vocabulary is spelt in UTF-8 bytes, so char and BPE have no unknown token.
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    + HEADER_START + "{{ message['role'] }}" + HEADER_END + "{{ message['content'] }}{{ eos_token }}"
    + "{% endfor %}{% if add_generation_prompt %}" + HEADER_START + "assistant" + HEADER_END + "{% endif %}"
)  # fmt: skip

# Letters, digits and punctuation stay apart, and a space joins what follows it.
PIECES = r" ?[\p{L}\p{M}]+| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+|\s+(?!\S)|\s+"

_LETTER = r"[\p{L}\p{M}\p{N}]"
_CLITIC = rf"-(?i:t-)?(?i:je|tu|ils?|elles?|on|nous|vous|moi|toi|lui|leur|les?|la|en|y|ce|ci|là)(?!{_LETTER})"
_PRONOUN = rf"{_CLITIC}(?=(?:{_CLITIC})*(?!-{_LETTER}))"  # only at the end of a word: not in arc-en-ciel
WORDS = "|".join(
    [
        r"(?i:(?:aujourd['’]hui|quelqu['’]un(?:e|s|es)?|presqu['’]îles?|prud['’]hom(?:me|mes)|rendez-vous))"
        rf"(?!{_LETTER})",
        r"(?i:[cdjlmnst]|\p{L}*qu)['’](?=\p{L})",  # an elision is a word: l', d', jusqu'
        r"\p{N}+(?:[.,]\p{N}+)+",
        rf"{_LETTER}+(?:(?!{_PRONOUN})[-'’]{_LETTER}+)*",  # peut-être, don't
        _PRONOUN,  # dit-il, a-t-elle
        r"\.\.\.|\S",
    ]
)


def _pre_tokenizer(kind: str) -> Any:
    if kind == "word":
        return pre_tokenizers.Split(Regex(WORDS), "removed", invert=True)
    if kind == "whitespace":  # ASCII white space, as in KenLM. A word spelt like a special token is cut in two.
        tails = "|".join(re.escape(token[1:]) for token in SPECIAL_TOKENS)
        return pre_tokenizers.Split(Regex(rf"[<\[](?=(?:{tails})(?![^ \t-\r]))|[^ \t-\r]+"), "removed", invert=True)
    return pre_tokenizers.Split(Regex(PIECES), "isolated")


def _decoder(kind: str) -> Any:
    if kind in ("char", "bpe"):
        return decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    spaced = [decoders.WordPiece(prefix="\0", cleanup=False), decoders.Fuse()]
    if kind == "word":
        spaced.append(decoders.Replace(Regex(r" (?=[.,…)\]]|-\p{L})|(?<=\p{L}['’]|[(\[]) "), ""))
    return decoders.Sequence(spaced)


def backend(kind: str, normalize: bool, model: Any = None) -> Tokenizer:
    """Without a model, it can only split text."""
    tokenizer = Tokenizer(model or models.BPE())
    if normalize:
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Replace("’", "'")])
    tokenizer.pre_tokenizer = _pre_tokenizer(kind)
    tokenizer.decoder = _decoder(kind)
    return tokenizer


def assemble(
    kind: str, tokens: Iterable[str], merges: Iterable[tuple[str, str]] = (), normalize: bool = False
) -> Tokenizer:
    """The special tokens take the first ids, then come `tokens` in their order."""
    spelt = kind in ("char", "bpe")
    vocabulary = {token: index for index, token in enumerate([*SPECIAL_TOKENS, *BYTE_TOKENS * spelt, *tokens])}
    model = models.BPE(vocabulary, list(merges), byte_fallback=True) if spelt else models.WordLevel(vocabulary, UNK)
    return backend(kind, normalize, model)


def wrap(tokenizer: Tokenizer, kind: str, masked: bool = False) -> CourseTokenizer:
    """Make it a Hugging Face tokenizer. For a causal model it adds BOS; for a masked one, BOS and EOS."""
    wrapped = CourseTokenizer(
        tokenizer_object=tokenizer,
        tokenizer_kind=kind,
        pad_token=PAD,
        unk_token=UNK,
        bos_token=BOS,
        eos_token=EOS,
        # In BPE a word carries the space before it, so the mask that stands for a word does too.
        mask_token=AddedToken(MASK, lstrip=kind == "bpe", special=True, normalized=False),
        extra_special_tokens=[HEADER_START, HEADER_END],
        chat_template=CHAT_TEMPLATE,
        clean_up_tokenization_spaces=False,
    )
    frame(wrapped, closed=masked)
    return wrapped


def generic(tokenizer: Any) -> TokenizersBackend:
    """The same tokenizer in the stock class that loads its tokenizer.json as it is, and needs no code of its own."""
    return TokenizersBackend(
        tokenizer_object=tokenizer.backend_tokenizer,
        chat_template=tokenizer.chat_template,
        model_input_names=tokenizer.model_input_names,
        model_max_length=tokenizer.model_max_length,
        extra_special_tokens=tokenizer.extra_special_tokens,
        **tokenizer.special_tokens_map,
    )
