"""Several causal models as one, by linear interpolation. With h the tokens so far, and weights that sum to 1:

    P(w | h) = weight_1 * P_1(w | h) + weight_2 * P_2(w | h) + ...

The config holds the config of each member, and one file holds all their weights, so the folder needs no other.
"""

from .versions import SUPPORTED  # noqa: F401 (it comes first, to say which transformers to install)

# isort: split
import functools
import inspect
import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, GenerationMixin, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutputWithPast
from transformers.utils import can_return_tuple

from .base import CourseConfig, CourseModel, Keywords
from .caches import History
from .capabilities import Capabilities
from .causal import CausalForCausalLM
from .heads import keep_positions, latest_tokens, textbook_generation
from .ngram import NgramForCausalLM
from .rnn import RNNForCausalLM
from .versions import cache_argument, cache_of


class MixtureConfig(CourseConfig):
    model_type = "lm_course_mixture"
    family = "mixture"
    title = "A mixture of language models"
    auto_classes = {
        "AutoConfig": "mixture.MixtureConfig",
        "AutoModel": "mixture.MixtureForCausalLM",
        "AutoModelForCausalLM": "mixture.MixtureForCausalLM",
    }

    members: list[dict] | None = None  # the config of each
    weights: list[float] | None = None
    max_position_embeddings: int | None = None  # the shortest context of a member, if any has a limit

    def capabilities(self) -> Capabilities:
        reads_any_length = self.max_position_embeddings is None  # as RNNs and n-grams do
        return Capabilities(can_learn_more=False, is_mixture=True, gives_log_probs=True, carries_state=reads_any_length)

    def check(self) -> None:
        super().check()
        if len(self.weights or []) != len(self.members or []):
            raise ValueError("a mixture takes one weight for each of its members")
        if self.weights and not (min(self.weights) > 0 and math.isclose(sum(self.weights), 1, abs_tol=1e-6)):
            raise ValueError(f"the weights must be above 0 and sum to 1, which {self.weights} do not")

    def check_parts(self) -> None:
        """It chooses no part itself: `user_parts` are those of its members."""


class MemberCaches(History):
    """The tokens so far, and the cache of each member. A member that keeps none reads all the tokens again."""

    is_croppable = False

    def __init__(self, inputs: Tensor, members: int) -> None:
        super().__init__(inputs)
        self.of_members: list = [None] * members

    def reorder_cache(self, beams: Tensor) -> None:
        super().reorder_cache(beams)
        for cache in self.of_members:
            if cache is not None:
                cache.reorder_cache(beams)

    def crop(self, length: int) -> None:
        raise ValueError("a mixture cannot take back the tokens that it has read, so it cannot do assisted generation")


def build_member(settings: dict, user_parts: dict[str, str]) -> PreTrainedModel:
    """Ours are built from the files beside this one, since the Auto classes may not know them."""
    settings = dict(settings)
    model_type = settings.pop("model_type")
    for model_class in MEMBER_CLASSES:
        if model_class.config_class.model_type == model_type:
            return model_class(model_class.config_class(**settings | {"user_parts": user_parts}))
    config = AutoConfig.for_model(model_type, **settings)
    return AutoModelForCausalLM.from_config(config, trust_remote_code=False)


@functools.cache
def _takes(model_class: type[PreTrainedModel], argument: str) -> bool:
    return issubclass(model_class, CourseModel) or argument in inspect.signature(model_class.forward).parameters


