"""Many answers at once, as reinforcement learning and voting need them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..common.errors import UserError
from ..models.versions import cache_argument, cache_of
from ..options import DecodingOptions
from ..tokenization.conversations import ReplyFrame
from .causal_scores import batches_by_length
from .compiled import can_compile
from .compiled_writing import sample_texts
from .decoding import spelt_after, stop_tokens
from .language_model import LanguageModel, evaluating

ROWS_AT_ONCE = 256
TOKENS_AT_ONCE = 16_384  # of the prompts


@dataclass
class Answer:
    ids: list[int]  # with the token that ends it, if the model wrote one
    text: str


class Rows:
    """Texts that are written side by side, padded on the left."""

    def __init__(self, loaded: LanguageModel, prompts: Sequence[list[int]]) -> None:
        self.loaded = loaded
        ids = [torch.tensor(prompt, device=loaded.model.device) for prompt in prompts]
        self.ids = pad_sequence(ids, batch_first=True, padding_side="left")
        self.mask = pad_sequence([torch.ones_like(row) for row in ids], batch_first=True, padding_side="left")
        self.has_padding = len(set(map(len, prompts))) > 1
        self.cache = None

    def next_logits(self) -> Tensor:
        unread = slice(None) if self.cache is None else slice(-1, None)
        inputs = {"input_ids": self.ids[:, unread], **cache_argument(self.cache)}
        if self.has_padding:
            inputs["attention_mask"] = self.mask
        if self.has_padding and not self.loaded.is_ours:  # ours count their positions by themselves
            inputs["position_ids"] = (self.mask.cumsum(1) - 1).clamp(min=0)[:, unread]
        output = self.loaded.model(**inputs, use_cache=True, logits_to_keep=1)
        self.cache = cache_of(output)
        return output.logits[:, -1].float()

    def keep(self, rows: Tensor) -> None:
        """A row that is named several times is copied."""
        self.ids = self.ids[rows]
        self.mask = self.mask[rows]
        if self.cache is not None:
            self.cache.reorder_cache(rows)

    def append(self, tokens: Tensor) -> None:
        self.ids = torch.cat([self.ids, tokens[:, None]], dim=1)
        self.mask = F.pad(self.mask, (0, 1), value=1)


def _draw(logits: Tensor, darts: Tensor) -> Tensor:
    """Lay each row's probabilities end to end, and take the token on which its dart, from 0 to 1, falls."""
    ends = logits.softmax(-1).cumsum(-1)
    return torch.searchsorted(ends, darts[:, None] * ends[:, -1:], right=True)[:, 0].clamp(max=logits.shape[1] - 1)


def _write(
    loaded: LanguageModel, prompts: Sequence[list[int]], darts: Tensor, temperature: float, stops: list[int]
) -> list[list[int]]:
    """`darts` is (prompts, samples, tokens). A prompt is read once for all its samples. A finished row is dropped."""
    if can_compile(loaded.model):
        return sample_texts(loaded.model, prompts, darts.numpy(), DecodingOptions(temperature=temperature), stops)
    device = loaded.model.device
    _, samples, most_tokens = darts.shape
    darts = darts.flatten(0, 1).to(device)
    is_a_stop = torch.tensor(stops, device=device)
    written: list[list[int]] = [[] for _ in darts]
    unfinished = torch.arange(len(darts), device=device)

    rows = Rows(loaded, prompts)
    logits = rows.next_logits()[unfinished // samples]
    rows.keep(unfinished // samples)
    for place in range(most_tokens):
        tokens = _draw(logits / temperature, darts[unfinished, place]) if temperature else logits.argmax(-1)
        for row, token in zip(unfinished.tolist(), tokens.tolist(), strict=True):
            written[row].append(token)
        going_on = torch.isin(tokens, is_a_stop, invert=True).nonzero()[:, 0]
        if len(going_on) == 0 or place == most_tokens - 1:
            break
        rows.append(tokens)
        if len(going_on) < len(unfinished):
            rows.keep(going_on)
            unfinished = unfinished[going_on]
        logits = rows.next_logits()
    return written


def sample_answers(
    loaded: LanguageModel,
    prompts: Sequence[list[int]],
    darts: np.ndarray,
    temperature: float,
    frame: ReplyFrame,
) -> list[list[Answer]]:
    """For each prompt, several answers. At temperature 0 they are greedy.

    `darts` are random numbers from 0 to 1, of shape (prompts, samples, most new tokens). Each answer has its own, so it
    does not depend on which others are written with it.
    """
    _, samples, most_tokens = darts.shape
    lengths = np.array([len(prompt) for prompt in prompts])
    context = loaded.context or int(lengths.max()) + most_tokens
    if lengths.max() > context:
        raise UserError(
            "That makes {count} tokens, and {model} reads {context} at most.",
            count=int(lengths.max()),
            model=loaded.name,
            context=context,
        )
    room = np.minimum(most_tokens, context + 1 - lengths)
    stops = stop_tokens(loaded, frame.end_token)
    answers: list[list[Answer]] = [[] for _ in prompts]
    with evaluating(loaded.model), torch.inference_mode():
        for tokens in np.unique(room):  # rows that are written together have the same room
            alike = np.flatnonzero(room == tokens)
            for batch in batches_by_length(lengths[alike], ROWS_AT_ONCE // samples, TOKENS_AT_ONCE // samples):
                numbers = alike[batch].tolist()
                their_darts = torch.from_numpy(darts[numbers, :, :tokens]).float()
                written = _write(loaded, [prompts[number] for number in numbers], their_darts, temperature, stops)
                for number, ids in zip(np.repeat(numbers, samples).tolist(), written, strict=True):
                    answers[number].append(Answer(ids, spelt_after(loaded, prompts[number], ids, frame)))
    return answers
