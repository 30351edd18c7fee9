"""How a text is put to a model, as the start of what it is to continue."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..tokenization.continuations import opening_ids
from ..tokenization.conversations import bos_opens_turns
from ..tokenization.ids import boundaries
from ..tokenization.words import spaces_join_words, spellings
from .language_model import LanguageModel
from .pair_ids import reads_sources, source_ids

ALMOST_IMPOSSIBLE = -1e30  # a logit. If every allowed token were impossible, there would be nothing to choose from


def prompt_ids(loaded: LanguageModel, prompt: str) -> list[int]:
    """BOS and the prompt's tokens. A model of pairs reads its prompt as a whole source, closed by EOS."""
    if reads_sources(loaded):
        return source_ids(loaded, [prompt])[0]
    bos, eos = boundaries(loaded.tokenizer)
    ids = opening_ids(loaded.tokenizer, prompt)
    if bos_opens_turns(loaded.tokenizer):
        return ids or [eos]
    return [bos, *ids]


def forbid(logits: Tensor, tokens: Tensor) -> Tensor:
    return logits.clamp(min=ALMOST_IMPOSSIBLE).index_fill(-1, tokens.to(logits.device), -torch.inf)


@dataclass
class Prompt:
    """A prompt to generate from.

    In BPE a space is part of the word after it, so a model has hardly ever seen a space alone. A space that ends the
    prompt is therefore left out of `ids`, and the first new token must start with one instead.
    """

    ids: list[int]
    unspaced_tokens: Tensor | None = None  # those that cannot come first, if a space was left out

    @property
    def owes_a_space(self) -> bool:
        return self.unspaced_tokens is not None

    def constrain(self, input_ids: Tensor, logits: Tensor) -> Tensor:
        """A logits processor, as transformers calls them: (texts, time) and (texts, vocabulary)."""
        if self.unspaced_tokens is None or input_ids.shape[-1] > len(self.ids):
            return logits
        return forbid(logits.float(), self.unspaced_tokens)


def open_prompt(loaded: LanguageModel, text: str) -> Prompt:
    if not text.endswith(" ") or reads_sources(loaded) or not spaces_join_words(loaded.tokenizer):
        return Prompt(prompt_ids(loaded, text))
    spelt = spellings(loaded.tokenizer)[: loaded.model.config.get_text_config().vocab_size]
    unspaced = [token for token, spelling in enumerate(spelt) if spelling and not spelling[0].isspace()]
    return Prompt(prompt_ids(loaded, text.removesuffix(" ")), torch.tensor(unspaced, dtype=torch.long))
