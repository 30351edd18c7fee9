"""What is known of a stock architecture: one table, read in both directions, and what no table can say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import transformers
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from ...models.base import CourseConfig
from ...models.extras import EXTRAS

Settings = dict[str, object]
Weights = dict[str, Tensor]


def same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


TOKENS = same("vocab_size", "bos_token_id", "eos_token_id", "pad_token_id", "tie_word_embeddings")
SHAPE = same(
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "intermediate_size",
    "max_position_embeddings",
    "hidden_act",
)
PLAIN: Settings = {"attention": "softmax", "mlp": "dense"}


def in_layers(our_layers: str, their_layers: str, modules: Mapping[str, str]) -> dict[str, str]:
    """The full names of a layer's modules, with {} for the layer's number."""
    return {
        f"{our_layers}.{{}}.{ours}": ",".join(f"{their_layers}.{{}}.{name}" for name in theirs.split(","))
        for ours, theirs in modules.items()
    }


def differences(config: PreTrainedConfig, required: Mapping[str, object]) -> list[str]:
    return [
        f"{name}={getattr(config, name)} (it needs {value})"
        for name, value in required.items()
        if getattr(config, name, value) != value
    ]


@dataclass
class Architecture:
    name: str  # their model_type
    our_config: type[CourseConfig]
    auto_class: str  # of our model
    model_class: str  # theirs
    fixed: Settings  # our settings that it does not let one choose
    fields: dict[str, str]  # our setting -> theirs
    modules: dict[str, str]  # our module -> theirs; several of theirs, parted by commas, are stacked into one of ours
    their_fixed: Settings = field(default_factory=dict)  # their settings that ours cannot follow away from these values
    importable: bool = True  # False if it has weights that our Transformer has no place for

    def their_names(self, ours: str, config: PreTrainedConfig) -> list[str]:
        """The names of their weights that, stacked, make this one of ours. `config` is ours too."""
        module, _, weight = ours.rpartition(".")
        layer = re.findall(r"(?<=\.layers\.)\d+", module)
        templates = self.modules[re.sub(r"(?<=\.layers\.)\d+", "{}", module)]
        return [f"{template.format(*layer)}.{weight}" for template in templates.split(",")]

    def oriented(self, ours: str, weight: Tensor) -> Tensor:
        """A weight, turned from one side's layout to the other's."""
        return weight

    # From ours to theirs.

    def cannot_hold(self, ours: PreTrainedConfig) -> list[str]:
        """Those of our settings that it cannot express."""
        required = self.fixed | dict.fromkeys(EXTRAS, False)
        if "num_key_value_heads" not in self.fields:
            required["num_key_value_heads"] = ours.num_attention_heads
        users_parts = [f"your own part {part}" for part in ours.user_parts or {}]
        return differences(ours, required) + users_parts

    def their_settings(self, ours: PreTrainedConfig) -> Settings:
        return {theirs: getattr(ours, name) for name, theirs in self.fields.items()}

    def build(self, theirs: PreTrainedConfig) -> PreTrainedModel:
        return getattr(transformers, self.model_class)(theirs)

    def adapt_for_them(self, theirs: Weights, ours: PreTrainedConfig) -> None:
        """Change our weights, which now have their names, wherever their formula is not quite ours."""

    # From theirs to ours.

    def cannot_follow(self, theirs: PreTrainedConfig) -> list[str]:
        """Those of their settings that our Transformer cannot express."""
        return differences(theirs, self.their_fixed)

    def our_settings(self, theirs: PreTrainedConfig) -> Settings:
        return self.fixed | {ours: getattr(theirs, name, None) for ours, name in self.fields.items()}

    def adapt_for_us(self, theirs: Weights, ours: PreTrainedConfig) -> None:
        """The reverse of `adapt_for_them`."""
