"""The settings of every Transformer. docs/models.md describes each."""

from typing import ClassVar

from .activations import ACTIVATIONS
from .attention import ATTENTIONS
from .base import CourseConfig
from .mlps import MLPS
from .norms import NORMS
from .positions import POSITIONS

MOST_EXPERTS = 1024


class TransformerConfig(CourseConfig):
    is_causal: ClassVar[bool]
    part_tables = (ACTIVATIONS, NORMS, POSITIONS, ATTENTIONS, MLPS)

    hidden_size: int = 128
    num_hidden_layers: int = 3
    max_position_embeddings: int = 128
    trained_positions: int | None = None  # if training used shorter rows than that

    attention: str = "softmax"
    num_attention_heads: int = 4
    num_key_value_heads: int | None = None
    qk_norm: bool = True

    mlp: str = "dense"
    intermediate_size: int | None = None
    hidden_act: str = "relu2"
    gated_mlp: bool = False
    num_experts: int = 4
    num_experts_per_tok: int = 2
    router_aux_loss_coef: float = 0.01

    norm_type: str = "rms"
    norm_placement: str = "pre"
    norm_eps: float = 1e-5
    norm_groups: int = 4

    position_encoding: str = "rope"
    rope_theta: float = 10_000.0
    relative_attention_num_buckets: int = 32
    relative_attention_max_distance: int = 128

    embedding_norm: bool = False
    type_vocab_size: int = 0
    bias: bool = False
    dropout: float = 0.0
    attention_dropout: float = 0.0
    tie_word_embeddings: bool = False

    @property
    def head_dim(self) -> int:
        return self.hidden_size // self.num_attention_heads

    @property
    def context(self) -> int:
        """The most tokens that it has learnt to read at once."""
        return self.trained_positions or self.max_position_embeddings

    def check(self) -> None:
        super().check()
        if self.num_key_value_heads is None:
            self.num_key_value_heads = self.num_attention_heads
        if self.intermediate_size is None:
            self.intermediate_size = 4 * self.hidden_size
        self.require_positive("hidden_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
        self.require_positive("intermediate_size", "max_position_embeddings", "norm_eps", "norm_groups", "rope_theta")
        self.require_positive("num_experts", "num_experts_per_tok")
        self.require_at_most("num_experts", MOST_EXPERTS)
        self.check_heads()
        self.require_multiple("num_attention_heads", of="num_key_value_heads")
        self.require_choice("norm_placement", ("pre", "post"))
        self.require_fraction("dropout")
        self.require_fraction("attention_dropout")
        self.require_fraction("router_aux_loss_coef")

    def check_heads(self) -> None:
        self.require_multiple("hidden_size", of="num_attention_heads")
