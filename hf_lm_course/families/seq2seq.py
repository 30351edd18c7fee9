"""The encoder-decoder Transformer, which learns to write a target for a source."""

from transformers import PreTrainedConfig

from ..models import Seq2SeqConfig
from .encoder_decoder import EncoderDecoderFamily
from .fitting import Appetite
from .record import Preset
from .transformer import TransformerFamily


class Seq2Seq(EncoderDecoderFamily, TransformerFamily):
    config_class = Seq2SeqConfig
    appetite = Appetite(most_steps=2500)
    optional_settings = TransformerFamily.optional_settings | {"label_smoothing", "mask_probability"}
    presets = {
        "tiny": Preset(
            model={
                "num_hidden_layers": 1,
                "num_decoder_layers": 1,
                "hidden_size": 64,
                "num_attention_heads": 2,
                "max_position_embeddings": 128,
                "intermediate_size": 128,
                "rope_theta": 100,
            },
            training={
                "batch_size": 48,
                "learning_rate": 0.03,
                "evaluations": 4,
                "eval_batches": 4,
            },
            bpe_size=1024,
            steps=400,
            worth_it_from=0,
        ),
        "mini": Preset(
            model={
                "num_hidden_layers": 2,
                "num_decoder_layers": 2,
                "hidden_size": 128,
                "num_attention_heads": 4,
                "max_position_embeddings": 128,
                "intermediate_size": 256,
                "rope_theta": 100,
            },
            training={
                "batch_size": 48,
                "learning_rate": 0.02,
                "weight_decay": 0.05,
                "evaluations": 4,
                "eval_batches": 4,
            },
            bpe_size=2048,
            steps=1500,
            worth_it_from=2e12,
            needs_bytes=1e5,
        ),
        "small": Preset(
            model={
                "num_hidden_layers": 3,
                "num_decoder_layers": 2,
                "hidden_size": 128,
                "num_attention_heads": 4,
                "max_position_embeddings": 128,
                "intermediate_size": 256,
                "rope_theta": 100,
            },
            training={
                "batch_size": 64,
                "learning_rate": 0.015,
                "weight_decay": 0.1,
            },
            steps=2500,
            worth_it_from=4e13,
            needs_bytes=5e5,
        ),
        "base": Preset(
            model={
                "num_hidden_layers": 4,
                "num_decoder_layers": 4,
                "hidden_size": 256,
                "num_attention_heads": 4,
                "max_position_embeddings": 256,
                "dropout": 0.1,
            },
            training={
                "batch_size": 128,
                "learning_rate": 0.01,
                "momentum": 0.95,
                "weight_decay": 0.05,
                "max_grad_norm": 1.0,
                "warmup_steps": 50,
            },
            bpe_size=8192,
            steps=5000,
            worth_it_from=3e14,
            needs_bytes=5e6,
        ),
        "large": Preset(
            model={
                "num_hidden_layers": 6,
                "num_decoder_layers": 6,
                "hidden_size": 512,
                "num_attention_heads": 8,
                "max_position_embeddings": 256,
                "dropout": 0.1,
            },
            training={
                "batch_size": 256,
                "learning_rate": 0.007,
                "momentum": 0.95,
                "weight_decay": 0.05,
                "max_grad_norm": 1.0,
                "warmup_steps": 50,
            },
            bpe_size=16_384,
            steps=20_000,
            worth_it_from=5e15,
            needs_bytes=3e7,
        ),
        # "small", with the settings that export to T5.
        "t5": Preset(
            model={
                "num_hidden_layers": 3,
                "num_decoder_layers": 2,
                "hidden_size": 128,
                "num_attention_heads": 4,
                "max_position_embeddings": 128,
                "intermediate_size": 256,
                "position_encoding": "relative",
                "hidden_act": "relu",
                "qk_norm": False,
            },
            training={
                "batch_size": 64,
                "learning_rate": 0.015,
                "weight_decay": 0.1,
            },
            steps=2500,
        ),
    }

    def flops_per_token(self, config: PreTrainedConfig, inner_weights: int, context: int) -> int:
        """For a source and a target of `context` tokens each. A token meets the weights of only one side."""
        tokens_read = config.num_hidden_layers * context  # by the encoder
        tokens_read += config.num_decoder_layers * ((context + 1) / 2 + context)  # of the target, and of the source
        attention = 4 * config.num_attention_heads * config.head_dim * tokens_read
        return int((2 * (inner_weights + config.vocab_size * config.hidden_size) + attention) / 2)

    def activations_per_token(self, config: PreTrainedConfig) -> int:
        """For a token of the source and one of the target. Cross-attention makes a block half as large again."""
        return int(
            super().activations_per_token(config) * (1 + 1.5 * config.num_decoder_layers / config.num_hidden_layers)
        )
