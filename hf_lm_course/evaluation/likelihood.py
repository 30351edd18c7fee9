"""How well a model predicts a corpus."""

import math
import os
from itertools import islice

import numpy as np

from ..common.errors import UserError
from ..common.terminal import progress_bar
from ..corpus import Corpus, PairSource, ParallelCorpus, Source, read_corpus, read_corpus_or_pairs, read_parallel
from ..corpus.documents import cut
from ..inference.causal_scores import causal_log_probs
from ..inference.language_model import LanguageModel, ModelSource, token_counts
from ..inference.loading import load_model
from ..inference.masked_scores import pseudo_log_probs, require_short_texts
from ..inference.ngram_scores import expect_text
from ..inference.pair_ids import direction_of, reads_sources
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..machine.onednn import products_through, quickest_route
from ..options import EvalOptions, takes_options
from ..tokenization.dropped import bytes_read
from ..tokenization.ids import TokenStream, is_lossy, tokenize_corpus, unknown_id
from .figures import Evaluation, perplexity_of
from .pair_likelihood import evaluate_pairs

EXCERPT_PIECE = 2000  # characters


def _cost(loaded: LanguageModel, block: TokenStream, options: EvalOptions) -> tuple[float, int]:
    """The nats that some documents cost, and how many of their tokens go unscored."""
    if loaded.is_causal:
        return -float(causal_log_probs(loaded, block, options.batch_size, options.window, options.stride).sum()), 0
    scores = pseudo_log_probs(loaded, block, options.batch_size, options.window)
    counts = token_counts(loaded)
    if counts is None:
        return -float(scores.sum()), 0
    # A word that Word2Vec left out has no probability. BOS and EOS, whose scores are 0, were never to be scored.
    is_left_out = (counts[block.ids] == 0) & (scores != 0)
    return -float(scores[~is_left_out].sum()), int(is_left_out.sum())


@takes_options
@with_threads_and_plugins
def evaluate_likelihood(
    model: ModelSource, corpus: PairSource, *, target: Source | None = None, options: EvalOptions
) -> Evaluation:
    """Of documents, or of the targets of pairs."""
    loaded = load_model(model, options)
    direction = direction_of(loaded)
    names_columns = bool(options.source_column or options.target_column)
    if loaded.is_encoder_decoder or names_columns or target is not None or isinstance(corpus, ParallelCorpus):
        pairs = read_parallel(corpus, target, options, direction=direction, max_bytes=options.max_bytes)
        return evaluate_pairs(loaded, pairs, options)
    expect_text(loaded.model, _known_bytes(corpus))
    if reads_sources(loaded):
        documents = read_corpus_or_pairs(corpus, options, direction)
    else:
        documents = read_corpus(corpus, options)
    if isinstance(documents, ParallelCorpus):
        return evaluate_pairs(loaded, documents, options)
    if options.samples:
        raise UserError("--samples is for a table of prompts and answers, and this is plain text.")
    if options.prefix:
        raise UserError("--prefix goes before the sources of pairs, and this is plain text.")
    return _evaluate_documents(loaded.require("causal", "masked", to=Message("score text")), documents, options)


def _known_bytes(corpus: PairSource) -> int:
    """What can be told of its size without reading it."""
    if isinstance(corpus, Corpus):
        return corpus.bytes
    items = corpus if isinstance(corpus, list) else [corpus]
    files = [item for item in items[:100] if isinstance(item, str | os.PathLike) and os.path.isfile(item)]
    return sum(map(os.path.getsize, files))


def _evaluate_documents(loaded: LanguageModel, documents: Corpus, options: EvalOptions) -> Evaluation:
    stream = tokenize_corpus(documents, loaded.tokenizer)
    if loaded.is_masked:
        require_short_texts(loaded, stream)
        if options.stride:
            raise UserError("A masked model's window is centred on each token in turn, so it takes no --stride.")

    nats = 0.0
    unscored = 0
    unknown = 0
    done = 0
    unknown_token = unknown_id(loaded.tokenizer)
    block_size = 1_000_000 if loaded.capabilities.is_counted else 30_000
    multiplies_on_the_cpu = loaded.model.device.type == "cpu" and not loaded.capabilities.is_counted
    route = quickest_route() if multiplies_on_the_cpu else "plain"
    with progress_bar(Message("Scoring")) as update, products_through(route):
        for block in stream.blocks(block_size):
            block_nats, block_unscored = _cost(loaded, block, options)
            nats += block_nats
            unscored += block_unscored
            if unknown_token is not None:
                unknown += int(np.count_nonzero(block.ids == unknown_token))
            done += len(block)
            update(done / len(stream), "")

    framing = 1 if loaded.is_causal else 2  # BOS is never predicted, and a masked model predicts no EOS either
    tokens = len(stream) - framing * len(documents)
    scored = tokens - unscored
    loss = nats / scored if scored else math.nan
    perplexity = perplexity_of(loss)
    result = Evaluation(
        documents=len(documents),
        tokens=scored,
        bytes=documents.bytes,
        unknown_rate=unknown / max(tokens, 1),
        lossy=is_lossy(loaded.tokenizer, documents),
    )
    if loaded.is_masked:
        result.pseudo_loss = loss
        result.pseudo_perplexity = perplexity
    else:
        result.loss = loss
        result.perplexity = perplexity
        paid_for = max(1, int(bytes_read(loaded.tokenizer, documents.table["text"]).sum()))
        result.bits_per_byte = None if unknown else nats / math.log(2) / paid_for
    return result


def excerpt(corpus: Corpus, size: int) -> Corpus:
    """About `size` bytes, spread evenly over the corpus.

    Pseudo-likelihood takes a pass for each token, so it needs this.
    """
    if corpus.bytes <= size:
        return corpus
    pieces = (piece for text in corpus for piece in cut(text, EXCERPT_PIECE))
    kept = islice(pieces, 0, None, math.ceil(corpus.bytes / size))
    return Corpus.store(kept, f"an excerpt of {corpus.name}")
