"""What the families of Transformers share."""

from transformers import PreTrainedConfig

from .record import NeuralFamily


class TransformerFamily(NeuralFamily):
    optional_settings = {"zero_init", "compile", "gradient_checkpointing"}
    width_dependents = ("intermediate_size",)

    def flops_per_token(self, config: PreTrainedConfig, inner_weights: int, context: int) -> int:
        """Attention adds 4 x width for each token that it reads. A causal one reads half the context, on average."""
        tokens_read = (context + 1) / 2 if config.is_causal else context
        attention = 4 * config.num_hidden_layers * config.hidden_size * tokens_read
        return int(super().flops_per_token(config, inner_weights, context) + attention)

    def activations_per_token(self, config: PreTrainedConfig) -> int:
        """Fused attention and the chunked loss keep few, so the context and the vocabulary do not count."""
        in_mlp = (4 if config.gated_mlp else 2) * config.intermediate_size
        if config.mlp == "moe":
            in_mlp *= config.num_experts_per_tok
        return config.num_hidden_layers * (12 * config.hidden_size + in_mlp) + 4 * config.hidden_size
