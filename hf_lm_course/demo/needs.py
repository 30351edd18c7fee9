"""What each panel needs of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..common.json_values import read_json
from ..explain.alignment import has_alignment
from ..explain.tracing import can_trace
from ..inference.language_model import LanguageModel
from ..inference.pair_ids import reads_sources
from ..storage.ownership import RUN_RECORD
from ..tokenization.ids import kind_of
from . import limits

Quality = Callable[[LanguageModel], bool]


@dataclass(frozen=True)
class Need:
    met_by: Quality
    command: str  # which brings such a model
    preferred: tuple[Quality, ...] = ()  # a picker opens on the model that has most of these
    follows_the_visitor: bool = False  # whether the picker turns to the model that she has just trained

    def merit(self, loaded: LanguageModel) -> int:
        return sum(quality(loaded) for quality in self.preferred)


def writes(loaded: LanguageModel) -> bool:
    return loaded.is_causal and not translates(loaded)


def scores(loaded: LanguageModel) -> bool:
    return writes(loaded) or loaded.is_masked


def counts(loaded: LanguageModel) -> bool:
    return loaded.capabilities.is_counted


def has_vectors(loaded: LanguageModel) -> bool:
    return not counts(loaded)


def has_attention(loaded: LanguageModel) -> bool:
    return loaded.is_transformer and not loaded.is_encoder_decoder


def is_word2vec(loaded: LanguageModel) -> bool:
    return loaded.capabilities.counts_tokens


def is_causal_transformer(loaded: LanguageModel) -> bool:
    return loaded.is_causal and has_attention(loaded)


def tags(loaded: LanguageModel) -> bool:
    return loaded.is_tagger


def translates(loaded: LanguageModel) -> bool:
    return reads_sources(loaded)


def chats(loaded: LanguageModel) -> bool:
    """Our tokenizers all have a template, so for our own models only fine-tuning shows that they can chat."""
    if loaded.history.task == "chat":
        return True
    if kind_of(loaded.tokenizer):
        return False
    return writes(loaded) and bool(loaded.tokenizer.chat_template)


@cache
def _task_of(folder: str) -> str | None:
    """Post-training leaves a model's config as it was, so only its run's record tells of it."""
    return read_json(Path(folder, RUN_RECORD)).get("identity", {}).get("task")


def is_post_trained(loaded: LanguageModel) -> bool:
    return writes(loaded) and _task_of(loaded.model.name_or_path) in ("prefer", "reward")


def is_large_and_masked(loaded: LanguageModel) -> bool:
    return loaded.is_masked and loaded.model.num_parameters() > limits.LARGE_MODEL_PARAMETERS


WITH_STARTERS = "hf-lm demo"
WITH_PRETRAINED = "hf-lm demo --pretrained"

CAUSAL = Need(writes, WITH_STARTERS, preferred=(is_causal_transformer,))
FILLER = Need(scores, WITH_STARTERS, preferred=(is_large_and_masked, has_attention))
SCORER = Need(scores, WITH_STARTERS, preferred=(is_causal_transformer,))
NGRAM = Need(counts, WITH_STARTERS)
VECTORS = Need(has_vectors, WITH_STARTERS, preferred=(is_word2vec,))
TRANSFORMER = Need(has_attention, WITH_STARTERS, preferred=(is_causal_transformer,))
TRACEABLE = Need(can_trace, WITH_STARTERS, follows_the_visitor=True)
TAGGER = Need(tags, WITH_STARTERS)
TRANSLATOR = Need(translates, WITH_PRETRAINED, preferred=(has_alignment,))
POST_TRAINED = Need(is_post_trained, WITH_STARTERS)
CHATTER = Need(chats, WITH_PRETRAINED)
