"""`eval`: each kind of model has its own measures."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..common.errors import UserError
from ..common.notes import warn
from ..corpus import PairSource, Source
from ..corpus.conllu import read_conllu
from ..corpus.named import local_path
from ..inference.loading import LanguageModel, ModelSource, load_model
from ..machine.effects import with_threads_and_plugins
from ..options import EvalOptions, takes_options
from ..tables import ColumnChooser, Row, is_table, read_columns, rows_of
from ..tables.objects import THE_TABLE
from .figures import Evaluation
from .labelling import (
    LabelEvaluation,
    evaluate_classifier,
    evaluate_tagger,
    in_the_models_words,
    labelled_roles,
    labelled_texts,
)
from .likelihood import evaluate_likelihood


@takes_options
@with_threads_and_plugins
def evaluate(
    model: ModelSource, corpus: PairSource, *, target: Source | None = None, options: EvalOptions
) -> Evaluation | LabelEvaluation:
    """A language model scores each document alone, as BOS, its tokens, EOS.

    For pairs, each target is scored given its source, and the sources are translated for BLEU and chrF. `corpus` is
    then a table, or a file of sources that goes with the file `target`.

    A classifier is measured on a table of texts and labels, and a tagger on CoNLL-U.
    """
    loaded = load_model(model, options)
    if loaded.is_tagger:
        return _of_a_tagger(loaded, corpus, options)
    if loaded.is_classifier:
        return _of_a_classifier(loaded, corpus, options)
    return evaluate_likelihood(loaded, corpus, target=target, **vars(options))


def _files(corpus: Any) -> list[Path]:
    locations = corpus if isinstance(corpus, list | tuple) else [corpus]
    if not all(isinstance(location, str | os.PathLike) for location in locations):
        raise UserError("A classifier is measured on a table of texts and labels, and a tagger on a CoNLL-U file.")
    return [local_path(location) for location in locations]


def _of_a_tagger(loaded: LanguageModel, corpus: object, options: EvalOptions) -> LabelEvaluation:
    sentences = [sentence for path in _files(corpus) for sentence in read_conllu(path, options.encoding)]
    if not sentences:
        raise UserError("There is no labelled example to measure on.")
    in_the_models_words(loaded, [token.tag for sentence in sentences for token in sentence])  # it refuses other tags
    return evaluate_tagger(loaded, sentences, options.batch_size)


def _labelled_rows(corpus: object, options: EvalOptions) -> Iterator[Row]:
    roles = labelled_roles(options.column, options.label_column)
    if is_table(corpus):
        yield from ColumnChooser(roles).assign(rows_of(corpus, THE_TABLE), THE_TABLE)
        return
    for path in _files(corpus):
        yield from read_columns(path, roles, options.encoding)


def _of_a_classifier(loaded: LanguageModel, corpus: object, options: EvalOptions) -> LabelEvaluation:
    notes: Counter[str] = Counter()
    examples = list(labelled_texts(_labelled_rows(corpus, options), notes))
    for note, count in notes.items():
        warn("{count} {note}.", count=count, note=note)
    if not examples:
        raise UserError("There is no labelled example to measure on.")
    return evaluate_classifier(loaded, examples, options.batch_size)
