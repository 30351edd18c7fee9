"""Text to token ids, for any Hugging Face tokenizer. A whole corpus becomes one memory-mapped array."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer, models, processors
from transformers import PreTrainedTokenizerBase

from ..common.arrays import Flags, Ids, Indices
from ..common.errors import UserError, require_unicode
from ..corpus import Corpus
from ..corpus.documents import batched, cut
from ..storage.cache import cache_folder, entry_lock, is_cached, new_entries
from .chunks import ChunkNumbering, Rows, flatten, one_ahead

Derived = TypeVar("Derived")
BATCH_CHARACTERS = 500_000
PIECE_CHARACTERS = 50_000  # tokenizing takes over a hundred times a text's size, so long texts go in pieces


def boundaries(tokenizer: PreTrainedTokenizerBase) -> tuple[int, int]:
    """The ids that open and close a document. BERT has CLS and SEP, and a model with no BOS starts from its EOS."""
    end = tokenizer.sep_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id
    if end is None:
        raise UserError(
            "The tokenizer of {name_or_path} has no token for the end of a text.", name_or_path=tokenizer.name_or_path
        )
    for start in (tokenizer.bos_token_id, tokenizer.cls_token_id):
        if start is not None:
            return start, end
    return end, end


def frame(tokenizer: PreTrainedTokenizerBase, closed: bool) -> None:
    """Make any tokenizer put BOS before a text, and EOS after it if `closed`."""
    bos_id, eos_id = boundaries(tokenizer)
    bos, eos = tokenizer.convert_ids_to_tokens([bos_id, eos_id])
    ending = f" {eos}" if closed else ""
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{bos} $A{ending}",
        pair=f"{bos} $A {eos} $B{ending}",
        special_tokens=list({bos: bos_id, eos: eos_id}.items()),
    )


def frame_as_source(tokenizer: PreTrainedTokenizerBase) -> None:
    """For a causal model of pairs. The tokenizer closes the source, so that a stock pipeline needs only the text."""
    frame(tokenizer, closed=True)
    tokenizer.chat_template = "{{ bos_token or eos_token }}{{ messages[-1]['content'] }}{{ eos_token }}"


def kind_of(tokenizer: PreTrainedTokenizerBase) -> str | None:
    """char, word, whitespace or bpe for one of ours, and None for any other."""
    return getattr(tokenizer, "kind", None)


def has_backend(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Most have a tokenizer.json. Marian's has a SentencePiece model for each language instead."""
    return hasattr(tokenizer, "backend_tokenizer")


def is_word_level(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Whether it is one of ours whose tokens are whole words."""
    return kind_of(tokenizer) is not None and isinstance(tokenizer.backend_tokenizer.model, models.WordLevel)


def unknown_id(tokenizer: PreTrainedTokenizerBase) -> int | None:
    """GPT-2 names its EOS as its unknown token, though it has none."""
    return None if tokenizer.unk_token_id in boundaries(tokenizer) else tokenizer.unk_token_id


def is_lossy(tokenizer: PreTrainedTokenizerBase, texts: Iterable[str]) -> bool:
    """Whether the tokenizer drops spacing or case, or folds a Unicode variant that these texts hold."""

    def confuses(*spellings: str) -> bool:
        return len(set(map(tuple, tokenizer(list(spellings))["input_ids"]))) < len(spellings)

    if confuses("l'é a", "l'é  a", "L'é a"):
        return True
    normalizer = tokenizer.backend_tokenizer.normalizer if has_backend(tokenizer) else None
    if normalizer is None or not confuses("l'é a", "l’é a", "l'e\u0301 a", "l'é\u00a0a"):
        return False
    pieces = (piece for text in texts for piece in cut(text, PIECE_CHARACTERS))
    return any(normalizer.normalize_str(piece) != piece for piece in pieces)


def _backend_of(tokenizer: PreTrainedTokenizerBase) -> Tokenizer:
    if not has_backend(tokenizer):
        raise UserError(
            "{name_or_path} has no tokenizer.json, which is needed here.", name_or_path=tokenizer.name_or_path
        )
    return tokenizer.backend_tokenizer


def _changeable_state(backend: Tokenizer) -> object:
    """Setting `src_lang`, for one, replaces the post-processor. A normalizer can hold a table too large to compare."""
    steps = [backend.pre_tokenizer, backend.post_processor, backend.decoder]
    normalized = backend.normalizer and backend.normalizer.normalize_str(" Ée\u0301’'\u00a0\u202f\u200bﬁ  中\n")
    return len(backend.get_added_tokens_decoder()), normalized, [step and step.__getstate__() for step in steps]


def per_tokenizer(derive: Callable[[PreTrainedTokenizerBase], Derived]) -> Callable[[PreTrainedTokenizerBase], Derived]:
    """Keep a function's result for as long as its tokenizer lives, or until that is changed."""
    results: WeakKeyDictionary[PreTrainedTokenizerBase, tuple[object, Derived]] = WeakKeyDictionary()

    @functools.wraps(derive)
    def cached(tokenizer: PreTrainedTokenizerBase) -> Derived:
        state = _changeable_state(_backend_of(tokenizer))
        if tokenizer not in results or results[tokenizer][0] != state:
            results[tokenizer] = (state, derive(tokenizer))
        return results[tokenizer][1]

    return cached


def copy_backend(tokenizer: PreTrainedTokenizerBase) -> Tokenizer:
    """A copy that neither pads nor truncates, and reads `[MASK]` as six characters."""
    copy = Tokenizer.from_str(_backend_of(tokenizer).to_str())
    copy.no_padding()
    copy.no_truncation()
    copy.encode_special_tokens = True
    return copy


@per_tokenizer
def plain_backend(tokenizer: PreTrainedTokenizerBase) -> Tokenizer:
    """The copy that everyone uses. Threads can share it, as no call changes its settings."""
    return copy_backend(tokenizer)


def encode(tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]) -> list[list[int]]:
    """The ids of each text, with no special token."""
    for text in texts:
        require_unicode(text)
    encodings = plain_backend(tokenizer).encode_batch_fast(texts, add_special_tokens=False)
    return [encoding.ids for encoding in encodings]


