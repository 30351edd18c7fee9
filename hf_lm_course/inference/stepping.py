"""Feeding a causal model one token at a time, without the overhead of `generate`."""

import inspect
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from transformers.utils import ModelOutput

from ..common.arrays import Floats
from ..models.base import CourseModel
from ..models.versions import cache_argument, cache_of
from .compiled import CompiledModel, CompiledTexts, can_compile
from .language_model import LanguageModel


class Stepper:
    """next_logits(ids) for a text that grows to `length` tokens at most.

    It takes the compiled route if it can. Otherwise it calls the model with its own cache, or after the prompt the
    `quick_step` that a model may offer. For an encoder-decoder, the text is the decoder's, and goes with a `source`.
    """

    def __init__(self, loaded: LanguageModel, length: int, source: list[int] | None = None) -> None:
        self.model = loaded.model
        self.context = loaded.context
        self.length = length
        self.last_only = {}
        if "logits_to_keep" in inspect.signature(self.model.forward).parameters:
            self.last_only = {"logits_to_keep": 1}
        self.encoded: ModelOutput | None = None
        if source is not None:
            with torch.inference_mode():
                self.encoded = self.model.get_encoder()(input_ids=torch.tensor([source], device=self.model.device))
        self.cache: object = None
        self.seen = 0  # how many tokens the cache holds
        self.quick_step: Callable[[int, int], Tensor] | None = None
        self.compiled: CompiledTexts | None = None
        if source is None and can_compile(self.model):
            self.compiled = CompiledTexts(CompiledModel(self.model, length), min(length, self.context or length))

    def run(self, ids: list[int], **inputs: object) -> ModelOutput:
        row = torch.tensor([ids], device=self.model.device)
        if self.encoded is not None:
            return self.model(encoder_outputs=self.encoded, decoder_input_ids=row, **inputs)
        return self.model(input_ids=row, **inputs, **self.last_only)

    def next_logits(self, ids: list[int]) -> Tensor:
        """The whole prompt is new on the first call, and then one token on each."""
        if self.context and self.is_past_context(ids):  # the positions all shift, so the cache is of no use
            return self.run(ids[-self.context :], use_cache=False).logits[0, -1]
        if self.compiled is not None:
            return torch.from_numpy(self.compiled_logits(self.compiled, ids)[0, : self.model.config.vocab_size])
        if self.quick_step is not None:
            return self.quick_step(ids[-1], len(ids) - 1)

        is_prompt = self.cache is None
        earlier = {} if is_prompt else cache_argument(self.cache)
        output = self.run(ids[self.seen :], use_cache=True, **earlier)
        self.cache = cache_of(output)
        self.seen = 0 if self.cache is None else len(ids)
        if is_prompt and len(ids) < self.length and isinstance(self.model, CourseModel):
            self.quick_step = self.model.quick_step(self.cache, self.length)
        return output.logits[0, -1]

    @staticmethod
    def compiled_logits(text: CompiledTexts, ids: list[int]) -> Floats:
        return text.advance(np.array(ids[-1:], np.int64)) if text.used else text.start([ids])

    def is_past_context(self, ids: list[int]) -> bool:
        return self.context is not None and len(ids) > self.context
