"""What a run learns from: plain documents, or pairs of a source and a target."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ...common.errors import UserError
from ...common.notes import warn
from ...corpus import (
    Corpus,
    PairSource,
    ParallelCorpus,
    Source,
    read_corpus,
    read_corpus_or_pairs,
    read_parallel,
    split_corpus,
    split_parallel,
)
from ...families import FAMILIES, Family, Recipe
from ...inference.notices import note_unknown_words
from ...language import Message
from ...options import RecipeOptions
from ...tokenization.ids import TokenStream, tokenize_corpus, unknown_id
from ...training.pairs import tokenize_pairs
from ...training.settings import Values
from ..task import Splits

Documents = Corpus | ParallelCorpus


class Given(NamedTuple):
    """Some text as the user gave it. `target` is its other side, if it is one of two line-aligned files."""

    source: PairSource | None
    target: Source | None = None


def require_to_learn_pairs(family: Family, values: Values) -> None:
    if family.pair_values is None:
        able = [name for name, other in FAMILIES.items() if other.pair_values is not None]
        raise UserError(
            "A {family} model cannot be trained on pairs. These can: {able}.", family=family.name, able=", ".join(able)
        )
    if family.fills_gaps(values):
        raise UserError("objective=span_corruption learns from plain text. Leave it out to learn from pairs.")


def read_documents(corpus: Given, options: RecipeOptions, needs_pairs: bool, takes_pairs: bool = True) -> Documents:
    """Pairs, if the user names them or the model needs them. Otherwise, it is what the corpus holds."""
    assert corpus.source is not None
    names_pairs = options.source_column or options.target_column or corpus.target is not None
    if needs_pairs or names_pairs or isinstance(corpus.source, ParallelCorpus):
        return read_parallel(corpus.source, corpus.target, options, max_bytes=options.max_bytes)
    return read_corpus_or_pairs(corpus.source, options) if takes_pairs else read_corpus(corpus.source, options)


def read_test(test: Given, options: RecipeOptions, like: Documents) -> Documents:
    """Whole, and of the same sort as the corpus."""
    if test.source is None:
        raise UserError("--test-target holds the targets of --test. Give the file of their sources with --test.")
    if isinstance(like, ParallelCorpus):
        return read_parallel(test.source, test.target, options, flag="--test-target", direction=like.direction)
    if test.target is not None:
        raise UserError("--test-target is for pairs, and the corpus is plain text. Give its targets with --target.")
    return read_corpus(test.source, replace(options, max_bytes=None))


def split_documents(
    documents: Documents, valid: Given, options: RecipeOptions, seed: int
) -> tuple[Documents, Documents | None]:
    if isinstance(documents, ParallelCorpus):
        return split_parallel(documents, valid.source, valid.target, options, seed)
    if valid.target is not None:
        raise UserError("--valid-target is for pairs, and the corpus is plain text. Give its targets with --target.")
    return split_corpus(documents, valid.source, options, seed)


def sides_of(documents: Documents) -> list[Corpus]:
    return [documents.sources, documents.targets] if isinstance(documents, ParallelCorpus) else [documents]


def count_words(documents: Documents) -> int:
    """As white space parts them, which is how BabyLM counts."""
    return sum(len(text.split()) for side in sides_of(documents) for text in side)


def tokenize_documents(documents: Documents, recipe: Recipe) -> tuple[TokenStream, dict[str, int]]:
    """The tokens, and what was left out. A pair that is too long is never cut, which would teach a wrong target."""
    if isinstance(documents, Corpus):
        return tokenize_corpus(documents, recipe.tokenizer), {}
    stream = tokenize_pairs(documents, recipe.tokenizer)
    if np.any(stream.ids == unknown_id(recipe.tokenizer)):
        note_unknown_words(recipe.tokenizer, [text for pair in documents for text in pair])
    context = recipe.settings.sequence_length
    assert context is not None
    fits = stream.fits(context, recipe.config.is_encoder_decoder)
    if fits.all():
        return stream, dict(documents.notes)
    remedy = Message("To keep them, raise max_position_embeddings with --set.")
    if not fits.any():
        raise UserError(
            "The pairs of {documents} are all over the model's {context} tokens. {remedy}",
            documents=documents.name,
            context=context,
            remedy=remedy,
        )
    note = Message("skipped, being over the model's {context} tokens", context=context)
    skipped = int((~fits).sum())
    warn(
        "{skipped} {skipped:pair|pairs} of {documents} {note}. {remedy}",
        skipped=skipped,
        documents=documents.name,
        note=note,
        remedy=remedy,
    )
    return stream.keeping(fits), documents.notes | {note: skipped}


def pairs_that_fit(pairs: ParallelCorpus, recipe: Recipe) -> ParallelCorpus:
    """Those that `tokenize_documents` keeps."""
    assert recipe.settings.sequence_length is not None
    stream = tokenize_pairs(pairs, recipe.tokenizer)
    fits = stream.fits(recipe.settings.sequence_length, recipe.config.is_encoder_decoder)
    return pairs if fits.all() else ParallelCorpus.store(compress(pairs, fits), pairs.name)


def tokenize_splits(
    splits: Splits[Documents], recipe: Recipe
) -> tuple[TokenStream, TokenStream | None, dict[str, int]]:
    """The tokens to train on, those to validate on, and what was left out of the first."""
    stream, notes = tokenize_documents(splits.training, recipe)
    valid = tokenize_documents(splits.validation, recipe)[0] if splits.validation else None
    return stream, valid, notes
