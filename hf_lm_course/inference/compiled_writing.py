"""Sampling and searching with a compiled model. Each gives what its plain twin gives, which a test holds it to."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from ..common.arrays import Floats, Indices
from ..common.errors import UserError
from ..models.beam_search import BeamSearch
from ..models.causal import CausalConfig, CausalForCausalLM
from ..options import DecodingOptions
from .compiled import CompiledModel, CompiledTexts, loading_kernels
from .sampling import NOTHING_TO_DRAW

if TYPE_CHECKING:
    from ..kernels.choosing import Sampling

Job = TypeVar("Job")
Done = TypeVar("Done")
FEWEST_ROWS_FOR_A_THREAD = 6


def sampling_of(options: DecodingOptions) -> "Sampling":
    from ..kernels.choosing import Sampling

    temperature = 0.0 if options.greedy else float(options.temperature)
    return Sampling(temperature, int(options.top_k), float(options.top_p), float(options.min_p))


def draw_tokens(
    model: CompiledModel, logits: Floats, forbidden: Indices, sampling: "Sampling", darts: Floats
) -> Indices:
    from ..kernels import choosing

    tokens = choosing.draw_tokens(logits, model.config.vocab_size, forbidden, sampling, darts)
    if choosing.NO_TOKEN in tokens.tolist():
        raise UserError(NOTHING_TO_DRAW)
    return tokens


def side_by_side(work: Callable[[Job], Done], jobs: Sequence[Job], threads: int) -> Iterator[Done]:
    """A kernel has one thread, and lets the others run. So each core takes whole jobs."""
    if min(threads, len(jobs)) < 2:
        yield from map(work, jobs)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def sample_texts(
    model: PreTrainedModel,
    prompts: Sequence[list[int]],
    darts: Floats,
    options: DecodingOptions,
    stops: Sequence[int],
) -> list[list[int]]:
    """`darts` is (prompts, samples, most new tokens). A prompt is read once, and a finished text is dropped."""
    if max(*map(max, prompts), *stops, 0) >= model.config.vocab_size:
        raise IndexError("a token is beyond the model's vocabulary")  # the kernels check no index
    _, samples, most_tokens = darts.shape
    darts = darts.reshape(-1, most_tokens)
    compiled = CompiledModel(model, max(map(len, prompts)) + most_tokens)
    sampling = sampling_of(options)
    stop_ids = np.array(list(stops), np.int64)
    is_a_stop = np.isin(np.arange(model.config.vocab_size), stop_ids)
    written = np.full(darts.shape, -1)

    def write(rows: Indices) -> None:
        owners, copies = np.unique(rows // samples, return_inverse=True)
        own_prompts = [prompts[owner] for owner in owners]
        texts = CompiledTexts(compiled, sum(map(len, own_prompts)) + len(rows) * most_tokens)
        logits = texts.start(own_prompts)[copies]
        texts.keep(copies)
        for place in range(most_tokens):
            forbidden = stop_ids if place < options.min_new_tokens else stop_ids[:0]
            tokens = draw_tokens(compiled, logits, forbidden, sampling, darts[rows, place])
            written[rows, place] = tokens
            going_on = np.flatnonzero(~is_a_stop[tokens])
            if len(going_on) == 0 or place == most_tokens - 1:
                return
            if len(going_on) < len(rows):
                texts.keep(going_on)
                rows = rows[going_on]
            logits = texts.advance(tokens[going_on])

    shares = max(1, min(torch.get_num_threads(), len(darts) // FEWEST_ROWS_FOR_A_THREAD))
    list(side_by_side(write, np.array_split(np.arange(len(darts)), shares), shares))
    return [row[row >= 0].tolist() for row in written]


def _source_keys_and_values(model: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor) -> Floats:
    states = model.model.encode(input_ids, attention_mask).last_hidden_state
    by_layer = [block.cross.keys_and_values(states).permute(0, 3, 1, 2, 4) for block in model.model.decoder.layers]
    return torch.stack(by_layer).contiguous().numpy()


@torch.inference_mode()
def translate_batch(
    model: PreTrainedModel,
    compiled: CompiledModel,
    input_ids: Tensor,
    attention_mask: Tensor,
    search: BeamSearch,
    limit: int,
) -> list[list[int]]:
    """As the model's own `quick_translate`. The sources are padded on the right."""
    from ..kernels.choosing import likeliest

    vocabulary = model.config.vocab_size
    source = _source_keys_and_values(model, input_ids, attention_mask)
    texts = CompiledTexts(compiled, len(input_ids) * search.beams * limit, source, attention_mask.sum(1).numpy())
    logits = texts.start([[model.config.decoder_start_token_id]] * len(input_ids))
    for length in range(1, limit + 1):
        log_probs, best = map(torch.from_numpy, likeliest(logits, vocabulary, min(search.tokens_weighed, vocabulary)))
        tokens, rows, _ = search.advance(log_probs, best, is_last=length == limit)
        if len(rows) == 0:
            break
        texts.keep(rows.numpy())
        logits = texts.advance(tokens.contiguous().numpy())
    return search.best


@functools.cache
def load_kernels() -> None:
    """Read them from the disk or, the very first time, compile them. Two tokens of a toy model do that."""
    config = CausalConfig(vocab_size=2, hidden_size=2, num_hidden_layers=1, num_attention_heads=1)
    with loading_kernels, torch.random.fork_rng(devices=[]), torch.device("cpu"):
        model = CausalForCausalLM(config).eval()
        sample_texts(model, [[0]], np.zeros((1, 1, 2), np.float32), DecodingOptions(), stops=[])