class MixtureForCausalLM(CourseModel, GenerationMixin):
    """Logits are natural log-probabilities."""

    config_class = MixtureConfig
    base_model_prefix = ""
    _auto_class = "AutoModelForCausalLM"
    _is_stateful = True

    def __init__(self, config: MixtureConfig) -> None:
        super().__init__(config)
        self.hold([build_member(member, config.user_parts or {}) for member in config.members or []])
        self.generation_config = textbook_generation(config)
        self.post_init()

    @classmethod
    def from_members(cls, config: MixtureConfig, members: Sequence[PreTrainedModel]) -> "MixtureForCausalLM":
        """A mixture over models that exist already, without a copy."""
        with torch.device("meta"):
            model = cls(config)
        model.hold(members)
        return model

    def hold(self, members: Sequence[PreTrainedModel]) -> None:
        """Not in a ModuleList: transformers asks only a model's own children which of their weights are tied."""
        for number, member in enumerate(members, 1):
            self.add_module(f"member_{number}", member)

    @property
    def members(self) -> list[PreTrainedModel]:
        return list(self.children())

    @property
    def device(self) -> torch.device:
        return self.members[0].device

    @property
    def dtype(self) -> torch.dtype:
        """That of the learnt weights. An n-gram has none."""
        return next((weight.dtype for weight in self.parameters()), torch.float32)

    def num_parameters(self, only_trainable: bool = False, exclude_embeddings: bool = False) -> int:
        return sum(member.num_parameters(only_trainable, exclude_embeddings) for member in self.members)

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def prepare_inputs_for_generation(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, **kwargs: Keywords
    ) -> dict[str, object]:
        """Past its context, the model keeps going on its latest tokens."""
        context = self.config.max_position_embeddings
        if context and input_ids.shape[1] > context:
            return latest_tokens(context, input_ids, attention_mask, kwargs.get("logits_to_keep"))
        return super().prepare_inputs_for_generation(input_ids, attention_mask=attention_mask, **kwargs)

    def member_log_probs(
        self,
        index: int,
        input_ids: Tensor,
        attention_mask: Tensor | None,
        position_ids: Tensor | None,
        cache: MemberCaches | None,
        last: int,
    ) -> Tensor:
        """One member's distribution after each of the last tokens: (batch, last, vocabulary)."""
        member = self.members[index]
        inputs: dict[str, object] = {"attention_mask": attention_mask, "use_cache": cache is not None}
        if cache is not None and cache.of_members[index] is not None:
            inputs |= cache_argument(cache.of_members[index])
        elif cache is not None and cache.get_seq_length() > input_ids.shape[1]:
            input_ids = cache.inputs
            position_ids = None
        if position_ids is None and attention_mask is not None:  # a stock model would count padding as positions
            position_ids = (attention_mask.long().cumsum(1) - 1).clamp(min=0)[:, -input_ids.shape[1] :]
        for name, value in {"position_ids": position_ids, "logits_to_keep": last}.items():
            if _takes(type(member), name):  # type: ignore[arg-type]
                inputs[name] = value

        output = member(input_ids=input_ids, **inputs)
        if cache is not None:
            cache.of_members[index] = cache_of(output)
        logits = output.logits[:, -last:, : self.config.vocab_size]  # a stock model may have spare rows
        if isinstance(member, CourseModel) and member.config.capabilities().gives_log_probs:
            return logits
        return logits.float().log_softmax(-1)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        labels: Tensor | None = None,
        logits_to_keep: int | Tensor = 0,
        cache: MemberCaches | None = None,
        use_cache: bool | None = None,
        **kwargs: Keywords,
    ) -> CausalLMOutputWithPast:
        cache = kwargs.get("past_key_values", cache)  # its older name
        if cache is not None:
            cache.extend(input_ids)
        elif use_cache:
            cache = MemberCaches(input_ids, len(self.members))
        last = input_ids.shape[1]
        if isinstance(logits_to_keep, int) and logits_to_keep:
            last = min(last, logits_to_keep)

        # The sum is taken over logarithms, so that no small probability rounds to 0.
        terms = (
            math.log(weight) + self.member_log_probs(index, input_ids, attention_mask, position_ids, cache, last)
            for index, weight in enumerate(self.config.weights)
        )
        logits = keep_positions(functools.reduce(torch.logaddexp, terms), logits_to_keep)

        loss = None
        if labels is not None:
            loss = F.nll_loss(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())
        return CausalLMOutputWithPast(loss=loss, logits=logits, **cache_argument(cache))


MEMBER_CLASSES = (NgramForCausalLM, RNNForCausalLM, CausalForCausalLM, MixtureForCausalLM)
