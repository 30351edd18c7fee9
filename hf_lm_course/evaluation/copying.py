"""`overlap`: how much of a text stands, word for word, in a corpus."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from ..common.errors import UserError
from ..common.results import ResultList
from ..corpus import Corpus, Source, read_corpus
from ..options import CorpusOptions, takes_options
from ..tables import texts_of
from ..tokenization.folding import APOSTROPHES
from ..tokenization.words import belongs_to_a_word
from .shared_runs import Run, shared_runs

SHORTEST_COPY = 8  # words. Shorter runs are often shared by chance
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese, where each character counts as a word
CHUNK = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
ONE_APOSTROPHE = str.maketrans(dict.fromkeys(APOSTROPHES, "'"))


@dataclass
class Overlap:
    text: str
    longest: str  # its longest passage that stands in the corpus
    share: float  # of its words, those that lie in shared runs of SHORTEST_COPY or more
    words: int = 0  # in that passage
    start: int = 0  # where that passage starts in the text
    file: str | None = None  # where it starts in the corpus: a file, if there is one, and a document of it, from 1
    document: int | None = None


class Overlaps(ResultList[Overlap]):
    """One for each text."""


@takes_options
def overlap(corpus: Source, texts: str | Iterable[str], *, options: CorpusOptions) -> Overlaps:
    """For each text, its longest passage that stands in the corpus, and the share of its words that are copied.

    A word is what stands between spaces, whatever its case, the punctuation around it and its Unicode variants.
    """
    checked = texts_of(texts, options.column)
    if not checked:
        raise UserError("Give some texts to look for in the corpus.")
    return find_overlaps(read_corpus(corpus, options), checked)


@lru_cache(maxsize=2**18)
def _word(chunk: str) -> str:
    """The form under which it is compared. Punctuation alone gives nothing."""
    word = unicodedata.normalize("NFC", chunk).translate(ONE_APOSTROPHE).casefold()
    return word.strip("".join(character for character in word if not belongs_to_a_word(character)))


def find_overlaps(corpus: Corpus, texts: list[str]) -> Overlaps:
    words_of_texts = [[chunk for chunk in CHUNK.finditer(text) if _word(chunk[0])] for text in texts]
    end_to_end: list[Hashable] = []
    for number, words in enumerate(words_of_texts):
        end_to_end += [_word(word[0]) for word in words]
        end_to_end.append(number)  # which is no word, so that no run goes on into the next text

    first_words = [0]  # the index of each document's

    def corpus_words() -> Iterator[str]:
        for document in corpus:
            words = list(filter(None, map(_word, CHUNK.findall(document))))
            first_words.append(first_words[-1] + len(words))
            yield from words

    all_runs = shared_runs(end_to_end, corpus_words())
    overlaps = Overlaps()
    start = 0
    for text, words in zip(texts, words_of_texts, strict=True):
        runs = all_runs[start : start + len(words)]
        start += len(words) + 1
        overlaps.append(_describe(text, words, runs, corpus, first_words))
    return overlaps


def _describe(
    text: str, words: list[re.Match[str]], runs: list[Run], corpus: Corpus, first_words: list[int]
) -> Overlap:
    if not any(run.length for run in runs):
        return Overlap(text, longest="", share=0.0)
    last = max(range(len(runs)), key=lambda index: runs[index].length)
    length, end_in_corpus = runs[last]
    start = words[last - length + 1].start()
    found = Overlap(text, text[start : words[last].end()], _copied_words(runs) / len(words), length, start)

    document = bisect_right(first_words, end_in_corpus - length + 1) - 1
    earlier_files = [file for file, first in corpus.files.items() if first <= document]
    found.file = earlier_files[-1] if earlier_files else None
    found.document = document - (corpus.files[found.file] if found.file else 0) + 1
    return found


def _copied_words(runs: list[Run]) -> int:
    copied = 0
    counted_up_to = 0
    for end, run in enumerate(runs, 1):
        if run.length >= SHORTEST_COPY:
            copied += min(run.length, end - counted_up_to)
            counted_up_to = end
    return copied
