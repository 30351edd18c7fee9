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
from ..inference.framing import framing_of
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..inference.pair_ids import reads_sources
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import EvalOptions, takes_options
from ..tables import ColumnChooser, MissingColumn, Role, Row, is_table, read_columns, rows_of
from ..tables.objects import THE_TABLE
from .answers import AnswerEvaluation, evaluate_answers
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
from .prompt_files import answer_in, answer_role, is_blank, prompt_role, text_or_messages


@takes_options
@with_threads_and_plugins
def evaluate(
    model: ModelSource, corpus: PairSource, *, target: Source | None = None, options: EvalOptions
) -> Evaluation | LabelEvaluation | AnswerEvaluation:
    """A language model scores each document alone, as BOS, its tokens, EOS.

    For pairs, each target is scored given its source, and the sources are translated for BLEU and chrF. `corpus` is
    then a table, or a file of sources that goes with the file `target`.

    A table of prompts and answers gives the exact match, and with `samples` pass@N and the majority's vote.
    A classifier is measured on a table of texts and labels, and a tagger on CoNLL-U.
    """
    loaded = load_model(model, options)
    if loaded.is_tagger:
        return _of_a_tagger(loaded, corpus, options)
    if loaded.is_classifier:
        return _of_a_classifier(loaded, corpus, options)
    if reads_sources(loaded) or target is not None or not loaded.is_causal:
        return evaluate_likelihood(loaded, corpus, target=target, **vars(options))
    if options.samples or options.source_column or options.target_column:
        return _of_answers(loaded, corpus, options)
    try:
        return evaluate_likelihood(loaded, corpus, **vars(options))
    except MissingColumn as no_texts:
        if options.column != EvalOptions.column:
            raise
        try:
            return _of_answers(loaded, corpus, options)
        except MissingColumn:
            raise no_texts from None


def _files(corpus: Any) -> list[Path]:
    locations = corpus if isinstance(corpus, list | tuple) else [corpus]
    if not all(isinstance(location, str | os.PathLike) for location in locations):
        raise UserError("Give the examples as a table, or for a tagger as a CoNLL-U file.")
    return [local_path(location) for location in locations]


def _of_a_tagger(loaded: LanguageModel, corpus: object, options: EvalOptions) -> LabelEvaluation:
    sentences = [sentence for path in _files(corpus) for sentence in read_conllu(path, options.encoding)]
    if not sentences:
        raise UserError("There is no labelled example to measure on.")
    in_the_models_words(loaded, [token.tag for sentence in sentences for token in sentence])  # it refuses other tags
    return evaluate_tagger(loaded, sentences, options.batch_size)


def _rows(corpus: object, roles: list[Role], options: EvalOptions) -> Iterator[Row]:
    if is_table(corpus):
        yield from ColumnChooser(roles).assign(rows_of(corpus, THE_TABLE), THE_TABLE)
        return
    for path in _files(corpus):
        yield from read_columns(path, roles, options.encoding)


def _of_a_classifier(loaded: LanguageModel, corpus: object, options: EvalOptions) -> LabelEvaluation:
    notes: Counter[str] = Counter()
    roles = labelled_roles(options.column, options.label_column)
    examples = list(labelled_texts(_rows(corpus, roles, options), notes))
    for note, count in notes.items():
        warn("{count} {note}.", count=count, note=note)
    if not examples:
        raise UserError("There is no labelled example to measure on.")
    return evaluate_classifier(loaded, examples, options.batch_size)


def _of_answers(loaded: LanguageModel, corpus: object, options: EvalOptions) -> AnswerEvaluation:
    roles = [prompt_role(options.source_column), answer_role(options.target_column)]
    rows = [(text_or_messages(row, "prompt"), answer_in(row)) for row in _rows(corpus, roles, options)]
    usable = [(prompt, answer) for prompt, answer in rows if answer and not is_blank(prompt)]
    if len(usable) < len(rows):
        warn("{count} {note}.", count=len(rows) - len(usable), note=Message("skipped, with an empty prompt or answer"))
    if not usable:
        raise UserError("There is no labelled example to measure on.")
    prompts = [prompt for prompt, _ in usable]
    framing = framing_of(loaded, has_messages=any(isinstance(prompt, list) for prompt in prompts))
    return evaluate_answers(framing, prompts, [answer for _, answer in usable], options.samples)
