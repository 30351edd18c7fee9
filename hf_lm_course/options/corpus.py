"""Options for reading a corpus, and for cutting it into tokens."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from .values import Accepts, Count

Unit = Literal["line", "paragraph", "document"]


@dataclass(kw_only=True)
class CorpusOptions:
    sample_by: Unit | None = None
    """Take a text file as it is, with this for one document. By default a book is read by paragraphs and stanzas."""
    encoding: str | None = None
    """The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252."""
    column: str = "text"
    """The text column of a table or a dataset."""
    max_bytes: Count | None = None
    """Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are read whole."""


@dataclass(kw_only=True)
class ParallelOptions:
    """For a parallel corpus: sources, each with its target."""

    source_column: str | None = None
    """In a table of pairs, the column that the model reads; by default `source`."""
    target_column: str | None = None
    """In a table of pairs, the column that it writes; by default `target`."""
    encoding: str | None = None
    """The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252."""


@dataclass(kw_only=True)
class TokenizerOptions(CorpusOptions):
    tokenizer: Annotated[str | None, Accepts("Location | None")] = None
    """char, word, whitespace, bpe, or a model whose tokenizer to reuse. By default bpe; word for Word2Vec."""
    vocab_size: Count | None = None
    """The most tokens in the vocabulary, special ones included."""
    normalize: Annotated[bool | None, Parameter(negative="--no-normalize")] = None
    """Read every apostrophe as a straight one. By default only rare variants are folded; --no-normalize folds none."""
