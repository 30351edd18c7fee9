"""Learning a vocabulary from a corpus."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator

import numpy as np
from tokenizers import Tokenizer, pre_tokenizers, trainers

from ..common.errors import UserError
from ..common.notes import inform, warn
from ..corpus import Corpus
from ..corpus.documents import batched, cut
from ..models import CourseTokenizer
from ..storage.cache import cache_folder, entry_lock, is_cached, new_entries
from .build import DEFAULT_BPE_SIZE, KINDS, TokenizerKind, assemble, backend, wrap
from .chunks import ChunkNumbering, one_ahead
from .folding import Folds
from .ids import PIECE_CHARACTERS, batches_of_pieces

__all__ = ["DEFAULT_BPE_SIZE", "learn_tokenizer", "merges_of", "normalized", "pieces", "split_words"]

# Merging takes a time that grows as the square of a word's length, and a genome is one word. So, while merges are
# learnt, a longer run of letters counts as several words.
LONGEST_WORD = 500


def learn_tokenizer(
    corpus: Corpus,
    kind: str = "bpe",
    vocab_size: int | None = None,
    folds: Folds | None = None,
    *,
    min_count: int = 1,
    least_pair_count: int = 0,
    masked: bool = False,
    cutter: pre_tokenizers.PreTokenizer | None = None,
) -> CourseTokenizer:
    """`min_count` is for the two kinds that are made of words, and `least_pair_count` for BPE.

    `cutter` takes the place of the kind's own way to cut words. The result is cached.
    """
    vocab_size = vocab_size or KINDS[kind].default_size
    reserved = len(KINDS[kind].reserved_tokens)
    if vocab_size is not None and vocab_size <= reserved:
        raise UserError(
            "--vocab-size must be above {reserved}: a {kind} tokenizer reserves that many ids.",
            reserved=reserved,
            kind=kind,
        )
    room = None if vocab_size is None else vocab_size - reserved

    splitter = backend(kind, folds)
    splitter.pre_tokenizer = cutter or splitter.pre_tokenizer
    key = repr((corpus.fingerprint, splitter.to_str(), kind, vocab_size, min_count, least_pair_count))
    path = cache_folder() / f"tokenizer-{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    with entry_lock(path.name):
        if is_cached(path.name):
            return wrap(Tokenizer.from_file(str(path)), kind, masked)
        inform("Learning a {kind} vocabulary from {corpus}.", kind=kind, corpus=corpus.name)
        tokens, merges = _learn(corpus, KINDS[kind], splitter, room, min_count, least_pair_count)
        tokenizer = assemble(kind, tokens, merges, folds)
        tokenizer.pre_tokenizer = cutter or tokenizer.pre_tokenizer
        with new_entries() as scratch:
            (scratch / path.name).write_text(tokenizer.to_str(), encoding="utf-8")
    return wrap(tokenizer, kind, masked)


def _learn(
    corpus: Corpus, kind: TokenizerKind, splitter: Tokenizer, room: int | None, min_count: int, least_pair_count: int
) -> tuple[list[str], list[tuple[str, str]]]:
    """At most `room` tokens, and the merges that make the longer ones."""
    if not kind.spells:
        words = most_frequent(count_words(corpus, splitter), room, min_count)
        if not words:
            raise UserError(
                "No word of {corpus} occurs {min_count} times. Use more text, or --set min_count=1.",
                corpus=corpus.name,
                min_count=min_count,
            )
        return words, []
    alphabet = most_frequent(count_characters(corpus, splitter), room)
    if not kind.merges or room is None:
        return alphabet, []
    merges = _learn_merges(corpus, splitter, alphabet, room, least_pair_count)
    merged = dict.fromkeys(left + right for left, right in merges)  # two merges may make the same token
    return [*alphabet, *merged], merges


def most_frequent(counts: Counter[str], room: int | None, min_count: int = 1) -> list[str]:
    """Ties go in alphabetical order, so that a corpus decides its vocabulary."""
    kept = sorted(token for token, count in counts.items() if count >= min_count)
    return sorted(kept, key=counts.__getitem__, reverse=True)[:room]


def pieces(corpus: Corpus) -> Iterator[str]:
    for text in corpus:
        yield from cut(text, PIECE_CHARACTERS)


def normalized(splitter: Tokenizer, text: str) -> str:
    return splitter.normalizer.normalize_str(text) if splitter.normalizer else text


def split_words(splitter: Tokenizer, text: str) -> list[str]:
    return [word for word, _ in splitter.pre_tokenizer.pre_tokenize_str(normalized(splitter, text))]


def count_characters(corpus: Corpus, splitter: Tokenizer) -> Counter[str]:
    counts: Counter[str] = Counter()
    for batch in batched(pieces(corpus)):
        text = normalized(splitter, "".join(batch))
        code_points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        tally = np.bincount(code_points)
        counts.update({chr(code): int(tally[code]) for code in np.flatnonzero(tally)})
    return counts


def count_chunks(corpus: Corpus) -> Iterator[tuple[str, int]]:
    """What stands between spaces, and how often. In a large corpus, a chunk may come again with more occurrences."""
    numbering = ChunkNumbering()
    distinct: list[str] = []
    counts = np.zeros(0, np.int64)
    for chunks in one_ahead(numbering.split(batch.texts) for batch in batches_of_pieces(corpus)):
        if chunks.first_new == 0:
            yield from zip(distinct, counts.tolist(), strict=True)
            distinct = []
            counts = counts[:0]
        distinct += chunks.new
        counts = np.pad(counts, (0, len(chunks.new))) + np.bincount(chunks.occurrences, minlength=len(distinct))
    yield from zip(distinct, counts.tolist(), strict=True)


def count_words(corpus: Corpus, splitter: Tokenizer) -> Counter[str]:
    """Count the chunks first, so that the slow splitting rules see each distinct one once."""
    counts: Counter[str] = Counter()
    keeps_letters_whole = splitter.normalizer is None and split_words(splitter, "a.b") == ["a.b"]
    for chunk, count in count_chunks(corpus):
        for word in [chunk] if keeps_letters_whole and chunk.isalnum() else split_words(splitter, chunk):
            counts[word] += count
    return counts


def cut_long_words(splitter: Tokenizer) -> None:
    """Make the splitter give the words from which merges are learnt."""
    steps = [splitter.pre_tokenizer] if splitter.pre_tokenizer else []
    splitter.pre_tokenizer = pre_tokenizers.Sequence([*steps, pre_tokenizers.FixedLength(LONGEST_WORD)])


def _learn_merges(
    corpus: Corpus, splitter: Tokenizer, alphabet: list[str], room: int, least_pair_count: int
) -> list[tuple[str, str]]:
    if room == len(alphabet):
        warn("The characters fill the vocabulary, and leave no room for merges. Raise --vocab-size.")
        return []
    cut_long_words(splitter)
    # The trainer reserves memory for its whole vocabulary, and a corpus has fewer merges than bytes.
    size = min(room, len(alphabet) + corpus.bytes)
    trainer = trainers.BpeTrainer(vocab_size=size, min_frequency=least_pair_count, show_progress=False)
    splitter.train_from_iterator(batched(pieces(corpus), 10_000), trainer)
    return merges_of(splitter)


def merges_of(tokenizer: Tokenizer) -> list[tuple[str, str]]:
    model = json.loads(tokenizer.to_str())["model"]
    return [(left, right) for left, right in model.get("merges", [])]
