"""The words of a user's own corpus."""

from collections import Counter
from collections.abc import Iterable

from .spelling import WORD, listed_form


def _count_words(documents: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text in documents:
        counts.update(WORD.findall(listed_form(text)))
    return counts


class WordList:
    """The words of a corpus, in lower case, with their counts. It can be made again from those `counts`."""

    def __init__(self, documents: Iterable[str] | Counter[str]) -> None:
        self.counts = documents if isinstance(documents, Counter) else _count_words(documents)
