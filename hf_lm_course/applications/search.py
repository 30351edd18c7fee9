"""`embed` and `search`."""

from collections.abc import Iterable

from numpy import ndarray

from ..common.errors import UserError
from ..common.results import ResultList
from ..corpus import Source, read_corpus
from ..inference.embedding import text_vectors
from ..inference.language_model import ModelSource
from ..inference.loading import load_model
from ..inference.retrieval import Index, Passage
from ..machine.effects import with_threads_and_plugins
from ..options import ScoringOptions, SearchOptions, takes_options
from ..tables import checked_text, texts_of


class Passages(ResultList[Passage]):
    """The best first."""


@takes_options
@with_threads_and_plugins
def embed(model: ModelSource, texts: str | Iterable[str], *, column: str = "text", options: ScoringOptions) -> ndarray:
    """A matrix with one vector for each text. Of a table, the texts are those of `column`."""
    listed = texts_of(texts, column)
    if not listed:
        raise UserError("Give some texts to embed.")
    return text_vectors(load_model(model, options), listed, options.batch_size).numpy()


@takes_options
@with_threads_and_plugins
def search_index(corpus: Source, *, model: ModelSource | None = None, options: SearchOptions) -> Index:
    """A corpus made ready for `search`, which then need not read it again for each query."""
    documents = read_corpus(corpus, options)
    return Index(documents, None if model is None else load_model(model, options), options.batch_size)


@takes_options
@with_threads_and_plugins
def search(query: str, corpus: Source | Index, *, model: ModelSource | None = None, options: SearchOptions) -> Passages:
    """The passages that best answer the query: by BM25, or with a `model` by the cosine of their vectors."""
    if not checked_text(query, 1).strip():
        raise UserError("The query is empty.")
    if isinstance(corpus, Index) and model is not None:
        raise UserError("An index has its model already. Give the model to search_index.")
    index = corpus if isinstance(corpus, Index) else search_index(corpus, model=model, **vars(options))
    return Passages(index.best(query, options.top))
