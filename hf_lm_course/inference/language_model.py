"""A model with its tokenizer, and what can be asked of the two."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from ..common.arrays import Indices
from ..common.errors import UserError
from ..common.locations import Location
from ..language import Message, either
from ..models.capabilities import Capabilities
from .capabilities import History, Shape, capabilities_of, history_of, shape_of

ObjectiveName = Literal["causal", "masked", "other"]
OBJECTIVE_NAMES = {"causal": Message("causal"), "masked": Message("masked")}
# What configs call their number of positions. The first is ours, for a model that was trained on shorter rows.
CONTEXT_FIELDS = ("trained_positions", "max_position_embeddings", "max_seq_len", "max_target_positions")


@dataclass
class LanguageModel:
    """`model` and `tokenizer` are ordinary Hugging Face objects."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    name: str = Message("the model")

    @property
    def is_causal(self) -> bool:
        """Whether it predicts each token from those before it."""
        config = self.model.config
        # BERT and its kin accept a next-token head, but they see the later tokens unless they are set up as decoders.
        is_encoder = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)
        return self.model.can_generate() and not is_encoder and not self.is_encoder_decoder

    @property
    def is_encoder_decoder(self) -> bool:
        """Whether it reads a source with one network, and writes a target with another."""
        return self.model.config.is_encoder_decoder and self.model.can_generate()

    @property
    def is_masked(self) -> bool:
        """Whether it predicts a hidden token from those around it."""
        return type(self.model).__name__.endswith("ForMaskedLM")

    @property
    def is_classifier(self) -> bool:
        return type(self.model).__name__.endswith("ForSequenceClassification")

    @property
    def is_tagger(self) -> bool:
        return type(self.model).__name__.endswith("ForTokenClassification")

    @property
    def objective(self) -> ObjectiveName:
        if self.is_causal:
            return "causal"
        return "masked" if self.is_masked else "other"

    @property
    def capabilities(self) -> Capabilities:
        return capabilities_of(self.model.config)

    @property
    def shape(self) -> Shape:
        return shape_of(self.model.config)

    @property
    def history(self) -> History:
        return history_of(self.model.config)

    @property
    def is_transformer(self) -> bool:
        return self.shape.heads > 0

    @property
    def family(self) -> str | None:
        """Which of our families it belongs to, if any."""
        return getattr(type(self.model.config), "family", None)

    @property
    def is_ours(self) -> bool:
        return self.family is not None

    @property
    def context(self) -> int | None:
        """The most tokens that it reads at once. RNNs, n-grams and Word2Vec have no limit."""
        config = self.model.config.get_text_config()
        for field in CONTEXT_FIELDS:
            positions = getattr(config, field, None)
            if positions and positions > 0:
                return min(positions - first_position(self.model), self.tokenizer.model_max_length)
        return None

    def require(self, *kinds: ObjectiveName, to: Message) -> "LanguageModel":
        if self.objective not in kinds:
            hint = Message(" This is an encoder-decoder: see hf-lm translate.") if self.is_encoder_decoder else ""
            raise UserError(
                "{name} cannot {to}: that takes a {kinds} language model.{hint}",
                name=self.name,
                to=to,
                kinds=either(OBJECTIVE_NAMES[kind] for kind in kinds),
                hint=hint,
            )
        if self.is_masked and self.tokenizer.mask_token_id is None:
            raise UserError("{name} cannot {to}: its tokenizer has no mask token.", name=self.name, to=to)
        return self


ModelSource = Location | LanguageModel | tuple[PreTrainedModel, PreTrainedTokenizerBase]


def first_position(model: PreTrainedModel) -> int:
    """RoBERTa keeps a row of its position table for padding, and numbers the real tokens from the row after it."""
    embeddings = getattr(model.base_model, "embeddings", None)
    table = getattr(embeddings, "position_embeddings", None)
    padding_row = getattr(table, "padding_idx", None)
    return 0 if padding_row is None else padding_row + 1


def require_room(loaded: LanguageModel, ids: list[int]) -> None:
    if loaded.context and len(ids) > loaded.context:
        raise UserError(
            "That makes {count} tokens, and {model} reads {context} at most.",
            count=len(ids),
            model=loaded.name,
            context=loaded.context,
        )


def require_known(loaded: LanguageModel, highest_id: int) -> None:
    size = loaded.model.config.get_text_config().vocab_size
    if highest_id >= size:
        raise UserError(
            "The tokenizer gives the id {highest_id}, and {model} has only {size} tokens.",
            highest_id=highest_id,
            model=loaded.name,
            size=size,
        )


def token_counts(loaded: LanguageModel) -> Indices | None:
    """How often training saw each token, if the model keeps count, as Word2Vec does."""
    if not loaded.capabilities.counts_tokens:
        return None
    return loaded.model.token_counts().cpu().numpy()


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Eval mode for a while. A caller who is training the model gets each of its modules back as it was."""
    modes = {module: module.training for module in model.modules()}
    if not any(modes.values()):
        yield
        return
    model.eval()
    try:
        yield
    finally:
        model.train(modes[model])
        for module, was_training in modes.items():
            module.training = was_training
