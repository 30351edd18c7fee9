"""How each kind of tokenizer is put together, given its vocabulary."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerBase, TokenizersBackend

from ..models import CourseTokenizer
from .folding import Folds, normalizer
from .ids import frame
from .words import JOINERS

PAD = "[PAD]"
UNK = "[UNK]"
BOS = "<|begin_of_text|>"
EOS = "<|end_of_text|>"
MASK = "[MASK]"
HEADER_START = "<|start_header_id|>"
HEADER_END = "<|end_header_id|>"
SPECIAL_TOKENS = [PAD, UNK, BOS, EOS, MASK, HEADER_START, HEADER_END]
# A character outside the vocabulary is spelt in UTF-8 bytes, so char and BPE have no unknown token.
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
DEFAULT_BPE_SIZE = 4096

_TURN = "{{ message['content'] }}{{ eos_token }}"
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    + HEADER_START + "{{ message['role'] }}" + HEADER_END
    # The generation tags write nothing. They tell a trainer which tokens are the assistant's, to learn only those.
    + "{% if message['role'] == 'assistant' %}{% generation %}" + _TURN + "{% endgeneration %}"
    + "{% else %}" + _TURN + "{% endif %}"
    + "{% endfor %}{% if add_generation_prompt %}" + HEADER_START + "assistant" + HEADER_END + "{% endif %}"
)  # fmt: skip

# Letters, digits and punctuation stay apart, and a space joins what follows it.
PIECES = r" ?[\p{L}\p{M}]+| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+|\s+(?!\S)|\s+"

_LETTER = rf"[\p{{L}}\p{{M}}\p{{N}}{JOINERS}]"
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
# The spaces that a writer leaves out: before a full stop or a comma, inside brackets, after an elision.
UNWRITTEN_SPACE = r" (?=[.,…)\]]|-\p{L})|(?<=\p{L}['’]|[(\[]) "

# What stands between ASCII white space, as in KenLM. A word spelt like a special token is cut after its bracket.
_SPECIAL_TAILS = "|".join(re.escape(token[1:]) for token in SPECIAL_TOKENS)
SPACED_WORDS = rf"[<\[](?=(?:{_SPECIAL_TAILS})(?![^ \t-\r]))|[^ \t-\r]+"

_JOIN_WITH_SPACES = [decoders.WordPiece(prefix="\0", cleanup=False), decoders.Fuse()]
_JOIN_BYTES = [decoders.ByteFallback(), decoders.Fuse()]


@dataclass(frozen=True)
class TokenizerKind:
    """A kind either spells any text, from characters and bytes, or looks whole words up and drops the spaces."""

    pre_tokenizer: pre_tokenizers.PreTokenizer  # cuts a text into pieces that no token crosses
    decoder: decoders.Decoder  # joins tokens back into a text
    spells: bool
    merges: bool = False  # whether it learns to join frequent pairs of tokens
    default_size: int | None = None  # None keeps all that the corpus holds

    @property
    def reserved_tokens(self) -> list[str]:
        """Those that take the first ids, whatever the corpus."""
        return SPECIAL_TOKENS + BYTE_TOKENS if self.spells else SPECIAL_TOKENS


KINDS = {
    "char": TokenizerKind(
        pre_tokenizer=pre_tokenizers.Split(Regex(PIECES), "isolated"),
        decoder=decoders.Sequence(_JOIN_BYTES),
        spells=True,
    ),
    "word": TokenizerKind(
        pre_tokenizer=pre_tokenizers.Split(Regex(WORDS), "removed", invert=True),
        decoder=decoders.Sequence([*_JOIN_WITH_SPACES, decoders.Replace(Regex(UNWRITTEN_SPACE), "")]),
        spells=False,
    ),
    "whitespace": TokenizerKind(
        pre_tokenizer=pre_tokenizers.Split(Regex(SPACED_WORDS), "removed", invert=True),
        decoder=decoders.Sequence(_JOIN_WITH_SPACES),
        spells=False,
    ),
    "bpe": TokenizerKind(
        pre_tokenizer=pre_tokenizers.Split(Regex(PIECES), "isolated"),
        decoder=decoders.Sequence(_JOIN_BYTES),
        spells=True,
        merges=True,
        default_size=DEFAULT_BPE_SIZE,
    ),
}


def cutter_of_words(joiners: str) -> pre_tokenizers.PreTokenizer:
    """That of the `word` kind, if only these joiners belong to a word."""
    return pre_tokenizers.Split(Regex(WORDS.replace(JOINERS, joiners)), "removed", invert=True)


def backend(kind: str, folds: Folds | None, model: models.Model | None = None) -> Tokenizer:
    """Without a model, it can only split text."""
    tokenizer = Tokenizer(model or models.BPE())
    if folds is not None:
        tokenizer.normalizer = normalizer(folds)
    tokenizer.pre_tokenizer = KINDS[kind].pre_tokenizer
    tokenizer.decoder = KINDS[kind].decoder
    return tokenizer


def assemble(
    kind: str, tokens: Iterable[str], merges: Iterable[tuple[str, str]] = (), folds: Folds | None = None
) -> Tokenizer:
    """The reserved tokens take the first ids, then come `tokens` in their order."""
    vocabulary = {token: index for index, token in enumerate([*KINDS[kind].reserved_tokens, *tokens])}
    if KINDS[kind].spells:
        return backend(kind, folds, models.BPE(vocabulary, list(merges), byte_fallback=True))
    return backend(kind, folds, models.WordLevel(vocabulary, UNK))


def wrap(tokenizer: Tokenizer, kind: str, masked: bool = False) -> CourseTokenizer:
    """Make it a Hugging Face tokenizer. For a causal model it adds BOS; for a masked one, BOS and EOS."""
    wrapped = CourseTokenizer(
        tokenizer_object=tokenizer,
        tokenizer_kind=kind,
        pad_token=PAD,
        unk_token=UNK,
        bos_token=BOS,
        eos_token=EOS,
        # Merges give a word the space before it, so the mask that stands for a word takes that space too.
        mask_token=AddedToken(MASK, lstrip=KINDS[kind].merges, special=True, normalized=False),
        extra_special_tokens=[HEADER_START, HEADER_END],
        chat_template=CHAT_TEMPLATE,
        clean_up_tokenization_spaces=False,
    )
    frame(wrapped, closed=masked)
    return wrapped


def generic(tokenizer: PreTrainedTokenizerBase) -> TokenizersBackend:
    """The same tokenizer in the stock class that loads its tokenizer.json as it is, and needs no code of its own."""
    return TokenizersBackend(
        tokenizer_object=tokenizer.backend_tokenizer,
        chat_template=tokenizer.chat_template,
        model_input_names=tokenizer.model_input_names,
        model_max_length=tokenizer.model_max_length,
        extra_special_tokens=tokenizer.extra_special_tokens,
        **tokenizer.special_tokens_map,
    )