@dataclass
class Token:
    """`start` and `end` place it in its text."""

    id: int
    token: str
    start: int
    end: int


def tokens_of(tokenizer: PreTrainedTokenizerBase, text: str) -> list[Token]:
    require_unicode(text)
    encoding = plain_backend(tokenizer).encode(text, add_special_tokens=False)
    columns = zip(encoding.ids, encoding.tokens, encoding.offsets, strict=True)
    return [Token(token_id, token, start, end) for token_id, token, (start, end) in columns]


@dataclass
class TokenStream:
    """Documents end to end, each as BOS, its tokens, EOS. Document i is ids[offsets[i] : offsets[i + 1]]."""

    ids: Ids
    offsets: Indices

    def __len__(self) -> int:
        return len(self.ids)

    def blocks(self, tokens: int = 1_000_000) -> Iterator["TokenStream"]:
        """Runs of whole documents, of about this many tokens."""
        documents = len(self.offsets) - 1
        first = 0
        while first < documents:
            last = min(int(np.searchsorted(self.offsets, self.offsets[first] + tokens)), documents)
            offsets = self.offsets[first : last + 1]
            yield TokenStream(self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])
            first = last

    def counts(self, vocab_size: int) -> Indices:
        """How often each token occurs."""
        counts = np.zeros(vocab_size, np.int64)
        step = 2**22  # bincount copies its input to 64 bits
        for start in range(0, len(self), step):
            counts += np.bincount(self.ids[start : start + step], minlength=vocab_size)
        return counts

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> "TokenStream":
        return cls(*flatten(sequences))


def stream_of(tokenizer: PreTrainedTokenizerBase, texts: list[str]) -> TokenStream:
    """As `tokenize_corpus` would give it, without the cache."""
    blocks = list(_encode_pieces(_cut_into_batches(texts), tokenizer))
    starts = np.cumsum([0, *(len(ids) for ids, _ in blocks)])
    ends = [start + document_ends for start, (_, document_ends) in zip(starts, blocks, strict=False)]
    return TokenStream(np.concatenate([ids for ids, _ in blocks]), np.concatenate([[0], *ends]))


def tokenize_corpus(corpus: Corpus, tokenizer: PreTrainedTokenizerBase) -> TokenStream:
    """Cached by the content of both. Of several processes, one tokenizes while the others wait."""
    bos, eos = boundaries(tokenizer)
    content = f"{corpus.fingerprint} {bos} {eos} {plain_backend(tokenizer).to_str()}"
    key = hashlib.sha256(content.encode()).hexdigest()[:24]
    ids_path = cache_folder() / f"ids-{key}.int32"
    offsets_path = cache_folder() / f"ids-{key}.offsets"
    with entry_lock(ids_path.name):
        if not is_cached(ids_path.name, offsets_path.name):
            with new_entries() as scratch:
                _write_stream(corpus, tokenizer, scratch / ids_path.name, scratch / offsets_path.name)
    ids = np.memmap(ids_path, np.int32, "r")
    offsets = np.memmap(offsets_path, np.int64, "r")
    return TokenStream(np.asarray(ids), np.asarray(offsets))


def _write_stream(corpus: Corpus, tokenizer: PreTrainedTokenizerBase, ids_path: Path, offsets_path: Path) -> None:
    written = 0
    with ids_path.open("wb") as ids_file, offsets_path.open("wb") as offsets_file:
        offsets_file.write(np.zeros(1, np.int64).tobytes())
        for ids, document_ends in _encode_blocks(corpus, tokenizer):
            ids_file.write(ids.astype(np.int32).tobytes())
            offsets_file.write((written + document_ends).astype(np.int64).tobytes())
            written += len(ids)


