"""An n-gram model's quick routes to the score of each token: searching its sorted arrays, or else hash tables."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import torch
from transformers import PreTrainedModel

from ..common.arrays import Flags, Floats, Ids, Scores
from ..models.ngram import ABSENT, NgramForCausalLM
from ..tokenization.ids import TokenStream

PART_TOKENS = 2**16
MOST_BYTES_FOR_A_TOKEN = 8  # on average, even for whole words
SLOTS_FOR_A_NODE = 2
# The tables take a while to build. That pays once a model has scored this many tokens, and this share of its n-grams.
FEWEST_TOKENS_FOR_TABLES = 500_000
LEAST_SHARE_FOR_TABLES = 0.02
MOST_NODES_FOR_TABLES = 10**8  # their tables take a gigabyte. A larger model stays on the disk, and is searched there


class HashTables:
    """One for each order above 1, from the key of an n-gram to its node."""

    def __init__(self, model: NgramForCausalLM) -> None:
        from ..kernels import ngram as kernels

        self.kernels = kernels
        self.keys = model.keys.numpy()
        ends = np.cumsum(model.config.ngram_counts).tolist()
        pool = ThreadPoolExecutor(torch.get_num_threads())
        self.tables = [pool.submit(self.build, nodes) for nodes in pairwise(ends)]
        pool.shutdown(wait=False)  # they are built while the caller goes on

    def build(self, nodes: tuple[int, int]) -> np.ndarray:
        start, stop = nodes
        slots = np.zeros(1 + int(SLOTS_FOR_A_NODE * (stop - start)), np.uint32)
        self.kernels.fill(slots, self.keys, start, stop)
        return slots

    def log_probs(self, model: NgramForCausalLM, tokens: Ids, is_first: Flags) -> Floats:
        """As the model's own `stream_log_probs`."""
        nodes = [tokens.astype(np.int64)]
        for table in self.tables:
            contexts = np.roll(nodes[-1], 1)
            contexts[is_first] = ABSENT
            nodes.append(self.kernels.find(table.result(), self.keys, model.config.vocab_size, contexts, tokens))
        return self.kernels.back_off(np.stack(nodes), is_first, model.log_probs.numpy(), model.backoffs.numpy())


_tokens_scored: WeakKeyDictionary[PreTrainedModel, int] = WeakKeyDictionary()
_tables: WeakKeyDictionary[PreTrainedModel, HashTables] = WeakKeyDictionary()


def tables_if_they_pay(model: PreTrainedModel, new_tokens: int) -> HashTables | None:
    if type(model) is not NgramForCausalLM or not model.keys.is_cpu or not model.config.ngram_counts:
        return None
    _tokens_scored[model] = _tokens_scored.get(model, 0) + new_tokens
    enough_tokens = max(FEWEST_TOKENS_FOR_TABLES, LEAST_SHARE_FOR_TABLES * len(model.keys))
    if _tokens_scored[model] < enough_tokens or len(model.keys) > MOST_NODES_FOR_TABLES:
        return None
    if model not in _tables:
        _tables[model] = HashTables(model)
    return _tables[model]


def expect_text(model: PreTrainedModel, text_bytes: int) -> None:
    """If the model will want hash tables for this text, have them built while it is being read and tokenized."""
    tables_if_they_pay(model, text_bytes // MOST_BYTES_FOR_A_TOKEN)


def streamed_log_probs(model: PreTrainedModel, stream: TokenStream) -> Scores:
    """A part of the stream at a time. Each part starts a little early, to give it its context."""
    opens_document = np.zeros(len(stream), bool)
    opens_document[stream.offsets[:-1]] = True
    scores = np.zeros(len(stream))
    tables = tables_if_they_pay(model, len(stream))

    def score_part(start: int) -> None:
        overlap = min(start, model.config.order)
        part = slice(start - overlap, start + PART_TOKENS)
        tokens = stream.ids[part].astype(np.int32)
        is_first = opens_document[part].copy()
        is_first[0] = True
        if tables:
            found = tables.log_probs(model, tokens, is_first)
        else:
            inputs = (torch.from_numpy(array).to(model.device) for array in (tokens.astype(np.int64), is_first))
            found = model.stream_log_probs(*inputs).cpu().numpy()
        scores[start : start + PART_TOKENS] = found[overlap:]

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        each = pool.map if tables else map  # torch has threads of its own
        list(each(score_part, range(0, len(stream), PART_TOKENS)))
    scores[opens_document] = 0
    return scores
