"""One vector for a whole text."""

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.utils import cached_file

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.terminal import progress_bar
from ..language import Message
from ..tokenization.ids import boundaries, encode, plain_backend
from .labels import context_of, cut_to, note_cut_texts, padded_batches
from .language_model import LanguageModel, evaluating, token_counts

RARE_WORD = 1e-3  # a word this frequent counts for half in Word2Vec's mean. Arora et al. 2017.

# From the vectors of one text's tokens, (time, width), to one.
POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": lambda states: states.mean(0),
    "cls": lambda states: states[0],
    "max": lambda states: states.amax(0),
    "lasttoken": lambda states: states[-1],
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / len(states) ** 0.5,
}


@dataclass
class SentenceEncoder:
    """What the files of SentenceTransformers say of a model."""

    pooling: str
    normalizes: bool
    longest: int | None
    lowers: bool


def _saved_json(location: str, name: str) -> Any:
    try:
        with open(cached_file(location, name), encoding="utf-8") as file:
            return json.load(file)
    except OSError:
        return {}


def _poolings_in(config: Json) -> list[str]:
    """It is spelt "pooling_mode": "cls", or "pooling_mode_cls_token": true."""
    if mode := config.get("pooling_mode"):
        return [mode] if isinstance(mode, str) else list(mode)
    chosen = [name.removeprefix("pooling_mode_") for name, value in config.items() if value is True]
    names = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
    return [names.get(name, name) for name in chosen if name != "include_prompt"]


def sentence_encoder_of(loaded: LanguageModel) -> SentenceEncoder | None:
    return _sentence_encoder_at(loaded.model.name_or_path) if loaded.model.name_or_path else None


@functools.lru_cache(maxsize=8)  # or each query would ask the Hub again
def _sentence_encoder_at(location: str) -> SentenceEncoder | None:
    modules = _saved_json(location, "modules.json")
    paths = {module["type"].rpartition(".")[2]: module["path"] for module in modules}
    if "Pooling" not in paths:
        return None
    poolings = _poolings_in(_saved_json(location, f"{paths['Pooling']}/config.json"))
    is_plain = paths.keys() <= {"Transformer", "Pooling", "Normalize"}
    if not is_plain or len(poolings) != 1 or poolings[0] not in POOLINGS:
        raise UserError(
            "{model} pools its vectors in a way that only the sentence-transformers library follows.", model=location
        )
    settings = _saved_json(location, "sentence_bert_config.json")
    return SentenceEncoder(
        poolings[0], "Normalize" in paths, settings.get("max_seq_length"), settings.get("do_lower_case", False)
    )


def _pooled(loaded: LanguageModel, rows: list[list[int]], pooling: str, batch_size: int) -> Tensor:
    model = loaded.model
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    vectors: dict[int, Tensor] = {}
    with evaluating(model), torch.inference_mode(), progress_bar(Message("Embedding")) as update:
        for batch, inputs in padded_batches(loaded, rows, batch_size):
            for row, states in zip(batch, encoder(**inputs).last_hidden_state.float().cpu(), strict=True):
                vectors[row] = POOLINGS[pooling](states[: len(rows[row])])
            update(len(vectors) / len(rows), "")
    return torch.stack([vectors[row] for row in range(len(rows))])


def _as_its_config_says(
    loaded: LanguageModel, encoder: SentenceEncoder, texts: Sequence[str], batch_size: int
) -> Tensor:
    typed = [text.strip().lower() if encoder.lowers else text.strip() for text in texts]
    rows = [encoding.ids for encoding in plain_backend(loaded.tokenizer).encode_batch(typed)]
    longest = encoder.longest or context_of(loaded)
    note_cut_texts(sum(len(ids) > longest for ids in rows), longest)
    vectors = _pooled(loaded, [cut_to(longest, ids) for ids in rows], encoder.pooling, batch_size)
    return F.normalize(vectors) if encoder.normalizes else vectors


def _mean_of_states(loaded: LanguageModel, texts: Sequence[str], batch_size: int) -> Tensor:
    """A long text is read in pieces, each of which counts for its length."""
    bos, eos = boundaries(loaded.tokenizer)
    size = context_of(loaded) - 2
    owners = []
    rows = []
    for number, ids in enumerate(encode(loaded.tokenizer, texts)):
        for start in range(0, max(len(ids), 1), size):
            owners.append(number)
            rows.append([bos, *ids[start : start + size], eos])
    lengths = torch.tensor([[float(len(row))] for row in rows])
    weighted = _pooled(loaded, rows, "mean", batch_size) * lengths
    sums = weighted.new_zeros(len(texts), weighted.shape[1]).index_add(0, torch.tensor(owners), weighted)
    return sums / lengths.new_zeros(len(texts), 1).index_add(0, torch.tensor(owners), lengths)


def _mean_of_words(loaded: LanguageModel, counts: Tensor, texts: Sequence[str]) -> Tensor:
    """A frequent word counts for less, and one that training never saw for nothing."""
    weights = torch.where(counts > 0, RARE_WORD / (RARE_WORD + counts / counts.sum()), 0.0)
    weights[loaded.tokenizer.all_special_ids] = 0
    table = loaded.model.get_input_embeddings().weight.detach().cpu()
    return torch.stack([weights[ids] @ table[ids] / max(len(ids), 1) for ids in encode(loaded.tokenizer, texts)])


def text_vectors(loaded: LanguageModel, texts: Sequence[str], batch_size: int = 32) -> Tensor:
    """(texts, width)."""
    if loaded.capabilities.is_mixture:
        raise UserError("{model} is a mixture, which has no vectors. Take one of its members.", model=loaded.name)
    if loaded.capabilities.is_counted:
        raise UserError("{model} is an n-gram model, which has no vectors.", model=loaded.name)
    if (counts := token_counts(loaded)) is not None:
        return _mean_of_words(loaded, torch.tensor(counts).float(), texts)
    if encoder := sentence_encoder_of(loaded):
        return _as_its_config_says(loaded, encoder, texts, batch_size)
    return _mean_of_states(loaded, texts, batch_size)