class Pieces(NamedTuple):
    """A batch of texts, each a document or a part of a long one."""

    texts: pa.LargeStringArray
    opens: Flags  # whether each is the first of its document
    closes: Flags


def batches_of_pieces(corpus: Corpus) -> Iterator[Pieces]:
    """The corpus's own batches, where no document needs cutting. Those never become Python strings."""
    for batch in corpus.table.to_batches():
        documents = batch["text"]
        if pc.max(pc.binary_length(documents)).as_py() <= PIECE_CHARACTERS:
            whole = np.ones(len(documents), bool)
            yield Pieces(documents, whole, whole)
        else:
            yield from _cut_into_batches(documents.to_pylist())


def _cut_into_batches(documents: list[str]) -> Iterator[Pieces]:
    previous_closed = True
    closes: list[bool] = []

    def pieces() -> Iterator[str]:
        for text in documents:
            characters_left = len(text)
            for piece in cut(text, PIECE_CHARACTERS):
                characters_left -= len(piece)
                closes.append(characters_left == 0)
                yield piece

    for batch in batched(pieces(), BATCH_CHARACTERS):
        yield Pieces(pa.array(batch, pa.large_string()), np.array([previous_closed, *closes[:-1]]), np.array(closes))
        previous_closed = closes[-1]
        closes.clear()


def _encode_blocks(corpus: Corpus, tokenizer: PreTrainedTokenizerBase) -> Iterator[tuple[Ids, Indices]]:
    """Stretches of the stream, each with the places where documents end in it."""
    if is_word_level(tokenizer):
        return _encode_by_chunk(corpus, tokenizer)
    return _encode_pieces(batches_of_pieces(corpus), tokenizer)


def _encode_pieces(batches: Iterable[Pieces], tokenizer: PreTrainedTokenizerBase) -> Iterator[tuple[Ids, Indices]]:
    for batch in batches:
        ids, offsets = flatten(encode(tokenizer, batch.texts.to_pylist()))
        yield _insert_boundaries(tokenizer, ids, offsets, batch.opens, batch.closes)


def _encode_by_chunk(corpus: Corpus, tokenizer: PreTrainedTokenizerBase) -> Iterator[tuple[Ids, Indices]]:
    """A word-level tokenizer never looks across white space, so each distinct chunk needs tokenizing only once."""
    numbering = ChunkNumbering()
    ids_of_chunks = Rows()
    whole_words = _whole_words(tokenizer)
    split_batches = ((batch, numbering.split(batch.texts)) for batch in batches_of_pieces(corpus))
    for batch, chunks in one_ahead(split_batches):
        ids_of_chunks.replace_from(chunks.first_new, _encode_chunks(tokenizer, chunks.new, whole_words))
        ids, chunk_offsets = ids_of_chunks.take(chunks.occurrences)
        yield _insert_boundaries(tokenizer, ids, chunk_offsets[chunks.text_offsets], batch.opens, batch.closes)


@per_tokenizer
def _whole_words(tokenizer: PreTrainedTokenizerBase) -> dict[str, int]:
    """For the `whitespace` kind, a chunk that the vocabulary holds is that one token, and a look-up is far quicker."""
    backend = plain_backend(tokenizer)
    if tokenizer.kind != "whitespace" or backend.normalizer is not None:
        return {}
    vocabulary = backend.get_vocab(with_added_tokens=False)
    for added in backend.get_added_tokens_decoder().values():  # a text that spells one of these is no such token
        vocabulary.pop(added.content, None)
    return vocabulary


def _encode_chunks(
    tokenizer: PreTrainedTokenizerBase, chunks: list[str], whole_words: dict[str, int]
) -> list[Sequence[int]]:
    others = iter(encode(tokenizer, [chunk for chunk in chunks if chunk not in whole_words]))
    return [(whole_words[chunk],) if chunk in whole_words else next(others) for chunk in chunks]


def _insert_boundaries(
    tokenizer: PreTrainedTokenizerBase, ids: Ids, offsets: Indices, opens: Flags, closes: Flags
) -> tuple[Ids, Indices]:
    """Put BOS before each piece that opens a document, and EOS after each that closes one."""
    bos, eos = boundaries(tokenizer)
    # Each piece has two slots, one before it and one after.
    is_used = np.column_stack([opens, closes]).ravel()
    places = np.column_stack([offsets[:-1], offsets[1:]]).ravel()[is_used]
    is_eos = np.tile([False, True], len(opens))[is_used]
    framed = np.insert(ids, places, np.where(is_eos, eos, bos))
    inserted_so_far = np.arange(1, len(places) + 1)
    return framed, (places + inserted_so_far)[is_eos]
